"""Reads a job's log, a passing run's log, or an outside check's text. Start here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mergebot.triage import outcome, prefixes, printed, scrub, wording
from mergebot.triage.formats import faults
from mergebot.triage.output import Row, Span
from mergebot.triage.patterns import Patterns
from mergebot.triage.reading import Annotation, Failure, Passing, Reading
from mergebot.triage.script import Script
from mergebot.triage.step import MAX_FAILURES, TIME_OUT, LimitError, Step
from mergebot.triage.steps import Splitter

VERSION = 5  # goes up whenever a log may read differently, since readings are cached
MAX_BYTES = 1 << 30
MAX_PRINTED = 100_000  # lines that are kept of one log


def read_log(chunks: Iterable[bytes], patterns: Sequence[str] = (), annotations: Sequence[Annotation] = ()) -> Reading:
    """Reads an Actions job's log, or a tool's bare output. However the bytes are chunked, the reading is the same."""
    time_limit = next((note.message for note in annotations if faults.is_time_limit(note.message)), "")
    try:
        splitter = Splitter(Patterns(patterns) if patterns else None, time_limit)
        reading = _joined(list(_failed_steps(splitter, _limited(chunks))))
    except LimitError as error:
        # Half a list of failures would pass for `new` or for a baseline, and it is neither.
        reading = Reading(doubt=str(error))
    return _with_files(_with_runners_word(reading, annotations, time_limit), annotations)


def read_check(text: str, patterns: Sequence[str] = (), annotations: Sequence[Annotation] = ()) -> Reading:
    """Reads a check or a status from outside Actions, from its own text. The reading is final.

    Such a text is mostly prose and links, so only a figure or a place in a file counts as naming a failure.
    """
    reading = read_log([text.encode(errors="replace")], patterns)
    rows = enumerate(text.splitlines()[: outcome.MAX_UNPARSED], 1)
    naming = {
        line.number
        for line in printed.lines((number, row[:4096]) for number, row in rows)
        if wording.shortfall(line.masked) or wording.is_diagnostic(line.text)
    }
    failures = [*reading.failures, *(line for line in reading.printed if line.line in naming)]
    failures += [_annotation(note, 1) for note in annotations if _has_file(note)]
    doubt = None if reading.doubt in [step.unread for step in reading.steps] else reading.doubt
    if not failures and not reading.infra:
        doubt = "its text names no failure"
    complaints = [line for line in reading.printed if line.line in naming or wording.complains(line.signature)]
    return replace(reading, failures=tuple(failures), doubt=doubt, printed=tuple(complaints), steps=(), final=True)


def read_passing(chunks: Iterable[bytes]) -> Passing:
    """Reads what each step of a passing run printed. Lines past the limits are left out, which excuses nothing."""
    steps: dict[str, dict[str, int]] = {}
    room = MAX_PRINTED
    try:
        for step in Splitter(formats=False).steps(_limited(chunks), Step(Script())):
            is_bare_output = step.first == 1 and step.unfinished
            if room and (step.key or is_bare_output):
                rows = step.output.rows([(step.first, step.last)], min(room, outcome.MAX_UNPARSED))
                room -= len(rows)
                steps[step.key] = dict(Counter(_digests(rows)))
    except LimitError:
        pass
    return Passing(steps)


def _digests(rows: Sequence[Row]) -> Iterator[str]:
    for line in printed.lines(rows):
        yield from map(scrub.digest, {line.signature, line.stray().signature})


def _limited(chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise LimitError(f"the log is larger than {MAX_BYTES >> 20:,} MiB")
        yield chunk


def _failed_steps(splitter: Splitter, chunks: Iterable[bytes]) -> Iterator[Reading]:
    """Reads the steps that failed. An error that a passing step printed failed nothing."""
    count = failures = lines = 0
    parsed = True
    for step in splitter.steps(chunks, Step(Script())):
        cut_off = step.unfinished and bool(step.script.text) and not step.timed_out
        if cut_off:
            step.doubt("the log ends before its last step does")
        shows_something = step.script.text or step.exit_code or step.findings or step.faults or step.alarms
        if cut_off or (step.failed and shows_something) or (not count and (step.failed or step.unfinished)):
            reading = outcome.reading(_behind_prefixes(splitter, step) or step)
            count += 1
            parsed &= all(failed.parsed for failed in reading.steps)
        elif count and step.script.text:
            reading = Reading(printed=outcome.reported(step, parsed=parsed))
        else:
            continue
        failures += len(reading.failures) + 1
        lines += len(reading.printed)
        if failures > MAX_FAILURES:
            raise LimitError(f"the log has more than {MAX_FAILURES:,} failures")
        if lines > MAX_PRINTED:
            raise LimitError(f"its failing steps printed more than {MAX_PRINTED:,} lines that no format reads")
        yield reading


def _behind_prefixes(splitter: Splitter, step: Step) -> Step | None:
    """Reads a step again with each prefix's lines apart, if the formats then find failures behind a prefix."""
    length = step.last - step.first + 1
    if step.faults or step.timed_out or length > outcome.MAX_UNPARSED:
        return None
    if not prefixes.any_in(step.output.rows(outcome.unaccounted(step), outcome.MAX_STRAYS)):
        return None
    rows = step.output.rows([(step.first, step.last)], length)
    if len(rows) < length:
        return None
    whole = Step(step.script, step.first, step.key)
    whole.output, whole.last, whole.exit_code = step.output, step.last, step.exit_code
    if step.unfinished and step.doubted:
        whole.doubt(step.doubted)
    for name, stream in prefixes.streams(rows).items():
        part, *more = splitter.steps(["\n".join(text for _, text in stream).encode() + b"\n"], Step(Script()))
        if more or part.last != len(stream):  # it printed what looks like a step's boundary
            return None
        _absorb(whole, part, [number for number, _ in stream], prefixes.label(name))
    return whole if whole.recognised and whole.recognised >= step.recognised else None


