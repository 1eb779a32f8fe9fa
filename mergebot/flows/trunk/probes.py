"""Probes: branches that start CI on a trunk commit. They lie under the queue's prefix, which CI already runs on."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from mergebot.core.model import Run
from mergebot.core.workflows.candidates import PROBES
from mergebot.errors import ApiRefused
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evidence import trunk_results
from mergebot.git import push
from mergebot.github import branches, checks

log = logging.getLogger(__name__)
_NAME = re.compile(r"[0-9a-f]{7}-(\d{1,11})")
_CLOCK_SLACK = timedelta(seconds=2)


@dataclass(frozen=True)
class ProbeBranch:
    name: str
    sha: str
    made_at: datetime

    def may_have_started(self, run: Run) -> bool:
        return run.event == "push" and run.created_at is not None and run.created_at >= self.made_at - _CLOCK_SLACK


def existing(ctx: Reader) -> list[ProbeBranch]:
    tips = ctx.remember("probes", lambda: branches.under(ctx.api, PROBES))
    return [
        ProbeBranch(name, sha, datetime.fromtimestamp(int(match[1]), UTC))
        for name, sha in tips.items()
        if (match := _NAME.fullmatch(name.removeprefix(PROBES)))
    ]


def start(ctx: Writer, shas: Sequence[str]) -> None:
    """Raises push.PushRejected. The name holds the time, since a commit may need a second probe."""
    if shas:
        ctx.clone.fetch(shas, trunk=ctx.overview.tip)
        now = int(ctx.now().timestamp())
        push.push(ctx.clone, [push.Move(f"refs/heads/{PROBES}{sha[:7]}-{now}", None, sha) for sha in shas])
        log.info("probing %s", ", ".join(sha[:7] for sha in shas))


def drop(ctx: Writer, spent: Sequence[ProbeBranch]) -> None:
    """Cancels CI before deleting, as the branch is what leads a later run here."""
    if not spent:
        return
    listed = trunk_results.suites_on(ctx, [branch.sha for branch in spent])
    outlines = {
        suite.outline for branch in spent for suite in listed[branch.sha] if branch.may_have_started(suite.outline)
    }
    try:
        for run in (run for run in outlines if not run.is_over):
            checks.cancel(ctx.api, run)
    except ApiRefused as error:  # it only wastes CI
        log.warning("Cannot cancel a spent probe's CI: %s", error)
    ctx.clone.fetch(trunk=ctx.overview.tip)
    try:
        push.push(ctx.clone, [push.Move(f"refs/heads/{branch.name}", branch.sha, None) for branch in spent])
    except (push.Moved, push.PushRejected) as error:
        log.warning("Cannot delete a spent probe: %s", error)
