"""What happened to a pull request between the bot's last look and its landing. No push can rule that out."""

import re
from dataclasses import dataclass
from datetime import timedelta

from mergebot.core.model import EventKind, Pull, ReviewState
from mergebot.core.stack import Commit
from mergebot.gate.approvals import standing

# GitHub dates its own squash commit, so the bot's last look came before that date.
_BEFORE_A_SQUASH = timedelta(minutes=1)


@dataclass(frozen=True)
class LateChanges:
    new_base: str | None = None
    objectors: tuple[str, ...] = ()  # who requested changes
    withdrawn: tuple[str, ...] = ()  # whose approval is gone

    def __bool__(self) -> bool:
        return bool(self.new_base or self.objectors or self.withdrawn)


def between(seen: Pull, now: Pull) -> LateChanges:
    """Compares the read that the decision rested on with one from after the landing."""
    known = {review.id for review in seen.reviews}
    objectors = [review.author for review in standing(now, ReviewState.CHANGES_REQUESTED) if review.id not in known]
    approvers = [review.author for review in standing(seen, ReviewState.APPROVED)]
    new_base = now.base_branch if now.base_branch != seen.base_branch else None
    return LateChanges(new_base, tuple(objectors), _withdrawn(now, approvers, objectors))


def since(landing: Commit, now: Pull) -> LateChanges:
    """Works from the commit alone, for when the run that landed it is gone or was another system's."""
    start = landing.committed_at - (_BEFORE_A_SQUASH if now.merge_commit == landing.sha else timedelta())
    objectors = [review.author for review in standing(now, ReviewState.CHANGES_REQUESTED) if review.at >= start]
    named = re.findall(r"/([^/\s,]+)(?:,|$)", ",".join(re.findall(r"^Approved by: (.*)$", landing.message, re.M)))
    approvers = [review.author for review in now.reviews if review.author in named]
    moved = any(event.at >= start for event in now.events_of(EventKind.BASE_CHANGED))
    return LateChanges(now.base_branch if moved else None, tuple(objectors), _withdrawn(now, approvers, objectors))


def _withdrawn(now: Pull, approvers: list[str], objectors: list[str]) -> tuple[str, ...]:
    still = {review.author for review in standing(now, ReviewState.APPROVED)}
    return tuple(sorted(set(approvers) - still - set(objectors)))
