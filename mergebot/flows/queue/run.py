"""Runs the merge queue, and `merge -l`: reads the candidates, asks the planner, and does what it says."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mergebot.core import message
from mergebot.core.commands.grammar import Merge
from mergebot.core.decision import Blocker, Decision, Outcome
from mergebot.core.model import Pull, Thread
from mergebot.core.request import Request, commands_on
from mergebot.errors import Unavailable
from mergebot.flows.context import Context
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.merge import cleanup as merge_cleanup
from mergebot.flows.merge import command as merge_command
from mergebot.flows.merge import lifecycle, rebase_first
from mergebot.flows.merge import replies as merge_replies
from mergebot.flows.merge.cleanup_replies import nothing_to_land
from mergebot.flows.queue import candidates, replies, results
from mergebot.flows.queue.candidates import CandidateBranch, QueueEntry
from mergebot.flows.queue.plan import Candidate, CandidateState, Ids, Refusal
from mergebot.flows.queue.results import CandidateResult
from mergebot.flows.queue.state import QueuePosition, QueueState
from mergebot.git import history, push
from mergebot.github import activity

log = logging.getLogger(__name__)
_ROUNDS = 200  # plans in one run; a landing takes two and a refusal one


def concerns_queue(ctx: Context, thread: Thread | None) -> bool:
    """Whether work on this thread can change the queue."""
    if thread and ctx.settings.queue.always and thread.has_label(ctx.settings.labels.merging):
        return True
    issued = commands_on(thread, ctx.settings, ctx.me) if thread else ()
    return any(isinstance(each.command, Merge) and _needs_candidate(ctx, each.command) for each in issued)


def _needs_candidate(ctx: Context, options: Merge) -> bool:
    return options.force is None and (options.land_checks or ctx.settings.queue.always)


def run_queue(ctx: Context) -> None:
    """Leaves each waiting request's place in `ctx.notes`."""
    confirmed: set[str] = set()  # candidates that the round before would have landed too
    for _ in range(_ROUNDS):
        entries, branches = list(_entries(ctx, answer=True)), candidates.existing(ctx)
        lines = _lines(ctx, entries, branches)
        with contextlib.suppress(push.Moved):
            spots = _step(ctx, entries, branches, lines, confirmed)
            if spots is not None:
                for spot in spots:
                    ctx.notes[spot.entry.number] = [describe_position(ctx, spot)]
                return
        confirmed = {line.branches[line.plan.land.branch].sha for line in lines if line.plan.land}
        ctx.refresh()
    raise Unavailable("The queue has not settled. The next run goes on with it.")


def view_queue(ctx: Context) -> list[QueuePosition]:
    """Every request that needs a candidate, front first. It writes nothing."""
    entries, branches = list(_entries(ctx, answer=False)), candidates.existing(ctx)
    spots = [spot for line in _lines(ctx, entries, branches) for spot in line.spots()]
    rest = [entry for entry in entries if entry.number not in {spot.entry.number for spot in spots}]
    return spots + [QueuePosition(entry, None, *_land_check(ctx, entry, branches)) for entry in rest]


def _entries(ctx: Context, answer: bool) -> Iterator[QueueEntry]:
    """With `answer`, a request that has ended or is refused is told so on the way."""
    numbers = activity.labelled_pulls(ctx.api, ctx.settings.labels.merging)
    pulls = [each for each in ctx.threads(numbers) if isinstance(each, Pull) and concerns_queue(ctx, each)]
    ctx.runs([pull.head for pull in pulls])
    for number in (pull.number for pull in pulls):
        request = ctx.request_on(ctx.pull(number))
        if request and _needs_candidate(ctx, request.options):
            if answer and request.restack and rebase_first.step(ctx, request):
                continue  # GitHub does not show the new heads yet
            decision = merge_command.check(ctx, request) if answer else _dry_check(ctx, request)
            if decision and decision.stack:
                yield QueueEntry(request, decision, decision.stack)


