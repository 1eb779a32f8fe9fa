"""`mergebot logs`: what a job's log says, and whether a baseline's log excuses it."""

import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from mergebot.errors import MergebotError
from mergebot.triage.reading import Failure, Known, Reading, beyond, judge

Read = TypeVar("Read")

SHOWN = 100
VERDICTS = {
    "broken_trunk": ("green", "the baseline has every one of these failures, so the job is excused"),
    "new": ("red", "the baseline lacks the failures marked new, so the job blocks a merge"),
    "unknown": ("yellow", "the log does not show all that failed, so the job blocks a merge"),
    "infra": ("yellow", "the job did not run properly, so it is run again"),
}
SAVE = "To save a job's log: gh api repos/OWNER/REPO/actions/jobs/ID/logs > job.log"
NOT_A_LOG = {  # by its first bytes; each would read as a log without failures
    rb"\xff\xfe|\xfe\xff": "is UTF-16, as Windows PowerShell's `>` writes. Save it as UTF-8.",
    rb"PK\x03\x04|\x1f\x8b": "is an archive. Unpack it, and name one job's log.",
    rb"[^\t\n]+\t[^\t\n]+\t(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT": f"comes from `gh run view`, which mixes jobs. {SAVE}",
}


def logs(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A job's log, or a tool's output.", readable=False)],
    against: Annotated[
        Path | None, typer.Option(metavar="BASE", help="The same job's log on trunk, to get a verdict.", readable=False)
    ] = None,
    passing: Annotated[
        Path | None,
        typer.Option(metavar="GREEN", help="A passing run of the same job, for tools with no format.", readable=False),
    ] = None,
    pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="A failure line, as in checks.patterns. Repeatable.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the failures in a job's log, offline. Exits 0 whatever the verdict."""
    from mergebot.triage import scan

    read_log = partial(scan.read_log, patterns=_checked(pattern or []))
    usual = _read(passing, scan.read_passing) if passing else None
    head = beyond(_read(file, read_log), usual)
    base = beyond(_read(against, read_log), usual) if against else None
    comparison = Known([base]).take(head) if base else None
    verdict = judge(head, base) if base else None
    new = set(comparison.unexplained) if comparison else None
    doubt = comparison.doubt if comparison else head.doubt
    if as_json:
        typer.echo(json.dumps(_report(head, new, doubt, verdict), indent=2))
        return
    _show(head, new, doubt)
    if usual and any(not step.parsed and step.key not in usual.steps for step in head.steps):
        typer.echo(f"{passing} does not have the step that failed. Is it a run of the same job?")
    if base and not base.failures:
        typer.echo(f"The baseline shows no failure: {base.doubt}.")
    if verdict:
        colour, meaning = VERDICTS[verdict]
        typer.echo(f"\nVerdict: {typer.style(verdict, fg=colour, bold=True)} ({meaning})")


def _checked(patterns: list[str]) -> list[str]:
    import regex

    for pattern in patterns:
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise MergebotError(f"--pattern {pattern!r} is not a regex: {error}.") from error
    return patterns


def _read(path: Path, read: Callable[[Iterable[bytes]], Read]) -> Read:
    if path.is_dir():
        raise MergebotError(f"{path} is a folder. Name one job's log in it.")
    try:
        with path.open("rb") as log:
            for start, problem in NOT_A_LOG.items():
                if re.match(start, log.peek()):
                    raise MergebotError(f"{path} {problem}")
            return read(iter(lambda: log.read(1 << 20), b""))
    except OSError as error:
        raise MergebotError(f"Cannot read {path}: {error.strerror}. {SAVE}") from error


def _report(head: Reading, new: set[Failure] | None, doubt: str | None, verdict: str | None) -> dict[str, Any]:
    failures = [
        {
            "signature": failure.signature,
            "line": failure.line,
            "test": failure.test,
            "new": None if new is None else failure in new,
            "infra": False,
        }
        for failure in head.failures
    ]
    if head.infra:
        failures.append({"signature": head.infra, "line": head.infra_line, "test": None, "new": None, "infra": True})
    return {
        "failures": failures,
        "verdict": verdict,
        "cut_short": head.cut_short,
        "stopped_by": head.stopped_by or None,
        "keep_going": head.keep_going or None,
        "infra": head.infra,
        "doubt": doubt,
    }


def _show(head: Reading, new: set[Failure] | None, doubt: str | None) -> None:
    count = len(head.failures)
    typer.secho(f"{count or 'No'} failure{'s' * (count != 1)}{':' if count else ' found.'}", bold=True)
    width = max((len(str(failure.line)) for failure in head.failures), default=0)
    for failure in sorted(head.failures, key=lambda failure: failure not in (new or ()))[:SHOWN]:
        mark = "" if new is None else typer.style("new       ", fg="red") if failure in new else "on trunk  "
        typer.echo(f"  line {failure.line:<{width}}  {mark}{failure.signature}")
    if count > SHOWN:
        typer.echo(f"  and {count - SHOWN} more, which --json lists")
    if head.infra:
        typer.echo(f"Infrastructure fault at line {head.infra_line}: {head.infra}")
    elif doubt:
        typer.echo(f"{'Never' if head.doubt else 'Not'} excused: {doubt.removesuffix('.')}.")
    if head.cut_short:
        advice = f" To carry on after a failure, try {head.keep_going}." if head.keep_going else ""
        typer.echo(f"Cut short by {head.stopped_by}: the job may not have tested everything.{advice}")
