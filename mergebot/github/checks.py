"""Reads a commit's runs, jobs and statuses, and re-runs or cancels them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from mergebot.core.model import Job, Pull, Run, State
from mergebot.errors import ApiRefused
from mergebot.github.api import Api, Connection, moment
from mergebot.github.client import Json

_JOB = "id databaseId name status conclusion startedAt completedAt url title summary text"
_JOBS = Connection("checkRuns", _JOB, "filterBy: {checkType: LATEST}")
_FAILED = Connection("checkRuns", _JOB, "filterBy: {checkType: ALL, conclusions: [FAILURE]}", 20, alias="failed")
_SUITE = f"""id databaseId status conclusion createdAt app {{ slug databaseId }} {_JOBS}
  workflowRun {{ databaseId event runAttempt url file {{ path }} workflow {{ name databaseId }} }}"""
_STATUSES = "status { contexts { id context state description targetUrl createdAt } }"
_STATES = {
    "SUCCESS": State.PASSED,
    "NEUTRAL": State.PASSED,
    "SKIPPED": State.SKIPPED,
    "CANCELLED": State.CANCELLED,
    "STALE": State.CANCELLED,
    "ACTION_REQUIRED": State.NEEDS_APPROVAL,
    "STARTUP_FAILURE": State.NOT_STARTED,
    "PENDING": State.PENDING,
    "EXPECTED": State.PENDING,
}  # anything else has failed


def read(api: Api, shas: Sequence[str], retried: bool = False) -> dict[str, tuple[Run, ...]]:
    """`retried` adds the failed jobs of earlier attempts."""
    suites = Connection("checkSuites", f"{_SUITE} {_FAILED if retried else ''}", size=30)
    field = f"object(oid: $it) {{ ... on Commit {{ id {suites} {_STATUSES} }} }}"
    commits = api.each(field, "GitObjectID!", shas, size=10)
    return {sha: _runs(api, commit, suites) if commit else () for sha, commit in zip(shas, commits, strict=True)}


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


def rerun(api: Api, run: Run, jobs: Sequence[Job]) -> None:
    """Starts the jobs again, unless someone has just done so. Raises ApiRefused if the run is too old, or not ours."""
    path = f"jobs/{jobs[0].id}/rerun" if len(jobs) == 1 else f"runs/{run.id}/rerun-failed-jobs"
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


def _runs(api: Api, commit: Json, suites: Connection) -> tuple[Run, ...]:
    runs = [_run(api, suite) for suite in api.all_of(commit, "Commit", suites)]
    if statuses := tuple(map(_status, commit["status"]["contexts"] if commit["status"] else ())):
        first = min(filter(None, (job.started_at for job in statuses)))
        runs.append(Run(id=0, state=State.PASSED, jobs=statuses, created_at=first))
    return tuple(runs)


def _state(node: Json) -> State:
    return _STATES.get(node["conclusion"], State.FAILED) if node["status"] == "COMPLETED" else State.PENDING


def _moment(text: str | None) -> datetime | None:
    return moment(text) if text else None


def _run(api: Api, suite: Json) -> Run:
    run, app = suite["workflowRun"] or {}, suite["app"] or {}
    workflow = run["workflow"]["name"] if run else None
    jobs = tuple(_job(node, workflow) for node in api.all_of(suite, "CheckSuite", _JOBS))
    failed = [_job(node, workflow) for node in api.all_of(suite, "CheckSuite", _FAILED)] if "failed" in suite else []
    return Run(
        id=run.get("databaseId") or suite["databaseId"],
        state=_state(suite),
        jobs=jobs,
        created_at=moment(suite["createdAt"]),
        app=app.get("slug", "unknown"),
        app_id=app.get("databaseId"),
        workflow=workflow,
        workflow_id=run["workflow"]["databaseId"] if run else None,
        path=(run.get("file") or {}).get("path"),
        event=run.get("event"),
        attempt=run.get("runAttempt", 1),
        url=run.get("url"),
        retried=tuple(job for job in failed if job not in jobs),
    )


def _job(node: Json, workflow: str | None) -> Job:
    return Job(
        id=str(node["databaseId"]),
        short_name=node["name"],
        state=_state(node),
        workflow=workflow,
        url=node["url"],
        started_at=_moment(node["startedAt"]),
        finished_at=_moment(node["completedAt"]),
        output="\n".join(filter(None, (node["title"], node["summary"], node["text"]))),
        node_id=node["id"],
    )


def _status(node: Json) -> Job:
    state, at = _STATES.get(node["state"], State.FAILED), moment(node["createdAt"])
    return Job(
        id=node["id"],
        short_name=node["context"],
        state=state,
        url=node["targetUrl"],
        started_at=at,
        finished_at=None if state is State.PENDING else at,
        output=node["description"] or "",
    )
