"""The gate: from a snapshot to every reason why the stack cannot land now."""

import importlib
import pkgutil
from dataclasses import replace
from datetime import timedelta

from mergebot.core.decision import Blocker, Effect
from mergebot.core.freezes import time_frozen
from mergebot.core.request import WAIT_FOR_PEOPLE
from mergebot.gate.registry import RULES, GateRule
from mergebot.gate.snapshot import Snapshot

_SHOWN_FIRST = ("basics", "approvals", "merge_rules", "protection", "owners")  # the order of the reasons in a refusal

# Every module here is loaded, so a rule in a new file cannot be left out.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def _place(rule: GateRule) -> tuple[int, str]:
    module = rule.check.__module__.rpartition(".")[2]
    return _SHOWN_FIRST.index(module) if module in _SHOWN_FIRST else len(_SHOWN_FIRST), module


def blockers(snapshot: Snapshot) -> tuple[Blocker, ...]:
    if snapshot.mistakes:
        remedy = "Correct the file on the default branch. Nothing merges until then."
        return (Blocker(None, "A rule file has a mistake.", remedy, details=snapshot.mistakes),)
    applied = [rule.check for rule in sorted(RULES, key=_place) if not (rule.unless_forced and snapshot.forced)]
    found = [blocker for change in snapshot.stack.changes for check in applied for blocker in check(change, snapshot)]
    if snapshot.options.when_ready and any(blocker.is_up_to_people for blocker in found):
        found = [_when_ready(blocker, snapshot) if blocker.is_up_to_people else blocker for blocker in found]
    elif _out_of_time(snapshot):
        found = [_timed_out(blocker, snapshot) if blocker.effect is Effect.WAIT else blocker for blocker in found]
    return tuple(dict.fromkeys(found))


def _when_ready(blocker: Blocker, snapshot: Snapshot) -> Blocker:
    """It waits, and does not hold as a freeze does, because the queue takes a held request to have passed the gate."""
    if snapshot.request and snapshot.now - snapshot.request.issued.at > WAIT_FOR_PEOPLE:
        return replace(blocker, reason=f"{blocker.reason} I waited {WAIT_FOR_PEOPLE.days} days.")
    return replace(blocker, effect=Effect.WAIT)


def _out_of_time(snapshot: Snapshot) -> bool:
    start = snapshot.request.timed_from if snapshot.request else None
    if start is None:
        return False
    if snapshot.tests_candidate:  # checks that started while it queued get their full time
        runs = [run for each in snapshot.runs.values() for run in each]
        times = [*(run.created_at for run in runs), *(job.started_at for run in runs for job in run.jobs)]
        start = max([start, *filter(None, times)])
    frozen = timedelta() if snapshot.forced else time_frozen(snapshot.freezes, start, snapshot.now)
    return snapshot.now - start - frozen > snapshot.settings.checks.patience


def _timed_out(blocker: Blocker, snapshot: Snapshot) -> Blocker:
    return replace(
        blocker,
        reason=f"{blocker.reason} I waited {snapshot.settings.checks.timeout}.",
        remedy=blocker.remedy or "Get it to finish, then ask again.",
        setting="checks.timeout",
        effect=Effect.REFUSE,
    )
