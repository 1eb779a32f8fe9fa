"""Finds what reads as a command and did nothing, so that its author can be told.

A first run sees two weeks of comments, which may be from before the bot was installed. So it says nothing where the
matter is settled, or where the words may have been for another bot.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from mergebot.core import record
from mergebot.core.commands import mentions
from mergebot.core.commands.edits import EditedComment, changed_at
from mergebot.core.commands.grammar import Cancel, CherryPick, Command, Label, Merge, Mistake, Revert, Unlabel
from mergebot.core.commands.mentions import Mention
from mergebot.core.config.settings import Settings
from mergebot.core.model import Comment, Thread, is_bot
from mergebot.core.request import COMMAND_LIFETIME, key_prefix, may_command

OLDEST = timedelta(days=14)


class Lost(Enum):
    """Why it did nothing."""

    MID_LINE = auto()
    EDITED = auto()
    LAPSED = auto()


@dataclass(frozen=True)
class Unheard:
    comment: Comment
    why: Lost
    lines: tuple[Mention, ...]

    @property
    def key(self) -> str:
        return f"{key_prefix(self.comment)}{'edited' if self.why is Lost.EDITED else 'unheard'}"


def find(thread: Thread, settings: Settings, me: str, now: datetime, swept_at: datetime | None) -> Iterator[Unheard]:
    """Finds one at most for each comment that lacks its reaction. `swept_at` is a time when the bot was running."""
    handles = [*settings.handles, me]
    recent = [
        comment
        for comment in thread.comments
        if now - changed_at(comment) <= OLDEST and may_command(comment.author, comment.body, settings)
    ]
    for comment in recent:
        if is_settled(comment):
            continue
        why, lines = _lost_lines(comment, thread, handles, now)
        later = [other for other in recent if other is not comment and other.at >= changed_at(comment)]
        if why is Lost.MID_LINE:  # the same comment may give the command properly too
            later.append(comment)
        lines = [
            line
            for line in lines
            if (thread.is_open or isinstance(line.command, Revert | CherryPick | Label | Unlabel))
            and not _is_overtaken(line.command, later, handles)
            and _was_for_me(line, comment, thread, me, now, swept_at)
        ]
        if lines:
            yield Unheard(comment, why, tuple(lines))


def is_settled(comment: Comment) -> bool:
    """Tells from its reactions whether the bot has nothing more to say about it."""
    return comment.is_told if isinstance(comment, EditedComment) else comment.marked


def _lost_lines(comment: Comment, thread: Thread, handles: Sequence[str], now: datetime) -> tuple[Lost, list[Mention]]:
    strays = [] if comment.marked else list(mentions.stray_lines(comment.body, handles))
    if comment.editor is None and now - comment.at <= COMMAND_LIFETIME:
        return Lost.MID_LINE, strays
    unanswered = [
        line
        for index, line in enumerate(mentions.command_lines(comment.body, handles))
        if _needs_telling(line.command) and not _was_answered(line, index, comment, thread)
    ]
    if not unanswered:
        return Lost.MID_LINE, strays
    return Lost.EDITED if comment.editor else Lost.LAPSED, unanswered + strays


def _needs_telling(command: Command) -> bool:
    """A cancel works at any age and edited or not, and "@mergebot thanks" asks for nothing."""
    return not isinstance(command, Cancel) and not (isinstance(command, Mistake) and command.corrected == "help")


def _was_answered(line: Mention, index: int, comment: Comment, thread: Thread) -> bool:
    """Tells whether the line had its answer as it now reads. An answer that names no words is taken to fit."""
    prefix = key_prefix(comment)
    answers = [answer for _, answer in record.records(thread) if (answer.command or "").startswith(prefix)]
    if not answers:
        return comment.marked  # the reply may have been deleted
    return any(
        answer.words == line.digest if answer.words else answer.command == f"{prefix}{index}" for answer in answers
    )


def _is_overtaken(command: Command, later: Sequence[Comment], handles: Sequence[str]) -> bool:
    """Tells whether someone has since given the command again, or called it off."""
    for other in later:
        for newer in mentions.find_commands(other.body, handles):
            if newer == command or (isinstance(command, Merge) and isinstance(newer, Merge | Cancel)):
                return True
    return False


def _was_for_me(
    line: Mention, comment: Comment, thread: Thread, me: str, now: datetime, swept_at: datetime | None
) -> bool:
    written = changed_at(comment)
    if (swept_at and swept_at <= written) or any(other.mine and other.at <= written for other in thread.comments):
        return True  # the bot was installed by then
    for other in thread.comments:
        if other.at >= written and not other.mine and (is_bot(other.author) or other.author.lower() == line.handle):
            return False  # that may be its answer
    return now - written <= COMMAND_LIFETIME or line.handle == me.removesuffix("[bot]").lower()
