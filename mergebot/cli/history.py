"""`revert`, `rebase` and `cherry-pick`, which post a comment as you; and `prune`."""

import sys
from collections.abc import Mapping
from typing import Annotated

import typer

from mergebot.cli.comment import WaitOption, post
from mergebot.cli.common import PullArgument, RepoOption, name_repo, open_repo
from mergebot.core.commands.grammar import VERBS
from mergebot.errors import MergebotError


def _classes(name: str) -> typer.models.OptionInfo:
    [choices] = [option.choices for verb in VERBS if verb.name == name for option in verb.options if option.choices]
    option: typer.models.OptionInfo = typer.Option(
        "--classification", "-c", metavar="CLASS", help=f"{', '.join(choices)}.", autocompletion=lambda: choices
    )
    return option


def _ask(pull: str, repo: str | None, verb: str, fields: Mapping[str, object], wait: bool) -> None:
    answer = post(pull, repo, verb, fields, wait)
    raise typer.Exit(answer is not None and answer.kind not in ("reverted", "done"))


def revert(
    pull: PullArgument,
    message: Annotated[str, typer.Option("--message", "-m", metavar="REASON", help="What went wrong.")],
    classification: Annotated[str | None, _classes("revert")] = None,
    repo: RepoOption = None,
    wait: WaitOption = False,
) -> None:
    """Ask the bot to revert a pull request and those that landed on top of it."""
    _ask(pull, repo, "revert", {"message": message.strip(), "classification": classification}, wait)


def rebase(
    pull: PullArgument,
    repo: RepoOption = None,
    branch: Annotated[
        str | None, typer.Option("--branch", "-b", metavar="BRANCH", help="Default: the stable branch, else trunk.")
    ] = None,
    wait: WaitOption = False,
) -> None:
    """Ask the bot to rebase a pull request and the ones below it."""
    _ask(pull, repo, "rebase", {"branch": branch or branch is not None}, wait)


def cherry_pick(
    pull: PullArgument,
    onto: Annotated[str, typer.Option("--onto", metavar="BRANCH", help="The branch to take it to.")],
    classification: Annotated[str | None, _classes("cherry-pick")] = None,
    repo: RepoOption = None,
    fixes: Annotated[str | None, typer.Option("--fixes", metavar="URL", help="The issue that it fixes.")] = None,
    stack: Annotated[bool, typer.Option("--stack", help="Take the landed pull requests below it too.")] = False,
    wait: WaitOption = False,
) -> None:
    """Ask the bot to open a pull request that takes a landed change to another branch."""
    fields = {"onto": onto, "classification": classification, "fixes": fixes, "stack": stack}
    _ask(pull, repo, "cherry-pick", fields, wait)


def prune(
    repo: RepoOption = None,
    older_than: Annotated[
        str, typer.Option("--older-than", metavar="TIME", help="How long ago they must have landed.")
    ] = "30d",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete them without asking.")] = False,
) -> None:
    """Delete the gh/ branches of landed pull requests. It lists them first."""
    from mergebot.core.config.settings import parse_duration
    from mergebot.core.text import count, one_line
    from mergebot.flows.release import prune as release_prune

    try:
        age = parse_duration(older_than)
    except ValueError as error:
        raise MergebotError(f"--older-than {error}.") from None
    ctx = open_repo(name_repo(repo))
    spent = release_prune.find(ctx, age)
    if not spent:
        return print(f"No pull request that landed more than {older_than} ago has unused gh/ branches.")
    if not yes:
        for each in spent:
            parts = ",".join(name.rpartition("/")[2] for name, _ in each.tips)
            print(f"#{each.number}  landed {each.landed_at:%Y-%m-%d}  {one_line(each.prefix)}/{{{parts}}}")
        what = f"the branches of {count(len(spent), 'pull request')}"
        if not sys.stdin.isatty():
            return print(f"Nothing was deleted. Add --yes to delete {what}.")
        typer.confirm(f"Delete {what}?", abort=True)
        ctx.refresh()  # one may have been reverted and reopened while the question stood
        spent = [each for each in release_prune.find(ctx, age) if each in spent]
    kept = 0
    for each, why in release_prune.delete(ctx, spent):
        kept += bool(why)
        print(f"#{each.number}  {one_line(each.prefix)}/*  {f'kept: {why}' if why else 'deleted'}", flush=True)
    raise typer.Exit(bool(kept))
