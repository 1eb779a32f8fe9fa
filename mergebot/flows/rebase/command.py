"""`rebase`: replays a pull request, and the unlanded ones below it, on a newer base."""

import itertools
import logging

from mergebot.core.commands.grammar import Rebase
from mergebot.core.decision import Blocker
from mergebot.core.model import Push
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand, may_cancel
from mergebot.core.stack import Landing, Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.rebase import replies, restack
from mergebot.flows.stacks.discover import discover
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.git import history, push
from mergebot.github import branches
from mergebot.replies import commands, common
from mergebot.replies.common import already_landed

log = logging.getLogger(__name__)


def run(ctx: Writer, issued: IssuedCommand, command: Rebase) -> None:
    if not may_cancel(issued.by, ctx.pull(issued.number), ctx.role):  # the same people
        return ctx.reply(issued, commands.not_allowed("rebase"))
    try:
        text = _rebase(ctx, issued, command)
    except CommandFailed as error:
        return ctx.reply(issued, common.failed("Rebase", issued.by, str(error)))
    except push.Moved:
        return ctx.reply(issued, common.failed("Rebase", issued.by, replies.newer_push()))
    ctx.post(ctx.pull(issued.number), text, Record(kind="done", command=issued.key, to=issued.by))


def _rebase(ctx: Writer, issued: IssuedCommand, command: Rebase) -> str:
    stack = discover(ctx, ctx.pull(issued.number))
    if isinstance(stack, Landing):
        raise CommandFailed(already_landed(stack.commit.sha, ctx.repo))
    if isinstance(stack, Blocker):
        raise CommandFailed(common.blocker_list([stack]))
    recent = list(itertools.takewhile(lambda each: each.at >= issued.at, branches.pushes(ctx.api, str(ctx.repo))))
    onto = restack.target(ctx, stack, command.branch)
    moves = []
    if not _is_done(ctx, issued, stack, recent):
        _check_pushes(ctx, issued, stack, recent)
        moves = restack.plan(ctx, stack, onto, issued).moves
        if not moves and not restack.to_retarget(stack):
            return replies.up_to_date(onto.branch)
    restack.carry_out(ctx, stack, moves)
    log.info("#%d: rebased onto %s", issued.number, onto.branch)
    has_more = not stack.top.pull.from_fork and branches.has_pulls_onto(ctx.api, stack.top.pull.head_branch)
    return replies.rebased(stack, onto.branch, restack.to_retarget(stack), has_more, ctx.handle)


def _is_done(ctx: Reader, issued: IssuedCommand, stack: Stack, recent: list[Push]) -> bool:
    """Whether a run that was killed has pushed it. The commits of a rebase carry the time of its command."""
    top = stack.top.pull
    own = [each.after for each in recent if each.actor == ctx.me and each.branch == top.head_branch]
    return (
        any(not ctx.clone.absent([sha]) and history.commit(ctx.clone, sha).committed_at == issued.at for sha in own)
        and not top.from_fork
    )


def _check_pushes(ctx: Reader, issued: IssuedCommand, stack: Stack, recent: list[Push]) -> None:
    """A later push is taken along only if whoever made it could have asked for the rebase."""
    for pull in stack.pulls:
        for each in recent:
            later = each.at > issued.at and each.branch == pull.head_branch and not pull.from_fork
            if later and each.actor != ctx.me and not may_cancel(each.actor, pull, ctx.role):
                raise CommandFailed(replies.pushed_by(each.actor, pull.number))
