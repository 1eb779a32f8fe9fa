"""jest, vitest and mocha."""
# ruff: noqa: RUF001 (the tools print these characters)

import re
from itertools import dropwhile, islice

from mergebot.triage.cues import NUMBER
from mergebot.triage.format import Format, Match, first, gist, in_file, on, statement, tally, thrown, until
from mergebot.triage.lines import Line
from mergebot.triage.step import CRASH, FIRST_FAILURE, LOAD_ERROR


class Jest(Format):
    name = "jest"
    command = "jest"

    def reset(self) -> None:
        self.file = ""  # the failed file whose report this is
        self.files: set[str] = set()
        self.tests: set[tuple[str, str]] = set()
        self.repeating = False

    @on(r" ?(PASS|FAIL) +((?:\S+ +)??\S+\.[cm]?[jt]sx?)(?: \(.*\))?$", "^^PASS ", "^FAIL ")
    def suite(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.file = match[2] if match[1] == "FAIL" and not self.repeating else ""

    @on(r"Summary of all failing tests$")
    def repeat(self, line: Line, match: Match) -> None:
        self.repeating, self.file = True, ""

    @on(r"  ● (?!Console$)(.*)")
    def failed(self, line: Line, match: Match) -> None:
        if not self.file:
            return
        report = until(line.after(), r" {0,3}\S")
        said = thrown(report, r" +(?:> *)?\d+ \|| +at .*[:(]")
        self.files.add(self.file)
        if match[1] == "Test suite failed to run":
            self.step.stop(LOAD_ERROR)
            self.fail(line, self.file, f"{match[1]}: {said}", counts=0)
        else:
            self.tests.add((self.file, match[1]))
            self.fail(line, f"{self.file} {match[1]}", said, test=in_file(self.file, match[1]), at=statement(report))

    @on(r"Jest: .*threshold")
    def coverage(self, line: Line, match: Match) -> None:
        self.fall_short(line)

    @on(r"Test Suites: (.*)")
    def total(self, line: Line, match: Match) -> None:
        tests = first(line.after(), r"Tests: (.*)", 1)
        if not tests:
            return
        if " of " in match[1]:
            self.step.stop(FIRST_FAILURE, "leaving out `--bail`")
        if not self.files and tally(match[1], "failed"):  # a runner or a reporter of its own
            self.step.hand_over()
            self.began = None
        elif tally(match[1], "failed") != len(self.files):
            self.step.doubt(f"jest counts {tally(match[1], 'failed')} failed files, but {len(self.files)} were read")
        stated = tally(tests[1], "failed")
        self.end(line, None if len(self.tests) <= stated <= self.found else stated)  # a test can have several errors
        self.epilogue(line, r"Tests: |Snapshots: |Time: |Seed: |Ran all test suites|Force exiting Jest")


class Vitest(Format):
    name = "vitest"
    command = "vitest"
    annotations = 0  # its reporter for Actions repeats each failure as one

    def reset(self) -> None:
        self.listing = ""

    @on(r" RUN  v\d+\.\d+")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r"⎯+ Failed (Tests|Suites) \d+ ⎯", "^⎯")
    def section(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.listing = match[1]

    @on(r" FAIL  (.*)")
    def failed(self, line: Line, match: Match) -> bool:
        if not self.listing:
            return False
        report = until(dropwhile(lambda text: text.startswith(" FAIL  "), line.after()), "⎯")
        said = thrown(report, r" ❯ | +at ")
        if self.listing == "Suites":
            self.step.stop(LOAD_ERROR)
            self.fail(line, match[1].partition(" [ ")[0], said, counts=0)
        else:
            self.fail(line, match[1], said, test=match[1])
        self.annotations += 1
        return True

    @on(r"⎯+ (Unhandled Error|Unhandled Rejection|Uncaught Exception|Startup Error) ⎯", "^⎯")
    def unhandled(self, line: Line, match: Match) -> None:
        self.step.stop(CRASH)
        self.annotations += 1
        self.fail(line, match[1], gist(line.after(), r" ❯ |⎯| +at "))

    @on(r"ERROR: Coverage for \w+ .* does not meet")
    def coverage(self, line: Line, match: Match) -> None:
        self.fall_short(line)

    @on(r" *Test Files  ")
    def total(self, line: Line, match: Match) -> None:
        rows = until(line.after(), r"(?! +(?:Tests|Errors|Type Errors|Start at|Duration)  )")
        self.end(line, tally(" ".join(rows), "failed|errors?"))
        self.step.skip(line, len(rows))

    @on(r".", "^##[error]")
    def annotation(self, line: Line, match: Match) -> bool:
        if not line.annotated or not self.annotations or not re.match(r"\w*Error\b", line.text):
            return False
        self.annotations -= 1
        lines = list(islice(line.after(), 100))
        message = until(lines, " ❯ ")
        if frames := until(lines[len(message) :], "(?! ❯ )"):
            self.step.skip(line, len(message) + len(frames))
        return True


class Mocha(Format):
    """Its count comes before its reports, so the last report ends the run."""

    name = "mocha"
    command = "_?mocha"

    def reset(self) -> None:
        self.stated = 0

    @on(r"  \d+ passing \(\w+\)$", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        failing = first(line.after(), r"  (\d{1,9}) failing$", 2)
        self.restart(line)
        tests = tally(" ".join([line.text, *islice(line.after(), 2)]), "passing|pending|failing")
        self.trace_back(line, tests, r"(?:  )+(?:[✔✓√-]|\d+\)) |  ([․.!,]+)$")
        if failing:
            self.stated = int(failing[1])
        else:
            self.end(line, 0)

    @on(r"  (\d{1,9})\) (.*)", NUMBER)
    def failed(self, line: Line, match: Match) -> bool:
        if not self.stated or int(match[1]) != self.found + 1:
            return False
        lines = [match[2], *until(line.after(), r"  \d+\) | +at .*[:(]")]
        titles = next((at for at, text in enumerate(lines) if text.endswith(":")), 0) + 1
        test = " ".join(text.strip() for text in lines[:titles]).removesuffix(":")
        if '" hook' in test:
            self.step.stop(LOAD_ERROR)
        message = lines[titles:]
        stack = until(islice(line.after(), len(lines) - 1, None), r"(?! +(?:at |Caused by: ))")
        frame = first(reversed(stack), r" +at (?:.*\()?(?!node:|internal/|.*node_modules)(\S+?):\d+:\d+\)?$")
        file = frame[1] if frame else ""
        self.fail(line, f"{file} {test}", thrown(message + stack, r" +at .*[:(]"), test=in_file(file, test))
        if self.found == self.stated:
            self.end(line)
            self.step.skip(line, len(lines) - 1 + len(stack) if stack else titles)
        return True

    def finish(self) -> None:
        if self.stated:
            self.step.doubt(f"mocha counts {self.stated} failures, but {self.found} were read")

    @on(r" ?Exception during run: (.*)")
    def broke(self, line: Line, match: Match) -> None:
        self.step.stop(LOAD_ERROR)
        self.fail(line, "", f"{match[1]} " + gist(line.after(), r" +at "), counts=0)


FORMATS: list[type[Format]] = [Jest, Vitest, Mocha]
