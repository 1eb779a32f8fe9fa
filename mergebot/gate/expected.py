"""What CI owes one pull request, by the workflow files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mergebot.core.model import Job, Run
from mergebot.core.workflows import Occasion, Workflow, WorkflowPlan, Workflows
from mergebot.core.workflows.occasions import PULL_EVENTS
from mergebot.core.workflows.removals import Removal


@dataclass(frozen=True, kw_only=True)
class ExpectedCi:
    occasion: Occasion  # the pull request, on its own base
    trunk: str
    on_trunk: Workflows  # trunk's files
    at_head: Workflows  # the same, with the stack's edits
    runs: Sequence[Run]  # those that count, and those that were cancelled in their favour
    set_aside: frozenset[str] = frozenset()  # the paths of workflows that are ignored or disabled
    was_pushed_to: bool = False  # since it was opened
    removed: tuple[Removal, ...] = ()  # by the pull request, after its last approval
    trunk_moved_at: datetime | None = None  # its last push; read only if a result is old
    lacks_revert: bool = False  # its merge base holds a pull request below it that trunk has since reverted

    @property
    def against_trunk(self) -> Occasion:
        return replace(self.occasion, branch=self.trunk)

    @property
    def pushes(self) -> list[Occasion]:
        """Lists the push of its head, unless that went to a fork."""
        return [self.occasion.seen_by("push")] if self.occasion.head_repository == self.occasion.repository else []

    @property
    def occasions(self) -> list[Occasion]:
        """Lists the events of its head that can start a workflow."""
        return [*(self.occasion.seen_by(event) for event in PULL_EVENTS), *self.pushes]

    def is_due(self, workflow: Workflow, occasion: Occasion) -> bool:
        """Whether trunk's file makes it due. One that the stack itself has removed or switched off will not come."""
        if workflow.path in self.set_aside or not self.on_trunk.is_due(workflow, occasion):
            return False
        edited = self.at_head.by_path.get(workflow.path)
        return occasion.event == "pull_request_target" or (edited is not None and self.at_head.is_due(edited, occasion))

    def absent(self) -> list[Workflow]:
        """Lists the workflows that are due and have no run, other than those that `filtered_out` lists."""
        lacking = [workflow for workflow in self.on_trunk if any(self._lacks(workflow, on) for on in self.occasions)]
        filtered = self.filtered_out() if lacking else []
        return [workflow for workflow in lacking if workflow not in filtered]

    def _lacks(self, workflow: Workflow, occasion: Occasion) -> bool:
        # A `pull_request` run tests all that another event's does, but not the other way round.
        if any(run.path == workflow.path and run.event in (occasion.event, "pull_request") for run in self.runs):
            return False
        trigger = workflow.triggers.get(occasion.event)
        if trigger is None or not (occasion.event == "push" or trigger.has_type("opened") or self.was_pushed_to):
            return False
        return self.is_due(workflow, occasion)

    def filtered_out(self) -> list[Workflow]:
        """Lists the workflows that would run a job for it against trunk, but do not start on its own base."""
        if self.occasion.branch == self.trunk:
            return []
        ran = {run.path for run in self.runs if run.event in ("push", *PULL_EVENTS)}
        return [
            workflow
            for workflow in self.on_trunk
            if workflow.path not in ran
            and any(self.is_due(workflow, self.against_trunk.seen_by(event)) for event in PULL_EVENTS)
            and not any(self.occasion.seen_by(event).starts(workflow) for event in PULL_EVENTS)
        ]

    def plan_of(self, run: Run) -> WorkflowPlan:
        return self.on_trunk.plan(run.path, self.occasion.seen_by(run.event))

    def skips_only(self, run: Run, job: Job, skipping: Occasion, running: Occasion) -> bool | None:
        """Whether the job's condition rules it out on the one occasion, and makes it run on the other.

        None if it is ruled out on the one, and only the run can tell on the other.
        """
        if run.event not in PULL_EVENTS:
            return False
        then, now = (self.at_head.plan(run.path, each.seen_by(run.event)) for each in (skipping, running))
        if not then.is_ruled_out(job.short_name) or now.is_ruled_out(job.short_name):
            return False
        return all(planned.runs for planned in now.find(job.short_name)) or None

    def is_left_out_by_paths(self) -> bool:
        """Whether trunk has CI for pull requests like it, and says that these paths need none."""
        return self.on_trunk.leave_out_by_paths([self.against_trunk, *self.pushes], self.set_aside)
