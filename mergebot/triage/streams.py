"""Reads the tools behind a launcher's prefixes, each as if it had the step to itself."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mergebot.triage import outcome, prefixes
from mergebot.triage.output import Row, Span
from mergebot.triage.script import Script
from mergebot.triage.step import Step
from mergebot.triage.steps import Splitter

_PIP_STARTS = re.compile(r"( *)╰─> \[\d+ lines of output\]$")


def reread(splitter: Splitter, step: Step) -> Step | None:
    """Reads a step again with each prefix's lines apart, if the formats then find failures behind a prefix."""
    length = step.last - step.first + 1
    if step.faults or step.timed_out or length > outcome.MAX_UNPARSED:
        return None
    unread = step.output.rows(outcome.unaccounted(step), outcome.MAX_STRAYS)
    if not any(prefixes.split(text)[0] or _PIP_STARTS.match(text) for _, text in unread):
        return None
    rows = step.output.rows([(step.first, step.last)], length)
    if len(rows) < length:
        return None
    whole = Step(step.script, step.first, step.key)
    whole.output, whole.last, whole.exit_code = step.output, step.last, step.exit_code
    if step.unfinished and step.doubted:
        whole.doubt(step.doubted)
    for name, stream in _streams(rows).items():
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


def _streams(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Sorts interleaved lines by their prefixes, and takes those off. Lines without one come last."""
    found: dict[str, list[Row]] = defaultdict(list)
    indent = 0  # pip indents the output of a build
    for number, whole in rows:
        name, text = prefixes.split(whole)
        if indent and text.strip() == "[end of output]":
            indent = 0
        found[name].append((number, text.removeprefix(" " * indent)))
        if started := _PIP_STARTS.match(text):
            indent = len(started[1]) + 4
    return dict(sorted(found.items(), key=lambda stream: not stream[0]))
