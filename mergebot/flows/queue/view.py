"""Reads where each request stands in the queue. It writes nothing, so the pages and the CLI share it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mergebot.core.commands.grammar import Merge
from mergebot.core.decision import Outcome
from mergebot.core.model import Pull, Thread
from mergebot.core.request import Request, commands_on, needs_candidate
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import read_ahead
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.merge import lifecycle, unasked
from mergebot.flows.queue import candidates, replies, results
from mergebot.flows.queue.candidates import CandidateBranch, QueueEntry
from mergebot.flows.queue.plan import CandidateState
from mergebot.flows.queue.state import QueuePosition, QueueState
from mergebot.github import activity
from mergebot.replies.common import run_links


def concerns_queue(ctx: Reader, thread: Thread | None) -> bool:
    """Whether work on this thread can change the queue."""
    if thread is None:
        return False
    if ctx.settings.queue.always and thread.has_label(ctx.settings.labels.merging):
        return True
    if ctx.settings.queue.always and isinstance(thread, Pull) and unasked.applies_to(ctx, thread):
        return True
    commands = (issued.command for issued in commands_on(thread, ctx.settings, ctx.me))
    return any(isinstance(command, Merge) and needs_candidate(command, ctx.settings) for command in commands)


@dataclass
class Listing:
    labelled: Sequence[int] = ()  # the pull requests with the label `merging`
    branches: Sequence[CandidateBranch] = ()


@dataclass
class LastStep:
    """Where this run left each request. The pages show that without reading it again."""

    positions: Sequence[QueuePosition] | None = None  # None until the queue has settled


def read_listing(ctx: Reader) -> Listing:
    """Reads both lists in one request. They are not remembered, since this run may change them."""
    found = Listing()

    def read_labelled() -> None:
        found.labelled = activity.labelled_pulls(ctx.api, ctx.settings.labels.merging)

    def read_branches() -> None:
        found.branches = candidates.existing(ctx)

    ctx.api.together(read_labelled, read_branches)
    return found


def queued_requests(ctx: Reader, listing: Listing) -> Iterator[Request]:
    """Lists the waiting requests that need a candidate, and reads in batches what judging them will need."""
    tested = [branch.sha for branch in listing.branches]
    ctx.read_ahead(partial(ctx.threads, listing.labelled), partial(ctx.runs, tested))
    threads = ctx.threads(listing.labelled)
    pulls = [thread for thread in threads if isinstance(thread, Pull) and concerns_queue(ctx, thread)]
    read_ahead.for_pulls(ctx, [pull.number for pull in pulls])
    for pull in pulls:
        request = ctx.request_on(ctx.pull(pull.number))  # read again if the caller has answered on it meanwhile
        if request and needs_candidate(request.options, ctx.settings):
            yield request


def view_queue(ctx: Reader) -> list[QueuePosition]:
    """Gives the position of every request that needs a candidate, front first."""
    listing = read_listing(ctx)
    entries = [entry for request in queued_requests(ctx, listing) if (entry := _entry_of(ctx, request))]
    branches = listing.branches
    positions = [position for queue in queues_of(ctx, entries, branches) for position in queue.positions()]
    placed = {position.entry.number for position in positions}
    return positions + [land_check(ctx, entry, branches) for entry in entries if entry.number not in placed]


def _entry_of(ctx: Reader, request: Request) -> QueueEntry | None:
    """Gives None for a request that the next run will refuse or end."""
    pull = ctx.pull(request.issued.number)
    decision = evaluate(ctx, pull, request)
    if decision.stack is None or decision.outcome is Outcome.REFUSE:
        return None
    return (
        None if lifecycle.ended(ctx, request, pull, decision.stack) else QueueEntry(request, decision, decision.stack)
    )


def queues_of(ctx: Reader, entries: Sequence[QueueEntry], branches: Sequence[CandidateBranch]) -> list[QueueState]:
    """Gives one queue for each trunk that has requests. Without `queue.always` there is none."""
    if not ctx.settings.queue.always:
        return []
    return [
        QueueState(
            ctx,
            tip,
            [entry for entry in entries if entry.stack.trunk == trunk],
            [branch for branch in branches if branch.trunk == trunk and not branch.request],
        )
        for trunk, tip in {entry.stack.trunk: entry.stack.tip for entry in entries}.items()
    ]


def land_check(ctx: Reader, entry: QueueEntry, branches: Sequence[CandidateBranch]) -> QueuePosition:
    """Finds the candidate of a `merge -l` outside the queue. It stays good when trunk moves on."""
    for branch in branches:
        if branch.request != entry.request.issued.key:
            continue
        ctx.clone.fetch([branch.sha])
        own = candidates.commits_of(ctx, branch, entry.stack.tip, len(entry.stack.changes))
        if own and candidates.rebuilds(ctx, own, [], entry) == len(own):
            return QueuePosition(entry, None, branch, results.judge_candidate(ctx, branch, own[0].parents[0], [entry]))
    return QueuePosition(entry, None)


def describe_position(ctx: Reader, position: QueuePosition) -> str:
    tested, sha = position.tested, position.branch.sha if position.branch else None
    if tested and tested.trunk_is_red:
        state = replies.TRUNK_IS_RED
    else:
        state = replies.STATES[tested.result if tested else CandidateState.PENDING]
    return replies.place(
        position.position, sha, state, position.held, ctx.repo, run_links(tested.jobs if tested else ())
    )
