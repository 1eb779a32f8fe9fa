"""Merge rules: one rule must cover the whole change, be approved, and have its checks."""

from collections.abc import Iterator

from mergebot.core import merge_rules
from mergebot.core.decision import Blocker, Effect, Owed
from mergebot.core.gate import approvals, checks, registry
from mergebot.core.merge_rules import PATH, MergeRule
from mergebot.core.snapshot import Snapshot
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, link

_SHOWN = 5  # rules in a refusal


@registry.rule(unless_forced=False)
def a_rule_is_met(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if not snapshot.merge_rules:
        return
    covering = merge_rules.covering(snapshot.merge_rules, change.paths)
    given = [review.author for review in approvals.valid(change, snapshot)]
    approved = [
        rule
        for rule in covering
        if not rule.approved_by or any(snapshot.is_among(login, rule.approved_by) for login in given)
    ]
    if not covering:
        yield _not_covered(change, snapshot)
    elif not approved:
        yield _not_approved(change, snapshot, covering)
    elif not snapshot.forced:
        lacking = [list(_mandatory_checks(rule, change, snapshot)) for rule in approved]
        yield from min(lacking, key=lambda found: (any(each.effect is Effect.REFUSE for each in found), len(found)))


def owed(change: Change, snapshot: Snapshot) -> Iterator[Owed]:
    """What trunk's protection and the merge rules require, and leave to the candidate."""
    stood_in = [f"{flow} / {job}" for flow, job in checks.stood_in(change, snapshot)]
    wanted = [Owed(check.name) for check in snapshot.protection.checks]
    for rule in merge_rules.covering(snapshot.merge_rules, change.paths) if stood_in and snapshot.merge_rules else ():
        wanted += [Owed(part, rule.ignore_flaky_failures) for part in rule.mandatory_checks_name]
    for each in wanted:
        reported = any(each.name in job.job.name for job in snapshot.jobs_of(change))
        if not reported and any(
            each.name.partition(" (")[0] in name or name.partition(" / ")[2] in each.name for name in stood_in
        ):
            yield each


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
    return Blocker(change.pull.number, reason, "Ask one of them for a review.", PATH, details=tuple(details))


def _who(rule: MergeRule) -> str:
    if not rule.approved_by:
        return f"The rule {code(rule.name)} needs no approval."
    return f"The rule {code(rule.name)} can be approved by {codes(rule.approved_by, 20)}."


def _mandatory_checks(rule: MergeRule, change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """A job that failed or is running holds the merge anyway. This adds what is absent, and what may not be excused."""
    number, parts, jobs = change.pull.number, rule.mandatory_checks_name, snapshot.jobs_of(change)
    there = [each.job.name for each in jobs] + [f"{flow} / {job}" for flow, job in checks.stood_in(change, snapshot)]
    if missing := [part for part in parts if not any(part in name for name in there)]:
        reason = f"The rule {code(rule.name)} needs a job whose name holds {codes(missing)}, and there is none yet."
        yield Blocker(number, reason, "If none is coming, start CI or correct the rule.", PATH, Effect.WAIT)
    for each in jobs:
        mandatory = any(part in each.job.name for part in parts)
        name = link(code(each.job.name), each.job.url)
        if each.excused and not rule.ignore_flaky_failures and (mandatory or not parts):
            reason = f"{name} failed, and the rule {code(rule.name)} excuses no failure."
            yield Blocker(number, reason, "Re-run it, or rebase once trunk passes it.", "ignore_flaky_failures")
        elif mandatory and checks.skipped_for_a_failure(each):
            reason = f"{name} was skipped in a run where another job failed, and the rule {code(rule.name)} needs it."
            yield Blocker(number, reason, "Rebase once trunk passes that job.", PATH)
