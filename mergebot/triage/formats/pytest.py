"""pytest. The short summary has each failure's full name; the report above it has the uncut message."""

import re
from dataclasses import dataclass
from itertools import islice

from mergebot.triage import scrub
from mergebot.triage.cues import ERROR, NUMBER
from mergebot.triage.format import DOTS, Format, Match, first, gist, on, statement, tally, until
from mergebot.triage.formats.general import python_frames
from mergebot.triage.formats.python import causes, exception, with_source
from mergebot.triage.lines import Line
from mergebot.triage.step import CRASH, LOAD_ERROR, MAX_FAILURES

_REPORT_ENDS = r"_++ (?![_ ]*$).* _++$|=++ .* =++$|-+ (?:Captured|generated|coverage)|!!+ "
_LISTING_ENDS = (
    r"(?:FAILED|ERROR|SUB[A-Z]+|PASSED|SKIPPED|XFAIL|XPASS|RERUN)\b|[=!]+ |\d+ [a-z]+.* in [\d.]+s"
    r"| +(?:\+ +(?:where|and) |Use -v|Full diff)|Results \("
)
_COUNTS = r"(?:\d+ [a-z][a-z /]*+|no tests \w+|\d+/\d+ tests collected)"
_PROGRESS_FAILED = re.compile(r"(?:\S+ )?[.sxXR]*[FE][.sxXRFE]*(?: +\[.*\])?$|.*\b(?:FAILED|ERROR)\b")


@dataclass
class ListedTest:
    line: int
    name: str
    message: str
    file: str = ""
    statement: str = ""


