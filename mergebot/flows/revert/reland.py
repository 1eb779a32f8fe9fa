"""The pull request that stands in for a reverted one that GitHub will not reopen."""

from mergebot.core import provenance
from mergebot.core.model import Pull
from mergebot.core.provenance import LandedCommits
from mergebot.core.stack import Commit
from mergebot.flows.commits import bot_pulls
from mergebot.flows.context import Reader, Writer
from mergebot.flows.revert import replies
from mergebot.flows.stacks import relands
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.flows.stacks.relands import reland_branch
from mergebot.git import build
from mergebot.replies import common


def opened_before(ctx: Reader, original: Pull, revert: Commit) -> Pull | None:
    """Finds the reland of a run that was killed. `relands.find` would go on giving None once this run has opened it."""
    branch = reland_branch(original, revert)
    return ctx.remember(("earlier reland", branch), lambda: relands.find_bot_pull(ctx, branch))


def propose(ctx: Writer, landed_change: LandedCommits, revert: Commit, base: str, onto: str) -> Pull:
    """Opens it against the branch `base`, with the change made on the commit `onto`. Raises CommandFailed.

    It is the bot's own until `bot_pulls.adopt`.
    """
    original = landed_change.pull
    branch = reland_branch(original, revert)
    pull = opened_before(ctx, original, revert)
    if pull is None:
        ctx.clone.fetch([onto])
        was = build.tree_of(ctx.clone, onto)
        tree = build.apply(ctx.clone, landed_change.base, landed_change.head, was)
        if isinstance(tree, build.Conflict):
            raise CommandFailed(common.conflicts(original.number, base, tree.paths))
        if tree == was:
            raise CommandFailed(common.has_already(base, [original.number]))
        text, first = provenance.reland_message(landed_change, ctx.repo), landed_change.written[0]
        committer = ctx.overview.committer
        head = build.commit(
            ctx.clone, tree, [onto], text, committer, revert.committed_at, first.author, first.authored_at
        )
        pull = bot_pulls.create(ctx, branch, head, base, *replies.reland_description(landed_change, revert.sha))
    return pull
