"""Lists the runs of commits without their jobs. That is cheap, and shows whether anything has started or ended."""

from collections.abc import Sequence

from mergebot.core.model import Job, Run, State, Suite
from mergebot.github.api import Api, Connection, moment
from mergebot.github.client import Json, UnknownField

_ATTEMPT = "runAttempt"  # Enterprise Server has it from 3.22
_STATUSES = "status { contexts { id context state description targetUrl createdAt } }"
_COMMITS_AT_ONCE = 50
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


def read(api: Api, shas: Sequence[str]) -> dict[str, tuple[Suite, ...]]:
    """A commit that GitHub does not have has none."""
    if _ATTEMPT not in api.client.absent_fields:
        try:
            return _read(api, shas, _ATTEMPT)
        except UnknownField as error:
            if _ATTEMPT not in error.message:
                raise
            api.client.absent_fields.add(_ATTEMPT)
    return _read(api, shas, "")


def state_of(node: Json) -> State:
    """Of a check suite or a check run."""
    return _STATES.get(node["conclusion"], State.FAILED) if node["status"] == "COMPLETED" else State.PENDING


def _read(api: Api, shas: Sequence[str], attempt: str) -> dict[str, tuple[Suite, ...]]:
    listing = Connection(
        "checkSuites",
        f"""id databaseId status conclusion createdAt updatedAt app {{ slug databaseId }}
        workflowRun {{ databaseId event {attempt} url file {{ path }} workflow {{ name databaseId }} }}""",
    )
    field = f"object(oid: $it) {{ ... on Commit {{ id {listing} {_STATUSES} }} }}"
    nodes = api.each(field, "GitObjectID!", shas, _COMMITS_AT_ONCE)
    commits = {sha: commit for sha, commit in zip(shas, nodes, strict=True) if commit}
    found: dict[str, tuple[Suite, ...]] = dict.fromkeys(shas, ())
    for sha, suites in zip(commits, api.all_of_each(list(commits.values()), "Commit", listing), strict=True):
        found[sha] = (*map(_suite, suites), *_statuses(commits[sha]))
    return found


def _suite(node: Json) -> Suite:
    run, app = node["workflowRun"] or {}, node["app"] or {}
    outline = Run(
        id=run.get("databaseId") or node["databaseId"],
        state=state_of(node),
        created_at=moment(node["createdAt"]),
        app=app.get("slug", "unknown"),
        app_id=app.get("databaseId"),
        workflow=run["workflow"]["name"] if run else None,
        workflow_id=run["workflow"]["databaseId"] if run else None,
        path=(run.get("file") or {}).get("path"),
        event=run.get("event"),
        attempt=run.get(_ATTEMPT, 1),
        url=run.get("url"),
    )
    return Suite(node["id"], outline, moment(node["updatedAt"]), knows_attempt=_ATTEMPT in run)


def _statuses(commit: Json) -> list[Suite]:
    jobs = tuple(map(_status, commit["status"]["contexts"] if commit["status"] else ()))
    times = [job.started_at for job in jobs if job.started_at]
    if not times:
        return []
    return [Suite(None, Run(id=0, state=State.PASSED, jobs=jobs, created_at=min(times)), max(times))]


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
