"""Turns what a failed step has shown into a reading."""

import re
from dataclasses import replace
from itertools import islice

from mergebot.triage import printed, scrub, wording
from mergebot.triage.formats import faults
from mergebot.triage.output import Span, gaps, holds, size
from mergebot.triage.reading import FailedStep, Failure, Reading
from mergebot.triage.step import BUILD_ERROR, CRASH, Step

MAX_UNPARSED = 50_000  # lines of a step that no format reads
MAX_STRAYS = 2_000  # lines beside a format's failures that are compared whatever they say
SHORT_SET_UP = 40  # lines
NEAR_THE_END = 50  # lines, leaving out routine ones, stack frames and tables
FAULT_REACH = 200  # such lines from the end, within which a failed download is taken for the cause

_INTERRUPTED = re.compile(r": (?:KeyboardInterrupt|Interrupt|Terminated|Killed)$")  # how a runner ends a step
_MARKED = re.compile(  # a test that is only marked as failed: its report was to come at the end
    r"^(?:\S+ )?[.sxXR*]*[FE][.sxXRFE*]*(?:$| +\[|Fatal |/|bash: )|\b(?:FAIL|FAILED|FAILURE)\b|(?: \.\.\.|::.*) ERROR"
    r"|^ +\d+\) |[✖✗✘✕\u00d7]|^ *\u276f "
)
_NOT_FOUND = (126, 127)  # the shell's exit codes for a command that it cannot run


def reading(step: Step) -> Reading:
    """Reads a step that failed. Call it once."""
    for tool in list(step.tools.values()):
        tool.finish()
    if step.faults and not step.timed_out:
        return _faulted(step, faults.gravest(step.faults))
    stops = _where_runs_stopped(step)
    found = _parsed(step) if step.recognised and not step.handed_over else _unparsed(step)
    return replace(found, printed=found.printed + stops)


def _where_runs_stopped(step: Step) -> tuple[Failure, ...]:
    """Gives a stray for a test run without a summary, so that trunk's must have stopped at the same place."""
    if not step.open_runs:
        return ()
    run = step.open_runs[0]
    step.mixed = True
    step.stop(CRASH)
    rows = step.output.rows([(run.began, step.last)], MAX_UNPARSED)
    hides_failures = not run.reported and any(_MARKED.search(text) for _, text in rows)
    if hides_failures or step.open_runs[1:] or len(rows) <= step.last - run.began:
        step.doubt(f"{run.tool} did not print its summary")
        step.runs.append((run.began, step.last))
    passed = next((text for _, text in reversed(rows) if wording.is_success(text.strip())), "its start")
    return (Failure(scrub.signature(run.tool, "no summary after", passed), step.last + 1),)


def reported(step: Step, *, parsed: bool) -> tuple[Failure, ...]:
    """Picks the strays of a step that passed after a failure. Such a step often prints the failure's report.

    After a failure that a format has `parsed`, only a line that says FAIL can add to it.
    """
    rows = step.output.rows([(step.first, step.last)], MAX_STRAYS)
    earlier = [row for row in step.alarms if not rows or row[0] < rows[0][0]]
    lines = printed.lines((row for row in earlier + rows if not parsed or "FAIL" in row[1]), details=False)
    telling = set(printed.naming(lines)[1])
    return tuple(line.failure() for line in lines if line.number in telling)


def unaccounted(step: Step) -> list[Span]:
    """Gives the lines that no format accounts for."""
    if step.mixed or step.script.side_by_side or step.launched[0].side_by_side:
        return _outside(step, step.explained)
    return _outside(step, step.explained + step.preambles)


def _outside(step: Step, covered: list[Span]) -> list[Span]:
    return gaps((step.first, step.last), covered)


def _faulted(step: Step, fault: Failure) -> Reading:
    step.findings = [found for found in step.findings if not _INTERRUPTED.search(found.failure.signature)]
    return replace(
        _recognised(step),
        infra=fault.signature,
        infra_line=fault.line,
        doubt=f"the job did not run properly: {fault.signature}",
        cancelled=faults.is_cancellation(fault.signature),
    )


def _parsed(step: Step) -> Reading:
    """Reads a step whose failures the formats know. Its other lines are strays, which the baseline must have too."""
    _check_exit_code(step)
    spans = unaccounted(step)
    rows = step.output.rows(spans, MAX_STRAYS)
    reach = rows[0][0] if rows else step.last + 1
    if step.alarm_lost < reach and holds(spans, step.alarm_lost):
        step.doubt(f"{step.name} printed too many alarming lines to compare")
    earlier = [row for row in step.alarms if row[0] < reach and holds(spans, row[0])]
    warnings_fail = any(wording.makes_warnings_fatal(text) for _, text in rows)
    lines = printed.lines(earlier + rows, details=warnings_fail)
    if not warnings_fail:  # a build warns about the change's own code, but a check after the tests may fail so
        tested = max((last for _, last in step.runs), default=step.last)
        lines = [line for line in lines if line.marked or line.number > tested or not wording.is_remark(line.text)]
    if all(found.source and found.source.anywhere for found in step.findings):  # only tracebacks and crashes
        last = step.findings[-1].failure.line
        if fault := _fault([line for line in lines[-NEAR_THE_END:] if line.number > last]):
            step.findings = []  # they led up to it
            return _faulted(step, fault)
    else:
        lines = _without_set_up(step, lines)
    found = _recognised(step)
    measured = [line.failure() for line in lines if wording.shortfall(line.masked)]
    return replace(
        found,
        failures=found.failures + tuple(measured),
        printed=tuple(line.stray() for line in lines if not wording.shortfall(line.masked)),
        steps=(FailedStep(step.key, step.name, step.first, step.last, step.exit_code),),
    )


