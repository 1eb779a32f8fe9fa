"""Commands that post a comment as you, for the bot to act on."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import PullArgument, RepoOption, console, name_pull, open_repo, plain
from mergebot.errors import MergebotError, Unavailable

if TYPE_CHECKING:
    from mergebot.core.record import Record
    from mergebot.flows.context import Reader

WaitOption = Annotated[bool, typer.Option("--wait", "-w", help="Show the bot's answers. Exit 1 unless it succeeds.")]
_PAUSES = (0.5, 1.0, 2.0, 3.0, 5.0, 5.0, 10.0, 15.0)  # seconds between looks; the last one repeats
_SILENCE = 600  # seconds without any answer before giving up


def merge(
    pull: PullArgument,
    repo: RepoOption = None,
    force: Annotated[
        str | None, typer.Option("--force", "-f", metavar="REASON", help="Skip checks and labels.")
    ] = None,
    ignore_current: Annotated[bool, typer.Option("--ignore-current", "-i", help="Waive today's failures.")] = False,
    rebase: Annotated[bool, typer.Option("--rebase", "-r", help="Rebase first.")] = False,
    land_checks: Annotated[bool, typer.Option("--land-checks", "-l", help="Test on top of trunk first.")] = False,
    when_ready: Annotated[bool, typer.Option("--when-ready", help="Have it wait for approvals and labels.")] = False,
    priority: Annotated[bool, typer.Option("--priority", help="Go to the front of the queue.")] = False,
    wait: WaitOption = False,
) -> None:
    """Ask the bot to land a pull request and the ones below it."""
    fields = {"ignore_current": ignore_current, "rebase": rebase, "land_checks": land_checks, "priority": priority}
    fields["when_ready"] = when_ready
    answer = post(pull, repo, "merge", fields | {"force": (force and force.strip()) or (force is not None)}, wait)
    raise typer.Exit(answer is not None and answer.kind != "landed")


def retry(pull: PullArgument, repo: RepoOption = None, wait: WaitOption = False) -> None:
    """Ask the bot to run a pull request's failed jobs again."""
    answer = post(pull, repo, "retry", {}, wait)
    raise typer.Exit(answer is not None and answer.kind != "retried")


def post(pull: str, repo: str | None, verb: str, fields: Mapping[str, object], wait: bool) -> "Record | None":
    """Posts the command, once the bot's own parser accepts it. With `wait`, returns the record of the last answer."""
    from mergebot.core.commands import parser
    from mergebot.core.commands.grammar import Mistake
    from mergebot.github import writes

    line = parser.spell(verb, fields)
    if isinstance(wrong := parser.parse(line), Mistake):
        raise MergebotError(f"{wrong.problem} Nothing was posted.")
    where, number = name_pull(pull, repo)
    ctx = open_repo(where)
    id_, url = writes.post_comment(ctx.api, ctx.pull(number), f"@{ctx.handle} {line}")
    print(f"Posted `@{ctx.handle} {line}`: {url}", flush=True)
    return _follow(ctx, number, id_) if wait else None


def _follow(ctx: "Reader", number: int, comment_id: int) -> "Record":
    from mergebot.core import record

    key, out, shown, start = f"{comment_id}.0", console(), set[str](), time.monotonic()
    for look in range(1_000_000):
        time.sleep(_PAUSES[min(look, len(_PAUSES) - 1)])
        ctx.forget(number)
        try:
            pull = ctx.pull(number)
        except Unavailable as error:
            out.print(f"{error} The request stands; still watching.", style="yellow")
            time.sleep(error.retry_after)
            continue
        for comment, each in record.records(pull):
            text = comment.body.rpartition("\n")[0].strip()
            ours = key in (each.command, each.ends) or (each.kind == "landed" and comment.id > comment_id)
            if each.kind == "status" and shown:
                text = text.partition("\n")[0]
            elif not ours:
                if each.kind == "request" and comment.id > comment_id and shown:
                    key = each.command or key  # a newer command took over
                continue
            if text not in shown:
                shown.add(text)
                out.print(plain(text).lstrip("# "), end="\n\n")
            if ours and each.kind != "request":
                return each
        if not shown and time.monotonic() - start > _SILENCE:
            break
    raise MergebotError("The bot has not answered. The command stands; check that the bot is installed and running.")