class Pytest(Format):
    name = "pytest"
    command = r"pytest|py\.test"

    def reset(self) -> None:
        self.section = ""
        self.reports: dict[str, list[ListedTest]] = {"FAILED": [], "ERROR": []}
        self.listed: dict[str, list[ListedTest]] = {"FAILED": [], "ERROR": []}

    @on(r"=+ test session starts =+$", "^=")
    def session(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(
        rf"(?:=+ )?({_COUNTS}(?:, {_COUNTS})*)(?: \(\d+ deselected\))?(?:(?<= in )| in )[\d.]+(?:s| seconds)\b[^=]*=*$",
        "^=",
        "^no tests",
        NUMBER,
    )
    def total(self, line: Line, match: Match) -> bool:
        if not re.search(r"passed|failed|error|skipped|deselected|tests? (?:ran|collected)|warning", match[1]):
            return False
        self.flush()
        if not line.text.startswith("="):  # -q
            self.trace_back(line, tally(match[1], "failed|passed|errors?|skipped|xfailed|xpassed"), DOTS)
        stated = tally(match[1], "failed|errors?|subtests failed")
        if stated and not self.found:
            self.step.doubt("pytest does not name the tests that failed, as `-rfE` would")
        self.end(line, stated)
        return True

    @on(r"=+ (FAILURES|ERRORS|short test summary info) =+$", "^=")
    def known_section(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.section = match[1]

    @on(r"=+ (PASSES|XFAILURES|XPASSES|RERUNS|warnings summary|rerun test summary info|tests coverage) =+$", "^=")
    def other_section(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.section = match[1]

    @on(r"_++ (?![_ ]*$)(.*) _++$", "^_")
    def report(self, line: Line, match: Match) -> bool:
        if self.section not in ("FAILURES", "ERRORS"):
            return False
        body = until(line.after(), _REPORT_ENDS)
        file = first(reversed(body), r"(\S+\.py):\d+: ", 3000)
        entry = ListedTest(line.number, match[1], _message(body), file[1] if file else "", statement(body))
        self.keep(self.reports, self.section, entry)
        return True

    @on(r"(FAILED|ERROR|SUBFAIL(?:ED)?)(?: \[[\d.]+s\])?(?: |(?=[\[(]))(\S.*)", "^FAILED", "^ERROR ", "^SUBFAIL")
    def listing(self, line: Line, match: Match) -> bool:
        if self.section != "short test summary info":
            if self.began is not None or not re.match(r"\S+\.py::", match[2]):
                return False
            self.section = "short test summary info"  # an excerpt, as a check's output text may be
        name, message = _split(match[2])
        if self.began is not None:  # in CI the whole message follows
            message += " " + gist(line.after(), _LISTING_ENDS)
        self.keep(self.listed, match[1], ListedTest(line.number, name, message))
        return True

    @on(r"!+ (.*) !+$", "^!!")
    def stopped(self, line: Line, match: Match) -> bool:
        if not re.match(r"stopping after|.*Interrupt|.*Exit\b", match[1]):
            return False
        if "stopping after" in match[1]:
            self.step.stop("`pytest -x`", "leaving out `-x` and `--maxfail`")
        elif "during collection" in match[1]:
            self.step.stop(LOAD_ERROR, "`--continue-on-collection-errors`")
        else:
            self.step.stop(CRASH)
            self.fail(line, "", match[1], counts=0)
        return True

    @on(r"INTERNALERROR> ([\w.]+(?:Error|Exception)\b.*)")
    @on(r"(ERROR: (?:file or directory not found|not found|usage): .*)", "^ERROR: ")
    def broke(self, line: Line, match: Match) -> None:
        self.step.stop(CRASH)
        self.fail(line, "", match[1], counts=0)

    @on(r"(?:FAIL|ERROR:) (?:Required test coverage of \S+ not reached|Coverage failure)", "^FAIL Req", "^ERROR: Cov")
    def coverage(self, line: Line, match: Match) -> None:
        self.fall_short(line)

    @on(r"ImportError while loading conftest '(.*)'")
    def conftest(self, line: Line, match: Match) -> None:
        self.step.stop(LOAD_ERROR)
        self.fail(line, match[1], _message(list(islice(line.after(), 200))), counts=0)

    @on(r"(.*?)Fatal Python error: (.*)", ERROR)
    def crashed(self, line: Line, match: Match) -> bool:
        """No summary follows a crash. None is needed if the progress lines show that nothing failed before it."""
        if self.began is None or self.section or first(line.after(), r"=+ .* in [\d.]+s", 3000):
            return False
        progress = [match[1], *islice(line.before(), line.number - self.began)]
        if len(progress) <= line.number - self.began or any(map(_PROGRESS_FAILED.match, progress)):
            self.step.doubt("pytest crashed before it named the tests that had failed")
        self.step.crashed = True
        self.step.stop(CRASH)
        self.fail(line, python_frames(line), match[2], counts=0)
        self.began = self.step.runner = None
        return True

    def keep(self, entries: dict[str, list[ListedTest]], word: str, entry: ListedTest) -> None:
        kept = entries["ERROR" if word.startswith("ERROR") else "FAILED"]
        if len(kept) <= MAX_FAILURES:
            entry.message = scrub.abridged(entry.message)
            kept.append(entry)

    def flush(self) -> None:
        for word, listed in self.listed.items():
            reports = self.reports[word]
            if not listed:  # `-r` without `f` or `E` leaves only the reports
                for report in reports:
                    self.failure(
                        report.line, f"{report.file} {report.name}", report.message, report.name, report.statement
                    )
                continue
            paired = len(reports) == len(listed)  # pytest prints both in the same order
            for at, entry in enumerate(listed):
                message = reports[at].message if paired and reports[at].message else entry.message
                if word == "ERROR":
                    phase = re.match(r"ERROR (at \w+|collecting)", reports[at].name) if paired else None
                    message = f"error {phase[1]}: {message}" if phase else f"error: {message}"
                    if "::" not in entry.name:
                        self.step.stop(LOAD_ERROR)
                self.failure(entry.line, entry.name, message, entry.name, reports[at].statement if paired else "")
        self.reset()

    def failure(self, line: int, where: str, message: str, test: str, at: str) -> None:
        if "ERROR collecting" in test:
            self.step.stop(LOAD_ERROR)
        if "crashed while running" in message:
            self.step.stop(CRASH)
            message = re.sub(r"'gw\d+'", "", message)
        self.fail(line, where, message, test=test, at=at)

    def finish(self) -> None:
        self.flush()
        super().finish()


def _split(text: str) -> tuple[str, str]:
    """A name and a message. A parameter's id may itself hold ` - `."""
    for dash in re.finditer(" - ", text):
        name = text[: dash.start()]
        if "[" not in name or (name.endswith("]") and name.count("[") <= name.count("]")):
            return name, text[dash.end() :]
    return text, ""


def _message(body: list[str]) -> str:
    """The last exception of a report, in any `--tb` style."""
    marked = [at for at, text in enumerate(body) if text == "E" or text.startswith("E  ")]
    if marked:
        start = marked.pop()
        while marked and marked[-1] == start - 1:
            start = marked.pop()
        lines = [text[1:].strip() for text in until(body[start:], r"(?!E(?:  |$))")]
        lines = [text for text in lines if not text.startswith("Omitting ")] or [""]
        said = gist(lines, r"\+ +(?:where|and) |Use -v|Full diff")
        return with_source(said, body[:start]) + causes(body[:start])
    if native := exception(body):
        return native
    if expected := first(body, r"Expected(?::| nothing)"):  # a doctest
        return gist(body[body.index(expected.string) :], r"\S+:\d+: ")
    return gist(text for text in body if not re.match(r"\[gw\d+\] ", text))
