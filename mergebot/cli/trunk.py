"""`mergebot trunk`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import RepoOption, console, name_repo, open_repo, plain

if TYPE_CHECKING:
    from rich.text import Text

    from mergebot.flows.context import Reader
    from mergebot.flows.trunk.shown import Broken

_SHOWN = 10  # failures, suspects or flaky tests


def trunk(
    repo: RepoOption = None, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show what is broken on trunk, since when, and the suspects. Exits 1 if trunk is red."""
    from mergebot.flows.trunk import health

    ctx = open_repo(name_repo(repo))
    found = health.read(ctx)
    flaky = [{"test": it.note.test, "count": it.note.count, "issue": it.issue_url} for it in found.flaky]
    if as_json:
        breakages = [row for broken in found.breakages for row in _as_json(broken)]
        print(json.dumps({"trunk": ctx.overview.default_branch, "breakages": breakages, "flaky": flaky}, indent=2))
    else:
        out = console()
        for line in _report(ctx, found.breakages, found.has_results):
            out.print(line, soft_wrap=True)
        for line in _flaky(flaky):
            out.print(line, soft_wrap=True)
    raise typer.Exit(1 if found.breakages else 0)


def _as_json(broken: "Broken") -> Iterator[dict[str, object]]:
    """One row for each job. Those that fail alike share the suspects of the one that is followed up."""
    first = broken.breakage
    suspects = [
        {"sha": it.commit.sha, "pull": it.pull, "title": it.commit.subject, "author": it.author}
        | {"reverted_by": it.reverted_by.sha if it.reverted_by else None}
        for it in broken.suspects
    ]
    for breakage in (first, *broken.others):
        yield {
            "job": breakage.job.name,
            "signatures": breakage.signatures,
            "suspects": suspects,
            "finding": first.finding.value,
            "first_seen": first.first_seen.isoformat() if first.first_seen else None,
            "log": broken.log_url,
            "issue": broken.issue_url,
        }


def _report(ctx: "Reader", breakages: Sequence["Broken"], has_results: bool) -> Iterator["Text"]:
    from rich.text import Text

    from mergebot.core.text import count

    where = f"{ctx.overview.default_branch} of {ctx.repo}"
    if breakages:
        yield Text(f"{where} is red: {count(len(breakages), 'breakage')}.", "bold red")
    elif has_results:
        yield Text(f"{where} is green.", "bold green")
    else:
        yield Text(f"No CI has finished on the latest commits of {where}. `mergebot doctor` says what would start it.")
    for broken in breakages:
        yield Text()
        yield from _breakage(ctx, broken)


def _breakage(ctx: "Reader", broken: "Broken") -> Iterator["Text"]:
    from rich.text import Text

    from mergebot.core.breakage import Finding
    from mergebot.core.text import one_line
    from mergebot.flows.trunk import culprits, replies

    breakage = broken.breakage
    since = f", since {breakage.first_seen:%Y-%m-%d %H:%M} UTC" if breakage.first_seen else ""
    yield Text.assemble((one_line(broken.jobs[0]), "bold"), since)
    lines = _some([one_line(signature) for signature in breakage.signatures])
    lines += [f"Also in: {one_line(', '.join(broken.jobs[1:]))}"] if broken.others else []
    lines += [f"Log: {one_line(broken.log_url)}"] if broken.log_url else []
    lines += [f"Issue: {broken.issue_url}"] if broken.issue_url else []
    lines += [replies.MAY_BE_MENDED] if broken.is_hidden else []
    lines += ["", plain(replies.finding(broken))]
    suspects = [] if breakage.finding is Finding.OUTSIDE else broken.suspects
    lines += _some(
        [
            f"  {it.commit.sha[:7]}  {one_line(it.commit.subject, 70)}  by {one_line(it.author)}"
            + (f", reverted by {it.reverted_by.sha[:7]}" if it.reverted_by else "")
            for it in suspects
        ]
    )
    standing = [it.pull for it in suspects if it.pull and not it.reverted_by] if breakage.parent else []
    if standing:
        number, lead = (standing[0], "To revert it") if len(suspects) == 1 else ("NUMBER", "Once you know which")
        pull, commit = ctx.pull(standing[0]), suspects[0].commit
        kind = culprits.classify(ctx, broken, pull, commit) if len(suspects) == 1 else "nosignal"
        arguments = f'{ctx.repo}#{number} -m "{replies.reason(broken)}" -c {kind}'
        lines += ["", f"{lead}: mergebot revert {arguments}"]
    if len(suspects) > 1 and ctx.settings.trunk.on_break == "ignore":
        lines.append("To have the bot find the culprit, set `trunk: {on_break: report}` in .github/mergebot.yml.")
    yield from (Text(f"  {line}".rstrip()) for line in lines)


def _flaky(flaky: Sequence[Mapping[str, object]]) -> Iterator["Text"]:
    from rich.text import Text

    from mergebot.core.text import one_line

    if flaky:
        yield Text("\nFlaky tests", "bold")
        rows = [f"{it['count']:>4} x  {one_line(str(it['test']))}  {it['issue'] or ''}".rstrip() for it in flaky]
        yield from map(Text, _some(rows))


def _some(lines: Sequence[str]) -> list[str]:
    more = [f"  and {len(lines) - _SHOWN} more; --json lists all"] if len(lines) > _SHOWN else []
    return [*lines[:_SHOWN], *more]
