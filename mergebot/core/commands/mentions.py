"""Finds the lines of a comment that are commands, as opposed to quotes and examples of them."""

import functools
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.commands import parser
from mergebot.core.commands.grammar import Cancel, Command, Mistake

MAX_COMMANDS = 10
_MARK = "\ue000"  # private use, so it is in no real comment
_QUOTING_TAG = re.compile(
    r"<(/?)(?:blockquote|code|pre|q|samp|kbd|tt|del|s|strike|script|style|textarea)(?=[\s>])", re.I
)
_HTML = re.compile(r"<!--.*?(?:-->|\Z)|<[^>]*>?|[^<]+", re.S)
_INVISIBLE = dict.fromkeys(map(ord, f"\ufeff\u200b\u200e\u200f\u2060{_MARK}"))


@dataclass(frozen=True)
class Mention:
    """A handle of the bot's, and the rest of its line."""

    handle: str  # in lower case, without `@` or `[bot]`
    text: str
    command: Command

    @property
    def digest(self) -> str:
        """Stands for the words in a record, so that an edit to them shows."""
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:8]


def find_commands(body: str, handles: Sequence[str]) -> tuple[Command, ...]:
    return tuple(line.command for line in command_lines(body, handles))


def command_lines(body: str, handles: Sequence[str]) -> tuple[Mention, ...]:
    """Finds the lines that start with a handle. Right under a quote, only `cancel` counts."""
    return _command_lines(body, tuple(handles)) if "@" in body else ()


def stray_lines(body: str, handles: Sequence[str]) -> tuple[Mention, ...]:
    """Finds what would be a right command, if it did not follow other words on its line, or a quote above it."""
    return _stray_lines(body, tuple(handles)) if "@" in body else ()


@functools.lru_cache(256)
def _command_lines(body: str, handles: tuple[str, ...]) -> tuple[Mention, ...]:
    found = [line for line, in_quote in _openings(body, handles) if not in_quote or isinstance(line.command, Cancel)]
    if len(found) <= MAX_COMMANDS:
        return tuple(found)
    too_many = Mistake(f"A comment may hold {MAX_COMMANDS} commands at most, so I ran none but `cancel`.", "help")
    cancels = [line for line in found if isinstance(line.command, Cancel)]
    return (Mention(found[0].handle, "", too_many), *cancels[:1])


@functools.lru_cache(256)
def _stray_lines(body: str, handles: tuple[str, ...]) -> tuple[Mention, ...]:
    opening, lines = _opening(handles), _lines(body)
    last = re.compile(rf"(?P<before>.*)(?<![^\W_]|/){_mention(handles)}", re.I)
    matches = {
        number: match for number, line in enumerate(lines) if not opening.match(line) and (match := last.match(line))
    }
    quoted = [line for line, in_quote in _openings(body, handles) if in_quote]
    found = [line for line in quoted[:MAX_COMMANDS] if not isinstance(line.command, Cancel | Mistake)]
    for match in _spoken(lines, matches)[:MAX_COMMANDS]:
        line = _read(match, closers="*_) ")
        # "Use @mergebot cancel to stop it" parses, since any words may follow `cancel`.
        in_a_sentence = match["before"].rstrip()[-1:].isalnum() and re.match(r"cancel\s+\w", line.text, re.I)
        if not isinstance(line.command, Mistake) and not in_a_sentence:
            found.append(line)
    return tuple(found)


@functools.lru_cache(256)
def _openings(body: str, handles: tuple[str, ...]) -> tuple[tuple[Mention, bool], ...]:
    """Finds the lines that start with a handle, each with whether Markdown draws it into the quote above.

    It does that where no blank line parts them, though the line has no `>` and its author seldom meant it.
    """
    opening, lines = _opening(handles), _lines(body)
    matches = {number: match for number, line in enumerate(lines) if (match := opening.match(line))}
    parted = [f"{line}\n" if line.lstrip().startswith(">") else line for line in lines]
    spoken = _spoken(lines, matches)
    typed = spoken if parted == lines else _spoken(parted, matches)
    outside = set(spoken)
    return tuple((_read(match), match not in outside) for match in typed)


def _mention(handles: Sequence[str]) -> str:
    names = "|".join(re.escape(handle.removesuffix("[bot]")) for handle in handles)
    return rf"@(?P<handle>{names})(?:\[bot\])?(?:[:,]|(?=\s)|$)(?P<rest>.*)"


def _opening(handles: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"[^\S\t]{{0,3}}{_mention(handles)}", re.I)


def _lines(body: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", body.translate(_INVISIBLE))


def _read(match: re.Match[str], closers: str = "") -> Mention:
    text = _without_note(match["rest"]).rstrip(closers)
    return Mention(match["handle"].lower(), text, parser.parse(text))


def _spoken(lines: Sequence[str], matches: Mapping[int, re.Match[str]]) -> list[re.Match[str]]:
    """Keeps the matches, given by line, that are in prose."""
    if not matches:
        return []
    # A mark on each mention shows where Markdown puts it, even inside a span of several lines.
    marked = list(lines)
    for number, match in matches.items():
        at = match.start("handle")
        marked[number] = f"{lines[number][:at]}{_MARK}{number}{_MARK}{lines[number][at:]}"
    prose = _prose("\n".join(marked))
    spoken = {int(number) for text in prose for number in re.findall(f"{_MARK}([0-9]+){_MARK}", text)}
    return [matches[number] for number in sorted(spoken & matches.keys())]


def _without_note(line: str) -> str:
    head, opened, tail = line.rpartition("<!--")
    return (head if opened and tail.rstrip().endswith("-->") else line).strip()


def _prose(markdown: str) -> Iterator[str]:
    """The text that is in no quote, code or HTML comment."""
    from markdown_it import MarkdownIt  # most comments never get this far

    depth = 0
    for block in MarkdownIt("commonmark").enable("strikethrough").parse(markdown):
        for token in block.children or [block]:
            if token.type in ("blockquote_open", "blockquote_close", "s_open", "s_close"):
                depth = max(0, depth + token.nesting)
            elif token.type in ("html_block", "html_inline"):  # a block runs on, so text under an image is in it
                for piece in _HTML.findall(token.content):
                    if tag := _QUOTING_TAG.match(piece):
                        depth = max(0, depth + (-1 if tag[1] else 1))
                    elif not depth and not piece.startswith("<"):
                        yield piece
            elif token.type == "text" and not depth:
                yield token.content
