"""What CI made of a candidate, after triage and in the light of the shorter candidates under it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from mergebot.core.decision import Blocker, CandidateNeeds, DeferredCheck, Effect, JobVerdict, Verdict
from mergebot.core.model import Run, State
from mergebot.core.runs import current, listed
from mergebot.core.workflows import Occasion
from mergebot.flows.context import Reader
from mergebot.flows.evidence import workflow_files
from mergebot.flows.evidence.gather import Subject, judge
from mergebot.flows.queue import replies
from mergebot.flows.queue.candidates import CandidateBranch, QueueEntry
from mergebot.flows.queue.plan import CandidateState
from mergebot.gate import checks

_CLOCK_SLACK = timedelta(seconds=5)
_RED = (State.FAILED, State.CANCELLED)  # a run whose job ran past its time limit shows as cancelled


@dataclass(frozen=True)
class CandidateResult:
    result: CandidateState
    blockers: tuple[Blocker, ...]
    jobs: tuple[JobVerdict, ...]
    requests: int  # how many it holds
    finished: frozenset[str]  # the paths of the workflows that have run on it
    trunk_is_red: bool = False  # it waits because trunk's own failure hides its result

    def passed(self, name: str) -> bool:
        return any(each.job.name == name and each.job.state is State.PASSED for each in self.jobs)


def judge_candidate(
    ctx: Reader,
    branch: CandidateBranch,
    base: str,
    entries: Sequence[QueueEntry],
    shorter: Sequence[CandidateResult] = (),
) -> CandidateResult:
    """`base` is the trunk commit that it was built on. `shorter` are the candidates that it is built on."""
    settings, last = ctx.settings.checks, entries[-1]
    runs = [
        replace(run, jobs=tuple(job for job in run.jobs if not listed(job, settings.cla)))
        for run in current(_own_runs(ctx, branch), ctx.own)
    ]
    judged = judge(ctx, _subject(ctx, branch, base, runs, entries))
    jobs = tuple(_waived(_unless_mended(each, shorter), entries, shorter) for each in judged)
    blockers = (*checks.results(last.number, runs, jobs, settings), *_absent(runs, jobs, entries, shorter))
    if not blockers:  # it vouches for the shorter ones only in the jobs that it ran too
        inherited = [each for one in shorter for each in one.jobs if _not_run(each, jobs)]
        blockers = tuple(checks.results(last.number, (), [each for each in inherited if not each.excused], settings))
    refusing = [blocker for blocker in blockers if blocker.effect is Effect.REFUSE]
    red = bool(refusing) and all(each.about_job for each in refusing) and _hidden_by_trunk(ctx, base, jobs)
    finished = frozenset(run.path for run in runs if run.path and run.is_over)
    if refusing and not red:
        return CandidateResult(CandidateState.FAILED, blockers, jobs, len(entries), finished)
    late = ctx.now() - branch.made_at > settings.patience
    result = CandidateState.PASSED if not blockers else CandidateState.TIMED_OUT if late else CandidateState.PENDING
    return CandidateResult(result, blockers, jobs, len(entries), finished, red)


def _subject(
    ctx: Reader, branch: CandidateBranch, base: str, runs: Sequence[Run], entries: Sequence[QueueEntry]
) -> Subject:
    stack, default = entries[-1].stack, ctx.overview.default_branch
    return Subject(
        pull=entries[-1].number,
        runs=runs,
        trunk=stack.trunk,
        tip=stack.tip,
        merge_base=base,
        changes=[change for entry in entries for change in entry.stack.changes],
        workflows=workflow_files.at(ctx, stack.tip),
        occasion=Occasion(event="push", branch=branch.name, repository=str(ctx.repo), default_branch=default),
    )


def _own_runs(ctx: Reader, branch: CandidateBranch) -> list[Run]:
    """The same commit may have been a candidate before, and had its runs cancelled."""
    [runs] = ctx.runs([branch.sha])
    since = branch.made_at - _CLOCK_SLACK
    return [run for run in runs if not (run.workflow and run.created_at and run.created_at < since)]


def _not_run(shorter: JobVerdict, jobs: Sequence[JobVerdict]) -> bool:
    """A `paths` filter sees only the commits that a branch adds to the one before, and can leave a job out."""
    unsettled = shorter.blocks or shorter.verdict is Verdict.PENDING
    return unsettled and all(each.job.name != shorter.job.name or each.job.state is State.SKIPPED for each in jobs)


def _hidden_by_trunk(ctx: Reader, base: str, jobs: Sequence[JobVerdict]) -> bool:
    """Whether all that blocks is undecidable and no better on trunk. That is no request's fault."""
    blocking = [each for each in jobs if each.blocks and not each.retry]
    if not blocking or any(each.verdict not in (Verdict.UNKNOWN, Verdict.UNTESTED) for each in blocking):
        return False
    red = [run for run in current(ctx.runs([base])[0], ctx.own) if run.state in _RED]
    on_trunk = {(job.name, job.state) for run in red for job in run.jobs}
    return all(
        any(run.workflow_id == each.run.workflow_id for run in red)
        if each.verdict is Verdict.UNTESTED
        else (each.job.name, each.job.state) in on_trunk
        for each in blocking
    )


