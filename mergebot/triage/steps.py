"""Splits a log into its steps in one pass, and hands each line that matters to its format."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from mergebot.triage import scrub
from mergebot.triage.cues import Cues
from mergebot.triage.format import Format, Rule, until
from mergebot.triage.formats import FORMATS, faults
from mergebot.triage.lines import Line, windows
from mergebot.triage.patterns import Patterns
from mergebot.triage.reading import Failure
from mergebot.triage.script import Script
from mergebot.triage.step import LimitError, Step, StepFinding

MAX_SECONDS = 120  # of this thread's CPU time

RULES = [(tool, rule) for tool in FORMATS for rule in tool.rules()]
_EVERY_RULE = (1 << len(RULES)) - 1
_RUNNER = 1 << len(RULES)
_OWN_PATTERN = _RUNNER << 1
_AFTER_STEPS = ("Post job cleanup.", "Cleaning up orphan processes")
_RUNNER_CUES = ("^##[error]", "^##[warning]", "^##[group]Run ", *(f"^{text}" for text in _AFTER_STEPS))
_CUES = Cues([*(rule.cues for _, rule in RULES), _RUNNER_CUES])
_BOUNDARIES = Cues([*(() for _ in RULES), _RUNNER_CUES])
_EXIT = re.compile(r"Process completed with exit code (-?\d{1,12})")


@lru_cache(maxsize=4096)
def _chosen(rules: int, runner: str | None) -> list[tuple[type[Format], Rule]]:
    """Lists these rules, without the ones that do not apply inside the test run of `runner`."""
    return [
        (kind, rule)
        for index, (kind, rule) in enumerate(RULES)
        if rules >> index & 1 and (runner in (None, kind.name) or kind.anywhere or kind.wraps)
    ]


class Splitter:
    def __init__(self, patterns: Patterns | None = None, time_limit: str = "", *, formats: bool = True) -> None:
        """`time_limit` is an annotation which says that the job was cancelled for taking too long."""
        self._patterns = patterns
        self._time_limit = time_limit
        self._formats = formats
        self._deadline = time.thread_time() + MAX_SECONDS
        self._titles: Counter[str] = Counter()

    def steps(self, chunks: Iterable[bytes], step: Step) -> Iterator[Step]:
        """Yields each step as it ends, and then drops its output. `step` takes the lines before any boundary."""
        number = 1
        for buffer, start, end in windows(chunks):
            kept, kept_number = start, number
            was_running = step.runner is not None
            for count, (at, rules) in enumerate(self._cued(buffer, start, end)):
                if count % 256 == 0 and time.thread_time() > self._deadline:
                    raise LimitError(f"reading the log took over {MAX_SECONDS} s")
                number += buffer.count(b"\n", start, at)
                start = at
                if number < step.first or (number < step.resume and rules < _RUNNER):
                    continue
                line = Line.at(buffer, at, number)
                if rules & _RUNNER and (following := self._after_boundary(step, line)):
                    step.output.keep(kept_number, number - 1, buffer[kept:at], in_run=False)
                    step.last = number - 1
                    yield step
                    step.output.clear()
                    step, kept, kept_number, was_running = following, at, number, False
                elif self._formats:
                    self._read(step, line, rules)
            number += buffer.count(b"\n", start, end)
            step.output.keep(kept_number, number - 1, buffer[kept:end], in_run=was_running and bool(step.runner))
        step.last, step.unfinished = number - 1, True
        yield step
        step.output.clear()

    def _cued(self, buffer: bytes, start: int, end: int) -> list[tuple[int, int]]:
        cued = (_CUES if self._formats else _BOUNDARIES).find(buffer, start, end)
        if not self._patterns:
            return cued
        rules_at = dict(cued)
        rules_at.update({at: rules_at.get(at, 0) | _OWN_PATTERN for at in self._patterns.find(buffer, start, end)})
        return sorted(rules_at.items())

    def _read(self, step: Step, line: Line, rules: int) -> None:
        if rules & _OWN_PATTERN:
            step.add(StepFinding(Failure(scrub.signature("pattern", "", line.text), line.number), None))
            step.explain(line.number)
        if line.annotated:
            step.failed = True
            if self._time_limit and faults.is_cancellation(line.text):
                faults.time_out(step, line, self._time_limit)
        if line.number < step.resume:
            return
        runner = step.runner.name if step.runner else None
        for kind, rule in _chosen(_EVERY_RULE if rules & _RUNNER else rules, runner):
            if match := rule.pattern.match(line.text):
                tool = step.tools.get(kind) or step.tools.setdefault(kind, kind(step))
                if rule.handle(tool, line, match) is not False:
                    step.explain(line.number)
                    if line.overran:  # a report too long to read to its end
                        step.hand_over(mixed=True)
                    return

    def _after_boundary(self, step: Step, line: Line) -> Step | None:
        """Gives the next step, if this line ends `step`."""
        if line.annotated and (ended := _EXIT.match(line.text)):
            step.failed, step.exit_code = True, int(ended[1])
            return Step(Script(), line.number + 1)
        if line.text in _AFTER_STEPS:
            return Step(Script(), line.number + 1)
        if not line.text.startswith("##[group]Run "):
            return None
        title = line.text.removeprefix("##[group]Run ")
        header = until(line.after(), r"##\[(?:end)?group\]", limit=2000)
        shell = next((at for at, text in enumerate(header) if text.startswith("shell: ")), None)
        if shell is None and header[:1] not in ([], ["with:"], ["env:"]) and header != [title]:
            return None  # a script's own group, which happens to be called "Run ..."
        if shell is None:
            script = Script(title, action=header != [title])
        else:
            script = Script("\n".join(header[:shell]).strip() or title, strict=" -e " in header[shell])
        name = scrub.shape(scrub.line(title))
        self._titles[name] += 1
        return Step(script, line.number + len(header) + 1, scrub.digest(f"{name} {self._titles[name]}"))
