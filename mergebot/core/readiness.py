"""What people have done to a pull request that a `merge -w` may be waiting for."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from mergebot.core import progress
from mergebot.core.model import Pull, ReviewState


@dataclass(frozen=True)
class Readiness:
    number: int
    head: str
    base_branch: str
    is_open: bool
    is_draft: bool
    labels: tuple[str, ...]
    reviews: tuple[tuple[datetime, ReviewState], ...]


def of(pull: Pull) -> Readiness:
    reviews = tuple((review.at, review.state) for review in pull.reviews)
    return Readiness(pull.number, pull.head, pull.base_branch, pull.is_open, pull.is_draft, pull.labels, reviews)


def digest(stack: Iterable[Readiness]) -> str:
    """Changes with any of it, but for a review that only comments. Like `progress`, it only ever saves work."""
    return progress.digest(
        (
            (pull.number, pull.head, pull.base_branch, pull.is_open, pull.is_draft),
            sorted(pull.labels),
            sorted(f"{at.timestamp()} {state}" for at, state in pull.reviews if state is not ReviewState.COMMENTED),
        )
        for pull in stack
    )
