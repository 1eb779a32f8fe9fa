"""Reads trunk's results for the planner: of the jobs that are red, and only as far back as their breakages go."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from mergebot.core.breakage import BreakageNote
from mergebot.core.model import Job, Run, State, Suite
from mergebot.core.runs import covers_workflow, listed, without_leg
from mergebot.core.workflows import Occasion, WorkflowPlan, Workflows, probing
from mergebot.flows.context import Reader
from mergebot.flows.evidence import gather, job_logs, trunk_results, workflow_files
from mergebot.flows.trunk import attempts, breakages, probes
from mergebot.flows.trunk.results import JobHistory, Result, ResultState, TrunkHistory
from mergebot.triage import summaries, verdicts
from mergebot.triage.baselines import WholeJob, whole_jobs
from mergebot.triage.facts import JobLog
from mergebot.triage.reading import Passing

FIRST_LISTED = 25  # commits whose runs are always listed
_OUTSIDE_CHECKS = 5  # tested commits on which a check from outside Actions must have reported, or it is gone
_MOST_JOBS = 50  # red jobs that are followed. More than that fail alike, as a rule
_PROBE_STARTS_WITHIN = timedelta(minutes=15)
_TIME_OUTS_SOUGHT = 2  # among a run's cancelled jobs, the longest


class Observation:
    """`trunk` is what the planner needs. `with_running` also looks into the runs still going of a green workflow."""

    def __init__(self, ctx: Reader, notes: Sequence[BreakageNote] = (), with_running: bool = False) -> None:
        self._ctx, self._notes = ctx, [note for note in notes if not note.is_over]
        self.lacking_a_log: set[str] = set()  # failed jobs whose log may be there later, and so show as running
        self._commits = trunk_results.recent_commits(ctx)
        self._suites = trunk_results.suites_on(ctx, self._commits[:FIRST_LISTED])
        noted = [WholeJob(id_, name) for note in self._notes for name, id_ in note.workflow_ids.items()]
        if not self.has_results or not all(self._tested(job.workflow_id) for job in noted):
            self._list_all()
        newest = self._newest_runs({job.workflow_id for job in noted}, with_running)
        red = [job for runs in newest.values() for run in runs for job in self._red_in(run)]
        self.gone = {job for job in [*noted, *red] if self._is_gone(job, newest.get(job.workflow_id, ()))}
        followed = [job for job in dict.fromkeys([*noted, *red]) if job not in self.gone][:_MOST_JOBS]
        self._depths = {job: len(self._newest_commits(job.workflow_id)) for job in followed}
        self.trunk = self._read_back()

    @property
    def has_results(self) -> bool:
        return any(suite.outline.is_over for suites in self._suites.values() for suite in suites)

    def histories(self, commits: Mapping[WholeJob, Sequence[str]]) -> list[JobHistory]:
        """Reads each job's results on those commits."""
        suites = [suite for job, shas in commits.items() for sha in shas for suite in self._on(sha, job.workflow_id)]
        trunk_results.runs_of(self._ctx, suites)
        runs = [(job, run) for job, shas in commits.items() for sha in shas for run in self.runs(job, sha)]
        ended = [ran for job, run in runs for ran in _with_a_log(run, job)]
        logs = job_logs.read(self._ctx, ended)
        self.lacking_a_log |= {ran.name for ran in ended if logs[ran.id] is None}
        return [self._history(job, shas, logs) for job, shas in commits.items()]

    def runs(self, job: WholeJob, sha: str) -> list[Run]:
        """Lists the runs of the job's workflow on a commit, oldest first."""
        runs = trunk_results.runs_of(self._ctx, self._on(sha, job.workflow_id))
        return sorted(runs, key=lambda run: run.id)

    def failed_in_repeats(self, since: timedelta) -> Iterator[tuple[WholeJob, str, list[Job]]]:
        """Lists the jobs that failed on a commit where their workflow has lately run more than once."""
        start, repeats = self._ctx.now() - since, {}
        for sha, suites in self._suites.items():
            for workflow_id in {suite.outline.workflow_id for suite in suites} - {None}:
                same = self._on(sha, workflow_id)
                is_repeated = len(same) > 1 or same[0].may_be_a_retry
                if is_repeated and any(suite.changed_at >= start for suite in same):
                    repeats[sha, workflow_id] = same
        trunk_results.runs_of(self._ctx, [suite for same in repeats.values() for suite in same])
        for (sha, _), same in repeats.items():
            runs = trunk_results.runs_of(self._ctx, same)
            for whole in dict.fromkeys(whole for run in runs for whole in whole_jobs(run).values()):
                ran = [job for run in runs for job in _every_attempt(run, whole)]
                is_repeated = len({job.name for job in ran}) < len(ran)
                if is_repeated and (failed := [job for job in ran if job.state is State.FAILED]):
                    yield whole, sha, failed

    def _list_all(self) -> None:
        self._suites = trunk_results.suites_on(self._ctx, self._commits)

    def _on(self, sha: str, workflow_id: int | None) -> list[Suite]:
        return [suite for suite in self._suites.get(sha, ()) if suite.outline.workflow_id == workflow_id]

    def _tested(self, workflow_id: int | None) -> list[str]:
        return [sha for sha in self._suites if self._on(sha, workflow_id)]

    def _newest_commits(self, workflow_id: int | None) -> list[str]:
        """Lists the commits that a workflow ran on, back to the newest where it came to an end of its own."""
        tested = self._tested(workflow_id)
        if workflow_id is None:  # other Apps and statuses report at their own pace, and some never end a suite
            recent = [sha for sha, suites in self._suites.items() if suites][:_OUTSIDE_CHECKS]
            return [sha for sha in tested if sha in recent]
        ends = (n for n, sha in enumerate(tested) if any(_has_ended(it.outline) for it in self._on(sha, workflow_id)))
        return tested[: next(ends, len(tested)) + 1]

    def _newest_runs(self, noted: Iterable[int | None], with_running: bool) -> dict[int | None, list[Run]]:
        """Reads the newest runs of each workflow that may be red, newest first."""
        aside = [*self._ctx.settings.checks.ignored, *self._ctx.settings.checks.unstable]
        outlines = [suite.outline for suites in self._suites.values() for suite in suites]
        ids = dict.fromkeys(run.workflow_id for run in outlines if not covers_workflow(aside, run.workflow or ""))
        newest = {id_: [it for sha in self._newest_commits(id_) for it in self._on(sha, id_)[::-1]] for id_ in ids}
        newest = {
            id_: suites
            for id_, suites in newest.items()
            if id_ is None or id_ in noted or any(_may_be_red(suite, with_running) for suite in suites)
        }
        trunk_results.runs_of(self._ctx, [suite for suites in newest.values() for suite in suites])
        return {id_: trunk_results.runs_of(self._ctx, suites) for id_, suites in newest.items()}

    def _red_in(self, run: Run) -> Iterator[WholeJob]:
        if attempts.cannot_start(run):
            yield WholeJob(run.workflow_id, str(run.workflow).replace(" / ", "/"))
        wholes = whole_jobs(run)
        failed_before = {job.name for job in run.retried if job.state is State.FAILED}
        red = [job for job in run.jobs if job.state is State.FAILED or _is_rerun(job, failed_before)]
        logs = job_logs.read(self._ctx, _longest_cancelled(run.jobs))
        red += [job for job in run.jobs if (log := logs.get(job.id)) and log.reading.timed_out]
        yield from (wholes[job.id] for job in red if self._counts(job, wholes[job.id], run))

    def _counts(self, job: Job, whole: WholeJob, run: Run) -> bool:
        checks, plan = self._ctx.settings.checks, self._plan(run)
        unstable = {notice.subject.casefold() for notice in gather.unstable(self._ctx)}
        if listed(job, checks.unstable) or unstable & {job.name.casefold(), whole.name.casefold()}:
            return False
        # A job that runs after one that it needs has failed only passes that failure on.
        failed = [other for other in run.jobs if other.state is State.FAILED]
        sums_up = summaries.only_sums_up(job, plan) or any(plan.needs(job.short_name, it.short_name) for it in failed)
        return not sums_up and not verdicts.left_out(job, plan, checks)

    def _is_gone(self, job: WholeJob, newest: Sequence[Run]) -> bool:
        """Whether the job or its workflow has been removed, or the settings now leave it out."""
        has_it = [run for run in newest if attempts.executions(run, job)]
        if job.workflow_id is None:
            return not has_it and sum(map(bool, self._suites.values())) >= _OUTSIDE_CHECKS
        if not newest:
            return bool(self._tested(job.workflow_id))
        path, last_tested = newest[0].path, self._tested(job.workflow_id)[0]
        if path not in self._workflows().by_path and path not in workflow_files.blobs_at(self._ctx, self._commits[0]):
            self._ctx.clone.fetch([last_tested])
            if path in workflow_files.blobs_at(self._ctx, last_tested):
                return True
        if attempts.is_whole_workflow(job):
            return False
        for run in newest:
            if found := attempts.executions(run, job):
                return not self._counts(next(iter(found.values()))[-1][0], job, replace(run, jobs=()))
            # A matrix that was skipped shows as one job, without its legs.
            skipped = [other.name for other in run.jobs if other.state is State.SKIPPED]
            may_be_skipped = any(job.name.startswith(without_leg(name)) for name in skipped)
            if _has_ended(run) and run.jobs and run.event == "push" and not may_be_skipped:
                return True
        return False

    def _read_back(self) -> TrunkHistory:
        """Doubles how far back a job is read, until each of its breakages has a parent or is settled."""
        flaky = frozenset(notice.subject for notice in gather.flaky(self._ctx)) if self._depths else frozenset()
        while True:
            wanted = {job: self._tested(job.workflow_id)[:depth] for job, depth in self._depths.items()}
            trunk = TrunkHistory(commits=self._commits, jobs=self.histories(wanted), flaky_tests=flaky)
            found = breakages.find(trunk, self._notes)
            open_ended = {breakage.job for breakage in found if breakage.parent is None and not breakage.is_settled}
            if any(self._depths[job] >= len(self._tested(job.workflow_id)) for job in open_ended):
                self._list_all()
            deeper = [job for job in open_ended if self._depths[job] < len(self._tested(job.workflow_id))]
            if not deeper:
                return trunk
            self._depths |= {job: 2 * max(1, self._depths[job]) for job in deeper}

    def _history(self, job: WholeJob, shas: Sequence[str], logs: Mapping[str, JobLog | None]) -> JobHistory:
        runs = {sha: self.runs(job, sha) for sha in shas}
        every = [run for on_commit in runs.values() for run in on_commit]
        failed = [log for run in every for ran in _with_a_log(run, job) if (log := logs[ran.id])]
        passing = self._last_passing(job) if any(log.reading.wants_passing for log in failed) else None
        plan = self._plan(every[0]) if every else WorkflowPlan()
        ways = probing.ways(self._workflows(), every[0], job.name, self._push()) if every else probing.NONE
        branches, now = probes.existing(self._ctx), self._ctx.now()
        results: dict[str, list[Result]] = {}
        for sha, on_commit in runs.items():
            for run in on_commit:
                found = attempts.results_of(run, job, lambda ran: attempts.end_of(ran, logs, passing, plan), now)
                is_probe = any(branch.sha == sha and branch.may_have_started(run) for branch in branches)
                results.setdefault(sha, []).extend(replace(it, is_extra=it.is_extra or is_probe) for it in found)
        for branch in branches if ways.can_probe else ():
            if not any(branch.may_have_started(suite.outline) for suite in self._on(branch.sha, job.workflow_id)):
                state = ResultState.RUNNING if now - branch.made_at < _PROBE_STARTS_WITHIN else ResultState.NOT_RUN
                results.setdefault(branch.sha, []).append(Result(state=state, is_extra=True))
        failures = [failure for log in failed for failure in log.reading.failures]
        return JobHistory(
            job=job,
            results=results,
            tests={failure.signature: failure.test for failure in failures if failure.test},
            can_probe=ways.can_probe,
            reruns_collide=ways.reruns_collide,
        )

    def _last_passing(self, job: WholeJob) -> Passing | None:
        """Reads what the job printed when it last passed, which tells the failures of a tool with no format."""
        for sha in self._tested(job.workflow_id):
            ran = (ran for run in self.runs(job, sha) for ran in _every_attempt(run, job))
            if passed := next((it for it in ran if it.state is State.PASSED), None):
                return job_logs.passing(self._ctx, [passed]).get(passed.id)
        return None

    def _workflows(self) -> Workflows:
        self._ctx.clone.fetch(trunk=self._commits[0])
        return workflow_files.at(self._ctx, self._commits[0])

    def _push(self) -> Occasion:
        trunk = self._ctx.overview.default_branch
        return Occasion(event="push", branch=trunk, repository=str(self._ctx.repo), default_branch=trunk)

    def _plan(self, run: Run) -> WorkflowPlan:
        return self._workflows().plan(run.path, self._push().seen_by(run.event))


