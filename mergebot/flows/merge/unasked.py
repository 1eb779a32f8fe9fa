"""Starts a merge with no command, for a pull request by one of `landing.authors`.

It starts only one that the gate would not refuse. Until then the status comment says what is in the way.
"""

from mergebot.core import record
from mergebot.core.commands.grammar import Merge
from mergebot.core.decision import Outcome
from mergebot.core.model import EventKind, Pull
from mergebot.core.request import Request, is_answered, unasked
from mergebot.core.stack import Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evaluate.decide import decide
from mergebot.flows.merge import command, lifecycle
from mergebot.flows.stacks.discover import discover


def applies_to(ctx: Reader, pull: Pull) -> bool:
    return pull.is_open and ctx.settings.landing.method != "none" and ctx.settings.landing.lists(pull.author)


def start_if_ready(ctx: Writer, seen: Pull) -> None:
    if not applies_to(ctx, seen) or ctx.report.is_finished(seen.number):
        return
    pull = ctx.pull(seen.number)  # this run may have started or ended a request since
    request = Request(unasked(pull, ctx.now()), Merge())
    if not ctx.request_on(pull) and not is_answered(request.issued, pull) and _is_ready(ctx, request, pull):
        command.advance(ctx, request)


def _is_ready(ctx: Reader, request: Request, pull: Pull) -> bool:
    ends = [found.failure for _, found in record.records(pull, "end")]
    failures = [failure for failure in ends if failure and failure.head == pull.head]
    if not all(failure.is_from_gate for failure in failures):  # a candidate or a push failed, and would again
        return False
    stack = discover(ctx, pull)
    if not isinstance(stack, Stack) or _was_reverted(ctx, stack) or lifecycle.ended(ctx, request, pull, stack):
        return False
    decision = decide(ctx, pull, stack, request)
    # After a refusal it does not wait again, or each time-out would be followed by another.
    outcomes = [Outcome.LAND] if failures else [Outcome.LAND, Outcome.WAIT]
    return decision.outcome in outcomes and any(built.commit for built in decision.built)


def _was_reverted(ctx: Reader, stack: Stack) -> bool:
    label = ctx.settings.labels.reverted
    return any(change.reverted or change.pull.events_of(EventKind.LABELED, label=label) for change in stack.changes)
