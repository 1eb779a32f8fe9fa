"""Finds the reland of a reverted pull request, and the pull requests that a reland stands in for."""

import re

from mergebot.core import provenance, record
from mergebot.core.model import Pull
from mergebot.core.stack import Commit, Landing
from mergebot.flows.context import Reader
from mergebot.github import branches

_BRANCH = re.compile(r"mergebot/reland/(\d{1,9})-[0-9a-f]+")


def find_bot_pull(ctx: Reader, branch: str) -> Pull | None:
    """The bot's pull request from `branch`. Anyone can open one from a branch that the bot has just pushed."""
    for link in reversed(branches.pulls_from(ctx.api, branch)):
        pull = ctx.pull(link.number)
        if pull.author == ctx.me or any(record.records(pull, "origin")):
            return pull
    return None


def is_reland(branch: str) -> bool:
    return _BRANCH.fullmatch(branch) is not None


def reland_branch(original: Pull, revert: Commit) -> str:
    return f"mergebot/reland/{original.number}-{revert.sha[:7]}"


def originals(ctx: Reader, pull: Pull) -> list[Pull]:
    """Lists the pull requests that a reland stands in for, oldest first."""
    found: list[Pull] = []
    while not pull.from_fork and (match := _BRANCH.fullmatch(pull.head_branch)):
        [original] = ctx.threads([int(match[1])])
        if not isinstance(original, Pull) or original.number >= pull.number:
            break
        found.insert(0, pull := original)
    return found


def earlier_landings(ctx: Reader, pull: Pull, tip: str) -> list[Landing]:
    """For a reland, the reverted landings of the pull requests that it stands in for. Oldest first."""
    landed = ctx.landed_on(tip, originals(ctx, pull))
    return [landing for landings in landed.values() for landing in landings if landing.revert]


def find(ctx: Reader, original: Pull, revert: Commit) -> Pull | None:
    """Finds the reland that the bot opened after this revert."""
    if not provenance.asked_in(revert.message):
        return None
    branch = reland_branch(original, revert)
    return ctx.remember(("reland", branch), lambda: find_bot_pull(ctx, branch))
