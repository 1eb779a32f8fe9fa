"""The `concurrency` groups that a push's run is in."""

from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.workflows.expressions import ANY_TEXT, Partial, evaluate, render, truth
from mergebot.core.workflows.files import Workflow
from mergebot.core.workflows.occasions import Occasion
from mergebot.core.workflows.planning import Workflows


@dataclass(frozen=True)
class Group:
    name: str
    cancels: bool  # a running run; one that is pending gives way in any group


def groups(workflows: Workflows, workflow: Workflow, push: Occasion) -> Iterator[Group]:
    """Lists the groups that other runs may share. A name with something unknown in it, like the commit, is unique."""
    jobs = [job for job in workflows.plan(workflow.path, push).jobs if job.runs is not False]
    given = [(workflow.document.get("concurrency"), push.context())]
    given += [(job.definition.source.get("concurrency"), job.context) for job in jobs]
    for group, context in given:
        settings = group if isinstance(group, dict) else {"group": group}
        constants = Partial(workflow=workflow.name, workflow_ref=f"{workflow.path}@{push.branch}", job="")
        context = extended(context, constants, Partial(number=None, merge_group=None, issue=None))
        name = render(str(settings.get("group") or ANY_TEXT), context)
        if ANY_TEXT not in name:
            yield Group(name, bool(truth(evaluate(settings.get("cancel-in-progress"), context))))


def extended(context: Partial, about_github: Partial, about_event: Partial) -> Partial:
    github = context["github"]
    assert isinstance(github, dict)
    event = github["event"]
    return Partial({**context, "github": Partial({**github, **about_github, "event": Partial(event | about_event)})})
