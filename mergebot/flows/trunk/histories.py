"""Reads a job's runs and logs on some trunk commits, and gives them as the planner's `JobHistory`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from mergebot.core.model import Job, State
from mergebot.core.workflows import probing
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs, trunk_results
from mergebot.flows.trunk import attempts, probes
from mergebot.flows.trunk.listing import Listing
from mergebot.flows.trunk.results import JobHistory, Result, ResultState
from mergebot.triage.baselines import WholeJob
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import Passing

_PROBE_STARTS_WITHIN = timedelta(minutes=15)


class Histories:
    def __init__(self, ctx: Reader, listing: Listing) -> None:
        self._ctx, self._listing = ctx, listing
        self.lacking_a_log: set[str] = set()  # failed jobs whose log may be there later, and so show as running

    def read(self, commits: Mapping[WholeJob, Sequence[str]]) -> list[JobHistory]:
        """All the runs are read in one batch, and so are the logs."""
        listing, wanted = self._listing, [(job, sha) for job, shas in commits.items() for sha in shas]
        trunk_results.runs_of(self._ctx, [suite for job, sha in wanted for suite in listing.on(sha, job.workflow_id)])
        runs = [(job, run) for job, sha in wanted for run in listing.runs(sha, job.workflow_id)]
        ended = [ran for job, run in runs for ran in attempts.with_a_log(run, job)]
        logs = job_logs.read(self._ctx, ended)
        self.lacking_a_log |= {ran.name for ran in ended if logs[ran.id] is None}
        idle = self._idle_passes([ran for job, run in runs for ran in attempts.every_attempt(run, job)])
        return [self._history(job, shas, logs, idle) for job, shas in commits.items()]

    def _idle_passes(self, jobs: Sequence[Job]) -> set[str]:
        """Gives the ids of those that passed by skipping a step in which they fail on another commit."""
        failed = [job for job in jobs if job.workflow and job.state is State.FAILED]
        names = {job.name for job in failed}
        passed = [job for job in jobs if job.state is State.PASSED and job.name in names]
        if not passed:
            return set()
        details = job_logs.details_of(self._ctx, [*failed, *passed])
        failing = {(job.name, details[job.id].first_failed_step) for job in failed}
        return {job.id for job in passed if any((job.name, step) in failing for step in details[job.id].only_skipped)}

    def _history(
        self, job: WholeJob, shas: Sequence[str], logs: Mapping[str, JobLog | None], idle: Collection[str]
    ) -> JobHistory:
        listing = self._listing
        runs = [(sha, run) for sha in shas for run in listing.runs(sha, job.workflow_id)]
        if not runs:
            return JobHistory(job=job, results={}, can_probe=False)
        _, newest = runs[0]
        failed = [log.reading for _, run in runs for ran in attempts.with_a_log(run, job) if (log := logs[ran.id])]
        passing = self._last_passing(job) if any(reading.wants_passing for reading in failed) else None
        end_of = partial(attempts.end_of, logs=logs, idle=idle, passing=passing, plan=listing.plan(newest))
        ways = probing.ways(listing.workflows(), newest, job.name, listing.push)
        results: dict[str, list[Result]] = {}
        for sha, run in runs:
            is_probe = any(branch.sha == sha and branch.may_have_started(run) for branch in probes.existing(self._ctx))
            for result in attempts.results_of(run, job, end_of, self._ctx.now()):
                results.setdefault(sha, []).append(replace(result, is_extra=result.is_extra or is_probe))
        if ways.can_probe:
            self._add_unstarted_probes(job, results)
        tests = {failure.signature: failure.test for reading in failed for failure in reading.failures if failure.test}
        return JobHistory(
            job=job, results=results, tests=tests, can_probe=ways.can_probe, reruns_collide=ways.reruns_collide
        )

    def _add_unstarted_probes(self, job: WholeJob, results: dict[str, list[Result]]) -> None:
        """A probe without a run counts as running, until it is given up."""
        for branch in probes.existing(self._ctx):
            suites = self._listing.on(branch.sha, job.workflow_id)
            if not any(branch.may_have_started(suite.outline) for suite in suites):
                is_given_up = self._ctx.now() - branch.made_at >= _PROBE_STARTS_WITHIN
                state = ResultState.NOT_RUN if is_given_up else ResultState.RUNNING
                results.setdefault(branch.sha, []).append(Result(state=state, is_extra=True))

    def _last_passing(self, job: WholeJob) -> Passing | None:
        """Reads what the job printed when it last passed, which tells the failures of a tool with no format."""
        for sha in self._listing.tested(job.workflow_id):
            for run in self._listing.runs(sha, job.workflow_id):
                for ran in attempts.every_attempt(run, job):
                    if ran.state is State.PASSED:
                        return job_logs.passing(self._ctx, [ran]).get(ran.id)
        return None
