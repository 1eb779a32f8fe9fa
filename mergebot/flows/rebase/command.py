"""`rebase`: replays a pull request, and the unlanded ones below it, on a newer base."""

import itertools
import logging

from mergebot.core.commands.grammar import Rebase
from mergebot.core.decision import Blocker
from mergebot.core.model import Push
from mergebot.core.record import Record
from mergebot.core.request import Said, may_cancel
from mergebot.core.stack import Landing, Stack
from mergebot.flows.context import Context
from mergebot.flows.rebase import replies, restack
from mergebot.flows.stacks.discover import discover
from mergebot.flows.stacks.landed_commits import CannotError
from mergebot.git import history, push
from mergebot.github import branches
from mergebot.replies import commands, common
from mergebot.replies.common import already_landed

log = logging.getLogger(__name__)


def run(ctx: Context, said: Said, command: Rebase) -> None:
    if not may_cancel(said.by, ctx.pull(said.number), ctx.role):  # the same people
        return ctx.reply(said, commands.not_allowed("rebase"))
    try:
        text = _rebase(ctx, said, command)
    except CannotError as error:
        return ctx.reply(said, common.failed("Rebase", said.by, str(error)))
    except push.Moved:
        return ctx.reply(said, common.failed("Rebase", said.by, replies.newer_push()))
    ctx.post(ctx.pull(said.number), text, Record(kind="done", command=said.key, to=said.by))


def _rebase(ctx: Context, said: Said, command: Rebase) -> str:
    stack = discover(ctx, ctx.pull(said.number))
    if isinstance(stack, Landing):
        raise CannotError(already_landed(stack.commit.sha, ctx.repo))
    if isinstance(stack, Blocker):
        raise CannotError(common.blocker_list([stack]))
    recent = list(itertools.takewhile(lambda each: each.at >= said.at, branches.pushes(ctx.api, str(ctx.repo))))
    onto = restack.target(ctx, stack, command.branch)
    moves = []
    if not _is_done(ctx, said, stack, recent):
        _check_pushes(ctx, said, stack, recent)
        moves = restack.plan(ctx, stack, onto, said).moves
        if not moves and not restack.to_retarget(stack):
            return replies.up_to_date(onto.branch)
    restack.carry_out(ctx, stack, moves)
    log.info("#%d: rebased onto %s", said.number, onto.branch)
    has_more = not stack.top.pull.from_fork and branches.has_pulls_onto(ctx.api, stack.top.pull.head_branch)
    return replies.rebased(stack, onto.branch, restack.to_retarget(stack), has_more, ctx.handle)


def _is_done(ctx: Context, said: Said, stack: Stack, recent: list[Push]) -> bool:
    """Whether a run that was killed has pushed it. The commits of a rebase carry the time of its command."""
    top = stack.top.pull
    own = [each.after for each in recent if each.actor == ctx.me and each.branch == top.head_branch]
    return (
        any(not ctx.clone.absent([sha]) and history.commit(ctx.clone, sha).committed_at == said.at for sha in own)
        and not top.from_fork
    )


def _check_pushes(ctx: Context, said: Said, stack: Stack, recent: list[Push]) -> None:
    """A later push is taken along only if whoever made it could have asked for the rebase."""
    for pull in stack.pulls:
        for each in recent:
            later = each.at > said.at and each.branch == pull.head_branch and not pull.from_fork
            if later and each.actor != ctx.me and not may_cancel(each.actor, pull, ctx.role):
                raise CannotError(replies.pushed_by(each.actor, pull.number))
