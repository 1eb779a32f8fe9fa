"""What a log format is made of: rules that match lines, and a count to check against the tool's own."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, ClassVar, TypeVar

from mergebot.triage import scrub, wording
from mergebot.triage.lines import Line
from mergebot.triage.reading import Failure, Figure
from mergebot.triage.step import BUILD_ERROR, OpenRun, Step, StepFinding

Match = re.Match[str]
Handler = TypeVar("Handler", bound=Callable[[Any, Line, Match], bool | None])
_LEADING_TEXT = re.compile(r"(?: (?:[*+?]|\{[\d,]+\})?)*((?:(?:[^\\.^$*+?{}\[\]|()]|\\\W)(?![*?{]))+)")
# A test's own output may follow the marks on their line.
DOTS = (
    r"([.FEsxXu*]++)(?:$| +\[ *\d)"
    r"|([.FEsx*]*?[.FE])(?=(?i:error|fail|warn|fatal|traceback|exception|critical))"
    r"|([.FEsx*]*\.)(?![./])"
)
_compiled = lru_cache(maxsize=512)(re.compile)  # quicker than the cache in `re`


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    cues: tuple[str, ...]
    handle: Callable[[Any, Line, Match], bool | None]


def on(pattern: str, *cues: str) -> Callable[[Handler], Handler]:
    """Calls the method for each line that `pattern` matches from its start. It returns False to pass the line on.

    The pattern is tried only on lines with one of its cues: `^text` for a line that starts so after its indentation,
    or a regex to find in the line once it is in lower case. The default is the text that the pattern starts with.
    `cues.py` has the ones that formats share.
    """
    if not cues:
        if not (leading := _LEADING_TEXT.match(pattern)):
            raise ValueError(f"{pattern!r} does not start with plain text, so it needs a cue")
        cues = ("^" + re.sub(r"\\(.)", r"\1", leading[1]),)

    def mark(handle: Handler) -> Handler:
        vars(handle).setdefault("rules", []).insert(0, Rule(re.compile(pattern), cues, handle))
        return handle

    return mark


class Format:
    """Reads one tool's output in one step."""

    name: ClassVar[str]
    command: ClassVar[str | None] = None  # a regex for a command that runs this tool and nothing else
    stops = ""  # what any failure of it is, if that cuts the job short
    anywhere: ClassVar[bool] = False  # its rules apply inside another tool's test run too
    wraps: ClassVar[bool] = False  # what it runs has failures of its own to report

    def __init__(self, step: Step) -> None:
        self.step = step
        self.found = 0  # failures since the last summary
        self.began: int | None = None  # the line where the run in progress started
        self.reset()

    @classmethod
    def rules(cls) -> list[Rule]:
        return [rule for member in vars(cls).values() for rule in getattr(member, "rules", ())]

    def reset(self) -> None:
        """Sets up what the format remembers during one run of its tool."""

    def begin(self, line: Line) -> None:
        """A test run starts. Until `end`, what looks like another tool's failure is only a test's output."""
        if self.began is None:
            self.began = line.number
            if not self.wraps:
                self.step.runner = self

    def restart(self, line: Line) -> None:
        """Like `begin`, for a line that the tool prints once in a run."""
        if self.began is not None:
            self.abandon()
        self.begin(line)

    def trace_back(self, line: Line, tests: int, marks: str) -> bool:
        """For a tool that prints nothing as it starts: its run began no later than the mark of its first test.

        `marks` matches a line with one test's result, or has a group with a letter for each. The marks must add up
        to `tests`, since an earlier tool may print dots too.
        """
        marked = re.compile(marks).match
        reports = self.began or line.number
        for number, text in zip(range(line.number - 1, self.step.settled, -1), line.before(), strict=False):
            if (found := marked(text)) and (number < reports or not found.lastindex):
                tests -= len(found[found.lastindex]) if found.lastindex else 1
                if tests == 0:
                    self.began = min(number, reports)
                if tests <= 0:
                    return tests == 0
        return False

    def abandon(self) -> None:
        """The run in progress is over without its summary."""
        self.finish()
        self.found, self.began = 0, None
        self.reset()
        if self.step.runner is self:
            self.step.runner = None

    def fail(
        self, line: Line | int, where: str, what: str = "", *, test: str | None = None, counts: int = 1, at: str = ""
    ) -> None:
        """Records a failure. `counts` is what it adds to the tool's own count, and `at` the statement that failed."""
        number = line if isinstance(line, int) else line.number
        statement = at and scrub.printable(at)[:200]
        failure = Failure(
            scrub.signature(self.name, where, what), number, test and scrub.printable(test), None, statement
        )
        self.found += counts
        self.step.add(StepFinding(failure, self, self.stops))

    def fall_short(self, line: Line) -> None:
        """Records a line that gives a measured figure and its target."""
        signature = scrub.signature(self.name, "", line.text)
        figure = wording.shortfall(signature)
        self.step.add(StepFinding(Failure(signature, line.number, figure=figure and Figure(*figure)), self))

    def end(self, line: Line, count: int | None = None) -> None:
        """Reads the tool's summary, with the number of failures that it states."""
        if count is not None and count > self.found > 0:
            self.step.doubt(f"{self.name} counts {count} failures at line {line.number}, but {self.found} were read")
        elif count and not self.found:  # a reporter that this format does not know
            self.step.hand_over()
            self.began = None
        elif count is not None and count < self.found:  # retries, or another tool that prints alike
            self.step.mixed = True
        self.step.summary(self, self.began, line.number, clean=not self.found)
        self.found, self.began = 0, None
        self.reset()

    def epilogue(self, line: Line, pattern: str) -> None:
        """Passes over the next lines that are blank or match: what the tool adds after its summary."""
        self.step.skip(line, len(until(line.after(), f"(?!$|{pattern})")))

    def interrupted(self, line: Line) -> None:
        """A crash or a time-out came during this tool's run. A tool that reports failures as they come may end it."""

    def finish(self) -> None:
        """The step is over."""
        if self.began is not None and len(self.step.open_runs) < 2:
            self.step.open_runs.append(OpenRun(self.name, self.began, bool(self.found)))


