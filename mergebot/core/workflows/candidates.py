"""Which workflows a candidate must run, and what keeps one from running there. The queue and `doctor` share it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from mergebot.core.config.globs import matches
from mergebot.core.runs import covers_workflow
from mergebot.core.workflows.files import Workflow
from mergebot.core.workflows.occasions import Occasion
from mergebot.core.workflows.planning import Workflows

PREFIX = "mergebot/queue/"
PROBES = f"{PREFIX}probe/"  # these are no candidates: each tests a commit that is on trunk already
BRANCHES = f"{PREFIX}**"


@dataclass(frozen=True)
class NeededWorkflow:
    workflow: Workflow
    lacks_trigger: bool  # no push to a candidate starts it
    lacks_paths: bool  # its `push` trigger leaves out the changed paths
    skipped_jobs: tuple[str, ...]  # the ids of needed jobs whose `if:` rules out candidates

    @property
    def can_run(self) -> bool:
        return not self.lacks_trigger and not self.skipped_jobs


def push_of(pull: Occasion, branch: str) -> Occasion:
    """Gives the push of a pull request's change to a branch."""
    return Occasion(
        event="push", branch=branch, paths=pull.paths, repository=pull.repository, default_branch=pull.default_branch
    )


def candidate_of(pull: Occasion) -> Occasion:
    """Gives the push of a candidate for a pull request against trunk."""
    return push_of(pull, f"{PREFIX}{pull.branch}/pr-1")


def needed(
    workflows: Workflows, pull: Occasion, ran: Collection[str], required: Sequence[str], deferred: Collection[str] = ()
) -> Iterator[NeededWorkflow]:
    """Lists the workflows that a candidate needs.

    `pull` is the pull request, with trunk as its base. `ran` are the paths of the workflows that test it. A candidate
    needs those of them that run on pushes to trunk, those that report a job in `required`, and those in `deferred`,
    which have no result that counts on the pull request itself.
    """
    on_trunk, on_candidate = replace(push_of(pull, pull.branch), paths=None), candidate_of(pull)
    for workflow in workflows:
        if workflow.path not in ran and workflow.path not in deferred:
            continue
        guards_trunk = workflows.is_due(workflow, on_trunk)
        if not (guards_trunk or workflow.path in deferred or any(may_report(workflow, glob) for glob in required)):
            continue
        plans = [workflows.plan(workflow.path, occasion) for occasion in (pull, on_trunk, on_candidate)]
        for_pull, for_trunk, for_candidate = ({job.key for job in plan.jobs if job.runs is not False} for plan in plans)
        # A job that only pull requests run, such as a check of the title, has had its say.
        wanted = for_pull if workflow.path in deferred else for_pull & for_trunk
        lacks_trigger = not replace(on_candidate, paths=None).starts(workflow)
        yield NeededWorkflow(
            workflow,
            lacks_trigger=lacks_trigger,
            lacks_paths=not lacks_trigger and not on_candidate.starts(workflow),
            skipped_jobs=tuple(sorted({key[0] for key in wanted - for_candidate})),
        )


def may_report(workflow: Workflow, glob: str) -> bool:
    """Whether the glob on `Workflow / job` names this workflow."""
    starts = [glob[: found.start()] for found in re.finditer(" / ", glob)]
    return covers_workflow([glob], workflow.name) or matches(workflow.name, starts)
