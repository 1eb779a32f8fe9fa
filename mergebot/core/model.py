"""What GitHub says about a repository, frozen at one moment."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum


class Role(IntEnum):
    NONE = 0
    READ = 1
    TRIAGE = 2
    WRITE = 3
    MAINTAIN = 4
    ADMIN = 5


def is_bot(login: str) -> bool:
    return login.endswith("[bot]")


@dataclass(frozen=True)
class Repo:
    owner: str
    name: str
    server: str = "https://github.com"
    former: frozenset[str] = field(default=frozenset(), compare=False)  # names it had, in lower case

    def is_named(self, name: str) -> bool:
        return name.lower() in (str(self).lower(), *self.former)

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.server}/{self}"

    def pull_url(self, number: int) -> str:
        return f"{self.url}/pull/{number}"

    def commit_url(self, sha: str) -> str:
        return f"{self.url}/commit/{sha}"


@dataclass(frozen=True)
class Comment:
    """A comment, or the body of a review."""

    id: int
    node_id: str
    author: str  # a bot's login ends in [bot]
    body: str
    at: datetime
    url: str
    editor: str | None = None  # who edited it last
    mine: bool = False  # the token's owner wrote it
    marked: bool = False  # the token's owner gave it the reaction that means "answered"
    in_review: bool = False


class ReviewState(StrEnum):
    APPROVED = "APPROVED"
    CHANGES_REQUESTED = "CHANGES_REQUESTED"
    COMMENTED = "COMMENTED"
    DISMISSED = "DISMISSED"


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    state: ReviewState
    at: datetime
    commit: str | None  # as GitHub shows it, which may be newer than what was reviewed
    can_push: bool = False


class EventKind(StrEnum):
    LABELED = "LabeledEvent"
    UNLABELED = "UnlabeledEvent"
    CLOSED = "ClosedEvent"
    REOPENED = "ReopenedEvent"
    FORCE_PUSHED = "HeadRefForcePushedEvent"
    BASE_CHANGED = "BaseRefChangedEvent"
    BASE_FORCE_PUSHED = "BaseRefForcePushedEvent"
    BASE_FOLLOWED = "AutomaticBaseChangeSucceededEvent"
    READY = "ReadyForReviewEvent"


NEW_BASE = (EventKind.BASE_CHANGED, EventKind.BASE_FORCE_PUSHED, EventKind.BASE_FOLLOWED)


@dataclass(frozen=True)
class Event:
    kind: EventKind
    actor: str
    at: datetime
    label: str | None = None
    before: str | None = None  # the heads around a force-push
    after: str | None = None
    old_base: str | None = None  # the branches around a change of base
    new_base: str | None = None


@dataclass(frozen=True, kw_only=True)
class Thread:
    """An issue, or the part of a pull request that is like one."""

    node_id: str
    number: int
    title: str
    body: str
    author: str
    url: str
    created_at: datetime
    is_open: bool
    locked: bool = False
    labels: tuple[str, ...] = ()
    comments: tuple[Comment, ...] = ()  # oldest first
    events: tuple[Event, ...] = ()

    def has_label(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.labels)

    def events_of(self, *kinds: EventKind, label: str | None = None) -> list[Event]:
        wanted = label and label.casefold()
        return [e for e in self.events if e.kind in kinds and wanted in (None, (e.label or "").casefold())]


@dataclass(frozen=True, kw_only=True)
class Pull(Thread):
    head: str
    head_branch: str
    head_repo: str | None  # owner/name; None once a fork is deleted
    base: str  # the base branch's tip, or the last that GitHub saw if the branch is gone
    base_branch: str
    from_fork: bool = False
    maintainer_can_modify: bool = False
    is_draft: bool = False
    merge_commit: str | None = None  # set once GitHub shows it as merged
    first_commit_by: str | None = None  # the login behind its first commit
    reviews: tuple[Review, ...] = ()


@dataclass(frozen=True)
class Push:
    """A branch moved, by GitHub's clock."""

    branch: str
    before: str
    after: str
    at: datetime
    actor: str


class State(StrEnum):
    """Where a job or a run stands."""

    PENDING = "pending"
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    CANCELLED = "cancelled"
    NEEDS_APPROVAL = "needs approval"
    NOT_STARTED = "could not start"


@dataclass(frozen=True)
class Job:
    """A job of a workflow, another App's check, or a commit status."""

    id: str
    short_name: str  # the name that branch protection uses
    state: State
    workflow: str | None = None
    url: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    output: str = ""  # stands in for the log outside Actions
    node_id: str | None = None  # a commit status has no annotations or steps to ask for

    @property
    def name(self) -> str:
        return f"{self.workflow} / {self.short_name}" if self.workflow else self.short_name


@dataclass(frozen=True)
class Run:
    """A workflow run or another App's check suite. A commit's statuses make one run with no App."""

    id: int
    state: State
    jobs: tuple[Job, ...] = ()
    created_at: datetime | None = None
    app: str | None = None
    app_id: int | None = None
    workflow: str | None = None
    workflow_id: int | None = None
    path: str | None = None
    event: str | None = None
    attempt: int = 1
    url: str | None = None
    retried: tuple[Job, ...] = ()  # the jobs of earlier attempts; read for trunk commits only

    @property
    def is_over(self) -> bool:
        return self.state is not State.PENDING


@dataclass(frozen=True)
class Suite:
    """A run as its commit lists it. Its jobs take another request."""

    node_id: str | None  # None for a commit's statuses, which come whole
    outline: Run  # without jobs, so it must never be judged
    changed_at: datetime
    knows_attempt: bool = False  # another App's suite does not, nor does an old Enterprise Server

    @property
    def may_be_a_retry(self) -> bool:
        return not self.knows_attempt or self.outline.attempt > 1
