"""The one model of a repository's workflow files. It does no I/O.

`parse` reads a file into a `Workflow`. An `Occasion` is a pull request or a push. `Workflows.plan` puts the two
together: which jobs would run, under what names, and what each needs. What cannot be worked out counts as running.
"""

from mergebot.core.workflows.files import FOLDER, JobDefinition, StepDefinition, Trigger, Workflow, parse
from mergebot.core.workflows.occasions import Occasion
from mergebot.core.workflows.planning import PlannedJob, WorkflowPlan, Workflows

__all__ = [
    "FOLDER",
    "JobDefinition",
    "Occasion",
    "PlannedJob",
    "StepDefinition",
    "Trigger",
    "Workflow",
    "WorkflowPlan",
    "Workflows",
    "parse",
]
