"""Finds the landed pull requests whose commits another one holds, though no base ever linked the two.

That comes of going on with a branch after its squash, or of cutting a new branch from it.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from mergebot.core import message
from mergebot.core.model import Pull
from mergebot.core.stack import Commit, Landing
from mergebot.flows.context import Reader
from mergebot.flows.stacks import lower_pulls
from mergebot.git import history, unlanded
from mergebot.github import heads

_RELAND = re.compile(r"\bre-?(land|appl[yi])", re.I)
_RELAND_OF = re.compile(rf"{_RELAND.pattern}\w*(?: of)?:? (?:#|\S+/pull/)(?P<number>\d{{1,9}})", re.I)


@dataclass
class HeadsCache:
    """Outlasts a refresh, because what a pull request had held by its landing does not change."""

    merged_by: dict[str, list[int]] = field(default_factory=dict)  # by commit
    heads: dict[tuple[int, str], list[str]] = field(default_factory=dict)  # by number and the commit that led to it


def holders(ctx: Reader, tip: str, pull: Pull, commits: Sequence[Commit], known: Collection[int]) -> list[Pull]:
    """Lists the pull requests, other than `known`, that may have landed and that ever held one of its `commits`."""
    cache = ctx.cache(HeadsCache)
    leads = {number: sha for number, sha in _leads(ctx, tip, commits).items() if number not in known}
    unread = [number for number, sha in leads.items() if (number, sha) not in cache.heads]
    cache.heads |= {(number, leads[number]): shas for number, shas in heads.of_pulls(ctx.api, unread).items()}
    versions = {number: cache.heads[number, sha] for number, sha in leads.items()}
    there = ctx.clone.fetch_surviving(sha for shas in versions.values() for sha in shas)
    mine = {commit.sha for commit in commits}

    def hold_some(shas: Sequence[str]) -> bool:
        return any(commit.sha in mine for commit in history.beyond(ctx.clone, shas, [tip]))

    if not hold_some(there):
        return []  # the usual case, which needs no search of each one
    numbers = [number for number, shas in versions.items() if hold_some([sha for sha in shas if sha in there])]
    return [thread for thread in ctx.threads(sorted(numbers)) if isinstance(thread, Pull)]


def _leads(ctx: Reader, tip: str, commits: Sequence[Commit]) -> dict[int, str]:
    """Gives the pull requests behind trunk's later edits to the files of these commits, each with its newest edit.

    Trunk is the place to look: for a commit, GitHub does not name a pull request that landed by a push.
    """
    leads: dict[int, str] = {}
    unnamed = []
    for edit in history.later_edits(ctx.clone, tip, commits[:-1]):
        numbers = message.numbered_in_subject(edit.message) + [n for _, n in message.named_pulls(edit.message)]
        leads |= dict.fromkeys(numbers, edit.sha)
        if not numbers:
            unnamed.append(edit.sha)
    if not unnamed:
        return leads
    # "Rebase and merge" leaves no number in a message, and neither does a squash whose subject was rewritten.
    known, shas = ctx.cache(HeadsCache).merged_by, [commits[0].sha, *unnamed]
    known |= heads.closed_pulls_with(ctx.api, [sha for sha in shas if sha not in known])
    return {number: sha for sha in shas for number in known[sha]} | leads


def is_reland(ctx: Reader, pull: Pull, commits: Sequence[Commit], original: Pull, landing: Landing) -> bool:
    """Says whether it means to bring a reverted pull request back: it says so, or it has no other commits."""
    named = [int(match["number"]) for match in _RELAND_OF.finditer(f"{pull.title}\n{pull.body}")]
    if original.number in named or (not named and _RELAND.search(pull.title)):
        return True
    clone = ctx.clone
    versions = clone.fetch_surviving(lower_pulls.versions(original, pull))
    # A revert reopens the original, which then follows its branch to commits that it never landed.
    later = unlanded.commits(clone, original, landing.commit.sha)
    landed = set(history.beyond(clone, versions, [landing.commit.sha])).difference(later)
    return all(commit in landed for commit in commits)
