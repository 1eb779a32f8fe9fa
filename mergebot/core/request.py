"""Which commands are still to be answered, which request is waiting, and what ends it."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from mergebot.core import record
from mergebot.core.commands.edits import changed_at, changed_by
from mergebot.core.commands.grammar import Cancel, Command, Merge
from mergebot.core.commands.mentions import command_lines
from mergebot.core.config.settings import Settings
from mergebot.core.model import NEW_BASE, Comment, EventKind, Job, Pull, Role, Thread, is_bot
from mergebot.core.record import Pin, Restack
from mergebot.core.stack import Stack
from mergebot.core.text import code

COMMAND_LIFETIME = timedelta(days=1)
WAIT_FOR_PEOPLE = timedelta(days=14)
_UNASKED = "unasked."
RoleOf = Callable[[str], Role]


@dataclass(frozen=True)
class IssuedCommand:
    """One command, where it was written."""

    number: int
    comment: Comment
    line: int
    command: Command
    at: datetime
    words: str  # their digest

    @property
    def key(self) -> str:
        edited = "e" if self.comment.editor else ""  # it must not pass for the command that it replaced
        return f"{key_prefix(self.comment)}{edited}{self.line}"

    @property
    def by(self) -> str:
        return changed_by(self.comment)

    def follows(self, other: "IssuedCommand") -> bool:
        if self.at == other.at and self.comment.editor:
            return True  # an edit has no id to order it by, so assume the order that holds a merge
        if self.at == other.at and self.comment.in_review != other.comment.in_review:
            return True  # their ids come from different counters, so assume the order that holds a merge
        return (self.at, self.comment.id, self.line) > (other.at, other.comment.id, other.line)


class Unasked(IssuedCommand):
    """Stands for a `merge` on a pull request by one of `landing.authors`. Its authority is the gate's to check."""

    @property
    def key(self) -> str:
        return f"{_UNASKED}{int(self.at.timestamp())}"


def unasked(thread: Thread, at: datetime) -> Unasked:
    at = at.replace(microsecond=0)
    return Unasked(thread.number, Comment(0, thread.node_id, thread.author, "", at, thread.url), 0, Merge(), at, "")


@dataclass(frozen=True)
class Request:
    issued: IssuedCommand
    options: Merge
    pins: Mapping[int, Pin] | None = None  # None until it is recorded
    waived: Mapping[int, Sequence[str]] | None = None
    restack: Restack | None = None
    recorded_at: datetime | None = None
    ready_at: datetime | None = None

    @property
    def is_unasked(self) -> bool:
        return isinstance(self.issued, Unasked)

    @property
    def timed_from(self) -> datetime | None:
        """When `checks.timeout` began to run. It does not while `-w` waits for a person."""
        return self.ready_at if self.options.when_ready else self.issued.at

    def deadline(self, settings: Settings) -> datetime:
        """The first moment at which it may be out of time."""
        start = self.timed_from
        return start + settings.checks.patience if start else self.issued.at + WAIT_FOR_PEOPLE

    def waives(self, pull: int, job: Job) -> bool:
        """`-i` covers what had failed when it was written: not a later failure, and not a re-run."""
        if not self.options.ignore_current or (job.finished_at or self.issued.at) > self.issued.at:
            return False
        return self.waived is None or job_mark(job) in self.waived.get(pull, ())


@dataclass(frozen=True)
class Ended:
    reason: str  # Markdown
    on_purpose: bool = False  # someone stopped it, so there is nothing to fix
    pins: Mapping[int, Pin] = field(default_factory=dict)  # heads to note, so that a new command can cover them


def needs_candidate(options: Merge, settings: Settings) -> bool:
    """Whether a merge with these options is tested on a candidate before it lands."""
    return options.force is None and (options.land_checks or settings.queue.always)


def job_mark(job: Job) -> str:
    """Short, so that hundreds fit in a comment."""
    return hashlib.sha256(job.name.encode(errors="replace")).hexdigest()[:8]


