"""Reads a job's log, a passing run's log, or an outside check's text. Start here."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from mergebot.triage import annotated, outcome, printed, scrub, streams, wording
from mergebot.triage.formats import faults
from mergebot.triage.patterns import Patterns
from mergebot.triage.reading import Annotation, Passing, Reading
from mergebot.triage.script import Script
from mergebot.triage.step import MAX_FAILURES, LimitError, Step
from mergebot.triage.steps import Splitter

MAX_BYTES = 1 << 30
MAX_PRINTED = 100_000  # lines that are kept of one log
MAX_STEPS = 1_000  # passing ones that are remembered


def read_log(chunks: Iterable[bytes], patterns: Sequence[str] = (), annotations: Sequence[Annotation] = ()) -> Reading:
    """Reads an Actions job's log, or a tool's bare output. However the bytes are chunked, the reading is the same."""
    time_limit = next((note.message for note in annotations if faults.is_time_limit(note.message)), "")
    try:
        splitter = Splitter(Patterns(patterns) if patterns else None, time_limit)
        reading = _joined(list(_failed_steps(splitter, _limited(chunks))))
    except LimitError as error:
        # Half a list of failures would pass for `new` or for a baseline, and it is neither.
        reading = Reading(doubt=str(error))
    return annotated.with_files(annotated.with_runners_word(reading, annotations, time_limit), annotations)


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
    failures += [annotated.as_failure(note, 1) for note in annotations if annotated.has_file(note)]
    doubt = None if reading.doubt in [step.unread for step in reading.steps] else reading.doubt
    if not failures and not reading.infra:
        doubt = "its text names no failure"
    complaints = [line for line in reading.printed if line.line in naming or wording.complains(line.signature)]
    return replace(reading, failures=tuple(failures), doubt=doubt, printed=tuple(complaints), steps=(), final=True)


def read_passing(chunks: Iterable[bytes]) -> Passing:
    """Reads what each step of a passing run printed. Lines past the limits are left out, which excuses nothing."""
    steps: dict[str, dict[str, int]] = {}
    templates: dict[str, tuple[str, ...]] = {}
    room = MAX_PRINTED
    try:
        for step in Splitter(formats=False).steps(_limited(chunks), Step(Script())):
            is_bare_output = step.first == 1 and step.unfinished
            if room and (step.key or is_bare_output):
                rows = step.output.rows([(step.first, step.last)], min(room, outcome.MAX_UNPARSED))
                room -= len(rows)
                lines = printed.lines(rows)
                steps[step.key] = dict(Counter(_digests(lines)))
                templates[step.key] = _templates(lines)
    except LimitError:
        pass
    return Passing(steps, templates)


def _digests(lines: Sequence[printed.Printed]) -> Iterator[str]:
    for line in lines:
        yield from map(scrub.digest, {line.signature, line.stray().signature})


def _templates(lines: Sequence[printed.Printed]) -> tuple[str, ...]:
    """Gives the digests of the harmless lines that a step prints for each file or test, or to count them."""
    signatures = {line.signature for line in lines if line.is_mild and not scrub.compares(line.masked)}
    counts = Counter(found for text in signatures if (found := wording.template(text)) != text)
    return tuple(sorted(scrub.digest(text) for text in counts if counts[text] > 1 or wording.ANY_NAME not in text))


def _limited(chunks: Iterable[bytes]) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > MAX_BYTES:
            raise LimitError(f"the log is larger than {MAX_BYTES >> 20:,} MiB")
        yield chunk


def _failed_steps(splitter: Splitter, chunks: Iterable[bytes]) -> Iterator[Reading]:
    """Reads the steps that failed, and notes those that passed first. An error that they printed failed nothing."""
    count = failures = lines = passed = 0
    parsed = True
    for step in splitter.steps(chunks, Step(Script())):
        cut_off = step.unfinished and bool(step.script.text) and not step.timed_out
        if cut_off:
            step.doubt("the log ends before its last step does")
        shows_something = step.script.text or step.exit_code or step.findings or step.faults or step.alarms
        if cut_off or (step.failed and shows_something) or (not count and (step.failed or step.unfinished)):
            reading = outcome.reading(streams.reread(splitter, step) or step)
            count += 1
            parsed &= all(failed.parsed for failed in reading.steps)
        elif count and step.script.text:
            reading = Reading(printed=outcome.reported(step, parsed=parsed))
        elif step.key and not step.failed and passed < MAX_STEPS:
            passed += 1
            yield Reading(passed=(step.key,))
            continue
        else:
            continue
        failures += len(reading.failures) + 1
        lines += len(reading.printed)
        if failures > MAX_FAILURES:
            raise LimitError(f"the log has more than {MAX_FAILURES:,} failures")
        if lines > MAX_PRINTED:
            raise LimitError(f"its failing steps printed more than {MAX_PRINTED:,} lines that no format reads")
        yield reading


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
        passed=tuple(key for reading in readings for key in reading.passed),
    )
