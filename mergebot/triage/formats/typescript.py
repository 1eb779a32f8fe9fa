"""tsc and eslint."""

from mergebot.triage.cues import ERROR, NUMBER
from mergebot.triage.format import Format, Match, first, gist, on, until
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, MAX_FAILURES, Step


class Tsc(Format):
    name = "tsc"
    command = "(?:vue-)?tsc"
    stops = BUILD_ERROR

    @on(r"(?=.*error TS)(?:(\S.{0,400}?)(?:\(\d+,\d+\):|:\d+:\d+ -) )?error (TS\d+: .*)", ERROR)
    def error(self, line: Line, match: Match) -> None:
        details = until(line.after(), r"(?!  +\S)")
        self.fail(line, match[1] or "", f"{match[2]} {gist(details)}")
        self.step.skip(line, len(details))

    @on(r"Found (\d{1,9}) errors?(?: in .*|\.)$")
    def total(self, line: Line, match: Match) -> bool:
        if not self.found:
            return False
        self.end(line, int(match[1]))
        self.epilogue(line, r"Errors +Files$| +\d+  \S+:\d+$")
        return True


class Eslint(Format):
    name = "eslint"
    command = "eslint"

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.file = ""
        self.warnings: list[tuple[int, str, str]] = []

    @on(r" +\d+:\d+ +(error|warning) +(.*)", NUMBER)
    def problem(self, line: Line, match: Match) -> None:
        if title := first(line.before(), r"(?:[A-Z]:|\.)?[/\\]\S.*|\S+\.\w+$", 1):
            self.file = title[0]
            self.step.explain(line.number - 1)
        if match[1] == "error":
            self.fail(line, self.file, match[2])
        elif len(self.warnings) <= MAX_FAILURES:
            self.warnings.append((line.number, self.file, match[2]))

    @on(r"✖ \d+ problems? \((\d{1,9}) errors?")
    def total(self, line: Line, match: Match) -> None:
        # With errors eslint does not say whether the warnings are too many as well.
        if "--max-warnings" in self.step.script.text + self.step.launched[0].text or first(
            line.after(), "ESLint found too many warnings", 5
        ):
            for number, file, text in self.warnings:
                self.fail(number, file, f"warning: {text}", counts=0)
        self.warnings = []
        self.end(line, int(match[1]))
        self.epilogue(line, r".* potentially fixable with|ESLint found too many warnings")


FORMATS: list[type[Format]] = [Tsc, Eslint]
