"""The checks that a merge rule names."""

from collections.abc import Iterator

from mergebot.core.config.merge_rules import PATH, MergeRule
from mergebot.core.decision import Blocker, Effect
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, link
from mergebot.gate import candidate
from mergebot.gate.snapshot import Snapshot


def mandatory_checks(rule: MergeRule, change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """A job that failed or is running holds the merge anyway. This adds what is absent, and what may not be excused."""
    number, parts, jobs = change.pull.number, rule.mandatory_checks_name, snapshot.jobs_of(change)
    there = [each.job.name for each in jobs] + [
        f"{flow} / {job}" for flow, job in candidate.deferred_jobs(change, snapshot)
    ]
    if missing := [part for part in parts if not any(part in name for name in there)]:
        reason = f"The rule {code(rule.name)} needs a job whose name holds {codes(missing)}, and there is none yet."
        yield Blocker(number, reason, "If none is coming, start CI or correct the rule.", PATH, Effect.WAIT)
    for each in jobs:
        mandatory = any(part in each.job.name for part in parts)
        name = link(code(each.job.name), each.job.url)
        if each.excused and not rule.ignore_flaky_failures and (mandatory or not parts):
            reason = f"{name} failed, and the rule {code(rule.name)} excuses no failure."
            yield Blocker(number, reason, "Re-run it, or rebase once trunk passes it.", "ignore_flaky_failures")
        elif mandatory and each.skipped_for_a_failure:
            reason = f"{name} was skipped in a run where another job failed, and the rule {code(rule.name)} needs it."
            yield Blocker(number, reason, "Rebase once trunk passes that job.", PATH)
