"""Runs the merge queue, and `merge -l`: reads the candidates, asks the planner, and does what it says."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from mergebot.core import message
from mergebot.core.decision import Blocker, Outcome
from mergebot.errors import Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.merge import cleanup as merge_cleanup
from mergebot.flows.merge import command as merge_command
from mergebot.flows.merge import lifecycle, rebase_first
from mergebot.flows.merge import replies as merge_replies
from mergebot.flows.merge.cleanup import LandedPull, LandedStack
from mergebot.flows.merge.cleanup_replies import nothing_to_land
from mergebot.flows.queue import candidates, replies, rest
from mergebot.flows.queue.candidates import CandidateBranch, QueueEntry
from mergebot.flows.queue.plan import Candidate, CandidateState, Ids, Refusal
from mergebot.flows.queue.results import CandidateResult
from mergebot.flows.queue.state import QueuePosition, QueueState
from mergebot.flows.queue.view import (
    LastStep,
    Listing,
    describe_position,
    land_check,
    queued_requests,
    queues_of,
    read_listing,
)
from mergebot.git import history, push

log = logging.getLogger(__name__)
_ROUNDS = 200  # plans in one run; each landing or refusal takes one


def run_queue(ctx: Writer) -> None:
    """Moves the queue on as far as it can go now, and notes each request's position for its status comment.

    A step that lands or refuses changes what the other candidates mean, so everything is then read again.
    """
    for _ in range(_ROUNDS):
        listing = read_listing(ctx)
        entries, branches = list(_entries(ctx, listing)), listing.branches
        queues = queues_of(ctx, entries, branches)
        land_checks = [] if ctx.settings.queue.always else [land_check(ctx, entry, branches) for entry in entries]
        with contextlib.suppress(push.Moved):
            if not land_or_refuse(ctx, queues, land_checks):
                drop_stale(ctx, queues, land_checks, branches)
                positions = build_missing(ctx, queues, land_checks)
                if positions is not None:
                    rerun_lost(ctx, queues, land_checks)
                    return _report(ctx, listing, entries, queues, positions)
        ctx.refresh()
    raise Unavailable("The queue has not settled. The next run goes on with it.")


def _entries(ctx: Writer, listing: Listing) -> Iterator[QueueEntry]:
    """Lists the requests that still stand. One that has ended or is refused is told so on the way."""
    for request in queued_requests(ctx, listing):
        if request.restack and rebase_first.step(ctx, request):
            continue  # GitHub does not show the new heads yet
        decision = merge_command.check(ctx, request)
        if decision and decision.stack:
            yield QueueEntry(request, decision, decision.stack)


def land_or_refuse(ctx: Writer, queues: Sequence[QueueState], land_checks: Sequence[QueuePosition]) -> bool:
    """Acts on the first candidate that has a final result, and says whether there was one."""
    for queue in queues:
        if queue.plan.land:
            _confirm_and_land(ctx, queue, queue.plan.land)
            return True
        if queue.plan.refuse:
            for refusal in queue.plan.refuse:
                _refuse_first(ctx, queue, refusal)
            return True
    return any(_conclude_land_check(ctx, position) for position in land_checks)


def drop_stale(
    ctx: Writer, queues: Sequence[QueueState], land_checks: Sequence[QueuePosition], branches: Sequence[CandidateBranch]
) -> None:
    """Deletes every branch that no request needs any more."""
    kept = _kept(queues, land_checks)
    candidates.drop(ctx, [branch for branch in branches if branch not in kept], (branch.sha for branch in kept))


def _kept(queues: Sequence[QueueState], positions: Sequence[QueuePosition]) -> set[CandidateBranch]:
    in_queues = {queue.branches[name] for queue in queues for name in queue.kept}
    return in_queues | {position.branch for position in positions if position.branch}


def _report(
    ctx: Writer,
    listing: Listing,
    entries: Sequence[QueueEntry],
    queues: Sequence[QueueState],
    positions: Sequence[QueuePosition],
) -> None:
    """Leaves for the status comments each request's position, and for the first of them the queue's mark."""
    ctx.cache(LastStep).positions = positions
    for position in positions:
        ctx.report.note(position.entry.number, describe_position(ctx, position))
    marks = {entry.number: "" for entry in entries}
    if entries and all(map(rest.waits_only_for_its_own_ci, _results(queues, positions))):
        branches, first = _kept(queues, positions), positions[0].entry if positions else entries[0]
        judged, new = branches.intersection(listing.branches), branches.difference(listing.branches)
        marks[first.number] = rest.mark(ctx, listing.labelled, list(judged), list(new))
    ctx.report.queue_settled(marks)


def build_missing(
    ctx: Writer, queues: Sequence[QueueState], land_checks: Sequence[QueuePosition]
) -> list[QueuePosition] | None:
    """Pushes the candidates that are wanted, and gives each request's position. None means: read everything again."""
    for queue in queues:
        if not _build(ctx, queue, queue.plan.build):
            return None
        if any(_awaits_no_ci(queue.entries[ids[-1]]) for ids in queue.plan.build):
            return None
    positions = []
    for position in land_checks:
        entry = position.entry
        if position.branch is None and entry.decision.outcome is Outcome.LAND:
            sha = [built.commit for built in entry.decision.built if built.commit][-1]
            branch = candidates.name_for(ctx, entry, sha, alone=True)
            if not _publish(ctx, entry, branch) or _awaits_no_ci(entry):
                return None
            position = replace(position, branch=branch)
        positions.append(position)
    return positions + [position for queue in queues for position in queue.positions()]


