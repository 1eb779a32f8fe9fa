"""Tells a writer, once, that what reads as a command did nothing."""

import logging
from dataclasses import replace
from datetime import datetime

from mergebot.core import record
from mergebot.core.commands import unheard
from mergebot.core.commands.edits import changed_by
from mergebot.core.commands.grammar import Command, Label, Unlabel
from mergebot.core.commands.mentions import find_commands
from mergebot.core.commands.unheard import Lost
from mergebot.core.model import Role
from mergebot.core.record import Record
from mergebot.flows.context import Reader, Writer
from mergebot.flows.labels import command as labels_command
from mergebot.github import writes
from mergebot.replies import commands as replies

log = logging.getLogger(__name__)


def tell(ctx: Writer, number: int, swept_at: datetime | None) -> None:
    """Replies and then reacts, as for a command. The reaction keeps it from repeating a reply that was deleted."""
    handles = [*ctx.settings.handles, ctx.me]
    for lost in list(unheard.find(ctx.thread(number), ctx.settings, ctx.me, ctx.now(), swept_at)):
        comment, person = lost.comment, changed_by(lost.comment)
        if ctx.role(person) < Role.WRITE:
            continue
        lines = [line.text for line in lost.lines if lost.why is not Lost.MID_LINE or _is_meant(ctx, line.command)]
        if not lines:
            continue
        thread = ctx.thread(number)
        if all(answer.command != lost.key for _, answer in record.records(thread)):
            log.info("#%d: telling %s that a command did nothing", number, person)
            text = replies.did_nothing(lost.why, comment.url, lines, ctx.handle)
            ctx.post(thread, text, Record(kind="reply", command=lost.key, to=person))
        if lost.why is Lost.MID_LINE and find_commands(comment.body, handles):
            continue  # its other commands are still to run, and it is marked after them
        mark = writes.mark_told if lost.why is Lost.EDITED else writes.mark
        ctx.send(replace(mark(number, comment), may_fail=True))  # it may have been deleted meanwhile


def _is_meant(ctx: Reader, command: Command) -> bool:
    """Any words can follow `label`, as in "the @mergebot label command is handy"."""
    if isinstance(command, Label | Unlabel):
        return all(isinstance(name, str) for name in labels_command.resolve(ctx, command.words))
    return True
