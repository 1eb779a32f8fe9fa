"""Turns a stream of bytes into blocks of clean lines, with some of the text around each line in reach."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

BLOCK = 1 << 20
REACH = 1 << 18  # how far a format can look before and after a line, in bytes
MAX_LINE = 4096  # what is read of one line, in bytes
MAX_COMPARED = 1 << 16  # the rest of a longer line is compared by a checksum, up to here

# Actions starts each page of a long log with a byte-order mark of its own.
_STAMP = re.compile(rb"\n(?:\xef\xbb\xbf|)\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d++Z(?: |(?=\n))")
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B|)")
_ANNOTATION = re.compile(r"##\[(?:error|warning)\]")
_STEP_ENDS = ("##[error]Process completed with exit code", "##[error]The operation was canceled", "Post job cleanup.")


@dataclass(slots=True)
class Line:
    text: str  # without time stamp, colours, or the mark that a problem matcher puts before it
    number: int
    annotated: bool  # it had the mark `##[error]`
    buffer: bytes
    start: int
    overran: bool = False  # a format looked for the end of its report, and that is out of reach

    @classmethod
    def at(cls, buffer: bytes, start: int, number: int) -> "Line":
        text = decoded(buffer[start : buffer.find(b"\n", start)])
        if text.startswith("##["):
            return cls(_unmarked(text), number, text.startswith("##[error]"), buffer, start)
        return cls(text, number, False, buffer, start)

    def after(self) -> Iterator[str]:
        """The next lines of this step, as far as they are in reach."""
        start = self.buffer.find(b"\n", self.start) + 1
        limit = start + REACH
        while (end := self.buffer.find(b"\n", start, limit)) >= 0:
            text = decoded(self.buffer[start:end])
            if text.startswith(_STEP_ENDS):
                return
            yield _unmarked(text) if text.startswith("##[") else text
            start = end + 1
        self.overran = len(self.buffer) >= limit

    def before(self) -> Iterator[str]:
        """The lines before this one, nearest first, as far as they are in reach."""
        end = self.start - 1
        limit = max(0, end - REACH)
        while (newline := self.buffer.rfind(b"\n", limit, end)) >= 0:
            yield _unmarked(decoded(self.buffer[newline + 1 : end]))
            end = newline


def decoded(line: bytes) -> str:
    if len(line) <= MAX_LINE:
        return line.decode(errors="replace").rstrip()
    return f"{line[:MAX_LINE].decode(errors='replace')}... {zlib.crc32(line[MAX_LINE:MAX_COMPARED])}"


def _unmarked(text: str) -> str:
    return text[mark.end() :] if (mark := _ANNOTATION.match(text)) else text


def windows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Yields `(buffer, start, end)`: the lines to read now are `buffer[start:end]`, and a newline precedes them."""
    buffer, start = b"\n", 1
    for block in _blocks(chunks):
        buffer += memoryview(_clean(block))[1:]
        end = buffer.rfind(b"\n", 0, max(0, len(buffer) - REACH)) + 1
        if end > start:
            yield buffer, start, end
            kept = max(0, end - REACH - 1)
            buffer, start = buffer[kept:], end - kept
    yield buffer, start, len(buffer)


def _clean(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _STAMP.sub(b"\n", _ESCAPE.sub(b"", block) if b"\x1b" in block else block)


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines between two newlines. The middle of a line that outgrows a block is dropped as it arrives."""
    pending = bytearray(b"\n")
    first = True
    for chunk in chunks:
        for offset in range(0, len(chunk), BLOCK):
            pending += memoryview(chunk)[offset : offset + BLOCK]
            if first and len(pending) > 3:
                pending[1:4], first = pending[1:4].removeprefix(b"\xef\xbb\xbf"), False
            if len(pending) < BLOCK:
                continue
            if end := pending.rfind(b"\n"):
                yield bytes(memoryview(pending)[: end + 1])
                del pending[:end]
            else:
                del pending[REACH:]
    yield bytes(pending if pending.endswith(b"\n") else pending + b"\n")
