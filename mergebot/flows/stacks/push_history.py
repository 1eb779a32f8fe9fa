"""Which head a pull request had at a given moment, by GitHub's clock. Commit dates are anyone's to choose."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from mergebot.core import record
from mergebot.core.model import NEW_BASE, EventKind, Pull, Push, Review, ReviewState
from mergebot.core.request import Ended, pins_of, pushed_since
from mergebot.core.stack import Change, Stack, is_ghstack
from mergebot.flows.context import Reader
from mergebot.git import build, history, own
from mergebot.git.clone import Missing
from mergebot.github import branches

PAGE = 100


def moved_since(ctx: Reader, stack: Stack, at: datetime) -> Ended | None:
    """None only if there is evidence that every head was in place at `at`, and none against."""
    recent = pushes_since(ctx, at, stack.pulls)
    for pull in stack.pulls:
        pushes = [push for push in recent.get(pull.head_repo or "", ()) if push.branch == pull.head_branch]
        if any(push.at > at for push in pushes):
            return pushed_since(pull)
        if pull.base_branch != stack.trunk and any(
            push.branch == pull.base_branch and push.at > at for push in recent.get(str(ctx.repo), ())
        ):
            return Ended(f"#{pull.number} got a new base after the command.")
        if not (pushes and pushes[0].after == pull.head) and not _was_there(ctx, stack.top.pull, pull, at):
            reason = f"I cannot tell whether #{pull.number} was pushed to before or after the command."
            return Ended(reason, pins=pins_of(stack))
    return None


def pushes_since(ctx: Reader, at: datetime, pulls: Sequence[Pull]) -> dict[str, list[Push]]:
    """Lists the pushes to these pull requests' repositories. The list is never older than the heads that it is for."""
    repos = {pull.head_repo for pull in pulls if pull.head_repo}
    key = ("pushes since", at, frozenset((pull.head, pull.base) for pull in pulls))
    return ctx.remember(key, lambda: {repo: pushes_back_to(ctx, repo, None, at) for repo in repos})


def pushes_back_to(ctx: Reader, repo: str, branch: str | None, at: datetime, most: int | None = None) -> list[Push]:
    """Lists every push since `at`, newest first, and the older ones on the same page."""
    found: list[Push] = []
    for push in itertools.islice(branches.pushes(ctx.api, repo, branch), most):
        found.append(push)
        if len(found) % PAGE == 0 and push.at <= at:
            break
    return found


def _was_there(ctx: Reader, top: Pull, pull: Pull, at: datetime) -> bool:
    noted = (each.pins.get(pull.number) for comment, each in record.records(top) if comment.at <= at)
    if any(pin and pin.head == pull.head for pin in noted) or _had_checks(ctx, pull.head, at):
        return True
    return _head_at(ctx, pull, at) == pull.head


def _had_checks(ctx: Reader, sha: str, at: datetime) -> bool:
    return any(run.created_at and run.created_at <= at for run in ctx.runs([sha])[0])


def _head_at(ctx: Reader, pull: Pull, at: datetime) -> str | None:
    return tip_at(ctx, pull.head_repo, pull.head_branch, at) if pull.head_repo else None


def tip_at(ctx: Reader, repo: str, branch: str, at: datetime) -> str | None:
    """Gives where a branch was at a moment, if GitHub's record of pushes reaches back that far."""

    def read() -> str | None:
        pushes = itertools.islice(branches.pushes(ctx.api, repo, branch), 10 * PAGE)
        return next((push.after for push in pushes if push.at <= at), None)

    return ctx.remember(("tip at", repo, branch, at), read)


def reviews_of_this_change(ctx: Reader, change: Change) -> Iterator[int]:
    """The ids of the approvals that were given to the change as it is now, or to a pure rebase of it."""
    pull = change.pull
    last = {review.author: review for review in pull.reviews if review.state is ReviewState.APPROVED}
    # Restacking a chain force-pushes each base. What that did to the change is worked out below.
    in_chain = bool(change.below) and not is_ghstack(pull)
    new_base = [kind for kind in NEW_BASE if not (in_chain and kind is EventKind.BASE_FORCE_PUSHED)]
    for review in last.values():
        if any(event.at >= review.at for event in pull.events_of(*new_base)):
            continue
        try:
            head = reviewed_head(ctx, pull, review)
            if head and _makes_same_change(ctx, change, head):
                yield review.id
        except Missing:  # GitHub has dropped the old head, so nothing shows what was approved
            continue


def reviewed_head(ctx: Reader, pull: Pull, review: Review) -> str | None:
    """GitHub can move a review to a newer head after a force-push. Nobody reviews a head in the second it came."""
    forced = next((event for event in pull.events_of(EventKind.FORCE_PUSHED) if event.at >= review.at), None)
    if forced is None or review.commit is None:
        return review.commit
    if forced.before == review.commit:
        return review.commit
    if known := _head_at(ctx, pull, review.at - timedelta(seconds=1)):
        return known
    return forced.before if forced.before and _had_checks(ctx, forced.before, review.at) else None


def _makes_same_change(ctx: Reader, change: Change, old: str) -> bool:
    pull = change.pull
    if old == pull.head and not is_ghstack(pull):
        return True
    ctx.clone.fetch([old])
    start = history.merge_base(ctx.clone, pull.base, old)
    if start is None:
        return False
    if is_ghstack(pull):
        return build.same_change(ctx.clone, (start, old), (change.fork_point, pull.head))
    approved = own.own_commits(ctx.clone, old, change.foreign)
    return isinstance(approved, own.OwnCommits) and build.same_change(
        ctx.clone, (approved.base, old), (change.base, change.head)
    )
