"""TAP (node --test, tap, tape, bats, Test::More), prove, and node's spec reporter."""
# ruff: noqa: RUF001 (the tools print these characters)

import re

from mergebot.triage.cues import FAIL
from mergebot.triage.format import Format, Match, first, gist, in_file, on, thrown, until
from mergebot.triage.lines import Line
from mergebot.triage.step import CRASH

_DIRECTIVE = r"(?i).*(?<!\\)# *(?:TODO|SKIP)"


class Tap(Format):
    """A run is complete when it has as many results as its plan says."""

    name = "tap"
    command = r"node(?: \S+)* --test|tape?|bats"
    failed_tests = 0  # in the run that just ended, for the count that follows it

    def reset(self) -> None:
        self.plan: int | None = None
        self.results = 0
        self.parents: dict[int, str] = {}

    @on(r"TAP version \d+$")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r"( *)# Subtest: (.*)", "^# Subtest: ")
    def subtest(self, line: Line, match: Match) -> None:
        self.parents[len(match[1])] = match[2]

    @on(r"1\.\.(\d{1,9})(?: #.*)?$")
    def planned(self, line: Line, match: Match) -> None:
        self.begin(line)
        self.plan = int(match[1])
        if self.results or not self.plan:
            self.close(line)

    @on(r"( *)(not )?ok(?: (\d+))?(?: -)?(?: (.*))?$", "^ok ", "^not ok")
    def result(self, line: Line, match: Match) -> bool:
        if not match[2] and (not match[3] or (self.began is None and not line.text.startswith("ok 1 - "))):
            return False
        self.begin(line)
        self.results += not match[1]
        details = until(
            line.after(), rf"(?!{match[1]}(?:  |#(?! Subtest))|$)| *(?:not )?ok | *# (?:Subtest|Looks like)"
        )
        if f"{match[1]}  ..." in details:  # comments after the YAML block are the next file's output
            del details[details.index(f"{match[1]}  ...") + 1 :]
        if match[2] and not re.match(_DIRECTIVE, line.text):
            # A number moves when a test is added, so it names only a test that says nothing else.
            name = match[4] or ("unnamed" if first(details, r" *# +expected: ") else match[3] or "")
            self.failure(line, len(match[1]), name.partition(" # time=")[0], details)
        if self.results == self.plan and not match[1]:
            self.close(line)
        if match[2]:
            self.step.skip(line, len(details))
        return True

    def failure(self, line: Line, indent: int, name: str, details: list[str]) -> None:
        text = "\n".join(details)
        counts = "type: 'suite'" not in text
        if "'subtestsFailed'" in text:
            self.found += counts
            return
        if re.search(r"(?m)^ *(?:exitCode|signal): |failureType: '(?:cancelled|testTimeout|hookFailed)", text):
            self.step.stop(CRASH)
            details = [*details, *(row for row in until(line.before(), r"(?!#)") if re.match(r"# \w*Error\b", row))]
        file = re.search(r"(?m)^ *(?:location: '|fileName: )(.*?)(?::\d+:\d+')?$", text)
        test = " > ".join([*(title for at, title in sorted(self.parents.items()) if at < indent), name])
        self.fail(
            line,
            f"{file[1] if file else ''} {test}",
            _said(details),
            test=in_file(file[1] if file else "", test),
            counts=counts,
        )

    @on(r"Bail out!(.*)")
    def bail(self, line: Line, match: Match) -> None:
        self.step.stop(CRASH)
        self.fail(line, "", line.text)

    @on(r"# (?:fail +|Looks like you failed )(\d{1,9})", "^# fail ", "^# Looks like you failed")
    def total(self, line: Line, match: Match) -> bool:
        if self.began is None and int(match[1]) > self.failed_tests:
            self.step.doubt(f"tap counts {match[1]} failures at line {line.number}, but {self.failed_tests} were read")
        return True

    @on(r"# (?:(?:tests|suites|pass|cancelled|skipped|todo|duration_ms) +\d|\{ total: |time=)", "^# ")
    def figures(self, line: Line, match: Match) -> None:
        """They change with every test that is added."""

    def close(self, line: Line) -> None:
        if self.results != self.plan:
            self.step.doubt(f"tap planned {self.plan} tests, but ran {self.results}")
        self.failed_tests = self.found
        self.end(line)


def _said(details: list[str]) -> str:
    """The comments, or the YAML block without the error's place and duration."""
    if details and not first(details, r" *(?:---$|#)", len(details)):  # mocha prints plain text
        return gist(details, r" +at .*[:(]")
    kept, depth, keep = [], None, False
    for text in details:
        key = re.match(r"( *)(\w+) *:", text)
        if key and depth in (None, len(key[1])):
            depth, keep = len(key[1]), key[2] not in _PLACES_AND_TIMES
        if text.lstrip().startswith("#"):
            kept.append(text.lstrip(" #"))
        elif keep and text.strip() != "...":
            kept.append(text.removesuffix("|-"))
    return gist(kept)