def _has_ended(run: Run) -> bool:
    return run.state in (State.PASSED, State.FAILED, State.NOT_STARTED)


def _may_be_red(suite: Suite, with_running: bool) -> bool:
    if suite.outline.is_over:
        return suite.outline.state not in (State.PASSED, State.SKIPPED)
    return with_running or suite.may_be_a_retry


def _is_rerun(job: Job, failed_before: Iterable[str]) -> bool:
    return job.state in (State.PENDING, State.CANCELLED) and job.name in failed_before


def _every_attempt(run: Run, whole: WholeJob) -> list[Job]:
    return [job for shard in attempts.executions(run, whole).values() for job in itertools.chain(*shard)]


def _with_a_log(run: Run, whole: WholeJob) -> list[Job]:
    """GitHub shows a job that ran past `timeout-minutes` as cancelled, and only its log says so."""
    ran = _every_attempt(run, whole)
    return [job for job in ran if job.state is State.FAILED] + _longest_cancelled(ran)


def _longest_cancelled(jobs: Iterable[Job]) -> list[Job]:
    lasted = {
        job: job.finished_at - job.started_at
        for job in jobs
        if job.state is State.CANCELLED and job.workflow and job.started_at and job.finished_at
    }
    return sorted(lasted, key=lasted.__getitem__, reverse=True)[:_TIME_OUTS_SOUGHT]
