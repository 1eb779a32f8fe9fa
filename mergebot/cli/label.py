"""`mergebot label`."""

import itertools
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import RepoOption, is_pull, name_pull, name_repo, open_repo
from mergebot.errors import MergebotError

if TYPE_CHECKING:
    from mergebot.flows.context import Reader


def _complete(context: typer.Context, incomplete: str) -> list[str]:
    given = [word for word in context.params.get("words") or context.args if is_pull(word)]
    try:
        repo = context.params.get("repo")
        names = open_repo(name_pull(given[0], repo)[0] if given else name_repo(repo)).label_names()
    except MergebotError:  # a shell that is completing has nowhere to show it
        return []
    return [name for name in names if name.startswith(incomplete)]


def label(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="PR... LABEL...", help="Pull requests, then labels.", autocompletion=_complete),
    ] = None,
    repo: RepoOption = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the labels off.")] = False,
    stack: Annotated[bool, typer.Option("--stack", help="The unlanded pull requests below each one too.")] = False,
    missing: Annotated[
        bool,
        typer.Option(
            "--missing",
            help="Ask for each missing release-notes label: on open pull requests, or those landed in FROM..TO.",
        ),
    ] = False,
) -> None:
    """Add labels to pull requests or issues, as you. Names ignore case."""
    from mergebot.cli.missing import walk
    from mergebot.core.text import codes, pulls
    from mergebot.flows.labels import command as labels_command
    from mergebot.flows.release import notes

    words = words or []
    if missing:
        if remove or stack or len(words) > 1:
            raise MergebotError("--missing takes only a range, as in: mergebot label --missing v1.2.0..main")
        span = notes.parse_range(words[0]) if words else None
        return walk(open_repo(name_repo(repo)), span)
    named = [name_pull(word, repo) for word in [*words[:1], *itertools.takewhile(is_pull, words[1:-1])]]
    if len(words) < 2:
        raise MergebotError('Name a pull request and a label, as in: mergebot label 12 "release notes: core"')
    if len({str(where).lower() for where, _ in named}) > 1:
        raise MergebotError("The pull requests must be in one repository.")
    ctx, numbers = open_repo(named[0][0]), [number for _, number in named]
    names = _label_names(ctx, words[len(named) :])
    ctx.threads(numbers)
    if stack:
        numbers += [below for number in numbers for below in _stack_of(ctx, number)]
    threads = [ctx.thread(number) for number in sorted(set(numbers))]
    labels_command.apply(ctx, threads, names, remove)
    changed = pulls(thread.number for thread in threads)
    print(f"{'Removed' if remove else 'Added'} {codes(names, 30)} {'from' if remove else 'to'} {changed}.")


def _label_names(ctx: "Reader", words: list[str]) -> list[str]:
    """Matches what was typed to the labels that exist. The shell has taken off any quotes."""
    from mergebot.core.commands import parser
    from mergebot.core.commands.grammar import Word
    from mergebot.flows.labels.command import resolve

    typed = [part for word in words for part in ([Word(word, True)] if " " in word else parser.split(word))]
    found = resolve(ctx, typed)
    names = [name for name in found if isinstance(name, str)]
    if len(names) < len(found) or not names:
        unknown = " ".join(str(mistake) for mistake in found if not isinstance(mistake, str))
        raise MergebotError(f"{unknown or 'Name a label.'} Nothing was changed.")
    return names


def _stack_of(ctx: "Reader", number: int) -> list[int]:
    from mergebot.core.decision import Blocker
    from mergebot.flows.labels.command import with_those_below

    found = with_those_below(ctx, ctx.pull(number))
    if isinstance(found, Blocker):
        raise MergebotError(f"#{found.pull}: {found.reason} {found.remedy} Nothing was changed.")
    return [pull.number for pull in found]
