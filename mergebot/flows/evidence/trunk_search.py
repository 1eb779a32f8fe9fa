"""Finds the trunk commit that a run held, and reads trunk's results around it, no further back than needed."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from mergebot.core import message
from mergebot.core.model import Job, Push, State
from mergebot.core.stack import Change, Commit
from mergebot.core.workflows import WorkflowPlan
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs
from mergebot.git import history
from mergebot.github import branches
from mergebot.triage import untested
from mergebot.triage.baselines import RECENT, Baseline, TrunkResult, TrunkResults, WholeJob

LOOK_BACK = 50  # trunk commits searched for a baseline, and for a passing run
_STEP = 10  # commits whose results one request reads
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
    found: list[Push] = ctx.remember(("pushes", trunk), list)
    more: Iterator[Push] = ctx.remember(("more pushes", trunk), lambda: branches.pushes(ctx.api, str(ctx.repo), trunk))
    while not (found and found[-1].at <= at) and len(found) < _MAX_PUSHES and (push := next(more, None)):
        found.append(push)
    return found


class TrunkSearch:
    """The search for baselines from one commit of trunk, `held`. It adds to what it has read as it goes."""

    def __init__(self, ctx: Reader, held: str, tip: str, changes: Sequence[Change]) -> None:
        self._ctx = ctx
        # From an earlier landing of this same change up to its revert, trunk's failures may be the change's own.
        tainted = {
            sha
            for change in changes
            for landing in change.reverted
            if landing.revert
            for sha in history.between(ctx.clone, landing.commit.sha, landing.revert.sha)
        }
        before = history.log(ctx.clone, "--first-parent", f"--max-count={LOOK_BACK + len(tainted)}", held)
        reach = next((index + 1 for index, commit in enumerate(before) if _is_revert(commit)), len(before))
        self._earlier = [commit.sha for commit in before if commit.sha not in tainted]
        self._stand_ins = [commit.sha for commit in before[:reach] if commit.sha not in tainted]
        self._recent = [sha for sha in history.first_parents(ctx.clone, tip, LOOK_BACK) if sha not in tainted]
        self._since = list(itertools.takewhile(lambda sha: sha not in self._earlier, self._recent))
        self._states: dict[str, State] = {}
        self._shas: set[str] = set()
        self._read([*self._stand_ins[:1], *self._recent[:RECENT]])

    def _read(self, shas: Sequence[str] = ()) -> None:
        self._shas.update(shas)
        every = sorted(self._shas)
        runs = dict(zip(every, self._ctx.runs(every, retried=True), strict=True))
        self._results = TrunkResults(runs, self._ctx.own, self._states)

    def _back_until(self, shas: Sequence[str], found: Callable[[Sequence[str]], object]) -> Sequence[str]:
        """Reads further and further along `shas` until `found` holds for the part that is read, and gives that part."""
        while True:
            read = list(itertools.takewhile(self._shas.__contains__, shas))
            if len(read) == len(shas) or found(read):
                return read
            self._read(shas[len(read) : len(read) + _STEP])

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
            self._read()

    def preload(self, wholes: Sequence[WholeJob]) -> None:
        """Downloads side by side the logs that the baselines of these jobs are likely to need."""
        read = list(itertools.takewhile(self._shas.__contains__, self._stand_ins))
        results = [next(self._results.results(whole, read), None) for whole in wholes]
        job_logs.read(self._ctx, (job for result in results if result for job in result.failed))

    def baseline(self, job: Job, whole: WholeJob, plan: WorkflowPlan, timed_out: bool) -> Baseline:
        result, read = self._nearest(whole, self._stand_ins)
        if timed_out and self._find_time_outs(whole, read):
            result, read = self._nearest(whole, self._stand_ins)
        # Only `excuse_untested` needs to know for sure how trunk fails now.
        newest = self._nearest(whole, self._since)[0] if self._ctx.settings.checks.excuse_untested else None
        since = [sha for sha in self._since if sha in self._shas]
        return Baseline(
            result=result,
            running=bool(read) and self._results.is_running(whole, read[0]),
            other_legs=self._other_legs(job, whole, plan, read),
            flaky=tuple(self._results.failed_then_passed(whole, self._recent[:RECENT])),
            newest=newest,
            mended=any(not later.failed for later in self._results.results(whole, since)),
        )

    def _find_time_outs(self, whole: WholeJob, shas: Sequence[str]) -> bool:
        """GitHub shows a job that ran past `timeout-minutes` as cancelled. Looks for the nearest such one."""
        for _, _, job in itertools.islice(self._results.cancelled(whole, shas), _STEP):
            if (log := job_logs.read(self._ctx, [job])[job.id]) and log.reading.timed_out:
                self._states[job.id] = State.FAILED
                self._read()
                return True
        return False

    def _other_legs(self, job: Job, whole: WholeJob, plan: WorkflowPlan, shas: Sequence[str]) -> TrunkResult | None:
        for sha, run, _ in self._results.cancelled(whole, shas):
            failed = [other for other in run.jobs if other.state is State.FAILED and untested.cancels(other, job, plan)]
            if failed:
                return TrunkResult(sha, tuple(failed[:_STEP]))
        return None

    def last_pass(self, whole: WholeJob) -> Job | None:
        read = self._back_until(self._earlier, lambda part: self._results.last_pass(whole, part))
        return self._results.last_pass(whole, read)


def _is_revert(commit: Commit) -> bool:
    """Whether it says that it undoes something. What failed before it may well have been the reason."""
    titles = "\n".join(commit.message.split("\n")[: 3 if len(commit.parents) > 1 else 1])  # a merge's is its third line
    return bool(message.reverted_commits(commit.message) or re.search(r"\brevert|\bback(?:ed)? ?out\b", titles, re.I))