def _dry_check(ctx: Context, request: Request) -> Decision | None:
    pull = ctx.pull(request.issued.number)
    decision = evaluate(ctx, pull, request)
    over = decision.outcome is Outcome.REFUSE or lifecycle.ended(ctx, request, pull, decision.stack)
    return None if over else decision


def _lines(ctx: Context, entries: Sequence[QueueEntry], branches: Sequence[CandidateBranch]) -> list[QueueState]:
    ready = [entry for entry in entries if ctx.settings.queue.always]
    return [
        QueueState(
            ctx,
            tip,
            [entry for entry in ready if entry.stack.trunk == trunk],
            [branch for branch in branches if branch.trunk == trunk and not branch.request],
        )
        for trunk, tip in {entry.stack.trunk: entry.stack.tip for entry in ready}.items()
    ]


def _step(
    ctx: Context,
    entries: Sequence[QueueEntry],
    branches: Sequence[CandidateBranch],
    lines: Sequence[QueueState],
    confirmed: set[str],
) -> list[QueuePosition] | None:
    """None if it changed what the candidates mean, so that everything must be read again."""
    for line in lines:
        if line.plan.land:
            if line.branches[line.plan.land.branch].sha in confirmed and ctx.is_fresh:
                _land(ctx, line, line.plan.land)
            return None
        if line.plan.refuse:
            for refusal in line.plan.refuse:
                _refuse_first(ctx, line, refusal)
            return None
    alone = [] if ctx.settings.queue.always else entries
    spots = [QueuePosition(entry, None, *_land_check(ctx, entry, branches)) for entry in alone]
    if any(_conclude_land_check(ctx, spot) for spot in spots):
        return None
    dropped = {candidate.branch for line in lines for candidate in line.plan.drop}
    kept = {branch for line in lines for branch in line.branches.values() if branch.name not in dropped}
    kept |= {spot.branch for spot in spots if spot.branch}
    candidates.drop(ctx, [branch for branch in branches if branch not in kept], (branch.sha for branch in kept))
    if not all(_build(ctx, line, line.plan.build) for line in lines):
        return None
    if any(_awaits_no_ci(line.entries[ids[-1]]) for line in lines for ids in line.plan.build):
        return None
    for index, spot in enumerate(spots):
        if spot.branch is None and spot.entry.decision.outcome is Outcome.LAND:
            sha = [each.commit for each in spot.entry.decision.built if each.commit][-1]
            spots[index] = replace(spot, branch=(branch := candidates.name_for(ctx, spot.entry, sha, alone=True)))
            if not _publish(ctx, spot.entry, branch) or _awaits_no_ci(spot.entry):
                return None
    spots += [spot for line in lines for spot in line.spots()]
    running = [tested for line in lines for name, tested in line.tested.items() if name not in dropped]
    for tested in [*running, *(spot.tested for spot in spots if spot.tested)]:
        if tested.result is CandidateState.PENDING:  # one that cannot be re-run is left to the time-out
            merge_command.rerun_infra(ctx, tested.jobs)
    return spots


def _awaits_no_ci(entry: QueueEntry) -> bool:
    """Whether path filters leave its candidate without CI, so that no event would bring the bot back to it."""
    needs = entry.decision.candidate
    return needs is not None and not needs.a_check and not needs.required


def _build(ctx: Context, line: QueueState, wanted: Sequence[Ids]) -> bool:
    """False if one could not be made, and the request to blame has been refused."""
    new = [line.new_branch(ids) for ids in wanted]
    if all(map(line.recognises, new)):
        with contextlib.suppress(push.PushRejected):
            candidates.publish(ctx, new)
            return True
    # One request at a time, to find which of them it is.
    for ids in dict.fromkeys(each[:length] for each in wanted for length in range(1, len(each) + 1)):
        entry, branch = line.entries[ids[-1]], line.new_branch(ids)
        if not line.recognises(branch):
            _refuse(ctx, entry, [replies.not_reproducible(entry.number)])
            return False
        if branch.sha not in (each.sha for each in line.branches.values()) and not _publish(ctx, entry, branch):
            return False
    return True


