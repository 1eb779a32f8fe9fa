"""cargo build, clippy, test and nextest."""

import re

from mergebot.triage import scrub
from mergebot.triage.cues import ERROR
from mergebot.triage.format import Format, Match, first, gist, on, tally, until
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, CRASH, FIRST_FAILURE, MAX_FAILURES

_PANIC_ENDS = r"[.F]*(?:note: |stack backtrace:|test \S+ .*\.\.\. |FAILED$|thread '|---- |failures:$)|[.F]+$"
_NEXTEST_FAILED = r"FAIL(?: \+ LEAK)?|SIG[A-Z]+|ABORT|TIMEOUT|LEAK-FAIL|XFAIL"
_NEXTEST_STATUS = r" *(?:[A-Z][A-Z\d /+-]+|Summary) \[[ >\d.]+s?\] | *Cancell?ing |error: test run failed|─{12}$|-{12}$"


class Rustc(Format):
    name = "rustc"
    stops = BUILD_ERROR

    def reset(self) -> None:
        self.stated = self.most = 0

    @on(r"error: (?:could not compile `.*|aborting) due to (\d{1,9} )?previous error")
    def total(self, line: Line, match: Match) -> None:
        self.stated += int(match[1] or 1)
        self.most = max(self.most, int(match[1] or 1))

    @on(r"error(\[E\d+\])?: (.*)")
    def error(self, line: Line, match: Match) -> bool:
        body = until(line.after(), r"$|error|warning", 60)
        place = first(body, r" *--> (.*?):\d+:\d+$", 4)
        if not match[1] and not (place and place[1].endswith(".rs")):
            return False
        label = first(body, r"[ |]*\|[ |_-]*\^+[ -]*(.*)")  # `mismatched types` alone says too little
        self.fail(line, place[1] if place else "", f"{match[1] or ''} {match[2]}: {label[1] if label else ''}")
        return True

    @on(r"(\S+\.rs):\d+:\d+: error(\[E\d+\])?: (.*)", ERROR)
    def short(self, line: Line, match: Match) -> None:
        self.fail(line, match[1], f"{match[2] or ''} {match[3]}")

    def finish(self) -> None:
        # cargo prints an error once, though a crate and its tests both count it.
        if self.stated and not self.found:  # an error without a place, such as the linker's
            self.step.stop(BUILD_ERROR)
            self.step.hand_over()
        elif self.found < self.most:
            self.step.doubt(f"cargo counts {self.stated} errors, but {self.found} were read")


class CargoTest(Format):
    name = "cargo test"
    command = r"cargo(?: \+\S+)? test"

    def reset(self) -> None:
        self.binary = self.current = ""
        self.messages: dict[str, tuple[int, str]] = {}
        self.names: list[tuple[int, str]] = []

    @on(r"running \d+ tests?$")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)
        if title := first(
            line.before(), r" +(?:Running (?:unittests )?(\S+) \(.*?([\w-]+)-\w{16}|(Doc-tests) (\S+))", 3
        ):
            self.binary = " ".join(filter(None, title.groups()))

    @on(r"---- (.*) stdout ----$")
    def output(self, line: Line, match: Match) -> None:
        body = until(line.after(), r"---- .* stdout ----$|failures:$")
        if not first(body, r"thread '.*panicked at", 2000):  # it returned an error, or should have panicked
            said = " ".join(text for text in body if re.match("[Ee]rror|note: test", text))
            self.remember(match[1], line, f"{said} {_causes(body)}")
        self.current = match[1]

    @on(r"[.F]*thread '(.*?)'(?: \(\d+\))? panicked at (.*)", "^thread '", "^.")
    def panic(self, line: Line, match: Match) -> None:
        text = f"{match[2]} " + gist(line.after(), _PANIC_ENDS if self.began else f"$|{_PANIC_ENDS}")
        if self.began is None:
            self.step.stop(CRASH)
            self.fail(line, match[1], text, counts=0)
        else:
            self.remember(self.current or match[1], line, text)

    @on(r"failures:$")
    def listing(self, line: Line, match: Match) -> None:
        names = until(line.after(), r"(?!    \S)", MAX_FAILURES)
        self.names = [(line.number + at, name.strip()) for at, name in enumerate(names, 1)]

    @on(r"test result: \w+\. \d+ passed; (\d{1,9}) failed")
    def total(self, line: Line, match: Match) -> None:
        for listed, name in self.names:
            number, text = self.messages.get(name, (listed, ""))
            name = re.sub(r" \(line \d+\)", "", name)
            self.fail(number, f"{self.binary} {name}", text, test=name)
        self.end(line, int(match[1]))

    @on(r"error: (?:doc)?test failed, to rerun pass")
    def stopped(self, line: Line, match: Match) -> None:
        if "--no-fail-fast" not in self.step.script.text:  # later test binaries do not run
            self.step.stop(FIRST_FAILURE, "`--no-fail-fast`")
        cause = first(line.after(), r"  process didn't exit successfully: .*` \((.*)\)", 3)
        if cause and cause[1] != "exit status: 101":
            self.step.stop(CRASH)
            self.fail(line, self.binary, cause[1], counts=0)
        if self.began is not None:
            self.abandon()

    @on(r"error: \d+ targets? failed:")
    def targets(self, line: Line, match: Match) -> None:
        self.epilogue(line, r"    `")

    def remember(self, name: str, line: Line, text: str) -> None:
        if len(self.messages) < MAX_FAILURES:
            # A test's own panic may only pass on that of a thread which it started.
            number, earlier = self.messages.get(name, (line.number, ""))
            self.messages[name] = (number, scrub.abridged(f"{earlier} {text}"))


