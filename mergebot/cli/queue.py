"""`mergebot queue`."""

import json
from typing import Annotated

import typer

from mergebot.cli.common import RepoOption, console, name_repo, open_repo, plain


def queue(
    repo: RepoOption = None, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show the merge queue, front first."""
    from rich.table import Table
    from rich.text import Text

    from mergebot.core.text import one_line, pulls
    from mergebot.flows.queue.replies import HELD
    from mergebot.flows.queue.view import view_queue

    ctx = open_repo(name_repo(repo))
    rows = []
    table = Table("Place", "Stack", "Title", "Asked by", "Candidate", "State", box=None)
    for spot in view_queue(ctx):
        entry, sha = spot.entry, spot.branch and spot.branch.sha
        numbers, title = [pull.number for pull in entry.stack.pulls], entry.decision.pull.title
        waits = [plain(each.reason) for each in entry.decision.blockers] + ([HELD[spot.held]] if spot.held else [])
        result = spot.tested.result.value if spot.tested else None
        rows.append(
            {"place": spot.position, "pull": entry.number, "stack": numbers, "trunk": entry.stack.trunk}
            | {"title": title, "by": entry.request.issued.by, "priority": entry.request.options.priority}
            | {"candidate": sha, "result": result, "waits_for": waits}
        )
        state = next(iter(waits), result or "no candidate yet")
        cells = (
            str(spot.position or "-"),
            pulls(numbers),
            one_line(title, 60),
            entry.request.issued.by,
            (sha or "-")[:7],
        )
        table.add_row(*map(Text, (*cells, state)))
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        off = "" if ctx.settings.queue.always else " `queue.always` is off, so only `merge -l` uses it."
        console().print(table if rows else f"The queue of {ctx.repo} is empty.{off}")