def _absent(
    runs: Sequence[Run], jobs: Sequence[JobVerdict], entries: Sequence[QueueEntry], shorter: Sequence[CandidateResult]
) -> Iterator[Blocker]:
    """Lists what the candidate owes and has not shown."""
    number = entries[-1].number
    needs = [entry.decision.candidate for entry in entries if entry.decision.candidate]
    added = needs[max((result.requests for result in shorter), default=0) :]  # beyond the shorter candidates
    if missing := _missing_workflows(runs, needs, shorter):
        yield replies.workflows_missing(number, missing)
    needs_a_check = not missing and any(need.a_check for need in added)
    required = list(dict.fromkeys(glob for need in added for glob in need.required))
    yield from checks.absent(number, runs, jobs, required, needs_a_check)
    if needs_a_check and _all_skipped(runs, jobs):
        yield replies.all_skipped(number)
    for check in dict.fromkeys(check for need in needs for check in need.checks):
        yield from _unmet(number, check, jobs)


def _missing_workflows(
    runs: Sequence[Run], needs: Sequence[CandidateNeeds], shorter: Sequence[CandidateResult]
) -> list[str]:
    """Lists the paths of the workflows that the candidate must run, and has not.

    Suppose that candidate 1 tests A, and candidate 2 tests A and B. A `paths:` filter may see only B's files on
    candidate 2, and skip a workflow that A needs. That workflow's run on candidate 1 then counts.
    """
    missing: set[str] = set()
    for position, need in enumerate(needs, 1):
        before = {path for result in shorter if result.requests >= position for path in result.finished}
        missing |= need.workflows - (need.with_path_filter & before)
    return sorted(missing - {run.path for run in runs})


def _all_skipped(runs: Sequence[Run], jobs: Sequence[JobVerdict]) -> bool:
    over = all(run.is_over for run in runs if run.workflow)
    return over and {verdict.job.state for verdict in jobs} == {State.SKIPPED}


def _unmet(number: int, check: DeferredCheck, jobs: Sequence[JobVerdict]) -> Iterator[Blocker]:
    found = [verdict for verdict in jobs if check.name in verdict.job.name]
    if not found:
        yield replies.deferred_check_missing(number, check.name)
    for verdict in found:
        set_aside = verdict.verdict in (Verdict.UNSTABLE, Verdict.WAIVED) or verdict.job.state is State.SKIPPED
        if verdict.job.state is State.PENDING:
            yield replies.deferred_check_missing(number, verdict.job.name)
        elif set_aside or (verdict.excused and not check.excusable):
            yield replies.deferred_check_did_not_pass(number, verdict.job.name)


def _unless_mended(each: JobVerdict, shorter: Sequence[CandidateResult]) -> JobVerdict:
    """Once a request ahead has mended a job, trunk's failure of it excuses nothing."""
    if each.excused and each.verdict is not Verdict.FLAKY and any(one.passed(each.job.name) for one in shorter):
        return replace(each, verdict=Verdict.NEW, why=replies.MENDED_AHEAD, excuse="", unexplained=each.signatures)
    return each


def _waived(each: JobVerdict, entries: Sequence[QueueEntry], shorter: Sequence[CandidateResult]) -> JobVerdict:
    """What `-i` waived on a pull request would otherwise fail its candidate, until one with that request passes it."""
    for position, entry in enumerate(entries if each.blocks else (), 1):
        if any(one.requests >= position and one.passed(each.job.name) for one in shorter):
            continue
        for was in entry.decision.jobs:
            alike = (was.job.name, was.job.state, bool(was.signatures)) == (
                each.job.name,
                each.job.state,
                bool(each.signatures),
            )
            if (
                was.verdict is Verdict.WAIVED
                and alike
                and Counter(each.unexplained or each.signatures) <= Counter(was.signatures)
            ):
                return replace(each, verdict=Verdict.WAIVED, why=was.why, remedy="", retry=False)
    return each