def same_person(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


def may_command(author: str, body: str, settings: Settings) -> bool:
    return (not is_bot(author) or settings.trusts_bot(author)) and record.read(body) is None


def key_prefix(comment: Comment) -> str:
    """Gives the start of the key of each command in a comment."""
    return f"r{comment.id}." if comment.in_review else f"{comment.id}."


def commands_on(thread: Thread, settings: Settings, me: str) -> Iterator[IssuedCommand]:
    """Finds the commands in comments and reviews. One that was edited holds none but `cancel`."""
    for comment in thread.comments:
        if not may_command(comment.author, comment.body, settings):
            continue
        for index, line in enumerate(command_lines(comment.body, [*settings.handles, me])):
            if comment.editor is None:
                yield IssuedCommand(thread.number, comment, index, line.command, comment.at, line.digest)
            elif isinstance(line.command, Cancel):
                yield IssuedCommand(
                    thread.number, comment, index, line.command, _cancelled_at(comment, thread), line.digest
                )


def _cancelled_at(edited: Comment, thread: Thread) -> datetime:
    """Dates a `cancel` from the edit, which may have put it there, unless it had ended a request before that."""
    acted = [
        answer.at
        for answer, found in record.records(thread, "end")
        if found.command != found.ends and (found.command or "").startswith(key_prefix(edited))
    ]
    return min([changed_at(edited), *acted])


def find_command(key: str, thread: Thread, settings: Settings, me: str) -> IssuedCommand | None:
    """Finds a command again. Gives None once it has been edited or deleted."""
    if key.startswith(_UNASKED):
        return unasked(thread, datetime.fromtimestamp(int(key.removeprefix(_UNASKED)), UTC))
    return next((issued for issued in commands_on(thread, settings, me) if issued.key == key), None)


def is_answered(issued: IssuedCommand, thread: Thread) -> bool:
    return issued.comment.marked or any(each.command == issued.key for _, each in record.records(thread))


def waiting(pull: Pull, settings: Settings, me: str) -> Request | tuple[str, Ended] | None:
    """The newest recorded request, if no reply has ended it. One that was withdrawn comes as its key and why."""
    comment, newest = [(None, None), *record.records(pull, "request")][-1]
    if comment is None or newest is None or newest.command is None:
        return None
    if any(each.ends == newest.command for _, each in record.records(pull)):
        return None
    label = settings.labels.merging
    # The label goes on before the record is written, so its absence always means that it was taken off.
    removals = [
        event
        for event in pull.events_of(EventKind.UNLABELED, label=label)
        if event.at > comment.at or (event.at == comment.at and not pull.has_label(label))
    ]
    if any(same_person(event.actor, me) for event in removals):
        return None  # the bot ended it, and its reply was deleted
    if removals or not pull.has_label(label):
        return newest.command, _label_removed(removals[0].actor if removals else "Someone", settings)
    issued = find_command(newest.command, pull, settings, me)
    if issued is None or not isinstance(issued.command, Merge):
        return newest.command, Ended("The command was edited or deleted.", on_purpose=True)
    return Request(issued, issued.command, newest.pins, newest.waived, newest.restack, comment.at, newest.ready_at)


def _label_removed(by: str, settings: Settings) -> Ended:
    return Ended(f"{code(by)} removed the label {code(settings.labels.merging)}.", on_purpose=True)


def record_lost(pull: Pull, settings: Settings, me: str) -> tuple[str, Ended] | None:
    """The bot's own label with no record since: the `Merge started` comment is gone, and the request with it."""
    added = pull.events_of(EventKind.LABELED, label=settings.labels.merging)[-1:]
    if not pull.has_label(settings.labels.merging) or not added or not same_person(added[0].actor, me):
        return None
    asked = [issued for issued in commands_on(pull, settings, me) if isinstance(issued.command, Merge)]
    if any(each.ends and comment.at >= added[0].at for comment, each in record.records(pull)):
        return None
    if not asked and settings.landing.lists(pull.author):  # a run died before its record; the next starts anew
        return None
    why = Ended("My `Merge started` comment, or the command, was edited or deleted.", on_purpose=True)
    return asked[-1].key if asked else "unknown", why


def pins_of(stack: Stack) -> dict[int, Pin]:
    return {
        change.pull.number: Pin(
            head=change.pull.head,
            base=change.pull.base_branch,
            fork_point=None if change.pull.base_branch == stack.trunk else change.fork_point,
        )
        for change in stack.changes
    }


def may_cancel(login: str, pull: Pull, role_of: RoleOf) -> bool:
    return same_person(login, pull.author) or role_of(login) >= Role.WRITE


def withdrawn(request: Request, pulls: Sequence[Pull], settings: Settings, me: str, role_of: RoleOf) -> Ended | None:
    """What a person did, since the command, to stop it. With no command, it counts whenever they did it."""
    for pull in pulls:
        for issued in commands_on(pull, settings, me):
            if (
                isinstance(issued.command, Cancel)
                and (request.is_unasked or issued.follows(request.issued))
                and may_cancel(issued.by, pull, role_of)
            ):
                return Ended(f"{code(issued.by)} cancelled it on #{pull.number}.", on_purpose=True)
        removals = pull.events_of(EventKind.UNLABELED, label=settings.labels.merging)
        for event in removals if pull.number == request.issued.number else ():
            if (request.is_unasked or event.at > request.issued.at) and not same_person(event.actor, me):
                return _label_removed(event.actor, settings)
        closed = [event for event in pull.events_of(EventKind.CLOSED) if event.at > request.issued.at]
        if closed or (request.recorded_at and not pull.is_open):
            return Ended(f"#{pull.number} was closed.", on_purpose=pull.number == request.issued.number)
    return None


def outdated(request: Request, stack: Stack) -> Ended | None:
    """How the stack differs from the one that the request covers."""
    now = pins_of(stack)
    for change in stack.changes:
        pull = change.pull
        pinned = now[pull.number] if request.pins is None else request.pins.get(pull.number)
        if pinned is None:
            return Ended(f"#{pull.number} joined the stack after the command.")
        forced = [event for event in pull.events_of(EventKind.FORCE_PUSHED) if event.at > request.issued.at]
        if pinned.head != pull.head or any(not request.restack or event.after != pinned.head for event in forced):
            return pushed_since(pull)
        moves = [event for event in pull.events_of(*NEW_BASE) if event.at > request.issued.at]
        if request.restack:  # the bot's own rebase of a chain moves each base; the pin still holds where it ends up
            moves = [each for each in moves if each.kind is not EventKind.BASE_FORCE_PUSHED and not is_bot(each.actor)]
        if pinned != now[pull.number] or moves:
            return retargeted(pull)
        if any(each.revert and each.revert.committed_at > request.issued.at for each in change.reverted):
            return Ended(f"#{pull.number} was reverted after the command.")
    if gone := (request.pins or {}).keys() - now.keys() - set(stack.top.below):
        return Ended(f"#{min(gone)} left the stack after the command.")
    return None


def retargeted(pull: Pull) -> Ended:
    return Ended(f"#{pull.number} got a new base after the command.")


def pushed_since(pull: Pull) -> Ended:
    return Ended(f"#{pull.number} was pushed to after the command, which covers only the code that was there then.")
