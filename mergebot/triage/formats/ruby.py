"""rspec and minitest."""

import re
from itertools import islice

from mergebot.triage.cues import NUMBER
from mergebot.triage.format import DOTS, Format, Match, first, gist, in_file, on, tally, until
from mergebot.triage.lines import Line
from mergebot.triage.step import LOAD_ERROR


class Rspec(Format):
    name = "rspec"
    command = "rspec"

    def reset(self) -> None:
        self.listing = False  # pending examples are numbered too, before the failures

    @on(r"Failures:$")
    def section(self, line: Line, match: Match) -> bool:
        self.listing = bool(first(line.after(), r"  1\) ", 2))
        if self.listing:
            self.begin(line)
        return self.listing

    @on(r"  (\d{1,9})\) (.*)", NUMBER)
    def failed(self, line: Line, match: Match) -> bool:
        if not self.listing or int(match[1]) != self.found + 1:
            return False
        body = until(line.after(), r"  \d+\) |Finished in |Top \d+ slowest ")
        file = first(body, r" +# (\S+_spec\.rb):\d+", 1000)
        said = gist(text for text in body if not text.lstrip().startswith("# "))
        self.fail(line, f"{file[1] if file else ''} {match[2]}", said, test=in_file(file[1] if file else "", match[2]))
        return True

    @on(r"An error occurred (while loading \S+|in an? .* hook)")
    def broke(self, line: Line, match: Match) -> None:
        self.step.stop(LOAD_ERROR)
        body = until(line.after(), r"# ")
        start = next((at for at, text in enumerate(body) if text.startswith("Failure/Error")), 0)
        self.begin(line)
        self.fail(line, match[1].rstrip("."), gist(body[start:]))

    @on(r"\d+ examples?, \d+ failures?", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        if not self.trace_back(line, 1, r".* \(FAILED - 1\)$"):  # the documentation format marks only failures
            self.trace_back(line, tally(line.text, "examples?"), DOTS)
        self.end(line, tally(line.text, "failures?|errors?"))
        self.epilogue(line, r"Failed examples:|rspec '?\./|Randomized with seed|.*exe/rspec .* failed$")


class Minitest(Format):
    name = "minitest"
    command = r"rails test"

    @on(r"# Running:$")
    def start(self, line: Line, match: Match) -> None:
        self.restart(line)

    @on(r" *(?:\d+\) )?(?:Failure|Error):$", NUMBER, "^Failure:", "^Error:")
    def failed(self, line: Line, match: Match) -> bool:
        title = first(line.after(), r"(\S.*?#.*?)(?: \[(.*):\d+\])?:$", 1)
        if not title:
            return False
        self.begin(line)
        body = until(
            line.after(), r" *(?:\d+\) )?(?:Failure|Error|Skipped):$|\d+ runs, |    \S+:\d+:in |(?:bin/)?rails test "
        )
        name = re.sub(r"#test_\d{4}_(?!anonymous$)", "#", title[1])  # specs are numbered in the order of their file
        frames = until(islice(line.after(), len(body), None), r"(?!    \S)")
        frame = first(reversed(frames), r"    (\S*(?:_test|_spec|test_\w+)\.rb):\d+")
        file = title[2] or (frame[1] if frame else "")
        self.fail(line.number + 1, f"{file} {name}", gist(body[1:]), test=title[1])
        return True

    @on(r"\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors", NUMBER)
    def total(self, line: Line, match: Match) -> None:
        self.end(line, tally(line.text, "failures|errors"))
        self.epilogue(
            line, r"You have skipped|rake aborted!|Command failed with status|\S+:in |Tasks: TOP|\(See full trace"
        )


FORMATS: list[type[Format]] = [Rspec, Minitest]
