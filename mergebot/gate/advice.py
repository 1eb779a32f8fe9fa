"""Beside GitHub's own button: what holds for the bot's merges when it only advises, or publishes a required check."""

from collections.abc import Iterator

from mergebot.core.decision import Blocker, Verdict
from mergebot.core.model import Role
from mergebot.core.published import ADVICE_ONLY, NAME
from mergebot.core.stack import Change
from mergebot.core.text import code
from mergebot.gate import registry
from mergebot.gate.protection import SETTING
from mergebot.gate.snapshot import Snapshot


@registry.rule(unless_forced=False)
def may_land(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if snapshot.settings.landing.method == "none":
        yield Blocker(None, ADVICE_ONLY, "Merge with GitHub's button.")


@registry.rule(unless_forced=False)
def published_check_is_not_skipped(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """The gate's own rules stand in for that check, so to skip them is to skip a required check."""
    request = snapshot.request
    if not request or not snapshot.protection.needs_published_check:
        return
    skips_it = snapshot.forced or any(each.verdict is Verdict.WAIVED for each in snapshot.jobs_of(change))
    if skips_it and snapshot.role(request.issued.by) < Role.MAINTAIN:
        reason = f"{code(snapshot.stack.trunk)} requires {code(NAME)}, and skipping it takes the maintain role."
        yield Blocker(change.pull.number, reason, "Get CI to pass, or ask a maintainer.", SETTING)
