"""What a change's history holds against it. `flows/stacks/own_change.py` finds these."""

from collections.abc import Iterator

from mergebot.core.decision import Blocker
from mergebot.core.stack import Change
from mergebot.gate import registry
from mergebot.gate.snapshot import Snapshot


@registry.rule(unless_forced=False)
def sound_history(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    for flaw in change.flaws:
        yield Blocker(change.pull.number, flaw.reason, flaw.remedy)
