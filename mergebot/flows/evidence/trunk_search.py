"""Finds the trunk commit that a run held, and reads trunk's results around it, no further back than needed."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mergebot.core import message
from mergebot.core.model import Job, Push, Run, State, Suite
from mergebot.core.stack import Change
from mergebot.core.workflows import WorkflowPlan
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs, trunk_results
from mergebot.flows.stacks import push_history
from mergebot.git import history
from mergebot.triage import untested
from mergebot.triage.baselines import RECENT, Baseline, TrunkResult, TrunkResults, WholeJob

LOOK_BACK = 50  # trunk commits searched for a baseline, and for a passing run
_FIRST_STEP, _STEP = 3, 10  # commits whose jobs are read at once, at first and at most
_MAX_PUSHES = 2000


def tip_at(ctx: Reader, trunk: str, tip: str, at: datetime) -> str | None:
    """Gives trunk's tip at that moment by GitHub's clock, in which the same second counts as earlier."""
    pushes = _pushes_back_to(ctx, trunk, at)
    if not pushes or pushes[0].at <= at:
        # The record lags, so commits that it does not have yet go by their dates.
        recorded = pushes[0].after if pushes else None
        newest = history.log(ctx.clone, "--first-parent", f"--max-count={LOOK_BACK}", tip) if recorded != tip else []
        unrecorded = itertools.takewhile(lambda commit: commit.sha != recorded, newest)
        return next((commit.sha for commit in unrecorded if commit.committed_at <= at), recorded)
    return next((push.after for push in pushes if push.at <= at), None)


def arrival_of(ctx: Reader, trunk: str, tip: str) -> datetime:
    """Gives the moment when trunk got its tip. One that GitHub's record does not have yet has only just come."""
    newest = _pushes_back_to(ctx, trunk, ctx.now())[:1]
    return newest[0].at if newest and newest[0].after == tip else ctx.now()


def _pushes_back_to(ctx: Reader, trunk: str, at: datetime) -> list[Push]:
    """Lists trunk's pushes, newest first, at least as far back as that moment."""
    reads: dict[datetime, list[Push]] = ctx.remember(("pushes", trunk), dict)  # by how far back each went
    for asked, found in reads.items():
        if asked <= at or not found or found[-1].at <= at or len(found) % push_history.PAGE:  # a short page is the last
            return found
    reads[at] = push_history.pushes_back_to(ctx, str(ctx.repo), trunk, at, _MAX_PUSHES)
    return reads[at]


@dataclass(frozen=True)
class TrunkCommits:
    """Where to look for the baselines of a run that held one commit of trunk. Each list is newest first."""

    earlier: tuple[str, ...]  # that commit, and those before it
    stand_ins: tuple[str, ...]  # the same, back to a revert
    recent: tuple[str, ...]  # from trunk's tip
    since: tuple[str, ...]  # those after it

    @property
    def always_listed(self) -> tuple[str, ...]:
        return (*self.stand_ins[:_FIRST_STEP], *self.recent[:RECENT])


def commits_around(ctx: Reader, held: str, tip: str, changes: Sequence[Change]) -> TrunkCommits:
    # From an earlier landing of this same change up to its revert, trunk's failures may be the change's own.
    spans = [(each.commit.sha, each.revert.sha) for change in changes for each in change.reverted if each.revert]

    def read() -> TrunkCommits:
        tainted = {sha for span in spans for sha in history.between(ctx.clone, *span)}
        before = history.log(ctx.clone, "--first-parent", f"--max-count={LOOK_BACK + len(tainted)}", held)
        reach = next((index + 1 for index, commit in enumerate(before) if message.says_it_reverts(commit)), len(before))
        earlier = tuple(commit.sha for commit in before if commit.sha not in tainted)
        stand_ins = tuple(commit.sha for commit in before[:reach] if commit.sha not in tainted)
        recent = tuple(sha for sha in history.first_parents(ctx.clone, tip, LOOK_BACK) if sha not in tainted)
        since = tuple(itertools.takewhile(lambda sha: sha not in earlier, recent))
        return TrunkCommits(earlier, stand_ins, recent, since)

    return ctx.remember(("trunk commits", held, tip, *spans), read)


def search_for(ctx: Reader, commits: TrunkCommits, run: Run) -> "TrunkSearch":
    key = ("trunk search", commits, run.workflow_id)
    return ctx.remember(key, lambda: TrunkSearch(ctx, commits, run.workflow_id))


def read_ahead(ctx: Reader, searches: Sequence[tuple["TrunkSearch", Sequence[WholeJob]]]) -> None:
    """Reads in a few batches the runs and logs that the baselines of these jobs are likely to need."""
    ctx.suites([sha for search, _ in searches for sha in search.commits.always_listed])
    trunk_results.runs_of(ctx, [suite for search, _ in searches for suite in search.likely_suites()])
    job_logs.read(ctx, [job for search, wholes in searches for job in search.likely_failures(wholes)])


