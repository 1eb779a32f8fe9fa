"""Merge rules: one rule must cover the whole change, be approved, and have its checks."""

from collections.abc import Iterator

from mergebot.core.config import merge_rules
from mergebot.core.config.merge_rules import PATH, MergeRule
from mergebot.core.decision import Blocker, Effect, Kind
from mergebot.core.stack import Change
from mergebot.core.text import code, codes
from mergebot.gate import approvals, registry
from mergebot.gate.mandatory import mandatory_checks
from mergebot.gate.snapshot import Snapshot

_SHOWN = 5  # rules in a refusal


@registry.rule(unless_forced=False)
def a_rule_is_met(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if not snapshot.merge_rules:
        return
    covering = merge_rules.covering(snapshot.merge_rules, change.paths)
    given = [review.author for review in approvals.valid(change, snapshot)]
    approved = [rule for rule in covering if _is_approved(rule, given, snapshot)]
    if not covering:
        yield _not_covered(change, snapshot)
    elif not approved:
        yield _not_approved(change, snapshot, covering)
    elif not snapshot.forced:
        lacking = [list(mandatory_checks(rule, change, snapshot)) for rule in approved]
        yield from min(lacking, key=lambda found: (any(each.effect is Effect.REFUSE for each in found), len(found)))


def _is_approved(rule: MergeRule, given: list[str], snapshot: Snapshot) -> bool:
    if rule.admits_any_writer and any(map(snapshot.is_writer, given)):
        return True
    return not rule.approved_by or any(snapshot.is_among(login, rule.named) for login in given)


def _not_covered(change: Change, snapshot: Snapshot) -> Blocker:
    rule, left_out = merge_rules.closest(snapshot.merge_rules, change.paths)
    reason = f"No merge rule covers all of its files. The closest, {code(rule.name)}, leaves out {codes(left_out, 5)}."
    return Blocker(change.pull.number, reason, "Split it, or widen a rule.", PATH, details=(_who(rule),))


def _not_approved(change: Change, snapshot: Snapshot, covering: list[MergeRule]) -> Blocker:
    names = [name for rule in covering for name in rule.approved_by]
    details = [
        *map(_who, covering[:_SHOWN]),
        *approvals.empty_teams(names, snapshot),
        *approvals.void(change, snapshot),
    ]
    reason = "It needs an approval from someone, other than its author, whom a merge rule for its files names."
    return Blocker(
        change.pull.number, reason, "Ask one of them for a review.", PATH, details=tuple(details), kind=Kind.APPROVAL
    )


def _who(rule: MergeRule) -> str:
    if not rule.approved_by:
        return f"The rule {code(rule.name)} needs no approval."
    who = [codes(rule.named, 20)] if rule.named else []
    if rule.admits_any_writer:
        who.append("any writer")
    return f"The rule {code(rule.name)} can be approved by {' or '.join(who)}."