def _absorb(whole: Step, part: Step, numbers: Sequence[int], label: str) -> None:
    """Adds what was read behind one prefix to its step. `numbers` are those lines' numbers in the log."""

    def in_log(spans: Sequence[Span]) -> list[Span]:
        inside = {number for first, last in set(spans) for number in numbers[first - 1 : last]}
        return [(number, number) for number in inside]

    for tool in list(part.tools.values()):
        tool.finish()
    for found in part.findings:
        failure = found.failure
        figure = failure.figure and replace(failure.figure, name=label + failure.figure.name)
        line = numbers[min(failure.line, len(numbers)) - 1]
        whole.add(
            replace(found, failure=replace(failure, signature=label + failure.signature, line=line, figure=figure))
        )
    whole.alarms = sorted(whole.alarms + [(numbers[number - 1], label + text) for number, text in part.alarms])
    whole.alarm_lost = max(whole.alarm_lost, part.alarm_lost and numbers[part.alarm_lost - 1])
    whole.explained += in_log(part.explained)
    whole.runs += in_log(part.runs)
    whole.clean_runs += in_log(part.clean_runs)
    whole.preambles += in_log(part.preambles)
    whole.open_runs += [replace(run, began=numbers[run.began - 1]) for run in part.open_runs]
    whole.crashed |= part.crashed
    if part.findings:
        whole.launched = part.launched
    if part.handed_over:
        whole.hand_over(mixed=part.mixed)
    if part.doubted:
        whole.doubt(part.doubted)
    if part.stopped_by:
        whole.stop(part.stopped_by, part.keep_going)


def _joined(readings: Sequence[Reading]) -> Reading:
    """Makes one reading of those of a job's failed steps."""
    failures = tuple(failure for reading in readings for failure in reading.failures)
    steps = tuple(step for reading in readings for step in reading.steps)
    timed_out = any(reading.timed_out for reading in readings)
    faulted = [reading for reading in readings if reading.infra and not timed_out]
    fault = min(faulted, key=lambda reading: reading.cancelled, default=Reading())
    stopped = next((reading for reading in readings if reading.cut_short), Reading())
    doubts = [
        fault.doubt,
        *(reading.doubt for reading in readings),
        *(step.unread for step in steps if not step.parsed),
    ]
    return Reading(
        failures,
        cut_short=stopped.cut_short,
        infra=fault.infra,
        doubt=next(filter(None, doubts), None),
        infra_line=fault.infra_line,
        timed_out=timed_out,
        cancelled=fault.cancelled and not failures,
        stopped_by=stopped.stopped_by,
        keep_going=stopped.keep_going,
        printed=tuple(line for reading in readings for line in reading.printed),
        steps=steps,
    )


def _with_runners_word(reading: Reading, annotations: Sequence[Annotation], time_limit: str) -> Reading:
    """Adds a time limit or a fault that only an annotation gives, since the log stops short or is missing."""
    if reading.timed_out:
        return reading
    end = reading.steps[-1].last if reading.steps else 1
    if time_limit:
        failure = Failure(scrub.signature("time-out", "", faults.limit_in(time_limit)), max(end, 1))
        return Reading(
            (*reading.failures, failure),
            cut_short=True,
            doubt="the log does not show where it ran out of time",
            timed_out=True,
            stopped_by=TIME_OUT,
        )
    said = [
        Failure(scrub.signature("", "", note.message), 1) for note in annotations if faults.is_runners(note.message)
    ]
    if not said or (reading.infra and not faults.is_cancellation(reading.infra)):
        return reading
    fault = faults.gravest(said).signature
    cancellation = faults.is_cancellation(fault)
    if cancellation and reading.infra:
        return reading
    # What the interrupted step had printed is no failure. A step that had ended with an exit code did fail.
    ended = tuple(step for step in reading.steps if step.exit_code is not None)
    return replace(
        reading,
        infra=fault,
        infra_line=None,
        doubt=f"the job did not run properly: {fault}",
        cancelled=cancellation and not reading.failures,
        printed=tuple(line for line in reading.printed if any(step.first <= line.line <= step.last for step in ended)),
        steps=ended,
    )


def _with_files(reading: Reading, annotations: Sequence[Annotation]) -> Reading:
    """Adds the annotations whose file the log does not give: the runner prints `::error file=a::b` as only `b`."""
    notes = [note for note in annotations if _has_file(note)]
    if not notes or not reading.steps:
        return reading
    named = "\n".join(line.signature for line in reading.failures + reading.printed)
    after = reading.steps[-1].last + 1
    strays = [_annotation(note, after) for note in notes if note.path.rpartition("/")[2] not in named]
    return replace(reading, printed=reading.printed + tuple(strays))


def _has_file(note: Annotation) -> bool:
    return note.path not in ("", ".github")  # GitHub's path for an annotation that has none


def _annotation(note: Annotation, line: int) -> Failure:
    return Failure(scrub.signature("", note.path, note.message[:4096]), line)
