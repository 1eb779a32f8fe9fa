"""Keeps `stable_branch` at the newest trunk commit whose required checks passed."""

import itertools
import logging
from functools import partial

from mergebot.core.runs import current
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evidence import trunk_results
from mergebot.flows.trunk.green import is_green, may_be_green
from mergebot.git import history, push
from mergebot.github import branches

log = logging.getLogger(__name__)
LOOK_BACK = 60  # trunk commits
_BATCH = 10  # whose checks one request reads


def advance(ctx: Writer) -> None:
    """Only ever a fast-forward. Git is needed only when there is one to make."""
    branch, tip = ctx.settings.stable_branch, ctx.overview.tip
    if branch is None or ctx.settings_error:
        return
    if ctx.is_trunk(branch):
        return log.warning("stable_branch names the trunk %s, so it is left alone. Name another branch.", branch)
    ctx.read_ahead(partial(_tip_of, ctx, branch), partial(trunk_results.recent_commits, ctx))
    old = _tip_of(ctx, branch)
    new = None if old == tip else _newest_green(ctx, old)
    if new is None:
        return
    ctx.clone.fetch([old] if old else [], trunk=tip)
    if old and not history.contains(ctx.clone, new, old):
        if not history.contains(ctx.clone, old, new):  # else another run was quicker
            log.warning("%s has commits that trunk lacks, so it stays. Delete it, and it starts again.", branch)
        return
    try:
        push.push(ctx.clone, [push.Move(f"refs/heads/{branch}", old, new)])
        log.info("moved %s to %s", branch, new[:7])
    except push.Moved:
        log.info("%s was moved meanwhile.", branch)
    except push.PushRejected as error:
        log.warning("GitHub would not move %s: %s Put the App on that rule's bypass list.", branch, error)


def _tip_of(ctx: Reader, branch: str) -> str | None:
    """`ctx.tip` would go on to give later steps the tip from before the push."""
    return ctx.remember("stable tip", lambda: branches.tip(ctx.api, branch))


def _newest_green(ctx: Reader, old: str | None) -> str | None:
    newer = list(itertools.takewhile(lambda sha: sha != old, trunk_results.recent_commits(ctx)[:LOOK_BACK]))
    for start in range(0, len(newer), _BATCH):
        listed = trunk_results.suites_on(ctx, newer[start : start + _BATCH], any_event=True)
        outlines = {sha: [suite.outline for suite in suites] for sha, suites in listed.items()}
        shas = [sha for sha in listed if may_be_green(outlines[sha], ctx.settings.checks)]
        for sha, runs in trunk_results.runs_on(ctx, shas, any_event=True).items():
            if is_green(current(runs, ctx.own), ctx.settings.checks):
                return sha
    return None
