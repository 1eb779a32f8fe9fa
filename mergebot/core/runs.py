"""Which of a commit's runs and jobs count."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mergebot.core.config.globs import matches
from mergebot.core.model import Job, Run, State
from mergebot.core.relay import RELAY_WORKFLOW

DEFAULT_WORKFLOW = ".github/workflows/mergebot.yml"
_ON_CODE = {"push", "pull_request"}


@dataclass(frozen=True)
class BotIdentity:
    """The bot itself, whose checks and workflow are left out."""

    login: str
    workflow: str = DEFAULT_WORKFLOW

    def is_workflow(self, path: str | None) -> bool:
        return path in (self.workflow, RELAY_WORKFLOW)

    @property
    def is_shared(self) -> bool:
        """Whether it runs on the workflow's own token, as every other workflow does."""
        return self.login == "github-actions[bot]"

    def made(self, run: Run) -> bool:
        if run.workflow:
            return self.is_workflow(run.path)
        return f"{run.app}[bot]" == self.login and not self.is_shared


def current(runs: Iterable[Run], own: BotIdentity) -> tuple[Run, ...]:
    """The newest run of each workflow, and the newest result of each other check."""
    groups: dict[tuple[object, object], list[Run]] = {}
    for run in sorted((run for run in runs if not own.made(run)), key=lambda run: run.id, reverse=True):
        groups.setdefault((run.app, run.workflow_id), []).append(run)
    kept = [run for same in groups.values() for run in (_of_workflow if same[0].workflow else _of_app)(same)]
    return tuple(sorted(kept, key=lambda run: run.id))


def _of_app(newest_first: Sequence[Run]) -> Iterator[Run]:
    seen: set[str] = set()
    for run in newest_first:
        if jobs := tuple(job for job in run.jobs if job.name not in seen):
            seen |= {job.name for job in jobs}
            yield replace(run, jobs=jobs)


def _of_workflow(newest_first: Sequence[Run]) -> Iterator[Run]:
    """Its `push` and `pull_request` runs test different code, so both count, unless one cancelled the other.

    A run that a label set off often skips the tests. What it skips keeps its result from the run before.
    """
    skipped: dict[str | None, set[str] | None] = {}  # by event; None if the newer runs skipped everything
    for index, run in enumerate(newest_first):
        if any(_gave_way(run, newer) for newer in newest_first[:index]):
            continue
        names = skipped.get(run.event)
        if names is None:
            idle = run.state in (State.SKIPPED, State.PASSED) and all(job.state is State.SKIPPED for job in run.jobs)
            skipped[run.event] = None if idle else {job.name for job in run.jobs if job.state is State.SKIPPED}
            yield run
            continue
        # A skipped matrix or called workflow shows as one job, without its parts.
        ran = [job for job in run.jobs if job.state is not State.SKIPPED and _forms(job.name) & names]
        names -= {form for job in ran for form in _forms(job.name)}
        if ran:
            yield replace(run, jobs=tuple(ran))


def _gave_way(run: Run, newer: Run) -> bool:
    """Whether a run for the other event cancelled this one before anything failed, and does its jobs instead."""
    if run.state is not State.CANCELLED or {run.event, newer.event} != _ON_CODE:
        return False
    done = {form for job in newer.jobs if job.state is not State.SKIPPED for form in _forms(job.name)}
    lost = [job for job in run.jobs if job.state is State.CANCELLED and not _forms(job.name) & done]
    return all(job.state is not State.FAILED for job in run.jobs) and not (lost and newer.is_over)


def ran_elsewhere(skipped: Job, runs: Iterable[Run]) -> bool:
    """Whether a job that one run skipped has a result in another."""
    return any(job.state is not State.SKIPPED and skipped.name in _forms(job.name) for run in runs for job in run.jobs)


def without_leg(name: str) -> str:
    """Drops the matrix values that GitHub adds to a job's name: `test (linux, 3.12)` becomes `test`."""
    return name.partition(" (")[0]


def _forms(name: str) -> set[str]:
    return {name, without_leg(name), " / ".join(name.split(" / ")[:2])}


def covers_workflow(globs: Iterable[str], workflow: str) -> bool:
    """Whether the globs name a workflow as a whole: `Docs`, or `Docs / *`."""
    return any(matches(name, [glob]) for glob in globs for name in (workflow, f"{workflow} / \0"))


def listed(job: Job, globs: Iterable[str]) -> bool:
    return any(matches(name, [glob]) for glob in globs for name in (job.name, job.workflow) if name)
