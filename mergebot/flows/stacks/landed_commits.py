"""Finds what a landed pull request put on trunk, from trunk's history alone: its branches may be gone."""

import re
from dataclasses import dataclass

from mergebot.core import message, record
from mergebot.core.model import Pull
from mergebot.core.provenance import LandedCommits
from mergebot.core.stack import MAX_DEPTH, Commit, Landing, head_behind, is_ghstack
from mergebot.flows.context import Reader
from mergebot.git import history, ledger
from mergebot.git.clone import Missing
from mergebot.github import branches, pulls
from mergebot.replies import common

_PICK = re.compile(r"mergebot/cherry-pick/\d+(?:-\d+)?/(.+)")


class CommandFailed(Exception):
    """A history command cannot be carried out, and has changed nothing. The text is Markdown for its answer."""


@dataclass(frozen=True)
class Trunk:
    name: str
    tip: str


def is_own_pick(pull: Pull) -> bool:
    """Says whether it is a cherry-pick of the bot's for the branch asked for, which then counts as its trunk."""
    match = None if pull.from_fork else _PICK.fullmatch(pull.head_branch)
    return match is not None and match[1] == pull.base_branch and any(record.records(pull, "origin"))


def locate(ctx: Reader, pull: Pull) -> tuple[Trunk, list[Landing]]:
    """Its trunk, and its landings there. A landing since trunk was read, this run's own included, is not missed."""
    trunk = _trunk_of(ctx, pull)
    landed = ctx.landed_on(trunk.tip, [pull])[pull.number]
    return locate(ctx, pull) if not ledger.standing(landed) and ctx.has_moved(trunk.name) else (trunk, landed)


def _trunk_of(ctx: Reader, pull: Pull) -> Trunk:
    """The trunk that its bases lead to, or else the default branch. Its history is fetched."""
    name = pull.base_branch
    for _ in range(MAX_DEPTH if ctx.settings.branches and not is_ghstack(pull) and not is_own_pick(pull) else 0):
        below = [] if ctx.is_trunk(name) else branches.pulls_from(ctx.api, head_behind(name))
        if not below:
            break
        name = below[-1].base_branch
    if not ((ctx.is_trunk(name) or is_own_pick(pull)) and ctx.tip(name)):
        name = ctx.overview.default_branch
    trunk = Trunk(name, ctx.tip(name) or ctx.overview.tip)
    ctx.clone.fetch(trunk=trunk.tip)
    return trunk


def commits_of_landing(ctx: Reader, landing: Landing) -> LandedCommits:
    """Raises CommandFailed if it is not clear which commits are the pull request's."""
    pull, commit = ctx.pull(landing.pull), landing.commit
    if not commit.parents:
        raise CommandFailed(common.unclear_landing(pull.number))
    alone = LandedCommits(pull, landing, commit.parents[0], (commit.sha,), (commit,))
    if commit.sha != pull.merge_commit:
        return alone
    if commit.parents[1:] == (pull.head,):  # a merge commit, whose author only pressed a button
        own = history.log(ctx.clone, "--no-merges", "--topo-order", pull.head, f"^{commit.parents[0]}")
        return LandedCommits(pull, landing, commit.parents[0], (commit.sha,), tuple(own[::-1]) or (commit,))
    if pull.number in message.resolved_pulls(commit.message, ctx.repo) and commit.sha != pull.head:
        return alone  # the bot's own squash
    if commit.sha != pull.head and (len(commit.parents) > 1 or history.contains(ctx.clone, commit.sha, pull.head)):
        raise CommandFailed(
            common.unclear_landing(pull.number)
        )  # it came in under something else, which this commit is
    own = _commits(ctx, pull)
    if commit.sha == pull.head:
        return _fast_forwarded(ctx, alone, own)
    return _rebased(ctx, alone, own)


def _commits(ctx: Reader, pull: Pull) -> list[Commit]:
    shas = pulls.commits(ctx.api, pull.number)
    try:
        ctx.clone.fetch(shas or ())
    except Missing:
        shas = None
    if not shas:
        raise CommandFailed(common.unclear_landing(pull.number))
    return history.log(ctx.clone, "--no-walk=unsorted", *shas)


def _fast_forwarded(ctx: Reader, alone: LandedCommits, own: list[Commit]) -> LandedCommits:
    """Its head itself was pushed to trunk. Its change starts at the newest trunk commit that it was built on."""
    base = history.footing(ctx.clone, own)
    if base is None:
        raise CommandFailed(common.unclear_landing(alone.pull.number))
    written = tuple(commit for commit in own if len(commit.parents) == 1) or alone.written
    return LandedCommits(alone.pull, alone.landing, base, tuple(commit.sha for commit in own), written)


def _rebased(ctx: Reader, alone: LandedCommits, own: list[Commit]) -> LandedCommits:
    """GitHub names only the last commit of a "Rebase and merge". Each keeps its author, date and message."""
    left = [(commit.author, commit.authored_at, commit.message.strip()) for commit in own]
    copies: list[Commit] = []
    for commit in history.log(ctx.clone, "--first-parent", f"--max-count={len(own)}", alone.head):
        mark = commit.author, commit.authored_at, commit.message.strip()
        if mark not in left or len(commit.parents) != 1:
            break
        left.remove(mark)
        copies.insert(0, commit)
    if not copies:
        return alone  # a squash
    return LandedCommits(
        alone.pull, alone.landing, copies[0].parents[0], tuple(each.sha for each in copies), tuple(copies)
    )