def _publish(ctx: Context, entry: QueueEntry, branch: CandidateBranch) -> bool:
    try:
        candidates.publish(ctx, [branch])
    except push.PushRejected as error:
        _refuse(ctx, entry, [merge_replies.rejected(branch.name, str(error))])
        return False
    return True


def _land(ctx: Context, line: QueueState, candidate: Candidate) -> None:
    sha, entries = line.branches[candidate.branch].sha, line.of(candidate.requests)
    try:
        push.advance(ctx.clone, entries[0].stack.trunk, line.tip, sha)
    except push.PushRejected as error:
        return _refuse(ctx, entries[0], [merge_replies.rejected(entries[0].stack.trunk, str(error))])
    made = history.log(ctx.clone, sha, f"^{line.tip}")
    commits = {number: each.sha for each in made for number in message.resolved_pulls(each.message, ctx.repo)}
    log.info("landed %s from the queue", ", ".join(f"#{number}" for number in reversed(commits)))
    for entry in entries:
        ctx.threads([pull.number for pull in entry.stack.pulls])
        every = [merge_cleanup.Landed(ctx.pull(pull.number), commits.get(pull.number)) for pull in entry.stack.pulls]
        merge_cleanup.finish(ctx, every, entry.request.issued, entry.decision)


def _refuse_first(ctx: Context, line: QueueState, refusal: Refusal) -> None:
    entry = line.entries[refusal.request]
    if refusal.candidate is None:  # the gate has built it on trunk, so this means that it adds nothing
        return lifecycle.conclude(ctx, entry.request, entry.decision.pull, nothing_to_land(entry.decision))
    _refuse_tested(ctx, entry, line.branches[refusal.candidate.branch], line.tested[refusal.candidate.branch])


def _refuse_tested(ctx: Context, entry: QueueEntry, branch: CandidateBranch, tested: CandidateResult) -> None:
    timeout = ctx.settings.checks.timeout if tested.result is CandidateState.TIMED_OUT else None
    _refuse(ctx, entry, replies.candidate_failed(entry.number, branch.sha, tested.blockers, timeout, ctx.repo))


def _refuse(ctx: Context, entry: QueueEntry, blockers: Sequence[Blocker]) -> None:
    lifecycle.refuse(ctx, entry.request, entry.decision.pull, blockers)


def _land_check(
    ctx: Context, entry: QueueEntry, branches: Sequence[CandidateBranch]
) -> tuple[CandidateBranch | None, CandidateResult | None]:
    """The candidate of a `merge -l` outside the queue. It stays good when trunk moves on."""
    for branch in (each for each in branches if each.request == entry.request.issued.key):
        ctx.clone.fetch([branch.sha])
        own = candidates.commits_of(ctx, branch, entry.stack.tip, len(entry.stack.changes))
        if own and candidates.rebuilds(ctx, own, [], entry) == len(own):
            return branch, results.judge_candidate(ctx, branch, own[0].parents[0], [entry])
    return None, None


def _conclude_land_check(ctx: Context, spot: QueuePosition) -> bool:
    if not spot.branch or not spot.tested or spot.tested.result is CandidateState.PENDING:
        return False
    if spot.tested.result is not CandidateState.PASSED:
        _refuse_tested(ctx, spot.entry, spot.branch, spot.tested)
    elif spot.entry.decision.outcome is Outcome.LAND:
        merge_command.advance(ctx, spot.entry.request, tested=True)
    else:
        return False
    return True


def describe_position(ctx: Context, spot: QueuePosition) -> str:
    result = spot.tested.result if spot.tested else CandidateState.PENDING
    state = replies.TRUNK_IS_RED if spot.tested and spot.tested.trunk_is_red else replies.STATES[result]
    return replies.place(spot.position, spot.branch.sha if spot.branch else None, state, spot.held, ctx.repo)
