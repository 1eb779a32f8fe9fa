"""The one object that comments, `explain` and the pages all show."""

from dataclasses import dataclass
from enum import StrEnum
from typing import assert_never

from mergebot.core.model import Job, Pull, Run
from mergebot.core.stack import Built, Landing, Stack


class Outcome(StrEnum):
    LAND = "land"
    WAIT = "wait"
    REFUSE = "refuse"


class JobEffect(StrEnum):
    """What a job's verdict does to a merge."""

    PASSES = "passes"
    WAITS = "waits"
    EXCUSED = "excused"
    IGNORED = "ignored"
    BLOCKS = "blocks"


class Verdict(StrEnum):
    PASSED = "passed"
    PENDING = "pending"
    BROKEN_TRUNK = "broken_trunk"
    FLAKY = "flaky"
    UNSTABLE = "unstable"
    WAIVED = "waived"
    INFRA = "infra"
    UNTESTED = "untested"
    NEW = "new"
    UNKNOWN = "unknown"

    @property
    def effect(self) -> JobEffect:
        """A verdict that is missing here fails mypy, and raises where it would otherwise let a merge through."""
        match self:
            case Verdict.PASSED:
                return JobEffect.PASSES
            case Verdict.PENDING:
                return JobEffect.WAITS
            case Verdict.BROKEN_TRUNK | Verdict.FLAKY:
                return JobEffect.EXCUSED
            case Verdict.UNSTABLE | Verdict.WAIVED:
                return JobEffect.IGNORED
            case Verdict.INFRA | Verdict.UNTESTED | Verdict.NEW | Verdict.UNKNOWN:
                return JobEffect.BLOCKS
            case _:
                assert_never(self)


@dataclass(frozen=True)
class Evidence:
    """A trunk job or an issue that a verdict rests on."""

    title: str  # Markdown
    url: str | None
    signatures: tuple[str, ...] = ()


@dataclass(frozen=True)
class JobVerdict:
    pull: int
    job: Job
    run: Run
    verdict: Verdict
    why: str = ""  # Markdown, like `remedy`
    remedy: str = ""
    signatures: tuple[str, ...] = ()
    unexplained: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    retry: bool = False  # an infrastructure failure with a re-run left

    @property
    def effect(self) -> JobEffect:
        return self.verdict.effect

    @property
    def excused(self) -> bool:
        return self.effect is JobEffect.EXCUSED

    @property
    def blocks(self) -> bool:
        return self.effect is JobEffect.BLOCKS


@dataclass(frozen=True)
class Owed:
    """A check that policy requires, and that a candidate must report because the pull request cannot."""

    name: str  # a part of a job's name
    excusable: bool = True


class Effect(StrEnum):
    REFUSE = "refuse"
    WAIT = "wait"  # until checks.timeout
    HOLD = "hold"  # for as long as it takes: a freeze, the queue


@dataclass(frozen=True)
class Blocker:
    """Texts are Markdown; anything that a person or a tool wrote goes through `text.code` first."""

    pull: int | None
    reason: str
    remedy: str = ""
    setting: str | None = None
    effect: Effect = Effect.REFUSE
    details: tuple[str, ...] = ()
    about_job: bool = False  # the status comment shows it under the job's verdict instead


@dataclass(frozen=True)
class Decision:
    pull: Pull  # the commanded one
    stack: Stack | None = None  # None if it could not be found
    blockers: tuple[Blocker, ...] = ()
    jobs: tuple[JobVerdict, ...] = ()
    built: tuple[Built, ...] = ()
    squash: bool = False  # it lands through GitHub's squash merge
    queued: bool = False  # once the gate passes, it is tested on a candidate
    stand_ins: tuple[str, ...] = ()  # workflow files that cannot run on the stack, so the candidate must run them
    owed: tuple[Owed, ...] = ()
    notes: tuple[str, ...] = ()  # Markdown lines for the status comment
    landing: Landing | None = None  # set if trunk already holds the commanded pull request

    @property
    def outcome(self) -> Outcome:
        if any(blocker.effect is Effect.REFUSE for blocker in self.blockers):
            return Outcome.REFUSE
        return Outcome.WAIT if self.blockers else Outcome.LAND
