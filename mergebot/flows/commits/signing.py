"""Commits that are meant for trunk. They are signed whenever the bot has a key."""

from collections.abc import Hashable
from datetime import datetime

from mergebot.core.stack import Person
from mergebot.flows.context import Reader
from mergebot.git import build
from mergebot.git.keys import BadKey, Key


class _BuiltCommits(dict[Hashable, str]):
    """The commits built for trunk in this run, by what they hold."""


def committer(ctx: Reader) -> Person:
    """GitHub verifies a signature against the committer's account, and an App's account can hold no key."""
    given = ctx.client.environment.committer
    return Person(*given) if given else ctx.overview.committer


def trunk_commit(
    ctx: Reader,
    tree: str,
    parent: str,
    message: str,
    author: Person | None = None,
    authored_at: datetime | None = None,
) -> str:
    """Raises BadKey, unless `protection.signature_blocker` has found nothing."""
    same = tree, parent, message, author, authored_at  # each evaluation in a run builds the stack again
    built = ctx.cache(_BuiltCommits)
    if same not in built:
        made = committer(ctx), ctx.now(), author, authored_at, _key(ctx)
        built[same] = build.commit(ctx.clone, tree, [parent], message, *made)
    return built[same]


def problem(ctx: Reader) -> str | None:
    """What is wrong with the key, if there is one."""
    try:
        _key(ctx)
    except BadKey as error:
        return str(error)
    return None


def _key(ctx: Reader) -> Key | None:
    given = ctx.client.environment.signing_key
    return ctx.remember("signing key", lambda: Key(given)) if given and not ctx.api.observer else None
