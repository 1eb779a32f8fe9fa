"""Trunk's recent commits with their runs, and the workflow files that explain those. Each is read when asked for."""

from mergebot.core.model import Run, State, Suite
from mergebot.core.workflows import Occasion, WorkflowPlan, Workflows
from mergebot.flows.context import Reader
from mergebot.flows.evidence import trunk_results, workflow_files

FIRST_LISTED = 25  # commits whose runs are always listed
OUTSIDE_CHECKS = 5  # tested commits on which a check from outside Actions must have reported, or it is gone


class Listing:
    """Commits are named newest first. A workflow's id is None for the checks from outside Actions."""

    def __init__(self, ctx: Reader) -> None:
        self._ctx = ctx
        self.commits = trunk_results.recent_commits(ctx)
        self.suites = trunk_results.suites_on(ctx, self.commits[:FIRST_LISTED])

    def list_all(self) -> None:
        self.suites = trunk_results.suites_on(self._ctx, self.commits)

    @property
    def outlines(self) -> list[Run]:
        """Every listed run, without its jobs."""
        return [suite.outline for suites in self.suites.values() for suite in suites]

    @property
    def has_results(self) -> bool:
        return any(run.is_over for run in self.outlines)

    def on(self, sha: str, workflow_id: int | None) -> list[Suite]:
        return [suite for suite in self.suites.get(sha, ()) if suite.outline.workflow_id == workflow_id]

    def runs(self, sha: str, workflow_id: int | None) -> list[Run]:
        """Reads a workflow's runs on a commit, with their jobs, oldest first."""
        return sorted(trunk_results.runs_of(self._ctx, self.on(sha, workflow_id)), key=lambda run: run.id)

    def tested(self, workflow_id: int | None) -> list[str]:
        """Lists the commits that a workflow ran on."""
        return [sha for sha in self.suites if self.on(sha, workflow_id)]

    def newest_tested(self, workflow_id: int | None) -> list[str]:
        """Lists those back to the newest where it came to an end of its own."""
        tested = self.tested(workflow_id)
        if workflow_id is None:  # other Apps and statuses report at their own pace, and some never end a suite
            recent = [sha for sha, suites in self.suites.items() if suites][:OUTSIDE_CHECKS]
            return [sha for sha in tested if sha in recent]
        for count, sha in enumerate(tested, 1):
            if any(has_ended(suite.outline) for suite in self.on(sha, workflow_id)):
                return tested[:count]
        return tested

    def workflows(self) -> Workflows:
        self._ctx.clone.fetch(trunk=self.commits[0])
        return workflow_files.at(self._ctx, self.commits[0])

    @property
    def push(self) -> Occasion:
        trunk = self._ctx.overview.default_branch
        return Occasion(event="push", branch=trunk, repository=str(self._ctx.repo), default_branch=trunk)

    def plan(self, run: Run) -> WorkflowPlan:
        return self.workflows().plan(run.path, self.push.seen_by(run.event))


def has_ended(run: Run) -> bool:
    """Whether it came to an end of its own, and was not cancelled or skipped."""
    return run.state in (State.PASSED, State.FAILED, State.NOT_STARTED)
