"""The bases that a pull request has had, and when, as its events show."""

from dataclasses import dataclass
from datetime import datetime

from mergebot.core.model import EventKind, Pull


@dataclass(frozen=True)
class Tenure:
    """The time for which a pull request had one base."""

    branch: str
    since: datetime
    until: datetime | None  # None for the base that it has now


def tenures(pull: Pull) -> list[Tenure]:
    """Lists its bases, oldest first."""
    found, since = [], pull.created_at
    for event in pull.events_of(EventKind.BASE_CHANGED, EventKind.BASE_FOLLOWED):
        if event.old_base:
            found.append(Tenure(event.old_base, since, event.at))
        since = event.at
    return [*found, Tenure(pull.base_branch, since, None)]


def base_at(pull: Pull, at: datetime) -> str:
    """Gives its base at a moment. A change in that same second counts as later."""
    return next(tenure.branch for tenure in tenures(pull) if tenure.until is None or at <= tenure.until)


def was_open(pull: Pull, at: datetime) -> bool:
    """Says whether it was open during any part of that second."""
    is_open = pull.created_at <= at
    for event in pull.events_of(EventKind.CLOSED, EventKind.REOPENED):
        if event.kind is EventKind.REOPENED and event.at <= at:
            is_open = True
        elif event.kind is EventKind.CLOSED and event.at < at:
            is_open = False
    return is_open
