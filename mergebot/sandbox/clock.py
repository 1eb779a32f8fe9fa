"""The sandbox's clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    """Runs like the real one, and can be moved forward or held."""

    def __init__(self) -> None:
        self._offset = 0.0
        self._held: float | None = None

    def now(self) -> int:
        return int(self._held or time.time() + self._offset)

    def advance(self, seconds: float) -> None:
        self._offset += seconds

    @contextmanager
    def held(self, at: int | None = None) -> Iterator[None]:
        """Everything inside happens in one second: this one, or `at`."""
        self._held = at or self.now()
        try:
            yield
        finally:
            self._held = None
