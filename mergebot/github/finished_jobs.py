"""What a finished job left behind: its log, its annotations and its steps."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mergebot.core.model import Job
from mergebot.errors import ApiRefused, Unavailable
from mergebot.github.api import Api, Connection
from mergebot.github.client import Json

T = TypeVar("T")
MAX_ANNOTATIONS = 2000  # of failures, on one job
_AT_ONCE = 50
_STEPS = Connection("steps", "name conclusion")
_ANNOTATIONS = Connection("annotations", "annotationLevel path message")


@dataclass(frozen=True)
class JobDetails:
    annotations: tuple[tuple[str, str], ...] = ()  # the path and message of each failure
    skipped_after_failure: tuple[str, ...] = ()  # the steps that its first failed step kept from running
    first_failed_step: str | None = None
    only_skipped: frozenset[str] = frozenset()  # the steps that it skipped, unless a namesake ran


class LogGone(ApiRefused):
    """The log has expired, or was deleted."""


class LogNotFound(LogGone):
    """GitHub may not have stored it yet, or the job never had one."""


def download(api: Api, job: Job, read: Callable[[Iterable[bytes]], T]) -> T:
    """Streams the job's log into `read`."""
    try:
        return api.client.download(f"{api.path}/actions/jobs/{job.id}/logs", read)
    except ApiRefused as error:
        if error.status in (404, 410):
            raise (LogNotFound if error.status == 404 else LogGone)(error.status, error.message) from None
        raise


def details(api: Api, jobs: Sequence[Job]) -> dict[str, JobDetails]:
    """Reads annotations and steps, by job id. A commit status has neither."""
    found = {job.id: JobDetails() for job in jobs}
    checks = [job for job in jobs if job.node_id]
    fields = f"... on CheckRun {{ id {_STEPS} {_ANNOTATIONS} }}"
    nodes = api.nodes([str(job.node_id) for job in checks], fields, _AT_ONCE)
    return found | {job.id: _details(api, node) for job, node in zip(checks, nodes, strict=True)}


def _details(api: Api, node: Json) -> JobDetails:
    if node is None:
        raise Unavailable("GitHub's list of jobs came back incomplete.")
    steps = list(api.all_of(node, "CheckRun", _STEPS)) if node["steps"] else []
    later = list(itertools.dropwhile(lambda step: step["conclusion"] != "FAILURE", steps))
    ran = {step["name"] for step in steps if step["conclusion"] != "SKIPPED"}
    notes = api.all_of(node, "CheckRun", _ANNOTATIONS) if node["annotations"] else ()
    failures = ((note["path"], note["message"]) for note in notes if note["annotationLevel"] == "FAILURE")
    return JobDetails(
        tuple(itertools.islice(failures, MAX_ANNOTATIONS + 1)),
        tuple(step["name"] for step in later if step["conclusion"] == "SKIPPED"),
        later[0]["name"] if later else None,
        frozenset(step["name"] for step in steps) - ran,
    )
