"""What the sandbox's GitHub holds. Times are whole seconds since the epoch, on the sandbox's clock."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol, TypeVar

from mergebot.sandbox.clock import Clock
from mergebot.sandbox.objects import Objects, Signature

Json = dict[str, Any]
N = TypeVar("N", bound="Node")
ROLES = ("none", "read", "triage", "write", "maintain", "admin")
_ids = itertools.count(5_000_000_000)  # past 2^32, like GitHub's


class Refusal(Exception):
    """An error that GitHub itself would give."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Unsupported(Exception):
    """A request that the sandbox does not model, or that GitHub would always reject."""


def iso(time: int | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0


@dataclass(eq=False, repr=False)
class Node:
    id: int = field(default_factory=_ids.__next__, kw_only=True)

    @property
    def node_id(self) -> str:
        return f"{type(self).__name__}_{self.id}"


@dataclass(eq=False)
class Account(Node):
    login: str
    kind: str = "User"  # or Bot, Organization
    teams: dict[str, list[Account]] = field(default_factory=dict, repr=False)
    email: str | None = None  # the public address on its profile

    @property
    def name(self) -> str:
        return self.login.capitalize() if self.kind == "User" else self.login

    def signature(self, time: int) -> Signature:
        return Signature(self.name, f"{self.login}@example.com", time)


@dataclass(eq=False)
class App(Node):
    slug: str
    bot: Account
    permissions: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class Installation(Node):
    owner: Account
    repos: list[Repo] = field(default_factory=list)


class Host(Protocol):
    """What the things here need of the `Hub` that holds them."""

    url: str
    clock: Clock
    app: App
    quota: int
    mutations_at_once: int | None
    apps: dict[str, App]
    accounts: dict[str, Account]
    repos: dict[str, Repo]
    nodes: dict[str, Node]

    def keep(self, node: N) -> N: ...

    def find(self, kind: type[N], id: int | str) -> N: ...

    def account(self, login: str, kind: str = "User") -> Account: ...

    def app_named(self, slug: str) -> App: ...

    def repo(self, full_name: str, viewer: Viewer | None) -> Repo: ...

    def emit(self, name: str, repo: Repo, sender: Account, /, **payload: object) -> None: ...


@dataclass(frozen=True)
class Viewer:
    """Whom a token stands for."""

    hub: Host
    account: Account
    installation: Installation | None = None
    expires_at: int | None = None

    def has(self, role: str, repo: Repo) -> bool:
        mine = "write" if self.installation and repo in self.installation.repos else repo.role(self.account)
        return ROLES.index(mine) >= ROLES.index(role)

    def need(self, role: str, repo: Repo) -> None:
        if not self.has(role, repo):
            raise Refusal(403, f"{self.account.login} does not have the correct permissions on {repo.full_name}")

    def need_permission(self, permission: str) -> None:
        if self.installation and permission not in self.hub.app.permissions:
            raise Refusal(403, "Resource not accessible by integration")


@dataclass(eq=False)
class Label(Node):
    name: str
    color: str = "ededed"
    description: str = ""


@dataclass(eq=False)
class Reaction(Node):
    user: Account
    content: str
    created_at: int


@dataclass(eq=False, repr=False)
class Text(Node):
    """Anything with an author and a body that can be edited and reacted to."""

    author: Account
    body: str
    created_at: int
    edits: list[tuple[Account, int]] = field(default_factory=list, kw_only=True)
    reactions: list[Reaction] = field(default_factory=list, kw_only=True)

    @property
    def changed_at(self) -> int:
        return self.edits[-1][1] if self.edits else self.created_at


@dataclass(eq=False)
class Comment(Text):
    issue: Issue

    @property
    def url(self) -> str:
        return f"{self.issue.url}#issuecomment-{self.id}"


@dataclass(eq=False)
class Review(Text):
    issue: Pull
    state: str
    commit: str

    @property
    def url(self) -> str:
        return f"{self.issue.url}#pullrequestreview-{self.id}"


@dataclass(eq=False)
class Thread(Node):
    path: str
    resolved: bool = False


@dataclass(eq=False)
class TimelineEvent(Node):
    kind: str  # its GraphQL type
    actor: Account
    created_at: int
    fields: Json


@dataclass(eq=False, repr=False)
class Issue(Text):
    repo: Repo
    number: int
    title: str
    updated_at: int
    state: str = "OPEN"
    closed_at: int | None = None
    locked: bool = False
    lock_reason: str | None = None
    labels: list[Label] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    timeline: list[TimelineEvent] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"#{self.number}"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/{'pull' if isinstance(self, Pull) else 'issues'}/{self.number}"

    @property
    def label_names(self) -> set[str]:
        return {label.name for label in self.labels}


@dataclass(eq=False, repr=False, kw_only=True)
class Pull(Issue):
    head_repo: Repo
    head_ref: str
    head: str
    base_ref: str
    base: str  # like GitHub's, it does not follow the base branch until the pull request itself changes
    draft: bool = False
    maintainer_can_modify: bool = True
    github_stack: int | None = None
    mergeable_at: int = 0  # until then, GitHub is still working out whether it can be merged
    merge_commit: str | None = None
    merged_by: Account | None = None
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)


