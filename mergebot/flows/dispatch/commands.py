"""Brings one pull request or issue up to date: answers its commands, and moves its request on."""

import itertools
import logging
from datetime import datetime, timedelta
from typing import assert_never

from mergebot.core import record
from mergebot.core.commands import grammar
from mergebot.core.model import Comment, Pull, Role
from mergebot.core.record import Record
from mergebot.core.request import COMMAND_LIFETIME, IssuedCommand, commands_on, is_answered, may_cancel
from mergebot.errors import ApiRefused
from mergebot.flows.context import Reader, Writer
from mergebot.flows.dispatch import unheard
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import cleanup as merge_cleanup
from mergebot.flows.merge import command as merge_command
from mergebot.flows.merge import lifecycle, retry, status, unasked
from mergebot.flows.rebase import command as rebase_command
from mergebot.flows.release import cherry_pick
from mergebot.flows.revert import command as revert_command
from mergebot.github import activity, writes
from mergebot.replies import commands, common

log = logging.getLogger(__name__)
HOURLY_COMMANDS = 30  # for each person without write access
_ON_ISSUES_TOO = (grammar.Label, grammar.Unlabel, grammar.Help, grammar.Mistake)
_WRITE_TO_A_BRANCH = (grammar.Merge, grammar.Rebase, grammar.Revert, grammar.CherryPick)


def _cancel(ctx: Writer, issued: IssuedCommand, command: grammar.Cancel) -> None:
    """The command itself is what stops a merge: every evaluation looks for it. This only answers."""
    pull = ctx.pull(issued.number)
    if not may_cancel(issued.by, pull, ctx.role):
        return ctx.reply(issued, commands.not_allowed("cancel"))
    request = ctx.request_on(pull)
    if request and issued.follows(request.issued):
        merge_cleanup.tidy(ctx, pull, on_trunk=True)  # a run may have been killed just after its push
        if not ctx.report.is_finished(pull.number):
            ctx.post(
                pull,
                commands.cancelled(),
                Record(kind="end", command=issued.key, ends=request.issued.key, to=issued.by),
            )
            return lifecycle.drop_label(ctx, pull)
    is_listed = unasked.applies_to(ctx, pull) and not request
    ctx.reply(issued, commands.will_not_land_unasked(ctx.handle) if is_listed else commands.nothing_to_cancel())


def _carry_out(ctx: Writer, issued: IssuedCommand) -> None:
    """A handler does its work and then replies. It may be killed and run again, so its work must be safe to repeat."""
    command = issued.command
    match command:
        case grammar.Label() | grammar.Unlabel():
            labels_command.run(ctx, issued, command)
        case grammar.Help():
            ctx.reply(issued, commands.help_text(command.verb, ctx.handle))
        case grammar.Mistake():
            ctx.reply(issued, commands.mistake(command, ctx.handle))
        case grammar.Merge():
            merge_command.start(ctx, issued, command)
        case grammar.Cancel():
            _cancel(ctx, issued, command)
        case grammar.Retry():
            retry.run(ctx, issued)
        case grammar.Status():
            status.run(ctx, issued, command)
        case grammar.Rebase():
            rebase_command.run(ctx, issued, command)
        case grammar.Revert():
            revert_command.run(ctx, issued, command)
        case grammar.CherryPick():
            cherry_pick.run(ctx, issued, command)
        case _:
            assert_never(command)


def reconcile(ctx: Writer, number: int, on_trunk: bool = False, swept_at: datetime | None = None) -> None:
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
    fresh = [
        issued for issued in commands_on(thread, ctx.settings, ctx.me) if ctx.now() - issued.at <= COMMAND_LIFETIME
    ]
    for comment, group in itertools.groupby(fresh, lambda issued: issued.comment):
        if not comment.marked and all(_answer(ctx, issued) for issued in group):
            _mark(ctx, number, comment)
    if isinstance(thread, Pull) and not ctx.report.is_finished(number):
        if on_trunk:
            revert_command.tidy(ctx, number)
        merge_command.resume(ctx, number)
        unasked.start_if_ready(ctx, thread)


def _mark(ctx: Writer, number: int, comment: Comment) -> None:
    try:
        ctx.send(writes.mark(number, comment))
    except ApiRefused as error:  # deleted meanwhile; the reply still shows that it was answered
        log.warning("#%d: could not react to the command: %s", number, error)


def _answer(ctx: Writer, issued: IssuedCommand) -> bool:
    """False if it must wait for its author's hourly limit."""
    thread, kind = ctx.thread(issued.number), type(issued.command)
    if is_answered(issued, thread):
        return True
    if ctx.role(issued.by) < Role.WRITE and (earlier := _answers_this_hour(ctx, issued.by)) >= HOURLY_COMMANDS:
        if earlier == HOURLY_COMMANDS:
            ctx.reply(issued, commands.too_many(HOURLY_COMMANDS))
        return earlier == HOURLY_COMMANDS
    log.info("#%d: %s from %s", issued.number, kind.__name__.lower(), issued.by)
    try:
        if not isinstance(thread, Pull) and kind not in _ON_ISSUES_TOO:
            ctx.reply(issued, commands.only_on_pulls())
        elif ctx.settings_error and kind not in (grammar.Merge, grammar.Cancel, grammar.Help, grammar.Mistake):
            ctx.reply(issued, commands.bad_settings(ctx.settings_error.problems))
        elif ctx.settings.landing.method == "none" and kind in _WRITE_TO_A_BRANCH:
            ctx.reply(issued, common.advice_only())
        else:
            _carry_out(ctx, issued)
    except ApiRefused as error:
        ctx.forget(issued.number)
        if is_answered(issued, ctx.thread(issued.number)):
            raise
        ctx.reply(issued, commands.could_not(str(error)))
    return True


def _answers_this_hour(ctx: Reader, login: str) -> int:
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
