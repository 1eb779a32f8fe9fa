"""Looks through what was written since the last complete sweep, for the threads that need work."""

import functools
import itertools
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from mergebot.core import record
from mergebot.core.commands import mentions, unheard
from mergebot.core.commands.edits import changed_at, changed_by
from mergebot.core.commands.grammar import Cancel
from mergebot.core.model import Comment, Role
from mergebot.core.record import Record, Seen
from mergebot.core.request import COMMAND_LIFETIME, may_command
from mergebot.core.wake import Wake
from mergebot.errors import Unavailable
from mergebot.flows.context import Reader
from mergebot.github import activity, threads
from mergebot.github.activity import UpdatedPull
from mergebot.github.client import Json

T = TypeVar("T")
log = logging.getLogger(__name__)
NEVER = datetime(2000, 1, 1, tzinfo=UTC)  # stands for the last sweep when none is known
_OVERLAP = timedelta(minutes=10)  # GitHub's lists lag a little
# How many comments a sweep reads to find commands that lapsed.
_AFTER_AN_OUTAGE = 3000
_ON_A_FIRST_SWEEP = 500
# GitHub allows 80 writes a minute and 500 an hour. The rest is left for commands and landings.
_STATUSES_A_MINUTE, _STATUSES_IN_TEN_MINUTES = 60, 70
_BUSY = 12  # pull requests whose status comment was written in the last ten minutes
_Written = tuple[int, Comment]  # with its thread's number


@dataclass(frozen=True)
class StatusComment:
    at: datetime  # when it was last written
    pending: bool
    seen: Seen | None


@dataclass
class Recent:
    since: datetime  # from when a run takes up unfinished work
    reported: dict[int, str]  # the heads that this run's events are about
    commanded: list[int] = field(default_factory=list)  # threads that may hold something to answer
    statuses: dict[int, StatusComment] = field(default_factory=dict)  # those written lately, by pull request
    updated: dict[int, UpdatedPull] = field(default_factory=dict)
    is_busy: bool = False  # so status comments show news, and not every step of CI's progress
    room_for_statuses: int = _STATUSES_A_MINUTE
    trouble: str | None = None  # why something was not read

    @functools.cached_property
    def heads(self) -> dict[int, str]:
        return {number: pull.head for number, pull in self.updated.items()} | self.reported

    def without(self, numbers: Collection[int]) -> "Recent":
        def others(by_number: dict[int, T]) -> dict[int, T]:
            return {number: value for number, value in by_number.items() if number not in numbers}

        return replace(
            self, statuses=others(self.statuses), updated=others(self.updated), reported=others(self.reported)
        )


def first_updated(ctx: Reader) -> Json:
    return ctx.remember("first updated", lambda: activity.first_updated(ctx.api))


def look(ctx: Reader, wake: Wake, swept_at: datetime, reported: dict[int, str]) -> Recent:
    """After an outage a sweep looks further back than a day, only to say which commands lapsed."""
    since = max(swept_at - _OVERLAP, ctx.now() - COMMAND_LIFETIME)
    found = Recent(since, reported)
    oldest = max(swept_at - _OVERLAP, ctx.now() - unheard.OLDEST) if wake.sweep else since
    start = since - min(ctx.settings.checks.patience, COMMAND_LIFETIME) if wake.sweep else since
    with ctx.meanwhile(lambda: first_updated(ctx)):
        listed = list(activity.comments_since(ctx.api, start))
    own = [(number, comment, it) for number, comment in listed if (it := _own_record(ctx, comment))]
    _note_statuses(ctx, found, own)
    if oldest < start:
        most = _ON_A_FIRST_SWEEP if swept_at == NEVER else _AFTER_AN_OUTAGE
        listed += itertools.islice(activity.comments_since(ctx.api, oldest, newest_first=True), most)
    # It takes a request to be sure whose reaction a comment has. Only a sweep makes it for one with a reply too.
    answered = set() if wake.sweep else {it.command.partition(".")[0] for _, _, it in own if it.command}
    places = {
        comment.node_id: number
        for number, comment in listed
        if _addresses_me(ctx, comment, oldest) and not (comment.marked and str(comment.id) in answered)
    }
    # A thread that woke this run is read whole anyway.
    unread = [node_id for node_id, number in places.items() if number not in wake.threads]
    written = [(places[comment.node_id], comment) for comment in threads.comments(ctx.api, unread)]
    written += _reviews(ctx, found, since if swept_at == NEVER else oldest)
    due = _to_answer(ctx, [(number, comment) for number, comment in written if not unheard.is_settled(comment)])
    due += [(number, comment) for number, comment in listed if comment.node_id in places and number in wake.threads]
    found.commanded[:0] = [number for number, _ in sorted(due, key=lambda pair: pair[1].at)]
    return found


def _own_record(ctx: Reader, comment: Comment) -> Record | None:
    """This list does not say who edited a comment, so its records serve only to choose what to look at."""
    return record.read(comment.body) if comment.author == ctx.me else None


def _note_statuses(ctx: Reader, found: Recent, own: Sequence[tuple[int, Comment, Record]]) -> None:
    for number, comment, it in own:
        if it.kind == "status":
            found.statuses[number] = StatusComment(changed_at(comment), it.pending, it.seen)
    ages = [ctx.now() - changed_at(comment) for _, comment, _ in own]
    last_minute, lately = sum(age <= timedelta(minutes=1) for age in ages), sum(age <= _OVERLAP for age in ages)
    found.room_for_statuses = min(_STATUSES_A_MINUTE - last_minute, _STATUSES_IN_TEN_MINUTES - lately)
    found.is_busy = sum(ctx.now() - written.at <= _OVERLAP for written in found.statuses.values()) >= _BUSY


def _addresses_me(ctx: Reader, comment: Comment, since: datetime) -> bool:
    if changed_at(comment) < since or not may_command(comment.author, comment.body, ctx.settings):
        return False
    handles = [*ctx.settings.handles, ctx.me]
    return bool(mentions.command_lines(comment.body, handles) or mentions.stray_lines(comment.body, handles))


def _reviews(ctx: Reader, found: Recent, oldest: datetime) -> list[_Written]:
    """Reads the reviews that address the bot, and notes in `found` what else the same request shows."""
    try:
        updated = activity.updated_pulls(ctx.api, first_updated(ctx), oldest)
    except Unavailable as error:
        if error.retry_after:
            raise
        log.error("Recent reviews: %s", error)  # one pull request may be the cause, so the other work goes on
        found.trouble = str(error)
        return []
    found.updated = {pull.number: pull for pull in updated if pull.at >= found.since}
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
