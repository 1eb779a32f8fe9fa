"""ctest and googletest."""

import re

from mergebot.triage.cues import NUMBER
from mergebot.triage.format import Format, Match, first, on, until
from mergebot.triage.lines import Line
from mergebot.triage.step import CRASH, TIME_OUT

_CTEST_LINE = r" *(?:Start +\d+: |\d+/\d+ +Test +#|\d+% tests passed)"
_ALARMING = re.compile(r"(?i)error|fail|assert|expect|abort|exception")


class CTest(Format):
    """One of its tests is often a whole suite, so the formats in a test's output count too."""

    name = "ctest"
    command = "ctest"
    wraps = True

    def reset(self) -> None:
        self.waiting: tuple[int, str, str, str, int] | None = None
        self.shows_output = "--output-on-failure" in self.step.script.text

    @on(r" +Start +\d+: ", "^Start ")
    def start(self, line: Line, match: Match) -> None:
        self.begin(line)

    @on(
        r" *(?:\d+/\d+ +)?Test +#(\d+): (.{1,500}?) \.*+ *+(?:\*\*\*)?"
        r"(Passed|Failed|Exception|Timeout|Not Run|Skipped|Subprocess \w+|Child \w+)(.{0,80}?) ++[\d.]+ sec$",
        NUMBER,
        "^Test ",
    )
    def result(self, line: Line, match: Match) -> None:
        self.settle()
        self.begin(line)
        if match[3] in ("Passed", "Skipped") or "Disabled" in match[4]:
            return
        if match[3] != "Failed":
            self.step.stop(TIME_OUT if match[3] == "Timeout" else CRASH)
        output = [text for text in until(line.after(), _CTEST_LINE) if text]
        if not output:  # --verbose prints it earlier, after the test's number
            before = until(line.before(), rf" *Start +{match[1]}: ", 2000)
            output = [text.partition(": ")[2] for text in reversed(before) if text.startswith(f"{match[1]}: ")]
        output = [text for text in output if not text.startswith(("Errors while running CTest", "Test timeout"))]
        said = " ".join(_complaints(output) or output)
        self.shows_output |= bool(output)
        self.waiting = (line.number, match[2], match[3] + match[4], said, self.step.recognised)

    @on(r"\d+% tests passed(?:, (\d{1,9}) tests? failed)? out of \d+", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        self.settle()
        if self.found and not self.shows_output:
            self.step.doubt("ctest does not show why its tests failed, as `--output-on-failure` would")
        self.end(line, int(match[1] or 0))
        self.epilogue(
            line,
            r"\t|Total Test time|The following tests|\w+ Time Summary|.* sec\*proc|Errors while",
        )

    @on(
        r"Errors while running CTest|Output from these tests are in|Use \"--rerun-failed",
        "^Errors while",
        "^Output from",
        '^Use "',
    )
    def advice(self, line: Line, match: Match) -> None:
        """It goes to standard error, so it may come anywhere."""

    def settle(self) -> None:
        """A test's output is over. If no format has read it, its text is the best there is to compare."""
        if self.step.runner:
            self.step.runner.abandon()
        if self.waiting:
            number, test, kind, said, recognised = self.waiting
            self.fail(number, test, kind if self.step.recognised > recognised else f"{kind} {said}", test=test)
            self.waiting = None

    def finish(self) -> None:
        self.settle()
        super().finish()


def _complaints(output: list[str]) -> list[str]:
    """The alarming lines, each with the details under it."""
    kept, inside, announced = [], False, False
    for text in output:
        inside = bool(_ALARMING.search(text)) or (inside and (announced or text[0].isspace()))
        announced = text.endswith(":")
        if inside:
            kept.append(text)
    return kept


class GoogleTest(Format):
    name = "googletest"

    @on(r"\[==========\] Running \d+ tests? from")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r"\[  FAILED  \] ([^\s,]+\.[^\s,]+)(?:, where .*?)?(?: \(\d+ ms\))?$")
    def failed(self, line: Line, match: Match) -> None:
        self.begin(line)
        output = until(line.before(), r"\[ RUN      \]|\[  FAILED  \]|\[[-=]{10}\]", 2000)[::-1]
        start = next((at for at, text in enumerate(output) if re.search(r": Failure$|\): error: ", text)), 0)
        self.fail(line, match[1], " ".join(until(output[start:], "Stack trace:")), test=match[1])

    def interrupted(self, line: Line) -> None:
        running = first(line.before(), r"\[ RUN      \] (.*)|\[(?:       OK |  FAILED  )\]", 2000)
        if running and running[1] and not first(line.after(), r"\[(?:       OK |  FAILED  |=+)\]", 2000):
            output = until(line.before(), r"\[ RUN      \]", 2000)
            said = " ".join(text for text in reversed(output) if text.endswith(": Failure"))
            self.fail(line, running[1], f"did not finish {said}", test=running[1])
            self.found, self.began, self.step.runner = 0, None, None

    @on(r"\[==========\] (\d{1,9}) tests? from \d+ test \w+ ran")
    def total(self, line: Line, match: Match) -> None:
        closing = until(line.after(), r"(?!\[  (?:PASSED|FAILED|SKIPPED) )", 5000)
        stated = first(closing, r"\[  FAILED  \] (\d{1,9}) tests?, listed", 5000)
        if first(closing, r".*SetUpTestSuite or TearDownTestSuite", 5000):
            self.step.doubt("a googletest suite failed outside its tests")
        others = (first(closing, rf"\[  {word} +\] (\d{{1,9}}) tests?\b", 5000) for word in ("PASSED", "SKIPPED"))
        # --gtest_brief does not count the failures.
        self.end(line, int(stated[1]) if stated else int(match[1]) - sum(int(row[1]) for row in others if row))
        self.epilogue(line, r"\[  (?:PASSED|FAILED|SKIPPED) | *\d+ FAILED TESTS?$| *YOU HAVE \d+ DISABLED")


FORMATS: list[type[Format]] = [CTest, GoogleTest]
