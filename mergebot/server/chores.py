"""Work that each server repeats for as long as it runs. `scheduler` says why these are not DBOS's schedules."""

import logging
import threading
from collections.abc import Callable

import sqlalchemy as sa

from mergebot.server import database

log = logging.getLogger(__name__)
_PAUSE_AFTER_FAILURE = 2  # seconds, at least


def repeat(name: str, seconds: float, chore: Callable[[], None], until: threading.Event) -> None:
    """Runs the chore in a thread of its own: now, and again `seconds` after each run, whatever it raises."""

    def loop() -> None:
        pause = 0.0
        while not until.wait(pause):
            try:
                chore()
                pause = seconds
            except Exception as error:
                pause = max(seconds, _PAUSE_AFTER_FAILURE)
                if isinstance(error, sa.exc.DBAPIError):
                    log.error("The database is not answering: %s", database.error_text(error))
                elif not until.is_set():
                    log.exception("%s failed.", name)

    threading.Thread(target=loop, name=name, daemon=True).start()
