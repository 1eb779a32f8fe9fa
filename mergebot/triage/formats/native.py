"""gcc, clang, MSVC and their linkers, and the tools that drive them."""

import re

from mergebot.triage.cues import ERROR, NUMBER
from mergebot.triage.format import Format, Match, first, gist, on, one_line, until
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, FIRST_FAILURE

_SOURCE = r"(?:c|cc|cpp|cxx|c\+\+|C|h|hh|hpp|hxx|inc|inl|ipp|tcc|def|cu|cuh|hip|m|mm|s|S)"
_UNLINKED = re.compile(
    r"(?:\S*ld(?:\.\w+)?: )?(?:(\S+?):(?:\d+|\(\S+\)): )?((?:undefined reference to|multiple definition of) [`'][^']*')"
    r"|\S*ld(?:\.\w+)?: ((?:cannot find|library not found|error: ).*)"
    r"|  (\".*\"), referenced from:"
)
_GOLD = r"(?:\S+\.o:)?([^\s:]+):function [^:]*: error: (undefined reference to '[^']*')"


class Compiler(Format):
    name = "cc"
    stops = BUILD_ERROR

    def reset(self) -> None:
        self.stated = 0

    @on(rf"((?:[A-Z]:)?[^\s:][^:]*\.{_SOURCE}|/usr/include/[^\s:]+):\d+(?::\d+)?: (?:fatal )?error: (.*)", ERROR)
    @on(rf"(\S+\.{_SOURCE})\(\d+(?:,\d+)?\): (?:fatal )?error(?: #\S+)?: (.*)", ERROR)  # nvcc and clang-cl
    @on(_GOLD, ERROR)
    def error(self, line: Line, match: Match) -> None:
        # Suggestions depend on whatever else happens to be declared.
        self.fail(line, match[1], match[2].partition("; did you mean")[0])

    @on(r"(?:collect2(?:\.exe)?|\S*clang\S*): (?:fatal )?error: (?:ld returned|linker command failed)", ERROR)
    def link(self, line: Line, match: Match) -> bool:
        before = until(line.before(), r"collect2|\S*clang\S*: error|\[ *\d+[%/]|FAILED: |##\[", 1000)
        errors = [(at, found) for at, text in enumerate(before, 1) if (found := _UNLINKED.match(text))]
        for at, found in reversed(errors):
            *where, what = filter(None, found.groups())
            self.fail(line.number - at, "".join(where), what)
            self.step.explain(line.number - at)
        return bool(errors or first(line.before(), _GOLD, 1))

    @on(r"(?:\d+ warnings? and )?(\d{1,9}) errors? generated", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        self.stated += int(match[1])

    @on(r"fatal error: too many errors emitted")
    def gave_up(self, line: Line, match: Match) -> None:
        self.step.doubt("the compiler stopped listing errors")

    def finish(self) -> None:
        # Parallel compilers interleave, so only the sums can be compared.
        if self.stated > self.found:
            self.step.doubt(f"clang counts {self.stated} errors, but {self.found} were read")


Msvc = one_line(
    "msvc",
    r"(?=.*error [A-Z]) *(?:\d+>)?(?P<where>\S.{0,400}?)(?:\([\d,-]+\))? ?: (?:fatal |Command line )?error "
    r"(?P<what>(?!TS|MSB[36]0)[A-Z]{1,4}\d{4} ?: .*?)(?: \[[^\[\]]*proj\])?$",
    ERROR,
    builds=True,
)


class CMake(Format):
    name = "cmake"
    stops = BUILD_ERROR

    @on(r"CMake Error(?: (?:at|in) (.*?)(?::\d+)?(?: \(\w+\))?)?:(?: (.*))?$")
    def error(self, line: Line, match: Match) -> None:
        self.fail(line, match[1] or "", match[2] or gist(line.after(), r"\S"))


class Make(Format):
    """A failed target needs a failure of some other format to explain it."""

    name = "make"
    wraps = True
    stops = BUILD_ERROR

    def reset(self) -> None:
        self.deepest = -1
        self.seen = 0  # how many failures the step had at the last failed target

    @on(r"(?:g|mingw32-)?make(?:\[(\d{1,4})\])?: \*\*\* \[(?:.*: )?(.*)\] (.*)", "^make", "^gmake", "^mingw32-make")
    def target(self, line: Line, match: Match) -> None:
        depth, self.deepest = self.deepest, int(match[1] or 0)
        if not (match[3] == "Error 2" and depth > self.deepest):  # else it passes on the failure of the make below it
            self.failure(line, match)
        goals = next((command.split() for command in self.step.script.commands if command.startswith("make ")), [])
        last_goal = next((word for word in reversed(goals[1:]) if re.fullmatch(r"[a-z][\w-]*", word)), match[2])
        if not match[1] and match[2] != last_goal and not {"-k", "--keep-going"} & set(goals):
            self.step.stop(BUILD_ERROR if self.step.build_errors else FIRST_FAILURE, "`make -k`")

    def failure(self, line: Line, match: Match) -> None:
        seen, self.seen = self.seen, self.step.recognised
        if not re.fullmatch(r"Error (?:\d\d?|1[01]\d|12[0-367]|255)", match[3]):
            self.fail(line, match[2], match[3])
            self.step.doubt(f"make's target {match[2]} crashed")
        elif self.step.build_errors > self.found:
            self.fail(line, match[2], match[3])
        elif self.seen <= seen:
            self.step.hand_over(mixed=True)

    @on(r"g?make(?:\[\d+\])?: \*\*\* (No rule to make target .*)", "^make", "^gmake")
    def no_rule(self, line: Line, match: Match) -> None:
        self.deepest = 99
        self.fail(line, "", match[1])
        self.step.build_errors += 1

    @on(r"g?make(?:\[\d+\])?: \*\*\* Waiting", "^make", "^gmake")
    def waiting(self, line: Line, match: Match) -> None:
        """With -j, whether it has to wait is a matter of timing."""


class Ninja(Format):
    name = "ninja"
    wraps = True
    stops = BUILD_ERROR

    def reset(self) -> None:
        self.target: tuple[str, int] | None = None  # the last one that failed, and the step's failures by then

    @on(r"FAILED: (?:\[code=-?\d+\] )?(\S*[./]\S*(?: \S+)*|\S+)$")
    def failed(self, line: Line, match: Match) -> bool:
        if self.step.runner and not first(line.before(), r"\[\d+/\d+\] ", 1):
            return False  # a test's output
        self.settle()
        self.fail(line, match[1], "failed")
        self.target = (match[1], self.step.recognised)
        self.step.skip(line, 1)  # the command
        return True

    @on(r"ninja: build stopped")
    def stopped(self, line: Line, match: Match) -> None:
        self.settle()
        self.end(line)

    @on(r"ninja: (?:error|fatal): (.*)")
    def error(self, line: Line, match: Match) -> None:
        self.fail(line, "", match[1], counts=0)

    def settle(self) -> None:
        if self.target and self.target[1] == self.step.recognised:
            self.step.hand_over(mixed=True)
        self.target = None


FORMATS: list[type[Format]] = [Compiler, Msvc, CMake, Make, Ninja]
