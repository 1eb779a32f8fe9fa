"""Carries a merge request as far as it can go now: land, wait or refuse."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mergebot.core.commands.grammar import Merge
from mergebot.core.decision import Blocker, Decision, JobVerdict, Outcome
from mergebot.core.model import EventKind, Pull, Role
from mergebot.core.record import Record
from mergebot.core.request import (
    Ended,
    IssuedCommand,
    Request,
    commands_on,
    find_command,
    is_answered,
    pins_of,
    record_lost,
    same_person,
    waiting,
)
from mergebot.core.stack import Landing, Stack
from mergebot.core.text import code
from mergebot.errors import ApiRefused, Unavailable
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evaluate import read_ahead
from mergebot.flows.evaluate.decide import decide
from mergebot.flows.labels import automatic
from mergebot.flows.merge import cleanup, lifecycle, rebase_first, replies
from mergebot.flows.merge.cleanup_replies import nothing_to_land
from mergebot.flows.merge.landing import Landed, Rejected, Retry, land
from mergebot.flows.stacks import push_history
from mergebot.flows.stacks.discover import discover
from mergebot.gate.basics import not_allowed
from mergebot.git import push
from mergebot.github import checks

log = logging.getLogger(__name__)
_ROUNDS = 12  # evaluations before a landing is left to the next run; a move of trunk costs two


def read_ahead_for_commands(ctx: Reader, numbers: Sequence[int]) -> None:
    """Begins the reads and the fetch that a new `merge` on one of these threads will need."""
    for pull in ctx.threads(numbers):
        if isinstance(pull, Pull) and pull.is_open:
            new = [issued for issued in commands_on(pull, ctx.settings, ctx.me) if not is_answered(issued, pull)]
            merges = [issued for issued in new if isinstance(issued.command, Merge) and _may_ask(ctx, issued, pull)]
            if merges:
                read_ahead.for_pulls(ctx, [pull.number], [partial(push_history.pushes_since, ctx, merges[-1].at)])


def read_ahead_for_requests(ctx: Reader, numbers: Sequence[int]) -> None:
    """Likewise for the requests that wait on those of these threads that have been read."""
    threads = filter(None, ctx.threads([number for number in numbers if ctx.has_read(number)]))
    read_ahead.for_pulls(ctx, [thread.number for thread in threads if thread.has_label(ctx.settings.labels.merging)])


def _may_ask(ctx: Reader, issued: IssuedCommand, pull: Pull) -> bool:
    return same_person(issued.by, pull.author) or ctx.role(issued.by) >= Role.WRITE


def start(ctx: Writer, issued: IssuedCommand, options: Merge) -> None:
    pull, request = ctx.pull(issued.number), Request(issued, options)
    if not _may_ask(ctx, issued, pull):  # before any costly work
        lifecycle.refuse(ctx, request, pull, [not_allowed(issued.by, pull.number)], is_from_gate=True)
    else:
        advance(ctx, request)


def resume(ctx: Writer, number: int) -> None:
    request = waiting_request(ctx, number)
    if request and ctx.first_time(("waited", request.issued.key)):
        advance(ctx, request)


def waiting_request(ctx: Writer, number: int) -> Request | None:
    """The pull request's waiting request. One that was withdrawn is answered, and a stray label is taken off."""
    pull = ctx.pull(number)
    found = waiting(pull, ctx.settings, ctx.me)
    if isinstance(found, Request):
        return found
    if found := found or record_lost(pull, ctx.settings, ctx.me):
        key, why = found
        ctx.post(pull, replies.ended(why, ctx.handle), Record(kind="end", ends=key))
    lifecycle.drop_label(ctx, pull)
    return None


