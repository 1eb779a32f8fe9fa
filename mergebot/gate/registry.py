"""The list of the gate's rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mergebot.core.decision import Blocker
from mergebot.core.stack import Change
from mergebot.gate.snapshot import Snapshot

Check = Callable[[Change, Snapshot], Iterator[Blocker]]


@dataclass(frozen=True)
class GateRule:
    check: Check
    unless_forced: bool


RULES: list[GateRule] = []


def rule(*, unless_forced: bool) -> Callable[[Check], Check]:
    """Makes the gate call this function for each change of a stack. `unless_forced` lets `merge -f` skip it."""

    def register(check: Check) -> Check:
        RULES.append(GateRule(check, unless_forced))
        return check

    return register
