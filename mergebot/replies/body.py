"""Puts a comment together from its text and its record."""

from mergebot.core.record import Record

MAX_COMMENT = 65_536


_CUT = "\n\n…and more than fits in a comment. `mergebot explain` shows it all."


def body(text: str, record: Record) -> str:
    """A comment that ends in its record, and that GitHub will accept."""
    line = record.line()
    room = MAX_COMMENT - len(line) - len(_CUT) - 2
    if len(text) > room:
        text = text[:room].rpartition("\n")[0] + _CUT  # whole lines only, so that no code span is left open
    return f"{text.rstrip()}\n\n{line}"
