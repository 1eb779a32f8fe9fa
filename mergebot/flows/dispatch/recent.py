"""Looks through what was written since the last complete sweep, for the threads that need work."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mergebot.core import record
from mergebot.core.commands import mentions, unheard
from mergebot.core.commands.edits import changed_at, changed_by
from mergebot.core.commands.grammar import Cancel
from mergebot.core.model import Comment, Role
from mergebot.core.request import COMMAND_LIFETIME, may_command
from mergebot.core.wake import Wake
from mergebot.errors import Unavailable
from mergebot.flows.context import Reader
from mergebot.github import activity, threads

log = logging.getLogger(__name__)
NEVER = datetime(2000, 1, 1, tzinfo=UTC)  # stands for the last sweep when none is known
_OVERLAP = timedelta(minutes=10)  # GitHub's lists lag a little
# How many comments a sweep reads to find commands that lapsed.
_AFTER_AN_OUTAGE = 3000
_ON_A_FIRST_SWEEP = 500
_Written = tuple[int, Comment]  # with its thread's number


@dataclass
class Recent:
    commanded: list[int] = field(default_factory=list)  # threads that may hold something to answer
    shown: list[int] = field(default_factory=list)  # those whose status comment may be out of date
    labelled: list[int] | None = None  # as merging, if that came with the same request
    trouble: str | None = None  # why something was not read


def window(ctx: Reader, swept_at: datetime) -> datetime:
    """Gives the time from which a run takes up unfinished work."""
    return max(swept_at - _OVERLAP, ctx.now() - COMMAND_LIFETIME)


def look(ctx: Reader, wake: Wake, swept_at: datetime) -> Recent:
    """After an outage a sweep looks further back than a day, only to say which commands lapsed."""
    found, since = Recent(), window(ctx, swept_at)
    oldest = max(swept_at - _OVERLAP, ctx.now() - unheard.OLDEST) if wake.sweep else since
    start = since - min(ctx.settings.checks.patience, COMMAND_LIFETIME) if wake.sweep else since
    listed = list(activity.comments_since(ctx.api, start))
    if wake.sweep:
        found.shown = [number for number, comment in listed if _awaits_a_result(ctx, comment)]
    if oldest < start:
        most = _ON_A_FIRST_SWEEP if swept_at == NEVER else _AFTER_AN_OUTAGE
        listed += itertools.islice(activity.comments_since(ctx.api, oldest, newest_first=True), most)
    places = {comment.node_id: number for number, comment in listed if _addresses_me(ctx, comment, oldest)}
    # A thread that woke this run is read whole anyway.
    unread = [node_id for node_id, number in places.items() if number not in wake.threads]
    written = [(places[comment.node_id], comment) for comment in threads.comments(ctx.api, unread)]
    written += _reviews(ctx, found, wake, since if swept_at == NEVER else oldest, since)
    due = _to_answer(ctx, [(number, comment) for number, comment in written if not unheard.is_settled(comment)])
    due += [(number, comment) for number, comment in listed if comment.node_id in places and number in wake.threads]
    found.commanded[:0] = [number for number, _ in sorted(due, key=lambda pair: pair[1].at)]
    return found


def _awaits_a_result(ctx: Reader, comment: Comment) -> bool:
    own = record.read(comment.body) if comment.author == ctx.me else None
    return own is not None and own.pending


def _addresses_me(ctx: Reader, comment: Comment, since: datetime) -> bool:
    if changed_at(comment) < since or not may_command(comment.author, comment.body, ctx.settings):
        return False
    handles = [*ctx.settings.handles, ctx.me]
    return bool(mentions.command_lines(comment.body, handles) or mentions.stray_lines(comment.body, handles))


def _reviews(ctx: Reader, found: Recent, wake: Wake, oldest: datetime, since: datetime) -> list[_Written]:
    """Reads the reviews that address the bot, and notes in `found` what else the same request shows."""
    try:
        found.labelled, updated = activity.labelled_and_updated(ctx.api, ctx.settings.labels.merging, oldest)
    except Unavailable as error:
        if error.retry_after:
            raise
        log.error("Recent reviews: %s", error)  # one pull request may be the cause, so the other work goes on
        found.trouble = str(error)
        return []
    if wake.sweep:
        found.shown += [pull.number for pull in updated if pull.at >= since]
    found.commanded += [pull.number for pull in updated if pull.hides_reviews]
    return [(pull.number, review) for pull in updated for review in pull.reviews if _addresses_me(ctx, review, oldest)]


def _to_answer(ctx: Reader, written: Sequence[_Written]) -> list[_Written]:
    """Keeps anyone's new commands, and whatever else is a writer's. The rest is never answered or marked."""
    handles = [*ctx.settings.handles, ctx.me]

    def may_run(comment: Comment) -> bool:
        commands = mentions.find_commands(comment.body, handles)
        if comment.marked or ctx.now() - changed_at(comment) > COMMAND_LIFETIME:
            return False
        return Cancel() in commands if comment.editor else bool(commands)

    ctx.roles(changed_by(comment) for _, comment in written if not may_run(comment))
    return [
        (number, comment)
        for number, comment in written
        if may_run(comment) or ctx.role(changed_by(comment)) >= Role.WRITE
    ]
