"""Reads in a few large requests what evaluations would otherwise ask for bit by bit. It decides nothing."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from mergebot.core import description
from mergebot.core.model import Pull, State
from mergebot.core.stack import MAX_DEPTH, Stack, is_ghstack
from mergebot.flows.context import Reader
from mergebot.flows.evaluate.decide import has_pulls_onto, may_be_squashed, read_snapshot
from mergebot.flows.evidence import gather, workflow_files
from mergebot.flows.stacks import ahead, discover
from mergebot.github.together import Read

_COMPARED_AT_ONCE = 3  # each brings a trunk commit's jobs into the request, and those are slow to read


def for_pulls(ctx: Reader, numbers: Sequence[int], beside: Sequence[Callable[[list[Pull]], object]] = ()) -> None:
    """Reads for these pull requests and their stacks. git fetches meanwhile, and `beside` runs on the stacks."""
    ctx.read_ahead(partial(_likely_stacks, ctx, numbers))
    pulls = _likely_stacks(ctx, numbers, only_read=True)
    if tops := [pull for pull in pulls if pull.number in numbers]:
        with ctx.meanwhile(partial(_fetch, ctx, tops, pulls), *(partial(read, pulls) for read in beside)):
            ctx.read_ahead(partial(ctx.runs, [pull.head for pull in pulls]), *_small_reads(ctx, pulls))


def _fetch(ctx: Reader, tops: Sequence[Pull], pulls: Sequence[Pull]) -> None:
    discover.fetch_ahead(ctx, tops, pulls)
    ahead.fetch_blobs(ctx, pulls, workflow_files.blobs_at(ctx, ctx.overview.tip).values())


def for_evaluations(ctx: Reader, numbers: Sequence[int], known_heads: Mapping[int, str]) -> None:
    """As `for_pulls`, with the comparisons with trunk. It takes fewer requests and more time."""
    ctx.read_ahead(
        partial(ctx.runs, [known_heads[number] for number in numbers if number in known_heads]),
        lambda: ctx.read_ahead(*_small_reads(ctx, _likely_stacks(ctx, numbers))),
    )
    for_pulls(ctx, numbers)
    pulls = [pull for pull in _likely_stacks(ctx, numbers, only_read=True) if pull.number in numbers]
    red: list[Pull] = []
    ctx.read_ahead(lambda: red.extend([pull for pull in pulls if _has_failures(ctx, pull)]))
    for start in range(0, len(red) - 1, _COMPARED_AT_ONCE):
        ctx.read_ahead(*(partial(_snapshot, ctx, pull) for pull in red[start : start + _COMPARED_AT_ONCE]))


def _has_failures(ctx: Reader, pull: Pull) -> bool:
    return any(job.state is State.FAILED for run in ctx.runs([pull.head])[0] for job in run.jobs)


def _snapshot(ctx: Reader, pull: Pull) -> None:
    stack = discover.discover(ctx, pull)
    if isinstance(stack, Stack) and not ctx.settings_error:
        read_snapshot(ctx, stack, ctx.request_on(pull))


def _likely_stacks(ctx: Reader, numbers: Sequence[int], only_read: bool = False) -> list[Pull]:
    """Gives the open ones among these pull requests and those that their descriptions list below them."""

    def open_pulls(wanted: Sequence[int]) -> list[Pull]:
        threads = ctx.threads([number for number in wanted if ctx.has_read(number) or not only_read])
        return [thread for thread in threads if isinstance(thread, Pull) and thread.is_open]

    tops = [pull for pull in open_pulls(numbers) if is_ghstack(pull)]
    below = [number for top in tops for number in description.listed_below(top.body)[:MAX_DEPTH]]
    return open_pulls(list(dict.fromkeys([*numbers, *below])))


def refresh_for(ctx: Reader, stack: Stack, requester: str) -> None:
    """Reads everything about a stack afresh. What there is to ask for is known by now, so one request holds it."""
    suites = [suite for listed in ctx.suites([pull.head for pull in stack.pulls]) for suite in listed]
    numbers = [pull.number for pull in stack.pulls] + [landing.pull for landing in stack.landed]
    ctx.refresh(
        partial(ctx.roles, [requester, *_people(stack.pulls)]),
        partial(ctx.suites, [pull.head for pull in stack.pulls]),
        partial(ctx.runs_of, suites),  # they are used only for a run that is listed just as it was
        *_reads_for_a_squash(ctx, stack.pulls),
        partial(ctx.threads, numbers),
    )


def _small_reads(ctx: Reader, pulls: Sequence[Pull]) -> list[Read]:
    if not pulls:
        return []
    return [partial(ctx.roles, _people(pulls)), partial(gather.unstable, ctx), *_reads_for_a_squash(ctx, pulls)]


def _reads_for_a_squash(ctx: Reader, pulls: Sequence[Pull]) -> list[Read]:
    lone = [pull for pull in pulls if may_be_squashed(ctx, pull) and not pull.from_fork]
    return [partial(has_pulls_onto, ctx, pull.head_branch) for pull in lone]


def _people(pulls: Sequence[Pull]) -> list[str]:
    return [login for pull in pulls for login in (pull.author, *(review.author for review in pull.reviews))]
