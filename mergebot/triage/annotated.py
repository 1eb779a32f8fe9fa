"""Adds to a reading what only the job's annotations say. Most of them repeat lines of the log."""

from collections.abc import Sequence
from dataclasses import replace

from mergebot.triage import scrub
from mergebot.triage.formats import faults
from mergebot.triage.reading import Annotation, Failure, Reading
from mergebot.triage.step import TIME_OUT


def with_runners_word(reading: Reading, annotations: Sequence[Annotation], time_limit: str) -> Reading:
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


def with_files(reading: Reading, annotations: Sequence[Annotation]) -> Reading:
    """Adds the annotations whose file the log does not give: the runner prints `::error file=a::b` as only `b`."""
    notes = [note for note in annotations if has_file(note)]
    if not notes or not reading.steps:
        return reading
    named = "\n".join(line.signature for line in reading.failures + reading.printed)
    after = reading.steps[-1].last + 1
    strays = [as_failure(note, after) for note in notes if note.path.rpartition("/")[2] not in named]
    return replace(reading, printed=reading.printed + tuple(strays))


def has_file(note: Annotation) -> bool:
    return note.path not in ("", ".github")  # GitHub's path for an annotation that has none


def as_failure(note: Annotation, line: int) -> Failure:
    return Failure(scrub.signature("", note.path, note.message[:4096]), line)
