"""Trunk's results as the planner sees them: for each job and commit, what each run of it showed. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from mergebot.triage.baselines import WholeJob


class ResultState(Enum):
    RUNNING = auto()
    DONE = auto()  # it passed or failed
    LOST = auto()  # it was cancelled, or its runner failed, so another run may give a result
    NOT_RUN = auto()  # it was skipped, or its probe started nothing, so another run would give none


class Again(Enum):
    """Whether GitHub would run a job again."""

    NOW = auto()
    LATER = auto()  # once the rest of its run is over
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class Result:
    """One run of one job, with all its shards, on one commit."""

    state: ResultState
    signatures: frozenset[str] = frozenset()
    carried: frozenset[str] = frozenset()  # those of shards that did not run again this time
    got_through: bool = True  # it ran every test, and its log was read whole
    started_at: datetime | None = None
    oldest_shard_at: datetime | None = None  # its start, which is earlier if it did not run again this time
    finished_at: datetime | None = None
    again: Again = Again.NOW
    is_extra: bool = False  # a re-run or a probe
    urls: Mapping[str, str] = field(default_factory=dict, compare=False)  # of the log, by signature, and "" for any

    def shows(self, signature: str) -> bool:
        return signature in self.signatures

    def clears(self, signature: str) -> bool:
        """A run that was cut short says nothing about a test that it did not fail."""
        is_whole = self.state is ResultState.DONE and self.got_through
        return is_whole and signature not in self.signatures and signature not in self.carried


@dataclass(frozen=True, kw_only=True)
class JobHistory:
    job: WholeJob
    results: Mapping[str, Sequence[Result]]  # by commit, oldest first
    tests: Mapping[str, str] = field(default_factory=dict)  # the test behind each signature that has one
    can_probe: bool = True  # its workflow runs on the branches of probes
    reruns_collide: bool = False  # trunk's runs share a concurrency group, so a re-run could cancel the newest

    def on(self, sha: str) -> Sequence[Result]:
        return self.results.get(sha, ())

    def last_word(self, sha: str, signature: str) -> bool | None:
        """Says whether the commit's newest result that knows of the signature shows it. None if no result does."""
        for result in reversed(self.on(sha)):
            if result.shows(signature) or result.clears(signature):
                return result.shows(signature)
        return None


@dataclass(frozen=True, kw_only=True)
class TrunkHistory:
    commits: Sequence[str]  # first parents, newest first
    jobs: Sequence[JobHistory]
    flaky_tests: frozenset[str] = frozenset()  # those that an issue names
