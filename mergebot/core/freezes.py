"""Freezes: issues with the label `merge blocking` that a writer stands behind."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from mergebot.core.commands.grammar import Label
from mergebot.core.model import Event, EventKind, is_bot
from mergebot.core.request import IssuedCommand

LABEL = "merge blocking"


@dataclass(frozen=True)
class Issue:
    """An issue that has the label, or had it."""

    number: int
    title: str
    events: tuple[Event, ...]  # its closing and reopening, and that label's coming and going; oldest first

    @property
    def labellers(self) -> list[str]:
        return [event.actor for event in self.events if event.kind is EventKind.LABELED]


@dataclass(frozen=True)
class Freeze:
    number: int
    title: str
    start: datetime
    end: datetime | None = None  # None while it lasts


def credited(issue: Issue, commands: Sequence[IssuedCommand], is_writer: Callable[[str], bool]) -> Issue:
    """A label that the bot added at a writer's command is that writer's. Each command counts once."""
    asked = [
        issued
        for issued in commands
        if isinstance(issued.command, Label)
        and LABEL in " ".join(word.text for word in issued.command.words).casefold()
        and is_writer(issued.by)
    ]
    events = []
    for event in issue.events:
        if event.kind is EventKind.LABELED and is_bot(event.actor) and asked and asked[0].at <= event.at:
            event = replace(event, actor=asked[0].by)
            asked = [issued for issued in asked if issued.at > event.at]
        events.append(event)
    return replace(issue, events=tuple(events))


def of(issue: Issue, is_writer: Callable[[str], bool]) -> Iterator[Freeze]:
    """A label from an issue template shows as given by the issue's author, so a stranger cannot freeze that way."""
    labelled, is_open, start = False, True, None
    for event in issue.events:
        if event.kind in (EventKind.CLOSED, EventKind.REOPENED):
            is_open = event.kind is EventKind.REOPENED
        else:
            labelled = event.kind is EventKind.LABELED and (labelled or is_writer(event.actor))
        if labelled and is_open:
            start = start or event.at
        elif start:
            yield Freeze(issue.number, issue.title, start, event.at)
            start = None
    if start:
        yield Freeze(issue.number, issue.title, start)


def time_frozen(freezes: Iterable[Freeze], start: datetime, now: datetime) -> timedelta:
    """Between `start` and `now`. Freezes that overlap count once."""
    total, reached = timedelta(), start
    for freeze in sorted(freezes, key=lambda each: each.start):
        end = min(freeze.end or now, now)
        total += max(end - max(freeze.start, reached), timedelta())
        reached = max(reached, end)
    return total
