"""`mergebot notes`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from mergebot.cli.common import RepoOption, name_repo, open_repo


def notes(
    span: Annotated[
        str,
        typer.Argument(
            metavar="FROM..TO", help="Tags, branches or commits. Without TO, the default branch.", show_default=False
        ),
    ],
    repo: RepoOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Write release notes in Markdown, from the labels of the pull requests that landed."""
    from mergebot.flows.release import notes as release_notes
    from mergebot.flows.release.notes_format import markdown

    start, end = release_notes.parse_range(span)
    ctx = open_repo(name_repo(repo))
    found = release_notes.read(ctx, start, end)
    print(json.dumps(asdict(found), indent=2) if as_json else markdown(found, ctx.repo).rstrip())
