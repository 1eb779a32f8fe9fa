"""How soon an event is acted on. Checks report by the hundred, and only the last one can let a merge land."""

from collections import OrderedDict
from dataclasses import dataclass
from enum import Enum, auto

from mergebot.server.deliveries import CheckEvent, Progress

_SHORTEST_WAIT = 0.05  # seconds; GitHub sends the events of one action together
_LONGEST_WAIT = 600.0  # a sweep looks at waiting requests sooner than this
_UNHURRIED_WAIT = 2.0  # the first wait for news that cannot end a request
_GROWTH = 4
_MOST_REMEMBERED = 10_000


class Awaited(Enum):
    """What is left of the checks that a head's last evaluation saw running."""

    NONE = auto()  # none was running before this event
    SOME = auto()
    JUST_ENDED = auto()  # the last of them has just ended


@dataclass
class _Wait:
    events: int = 0
    length: float = 0
    end: float = 0


class Pace:
    """Each wait for one head is longer than the last, so evaluations grow with the logarithm of the time CI takes.

    Use it from one thread. Forgetting, as at a restart, only costs some early evaluations.
    """

    def __init__(self) -> None:
        self._waits: OrderedDict[tuple[str, bool], _Wait] = OrderedDict()  # by head, and whether a check failed

    def due(self, now: float, check: CheckEvent | None, awaited: Awaited) -> float:
        """Returns the time at which to act on an event. `check` is None if it is not about checks."""
        if check is None or awaited is Awaited.JUST_ENDED:
            return now + _SHORTEST_WAIT
        if awaited is Awaited.NONE and check.progress is Progress.SUITE_OVER:
            return now + _SHORTEST_WAIT
        failed = check.progress is Progress.FAILED  # it may end a request, so it does not wait behind the passes
        wait = self._waits.pop((check.head, failed), None)
        if wait is None or now - wait.end > 2 * _LONGEST_WAIT:
            wait = _Wait()
        self._waits[check.head, failed] = wait
        if len(self._waits) > _MOST_REMEMBERED:
            self._waits.popitem(last=False)
        wait.events += 1
        if wait.end <= now:
            shortest = _UNHURRIED_WAIT if awaited is Awaited.SOME and not failed else _SHORTEST_WAIT
            # With nothing awaited any event may be the last, so only a real crowd of them earns a long wait.
            longest = _LONGEST_WAIT if awaited is Awaited.SOME else min(_LONGEST_WAIT, _SHORTEST_WAIT * wait.events**2)
            wait.length = min(max(wait.length * _GROWTH, shortest), longest)
            wait.end = now + wait.length
        return wait.end
