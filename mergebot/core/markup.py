"""Tells the code, HTML comments and `<details>` blocks of a Markdown text from its prose, in linear time."""

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

# A piece of code is stood in for by its number between two noncharacters, which no cleaned text holds.
_STAND_IN = re.compile("\ufdd0([0-9]+)\ufdd1")
_NEEDS_PARSER = re.compile(r"`|~~~|    |\t|<!--")
_OPENER = re.compile(r"\\[\\`<]|`+|<!--")
_DETAILS = re.compile(r"<(/?)details(?:\s[^<>]*)?>", re.I)


@dataclass(frozen=True)
class Masked:
    """A text with stand-ins for its code, so that editing the prose cannot touch the code."""

    prose: str
    code: tuple[str, ...]

    def restore(self, edited: str) -> str:
        return _STAND_IN.sub(lambda match: self.code[int(match[1])], edited)


def mask(text: str, kept_comments: re.Pattern[str] | None = None) -> Masked:
    """Sets the code aside and drops the HTML comments. `text` must be free of `text.UNWRITABLE` characters."""
    pieces, code, done = [], list[str](), 0
    for start, end, is_code in _code_and_comments(text):
        pieces.append(text[done:start])
        if is_code:
            pieces.append(f"\ufdd0{len(code)}\ufdd1")
            code.append(text[start:end])
        elif kept_comments and kept_comments.fullmatch(text, start, end):
            pieces.append(text[start:end])
        done = end
    return Masked("".join(pieces) + text[done:], tuple(code))


def without_details(prose: str) -> str:
    """Drops each `<details>` block, nested ones too. A tag without its partner hides nothing."""
    opened, blocks = [], list[tuple[int, int]]()
    for tag in _DETAILS.finditer(prose):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            start = opened.pop()
            while blocks and blocks[-1][0] > start:
                blocks.pop()
            blocks.append((start, tag.end()))
    edges = [0, *itertools.chain.from_iterable(blocks), len(prose)]
    return "".join(prose[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _code_and_comments(text: str) -> Iterator[tuple[int, int, bool]]:
    """Gives the start and end of each, and whether it is code. Whichever opens first holds the other's marks."""
    closers: dict[str, list[int]] = {}
    for match in re.finditer("`+|-->", text):
        closers.setdefault(match[0], []).append(match.start())

    def closed_at(closer: str, start: int, limit: int) -> int | None:
        places = closers.get(closer, [])
        index = bisect.bisect_left(places, start)
        return places[index] + len(closer) if index < len(places) and places[index] < limit else None

    done = 0
    for kind, start, end in _blocks(text):
        if kind in ("fence", "code_block"):
            if start >= done:
                yield start, end, True
            continue
        position = max(start, done)
        while opener := _OPENER.search(text, position, end):
            is_code, closed = opener[0].startswith("`"), None
            if is_code:
                closed = closed_at(opener[0], opener.end(), end)
            elif opener[0] == "<!--":  # in a paragraph it must end there too, or GitHub shows it as text
                closed = closed_at("-->", opener.start() + 2, len(text) if kind == "html_block" else end)
            if closed:
                yield opener.start(), closed, is_code
                done = closed
            position = closed or opener.end()


def _blocks(text: str) -> Iterator[tuple[str, int, int]]:
    """Gives the kind, start and end of each block that holds text, without its last line break."""
    if not _NEEDS_PARSER.search(text):
        return
    from markdown_it import MarkdownIt  # a plain description does without its import time

    # Its inline tokens have no positions, and its quotes and link definitions take quadratic time.
    # A quote is then read as a paragraph, in which a fence of backticks is a code span.
    parser = MarkdownIt("commonmark").disable(["inline", "blockquote", "reference"])
    starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
    for token in parser.parse(text):
        if token.map and token.type in ("fence", "code_block", "html_block", "inline"):
            yield token.type, starts[token.map[0]], starts[token.map[1]] - 1