def advance(ctx: Writer, request: Request, tested: bool = False) -> None:
    """Nothing is pushed until two evaluations in a row, the second on fresh reads, both say so.

    `tested`: its `merge -l` candidate has passed.
    """
    if request.options.rebase is not None and rebase_first.step(ctx, request):
        return
    before: Stack | None = None
    outcome: Landed | Retry | Rejected = Retry()
    for _ in range(_ROUNDS):
        decision = check(ctx, request)
        if decision is None or decision.stack is None:
            return
        if decision.outcome is Outcome.WAIT or (decision.queued and not tested):
            return _wait(ctx, request, decision, decision.stack)
        steady = before is not None and before.tip == decision.stack.tip and ctx.is_fresh
        if steady and isinstance(outcome, Rejected):
            return lifecycle.refuse(ctx, request, decision.pull, [outcome.blocker])
        outcome = land(ctx, request, decision, decision.stack) if steady else Retry()
        if isinstance(outcome, Landed):
            return
        before = decision.stack
        request = replace(request, pins=request.pins or pins_of(before))
        if not decision.squash:
            push.prepare(ctx.clone)  # git greets GitHub while the last read is under way
        read_ahead.refresh_for(ctx, before, request.issued.by)
        if not still_stands(ctx, request):
            return
    raise Unavailable(f"Trunk kept moving under #{request.issued.number}. The next run tries again.")


def still_stands(ctx: Writer, request: Request) -> bool:
    """After a refresh: whether the command and its record are as they were. If not, it has been answered."""
    pull = ctx.pull(request.issued.number)
    if request.recorded_at:
        now = waiting_request(ctx, pull.number)
        return now is not None and now.issued.key == request.issued.key
    issued = find_command(request.issued.key, pull, ctx.settings, ctx.me)
    if issued is None:
        lifecycle.stop(ctx, request, pull, Ended("The command was edited or deleted.", on_purpose=True))
    return issued is not None and not is_answered(issued, pull)


def check(ctx: Writer, request: Request) -> Decision | None:
    """A decision to land or to wait. Anything else is answered here, and gives None."""
    pull = ctx.pull(request.issued.number)
    try:
        found = discover(ctx, pull)
        if not isinstance(found, Landing):
            why = lifecycle.ended(ctx, request, pull, found if isinstance(found, Stack) else None)
            decision = None if why else decide(ctx, pull, found, request)
    except ApiRefused as error:
        lifecycle.refuse(ctx, request, pull, [replies.cannot_read(error)])
        return None
    if isinstance(found, Landing):
        cleanup.finish_stack(ctx, found, request.issued if request.recorded_at is None else None)
    elif pull.merge_commit and any(event.at >= request.issued.at for event in pull.events_of(EventKind.BASE_CHANGED)):
        cleanup.report_stray_merge(ctx, pull, pull.merge_commit, request.issued)  # a run was killed after its squash
    elif why:
        lifecycle.stop(ctx, request, pull, why)
    elif decision and decision.outcome is Outcome.REFUSE:
        lifecycle.refuse(ctx, request, pull, decision.blockers, is_from_gate=True)
    elif decision and not any(each.commit for each in decision.built):
        lifecycle.conclude(ctx, request, pull, nothing_to_land(decision))
    elif decision:
        ctx.report.decided(decision)
        return decision
    return None


def _wait(ctx: Writer, request: Request, decision: Decision, stack: Stack) -> None:
    if request.recorded_at is None:
        lifecycle.record_waiting(ctx, request, decision, pins_of(stack))
    else:
        lifecycle.record_readiness(ctx, request, decision)
    if not decision.awaits_people:  # that CI has the repository's secrets
        automatic.start_ci(ctx, request, decision)
    ctx.first_time(("waited", request.issued.key))
    if stuck := rerun_jobs(ctx, decision.jobs):
        lifecycle.refuse(ctx, replace(request, recorded_at=ctx.now()), ctx.pull(decision.pull.number), stuck)


def rerun_jobs(ctx: Writer, jobs: Sequence[JobVerdict]) -> list[Blocker]:
    """Re-runs what triage allows. Returns what GitHub would not re-run."""
    stuck = []
    for run in {each.run.id: each.run for each in jobs if each.retry and each.run.is_over}.values():
        lost = [each for each in jobs if each.retry and each.run.id == run.id]
        if not ctx.first_time(("rerun", run.id, run.attempt)):
            continue
        try:
            checks.rerun(ctx.api, run, [each.job for each in lost])
            log.info("#%d: re-running %s", lost[0].pull, run.workflow)
        except ApiRefused as error:
            reason = f"{code(lost[0].job.name)} {lost[0].why} I could not re-run it: {code(str(error))}"
            stuck.append(Blocker(lost[0].pull, reason, "Re-run it yourself.", "checks.retries"))
    return stuck
