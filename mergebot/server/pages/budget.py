"""How much of the API quota the pages may spend: a REST request counts one, and a GraphQL query its points."""

import math
import threading
from time import monotonic

_SAVED = 0.25  # of an hour's allowance


class Budget:
    """Refills evenly. A read that has begun may run into debt, which the next one has to wait out."""

    def __init__(self, hourly: float) -> None:
        self._hourly = hourly
        self._left, self._at = hourly * _SAVED, monotonic()
        self._lock = threading.Lock()

    def charge(self, cost: int) -> None:
        self._after(cost)

    @property
    def is_spent(self) -> bool:
        return self._after(0) < 1

    @property
    def has_plenty(self) -> bool:
        return self.rest_after(1) == 0

    def rest_after(self, cost: int) -> float:
        """Gives the seconds that a page which cost this much must last.

        That is none while half of the savings are left, and grows without limit as they run out. So pages that stay
        open settle at the pace of the refill, and leave something for a page that nobody has asked for yet.
        """
        left = self._after(0)
        if left <= 0:
            return math.inf
        scarcity = max(0, self._hourly * _SAVED - 2 * left) / left
        return scarcity * cost / self._hourly * 3600

    def _after(self, cost: int) -> float:
        with self._lock:
            now = monotonic()
            self._left = min(self._left + (now - self._at) / 3600 * self._hourly, self._hourly * _SAVED) - cost
            self._at = now
            return self._left
