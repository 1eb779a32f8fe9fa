"""Writes down that a request waits or has ended. The order of the writes is what makes a kill harmless."""

import logging
from collections.abc import Mapping, Sequence

from mergebot.core.decision import Blocker, Decision, Verdict
from mergebot.core.model import Pull
from mergebot.core.record import Failure, Pin, Record, Restack
from mergebot.core.request import Ended, Request, job_mark, outdated, retargeted, withdrawn
from mergebot.core.stack import Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.merge import replies
from mergebot.flows.stacks import push_history
from mergebot.github import writes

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
    if not pull.has_label(ctx.settings.labels.merging):
        ctx.send(writes.label(pull, ctx.own_label(ctx.settings.labels.merging)))
    waived: dict[int, list[str]] = {}
    for each in decision.jobs:
        if each.verdict is Verdict.WAIVED or (each.excused and request.waives(each.pull, each.job)):
            waived.setdefault(each.pull, []).append(job_mark(each.job))
    record = Record(kind="request", command=issued.key, to=issued.by, pins=dict(pins), waived=waived, restack=restack)
    ctx.post(pull, replies.started(decision, request, ctx.handle), record)
    log.info("#%d: merge started", pull.number)


def refuse(ctx: Writer, request: Request, pull: Pull, blockers: Sequence[Blocker], is_from_gate: bool = False) -> None:
    earlier = ctx.request_on(pull)
    standing = earlier.issued if earlier and not request.recorded_at else None
    failure = Failure(head=pull.head, is_from_gate=is_from_gate)
    conclude(ctx, request, pull, replies.failed(blockers, request.issued, ctx.handle, standing), failure=failure)
    log.info("#%d: merge refused: %s", pull.number, " ".join(blocker.reason for blocker in blockers))


def stop(ctx: Writer, request: Request, pull: Pull, why: Ended) -> None:
    failure = None if why.on_purpose else Failure(head=pull.head)
    conclude(ctx, request, pull, replies.ended(why, ctx.handle), why.pins, failure)
    log.info("#%d: request ended: %s", pull.number, why.reason)


def conclude(
    ctx: Writer, request: Request, pull: Pull, text: str, pins: Mapping[int, Pin] = {}, failure: Failure | None = None
) -> None:
    """The reply goes first: while the label is on, the next run comes back to finish."""
    key = request.issued.key
    record = Record(
        kind="end",
        command=key,
        words=request.issued.words,
        ends=key,
        to=request.issued.by,
        pins=dict(pins),
        failure=failure,
    )
    ctx.post(pull, text, record)
    if request.recorded_at:
        ctx.report.ended(pull.number)
        drop_label(ctx, pull)


def drop_label(ctx: Writer, pull: Pull) -> None:
    if pull.has_label(ctx.settings.labels.merging):
        ctx.send(writes.unlabel(pull, ctx.own_label(ctx.settings.labels.merging)))
