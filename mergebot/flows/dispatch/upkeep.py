"""Keeps labels and status comments up to date. It comes last in a run, and gives way to whatever matters more."""

from collections.abc import Sequence
from functools import partial

from mergebot.core import record
from mergebot.core.model import Pull
from mergebot.errors import ApiRefused, Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.commands import reconcile
from mergebot.flows.dispatch.host import Host
from mergebot.flows.dispatch.pieces import Pieces
from mergebot.flows.dispatch.recent import Recent
from mergebot.flows.evaluate import read_ahead
from mergebot.flows.labels import automatic
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import status
from mergebot.github.writes import Write

_AT_ONCE = 40  # pull requests that are read and fetched together
_WRITTEN_AT_ONCE = 5  # few, so that none is stale by the time that it is sent


def keep_up(
    ctx: Writer, pieces: Pieces, attended: Sequence[int], others: Sequence[int], news: Recent, host: Host
) -> None:
    """The pull requests that it does not get to are reported as postponed."""
    numbers = [
        number
        for number in dict.fromkeys([*attended, *ctx.report.notes, *others])
        if not ctx.report.is_finished(number) and number not in pieces.left
    ]
    drafts: dict[int, Write] = {}
    for index, number in enumerate(numbers):
        is_full = ctx.report.statuses_written >= news.room_for_statuses
        if is_full or ctx.client.quota_is_low or not host.may_go_on():
            ctx.report.postpone(numbers[index:])
            break
        if index % _AT_ONCE == 0:
            read_ahead.for_evaluations(ctx, numbers[index : index + _AT_ONCE], news.heads)
        pieces.do(number, partial(_upkeep, ctx, number, number not in attended, drafts))
        if number in drafts:
            ctx.report.wrote_status()
            host.wrote_status()
        if len(drafts) == _WRITTEN_AT_ONCE:
            _send(ctx, pieces, drafts)
    _send(ctx, pieces, drafts)


def _send(ctx: Writer, pieces: Pieces, drafts: dict[int, Write]) -> None:
    """If the batch fails, each is drafted and sent by itself, so that only the one at fault is left."""

    def send_alone(number: int) -> None:
        _, write = status.draft(ctx, ctx.pull(number))
        if write:
            ctx.send(write)

    try:
        ctx.send(*(write for number, write in drafts.items() if not ctx.report.is_finished(number)))
    except (ApiRefused, Unavailable) as error:
        if isinstance(error, Unavailable) and error.retry_after:
            raise
        for number in drafts:
            pieces.do(number, partial(send_alone, number))
    drafts.clear()


def _upkeep(ctx: Writer, number: int, unseen: bool, drafts: dict[int, Write]) -> None:
    if unseen:
        reconcile(ctx, number)
    [pull] = ctx.threads([number]) if not ctx.report.is_finished(number) else [None]
    if isinstance(pull, Pull):
        automatic.apply(ctx, pull)
        # A locked conversation is not unlocked for a status comment that nobody asked for, only to keep one true.
        if pull.is_open and (not pull.locked or any(record.records(pull, "status"))):
            _, write = status.draft(ctx, ctx.pull(number))
            drafts |= {number: write} if write else {}
        elif write := status.after_github_merged(ctx, pull):
            ctx.send(write)
    elif pull and pull.is_open and not ctx.settings_error:
        labels_command.tell_subscribers(ctx, pull)
