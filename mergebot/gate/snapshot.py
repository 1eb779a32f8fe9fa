"""Everything that the gate looks at."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from mergebot.core.commands.grammar import Merge
from mergebot.core.config.codeowners import Owners
from mergebot.core.config.merge_rules import MergeRule
from mergebot.core.config.settings import Settings
from mergebot.core.decision import JobVerdict
from mergebot.core.freezes import Freeze
from mergebot.core.model import Repo, Role, Run
from mergebot.core.protection import Protection
from mergebot.core.request import Request, needs_candidate
from mergebot.core.stack import Change, Stack
from mergebot.gate.expected import ExpectedCi


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    repo: Repo
    now: datetime
    settings: Settings
    handle: str  # what remedies tell people to type after the @
    stack: Stack
    options: Merge = field(default_factory=Merge)
    request: Request | None = None  # None for a dry run
    roles: Mapping[str, Role] = field(default_factory=dict)  # by login in lower case
    runs: Mapping[int, tuple[Run, ...]] = field(default_factory=dict)  # those that count, by pull request
    ci: Mapping[int, ExpectedCi] = field(default_factory=dict)  # by pull request
    jobs: tuple[JobVerdict, ...] = ()
    same_change: frozenset[int] = frozenset()  # reviews of the very change that is there now
    landed_branches: frozenset[str] = frozenset()  # those of its former bases whose pull requests have landed
    merge_rules: tuple[MergeRule, ...] = ()
    mistakes: tuple[str, ...] = ()  # in a rule file; the policy below is then unread
    protection: Protection = field(default_factory=Protection)  # trunk's
    freezes: tuple[Freeze, ...] = ()
    # The rest is read only where a rule needs it.
    teams: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the reviewers in each, all in lower case
    owners: Mapping[int, Mapping[Owners, Sequence[str]]] = field(default_factory=dict)  # paths, by pull request
    emails: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by reviewer, all in lower case
    unresolved: Mapping[int, int] = field(default_factory=dict)  # conversations, by pull request
    last_pushers: Mapping[int, str | None] = field(default_factory=dict)
    status_apps: Mapping[str, int] = field(default_factory=dict)  # the App that set a status, by the job's id
    by_listed_authors: frozenset[int] = frozenset()  # pull requests that are wholly by one of `landing.authors`
    categories: tuple[str, ...] = ()  # the repository's release-notes labels
    actions_app: int | None = None  # the id of GitHub Actions

    def role(self, login: str) -> Role:
        return self.roles.get(login.lower(), Role.NONE)

    def is_writer(self, login: str) -> bool:
        return self.role(login) >= Role.WRITE

    def is_among(self, login: str, names: Iterable[str]) -> bool:
        """`names` are logins and teams."""
        who = login.lower()
        return any(who == name or who in self.teams.get(name, ()) for name in map(str.lower, names))

    @property
    def asked_by_writer(self) -> bool:
        """A bot in `bots` counts as one when it gives a command, though not when it approves."""
        by = self.request and self.request.issued.by
        return bool(by and (self.is_writer(by) or self.settings.trusts_bot(by)))

    def jobs_of(self, change: Change) -> list[JobVerdict]:
        return [each for each in self.jobs if each.pull == change.pull.number]

    @property
    def forced(self) -> bool:
        return self.options.force is not None

    @property
    def tests_candidate(self) -> bool:
        return needs_candidate(self.options, self.settings)
