"""What one step of a job has shown so far."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from mergebot.triage import scrub
from mergebot.triage.lines import Line
from mergebot.triage.output import Output, Row, Span
from mergebot.triage.reading import Failure
from mergebot.triage.script import Script

MAX_FAILURES = 20_000
MAX_ALARMS = 2_000
MAX_SPANS = 100_000

# What can cut a job short, as a reply words it.
BUILD_ERROR = "a build error"
LOAD_ERROR = "an error in loading or setting up the tests"
CRASH = "a crash"
TIME_OUT = "a time-out"
FIRST_FAILURE = "a stop at the first failure"


class LimitError(Exception):
    """The log is past a stated limit. The text says which."""


class Tool(Protocol):
    """What a step needs of a format."""

    name: ClassVar[str]
    command: ClassVar[str | None]
    anywhere: ClassVar[bool]
    wraps: ClassVar[bool]

    def abandon(self) -> None: ...
    def interrupted(self, line: Line) -> None: ...
    def finish(self) -> None: ...


@dataclass(frozen=True)
class StepFinding:
    failure: Failure
    source: Tool | None  # None for a repository's own pattern and for the runner's time limit
    stops: str = ""  # how it cuts the job short, if it does


@dataclass(frozen=True)
class OpenRun:
    """A test run that ended without its summary."""

    tool: str
    began: int
    reported: bool  # it had reported failures as they came


class Step:
    def __init__(self, script: Script, first: int = 1, key: str = "") -> None:
        self.script = script
        self.key = key
        self.first = self.last = first  # the lines of its output
        self.output = Output()
        self.launched = (Script(), 0)  # the last script that npm announced, and its line
        self.tools: dict[type, Tool] = {}
        self.runner: Tool | None = None  # the tool whose test run is in progress
        self.resume = first  # lines before this one are part of something already read
        self.settled = first - 1  # the line of the step's start, or of its last summary

        self.findings: list[StepFinding] = []
        self.recognised = 0  # how many of them there are, leaving out make's and the like
        self.build_errors = 0
        self.faults: list[Failure] = []  # what the runner says of itself
        self.alarms: list[Row] = []  # lines outside a test run that look like a failure
        self.alarm_lost = 0  # the last one that there was no room for

        self.explained: list[Span] = []  # lines that a rule has read
        self.runs: list[Span] = []  # from a tool's start to its summary
        self.clean_runs: list[Span] = []  # those without a failure
        self.open_runs: list[OpenRun] = []
        self.preambles: list[Span] = []  # before a tool, in a script that would have stopped at a failure there

        self.failed = False
        self.unfinished = False  # the log ends inside it
        self.exit_code: int | None = None
        self.crashed = False
        self.timed_out = False
        self.handed_over = False
        self.mixed = False  # one tool's output may be inside another's run
        self.stopped_by = ""
        self.keep_going = ""
        self.doubted: str | None = None

    @property
    def name(self) -> str:
        return f"the step `{scrub.printable(self.script.title)[:80]}`" if self.script.text else "the job"

    def add(self, finding: StepFinding) -> None:
        if len(self.findings) >= MAX_FAILURES:
            raise LimitError(f"the log has more than {MAX_FAILURES:,} failures")
        self.findings.append(finding)
        self._count(finding, 1)

    def _count(self, finding: StepFinding, by: int) -> None:
        if not (finding.source and finding.source.wraps and finding.stops):
            self.recognised += by
            if finding.stops:
                self.build_errors += by

    def alarm(self, line: Line) -> None:
        if len(self.alarms) < MAX_ALARMS:
            self.alarms.append((line.number, line.text))
        else:
            self.alarm_lost = line.number

    def doubt(self, why: str) -> None:
        """Notes that the log hides some of what failed. It is then never excused."""
        self.doubted = self.doubted or why

    def hand_over(self, *, mixed: bool = False) -> None:
        """Notes that something failed which no format reads, so the general method must name it."""
        self.handed_over = True
        self.mixed |= mixed

    def stop(self, why: str, keep_going: str = "") -> None:
        """Notes that the job did not get to test everything."""
        if not self.stopped_by:
            self.stopped_by, self.keep_going = why, keep_going

    def skip(self, line: Line, count: int) -> None:
        """Takes the next `count` lines as part of this one."""
        self.resume = line.number + count + 1
        self.explain(line.number, count + 1)

    def explain(self, number: int, count: int = 1) -> None:
        last = number + count - 1
        if self.explained and self.explained[-1][0] <= number <= self.explained[-1][1] + 1:
            self.explained[-1] = (self.explained[-1][0], max(last, self.explained[-1][1]))
        elif len(self.explained) < MAX_SPANS:
            self.explained.append((number, last))

    def summary(self, tool: Tool, began: int | None, number: int, *, clean: bool) -> None:
        """Closes a tool's run. Whatever else looked like a failure in it was its tests' output."""
        script, launched = self.launched
        start = began
        if self.script.runs(tool.command):
            start = self.first
        elif launched and script.runs(tool.command):
            start = launched
        if start is not None and len(self.runs) + len(self.preambles) < MAX_SPANS:
            self.preambles.append((start, number))
            if began is not None:
                self.runs.append((began, number))
                if clean:
                    self.clean_runs.append((began, number))
            if not tool.wraps:
                self._forget_noise(start)
            self.launched = (script, 0)
        if self.runner is tool:
            self.runner = None
        self.settled = number

    def _forget_noise(self, start: int) -> None:
        kept = []
        while self.findings and self.findings[-1].failure.line >= start:
            found = self.findings.pop()
            if found.source and found.source.anywhere:
                self._count(found, -1)
            else:
                kept.append(found)
        self.findings += reversed(kept)
        while self.alarms and self.alarms[-1][0] >= start:
            self.alarms.pop()
