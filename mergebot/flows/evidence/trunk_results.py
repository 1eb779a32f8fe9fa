"""The one reader of CI's results on trunk commits, for baselines, the stable branch, the grid and trunk's health."""

from collections.abc import Sequence
from dataclasses import replace

from mergebot.core.model import Job, Run, Suite
from mergebot.flows.context import Reader
from mergebot.flows.evidence import kept
from mergebot.github import checks, pulls
from mergebot.triage.baselines import TRUNK_EVENTS

LOOK_BACK = 100  # commits


def recent_commits(ctx: Reader) -> list[str]:
    """Lists the default branch's latest first parents, newest first. It needs no clone."""
    tip = ctx.overview.tip
    return ctx.remember(("first parents", tip), lambda: pulls.first_parents(ctx.api, tip, LOOK_BACK - 1))


def suites_on(ctx: Reader, shas: Sequence[str], any_event: bool = False) -> dict[str, list[Suite]]:
    """Lists each commit's runs, without their jobs. Those of other events may have tested a pull request's code."""
    return {
        sha: [suite for suite in suites if any_event or suite.outline.event in TRUNK_EVENTS]
        for sha, suites in ctx.ci_suites(shas).items()
    }


def runs_on(ctx: Reader, shas: Sequence[str], any_event: bool = False) -> dict[str, list[Run]]:
    listed = suites_on(ctx, shas, any_event)
    runs_of(ctx, [suite for suites in listed.values() for suite in suites])  # in one batch
    return {sha: runs_of(ctx, suites) for sha, suites in listed.items()}


def runs_of(ctx: Reader, suites: Sequence[Suite]) -> list[Run]:
    """Adds each run's jobs, and those of its earlier attempts."""
    found: dict[Suite, Run] = ctx.remember("trunk runs", dict)
    found |= {suite: run for suite in suites if suite not in found and (run := kept.run(ctx, suite))}
    unread = [suite for suite in dict.fromkeys(suites) if suite not in found]
    retries = [suite for suite in unread if suite.node_id and suite.may_be_a_retry]
    every: dict[Suite, list[Job]] = {}
    ctx.api.together(lambda: ctx.runs_of(unread), lambda: every.update(checks.of_all_attempts(ctx.api, retries)))
    for suite, run in zip(unread, ctx.runs_of(unread), strict=True):
        latest = {job.id for job in run.jobs}
        found[suite] = replace(run, retried=tuple(job for job in every.get(suite, ()) if job.id not in latest))
        kept.keep_run(ctx, suite, found[suite])
    return [found[suite] for suite in suites]
