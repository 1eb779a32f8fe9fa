"""Keeps labels and status comments up to date. It comes last in a run, and gives way to whatever matters more."""

from collections.abc import Sequence
from functools import partial

from mergebot.core import record
from mergebot.core.model import Pull
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.commands import reconcile
from mergebot.flows.dispatch.host import Host
from mergebot.flows.dispatch.pieces import Pieces
from mergebot.flows.dispatch.recent import Recent
from mergebot.flows.evaluate import read_ahead
from mergebot.flows.labels import automatic
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import status

_AT_ONCE = 40  # pull requests that are read and fetched together


def keep_up(
    ctx: Writer, pieces: Pieces, attended: Sequence[int], others: Sequence[int], news: Recent, host: Host
) -> None:
    """The pull requests that it does not get to are reported as postponed."""
    numbers = [
        number
        for number in dict.fromkeys([*attended, *ctx.report.notes, *others])
        if not ctx.report.is_finished(number) and number not in pieces.left
    ]
    for index, number in enumerate(numbers):
        is_full = ctx.report.statuses_written >= news.room_for_statuses
        if is_full or ctx.client.quota_is_low or not host.may_go_on():
            return ctx.report.postpone(numbers[index:])
        if index % _AT_ONCE == 0:
            read_ahead.for_evaluations(ctx, numbers[index : index + _AT_ONCE], news.heads)
        before = ctx.report.statuses_written
        pieces.do(number, partial(_upkeep, ctx, number, unseen=number not in attended))
        if ctx.report.statuses_written > before:
            host.wrote_status()


def _upkeep(ctx: Writer, number: int, unseen: bool) -> None:
    if unseen:
        reconcile(ctx, number)
    [pull] = ctx.threads([number]) if not ctx.report.is_finished(number) else [None]
    if isinstance(pull, Pull):
        automatic.apply(ctx, pull)
        # A locked conversation is not unlocked for a status comment that nobody asked for, only to keep one true.
        if pull.is_open and (not pull.locked or any(record.records(pull, "status"))):
            status.update(ctx, ctx.pull(number))
    elif pull and pull.is_open and not ctx.settings_error:
        labels_command.tell_subscribers(ctx, pull)
