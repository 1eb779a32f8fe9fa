"""Code owners, where trunk's protection requires their approval."""

from collections.abc import Iterator

from mergebot.core.config.codeowners import Owners
from mergebot.core.decision import Blocker, Kind
from mergebot.core.stack import Change
from mergebot.core.text import codes
from mergebot.gate import approvals, registry
from mergebot.gate.snapshot import Snapshot

_BY_EMAIL = (
    "An email address counts for the account whose public profile shows it. For a private one, write `@name` instead."
)


@registry.rule(unless_forced=False)
def owners_approve(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    given = [review.author for review in approvals.from_writers(change, snapshot)]
    details = []
    for owners, paths in snapshot.owners.get(change.pull.number, {}).items():
        if not any(_is_owner(login, owners, snapshot) for login in given):
            details += [f"{codes(paths, 3)}: {codes(owners)}.", *approvals.empty_teams(owners, snapshot)]
            if any("@" in owner for owner in owners):
                details.append(_BY_EMAIL)
    if details:
        reason = (
            "These files need an approval from one of their code owners, who has write access and is not the author."
        )
        shown = list(dict.fromkeys(details))[:20] + list(approvals.void(change, snapshot))
        yield Blocker(
            change.pull.number, reason, "Ask them for a review.", "CODEOWNERS", details=tuple(shown), kind=Kind.APPROVAL
        )


def _is_owner(login: str, owners: Owners, snapshot: Snapshot) -> bool:
    addresses = snapshot.emails.get(login.lower(), frozenset())
    return snapshot.is_among(login, owners) or not addresses.isdisjoint(map(str.lower, owners))
