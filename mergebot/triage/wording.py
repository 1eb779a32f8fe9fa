"""Tells from its words whether a line names what failed."""

import re
from collections.abc import Sequence

_FILE = re.compile(r"\w\.[a-z]{1,5}\b|\w/\w")
_ALARM = re.compile(r"(?i)error|fail")


def names_a_failure(lines: Sequence[str], *, narrowed: bool) -> bool:
    """Says whether these lines tell one failure from another. `narrowed` says that a passing run lacks them."""
    return any(_FILE.search(text) and (narrowed or _ALARM.search(text)) for text in lines)
