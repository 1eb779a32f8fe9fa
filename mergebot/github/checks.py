"""Reads the jobs of runs, and re-runs or cancels them. `suites` lists a commit's runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote

from mergebot.core.model import Job, Pull, Run, State, Suite
from mergebot.core.published import is_published
from mergebot.errors import ApiRefused, Unavailable
from mergebot.github.api import Api, Connection, moment
from mergebot.github.client import Json
from mergebot.github.suites import state_of

_JOB = "id databaseId name externalId status conclusion startedAt completedAt url title summary text"
_JOBS = Connection("checkRuns", _JOB, "filterBy: {checkType: LATEST}")
_ALL_JOBS = Connection("checkRuns", _JOB, "filterBy: {checkType: ALL}")
# Jobs are slow to read, and how many a run has shows only once some runs have been read.
_FIRST_BATCH, _JOBS_AT_ONCE = 20, 600
_MAY_BE_RERUN = (State.FAILED, State.CANCELLED)  # only then does the number of the attempt matter


def runs_of(api: Api, suites: Sequence[Suite]) -> list[Run]:
    """Reads the jobs of each suite's latest attempt."""
    runs: list[Run] = []
    size = _FIRST_BATCH
    while batch := suites[len(runs) : len(runs) + size]:
        runs += _read(api, batch)
        jobs_each = max(1, sum(len(run.jobs) for run in runs) // len(runs))
        size = max(_FIRST_BATCH // 2, _JOBS_AT_ONCE // jobs_each)
    return runs


def of_all_attempts(api: Api, suites: Sequence[Suite]) -> dict[Suite, list[Job]]:
    listed = zip(suites, _check_runs(api, suites, _ALL_JOBS), strict=True)
    return {suite: _jobs(suite, nodes) for suite, nodes in listed}


def _read(api: Api, suites: Sequence[Suite]) -> list[Run]:
    return [_run(api, suite, nodes) for suite, nodes in zip(suites, _check_runs(api, suites, _JOBS), strict=True)]


def _check_runs(api: Api, suites: Sequence[Suite], which: Connection) -> list[list[Json]]:
    ids = [str(suite.node_id) for suite in suites]
    nodes = api.nodes(ids, f"... on CheckSuite {{ id {which} }}", tolerate=["NOT_FOUND"])
    if None in nodes:
        raise Unavailable("A run was deleted while I was reading it.")
    return api.all_of_each(nodes, "CheckSuite", which)


def _jobs(suite: Suite, nodes: Sequence[Json]) -> list[Job]:
    """Leaves out the published check. GitHub files one made with a workflow's token under any run of the commit."""
    return [_job(node, suite.outline.workflow) for node in nodes if not is_published(node["name"], node["externalId"])]


@dataclass(frozen=True)
class Rival:
    """Another pull request with the same head and another base."""

    opened_at: datetime
    closed_at: datetime | None

    def was_open_at(self, at: datetime | None) -> bool:
        return at is None or self.opened_at <= at <= (self.closed_at or at)


def rivals_for_head(api: Api, pull: Pull) -> list[Rival]:
    nodes = "nodes { number headRefOid baseRefName createdAt closedAt }"
    data = api.query(
        f"""pullRequests(headRefName: $branch, last: 100) {{ {nodes} }}
        object(oid: $head) {{ ... on Commit {{ associatedPullRequests(last: 100) {{ {nodes} }} }} }}""",
        {"branch": ("String!", pull.head_branch), "head": ("GitObjectID!", pull.head)},
    )
    with_commit = data["object"]["associatedPullRequests"]["nodes"] if data["object"] else []
    return [
        Rival(moment(node["createdAt"]), _moment(node["closedAt"]))
        for node in [*data["pullRequests"]["nodes"], *with_commit]
        if node["number"] != pull.number and node["headRefOid"] == pull.head and node["baseRefName"] != pull.base_branch
    ]


def is_disabled(api: Api, path: str) -> bool:
    """Whether a maintainer, or GitHub, has switched the workflow off. Its file does not show that."""
    try:
        workflow = api.client.rest("GET", f"{api.path}/actions/workflows/{quote(path.rpartition('/')[2])}")
    except ApiRefused as error:
        if error.status not in (403, 404):
            raise
        return False
    return str(workflow["state"]).startswith("disabled")


def recent_durations(api: Api, event: str) -> dict[int, list[float]]:
    """Gives the seconds that the latest runs took which passed at their first attempt, by workflow."""
    listed = api.client.rest("GET", f"{api.path}/actions/runs", event=event, status="success", per_page=30)
    found: dict[int, list[float]] = {}
    for run in listed["workflow_runs"]:
        if run["run_attempt"] == 1:
            took = moment(run["updated_at"]) - moment(run["created_at"])
            found.setdefault(run["workflow_id"], []).append(took.total_seconds())
    return found


def head_of(api: Api, run: Run) -> tuple[str | None, str | None]:
    """Gives the repository and the branch that a workflow's run was for. A deleted fork has no name."""
    told = api.client.rest("GET", f"{api.path}/actions/runs/{run.id}")
    return (told["head_repository"] or {}).get("full_name"), told["head_branch"]


def rerun(api: Api, run: Run, jobs: Sequence[Job]) -> None:
    """Starts the jobs again, unless someone has just done so. Raises ApiRefused if the run is too old, or not ours."""
    _rerun(api, f"jobs/{jobs[0].id}/rerun" if len(jobs) == 1 else f"runs/{run.id}/rerun-failed-jobs")


def rerun_whole(api: Api, run: Run) -> None:
    """GitHub has no way to re-run just some of the jobs that passed."""
    _rerun(api, f"runs/{run.id}/rerun")


def _rerun(api: Api, path: str) -> None:
    try:
        api.client.rest("POST", f"{api.path}/actions/{path}")
    except ApiRefused as error:
        if "already running" not in error.message:
            raise


def cancel(api: Api, run: Run) -> None:
    try:
        api.client.rest("POST", f"{api.path}/actions/runs/{run.id}/cancel")
    except ApiRefused as error:
        if error.status != 409:  # it has finished
            raise


def _moment(text: str | None) -> datetime | None:
    return moment(text) if text else None


def _run(api: Api, suite: Suite, nodes: Sequence[Json]) -> Run:
    run = replace(suite.outline, jobs=tuple(_jobs(suite, nodes)))
    own = {state_of(node) for node in nodes if is_published(node["name"], node["externalId"])} - {State.PASSED}
    if run.workflow and run.state in own and all(job.state is not run.state for job in run.jobs):
        # The published check may be all that gives the suite its state, so ask the workflow's run.
        told = api.client.rest("GET", f"{api.path}/actions/runs/{run.id}")
        run = replace(run, state=state_of({key: (told[key] or "").upper() for key in ("status", "conclusion")}))
    if run.workflow and not suite.knows_attempt and any(job.state in _MAY_BE_RERUN for job in run.jobs):
        return replace(run, attempt=api.client.rest("GET", f"{api.path}/actions/runs/{run.id}")["run_attempt"])
    return run


def _job(node: Json, workflow: str | None) -> Job:
    return Job(
        id=str(node["databaseId"]),
        short_name=node["name"],
        state=state_of(node),
        workflow=workflow,
        url=node["url"],
        started_at=_moment(node["startedAt"]),
        finished_at=_moment(node["completedAt"]),
        output="\n".join(filter(None, (node["title"], node["summary"], node["text"]))),
        node_id=node["id"],
    )
