"""Sees through what a launcher puts before each line of the tools that it runs."""

import re

_PREFIX = re.compile(
    r"(?P<compose>[A-Za-z][\w.-]*[-_]\d+) +\|(?: |$)"
    r"|(?P<turbo>(?://|@?[a-z][\w./-]*):[a-z][\w-]*(?::[a-z][\w-]*)*):(?: |$)"
    r"|(?P<pnpm>(?:[\w.-]+/)+[\w-]+ [a-z][\w:-]*):(?: |$)"
    r"|\[(?P<concurrently>\d)\](?: |$)"
    r"|(?P<buildkit>#\d+)(?: \d+\.\d+)?(?: |$)"
)


def split(text: str) -> tuple[str, str]:
    """Splits a line into the name in its prefix, if it has one, and the tool's own text."""
    found = _PREFIX.match(text)
    return (found[found.lastindex or 0], text[found.end() :]) if found else ("", text)


def label(name: str) -> str:
    """Gives what a prefix adds to a signature. BuildKit numbers its steps anew on each run."""
    return f"{name}: " if name and not name.startswith("#") else ""
