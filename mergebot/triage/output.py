"""Keeps what a step printed, within a limit, until it is known whether the step failed."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mergebot.triage.lines import decoded

MAX_KEPT = 16 << 20  # bytes

Span = tuple[int, int]  # a first and a last line
Row = tuple[int, str]  # a line's number and text


@dataclass(frozen=True)
class _Piece:
    first: int
    last: int
    text: bytes
    in_run: bool  # a format is reading all of it


class Output:
    def __init__(self) -> None:
        self._pieces: list[_Piece] = []
        self._size = 0

    def keep(self, first: int, last: int, text: bytes, *, in_run: bool) -> None:
        """Adds whole lines. Past the limit, the middle of a test run goes first, and then the oldest lines."""
        self._pieces.append(_Piece(first, last, text, in_run))
        self._size += len(text)
        while self._size > MAX_KEPT:
            oldest = next((at for at, piece in enumerate(self._pieces) if piece.in_run), 0)
            self._size -= len(self._pieces.pop(oldest).text)

    def clear(self) -> None:
        self._pieces, self._size = [], 0

    def rows(self, spans: Sequence[Span], limit: int) -> list[Row]:
        """Gives the last `limit` lines in these sorted spans, as far as they are kept."""
        rows: list[Row] = []
        for piece in reversed(self._pieces):
            lines: list[bytes] = []
            for first, last in reversed(spans):
                if first > piece.last or last < piece.first:
                    continue
                lines = lines or piece.text.split(b"\n")
                numbers = range(min(last, piece.last), max(first, piece.first) - 1, -1)[: limit - len(rows)]
                rows += [(number, decoded(lines[number - piece.first])) for number in numbers]
                if len(rows) == limit:
                    return rows[::-1]
        return rows[::-1]


def gaps(whole: Span, covered: Iterable[Span]) -> list[Span]:
    """Gives the parts of `whole` that are outside every span of `covered`, in order."""
    found = []
    start, end = whole
    for first, last in sorted(covered):
        if start < first and start <= end:
            found.append((start, min(first - 1, end)))
        start = max(start, last + 1)
    return [*found, (start, end)] if start <= end else found


def size(spans: Iterable[Span]) -> int:
    return sum(last - first + 1 for first, last in spans)


def holds(spans: Sequence[Span], number: int) -> bool:
    """Says whether a line is in one of these sorted spans."""
    at = bisect_left(spans, (number + 1,))
    return at > 0 and number <= spans[at - 1][1]
