"""javac, JUnit 4 and 5, Maven and Gradle."""

import re
from collections.abc import Iterable

from mergebot.triage.cues import ERROR, FAIL, NUMBER
from mergebot.triage.format import Format, Match, first, on, one_line, thrown, until
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, CRASH, FIRST_FAILURE, LOAD_ERROR

_FRAME = r"\s+at \S+\(|\s*[\w.$/<>@]+\((?:\w+\.\w+(?::\d+)?|Native Method|Unknown Source)\)$"


def _symbol(lines: Iterable[str]) -> str:
    """`cannot find symbol` says which one only after the source."""
    lines = until(lines, r".*: (?:error|warning): |\[\w+\] |\d+ errors?$", 8)
    return " ".join(text for text in lines if re.match(r" +(?:symbol|required|found|reason) *:", text))


def _thrown(line: Line, stop: str) -> str:
    return thrown(until(line.after(), stop), _FRAME)


class Javac(Format):
    name = "javac"
    command = "javac"
    stops = BUILD_ERROR

    @on(r"(\S[^:]*\.java|[A-Z]:[^:]*\.java):\d+: error: (.*)", ERROR)
    def error(self, line: Line, match: Match) -> None:
        self.fail(line, match[1], f"{match[2]} {_symbol(line.after())}")

    @on(r"error: (warnings found and -Werror specified)")
    def warnings(self, line: Line, match: Match) -> None:
        self.fail(line, "", match[1])
        self.step.hand_over()

    @on(r"(\d{1,9}) errors?$", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        if first(line.after(), r"only showing the first", 2):
            self.step.doubt("javac stopped listing errors")
        self.end(line, int(match[1]))
        self.epilogue(line, r"\d+ warnings?$")


class JUnit4(Format):
    name = "junit"
    command = r"java .*JUnitCore"

    @on(r"JUnit version \d")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r"(\d{1,9})\) (\S.*)", NUMBER)
    def failed(self, line: Line, match: Match) -> bool:
        if self.began is None or int(match[1]) != self.found + 1:
            return False
        if "(" not in match[2] or match[2].startswith("initializationError"):
            self.step.stop(LOAD_ERROR)
        self.fail(line, match[2], _thrown(line, r"\d+\) |FAILURES!!!"), test=match[2])
        return True

    @on(r"Tests run: \d+,  Failures: (\d{1,9})$")
    @on(r"OK \(\d+ tests?\)()$")
    def total(self, line: Line, match: Match) -> None:
        self.end(line, int(match[1] or 0))


class JUnit5(Format):
    name = "junit"
    command = r"java .*(?:ConsoleLauncher|junit-platform-console\S*)"

    @on(r"Thanks for using JUnit!|Failures \(\d+\):$|╷$", "^Thanks for using JUnit", "^Failures (", "^╷")
    def start(self, line: Line, match: Match) -> bool:
        if line.text == "╷" and not first(line.after(), ".─ JUnit", 1):
            return False
        self.begin(line)
        return True

    @on(r"    => (.*)")
    def failed(self, line: Line, match: Match) -> bool:
        title = first(line.before(), r"  (\S.*)", 2)
        if self.began is None or not title:
            return False
        source = first(line.before(), r".*className = '(.*?)'", 1)
        said = _thrown(line, r"  JUnit |Test run finished")
        self.fail(line, f"{source[1] if source else ''} {title[1]}", f"{match[1]} {said}", test=title[1])
        return True

    @on(r"Test run finished after \d+ ms")
    def total(self, line: Line, match: Match) -> None:
        rows = until(line.after(), r"(?!\[ +\d+ )")
        self.end(line, sum(map(int, re.findall(r"(\d{1,9}) \w+ failed", " ".join(rows)))))
        self.step.skip(line, len(rows))