class Nextest(Format):
    """It reports a test when it ends, and again after the count if it failed on every try."""

    name = "nextest"
    command = r"cargo(?: \+\S+)? nextest"

    def reset(self) -> None:
        self.messages: dict[str, str] = {}
        self.listed: dict[str, tuple[int, str]] = {}
        self.stated: int | None = None

    @on(r" +Starting \d+ tests? across \d+ binar")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(
        rf" *(?:TRY \d+ )?({_NEXTEST_FAILED}) \[[ \d.]+s\] (?:\([ \d/─]+\) )?(.*)",
        *(f"^{word}" for word in ("TRY ", "FAIL", "SIG", "ABORT", "TIMEOUT", "LEAK-FAIL", "XFAIL [")),
    )
    def failed(self, line: Line, match: Match) -> None:
        self.begin(line)
        test = " ".join(match[2].split())
        report = [text.strip() for text in until(line.after(), _NEXTEST_STATUS)]
        if len(self.messages) < MAX_FAILURES and (said := _nextest_message(report)):
            self.messages[test] = scrub.abridged(said)
        if self.stated is not None and len(self.listed) <= MAX_FAILURES:
            self.listed[test] = (line.number, match[1])

    @on(r" +Summary \[[ \d.]+s\] \d+(/\d+)? tests? run: (.*)")
    def total(self, line: Line, match: Match) -> None:
        self.begin(line)
        if match[1]:
            self.step.stop(FIRST_FAILURE, "`--no-fail-fast`")
        self.stated = tally(match[2], "failed|timed out|exec failed")
        if not self.stated:
            self.end(line, 0)

    @on(r"error: test run failed$")
    def closing(self, line: Line, match: Match) -> bool:
        if self.stated is None:
            return False
        for test, (number, status) in self.listed.items():
            self.fail(number, test, f"{status} {self.messages.get(test, '')}", test=test)
            if test not in self.messages and status == "FAIL":
                self.step.doubt(f"nextest does not show why {test[:200]} failed")
        self.end(line, self.stated)
        return True


def _nextest_message(report: list[str]) -> str:
    """Gives a test's panics, or the error that it returned."""
    said = []
    for at, text in enumerate(report):
        if panic := re.match(r"thread '.*?'(?: \(\d+\))? panicked at (.*)", text):
            said.append(f"{panic[1]} {gist(report[at + 1 :], _PANIC_ENDS + '|─|--- ')}")
        elif re.match(r"Error: |note: test did not|fatal runtime error", text):
            said.append(gist(report[at:], r"$|test \S+ \.\.\. |─"))
    return " ".join([*said, _causes(report)]).strip() if said else ""


def _causes(report: list[str]) -> str:
    """Gives the list that anyhow prints under an error, whose own message is often only a context."""
    return gist(report[report.index("Caused by:") :], r"$|─") if "Caused by:" in report else ""


FORMATS: list[type[Format]] = [Rustc, CargoTest, Nextest]
