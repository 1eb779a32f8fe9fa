"""What the bot's issues about trunk hold in their records: one for each breakage, and one for each flaky test."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum

from pydantic import AwareDatetime, BaseModel, ConfigDict

BROKEN_LABEL, FLAKY_LABEL, NO_AUTOREVERT_LABEL = "broken trunk", "flaky", "no autorevert"


class Finding(StrEnum):
    SEARCHING = "searching"
    CULPRIT = "culprit"
    OUTSIDE = "outside"  # a commit that had passed fails now too, so the cause is not in the repository
    UNCLEAR = "unclear"  # no run that the bot can start would tell more


class BreakageNote(BaseModel):
    """It spares reading old logs again. No revert rests on it."""

    model_config = ConfigDict(frozen=True)

    jobs: list[str]
    workflow_ids: dict[str, int | None] = {}  # by job
    marks: list[str]  # of the signatures
    suspects: list[str] = []  # oldest first
    parent: str | None = None
    first_seen: AwareDatetime | None = None
    finding: Finding = Finding.SEARCHING
    is_over: bool = False

    def covers(self, job: str, signatures: Iterable[str]) -> bool:
        return job in self.jobs and self.has_any_of(signatures)

    def has_any_of(self, signatures: Iterable[str]) -> bool:
        return not set(self.marks).isdisjoint(map(signature_mark, signatures))


class Flake(BaseModel):
    """A test failed, and then passed on the same commit."""

    model_config = ConfigDict(frozen=True)

    sha: str
    job: str
    url: str  # of the failed job's log
    at: AwareDatetime


class FlakyNote(BaseModel):
    model_config = ConfigDict(frozen=True)

    test: str
    count: int
    flakes: list[Flake]  # the latest ones, oldest first


def signature_mark(signature: str) -> str:
    """Short, so that hundreds fit in an issue."""
    return hashlib.sha256(signature.encode(errors="replace")).hexdigest()[:10]