def rerun_lost(ctx: Writer, queues: Sequence[QueueState], land_checks: Sequence[QueuePosition]) -> None:
    """Re-runs the candidates' lost and flaky jobs. One that cannot be re-run is left to the time-out."""
    for tested in _results(queues, land_checks):
        if tested.result is CandidateState.PENDING:
            merge_command.rerun_jobs(ctx, tested.jobs)


def _results(queues: Sequence[QueueState], positions: Sequence[QueuePosition]) -> list[CandidateResult]:
    in_queues = [queue.tested.get(name) for queue in queues for name in queue.kept]
    return [tested for tested in [*in_queues, *(position.tested for position in positions)] if tested]


def _awaits_no_ci(entry: QueueEntry) -> bool:
    """Whether path filters leave its candidate without CI, so that no event would bring the bot back to it."""
    needs = entry.decision.candidate
    return needs is not None and not needs.a_check and not needs.required


def _build(ctx: Writer, queue: QueueState, wanted: Sequence[Ids]) -> bool:
    """False if one could not be made, and the request to blame has been refused."""
    new = [queue.new_branch(ids) for ids in wanted]
    if all(map(queue.recognises, new)):
        with contextlib.suppress(push.PushRejected):
            candidates.publish(ctx, new)
            return True
    # One request at a time, to find which of them it is.
    for ids in dict.fromkeys(each[:length] for each in wanted for length in range(1, len(each) + 1)):
        entry, branch = queue.entries[ids[-1]], queue.new_branch(ids)
        if not queue.recognises(branch):
            _refuse(ctx, entry, [replies.not_reproducible(entry.number)])
            return False
        if branch.sha not in (each.sha for each in queue.branches.values()) and not _publish(ctx, entry, branch):
            return False
    return True


def _publish(ctx: Writer, entry: QueueEntry, branch: CandidateBranch) -> bool:
    try:
        candidates.publish(ctx, [branch])
    except push.PushRejected as error:
        _refuse(ctx, entry, [merge_replies.rejected(branch.name, str(error))])
        return False
    return True


def _confirm_and_land(ctx: Writer, queue: QueueState, candidate: Candidate) -> None:
    """A candidate lands only if a second plan, on fresh reads, says so too. The requests behind it have no say."""
    sha, entries = queue.branches[candidate.branch].sha, queue.of(candidate.requests)
    branches = [queue.branches[name] for name in queue.tested]
    own = Listing(
        [entry.number for entry in entries],
        [branch for branch in branches if history.contains(ctx.clone, sha, branch.sha)],
    )
    pulls = [pull for entry in entries for pull in entry.stack.pulls]
    push.prepare(ctx.clone)
    ctx.refresh(
        partial(ctx.threads, [pull.number for pull in pulls]),
        partial(ctx.runs, [*(pull.head for pull in pulls), *(branch.sha for branch in own.branches)]),
    )
    for again in queues_of(ctx, list(_entries(ctx, own)), own.branches):
        if again.plan.land and again.branches[again.plan.land.branch].sha == sha and ctx.is_fresh:
            _land(ctx, again, again.plan.land)


def _land(ctx: Writer, queue: QueueState, candidate: Candidate) -> None:
    sha, entries = queue.branches[candidate.branch].sha, queue.of(candidate.requests)
    try:
        push.advance(ctx.clone, entries[0].stack.trunk, queue.tip, sha)
    except push.PushRejected as error:
        return _refuse(ctx, entries[0], [merge_replies.rejected(entries[0].stack.trunk, str(error))])
    made = history.log(ctx.clone, sha, f"^{queue.tip}")
    commits = {number: each.sha for each in made for number in message.resolved_pulls(each.message, ctx.repo)}
    log.info("landed %s from the queue", ", ".join(f"#{number}" for number in reversed(commits)))
    stacks = []
    for entry in entries:
        landed = [LandedPull(pull, commits.get(pull.number)) for pull in entry.stack.pulls]
        stacks.append(LandedStack(landed, entry.request.issued, entry.decision))
    merge_cleanup.finish(ctx, stacks)


def _refuse_first(ctx: Writer, queue: QueueState, refusal: Refusal) -> None:
    entry = queue.entries[refusal.request]
    if refusal.candidate is None:  # the gate has built it on trunk, so this means that it adds nothing
        return lifecycle.conclude(ctx, entry.request, entry.decision.pull, nothing_to_land(entry.decision))
    _refuse_tested(ctx, entry, queue.branches[refusal.candidate.branch], queue.tested[refusal.candidate.branch])


def _refuse_tested(ctx: Writer, entry: QueueEntry, branch: CandidateBranch, tested: CandidateResult) -> None:
    timeout = ctx.settings.checks.timeout if tested.result is CandidateState.TIMED_OUT else None
    _refuse(ctx, entry, replies.candidate_failed(entry.number, branch.sha, tested.blockers, timeout, ctx.repo))


def _refuse(ctx: Writer, entry: QueueEntry, blockers: Sequence[Blocker]) -> None:
    lifecycle.refuse(ctx, entry.request, entry.decision.pull, blockers)


def _conclude_land_check(ctx: Writer, position: QueuePosition) -> bool:
    if not position.branch or not position.tested or position.tested.result is CandidateState.PENDING:
        return False
    if position.tested.result is not CandidateState.PASSED:
        _refuse_tested(ctx, position.entry, position.branch, position.tested)
    elif position.entry.decision.outcome is Outcome.LAND:
        merge_command.advance(ctx, position.entry.request, tested=True)
    else:
        return False
    return True
