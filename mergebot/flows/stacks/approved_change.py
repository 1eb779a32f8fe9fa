"""Which change an approval was given to, and whether that is still the pull request's change."""

from collections.abc import Iterator, Sequence

from mergebot.core import bases
from mergebot.core.model import NEW_BASE, EventKind, Pull, Review, ReviewState
from mergebot.core.stack import Change, Commit, Foreign, head_behind
from mergebot.flows.context import Reader
from mergebot.flows.stacks import lower_pulls, push_history
from mergebot.flows.stacks.lower_pulls import Lower
from mergebot.git import build, history, own, replaced
from mergebot.git.own import OwnCommits


def outdated_by_new_base(ctx: Reader, change: Change, tip: str, below: Sequence[Lower]) -> Iterator[int]:
    """Yields the ids of the approvals since which commits have crossed the line between its own and its base's.

    A new base does that, and so does a rebase that copies a lower pull request's commits into this one.
    """
    pull, clone = change.pull, ctx.clone
    approvals = {review.author: review for review in pull.reviews if review.state is ReviewState.APPROVED}
    rewritten = approvals and below and pull.events_of(EventKind.FORCE_PUSHED)
    theirs = history.beyond(clone, change.foreign.tips, [tip]) if rewritten else []
    borrowed = replaced.copies(clone, change.commits, theirs)
    for review in approvals.values():
        moved = _has_new_base(pull, review, below)
        if not moved and not borrowed:
            continue
        head = push_history.reviewed_head(ctx, pull, review)
        foreign = _foreign_then(ctx, change, review, tip, below) if moved else change.foreign
        if head is None or foreign is None or not clone.fetch_surviving([head]):
            yield review.id  # nothing shows what was approved
        elif _is_altered(ctx, change, head, foreign, theirs):
            yield review.id


def _is_altered(ctx: Reader, change: Change, head: str, foreign: Foreign, theirs: Sequence[Commit]) -> bool:
    clone = ctx.clone
    approved = own.own_commits(clone, head, foreign)
    if not isinstance(approved, OwnCommits):
        return True
    if build.same_change(clone, (approved.base, head), (change.base, change.head)):
        return False
    # It differs, but a writer's own push keeps an approval. So the question is whether the base made it differ.
    if {commit.sha for commit in approved.commits} != {
        c.sha for c in history.beyond(clone, [head], change.foreign.tips)
    }:
        return True
    return len(replaced.copies(clone, change.commits, theirs)) > len(replaced.copies(clone, approved.commits, theirs))


def _has_new_base(pull: Pull, review: Review, below: Sequence[Lower]) -> bool:
    """A force-push to a lower pull request is none, since no version of that one counts as this one's own."""
    branches = {lower.pull.head_branch for lower in below}
    return any(
        event.kind is not EventKind.BASE_FORCE_PUSHED or head_behind(bases.base_at(pull, event.at)) not in branches
        for event in pull.events_of(*NEW_BASE)
        if event.at >= review.at
    )


def _foreign_then(ctx: Reader, change: Change, review: Review, tip: str, below: Sequence[Lower]) -> Foreign | None:
    """Gives the history that was not its own at the review. None if its base of that time is lost."""
    pull = change.pull
    branch = bases.base_at(pull, review.at)
    had = {head_behind(tenure.branch) for tenure in bases.tenures(pull) if tenure.since <= review.at}
    # A closed pull request does not follow its branch, so only an open one's heads show all that the base held.
    if any(lower.pull.head_branch == head_behind(branch) and bases.was_open(lower.pull, review.at) for lower in below):
        base: list[str] = []
    elif then := push_history.tip_at(ctx, str(ctx.repo), branch, review.at) or ctx.tip(branch):
        base = [then]
    else:
        return None
    # Those that it was moved onto later were not below it then, and neither was what lies under them.
    last = max((place for place, lower in enumerate(below) if lower.pull.head_branch in had), default=-1)
    later = {head_behind(tenure.branch) for tenure in bases.tenures(pull)} - had
    under = [lower.pull for lower in below[: last + 1] if lower.pull.head_branch not in later]
    under += [lower.pull for lower in below if lower.by_commits]
    tips = ctx.clone.fetch_surviving([*base, *(sha for lower in under for sha in lower_pulls.versions(lower, pull))])
    return Foreign((tip, *tips), change.foreign.squashed) if set(base) <= set(tips) else None
