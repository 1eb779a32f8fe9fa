"""Crashes, time-outs, and lines that look like the failure of a tool with no format."""

from itertools import islice

from mergebot.triage.cues import ERROR, FAIL
from mergebot.triage.format import Format, Match, first, on
from mergebot.triage.lines import Line
from mergebot.triage.step import CRASH, TIME_OUT, Step

SIGNALS = (
    "Segmentation fault|Aborted|Abort trap|Killed|Bus error|Illegal instruction|Floating point exception|Terminated"
)

_ALARMING = r"[\w.$]++(?:(?<=Error)|(?<=Exception))|error|ERROR|FAIL(?:ED|URE)?|Failed"
_GRAVE = ("^fatal", "^FATAL", "^Fatal", "^CRITICAL", "^panic", "^Exception", "^Unhandled")
_MARKED = (
    r"[.sxXR*]*(?:[FE][.sxXRFE*]*(?:$| +\[|Fatal |/|bash: )|[FE]Segm|[FE]Killed)| +\d+\) "  # `..F.`, and mocha's `1) `
)


class Crash(Format):
    name = "crash"
    anywhere = True
    stops = CRASH

    def crash(self, line: Line, where: str, what: str) -> None:
        interrupt(self.step, line)
        self.fail(line, where, what)

    @on(rf"\S+: line \d+: +\d+ ({SIGNALS})(?:: \d+)? *(?:\(core dumped\))? *(.*)", ": line ")
    @on(rf"({SIGNALS})(?:: \d+)?(?: \(core dumped\))?()$", *(f"^{signal}" for signal in SIGNALS.split("|")))
    def signal(self, line: Line, match: Match) -> None:
        self.crash(line, match[2], match[1])

    @on(r".*?Fatal Python error: (.*)", ERROR)
    @on(r"Windows fatal exception: (.*)")
    def python(self, line: Line, match: Match) -> None:
        self.crash(line, python_frames(line), match[1])

    @on(r"SUMMARY: (\w+Sanitizer: .*)")  # gcc and clang
    @on(r"(FATAL ERROR: .*(?:heap|memory).*)", "^FATAL ERROR: ")  # Node
    @on(r"#  (SIG[A-Z]+|EXCEPTION_\w+) \(0x")  # the JVM
    @on(r"(?:\S+: )?\S+:\d+: (.*Assertion [`'].*' failed\.)", FAIL)  # glibc, as is the next
    @on(
        r"(\*\*\* stack smashing detected|double free or corruption|free\(\): invalid \w+)",
        "^*** st",
        "^double f",
        "^free(",
    )
    def native(self, line: Line, match: Match) -> None:
        self.crash(line, "", match[1])

    @on(r"terminate called (.*)")  # libstdc++
    def uncaught(self, line: Line, match: Match) -> None:
        what = first(line.after(), r" +what\(\): +(.*)", 1)
        self.crash(line, "", f"{match[1]} {what[1] if what else ''}")

    @on(r"\S+:\d+:\d+: (runtime error: .*)", ERROR)
    def undefined_behaviour(self, line: Line, match: Match) -> None:
        self.fail(line, line.text.partition(":")[0], match[1])


class Timeout(Format):
    name = "time-out"
    anywhere = True
    stops = TIME_OUT

    @on(r"timeout: sending signal ")  # coreutils
    @on(r"Command took >")  # PyTorch's run_test.py
    @on(r"Timeout \(\d+:\d\d:\d\d\)!")  # Python's faulthandler
    def expired(self, line: Line, match: Match) -> None:
        interrupt(self.step, line)
        self.fail(line, python_frames(line), line.text)


class Alarm(Format):
    """Notes a line that looks like a failure, so that it is compared however far it is from the step's end."""

    name = "alarm"

    @on(rf" {{0,3}}+(?:\S++ ++){{0,3}}?\W?(?:{_ALARMING})\b[^./-]", ERROR, FAIL)
    @on(r".{0,200}+$(?:(?<= failed)|(?<= failed[.!])|(?<=\.Failed)|(?<=FAILED))", FAIL)
    @on(r"(?:fatal|FATAL|Fatal|CRITICAL|panic|Exception|Unhandled)\b", *_GRAVE)
    @on(r"[✖✗✘❌] |npm ERR! ", "^✖", "^✗", "^✘", "^❌", "^npm ERR!")
    def alarming(self, line: Line, match: Match) -> bool:
        self.step.alarm(line)
        return False

    @on(r"", "^##[error]")
    def annotation(self, line: Line, match: Match) -> bool:
        return line.annotated and self.alarming(line, match)


def interrupt(step: Step, line: Line) -> None:
    """Notes that whatever was running has been stopped, perhaps after failures that it had only marked."""
    step.crashed = True
    if step.runner:
        step.runner.interrupted(line)
    elif first([line.text, *islice(line.before(), min(line.number - step.settled, 2000))], _MARKED, 2001):
        step.doubt("the tests were stopped before they named those that had failed")


def python_frames(line: Line) -> str:
    """Where faulthandler says that Python was: the innermost function, and the test that called it."""
    lines = list(islice(line.after(), 400))
    current = next((at for at, text in enumerate(lines) if text.startswith("Current thread")), 0)
    if not first(lines, r"(?:Current thread|Thread) 0x", 4):
        return ""
    frames = (first(lines[current:], rf'  File "(.*)", line \d+ in ({name})') for name in (r"test\w*", r"\S+"))
    return " > ".join(dict.fromkeys(f"{frame[1]} {frame[2]}" for frame in frames if frame))


FORMATS: list[type[Format]] = [Crash, Timeout, Alarm]
