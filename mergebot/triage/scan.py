"""Reads a job's log in one pass: splits it into steps, and hands each line that matters to its format."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from mergebot.triage import scrub
from mergebot.triage.cues import Cues
from mergebot.triage.format import Format, Rule, until
from mergebot.triage.formats import FORMATS
from mergebot.triage.formats.general import Vague
from mergebot.triage.lines import Line, windows
from mergebot.triage.patterns import Patterns
from mergebot.triage.reading import Annotation, Failure, Figure, Passing, Reading
from mergebot.triage.step import MAX_FAILURES, Finding, LimitError, Step

VERSION = 4  # goes up whenever a log may read differently, since readings are cached
MAX_BYTES = 1 << 30
MAX_SECONDS = 120  # of this thread's CPU time

RULES = [(tool, rule) for tool in FORMATS for rule in tool.rules()]
_EVERY_RULE = (1 << len(RULES)) - 1
_RUNNER = 1 << len(RULES)
_OWN_PATTERN = _RUNNER << 1
_AFTER_STEPS = ("Post job cleanup.", "Cleaning up orphan processes")
_CUES = Cues(
    [
        *(rule.cues for _, rule in RULES),
        ("^##[error]", "^##[warning]", "^##[group]Run ", *(f"^{text}" for text in _AFTER_STEPS)),
    ]
)
_EXIT = re.compile(r"Process completed with exit code (-?\d{1,12})")


def read_log(chunks: Iterable[bytes], patterns: Sequence[str] = (), annotations: Sequence[Annotation] = ()) -> Reading:
    """Reads an Actions job's log, or a tool's bare output. However the bytes are chunked, the reading is the same."""
    job = Job()
    try:
        own = Patterns(patterns) if patterns else None
        number, deadline = 1, time.thread_time() + MAX_SECONDS
        for buffer, start, end in windows(_limited(chunks)):
            cued = _CUES.find(buffer, start, end)
            if own:
                rules_at = dict(cued)
                rules_at.update({at: rules_at.get(at, 0) | _OWN_PATTERN for at in own.find(buffer, start, end)})
                cued = sorted(rules_at.items())
            for count, (at, rules) in enumerate(cued):
                if count % 256 == 0 and time.thread_time() > deadline:
                    raise LimitError(f"reading the log took over {MAX_SECONDS} s")
                number += buffer.count(b"\n", start, at)
                start = at
                job.read(Line.at(buffer, at, number), rules)
            number += buffer.count(b"\n", start, end)
        return _annotated(job.reading(Line("", number, False, buffer, end)), annotations)
    except LimitError as error:
        # Half a list of failures would pass for `new` or for a baseline, and it is neither.
        return Reading(doubt=str(error))


def read_check(text: str, patterns: Sequence[str] = (), annotations: Sequence[Annotation] = ()) -> Reading:
    """Reads a check or status from outside Actions, from its own text."""
    reading = read_log([text.encode(errors="replace")], patterns, annotations)
    if found := re.fullmatch(r"([\d.]+)% (\(target [\d.]+%\))", text.strip()):
        return Reading((Failure(found[0], 1, figure=Figure(found[2], float(found[1]))),))
    return reading


def read_passing(chunks: Iterable[bytes]) -> Passing:
    """Reads what a passing run of a job printed."""
    lines: Counter[str] = Counter()
    for buffer, start, end in windows(chunks):
        if len(lines) < MAX_FAILURES:
            rows = buffer[start:end].decode(errors="replace").splitlines()
            lines.update(scrub.digest(scrub.signature("", "", row)) for row in rows)
    return Passing(dict(lines))


def _annotated(reading: Reading, annotations: Sequence[Annotation]) -> Reading:
    """Adds what the runner said only in an annotation."""
    if not annotations or reading.timed_out:
        return reading
    said = read_log([f"##[error]{note.message}\n".encode(errors="replace") for note in annotations])
    if said.timed_out:
        return replace(said, failures=reading.failures + said.failures, doubt="it ran out of time")
    if said.infra and (reading.cancelled or not reading.infra):
        return replace(said, failures=reading.failures)
    return reading


def _limited(chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise LimitError(f"the log is larger than {MAX_BYTES >> 20:,} MiB")
        yield chunk


@lru_cache(maxsize=1024)
def _chosen(rules: int) -> list[tuple[type[Format], Rule]]:
    return [entry for index, entry in enumerate(RULES) if rules >> index & 1]


class Job:
    """The steps of one log. Only those that failed count: an error that a passing step printed failed nothing."""

    def __init__(self) -> None:
        self.step = Step()
        self.header_end = 0  # the last line of the step's echoed script and inputs
        self.failed: list[Reading] = []

    def read(self, line: Line, rules: int = _EVERY_RULE | _RUNNER) -> None:
        if line.number <= self.header_end or (rules & _RUNNER and self._is_boundary(line)):
            return
        step = self.step
        if rules & _OWN_PATTERN:
            step.add(Finding(Failure(scrub.signature("pattern", "", line.text), line.number), None, firm=True))
            step.explain(line.number)
        step.failed |= line.annotated
        if line.number < step.resume:
            return
        for kind, rule in _chosen(_EVERY_RULE if rules & _RUNNER else rules):
            if step.runner and not (kind.anywhere or kind.wraps) and type(step.runner) is not kind:
                continue
            if kind is Vague and rules & _OWN_PATTERN:
                return
            if match := rule.pattern.match(line.text):
                tool = step.formats.get(kind) or step.formats.setdefault(kind, kind(step))
                if rule.handle(tool, line, match) is not False:
                    step.explain(line.number)
                    return

    def _is_boundary(self, line: Line) -> bool:
        if line.annotated and (ended := _EXIT.match(line.text)):
            self.step.failed, self.step.exit_code = True, int(ended[1])
            self._next(line, Step())
        elif line.text in _AFTER_STEPS:
            self._next(line, Step())
        elif line.text.startswith("##[group]Run "):
            title = line.text.removeprefix("##[group]Run ")
            header = until(line.after(), r"##\[(?:end)?group\]", limit=2000)
            shell = next((at for at, text in enumerate(header) if text.startswith("shell: ")), None)
            if shell is None and header[:1] not in ([], ["with:"], ["env:"]) and header != [title]:
                return False  # a script's own group, which happens to be called "Run ..."
            strict = shell is not None and " -e " in header[shell]
            self._next(line, Step("\n".join(header[: shell or 0]).strip() or title, strict=strict))
            self.header_end = line.number + len(header)
        else:
            return False
        return True

    def _next(self, line: Line, step: Step) -> None:
        if self.step.failed and (self.step.findings or self.step.script or self.step.exit_code or not self.failed):
            self.step.read_rest(line)
            self.failed.append(self.step.reading())
            if sum(len(reading.failures) + 1 for reading in self.failed) > MAX_FAILURES:
                raise LimitError(f"the log has more than {MAX_FAILURES:,} failures")
        self.step, step.settled = step, line.number

    def reading(self, end: Line) -> Reading:
        last = self.step
        cut_off = bool(last.script) and not last.timed_out
        if not self.failed or cut_off:
            last.failed = True
        self._next(end, Step())
        fault = next((step for step in self.failed if step.infra), Reading())
        reading = Reading(
            tuple(failure for step in self.failed for failure in step.failures),
            any(step.cut_short for step in self.failed),
            fault.infra,
            fault.doubt or next((step.doubt for step in self.failed if step.doubt), None),
            fault.infra_line,
            timed_out=any(step.timed_out for step in self.failed),
            cancelled=fault.cancelled,
            stopped_by="a failure that stops the job" if any(step.cut_short for step in self.failed) else "",
        )
        return replace(reading, doubt=reading.doubt or "the log ends before its last step does") if cut_off else reading
