"""Finds the trunk jobs that a failed job is compared with."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mergebot.core.model import Job, Run, State
from mergebot.core.runs import BotIdentity
from mergebot.triage import shards

RECENT = 10  # trunk commits searched for flaky tests
# Runs of other events are filed under a trunk commit even when they test a pull request's code.
TRUNK_EVENTS = (None, "push", "schedule", "merge_group")


class WholeJob(NamedTuple):
    """What makes a job the same on two commits. Its shards and namesakes all belong to it."""

    workflow_id: int | None
    name: str


def whole_jobs(run: Run) -> dict[str, WholeJob]:
    """Gives the whole job of each job of the run, by the job's id."""
    wholes = shards.wholes(job.name for job in run.jobs)
    return {job.id: WholeJob(run.workflow_id, wholes.get(job.name, job.name)) for job in run.jobs}


@dataclass(frozen=True)
class TrunkResult:
    """One whole job in one run of a trunk commit."""

    sha: str
    jobs: tuple[Job, ...]

    @property
    def failed(self) -> list[Job]:
        return [job for job in self.jobs if job.state is State.FAILED]


@dataclass(frozen=True)
class Baseline:
    result: TrunkResult | None = None  # on the commit that the run held, or the nearest before it
    running_on: str | None = None  # that commit, while its own run of the job is still going
    other_legs: TrunkResult | None = None  # those that failed where fail-fast cancelled this one
    flaky: tuple[TrunkResult, ...] = ()  # attempts that failed and then passed
    newest: TrunkResult | None = None  # if trunk has a result since
    mended: bool = False  # trunk has passed the job since


def _corrected(job: Job, states: Mapping[str, State]) -> Job:
    return replace(job, state=states[job.id]) if job.id in states else job


class TrunkResults:
    """CI results on trunk. Commits are named newest first, and must have been read.

    `states` corrects jobs by id: a lost runner's failure is no result, and a cancellation at the time limit is one.
    """

    def __init__(self, runs: Mapping[str, Sequence[Run]], own: BotIdentity, states: Mapping[str, State] = {}) -> None:
        self._runs: dict[str, list[Run]] = {}
        self._jobs: dict[tuple[str, WholeJob], list[tuple[Run, TrunkResult]]] = {}
        for sha, every in runs.items():
            counted = [run for run in every if run.event in TRUNK_EVENTS and not own.made(run)]
            # A scheduled run may be set up otherwise, so a push's goes first.
            self._runs[sha] = sorted(counted, key=lambda run: (run.event != "schedule", run.id), reverse=True)
            for run in self._runs[sha]:
                self._index(sha, run, states)

    def _index(self, sha: str, run: Run, states: Mapping[str, State]) -> None:
        wholes = whole_jobs(run)
        parts: dict[WholeJob, list[Job]] = {}
        earlier = [_corrected(job, states) for job in sorted(run.retried, key=lambda job: int(job.id))]
        # While a job runs again, its earlier result stands, so that other changes keep landing.
        results = {job.name: job for job in earlier if job.state in (State.PASSED, State.FAILED)}
        names = Counter(job.name for job in run.jobs)
        for job in run.jobs:
            is_repeat = job.state is State.PENDING and job.name in results and names[job.name] == 1
            parts.setdefault(wholes[job.id], []).append(results[job.name] if is_repeat else _corrected(job, states))
        for whole, jobs in parts.items():
            self._jobs.setdefault((sha, whole), []).append((run, TrunkResult(sha, tuple(jobs))))

    def result(self, whole: WholeJob, sha: str) -> TrunkResult | None:
        """Gives the job's result in the newest run that has one. Two runs of a commit never add up."""
        for _, found in self._jobs.get((sha, whole), ()):
            states = {job.state for job in found.jobs}
            passed = State.PASSED in states and State.CANCELLED not in states  # in every shard
            if State.PENDING not in states and (passed or State.FAILED in states):
                return found
        return None

    def results(self, whole: WholeJob, shas: Sequence[str]) -> Iterator[TrunkResult]:
        return filter(None, (self.result(whole, sha) for sha in shas))

    def cancelled(self, whole: WholeJob, shas: Sequence[str]) -> Iterator[tuple[str, Run, Job]]:
        """Lists where the job was cancelled, back to the nearest commit with a result."""
        for sha in itertools.takewhile(lambda sha: not self.result(whole, sha), shas):
            for run, found in self._jobs.get((sha, whole), ()):
                yield from ((sha, run, job) for job in found.jobs if job.state is State.CANCELLED)

    def last_pass(self, whole: WholeJob, shas: Sequence[str]) -> Job | None:
        found = (result for sha in shas for _, result in self._jobs.get((sha, whole), ()))
        return next((job for result in found for job in result.jobs if job.state is State.PASSED), None)

    def is_running(self, whole: WholeJob, sha: str) -> bool:
        """Whether the job has no result on the commit, and one is to come."""
        if self.result(whole, sha):
            return False
        for run in self._runs[sha]:
            jobs = [job for other, found in self._jobs.get((sha, whole), ()) if other is run for job in found.jobs]
            to_start = not jobs and run.workflow is not None and run.workflow_id == whole.workflow_id
            if (to_start and not run.is_over) or any(job.state is State.PENDING for job in jobs):
                return True
        return False

    def failed_then_passed(self, whole: WholeJob, shas: Sequence[str]) -> Iterator[TrunkResult]:
        for result in self.results(whole, shas):
            # Of two jobs with one name, either may be the one that failed before.
            passed = {job.name for job in result.jobs if job.state is State.PASSED}
            passed -= {job.name for job in result.failed}
            runs = [run for run in self._runs[result.sha] if run.workflow_id == whole.workflow_id]
            earlier = [job for run in runs for job in (*run.retried, *run.jobs) if job.name in passed]
            if failed := tuple(job for job in earlier if job.state is State.FAILED):
                yield TrunkResult(result.sha, failed)
