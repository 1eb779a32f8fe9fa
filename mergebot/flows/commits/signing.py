"""Commits that are meant for trunk. They are signed whenever the bot has a key."""

from datetime import datetime

from mergebot.core.stack import Person
from mergebot.flows.context import Context
from mergebot.git import build
from mergebot.git.keys import BadKey, Key


def committer(ctx: Context) -> Person:
    """GitHub verifies a signature against the committer's account, and an App's account can hold no key."""
    given = ctx.client.environment.committer
    return Person(*given) if given else ctx.overview.committer


def trunk_commit(
    ctx: Context,
    tree: str,
    parent: str,
    message: str,
    author: Person | None = None,
    authored_at: datetime | None = None,
) -> str:
    """Raises BadKey, unless `protection.signature_blocker` has found nothing."""
    same = tree, parent, message, author, authored_at  # each evaluation in a run builds the stack again
    if same not in ctx.commits:
        made = committer(ctx), ctx.now(), author, authored_at, _key(ctx)
        ctx.commits[same] = build.commit(ctx.clone, tree, [parent], message, *made)
    return ctx.commits[same]


def problem(ctx: Context) -> str | None:
    """What is wrong with the key, if there is one."""
    try:
        _key(ctx)
    except BadKey as error:
        return str(error)
    return None


def _key(ctx: Context) -> Key | None:
    given = ctx.client.environment.signing_key
    return ctx.remember("signing key", lambda: Key(given)) if given and not ctx.api.observer else None
