"""Gives up on a job that hangs, so that its repository's other work can go on.

Python cannot stop a thread. But every request, git's too, asks for the token, so a job can be cut off from GitHub
there, and asking for it is a sign of life. A write that is already under way may still arrive, as after a time-out.
"""

import contextvars
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from mergebot.errors import Unavailable

T = TypeVar("T")
PATIENCE = 60.0  # seconds of silence, while a command waits behind the job
LONGEST_SILENCE = 900.0  # otherwise; the first fetch of a large repository takes minutes
_LOOK_EVERY = 3.0  # seconds


class Watchdog:
    """For one job."""

    def __init__(self, token: Callable[[], str]) -> None:
        self._token, self._heard_at, self.is_over = token, time.monotonic(), False

    def token(self) -> str:
        if self.is_over:
            raise Unavailable("This job was given up, and another does its work.", retry_after=math.inf)
        self._heard_at = time.monotonic()
        return self._token()

    def run(self, work: Callable[[], T], holds_up_a_command: Callable[[], bool]) -> T:
        """Raises Unavailable if it gives up."""
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=[attempt], name="job", daemon=True).start()
        try:
            while not wait([outcome], _LOOK_EVERY).done:
                silence = time.monotonic() - self._heard_at
                if silence > LONGEST_SILENCE or (silence > PATIENCE and holds_up_a_command()):
                    raise Unavailable(f"The job has hung for {silence:.0f} s. It will run again after the other work.")
        finally:
            self.is_over = True
        return outcome.result()