class Maven(Format):
    name = "maven"
    command = r"mvnw?"
    explained = 0  # failures that no failed goal has claimed yet
    started: int | None = None

    @on(r"\[INFO\] Scanning for projects")
    def build(self, line: Line, match: Match) -> None:
        self.started = line.number

    @on(r"(?:\[INFO\] )? T E S T S$", "^[INFO]  T E S T S", "^T E S T S")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r"(?:\[ERROR\] )?Tests run: \d+, .* Time elapsed", FAIL)
    def suite(self, line: Line, match: Match) -> None:
        self.begin(line)

    @on(r"(?=.*+(?<=!))(?:\[ERROR\] )?(\S.{0,600}?) (?:--| ) ?Time elapsed: .* <<< (?:FAILURE|ERROR)!$", FAIL, ERROR)
    def failed(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.explained += 1
        self.fail(line, match[1], _thrown(line, r"\[(?:INFO|ERROR|WARNING)\]"), test=match[1])

    @on(r"(?:\[\w+\] )?Tests run: \d+, Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: \d+(?:, Flakes: \d+)?$", FAIL)
    def total(self, line: Line, match: Match) -> None:
        self.end(line, int(match[1]) + int(match[2]))

    @on(r"\[ERROR\] (\S.*\.java):\[\d+(?:,\d+)?\] (.*)")
    def compile_error(self, line: Line, match: Match) -> None:
        self.step.stop(BUILD_ERROR)
        self.explained += 1
        self.fail(line, match[1], f"{match[2]} {_symbol(line.after())}", counts=0)

    @on(r"\[INFO\] Reactor Summary")
    def modules(self, line: Line, match: Match) -> None:
        if first(until(line.after(), r"\[INFO\] BUILD", 2000), r".* SKIPPED$", 2000):
            self.step.stop("a failed module that others depend on or follow", "`--fail-at-end`")

    @on(r"\[INFO\] (?:BUILD FAILURE|.* FAILURE \[)|\[ERROR\] COMPILATION ERROR", FAIL, "^[ERROR] COMP")
    def heading(self, line: Line, match: Match) -> None:
        """The failed goal follows."""

    @on(r"\[ERROR\] Failed to execute goal (.*)")
    def goal(self, line: Line, match: Match) -> bool:
        rest = until(line.after(), r"\[ERROR\] Failed to execute goal|(?!\[ERROR\])")
        if first(
            [line.text, *rest], r".*?(?:The forked VM terminated|There was (?:a timeout|an error) in the fork)", None
        ):
            self.step.stop(CRASH)
            self.step.doubt("Maven's test process died, and may not have reported all its failures")
        elif not self.explained or not re.search("There (?:are|were) test failures|Compilation failure|: *$", match[1]):
            self.step.stop("a failed Maven goal")
            self.step.hand_over()
            return False
        if self.began is None:
            self.began = self.started
            self.end(line)
        self.step.skip(line, len(rest))
        return True


class Gradle(Format):
    """Tasks run side by side and the two output streams mix, so counts are compared only for the whole build."""

    name = "gradle"
    command = r"gradlew?"

    def reset(self) -> None:
        self.started: int | None = None
        self.task = ""
        self.stated = self.failed_suites = 0
        self.failing = False

    @on(r"> Task (\S+)( FAILED$)?")
    def heading(self, line: Line, match: Match) -> None:
        self.started = self.started or line.number
        self.task = match[1]
        self.failing |= bool(match[2])

    @on(r"(?=.*+(?<= FAILED))(\S.{0,600}? > .*) FAILED$", FAIL)
    def failed(self, line: Line, match: Match) -> None:
        self.failing = True
        said = _thrown(line, r"(?!    |$)")
        # By default Gradle gives no message, so only the place tells one assertion from another.
        place = re.match(r"[\w.$]+ at (\w+\.\w+:\d+)", said)
        said = re.sub(r" at \w+\.\w+:\d+", "", said)
        self.fail(line, f"{self.task} {match[1]}", said, test=match[1], at=place[1] if place else "")

    @on(r"\d+ tests? completed, (\d{1,9}) failed", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        self.stated += int(match[1])

    @on(r"\* What went wrong:$")
    def cause(self, line: Line, match: Match) -> None:
        self.failing = True
        lines = until(line.after(), r"\* Try:|\* What went wrong|BUILD FAILED")
        carries_on = "--continue" in self.step.script.text
        if first(lines, r"> There were failing tests"):
            self.failed_suites += 1
            if first(lines, r"Execution failed for task ':[^']+:") and not carries_on:  # one of several projects
                self.step.stop(FIRST_FAILURE, "`--continue`")
        elif first(lines, r" *> Compilation (?:failed|error)") and self.step.build_errors:
            self.step.stop(BUILD_ERROR)
        else:
            self.step.hand_over()
            if first(lines, r".*Process 'Gradle Test Executor"):
                self.step.stop(CRASH)
                self.step.doubt("Gradle's test process died, and may not have reported all its failures")
            elif not carries_on:
                self.step.stop("a failed Gradle task", "`--continue`")

    @on(r"BUILD (FAILED|SUCCESSFUL) in ", "^BUILD ")
    def closing(self, line: Line, match: Match) -> None:
        stated = max(self.stated, self.failed_suites)
        if stated > self.found:
            self.step.doubt(f"gradle counts {stated} failures, but {self.found} were read")
        if not self.step.handed_over:
            self.began = self.started
        self.end(line)

    def finish(self) -> None:
        if self.failing:
            self.step.doubt("gradle did not print its summary")


Kotlin = one_line("kotlin", r"e: (?P<where>\S+\.kts?):\d+:\d+ (?P<what>.*)", builds=True)

FORMATS: list[type[Format]] = [Javac, JUnit4, JUnit5, Maven, Gradle, Kotlin]
