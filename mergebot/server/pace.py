"""How soon a check event is acted on, where nothing shows whether it is the last of many."""

from collections import OrderedDict
from dataclasses import dataclass

from mergebot.server.deliveries import CheckEvent, Progress

SHORTEST_WAIT = 0.05  # seconds; GitHub sends the events of one action together
_LONGEST_WAIT = 600.0  # a sweep looks at waiting requests sooner than this
UNHURRIED_WAIT = 2.0  # for news that cannot end a request
_GROWTH = 4
_MOST_REMEMBERED = 10_000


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
        self._waits: OrderedDict[tuple[str, Progress], _Wait] = OrderedDict()  # a failure waits behind no passes

    def has_failed(self, head: str) -> bool:
        """Whether a failure there has been given a time."""
        return (head, Progress.FAILED) in self._waits

    def due(self, now: float, check: CheckEvent) -> float:
        """Returns the time at which to act on the event."""
        if check.progress is Progress.SUITE_OVER:
            return now + SHORTEST_WAIT
        wait = self._waits.pop((check.head, check.progress), None)
        if wait is None or now - wait.end > 2 * _LONGEST_WAIT:
            wait = _Wait()
        self._waits[check.head, check.progress] = wait
        if len(self._waits) > _MOST_REMEMBERED:
            self._waits.popitem(last=False)
        wait.events += 1
        if wait.end <= now:
            shortest = UNHURRIED_WAIT if check.progress is Progress.STARTED else SHORTEST_WAIT
            # Any event may be the last, so only a real crowd of them earns a long wait.
            longest = min(_LONGEST_WAIT, SHORTEST_WAIT * wait.events**2)
            wait.length = max(min(wait.length * _GROWTH, longest), shortest)
            wait.end = now + wait.length
        return wait.end