class TrunkSearch:
    """The search for the baselines of one workflow's jobs. Jobs are slow to read, so it reads few commits' jobs."""

    def __init__(self, ctx: Reader, commits: TrunkCommits, workflow_id: int | None) -> None:
        self._ctx, self.commits, self._workflow_id = ctx, commits, workflow_id
        self._states: dict[str, State] = {}
        self._shas: set[str] = set()  # whose jobs have been read
        self._results = TrunkResults({}, ctx.own)

    def likely_suites(self) -> list[Suite]:
        return [suite for listed in self._suites_on(self._likely()) for suite in listed]

    def likely_failures(self, wholes: Sequence[WholeJob]) -> list[Job]:
        self._read(self._likely())
        read = list(itertools.takewhile(self._shas.__contains__, self.commits.stand_ins))
        results = [next(self._results.results(whole, read), None) for whole in wholes]
        return [job for result in results if result for job in result.failed]

    def _likely(self) -> list[str]:
        """Picks the nearest commit whose run is over, those on the way there, and those that may show a flake."""
        nearest = self.commits.stand_ins[:_FIRST_STEP]
        is_over = [any(suite.outline.is_over for suite in listed) for listed in self._suites_on(nearest)]
        return [*nearest[: is_over.index(True) + 1 if any(is_over) else None], *self._run_twice()]

    def _run_twice(self) -> list[str]:
        recent = self.commits.recent[:RECENT]
        return [
            sha
            for sha, listed in zip(recent, self._suites_on(recent), strict=True)
            if len(listed) > 1 or any(suite.may_be_a_retry for suite in listed)
        ]

    def _suites_on(self, shas: Sequence[str]) -> list[list[Suite]]:
        listed = trunk_results.suites_on(self._ctx, shas)
        return [[suite for suite in listed[sha] if suite.outline.workflow_id == self._workflow_id] for sha in shas]

    def _read(self, shas: Sequence[str]) -> None:
        if not self._shas.issuperset(shas):
            suites = [suite for listed in self._suites_on(shas) for suite in listed]
            trunk_results.runs_of(self._ctx, suites)  # in one batch
            self._shas.update(shas)
            self._index()

    def _index(self) -> None:
        shas = sorted(self._shas)
        runs = [trunk_results.runs_of(self._ctx, listed) for listed in self._suites_on(shas)]
        self._results = TrunkResults(dict(zip(shas, runs, strict=True)), self._ctx.own, self._states)

    def _back_until(self, shas: Sequence[str], found: Callable[[Sequence[str]], object]) -> Sequence[str]:
        """Reads further and further along `shas` until `found` holds for the part that is read, and gives that part."""
        while True:
            read = list(itertools.takewhile(self._shas.__contains__, shas))
            if len(read) == len(shas) or found(read):
                return read
            if len(read) >= _STEP:  # the search is a long one, and listing runs costs the same for many commits
                self._ctx.suites(shas)
            step = min(max(len(read), _FIRST_STEP), _STEP)
            self._read(shas[len(read) : len(read) + step])

    def _nearest(self, whole: WholeJob, shas: Sequence[str]) -> tuple[TrunkResult | None, Sequence[str]]:
        """Finds the first result along `shas`. A failure that says nothing about the code is none."""
        while True:
            read = self._back_until(shas, lambda part: next(self._results.results(whole, part), None))
            result = next(self._results.results(whole, read), None)
            read_logs = job_logs.read(self._ctx, result.failed if result else ())
            lost = [id_ for id_, log in read_logs.items() if log and log.reading.infra and not log.reading.failures]
            if not lost:
                return result, read
            self._states |= dict.fromkeys(lost, State.CANCELLED)
            self._index()

    def baseline(self, job: Job, whole: WholeJob, plan: WorkflowPlan, timed_out: bool) -> Baseline:
        result, read = self._nearest(whole, self.commits.stand_ins)
        if timed_out and self._find_time_outs(whole, read):
            result, read = self._nearest(whole, self.commits.stand_ins)
        run_twice = self._run_twice()
        self._read(run_twice)
        return Baseline(
            result=result,
            running_on=read[0] if read and self._results.is_running(whole, read[0]) else None,
            other_legs=self._other_legs(job, whole, plan, read),
            flaky=tuple(self._results.failed_then_passed(whole, run_twice)),
        )

    def with_later_results(self, baseline: Baseline, whole: WholeJob) -> Baseline:
        """Adds what trunk has shown since, which matters only to a job that is untested."""
        since = self.commits.since
        self._read(since[:RECENT])
        # Only `excuse_untested` needs to know for sure how trunk fails now.
        newest = self._nearest(whole, since)[0] if self._ctx.settings.checks.excuse_untested else None
        mended = any(not later.failed for later in self._results.results(whole, since))
        return replace(baseline, newest=newest, mended=mended)

    def _find_time_outs(self, whole: WholeJob, shas: Sequence[str]) -> bool:
        """GitHub shows a job that ran past `timeout-minutes` as cancelled. Looks for the nearest such one."""
        for _, _, job in itertools.islice(self._results.cancelled(whole, shas), _STEP):
            if (log := job_logs.read(self._ctx, [job])[job.id]) and log.reading.timed_out:
                self._states[job.id] = State.FAILED
                self._index()
                return True
        return False

    def _other_legs(self, job: Job, whole: WholeJob, plan: WorkflowPlan, shas: Sequence[str]) -> TrunkResult | None:
        for sha, run, _ in self._results.cancelled(whole, shas):
            failed = [other for other in run.jobs if other.state is State.FAILED and untested.cancels(other, job, plan)]
            if failed:
                return TrunkResult(sha, tuple(failed[:_STEP]))
        return None

    def last_pass(self, whole: WholeJob) -> Job | None:
        read = self._back_until(self.commits.earlier, lambda part: self._results.last_pass(whole, part))
        return self._results.last_pass(whole, read)
