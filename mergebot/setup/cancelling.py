"""What cancels or restarts the runs that the bot waits for: `concurrency` groups, and its own label."""

from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.text import code, codes
from mergebot.core.workflows import Occasion, Workflow, concurrency
from mergebot.core.workflows.concurrency import Group, extended
from mergebot.core.workflows.expressions import Partial, evaluate, truth
from mergebot.core.workflows.occasions import PULL_EVENTS
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, fault, warning

SPLIT_GROUP = "Add `${{ github.ref }}` to the name of the group."


@dataclass(frozen=True, kw_only=True)
class _LabelAdded(Occasion):
    label: str

    def context(self) -> Partial:
        return extended(super().context(), Partial(), Partial(action="labeled", label=Partial(name=self.label)))


def shares_group(files: Files, workflow: Workflow) -> bool:
    """Whether the runs of two candidates would be in one group."""
    first, second = files.candidate, files.push(f"{files.candidate.branch}0")
    names = {group.name for group in _groups(files, workflow, first)}
    return any(group.name in names for group in _groups(files, workflow, second))


def groups(files: Files) -> Iterator[Finding]:
    shared = [ci.path for ci in files.on_pulls if files.candidate.starts(ci) and shares_group(files, ci)]
    if shared and not files.advises:
        yield fault(
            files.settings.queue.always,
            f"All branches share a `concurrency` group in {codes(shared)}, so candidates cancel each other.",
            SPLIT_GROUP,
        )
    on_trunk = [ci for ci in files.on_pulls if files.trunk_push.starts(ci)]
    if hasty := [ci.path for ci in on_trunk if any(group.cancels for group in _groups(files, ci, files.trunk_push))]:
        yield warning(
            f"Each push to {code(files.trunk)} cancels the last run of {codes(hasty)}, which costs it a baseline.",
            "Set `cancel-in-progress: ${{ github.event_name == 'pull_request' }}`.",
        )


def own_label(files: Files) -> Iterator[Finding]:
    if files.is_trial:  # what a workflow's own token does starts no workflow
        return
    labels, named = files.settings.labels, set[str]()
    for label in [*labels.by_check] if files.advises else [labels.merging, *labels.by_check]:
        restarted = [ci.path for ci in files.watched if ci.path not in named and _restarts(files, ci, label)]
        if not restarted:
            continue
        named.update(restarted)
        yield warning(
            f"The bot's label {code(label)} starts {codes(restarted)} again, and the merge then waits for the new run.",
            f"Take `labeled` out of `types`. Or give the jobs {code(f'if: github.event.label.name != {label!r}')}, "
            "and add `${{ github.event.label.name }}` to the name of a `concurrency` group.",
        )


def _restarts(files: Files, workflow: Workflow, label: str) -> bool:
    for event in PULL_EVENTS:
        trigger = workflow.triggers.get(event)
        if not (trigger and trigger.has_type("labeled") and trigger.allows_branch(files.trunk)):
            continue
        labelled = _LabelAdded(event=event, branch=files.trunk, repository=files.repository, label=label)
        # A run whose jobs are all skipped still cancels the one before it in its group.
        group = workflow.document.get("concurrency")
        cancels = isinstance(group, dict) and truth(evaluate(group.get("cancel-in-progress"), labelled.context()))
        if files.jobs(workflow, labelled) or (cancels and "github.event.label" not in str(group)):
            return True
    return False


def _groups(files: Files, workflow: Workflow, push: Occasion) -> Iterator[Group]:
    return concurrency.groups(files.workflows, workflow, push)
