"""The general method's view of a step: its lines, masked, without the routine ones, each under its file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from mergebot.triage import prefixes, scrub, wording
from mergebot.triage.output import Row
from mergebot.triage.reading import Failure, Figure

_MARK = re.compile(r"##\[(error|warning|notice|group)\]|::(error)[ :]")
_DIFF_FILE = re.compile(r"(?:\+\+\+ (?:b/)?|Diff in )(\S+?)(?::\d+:| at line \d+:|\s.*|)$")
_PLACE = re.compile(r"\d+:\d+ |[Ll]ine \d+")
_HEADING_WORDS = 4  # at most
_MILD_LINES = 500  # how far from the end a line that sounds harmless can be the failure


@dataclass(slots=True)
class Printed:
    number: int
    text: str  # as the tool printed it, without a prefix or indentation
    masked: str
    context: str  # its prefix, and the file that a line above it names
    marked: bool  # as an error, by the runner; or it is a change in a diff
    complains: bool

    @property
    def is_mild(self) -> bool:
        """Says whether nothing in its words or its form suggests a failure."""
        if self.complains:
            return False
        located = wording.is_diagnostic(self.text) or wording.is_listed(self.text) or _PLACE.match(self.text)
        return not (located or wording.cites_a_rule(self.text))

    @property
    def signature(self) -> str:
        return scrub.shortened(self.context + self.masked)

    def failure(self) -> Failure:
        """Gives the line with its numbers kept."""
        figure = wording.shortfall(self.masked) or wording.count(self.masked)
        return Failure(self.signature, self.number, figure=figure and Figure(self.context + figure[0], figure[1]))

    def stray(self) -> Failure:
        """Gives the line as it is compared beside a format's failures: only a complaint keeps its numbers."""
        blurred = scrub.shape(self.masked)
        if blurred == self.masked or self.complains or wording.shortfall(self.masked):
            return self.failure()
        return Failure(scrub.shortened(self.context + blurred), self.number)


class _Headings:
    """Follows which file one tool is talking about, since many name it once and list its faults below."""

    def __init__(self) -> None:
        self.file = ""
        self.indent = 0
        self.fresh = False  # the last line said that the file is being checked
        self.in_diff = False

    def is_diff(self, line: str) -> bool:
        if named := _DIFF_FILE.match(line):
            self.file, self.in_diff = named[1], True
            return False
        self.in_diff = self.in_diff and line.startswith(("+", "-", " ", "@@", "\\")) and not line.startswith("--- ")
        return self.in_diff

    def file_of(self, text: str, indent: int) -> str:
        """Gives the file that a line is about, if the line does not name one itself."""
        fresh, self.fresh = self.fresh, False
        if wording.is_frame(text):
            return ""
        if "." in text and (named := wording.FILE.search(text, 0, wording.GIST)):
            if text.count(" ") < _HEADING_WORDS and not wording.complains(text):
                self.file, self.indent, self.fresh = named[0], indent, not wording.is_listed(text)
                return ""
            if indent <= self.indent:
                self.file = ""
            return self.file
        if not self.file or self.in_diff:
            return ""
        if indent > self.indent or _PLACE.match(text):
            return self.file
        if not wording.complains(text):
            return ""
        masked = scrub.line(text)
        return self.file if wording.names_something(masked) or (fresh and not wording.count(masked)) else ""


def lines(rows: Iterable[Row], *, details: bool = True) -> Iterator[Printed]:
    """Gives the lines that could be failures. Without `details`, frames, excerpts and tables are left out too."""
    tools: dict[str, _Headings] = defaultdict(_Headings)
    for number, whole in rows:
        mark = _MARK.match(whole)
        name, line = prefixes.split(whole[mark.end() :] if mark and mark[1] else whole)
        text = line.strip()
        if not text:
            continue
        headings = tools[name]
        marked = bool(mark and "error" in mark.groups())
        if headings.is_diff(line):
            file, marked = headings.file, line.startswith(("+", "-"))
            if not marked and not wording.complains(text):  # the lines around a change move with any edit nearby
                continue
        elif not (details or marked) and wording.is_detail(text):
            continue
        else:
            file = headings.file_of(text, len(line) - len(line.lstrip()))
            if not marked and wording.is_routine(text):
                continue
        context = prefixes.label(name) + (f"{scrub.line(file)}: " if file else "")
        yield Printed(number, text, scrub.line(text), context, marked, marked or wording.complains(text))


def naming(step: Sequence[Printed]) -> tuple[list[int], list[int]]:
    """Gives the numbers of the lines that name something, and of those that also say that something is wrong."""
    names, tells = [], []
    warnings_fail = any(wording.makes_warnings_fatal(line.text) for line in step[-50:])
    introduced = False  # the line above a list of files says what is wrong with them
    for at, line in enumerate(step):
        listed = wording.is_listed(line.text)
        suspect = not line.is_mild or bool(wording.shortfall(line.masked))
        if (suspect or at >= len(step) - _MILD_LINES) and (weight := _weight(line, warnings_fail=warnings_fail)):
            names.append(line.number)
            if weight == "tells" or (weight == "names" and listed and introduced):
                tells.append(line.number)
        if not listed:
            introduced = line.complains or wording.advises(line.text)
    return names, tells


def _weight(line: Printed, *, warnings_fail: bool) -> Literal["tells", "names", "warns", None]:
    """Says how much a line shows of a failure."""
    points_at_something = line.complains or _PLACE.match(line.text) or wording.cites_a_rule(line.text)
    under_file = points_at_something and wording.FILE.search(line.context) and not wording.is_closing(line.masked)
    if not under_file and not wording.names_something(line.masked):
        return None
    diagnostic = under_file or wording.is_diagnostic(line.text)
    if not (warnings_fail or line.marked) and wording.is_warning(line.text):
        return "warns" if diagnostic else None
    return "tells" if line.complains or diagnostic or wording.shortfall(line.masked) else "names"
