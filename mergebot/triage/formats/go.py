"""go test, and the errors of go build and go vet."""

import re

from mergebot.triage import scrub
from mergebot.triage.cues import PLACE
from mergebot.triage.format import Format, Match, first, on, until
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, CRASH, MAX_FAILURES

_MARK = re.compile(r"=== (?:RUN|CONT|NAME|PAUSE) +(.*)")


class GoTest(Format):
    """A package's name comes after its tests, so they wait for it. There is no count, only a closing `FAIL`."""

    name = "go test"
    command = "go test"
    unfinished = False

    def reset(self) -> None:
        self.tests: list[tuple[int, str, str]] = []
        self.verbose = self.crashed = False

    @on(r"=== RUN ", "^^=== RUN ")
    def run(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.verbose = True

    @on(r"( *)--- FAIL: (\S+) \(", "^--- FAIL: ")
    def failed(self, line: Line, match: Match) -> None:
        self.begin(line)
        said = self.said_below(line, len(match[1]) + 4)
        if match[2].startswith("Example"):  # what it got and wanted is not indented
            said = until(line.after(), r"--- |=== |FAIL$|panic: ")
        elif self.verbose and not said:
            said = _said_earlier(line, match[2])
        self.keep(line, match[2], " ".join(said))

    def said_below(self, line: Line, indent: int) -> list[str]:
        """Gives the messages under a test's result. Without -v, some may follow those of its subtests."""
        outside = rf"(?! {{{indent}}}|$)"
        said = []
        in_subtest = False
        for text in until(line.after(), f"{outside}| *--- " if self.verbose else outside):
            if text[indent : indent + 1].strip():
                in_subtest = text.startswith("--- ", indent)
            if text and not in_subtest:
                said.append(text)
        return said

    @on(r"((?:panic|fatal error): .*?)(?: \[recovered.*\])?$", "^panic: ", "^fatal error: ")
    def panic(self, line: Line, match: Match) -> bool:
        if not first(line.after(), r"goroutine \d+ |runtime stack:", 60):
            return False
        self.begin(line)
        self.crashed = True
        self.step.stop(CRASH)
        test = first(line.after(), r"\S+\.(Test\w*)[.(]", 400)
        self.keep(line, "", f"{match[1]} in {test[1]}" if test else match[1])
        return True

    @on(r"(ok  |FAIL)\t(\S+)(?: (\[.* failed\]))?", "^ok  \t", "^FAIL\t")
    def package(self, line: Line, match: Match) -> None:
        for number, test, said in self.tests if match[1] == "FAIL" else ():
            self.fail(number, f"{match[2]} {test}", said, test=test or None)
        if match[1] == "FAIL":
            before = until(line.before(), r"(?!FAIL$|exit status \d+$|coverage: )", 3)
            self.unfinished = not first(before, "exit status")  # without a list of packages there is no closing line
            if match[3]:
                self.step.stop(BUILD_ERROR)
                self.fail(line, match[2], match[3])
                if self.step.build_errors == 0:
                    self.step.hand_over()
            elif not self.crashed and not (self.tests and "FAIL" in before):
                self.step.stop(CRASH)
                self.step.hand_over(mixed=True)
                self.began = None
        self.end(line)

    @on(r"FAIL$|PASS$", "^FAIL", "^PASS")
    def closing(self, line: Line, match: Match) -> bool:
        if self.began is None and self.unfinished and line.text == "FAIL":
            self.unfinished = False
            self.end(line)
            return True
        if self.began is not None and not first(line.after(), r"(?:ok  |FAIL)\t", 5):  # a test binary, run directly
            self.flush()
            self.end(line)
            return True
        return self.began is not None

    def keep(self, line: Line, test: str, said: str) -> None:
        if len(self.tests) <= MAX_FAILURES:
            self.tests.append((line.number, test, scrub.abridged(said)))

    def flush(self) -> None:
        for number, test, said in self.tests:
            self.fail(number, test, said, test=test or None)

    def finish(self) -> None:
        self.flush()
        if self.unfinished:
            self.step.doubt("go test did not print its closing line")
        super().finish()


def _said_earlier(line: Line, test: str) -> list[str]:
    """With -v a test's messages come as they happen, under marks that say whose they are."""
    said: list[str] = []
    part: list[str] = []
    for text in line.before():
        if mark := _MARK.match(text):
            if mark[1] == test:
                said += part
                if text.startswith("=== RUN"):
                    break
            part = []
        elif text.startswith("    ") and not text.lstrip().startswith("--- "):
            part.append(text)
    return said[::-1]


class GoBuild(Format):
    name = "go"
    stops = BUILD_ERROR

    @on(r"(?:vet: )?(\S+\.go):\d+:\d+: (.*)", PLACE)
    def error(self, line: Line, match: Match) -> None:
        details = until(line.after(), r"(?!\t)")
        self.fail(line, match[1], " ".join([match[2], *details]))
        self.step.skip(line, len(details))


FORMATS: list[type[Format]] = [GoTest, GoBuild]
