"""Writes down that a request waits or has ended. The order of the writes is what makes a kill harmless."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from mergebot.core import record
from mergebot.core.decision import Blocker, Decision, Effect, Verdict
from mergebot.core.model import Pull
from mergebot.core.record import Failure, Pin, Record, Restack
from mergebot.core.request import Ended, Request, job_mark, outdated, retargeted, withdrawn
from mergebot.core.stack import Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.merge import audience, estimate, replies
from mergebot.flows.stacks import push_history
from mergebot.github import writes
from mergebot.replies import commands
from mergebot.replies.body import body

log = logging.getLogger(__name__)


def ended(ctx: Reader, request: Request, pull: Pull, stack: Stack | None) -> Ended | None:
    """Why the request no longer covers the stack, if it does not."""
    pulls = stack.pulls if stack else [pull]
    why = withdrawn(request, pulls, ctx.settings, ctx.me, ctx.role)
    if why:
        return why
    if stack is None:  # a new base may be why none was found
        pinned = (request.pins or {}).get(pull.number)
        return retargeted(pull) if pinned and pinned.base != pull.base_branch else None
    why = outdated(request, stack)
    if why or request.pins is not None:
        return why
    return push_history.moved_since(ctx, stack, request.issued.at)


def record_waiting(
    ctx: Writer,
    request: Request,
    decision: Decision,
    pins: Mapping[int, Pin],
    restack: Restack | None = None,
) -> None:
    """The label goes first: a record without it counts as withdrawn."""
    pull, issued = decision.pull, request.issued
    decision = audience.decision_for(ctx, issued.by, decision)
    if not pull.has_label(ctx.settings.labels.merging):
        ctx.send(writes.label(pull, ctx.own_label(ctx.settings.labels.merging)))
    waived: dict[int, list[str]] = {}
    for each in decision.jobs:
        if each.verdict is Verdict.WAIVED or (each.excused and request.waives(each.pull, each.job)):
            waived.setdefault(each.pull, []).append(job_mark(each.job))
    started = Record(
        kind="request",
        command=issued.key,
        to=issued.by,
        pins=dict(pins),
        waived=waived,
        restack=restack,
        ready_at=_ready_at(ctx, request, decision),
    )
    ctx.post(pull, replies.started(decision, request, ctx.handle, estimate.wait_for(ctx, decision)), started)
    log.info("#%d: merge started", pull.number)


def record_readiness(ctx: Writer, request: Request, decision: Decision) -> None:
    """Starts or stops the clock of a recorded `merge -w`. GitHub does not say when a conversation was resolved."""
    ready_at = _ready_at(ctx, request, decision)
    if ready_at == request.ready_at:
        return
    pull = ctx.pull(decision.pull.number)
    for comment, started in record.records(pull, "request"):
        if started.command == request.issued.key:
            text = body(record.text_of(comment.body).strip(), started.model_copy(update={"ready_at": ready_at}))
            ctx.send(writes.edit(pull, comment, text))


def _ready_at(ctx: Reader, request: Request, decision: Decision) -> datetime | None:
    return (request.ready_at or ctx.now()) if request.options.when_ready and not decision.awaits_people else None


def refuse(ctx: Writer, request: Request, pull: Pull, blockers: Sequence[Blocker], is_from_gate: bool = False) -> None:
    blockers = audience.blockers_for(ctx, request.issued.by, blockers)
    earlier = ctx.request_on(pull)
    standing = earlier.issued if earlier and not request.recorded_at else None
    failure = Failure(head=pull.head, is_from_gate=is_from_gate)
    text = replies.failed(blockers, request.issued, ctx.handle, standing)
    if _waiting_would_do(request, blockers):
        text += f"\n\n{commands.offer_to_wait(request.options, ctx.handle)}"
    conclude(ctx, request, pull, text, failure=failure)
    log.info("#%d: merge refused: %s", pull.number, " ".join(blocker.reason for blocker in blockers))


def _waiting_would_do(request: Request, blockers: Sequence[Blocker]) -> bool:
    if request.is_unasked or request.options.force is not None:
        return False
    return all(blocker.is_up_to_people for blocker in blockers if blocker.effect is Effect.REFUSE)


def stop(ctx: Writer, request: Request, pull: Pull, why: Ended) -> None:
    if request.is_unasked:  # its author's next push is no failure, and may land unasked too
        why = replace(why, on_purpose=True)
    failure = None if why.on_purpose else Failure(head=pull.head)
    conclude(ctx, request, pull, replies.ended(why, ctx.handle), why.pins, failure)
    log.info("#%d: request ended: %s", pull.number, why.reason)


def conclude(
    ctx: Writer, request: Request, pull: Pull, text: str, pins: Mapping[int, Pin] = {}, failure: Failure | None = None
) -> None:
    """The reply goes first: while the label is on, the next run comes back to finish."""
    key = request.issued.key
    end = Record(
        kind="end",
        command=key,
        words=request.issued.words,
        ends=key,
        to=request.issued.by,
        pins=dict(pins),
        failure=failure,
    )
    ctx.post(pull, text, end)
    if request.recorded_at:
        ctx.report.ended(pull.number)
        drop_label(ctx, pull)


def drop_label(ctx: Writer, pull: Pull) -> None:
    if pull.has_label(ctx.settings.labels.merging):
        ctx.send(writes.unlabel(pull, ctx.own_label(ctx.settings.labels.merging)))
