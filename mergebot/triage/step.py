"""What one step of a job has shown so far, and what that amounts to once it ends."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from mergebot.triage import scrub
from mergebot.triage.lines import Line
from mergebot.triage.reading import Failure, Reading

if TYPE_CHECKING:
    from mergebot.triage.format import Format

MAX_FAILURES = 20_000
MAX_VAGUE = 200  # one is enough for doubt, and a noisy step may print millions

# Shell traces, groups, rules, rows of figures, and package managers' notices: scripts print them whatever happened.
_CHATTER = re.compile(
    r"\++ |##\[|\W*$|.*\S  +\|? *[\d.]+ ?(?:%|\w{0,5})(?: |$)|npm (?:warn|WARN|notice)|\[(?:notice|INFO|WARNING)\]"
)

_STOPPED = re.compile(r": (?:KeyboardInterrupt|Interrupt|Terminated|Killed)$")  # how a runner ends a cancelled step
_STOPS_EARLY = re.compile(r"(?<!\S)--?(?:bail|fail-?fast|stop-on-failure|gtest_fail_fast)\b(?![= ](?:0|false))")


class LimitError(Exception):
    """The log is past a stated limit. The text says which."""


@dataclass(frozen=True)
class Finding:
    failure: Failure
    source: "Format | None"  # None for a repository's own pattern
    cut_short: bool = False
    vague: bool = False  # it only looks like an error: no format says what failed
    fault: bool = False  # of the infrastructure
    firm: bool = False  # never a mere test's output


class Step:
    def __init__(self, script: str = "", *, strict: bool = False) -> None:
        """`strict` says that the shell stops at the first command that fails."""
        self.script = script
        self.commands = _commands(script, strict=strict)
        self.launched = (script, 0)  # the last script that npm announced, and its line
        self.formats: dict[type[Format], Format] = {}
        self.runner: Format | None = None  # the tool whose test run is in progress
        self.findings: list[Finding] = []
        self.recognised = 0  # how many of them a format or a pattern has read, leaving out make's and the like
        self.build_errors = 0
        self.resume = 0  # lines before this one are part of something already read
        self.settled = 0  # the line of the step's start, or of its last summary
        self.failed = False
        self.exit_code: int | None = None
        self.cut_short = False
        self.crashed = False
        self.timed_out = False
        self.unexplained_from: int | None = None  # the line after the last summary
        self.explained: set[int] = set()  # the lines since then that a rule has read
        self._vague = 0
        self._doubt: str | None = None

    def add(self, finding: Finding) -> None:
        if (finding.vague or finding.fault) and not finding.firm and self._vague >= MAX_VAGUE:
            return
        if len(self.findings) >= MAX_FAILURES:
            raise LimitError(f"the log has more than {MAX_FAILURES:,} failures")
        self.findings.append(finding)
        self._count(finding, 1)
        source = finding.source
        if source and not (finding.vague or finding.firm or source.anywhere):
            self.unexplained_from = None

    def _count(self, finding: Finding, by: int) -> None:
        if finding.vague or finding.fault:
            self._vague += by
        elif not (finding.source and finding.source.wraps and finding.cut_short):
            self.recognised += by
            self.build_errors += by * finding.cut_short

    def doubt(self, why: str) -> None:
        self._doubt = self._doubt or why

    def skip(self, line: Line, count: int) -> None:
        """The next `count` lines belong to this one."""
        self.resume = line.number + count + 1
        self.explain(line.number, count + 1)

    def explain(self, number: int, count: int = 1) -> None:
        if self.unexplained_from is not None and len(self.explained) < MAX_FAILURES:
            self.explained.update(range(number, number + count))

    def summary(self, tool: "Format", number: int) -> None:
        """A tool has accounted for its run, so whatever else looked like a failure in it was its tests' output."""
        command, launched = self.launched
        alone = any(_runs(own, tool) for own in self.commands)
        announced = launched and any(_runs(own, tool) for own in _commands(command, strict=False))
        start = 0 if alone else launched if announced else tool.began
        if start is not None and not tool.wraps:
            kept = []
            while self.findings and (self.findings[-1].failure.line >= start):
                found = self.findings.pop()
                if found.firm or not (found.source and found.source.anywhere):
                    kept.append(found)
                else:
                    self._count(found, -1)
            self.findings += reversed(kept)
            self.launched = (command, 0)
        if self.runner is tool:
            self.runner = None
        self.watch_after(number)
        self.settled = number

    def watch_after(self, number: int) -> None:
        """As far as is known, a tool's output ends at this line. See `read_rest`."""
        self.unexplained_from = number + 1
        self.explained.clear()

    def read_rest(self, end: Line) -> None:
        """A script that goes on after a tool's summary may fail again in words that no format knows.

        So what it printed is a signature too, and the baseline must have printed the same.
        """
        start, self.unexplained_from = self.unexplained_from, None
        if start is None or not self.recognised:
            return
        rest = [
            (number, scrub.shape(scrub.message(text)), text)
            for number, text in zip(range(end.number - 1, start - 1, -1), islice(end.before(), 500), strict=False)
            if number not in self.explained and not _CHATTER.match(text)
        ]
        if rest:
            number, shape, _ = rest[-1]
            more = f" (and more, {scrub.digest(' '.join(row[1] for row in rest))})" if rest[1:] else ""
            signature = scrub.signature("printed after the failures", "", shape[:200]) + more
            self.findings.append(Finding(Failure(signature, number), None, vague=True))

    def _left_commands_unrun(self, failures: list[Finding]) -> bool:
        """In `ruff check && pytest`, an old failure of ruff's means that no test ran."""
        tools = {found.source for found in failures if found.source}
        return any(
            any(_runs(own, tool) for own in commands[:-1]) and not _runs(commands[-1], tool)
            for commands in (self.commands, _commands(self.launched[0], strict=False))
            for tool in tools
        )

    def reading(self) -> Reading:
        """Call it once, for a step that failed."""
        for tool in list(self.formats.values()):
            tool.finish()
        fault = None if self.timed_out else next((found.failure for found in self.findings if found.fault), None)
        failures = [found for found in self.findings if not found.fault]
        if any(found.fault and found.firm for found in self.findings) and fault:
            failures = [found for found in failures if not _STOPPED.search(found.failure.signature)]
        name = f"the step `{scrub.printable(self.script.splitlines()[0])[:80]}`" if self.script else "the job"
        if all(found.vague for found in failures):
            self.doubt(f"no known format says what failed in {name}")
            if fault:
                failures = []
        elif stray := next((found.failure for found in failures if found.vague and found.source), None):
            self.doubt(f"line {stray.line} looks like a failure that no known format accounts for")
        if fault:
            self._doubt = f"the job did not run properly: {fault.signature}"
        self.cut_short |= bool(_STOPS_EARLY.search(f"{self.script} {self.launched[0]}"))
        self.cut_short |= self._left_commands_unrun(failures)
        code = self.exit_code
        if code is not None and not 0 <= code < 124 and code != 255 and not self.crashed and not self.timed_out:
            self.cut_short = True
            self.doubt(f"{name} ended with exit code {code}, which no failure in it accounts for")
        return Reading(
            tuple(sorted((found.failure for found in failures), key=lambda failure: failure.line)),
            self.cut_short or any(found.cut_short for found in failures),
            fault.signature if fault else None,
            self._doubt,
            fault.line if fault else None,
            timed_out=self.timed_out,
            cancelled=bool(fault and "canceled" in fault.signature),
        )


def _commands(script: str, *, strict: bool) -> list[str]:
    """The commands of a script in which only the last one that ran can have failed; of any other script, none."""
    script = re.sub(r"(?m)^ *#.*\n?|\\\n| 2>&1", "", script).strip()
    commands = [command.strip() for command in re.split(r"&&|\n" if strict else r"&&", script)]
    plain = not any(re.search(r"[;&|\n`]|^(?:set \+|if |for |while |until |trap |! )", command) for command in commands)
    return commands if plain and len(commands) <= 50 else []


def _runs(command: str, tool: "Format") -> bool:
    launchers = r"(?:\w+=\S* |(?:npx|yarn|pnpm(?: exec)?|bundle exec|uv run|poetry run|\S*python[\d.]* -m) )*(?:\S*/)?"
    return bool(tool.command and re.match(rf"{launchers}(?:{tool.command})(?: |$)", command))
