"""Turns a stream of bytes into blocks of clean lines, with some of the text around each line in reach."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

BLOCK = 1 << 20
REACH = 1 << 18  # how far a format can look before and after a line, in bytes
MAX_LINE = 4096  # what is read of one line, in bytes
MAX_COMPARED = 1 << 16  # the rest of a longer line is compared by a checksum, up to here

# The first branch is the usual stamp, for speed. Actions starts each page of a long log with a byte-order mark.
_STAMP = re.compile(rb"\n(?:2.{9}T.{16}Z |(?:\xef\xbb\xbf|)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d++Z(?: |(?=\n)))")
_CODE = rb"\x1b\[[0-?]*+[@-~]"
_COLOUR = re.compile(_CODE + rb"([^\x1b]*+)(?:%s|)" % _CODE * 3)  # four at a time is quicker; the groups are the text
_OTHER_ESCAPE = re.compile(rb"\x1b(?:\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B|)")
_CHECKED_OUT = re.compile(rb" log -1 --format=\S+\n'?([0-9a-f]{7})")  # as actions/checkout prints it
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
        batch = 256  # bytes; decoding several lines at once is quicker
        while (end := self.buffer.find(b"\n", min(start + batch, len(self.buffer) - 1), limit)) >= start:
            lines = self.buffer[start:end]
            if len(lines) <= MAX_LINE and b"##[" not in lines and b"Post job" not in lines:
                yield from map(str.rstrip, lines.decode(errors="replace").split("\n"))
            else:
                for text in map(decoded, lines.split(b"\n")):
                    if text.startswith(_STEP_ENDS):
                        return
                    yield _unmarked(text)
            start, batch = end + 1, 2048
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
    buffer, start, kept = b"\n", 1, 0
    for block in _without_commit(map(_clean, _blocks(chunks))):
        buffer, start, kept = b"".join((memoryview(buffer)[kept:], memoryview(block)[1:])), start - kept, 0
        end = buffer.rfind(b"\n", 0, max(0, len(buffer) - REACH)) + 1
        if end > start:
            yield buffer, start, end
            start, kept = end, max(0, end - REACH - 1)
    yield buffer, start, len(buffer)


def _without_commit(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Masks the commit that the job checked out. Builds put it in versions, paths and names, cut to any length."""
    commit = None
    for count, block in enumerate(blocks):
        if not commit and count < 2 and (found := _CHECKED_OUT.search(block)):
            commit = re.compile(found[1] + rb"[0-9a-f]*+")
        yield commit.sub(b"<id>", block) if commit else block


def _clean(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    block = b"\n".join(_STAMP.split(block))  # a little quicker than `sub`
    for escape in (_COLOUR, _OTHER_ESCAPE):
        if b"\x1b" in block:
            block = b"".join(escape.split(block))
    return block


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
