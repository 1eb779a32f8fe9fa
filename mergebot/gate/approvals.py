"""Whose reviews stand, and whether they are enough."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from mergebot.core.config import merge_rules
from mergebot.core.decision import Blocker, Kind
from mergebot.core.model import EventKind, Pull, Review, ReviewState
from mergebot.core.request import same_person
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, count
from mergebot.gate import registry
from mergebot.gate.snapshot import Snapshot


def standing(pull: Pull, state: ReviewState) -> list[Review]:
    """Each reviewer's last word, if it is `state`. A review that only comments leaves the one before it standing."""
    last = {review.author.lower(): review for review in pull.reviews if review.state is not ReviewState.COMMENTED}
    return [review for review in last.values() if review.state is state and not same_person(review.author, pull.author)]


def needs_same_change(change: Change, snapshot: Snapshot) -> bool:
    always = snapshot.settings.approvals.same_change_only or snapshot.protection.dismiss_stale
    return always or not snapshot.is_writer(change.pull.author)


def reverted_at(change: Change, snapshot: Snapshot) -> datetime | None:
    """The commit's date can be earlier than its push, so the label that the bot added afterwards counts too."""
    reverts = [landing.revert.committed_at for landing in change.reverted if landing.revert]
    labelled = change.pull.events_of(EventKind.LABELED, label=snapshot.settings.labels.reverted)
    return max(reverts + [event.at for event in labelled]) if reverts else None


def why_void(review: Review, change: Change, snapshot: Snapshot) -> str | None:
    if (reverted := reverted_at(change, snapshot)) and review.at <= reverted:
        return "came before the revert"
    if needs_same_change(change, snapshot) and review.id not in snapshot.same_change:
        return "was for an earlier version of the change"
    if review.id in change.outdated_reviews:
        return "came before a new base altered the change"
    return None


def valid(change: Change, snapshot: Snapshot) -> list[Review]:
    """The approvals that still hold for this change, whoever gave them."""
    return [each for each in standing(change.pull, ReviewState.APPROVED) if not why_void(each, change, snapshot)]


def from_writers(change: Change, snapshot: Snapshot) -> list[Review]:
    return [review for review in valid(change, snapshot) if snapshot.is_writer(review.author)]


def has_a_say(login: str, change: Change, snapshot: Snapshot) -> bool:
    """A writer has, and so has anyone whom a merge rule for this change names."""
    if snapshot.is_writer(login):
        return True
    rules = merge_rules.covering(snapshot.merge_rules, change.paths)
    return any(snapshot.is_among(login, rule.named) for rule in rules)


def approvers(change: Change, snapshot: Snapshot) -> list[str]:
    """Whose approval counts."""
    return sorted(each.author for each in valid(change, snapshot) if has_a_say(each.author, change, snapshot))


def void(change: Change, snapshot: Snapshot) -> Iterator[str]:
    """Why approvals that GitHub shows do not count."""
    for review in standing(change.pull, ReviewState.APPROVED):
        counts = has_a_say(review.author, change, snapshot)
        if why := why_void(review, change, snapshot) if counts else "carries no write access":
            yield f"The approval by {code(review.author)} {why}."


def empty_teams(names: Iterable[str], snapshot: Snapshot) -> Iterator[str]:
    for name in dict.fromkeys(names):
        if "/" in name and name.lower() not in snapshot.teams:
            yield f"I see nobody in {code(name)}. Check the name, and the App's organization permission Members: read."


@registry.rule(unless_forced=False)
def enough_approvals(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    needed, have = snapshot.settings.approvals.count, len(from_writers(change, snapshot))
    if have >= needed or snapshot.merge_rules:
        return
    details = void(change, snapshot)
    reason = f"It needs {count(needed, 'approval')} from a writer other than its author, and has {have}."
    yield Blocker(
        change.pull.number, reason, "Ask for a review.", "approvals.count", details=tuple(details), kind=Kind.APPROVAL
    )


@registry.rule(unless_forced=False)
def no_changes_requested(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    against = [each.author for each in standing(change.pull, ReviewState.CHANGES_REQUESTED)]
    if heard := [login for login in against if has_a_say(login, change, snapshot)]:
        remedy = "Get their approval, or have the review dismissed."
        yield Blocker(change.pull.number, f"{codes(heard)} requested changes.", remedy, kind=Kind.APPROVAL)
