"""Finds the pull requests that are wholly the work of one of `landing.authors`."""

import itertools
from functools import partial

from mergebot.core.model import NEW_BASE, Pull
from mergebot.core.request import same_person
from mergebot.core.stack import Change, Stack
from mergebot.flows.context import Reader
from mergebot.github import branches

_MOST_PUSHES = 300


def untouched(ctx: Reader, stack: Stack) -> frozenset[int]:
    return frozenset(change.pull.number for change in stack.changes if _is_untouched(ctx, change))


def _is_untouched(ctx: Reader, change: Change) -> bool:
    pull = change.pull
    if not ctx.settings.landing.lists(pull.author):
        return False
    if pull.events_of(*NEW_BASE):  # its author may have built on the old base, whose commits now look like its own
        return False
    first = (pull.first_commit_by or pull.author).removesuffix("[bot]")  # GraphQL may leave that out
    authors = {commit.author.email.lower() for commit in change.commits}
    if not same_person(first, pull.author.removesuffix("[bot]")) or len(authors) > 1:
        return False
    return ctx.remember(("pushed alone", pull.number, pull.head), partial(_pushed_alone, ctx, pull))


def _pushed_alone(ctx: Reader, pull: Pull) -> bool:
    """Anyone can put any name on a commit, so GitHub's record must show the author alone, from the branch's start."""
    pushes = branches.pushes(ctx.api, pull.head_repo, pull.head_branch) if pull.head_repo else iter(())
    tip = pull.head
    for push in itertools.islice(pushes, _MOST_PUSHES):
        if push.after != tip or not same_person(push.actor, pull.author):  # a gap in the record could hide anyone
            return False
        tip = push.before
        if not tip.strip("0"):
            return True
    return False