@dataclass(eq=False)
class Job(Node):
    suite: Suite
    name: str
    attempt: int
    started_at: int
    completed_at: int | None = None
    conclusion: str | None = None
    log: str | bytes | None = field(default=None, repr=False)  # None has expired; outside Actions, the output text
    steps: dict[str, str] = field(default_factory=dict)  # name: conclusion
    annotations: list[tuple[str, str]] = field(default_factory=list)  # the path and message of each failure
    external_id: str | None = None  # set on a check that came through the API
    output: dict[str, str] = field(default_factory=dict)  # its title and summary

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def url(self) -> str:
        return f"{self.suite.url}/job/{self.id}"


@dataclass(eq=False, repr=False)
class Suite(Node):
    """A check suite and, if `workflow` is set, its Actions run."""

    repo: Repo
    app: App
    sha: str
    branch: str | None
    event: str
    workflow: str | None
    created_at: int
    updated_at: int
    run_id: int = field(default_factory=_ids.__next__)
    path: str = ""
    number: int = 1
    attempt: int = 1
    head_repo: Repo | None = None  # that of the pull request that it ran for
    stopped: str | None = None  # the conclusion of a run that never had jobs, such as startup_failure
    more_to_come: bool = False  # jobs that wait for others have no check run yet
    jobs: list[Job] = field(default_factory=list)

    @property
    def latest(self) -> list[Job]:
        return list({job.name: job for job in self.jobs}.values())

    @property
    def conclusion(self) -> str | None:
        results = {job.conclusion for job in self.latest if not (self.workflow and job.external_id)}
        if self.stopped or not results or None in results or self.more_to_come:
            return self.stopped
        if results & {"failure", "timed_out"}:
            return "failure"
        return "cancelled" if "cancelled" in results else "skipped" if results == {"skipped"} else "success"

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress" if self.jobs else "queued"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/actions/runs/{self.run_id}"


@dataclass(eq=False)
class Status(Node):
    context: str
    state: str
    description: str
    creator: Account
    created_at: int
    target_url: str | None = None


@dataclass(eq=False)
class Activity(Node):
    kind: str
    ref: str
    before: str
    after: str
    actor: Account
    created_at: int


@dataclass(eq=False)
class Protection(Node):
    """A ruleset or classic protection. It is reported, not enforced: the bot is assumed to have a bypass."""

    pattern: str
    classic: bool = False
    checks: tuple[str, ...] = ()
    checks_app: int | None = None  # the id of the App that must report them
    strict: bool = False
    approvals: int | None = None
    dismiss_stale: bool = False
    code_owners: bool = False
    last_push_approval: bool = False
    resolved_threads: bool = False
    other_rules: tuple[str, ...] = ()  # GraphQL's names, such as REQUIRED_SIGNATURES
    patterns: dict[str, Json] = field(default_factory=dict)  # operator, pattern and negate, by the name of the rule
    newer: Json = field(default_factory=dict)  # parameters of the pull request rule that are served by REST alone
    unnamed_rules: tuple[str, ...] = ()  # REST's names, such as repository_delete; GraphQL says UNKNOWN
    name: str = "Protect trunk"
    enforcement: str = "ACTIVE"


@dataclass(eq=False, repr=False)
class Repo(Node):
    hub: Host
    owner: Account
    name: str
    path: Path
    objects: Objects
    default_branch: str = "main"
    private: bool = False
    anonymous_git: bool = False  # in private mode, it can be cloned with no account
    parent: Repo | None = None
    allow_squash: bool = True
    closing_keywords: bool = False  # whether "Fixes #1" or "resolved: URL" on the default branch closes it
    rejected_branches: set[str] = field(default_factory=set)  # globs; a push to one gets GH013
    roles: dict[Account, str] = field(default_factory=dict)
    refs: dict[str, str] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)  # by lower-case name
    issues: dict[int, Issue] = field(default_factory=dict)
    suites: dict[str, list[Suite]] = field(default_factory=dict)  # by commit
    statuses: dict[str, dict[str, Status]] = field(default_factory=dict)  # by commit and context
    workflow_ids: dict[str, int] = field(default_factory=dict)  # by path
    disabled_workflows: set[str] = field(default_factory=set)  # their paths
    runs: dict[int, Suite] = field(default_factory=dict)  # by run id
    activity: list[Activity] = field(default_factory=list)
    protections: list[Protection] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.hub.url}/{self.full_name}"

    @property
    def pulls(self) -> list[Pull]:
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    def role(self, account: Account) -> str:
        return self.roles.get(account, "none" if self.private else "read")

    def tip(self, branch: str) -> str:
        return self.refs[f"refs/heads/{branch}"]

    def has_branch(self, branch: str) -> bool:
        return f"refs/heads/{branch}" in self.refs

    def rejects(self, ref: str) -> bool:
        return any(fnmatchcase(ref, f"refs/heads/{pattern}") for pattern in self.rejected_branches)

    def protecting(self, branch: str, *, classic: bool) -> list[Protection]:
        return [rule for rule in self.protections if rule.classic == classic and fnmatchcase(branch, rule.pattern)]

    def resolve(self, expression: str) -> str | None:
        """The id that `main`, `HEAD~2`, `refs/pull/1/head:README.md` and the like stand for."""
        name = expression.partition(":")[0].partition("~")[0].partition("^")[0]
        branch = self.default_branch if name == "HEAD" else name
        known = (self.refs.get(prefix + branch) for prefix in ("", "refs/", "refs/tags/", "refs/heads/"))
        return self.objects.find(next(filter(None, known), name) + expression[len(name) :])


@dataclass(frozen=True)
class GitObject:
    repo: Repo
    sha: str


@dataclass(frozen=True)
class Ref:
    repo: Repo
    name: str  # in full
    prefix: str = ""  # the part that its listing leaves out
