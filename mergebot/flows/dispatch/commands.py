"""Brings one pull request or issue up to date: answers its commands, and moves its request on."""

import itertools
import logging
from datetime import datetime, timedelta
from typing import assert_never

from mergebot.core import record
from mergebot.core.commands import grammar
from mergebot.core.model import Comment, Pull, Role
from mergebot.core.record import Record
from mergebot.core.request import LAPSE, Said, commands_on, is_answered, may_cancel
from mergebot.errors import Refused
from mergebot.flows.context import Context
from mergebot.flows.dispatch import unheard
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import cleanup as merge_cleanup
from mergebot.flows.merge import command as merge_command
from mergebot.flows.merge import lifecycle, status
from mergebot.flows.rebase import command as rebase_command
from mergebot.flows.release import cherry_pick
from mergebot.flows.revert import command as revert_command
from mergebot.github import activity, writes
from mergebot.replies import commands

log = logging.getLogger(__name__)
HOURLY_COMMANDS = 30  # for each person without write access
_ON_ISSUES_TOO = (grammar.Label, grammar.Unlabel, grammar.Help, grammar.Mistake)


def _cancel(ctx: Context, said: Said, command: grammar.Cancel) -> None:
    """The command itself is what stops a merge: every evaluation looks for it. This only answers."""
    pull = ctx.pull(said.number)
    if not may_cancel(said.by, pull, ctx.role):
        return ctx.reply(said, commands.not_allowed("cancel"))
    request = ctx.request_on(pull)
    if request and said.follows(request.said):
        merge_cleanup.tidy(ctx, pull, on_trunk=True)  # a run may have been killed just after its push
        if pull.number not in ctx.finished:
            ctx.post(
                pull, commands.cancelled(), Record(kind="end", command=said.key, ends=request.said.key, to=said.by)
            )
            return lifecycle.drop_label(ctx, pull)
    ctx.reply(said, commands.nothing_to_cancel())


def _carry_out(ctx: Context, said: Said) -> None:
    """A handler does its work and then replies. It may be killed and run again, so its work must be safe to repeat."""
    command = said.command
    match command:
        case grammar.Label() | grammar.Unlabel():
            labels_command.run(ctx, said, command)
        case grammar.Help():
            ctx.reply(said, commands.help_text(command.verb, ctx.handle))
        case grammar.Mistake():
            ctx.reply(said, commands.mistake(command, ctx.handle))
        case grammar.Merge():
            merge_command.start(ctx, said, command)
        case grammar.Cancel():
            _cancel(ctx, said, command)
        case grammar.Status():
            status.run(ctx, said, command)
        case grammar.Rebase():
            rebase_command.run(ctx, said, command)
        case grammar.Revert():
            revert_command.run(ctx, said, command)
        case grammar.CherryPick():
            cherry_pick.run(ctx, said, command)
        case _:
            assert_never(command)


def reconcile(ctx: Context, number: int, on_trunk: bool = False, swept_at: datetime | None = None) -> None:
    """`on_trunk`: a recent trunk commit says that it landed or reverted this pull request.

    `swept_at`: the start of the last complete sweep, if that is known.
    """
    [thread] = ctx.threads([number])
    if thread is None:
        return
    ctx.restore_lock(number)
    unheard.tell(ctx, number, swept_at)
    if isinstance(thread, Pull):
        merge_cleanup.tidy(ctx, thread, on_trunk)
    fresh = [said for said in commands_on(thread, ctx.settings, ctx.me) if ctx.now() - said.at <= LAPSE]
    for comment, group in itertools.groupby(fresh, lambda said: said.comment):
        if not comment.marked and all(_answer(ctx, said) for said in group):
            _mark(ctx, number, comment)
    if isinstance(thread, Pull) and number not in ctx.finished:
        if on_trunk:
            revert_command.tidy(ctx, number)
        merge_command.resume(ctx, number)


def _mark(ctx: Context, number: int, comment: Comment) -> None:
    try:
        ctx.send(writes.mark(number, comment))
    except Refused as error:  # deleted meanwhile; the reply still shows that it was answered
        log.warning("#%d: could not react to the command: %s", number, error)


def _answer(ctx: Context, said: Said) -> bool:
    """False if it must wait for its author's hourly limit."""
    thread, kind = ctx.thread(said.number), type(said.command)
    if is_answered(said, thread):
        return True
    if ctx.role(said.by) < Role.WRITE and (earlier := _answers_this_hour(ctx, said.by)) >= HOURLY_COMMANDS:
        if earlier == HOURLY_COMMANDS:
            ctx.reply(said, commands.too_many(HOURLY_COMMANDS))
        return earlier == HOURLY_COMMANDS
    log.info("#%d: %s from %s", said.number, kind.__name__.lower(), said.by)
    try:
        if not isinstance(thread, Pull) and kind not in _ON_ISSUES_TOO:
            ctx.reply(said, commands.only_on_pulls())
        elif ctx.settings_error and kind not in (grammar.Merge, grammar.Cancel, grammar.Help, grammar.Mistake):
            ctx.reply(said, commands.bad_settings(ctx.settings_error.problems))
        else:
            _carry_out(ctx, said)
    except Refused as error:
        ctx.forget(said.number)
        if error.status == 401 or is_answered(said, ctx.thread(said.number)):
            raise
        ctx.reply(said, commands.could_not(str(error)))
    return True


def _answers_this_hour(ctx: Context, login: str) -> int:
    """Counts the bot's replies, which unlike the commands their author cannot delete, and this one from now on."""

    def read() -> list[str]:
        since = ctx.now() - timedelta(hours=1)
        own = [
            each for _, each in activity.comments_since(ctx.api, since) if each.author == ctx.me and each.at >= since
        ]
        return [found.to.lower() for each in own if (found := record.read(each.body)) and found.to and found.command]

    answered = ctx.remember("answered", read)
    answered.append(login.lower())
    return answered.count(login.lower()) - 1
