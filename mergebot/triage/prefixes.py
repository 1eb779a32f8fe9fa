"""Sees through what a launcher puts before each line of the tools that it runs."""

import re
from collections import defaultdict
from collections.abc import Sequence

from mergebot.triage.output import Row

_PREFIX = re.compile(
    r"(?P<compose>[A-Za-z][\w.-]*[-_]\d+) +\|(?: |$)"
    r"|(?P<turbo>(?://|@?[a-z][\w./-]*):[a-z][\w-]*(?::[a-z][\w-]*)*):(?: |$)"
    r"|(?P<pnpm>(?:[\w.-]+/)+[\w-]+ [a-z][\w:-]*):(?: |$)"
    r"|\[(?P<concurrently>\d)\](?: |$)"
    r"|(?P<buildkit>#\d+)(?: \d+\.\d+)?(?: |$)"
)
_PIP_STARTS = re.compile(r"( *)╰─> \[\d+ lines of output\]$")


def split(text: str) -> tuple[str, str]:
    """Splits a line into the name in its prefix, if it has one, and the tool's own text."""
    found = _PREFIX.match(text)
    return (found[found.lastindex or 0], text[found.end() :]) if found else ("", text)


def label(name: str) -> str:
    """Gives what a prefix adds to a signature. BuildKit numbers its steps anew on each run."""
    return f"{name}: " if name and not name.startswith("#") else ""


def any_in(rows: Sequence[Row]) -> bool:
    return any(_PREFIX.match(text) or text.endswith(" lines of output]") for _, text in rows)


def streams(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Sorts interleaved lines by their prefixes, and takes those off. Lines without one come last."""
    found: dict[str, list[Row]] = defaultdict(list)
    indent = 0  # pip indents the output of a build
    for number, whole in rows:
        name, text = split(whole)
        if indent and text.strip() == "[end of output]":
            indent = 0
        found[name].append((number, text.removeprefix(" " * indent)))
        if started := _PIP_STARTS.match(text):
            indent = len(started[1]) + 4
    return dict(sorted(found.items(), key=lambda stream: not stream[0]))
