"""Tools that start other tools. Their closing lines need no format: they are strays that trunk prints too."""

from mergebot.triage.format import Format, Match, first, on
from mergebot.triage.lines import Line
from mergebot.triage.script import Script
from mergebot.triage.step import FIRST_FAILURE


class Npm(Format):
    name = "npm"

    @on(r"> \S+@\S* \S+(?: /\S+)?$|> [\w:-]+$", "^> ")
    def script(self, line: Line, match: Match) -> bool:
        if script := first(line.after(), r"> (.*)", 1):
            self.step.launched = (Script(script[1]), line.number)
            self.step.skip(line, 1)
        return bool(script)


class Turbo(Format):
    name = "turbo"

    @on(r" *Tasks: +(\d{1,9}) successful, (\d{1,9}) total$", "^Tasks: ")
    def total(self, line: Line, match: Match) -> None:
        failed = first(line.after(), r" *Failed: +(.*)", 4)
        if failed and int(match[1]) + len(failed[1].split(", ")) < int(match[2]):
            self.step.stop(FIRST_FAILURE, "`turbo run --continue`")


FORMATS: list[type[Format]] = [Npm, Turbo]
