"""Pull requests that the bot opens for someone: relands and cherry-picks. Each step can be redone."""

from collections.abc import Sequence

from mergebot.core import record
from mergebot.core.model import Pull
from mergebot.core.record import Record
from mergebot.core.text import one_line
from mergebot.errors import Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.flows.stacks.relands import find_bot_pull
from mergebot.git import push
from mergebot.github import branches, pulls, writes
from mergebot.replies import common
from mergebot.replies.body import body

_LONGEST_TITLE = 256
_LONGEST_BODY = 65_000


def create(ctx: Writer, branch: str, head: str, base: str, title: str, description: str) -> Pull:
    try:
        _push(ctx, branch, head)
        number = pulls.create(ctx.api, branch, base, one_line(title, _LONGEST_TITLE), description[:_LONGEST_BODY])
        return ctx.pull(number)
    except push.Moved:
        raise Unavailable(f"Another run pushed {branch} at the same time.") from None
    except push.PushRejected as error:
        raise CommandFailed(common.rejected(branch, str(error))) from None
    except pulls.NotOpened:
        if twin := find_bot_pull(ctx, branch):
            return twin
        raise


def _push(ctx: Writer, branch: str, head: str) -> None:
    """A branch of that name can only be left over from a run that was killed, so it is replaced."""
    try:
        push.push(ctx.clone, [push.Move(f"refs/heads/{branch}", None, head)])
    except push.Moved:
        push.push(ctx.clone, [push.Move(f"refs/heads/{branch}", branches.tip(ctx.api, branch), head)])


def adopt(ctx: Writer, pairs: Sequence[tuple[Pull, Pull]]) -> None:
    """Each pair is a pull request of the bot's and its original.

    Gives it the original's release-notes labels, and last the record that makes the original's author its own.
    """
    labels, comments = [], []
    for pull, original in pairs:
        if any(record.records(pull, "origin")):
            continue
        notes = [name for name in original.labels if ctx.settings.release_notes.accepts(name)]
        if ids := ctx.labels.ids([name for name in notes if not pull.has_label(name)]):
            labels.append(writes.label(pull, ids))
        origin = Record(kind="origin", to=original.author)
        comments.append(writes.comment(pull, body(common.origin(original), origin)))
    ctx.send(*labels)
    ctx.send(*comments)
