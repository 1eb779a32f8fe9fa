"""The one object that comments, `explain` and the pages all show."""

from collections.abc import Iterable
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
            case Verdict.BROKEN_TRUNK:
                return JobEffect.EXCUSED
            case Verdict.UNSTABLE | Verdict.WAIVED:
                return JobEffect.IGNORED
            case Verdict.FLAKY | Verdict.INFRA | Verdict.UNTESTED | Verdict.NEW | Verdict.UNKNOWN:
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
    retry: bool = False  # it blocks, but a waiting request has a re-run left
    excuse: str = ""  # why a flaky or untested job is excused all the same
    prevention: str = ""  # what would keep trunk's failure from leaving it untested next time
    lacks_log: bool = False
    awaited_baseline: str | None = None  # the trunk commit whose run of the job it waits for
    sums_up: bool = False  # it is a summary job, with the verdict of a job that it needs
    skipped_for_a_failure: bool = False  # it passes only because it is not required

    @property
    def effect(self) -> JobEffect:
        if self.excuse and self.verdict in (Verdict.FLAKY, Verdict.UNTESTED):
            return JobEffect.EXCUSED
        return self.verdict.effect

    @property
    def failures(self) -> tuple[str, ...]:
        """Gives the signatures that matter most: those that are not explained, if there are any."""
        return self.unexplained or self.signatures

    @property
    def excused(self) -> bool:
        return self.effect is JobEffect.EXCUSED

    @property
    def blocks(self) -> bool:
        return self.effect is JobEffect.BLOCKS


def alike(jobs: Iterable[JobVerdict]) -> list[list[JobVerdict]]:
    """Groups the jobs that share a cause, so that a reply needs one line for each group."""
    groups: dict[object, list[JobVerdict]] = {}
    for job in jobs:
        groups.setdefault((job.verdict, job.why, job.remedy, job.excuse, *sorted(job.failures)), []).append(job)
    return list(groups.values())


@dataclass(frozen=True)
class DeferredCheck:
    """A check that policy requires, and that a candidate must report because the pull request cannot."""

    name: str  # a part of a job's name
    excusable: bool = True


@dataclass(frozen=True)
class CandidateNeeds:
    """What a candidate must show for one stack."""

    required: tuple[str, ...]  # those globs of `checks.required` that can have a job there
    workflows: frozenset[str]  # the paths of those that must run
    with_path_filter: frozenset[str]  # those of them that a shorter candidate may have run instead
    checks: tuple[DeferredCheck, ...]
    a_check: bool  # False if the workflows' path filters leave out the whole stack


class Effect(StrEnum):
    REFUSE = "refuse"
    WAIT = "wait"  # until checks.timeout; under `merge -w`, 14 days for what is up to people
    HOLD = "hold"  # for as long as it takes: a freeze, the queue


class Kind(StrEnum):
    """What a blocker lacks. A person can supply each of the named ones with no push, so `merge -w` waits for them."""

    APPROVAL = "approval"
    LABEL = "label"
    DRAFT = "draft"
    CONVERSATION = "conversation"
    OTHER = "other"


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
    cause: str | None = None  # set if several pull requests can share it and word `reason` differently
    kind: Kind = Kind.OTHER

    @property
    def is_up_to_people(self) -> bool:
        return self.kind is not Kind.OTHER


@dataclass(frozen=True)
class Decision:
    pull: Pull  # the commanded one
    stack: Stack | None = None  # None if it could not be found
    blockers: tuple[Blocker, ...] = ()
    jobs: tuple[JobVerdict, ...] = ()
    built: tuple[Built, ...] = ()
    squash: bool = False  # it lands through GitHub's squash merge
    queued: bool = False  # once the gate passes, it is tested on a candidate
    candidate: CandidateNeeds | None = None  # what that must show
    notes: tuple[str, ...] = ()  # Markdown lines for the status comment
    landing: Landing | None = None  # set if trunk already holds the commanded pull request

    @property
    def awaits_people(self) -> bool:
        """Whether it lacks an approval, a label or the like. Nothing that needs an approved stack may start then."""
        return any(blocker.is_up_to_people for blocker in self.blockers)

    @property
    def outcome(self) -> Outcome:
        if any(blocker.effect is Effect.REFUSE for blocker in self.blockers):
            return Outcome.REFUSE
        return Outcome.WAIT if self.blockers else Outcome.LAND
