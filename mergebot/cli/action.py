"""`mergebot action`."""

import gc
import logging
import os
import sys


def action() -> None:
    """Handle the event of a GitHub Actions run, catch up, and exit."""
    # Each of these saves about a tenth of the start-up. httpx does without its own command line, which loads rich.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    gc.disable()  # importing makes many objects and no garbage
    from mergebot.action import run

    gc.freeze()
    gc.enable()

    # The prefix keeps people's text from starting a line, where the runner would take "::" for a command.
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("mergebot: %(message)s"))
    handler.addFilter(_defuse)
    logger = logging.getLogger("mergebot")
    logger.handlers, logger.level = [handler], logging.INFO
    run(os.environ)


def _defuse(record: logging.LogRecord) -> bool:
    """The runner obeys its older `##[command]` form anywhere in a line."""
    record.msg, record.args = record.getMessage().replace("##[", "## ["), ()
    return True