def one_line(name: str, pattern: str, *cues: str, builds: bool = False, summary: tuple[str, ...] = ()) -> type[Format]:
    """A tool that prints a failure on one line, with the groups `what` and, if it has one, `where`.

    `summary` is the pattern and cues of its closing line, whose first group is the number of failures.
    """

    @on(pattern, *cues)
    def failure(self: Format, line: Line, match: Match) -> None:
        self.fail(line, match.groupdict().get("where") or "", match["what"])

    def total(self: Format, line: Line, match: Match) -> None:
        self.end(line, int(match[1]))

    members = {"name": name, "stops": BUILD_ERROR if builds else "", "failure": failure}
    return type(name, (Format,), members | ({"total": on(*summary)(total)} if summary else {}))


def until(lines: Iterable[str], stop: str, limit: int | None = None) -> list[str]:
    """The lines before the first that `stop` matches."""
    ends = _compiled(stop).match
    taken = []
    for text in islice(lines, limit):
        if ends(text):
            break
        taken.append(text)
    return taken


def gist(lines: Iterable[str], stop: str = "(?!)", limit: int | None = None) -> str:
    """Gives an error's message on one line: the lines before `stop`."""
    return " ".join([text.strip() for text in until(lines, stop) if text][:limit])


def thrown(report: list[str], frame: str) -> str:
    """An error's message, which ends at `frame`, and its causes: a wrapper says the same whatever went wrong."""
    frames = "\n".join(report[len(until(report, frame, len(report))) :])
    causes = re.findall(r"(?m)^[ \t]*+(?:Caused by: |\[cause\]: |Cause:\n)(.*)", frames)
    return ", caused by ".join([gist(report, frame), *(cause.strip() for cause in causes)])


def statement(report: Iterable[str]) -> str:
    """Gives the line of source that a report marks with `>`, as pytest and jest do."""
    marked = first(report, r"> {3,}(\S.*)| +> *\d+ \| *(.*)", None)
    return marked[1] or marked[2] if marked else ""


def in_file(file: str, test: str) -> str:
    """Gives a test's full name."""
    return f"{scrub.place(file)}::{test}" if file else test


def first(lines: Iterable[str], pattern: str, limit: int | None = 200) -> Match | None:
    return next(filter(None, map(_compiled(pattern).match, islice(lines, limit))), None)


def tally(text: str, words: str) -> int:
    """The sum of the numbers before these words: 3 for `2 failed, 1 error` and `failed|errors?`."""
    return sum(int(number) for number in re.findall(rf"\b(\d{{1,9}}) (?:{words})\b", text))
