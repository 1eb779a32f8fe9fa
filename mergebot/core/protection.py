"""What a branch's rulesets and classic protection ask for, taken together."""

from dataclasses import dataclass
from typing import Literal

import regex

from mergebot.core.model import Job, Run

MERGE_METHODS = frozenset({"merge", "squash", "rebase"})


@dataclass(frozen=True)
class RequiredCheck:
    name: str
    app_id: int | None = None  # the App that must report it

    def names(self, job: Job) -> bool:
        return job.short_name.casefold() == self.name.casefold()

    def is_met_by(self, run: Run, job: Job, status_app: int | None = None) -> bool:
        return self.names(job) and self.app_id in (None, run.app_id or status_app)


@dataclass(frozen=True)
class CommitPattern:
    part: Literal["message", "author's email", "committer's email"]
    operator: str  # starts_with, ends_with, contains or regex
    pattern: str
    negate: bool = False

    def allows(self, text: str) -> bool:
        """False too for a pattern that cannot be run."""
        word = regex.escape(self.pattern)
        forms = {"starts_with": rf"\A{word}", "ends_with": rf"{word}\Z", "contains": word, "regex": self.pattern}
        try:
            return bool(regex.search(forms[self.operator.lower()], text, timeout=1)) != self.negate
        except (KeyError, regex.error, TimeoutError):
            return False


@dataclass(frozen=True, kw_only=True)
class Protection:
    checks: tuple[RequiredCheck, ...] = ()
    needs_published_check: bool = False  # the bot's own, which `checks` then leaves out
    up_to_date: bool = False  # the checks must have run on top of the branch's tip
    pull_request_rule: bool = False  # a ruleset asks for pull requests
    approvals: int = 0
    one_more_for_copilot: bool = False  # on a pull request that Copilot opened
    dismiss_stale: bool = False
    last_push_approval: bool = False
    code_owners: bool = False
    resolved_conversations: bool = False
    signatures: bool = False
    merge_methods: frozenset[str] = MERGE_METHODS
    patterns: tuple[CommitPattern, ...] = ()
    unsupported: tuple[str, ...] = ()  # rules that the bot cannot check, by name
    unreadable: bool = False  # there is classic protection, and the token may not read it

    @property
    def requires_review(self) -> bool:
        """Protection that cannot be read may well require it."""
        return bool(self.approvals) or self.code_owners or self.last_push_approval or self.unreadable

    def __or__(self, other: "Protection") -> "Protection":
        """Where several rules apply, the strictest form of each holds."""
        merged = {}
        for key, mine in vars(self).items():
            theirs = getattr(other, key)
            if isinstance(mine, tuple):
                merged[key] = tuple(dict.fromkeys(mine + theirs))
            else:
                merged[key] = mine & theirs if isinstance(mine, frozenset) else max(mine, theirs)
        return Protection(**merged)  # type: ignore[arg-type]
