"""Picks the jobs to follow: those that are red on trunk or that an issue names, unless they are gone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from mergebot.core.model import Job, Run, State, Suite
from mergebot.core.runs import covers_workflow, listed, without_leg
from mergebot.flows.context import Reader
from mergebot.flows.evidence import gather, job_logs, trunk_results, workflow_files
from mergebot.flows.trunk import attempts
from mergebot.flows.trunk.listing import OUTSIDE_CHECKS, Listing, has_ended
from mergebot.triage import summaries, verdicts
from mergebot.triage.baselines import WholeJob, whole_jobs

_MOST = 50  # jobs that are followed. More than that fail alike, as a rule


@dataclass(frozen=True)
class RedJobs:
    followed: Sequence[WholeJob]
    gone: frozenset[WholeJob]  # removed, or left out by the settings


def find(ctx: Reader, listing: Listing, noted: Sequence[WholeJob], with_running: bool) -> RedJobs:
    newest = _newest_runs(ctx, listing, {job.workflow_id for job in noted}, with_running)
    red = [job for runs in newest.values() for run in runs for job in _red_in(ctx, listing, run)]
    every = list(dict.fromkeys([*noted, *red]))
    gone = frozenset(job for job in every if _is_gone(ctx, listing, job, newest.get(job.workflow_id, ())))
    return RedJobs([job for job in every if job not in gone][:_MOST], gone)


def _newest_runs(
    ctx: Reader, listing: Listing, noted_ids: Collection[int | None], with_running: bool
) -> dict[int | None, list[Run]]:
    """Reads the newest runs of each workflow that may be red, newest first."""
    aside = [*ctx.settings.checks.ignored, *ctx.settings.checks.unstable]
    ids = dict.fromkeys(run.workflow_id for run in listing.outlines if not covers_workflow(aside, run.workflow or ""))
    newest = {}
    for id_ in ids:
        suites = [suite for sha in listing.newest_tested(id_) for suite in reversed(listing.on(sha, id_))]
        if id_ is None or id_ in noted_ids or any(_may_be_red(suite, with_running) for suite in suites):
            newest[id_] = suites
    trunk_results.runs_of(ctx, [suite for suites in newest.values() for suite in suites])  # in one batch
    return {id_: trunk_results.runs_of(ctx, suites) for id_, suites in newest.items()}


def _may_be_red(suite: Suite, with_running: bool) -> bool:
    if suite.outline.is_over:
        return suite.outline.state not in (State.PASSED, State.SKIPPED)
    return with_running or suite.may_be_a_retry


def _red_in(ctx: Reader, listing: Listing, run: Run) -> Iterator[WholeJob]:
    """A job that failed and is running again is still red."""
    if attempts.cannot_start(run):
        yield WholeJob(run.workflow_id, str(run.workflow).replace(" / ", "/"))
    wholes = whole_jobs(run)
    failed_before = {job.name for job in run.retried if job.state is State.FAILED}
    logs = job_logs.read(ctx, attempts.longest_cancelled(run.jobs))
    for job in run.jobs:
        is_rerun = job.state in (State.PENDING, State.CANCELLED) and job.name in failed_before
        timed_out = (log := logs.get(job.id)) and log.reading.timed_out
        if (job.state is State.FAILED or is_rerun or timed_out) and _counts(ctx, listing, job, wholes[job.id], run):
            yield wholes[job.id]


def _counts(ctx: Reader, listing: Listing, job: Job, whole: WholeJob, run: Run) -> bool:
    checks, plan = ctx.settings.checks, listing.plan(run)
    unstable = {notice.subject.casefold() for notice in gather.unstable(ctx)}
    if listed(job, checks.unstable) or unstable & {job.name.casefold(), whole.name.casefold()}:
        return False
    # A job that runs after one that it needs has failed only passes that failure on.
    failed = [other for other in run.jobs if other.state is State.FAILED]
    passes_on = any(plan.needs(job.short_name, other.short_name) for other in failed)
    return not (summaries.only_sums_up(job, plan) or passes_on or verdicts.left_out(job, plan, checks))


def _is_gone(ctx: Reader, listing: Listing, job: WholeJob, newest: Sequence[Run]) -> bool:
    """Whether the job or its workflow has been removed, or the settings now leave it out."""
    if job.workflow_id is None:
        has_reported = any(attempts.executions(run, job) for run in newest)
        return not has_reported and sum(map(bool, listing.suites.values())) >= OUTSIDE_CHECKS
    if not newest:  # if it has runs, the settings have set them aside
        return bool(listing.tested(job.workflow_id))
    if _file_was_removed(ctx, listing, newest[0]):
        return True
    if attempts.is_whole_workflow(job):
        return False
    for run in newest:
        if ran := attempts.every_attempt(run, job):
            return not _counts(ctx, listing, ran[-1], job, replace(run, jobs=()))
        # A matrix that was skipped shows as one job, without its legs.
        skipped = [other.name for other in run.jobs if other.state is State.SKIPPED]
        may_be_skipped = any(job.name.startswith(without_leg(name)) for name in skipped)
        if has_ended(run) and run.jobs and run.event == "push" and not may_be_skipped:
            return True
    return False


def _file_was_removed(ctx: Reader, listing: Listing, run: Run) -> bool:
    """Some workflows never had a file."""
    if run.path in listing.workflows().by_path or run.path in workflow_files.blobs_at(ctx, listing.commits[0]):
        return False
    last_tested = listing.tested(run.workflow_id)[0]
    ctx.clone.fetch([last_tested])
    return run.path in workflow_files.blobs_at(ctx, last_tested)
