"""Turns the attempts of one run into the planner's results for one job. No I/O."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from mergebot.core.model import Job, Run, State
from mergebot.core.workflows import WorkflowPlan
from mergebot.flows.trunk.results import Again, Result, ResultState
from mergebot.triage import untested
from mergebot.triage.baselines import WholeJob, whole_jobs
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import Failure, Passing, beyond

_RERUNNABLE = timedelta(days=30)  # GitHub's limit
_TIME_OUTS_SOUGHT = 2  # among a run's cancelled jobs, the longest


@dataclass(frozen=True)
class JobEnd:
    """What one shard showed in one attempt."""

    state: ResultState
    failures: Sequence[Failure] = ()
    got_through: bool = True


def is_whole_workflow(job: WholeJob) -> bool:
    """A workflow that cannot start has no jobs, so it is followed as if it were one."""
    return job.workflow_id is not None and " / " not in job.name


def cannot_start(run: Run) -> bool:
    return run.workflow is not None and run.state in (State.NOT_STARTED, State.FAILED) and not run.jobs


def executions(run: Run, whole: WholeJob) -> dict[str, list[list[Job]]]:
    """Lists each shard's runs, oldest first. A run is a list, since two jobs of one attempt may share a name."""
    wholes = whole_jobs(run)
    latest: dict[str, list[Job]] = {}
    for job in run.jobs:
        if wholes[job.id] == whole:
            latest.setdefault(job.name, []).append(job)
    found = {}
    for name, jobs in latest.items():
        earlier = sorted((job for job in run.retried if job.name == name), key=lambda job: int(job.id))
        attempts = [earlier[start : start + len(jobs)] for start in range(0, len(earlier), len(jobs))] + [jobs]
        # GitHub copies into a new attempt the jobs that it did not run again, with their old times.
        by_times: dict[object, list[Job]] = {}
        for attempt in attempts:
            by_times.setdefault(frozenset((job.started_at, job.finished_at, job.state) for job in attempt), attempt)
        found[name] = list(by_times.values())
    return found


def every_attempt(run: Run, whole: WholeJob) -> list[Job]:
    return [job for shard in executions(run, whole).values() for attempt in shard for job in attempt]


def with_a_log(run: Run, whole: WholeJob) -> list[Job]:
    """Lists the attempts whose logs are worth reading."""
    ran = every_attempt(run, whole)
    return [job for job in ran if job.state is State.FAILED] + longest_cancelled(ran)


def longest_cancelled(jobs: Iterable[Job]) -> list[Job]:
    """GitHub shows a job that ran past `timeout-minutes` as cancelled, and only its log says so."""
    lasted = {
        job: job.finished_at - job.started_at
        for job in jobs
        if job.state is State.CANCELLED and job.workflow and job.started_at and job.finished_at
    }
    return sorted(lasted, key=lasted.__getitem__, reverse=True)[:_TIME_OUTS_SOUGHT]


def end_of(
    job: Job, logs: Mapping[str, JobLog | None], idle: Collection[str], passing: Passing | None, plan: WorkflowPlan
) -> JobEnd:
    """`logs` has every failed job, and those cancelled ones that may have run out of time.

    `idle` has the ids of the jobs that passed without running their tests.
    """
    if job.state is State.PASSED:
        return JobEnd(ResultState.NOT_RUN if job.id in idle else ResultState.DONE)
    if job.state is State.PENDING or (job.state is State.FAILED and logs[job.id] is None):
        return JobEnd(ResultState.RUNNING)
    if job.state not in (State.FAILED, State.CANCELLED):
        return JobEnd(ResultState.NOT_RUN)
    log = logs.get(job.id)
    if log is None or (job.state is State.CANCELLED and not log.reading.timed_out):
        return JobEnd(ResultState.LOST)
    reading = beyond(log.reading, passing)
    if reading.infra and not reading.failures and not reading.timed_out:
        return JobEnd(ResultState.LOST)
    if not reading.failures:
        how = "ran out of time" if reading.timed_out else "failed, and its log names no failure"
        return JobEnd(ResultState.DONE, [Failure(how, 0)], got_through=False)
    stopped = reading.cut_short or reading.doubt or reading.infra or untested.lost_steps(job, log.skipped_steps, plan)
    return JobEnd(ResultState.DONE, reading.failures, got_through=not stopped)


def signature_of(failure: Failure, whole: WholeJob) -> str:
    """A figure differs on every commit. A failure with no line says nothing that two jobs could share."""
    if failure.figure:
        return failure.figure.name
    return failure.signature if failure.line else f"{whole.name} {failure.signature}"


def results_of(run: Run, whole: WholeJob, end: Callable[[Job], JobEnd], now: datetime) -> list[Result]:
    if is_whole_workflow(whole):
        return [_of_the_workflow(run, whole)]
    shards = executions(run, whole)
    if not shards:
        return [Result(state=_state_without_the_job(run), again=_again(run, now))] if run.workflow else []
    found = []
    for attempt in range(max(map(len, shards.values()))):
        ran = [job for runs in shards.values() if attempt < len(runs) for job in runs[attempt]]
        others = [job for runs in shards.values() if attempt >= len(runs) for job in runs[-1]]
        result = _combined(whole, {job: end(job) for job in ran}, {job: end(job) for job in others})
        found.append(replace(result, again=_again(run, now), is_extra=attempt > 0))
    return found


def _combined(whole: WholeJob, ran: Mapping[Job, JobEnd], others: Mapping[Job, JobEnd]) -> Result:
    ends = {**others, **ran}
    states = {end.state for end in ends.values()}
    urls = {signature_of(failure, whole): job.url or "" for job, end in ran.items() for failure in end.failures}
    carried = frozenset(signature_of(failure, whole) for end in others.values() for failure in end.failures)
    if ResultState.RUNNING in states:
        return Result(state=ResultState.RUNNING)
    if not urls and not carried and states != {ResultState.DONE}:
        return Result(state=ResultState.LOST if ResultState.LOST in states else ResultState.NOT_RUN)
    return Result(
        state=ResultState.DONE,
        signatures=frozenset(urls),
        carried=carried,
        got_through=states == {ResultState.DONE} and all(end.got_through for end in ends.values()),
        started_at=min(filter(None, (job.started_at for job in ran)), default=None),
        oldest_shard_at=min(filter(None, (job.started_at for job in ends)), default=None),
        finished_at=max(filter(None, (job.finished_at for job in ends)), default=None),
        urls={"": next(iter(ran)).url or "", **urls},
    )


def _of_the_workflow(run: Run, whole: WholeJob) -> Result:
    if not cannot_start(run) and not run.jobs:
        return Result(state=_state_without_the_job(run), again=Again.NEVER)
    shown = [f"{whole.name} cannot start"] if cannot_start(run) else []
    return Result(
        state=ResultState.DONE,
        signatures=frozenset(shown),
        started_at=run.created_at,
        finished_at=run.created_at,
        again=Again.NEVER,
        urls=dict.fromkeys(["", *shown], run.url or ""),
    )


def _state_without_the_job(run: Run) -> ResultState:
    if not run.is_over:
        return ResultState.RUNNING
    return ResultState.LOST if run.state is State.CANCELLED else ResultState.NOT_RUN


def _again(run: Run, now: datetime) -> Again:
    if run.workflow is None or (run.created_at and now - run.created_at > _RERUNNABLE):
        return Again.NEVER
    return Again.NOW if run.is_over else Again.LATER
