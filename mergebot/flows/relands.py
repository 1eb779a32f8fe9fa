"""The pull request that stands in for a reverted one that GitHub will not reopen."""

import re

from mergebot.core import provenance
from mergebot.core.model import Pull
from mergebot.core.provenance import Span
from mergebot.core.stack import Commit, Landing
from mergebot.flows import proposals
from mergebot.flows.context import Context
from mergebot.flows.spans import CannotError
from mergebot.git import build
from mergebot.replies import history as words

_BRANCH = re.compile(r"mergebot/reland/(\d{1,9})-[0-9a-f]+")


def is_reland(branch: str) -> bool:
    return _BRANCH.fullmatch(branch) is not None


def _branch(original: Pull, revert: Commit) -> str:
    return f"mergebot/reland/{original.number}-{revert.sha[:7]}"


def originals(ctx: Context, pull: Pull) -> list[Pull]:
    """Lists the pull requests that a reland stands in for, oldest first."""
    found: list[Pull] = []
    while not pull.from_fork and (match := _BRANCH.fullmatch(pull.head_branch)):
        [original] = ctx.threads([int(match[1])])
        if not isinstance(original, Pull) or original.number >= pull.number:
            break
        found.insert(0, pull := original)
    return found


def earlier_landings(ctx: Context, pull: Pull, tip: str) -> list[Landing]:
    """For a reland, the reverted landings of the pull requests that it stands in for. Oldest first."""
    landed = ctx.landed_on(tip, originals(ctx, pull))
    return [landing for landings in landed.values() for landing in landings if landing.revert]


def find(ctx: Context, original: Pull, revert: Commit) -> Pull | None:
    """Finds the reland that the bot opened after this revert."""
    if not provenance.asked_in(revert.message):
        return None
    branch = _branch(original, revert)
    return ctx.remember(("reland", branch), lambda: proposals.find(ctx, branch))


def propose(ctx: Context, span: Span, revert: Commit, base: str, onto: str) -> Pull:
    """Opens it against the branch `base`, with the change made on the commit `onto`. Raises CannotError."""
    original = span.pull
    branch = _branch(original, revert)
    pull = proposals.find(ctx, branch)
    if pull is None:
        ctx.clone.fetch([onto])
        was = build.tree_of(ctx.clone, onto)
        tree = build.apply(ctx.clone, span.base, span.head, was)
        if isinstance(tree, build.Conflict):
            raise CannotError(words.conflicts(original.number, base, tree.paths))
        if tree == was:
            raise CannotError(words.has_already(base, [original.number]))
        text, first = provenance.reland_message(span, ctx.repo), span.written[0]
        committer = ctx.overview.committer
        head = build.commit(
            ctx.clone, tree, [onto], text, committer, revert.committed_at, first.author, first.authored_at
        )
        pull = proposals.create(ctx, branch, head, base, *words.reland_description(span, revert.sha))
    proposals.adopt(ctx, pull, original)
    return pull
