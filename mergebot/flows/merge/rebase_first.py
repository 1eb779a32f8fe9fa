"""The rebase of `merge -r`. The request is written first and pins the new heads, so the old ones can never land."""

from dataclasses import replace

from mergebot import gate
from mergebot.core.decision import Blocker, Decision, Effect
from mergebot.core.record import Restack
from mergebot.core.request import Request, pins_of
from mergebot.core.stack import Stack
from mergebot.errors import ApiRefused
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evaluate.decide import read_snapshot
from mergebot.flows.merge import lifecycle, replies
from mergebot.flows.rebase import replies as rebase_replies
from mergebot.flows.rebase import restack
from mergebot.flows.rebase.restack import RestackPlan, Target
from mergebot.flows.stacks.discover import discover
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.git import history, push
from mergebot.github import pulls


def step(ctx: Writer, request: Request) -> bool:
    """True if the request has been dealt with for this run; False if the ordinary merge should go on."""
    if ctx.settings_error or (request.recorded_at and not request.restack):
        return False
    try:
        stack = discover(ctx, ctx.pull(request.issued.number))
        if not isinstance(stack, Stack):
            return False
        return _resume(ctx, request, stack, request.restack) if request.restack else _start(ctx, request, stack)
    except ApiRefused as error:
        return _refuse(ctx, request, [replies.cannot_read(error)])


def _start(ctx: Writer, request: Request, stack: Stack) -> bool:
    pull, named = stack.top.pull, request.options.rebase or None
    if why := lifecycle.ended(ctx, request, pull, stack):
        lifecycle.stop(ctx, request, pull, why)
        return True
    try:
        onto = restack.target(ctx, stack, named, forward_only=not named)
        if not history.contains(ctx.clone, stack.tip, onto.commit):  # that branch's own commits would land too
            raise CommandFailed(rebase_replies.off_trunk(onto.branch, stack.trunk))
        snapshot = read_snapshot(ctx, stack, request)
        # What the gate would say of new heads that have no checks yet, and are as recent as the target.
        changes = tuple(replace(change, merge_base=onto.commit) for change in stack.changes)
        fresh = replace(snapshot, stack=replace(stack, changes=changes), runs=dict.fromkeys(snapshot.runs, ()), jobs=())
        if lasting := [each for each in gate.blockers(fresh) if each.effect is Effect.REFUSE]:
            return _refuse(ctx, request, lasting)
        plan = restack.plan(ctx, stack, onto, request.issued)
    except CommandFailed as error:
        return _refuse(ctx, request, [rebase_replies.blocker(str(error))])
    except push.Moved:
        return _refuse(ctx, request, [rebase_replies.blocker(rebase_replies.newer_push())])
    if plan.pins == pins_of(stack):
        return False
    promise = Restack(onto=onto.commit, before=pins_of(stack))
    lifecycle.record_waiting(ctx, request, Decision(pull, stack, queued=snapshot.tests_candidate), plan.pins, promise)
    return _push(ctx, replace(request, pins=plan.pins, restack=promise, recorded_at=ctx.now()), stack, plan)


def _resume(ctx: Writer, request: Request, stack: Stack, promise: Restack) -> bool:
    pins, now = request.pins or {}, pins_of(stack)
    if now.keys() != promise.before.keys():
        return False
    lowest = restack.to_retarget(stack)
    if all(now[number].head == pin.head for number, pin in pins.items()):
        if lowest and lowest.base_branch == promise.before[lowest.number].base != pins[lowest.number].base:
            restack.carry_out(ctx, stack, [])
        return False
    if all(pull.is_open for pull in stack.pulls) and _is_pushed(ctx, request, stack):
        return True  # GitHub shows a push on its open pull requests a moment later
    if now != promise.before:
        return False  # someone pushed, which the ordinary merge reports
    if why := lifecycle.ended(ctx, replace(request, pins=promise.before, restack=None), stack.top.pull, stack):
        lifecycle.stop(ctx, request, stack.top.pull, why)
        return True
    try:
        plan = restack.plan(ctx, stack, Target(request.options.rebase or stack.trunk, promise.onto), request.issued)
    except CommandFailed as error:
        return _refuse(ctx, request, [rebase_replies.blocker(str(error))])
    except push.Moved:
        return _overtaken(ctx, request, stack)
    return _push(ctx, request, stack, plan) if plan.pins == pins else _overtaken(ctx, request, stack)


def _push(ctx: Writer, request: Request, stack: Stack, plan: RestackPlan) -> bool:
    try:
        restack.carry_out(ctx, stack, plan.moves)
    except CommandFailed as error:
        return _refuse(ctx, request, [rebase_replies.blocker(str(error))])
    except push.Moved:
        return _overtaken(ctx, request, stack)
    return True


def _is_pushed(ctx: Reader, request: Request, stack: Stack) -> bool:
    pins, local = request.pins or {}, [pull for pull in stack.pulls if not pull.from_fork]
    tips = {name: ref.tip for name, ref in pulls.refs(ctx.api, [pull.head_branch for pull in local]).items()}
    return all(
        pins[pull.number].head == (pull.head if pull.from_fork else tips.get(pull.head_branch)) for pull in stack.pulls
    )


def _overtaken(ctx: Writer, request: Request, stack: Stack) -> bool:
    """By a person, or by another run with the same plan."""
    return _is_pushed(ctx, request, stack) or _refuse(
        ctx, request, [rebase_replies.blocker(rebase_replies.newer_push())]
    )


def _refuse(ctx: Writer, request: Request, blockers: list[Blocker]) -> bool:
    lifecycle.refuse(ctx, request, ctx.pull(request.issued.number), blockers)
    return True
