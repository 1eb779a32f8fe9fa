"""Estimates from recent runs how long a request will wait for CI."""

import statistics
from datetime import timedelta

from mergebot.core.decision import Decision, Verdict
from mergebot.core.model import State
from mergebot.errors import ApiRefused, Unavailable
from mergebot.flows.context import Reader
from mergebot.github import checks


def wait_for(ctx: Reader, decision: Decision) -> timedelta | None:
    """Gives None unless it waits only for running workflows, each with a record and none overdue."""
    pending = [each for each in decision.jobs if each.verdict is Verdict.PENDING]
    if not pending or decision.queued or not all(blocker.about_job for blocker in decision.blockers):
        return None
    if not all(each.run.workflow and each.job.state is State.PENDING and each.run.attempt == 1 for each in pending):
        return None
    runs = list({each.run.id: each.run for each in pending}.values())
    try:
        took = checks.recent_durations(ctx.api, str(runs[0].event))
    except (ApiRefused, Unavailable):  # a courtesy must not hold up the request
        return None
    left = []
    for run in runs:
        if run.workflow_id is None or run.workflow_id not in took or run.created_at is None:
            return None
        left.append(run.created_at + timedelta(seconds=statistics.median(took[run.workflow_id])) - ctx.now())
    return max(left) if max(left) > timedelta() else None
