"""Picks the published checks that a run must look at. Neither pacing nor a low quota puts off one that is a success."""

from collections.abc import Sequence
from functools import partial

from mergebot.core.model import Pull
from mergebot.core.published import MERGE_GROUPS
from mergebot.core.wake import Wake
from mergebot.flows.advice import publish
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.pieces import Pieces
from mergebot.flows.evaluate import read_ahead

_AT_ONCE = 40  # pull requests that are read and fetched together


def keep_up(
    ctx: Writer, pieces: Pieces, numbers: Sequence[int], wake: Wake, looks_back: bool, trunk_has_news: bool
) -> None:
    """`numbers` are the threads that the run has news of."""
    is_about_groups = looks_back or trunk_has_news or any(branch.startswith(MERGE_GROUPS) for _, branch in wake.heads)
    lists = [partial(publish.groups, ctx)] if is_about_groups else []
    ctx.read_ahead(partial(ctx.threads, numbers), partial(publish.latest_heads, ctx), *lists)
    latest = publish.watched_heads(ctx, wake.sweep) if looks_back else {}
    groups = publish.groups(ctx) if is_about_groups else {}
    read = ctx.threads([number for number in numbers if ctx.has_read(number)])
    pulls = [pull for pull in read if isinstance(pull, Pull) and pull.is_open]
    heads = {pull.number: pull.head for pull in pulls}
    ctx.read_ahead(
        partial(publish.read_ahead, ctx, [*heads.values(), *latest.values(), *groups.values()]),
        *(partial(ctx.pulls_at, (pull.head, pull.head_branch)) for pull in pulls[:_AT_ONCE]),
    )
    for branch, sha in groups.items():
        if (sha, branch) in wake.heads or publish.is_outdated(ctx, sha, trunk_has_news):
            pieces.do(f"the check on {branch}", partial(publish.on_group, ctx, branch, sha))
    heads = {number: latest[number] for number in publish.outdated_pulls(ctx, latest, wake.sweep)} | heads
    successes = [number for number, sha in heads.items() if publish.shows_success(ctx, sha)]
    due = list(dict.fromkeys([*successes, *heads]))
    for index, number in enumerate(due):
        if not publish.is_on(ctx):
            break
        if ctx.client.quota_is_low and number not in successes:
            ctx.report.postpone(due[index:])
            break
        if index % _AT_ONCE == 0:
            read_ahead.for_evaluations(ctx, due[index : index + _AT_ONCE], heads)
        pieces.do(number, partial(publish.on_pull, ctx, number))
