"""Tells, without git or any request's gate, that a step of the queue would do nothing.

A step that ends with nothing to do but wait leaves a mark: a digest of what it saw of the queue as a whole. The status
comment of the first request keeps it. Like `core.progress`, it only saves work, and a sweep takes no notice of it.
"""

from collections.abc import Collection, Iterable, Sequence

from mergebot.core import progress
from mergebot.core.decision import Verdict
from mergebot.core.model import State
from mergebot.flows.context import Reader
from mergebot.flows.queue import candidates
from mergebot.flows.queue.candidates import CandidateBranch
from mergebot.flows.queue.results import CandidateResult


def mark(
    ctx: Reader, labelled: Iterable[int], judged: Sequence[CandidateBranch], new: Sequence[CandidateBranch] = ()
) -> str:
    """The step has not seen the runs of `new` branches, so any that they have are news."""
    branches, suites = [*judged, *new], ctx.ci_suites([branch.sha for branch in judged])
    trunks = {ctx.overview.default_branch, *(branch.trunk for branch in branches if branch.trunk)}
    facts: list[object] = [sorted(labelled), *((trunk, ctx.tip(trunk)) for trunk in trunks)]
    for branch in branches:
        runs = sorted(progress.states(suites[branch.sha] if branch in judged else ()))
        facts.append((branch.name, branch.sha, runs, ctx.now() - branch.made_at > ctx.settings.checks.patience))
    return progress.digest(facts)


def waits_only_for_its_own_ci(tested: CandidateResult) -> bool:
    """A mark shows nothing of trunk's results, of a log that is yet to come, or of a re-run that is yet to start."""
    undecided = [judged for judged in tested.jobs if judged.verdict is Verdict.PENDING]
    has_retry = any(judged.retry for judged in tested.jobs)
    return not tested.trunk_is_red and not has_retry and all(judged.job.state is State.PENDING for judged in undecided)


def is_at_rest(ctx: Reader, labelled: Iterable[int], marks: Collection[str], reported: Collection[str]) -> bool:
    """`reported` are the commits that this run's events are about. A job can fail while its run goes on."""
    branches = candidates.existing(ctx)
    return not any(branch.sha in reported for branch in branches) and mark(ctx, labelled, branches) in marks
