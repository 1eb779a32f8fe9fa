"""The general method's view of a step: its lines, masked, without the routine ones, each under its file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from mergebot.triage import prefixes, scrub, wording
from mergebot.triage.output import Row
from mergebot.triage.reading import Failure, Figure

_MARK = re.compile(r"##\[(error|warning|notice|group)\]|::(error)[ :]")
_DIFF_FILE = re.compile(r"(?:\+\+\+ (?:b/)?|Diff in )(\S+?)(?::\d+:| at line \d+:|\s.*|)$")
_PLACE = re.compile(r"\d+:\d+ |[Ll]ine \d+")
_HEADING_WORDS = 4  # at most
_TEST_REACH = 20  # lines without a complaint, after which a test is taken to be over
_MILD_LINES = 500  # how far from the end a line that sounds harmless can be the failure


@dataclass(slots=True)
class Printed:
    number: int
    text: str  # as the tool printed it, without a prefix or indentation
    masked: str
    context: str  # its prefix, and the file that a line above it names
    marked: bool  # as an error, by the runner; or it is a change in a diff
    complains: bool
    annotated: bool = False  # as a warning, by the runner, which does not print the annotation's file
    about_file: bool = False  # it is clearly about the file in `context`, and did not merely come after its name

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
        """Gives the line as it is compared beside a format's failures: a mild one loses its figures."""
        blurred = scrub.shape(self.masked)
        if blurred == self.masked or not self.is_mild or scrub.compares(self.masked) or wording.shortfall(self.masked):
            return self.failure()
        return Failure(scrub.shortened(self.context + blurred), self.number)


class _Headings:
    """Follows which file or test one tool is talking about, since many name it once and list its faults below."""

    def __init__(self) -> None:
        self.file = ""
        self.heading = ""  # the line that named it
        self.indent = 0
        self.fresh = False  # the last line said that the file is being checked
        self.in_diff = False
        self.below: list[Printed] = []
        self.test = ""  # the line that announced the current test or check
        self.test_reach = 0  # the last line that can be about it

    def follow_tests(self, number: int, whole: str, text: str) -> None:
        if whole.startswith("##[group]") or wording.announces(text):
            self.test, self.test_reach = text, number + _TEST_REACH
        elif whole.startswith("##[endgroup]"):
            self.test = self.file = ""

    def tie_to_test(self, line: Printed) -> None:
        """Puts a complaint under its test's name, since a shared helper says the same for any test."""
        if line.number > self.test_reach or self.test in ("", line.text) or line.is_mild:
            return
        if not (wording.count(line.masked) or wording.is_closing(line.masked) or wording.is_warning(line.text)):
            line.context = f"{scrub.shape(scrub.line(self.test))}: {line.context}"
            self.test_reach = line.number + _TEST_REACH

    def starts_diff(self, line: str) -> bool:
        if named := _DIFF_FILE.match(line):
            self.file, self.in_diff = named[1], True
        return bool(named)

    def is_in_diff(self, line: str) -> bool:
        if self.in_diff and (line.startswith("--- ") or not line.startswith(("+", "-", " ", "@@", "\\"))):
            self.file, self.in_diff = "", False
        return self.in_diff

    def _start(self, heading: str, file: str, indent: int) -> None:
        # A message between `Checking a.py` and `Checking b.py` is about a.py. After the last, it may be about all.
        if self.below and wording.without_names(heading) == wording.without_names(self.heading):
            for line in self.below:
                line.about_file = True
        self.file, self.heading, self.indent, self.below = file, heading, indent, []
        self.fresh = not wording.is_listed(heading)

    def claim(self, line: Printed, *, indented: bool) -> None:
        """Notes a line that has been put under the current file."""
        starts_with_file = self.heading.startswith(self.file) or wording.is_listed(self.heading)
        listed = starts_with_file and indented and line.complains and not wording.advises(line.text)
        line.about_file = self.in_diff or listed or bool(_PLACE.match(line.text)) or wording.cites_a_rule(line.text)
        self.below.append(line)

    def file_of(self, text: str, indent: int) -> str:
        """Gives the file that a line is about, if the line does not name one itself."""
        fresh, self.fresh = self.fresh, False
        if wording.is_frame(text):
            return ""
        if "." in text and (named := wording.FILE.search(text, 0, wording.GIST)):
            if text.count(" ") < _HEADING_WORDS and not wording.complains(text):
                self._start(text, named[0], indent)
                return ""
            if indent <= self.indent:
                self.file = ""
            return self.file
        if not self.file:
            return ""
        if indent > self.indent or _PLACE.match(text):
            return self.file
        if not wording.complains(text):
            return ""
        masked = scrub.line(text)
        return self.file if wording.names_something(masked) or (fresh and not wording.count(masked)) else ""


def lines(rows: Iterable[Row], *, details: bool = True) -> list[Printed]:
    """Gives the lines that could be failures. Without `details`, frames, excerpts and tables are left out too."""
    found = []
    tools: dict[str, _Headings] = defaultdict(_Headings)
    for number, whole in rows:
        mark = _MARK.match(whole)
        name, line = prefixes.split(whole[mark.end() :] if mark and mark[1] else whole)
        text = line.strip()
        if not text:
            continue
        headings = tools[name]
        headings.follow_tests(number, whole, text)
        marked = bool(mark and "error" in mark.groups())
        if headings.starts_diff(line):
            file = ""
        elif headings.is_in_diff(line):
            file, marked = headings.file, line.startswith(("+", "-"))
            if not marked and not wording.complains(text):  # the lines around a change move with any edit nearby
                continue
        elif not (details or marked) and wording.is_detail(line):
            continue
        else:
            file = headings.file_of(text, len(line) - len(line.lstrip()))
            if not marked and wording.is_routine(text):
                continue
        context = prefixes.label(name) + (f"{scrub.line(file)}: " if file else "")
        annotated = whole.startswith("##[warning]")
        kept = Printed(number, text, scrub.line(text), context, marked, marked or wording.complains(text), annotated)
        found.append(kept)
        if file:
            headings.claim(kept, indented=line[0].isspace())
        else:
            headings.tie_to_test(kept)
    return found


def naming(step: Sequence[Printed]) -> tuple[list[int], list[int]]:
    """Gives the numbers of the lines that name something, and of those that also say that something is wrong."""
    names, tells = [], []
    warnings_fail = any(wording.makes_warnings_fatal(line.text) for line in step[-50:])
    introduced = False  # the line above a list of files says what is wrong with them
    for at, line in enumerate(step):
        listed = wording.is_listed(line.text)
        suspect = not line.is_mild or at >= len(step) - _MILD_LINES
        if suspect and (weight := _weight(line, warnings_fail=warnings_fail)):
            names.append(line.number)
            if weight == "tells" or (weight == "names" and listed and introduced):
                tells.append(line.number)
        if not listed:
            introduced = line.complains or wording.advises(line.text)
    return names, tells


def _weight(line: Printed, *, warnings_fail: bool) -> Literal["tells", "names", "warns", None]:
    """Says how much a line shows of a failure."""
    under_file = line.about_file and not line.is_mild and not wording.is_closing(line.masked)
    if not under_file and not wording.names_something(line.masked):
        return None
    diagnostic = under_file or wording.is_diagnostic(line.text)
    if line.annotated and not diagnostic and not wording.FILE.search(line.text, 0, wording.GIST):
        return None
    if not (warnings_fail or line.marked) and wording.is_warning(line.text):
        return "warns" if diagnostic else None
    return "tells" if line.complains or diagnostic or wording.measures(line.masked) else "names"