_PLACES_AND_TIMES = {
    *("at", "location", "source", "stack", "fileName", "lineNumber", "columnNumber", "line", "column", "origin"),
    *("duration_ms", "duration", "time", "type", "failureType"),
}


class Prove(Format):
    name = "prove"
    command = "prove"

    def reset(self) -> None:
        self.stated = 0

    @on(r"x?t/\S+ \.{2,}(?: |$)", "^t/", "^xt/")
    def file(self, line: Line, match: Match) -> None:
        self.begin(line)

    @on(r"( *)#   Failed test(?: '(.*?)'?)?(?: at (.*) line \d+\.)?$", "^#   Failed test")
    def failed(self, line: Line, match: Match) -> None:
        self.begin(line)
        details = [
            text.lstrip(" #") for text in until(line.after(), r"(?! *#)| *# +(?:Looks like|Failed test|Tests were)")
        ]
        place = first(details, r"at (.*) line \d+\.$", 3)
        said = gist(text for text in details if not place or text != place[0])
        where = f"{match[3] or (place[1] if place else '')} {match[2] or ''}"
        if not match[2] and not said:  # only its line tells a bare `ok` from another
            where = line.text.partition(" at ")[2].removesuffix(".") or where
        self.fail(line, where, said, test=match[2], counts=not match[1])

    @on(r"# Looks like your test exited with \d+")
    def died(self, line: Line, match: Match) -> None:
        cause = first(line.before(), r"(?!#).+", 4)
        self.step.stop(CRASH)
        self.fail(line, "", f"died: {cause[0] if cause else ''}", counts=0)

    @on(r"(\S+) +\(Wstat: (\d+).* Failed: (\d{1,9})\)$", FAIL)
    def summary(self, line: Line, match: Match) -> None:
        self.begin(line)
        failed = int(match[3])
        self.stated += failed
        errors = [text for text in until(line.after(), r"\S") if re.match(r"  (?:Parse errors|Non-zero wait)", text)]
        if errors or int(match[2]) not in (0, min(failed, 254) << 8):  # Test::More exits with its number of failures
            self.step.stop(CRASH)
            self.fail(line, match[1], f"wait status {match[2]} {gist(errors)}", counts=0)

    @on(r"Result: (?:PASS|FAIL|NOTESTS)$")
    def total(self, line: Line, match: Match) -> bool:
        if not first(line.before(), r"Files=\d+, Tests=", 1):
            return False
        self.end(line, self.stated)
        self.epilogue(line, r"Failed \d+/\d+ test programs")
        return True


class NodeSpec(Format):
    """It prints a tree, then the counts, then each failure again with its file."""

    name = "node"
    command = r"node(?: \S+)* --test"
    owed = 0  # failures in the tree that the closing list has yet to give

    def reset(self) -> None:
        self.parents: dict[int, str] = {}
        self.crosses = self.leaves = 0

    @on(r"( *)▶ (.*)", "^▶ ")
    def parent(self, line: Line, match: Match) -> None:
        self.parents[len(match[1])] = match[2]

    @on(r"( *)([✔✖]) (.*?)(?: \(\d+(\.\d+)?ms\))?( # .*)?$", "^✔ ", "^✖ ")
    def result(self, line: Line, match: Match) -> bool:
        if match[2] == "✖" and (file := first(line.before(), r"test at (.*):\d+:\d+$", 1)):
            return self.failure(line, file[1], match[3], todo=bool(match[5]))
        if self.began is None and not match[4]:
            return match[3] == "failing tests:"
        self.begin(line)
        is_parent = self.parents.pop(len(match[1]), None) == match[3]
        if match[2] == "✖" and not match[5]:
            self.crosses += 1
            self.leaves += not is_parent
        return True

    def failure(self, line: Line, file: str, test: str, *, todo: bool) -> bool:
        details = until(line.after(), r" ?\S")
        said = thrown(details, r" +at .*[:(]")
        if said == "'test failed'":
            self.step.doubt(f"{file} did not run to its end")
        if not todo:
            if re.match("'test (?:failed|did not finish|timed out)", said):
                self.step.stop(CRASH)
            self.fail(line, f"{file} {test}", said, test=in_file(file, test))
            self.owed -= 1
        self.end(line)
        self.step.skip(line, len(details))
        return True

    @on(r"ℹ fail (\d{1,9})$")
    def total(self, line: Line, match: Match) -> None:
        if int(match[1]) > self.crosses:
            self.step.doubt(f"node counts {match[1]} failures, but {self.crosses} were read")
        self.owed = max(self.owed, 0) + self.leaves
        self.end(line)
        self.epilogue(line, "ℹ ")

    def finish(self) -> None:
        if self.owed > 0:
            self.step.doubt("node did not list all its failures")
        super().finish()


FORMATS: list[type[Format]] = [Tap, Prove, NodeSpec]