def _without_set_up(step: Step, lines: list[printed.Printed]) -> list[printed.Printed]:
    """Leaves out the mild lines of a long set-up or build before the first failure: no two runs print it alike."""
    start = min(found.failure.line for found in step.findings)
    before = [line for line in lines if line.number < start]
    if step.mixed or step.script.carries_on or (len(before) <= SHORT_SET_UP and not step.script.action):
        return lines
    return [line for line in before if not line.is_mild] + lines[len(before) :]


def _unparsed(step: Step) -> Reading:
    """Reads a step by the general method. `beyond` picks its failures from the lines that it printed."""
    spans = _outside(step, [] if step.mixed else step.clean_runs)
    too_long = size(spans) > MAX_UNPARSED
    rows = step.output.rows(spans, MAX_STRAYS if too_long else MAX_UNPARSED)
    lines = printed.lines(rows)
    if any(wording.shortfall(line.masked) for line in lines[-NEAR_THE_END:]):  # the table above it is no failure
        lines = [line for line in lines if line.complains or not wording.is_table_row(line.text)]
    unread = _outside(step, step.explained + step.runs)  # the lines of another failure cannot name this one
    own = [line for line in lines if holds(unread, line.number)]
    eligible = {line.number for line in own if not step.script.echoes(line.text)}
    naming, telling = ([number for number in found if number in eligible] for found in printed.naming(lines))
    told = set(telling)
    names_a_test = any(line.number in told and wording.marks_a_test(line.text) for line in own)
    latest = list(islice((line for line in reversed(own) if not _is_filler(line)), FAULT_REACH))[::-1]
    ending = latest[-NEAR_THE_END:]
    if not step.recognised and (fault := _fault(ending if names_a_test else latest)):
        return _faulted(step, fault)

    if too_long or len(rows) < size(spans):
        step.doubt(f"{step.name} printed too much to compare line by line")
    _guess_what_stopped(step, ending)
    convincing = names_a_test or any(line.number in told for line in ending)
    failed = FailedStep(
        step.key, step.name, step.first, step.last, step.exit_code, False, tuple(naming), tuple(telling), convincing
    )
    return replace(_recognised(step), printed=tuple(line.failure() for line in lines), steps=(failed,))


def _guess_what_stopped(step: Step, ending: list[printed.Printed]) -> None:
    """Notes the signs that an unknown tool's failure kept the job from testing everything."""
    if step.exit_code in _NOT_FOUND:
        step.stop("a command that could not be run")
    else:
        _check_exit_code(step)
    if any(wording.stops_the_build(line.text) for line in ending):
        step.stop(BUILD_ERROR)
    if step.script.has_several_checks or step.launched[0].has_several_checks:
        step.stop("a failed command that may not be the script's last", "a step for each command")


def _fault(lines: list[printed.Printed]) -> Failure | None:
    blamed = next((line for line in lines if faults.is_fault(line.text)), None)
    return Failure(scrub.signature("", "", blamed.text), blamed.number) if blamed else None


def _is_filler(line: printed.Printed) -> bool:
    return wording.is_frame(line.text) or (wording.is_table_row(line.text) and not line.complains)


def _check_exit_code(step: Step) -> None:
    code = step.exit_code
    if code is not None and not 0 <= code < 124 and code != 255 and not step.crashed and not step.timed_out:
        step.stop(CRASH)
        step.doubt(f"{step.name} ended with exit code {code}, which no failure in it accounts for")


def _recognised(step: Step) -> Reading:
    """Gives what the formats and patterns read, and what cut the step short."""
    for found in step.findings:
        if found.stops:
            step.stop(found.stops)
    tools = {found.source.command for found in step.findings if found.source}
    for script in (step.script, step.launched[0]):
        if flag := script.early_stop:
            step.stop(f"`{flag}`", f"leaving out `{flag}`")
        if any(script.goes_on_after(tool) for tool in tools):
            step.stop("a failed command before the script's last", "a step for each command")
    return Reading(
        tuple(sorted((found.failure for found in step.findings), key=lambda failure: failure.line)),
        cut_short=bool(step.stopped_by),
        doubt=step.doubted,
        timed_out=step.timed_out,
        stopped_by=step.stopped_by,
        keep_going=step.keep_going,
    )
