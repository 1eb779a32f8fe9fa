"""Finds the jobs that an edit to the workflow files removed or switched off."""

from typing import NamedTuple

from mergebot.core.workflows.expressions import ANY_TEXT
from mergebot.core.workflows.occasions import Occasion
from mergebot.core.workflows.planning import Workflows


class Removal(NamedTuple):
    path: str
    workflow: str
    job: str
    step: str | None = None

    @property
    def name(self) -> str:
        return f"{self.workflow} / {self.job}".replace(ANY_TEXT, "*")


def removals(before: Workflows, after: Workflows, occasions: list[Occasion]) -> set[Removal]:
    """Lists the jobs and legs that could fail on these occasions before the edit, and no longer can.

    A step counts only if it is still there and has been switched off, since steps are often renamed or merged.
    """
    was, now = _guards(before, occasions), _guards(after, occasions)
    left = {(guard.path, guard.job, guard.step): state for guard, state in now.items()}
    found = set()
    for guard, state in was.items():
        state_now = left.get((guard.path, guard.job, guard.step), state if guard.step else False)
        if state is not False and state_now is not state and state_now is not True:
            found.add(guard)
    return found


def _guards(workflows: Workflows, occasions: list[Occasion]) -> dict[Removal, bool | None]:
    """Says for each job and step whether a failure in it would show. None means that only the run can tell."""
    found: dict[Removal, bool | None] = {}
    for workflow in workflows:
        occasion = next((occasion for occasion in occasions if workflows.is_due(workflow, occasion)), None)
        for job in workflows.plan(workflow.path, occasion).jobs if occasion else ():
            guard = Removal(workflow.path, workflow.name, job.name)
            found[guard] = not job.may_fail and job.runs
            for step in job.definition.steps if found[guard] is not False else ():
                found[guard._replace(step=step.name)] = not job.step_may_fail(step) and job.runs_step(step)
    return found
