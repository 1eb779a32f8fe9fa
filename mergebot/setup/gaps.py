"""What the CI workflows lack for the bot, and the edits that supply it. `init` and `doctor` start from `survey`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from mergebot.core.config.globs import passes_filter
from mergebot.core.text import code
from mergebot.core.workflows import JobDefinition, Occasion, PlannedJob, Workflow, candidates, matrix
from mergebot.core.workflows.expressions import Partial, evaluate
from mergebot.core.workflows.occasions import PULL_EVENTS
from mergebot.setup import cancelling, publishing, yaml_edits
from mergebot.setup.files import STACK_BASES, Files
from mergebot.setup.workflow import literal
from mergebot.setup.yaml_edits import TextEdit

_PULL_FACT = re.compile(
    r"github\.(?:event\.pull_request|event\.number|base_ref|head_ref)|GITHUB_(?:BASE|HEAD)_REF"
    r"|context\.(?:issue|payload\.pull_request)|\bgh pr\b"
)
_WITH_FALLBACK = re.compile(r"\$\{\{[^}]{0,500}\|\|[^}]{0,500}\}\}")
_SAYS_ONLY = re.compile(r"(?:(?:echo|exit)\b.*+\s*+)*+")
_PULL_ACTION = re.compile(r"dependency-review|label|pull-request|\bpr\b|changelog|cifuzz|danger|autofix", re.I)


class Lack(Enum):
    STACKS = auto()
    TRUNK = auto()
    QUEUE = auto()
    MERGE_GROUPS = auto()  # of GitHub's own queue
    ALL_LEGS = auto()  # a matrix stops at its first failure


@dataclass(frozen=True)
class Gap:
    lack: Lack
    workflow: Workflow
    edits: tuple[TextEdit, ...]
    obstacle: str | None = None  # why it is left to a person
    advice: str = ""  # and what that person should do first, or instead


@dataclass(frozen=True)
class Survey:
    gaps: Sequence[Gap]
    edited: Mapping[str, str]  # by path: the text with each gap closed that has no obstacle

    def of(self, lack: Lack) -> list[Gap]:
        return [gap for gap in self.gaps if gap.lack is lack]


def survey(files: Files) -> Survey:
    found = [*_stack_gaps(files), *_push_gaps(files), *_matrix_gaps(files)]
    if files.advises:  # it lands no stack and pushes no candidate
        found = [*(gap for gap in found if gap.lack not in (Lack.STACKS, Lack.QUEUE)), *_merge_group_gaps(files)]
    gaps, edited = [], dict[str, str]()
    for gap in found:
        path = gap.workflow.path
        if not gap.obstacle:
            welcome = [
                e for other in found if other.workflow is gap.workflow and not other.obstacle for e in other.edits
            ]
            if text := yaml_edits.apply(edited.get(path, files.texts[path]), gap.edits, welcome):
                edited[path] = text
            else:
                gap = replace(gap, obstacle="an anchor or the layout there would make the edit change something else")
        gaps.append(gap)
    return Survey(gaps, edited)


def needed(files: Files) -> list[candidates.NeededWorkflow]:
    """Lists what the queue would ask of the candidate of a pull request that starts every workflow it can."""
    ran = [workflow.path for workflow in files.awaited]
    return list(candidates.needed(files.workflows, files.pull, ran, files.settings.checks.required))


def tests_code(job: PlannedJob) -> bool:
    """Whether the job works on the code, and would do so on a push too. A check of the title does not."""
    steps = job.definition.steps
    works = any("checkout" in step.uses or not _SAYS_ONLY.fullmatch(step.run) for step in steps)
    return (works or not steps) and not _needs_pull(job)


def _needs_pull(job: PlannedJob) -> bool:
    """Whether something that it runs reads the pull request. A checkout falls back to the pushed commit."""
    steps = [step for step in job.definition.steps if "checkout" not in step.uses and job.runs_step(step) is not False]
    sources = [job.definition.source, *(step.source for step in steps)]
    given = [str(source.get(key)) for source in sources for key in ("run", "with", "env")]
    if any(_PULL_FACT.search(_WITH_FALLBACK.sub("", text)) for text in given):
        return True
    return any(_PULL_ACTION.search(uses) for uses in (job.definition.uses, *(step.uses for step in steps)))


def _stack_gaps(files: Files) -> Iterator[Gap]:
    for workflow in files.on_pulls:
        against_trunk = [event for event in PULL_EVENTS if replace(files.pull, event=event).starts(workflow)]
        stacked = [replace(files.stacked_pull, event=event) for event in against_trunk]
        if stacked and not any(occasion.starts(workflow) for occasion in stacked):
            yield _trigger_gap(files, Lack.STACKS, workflow, stacked[0], STACK_BASES)


def _push_gaps(files: Files) -> Iterator[Gap]:
    owed = {need.workflow.path for need in needed(files)}
    for workflow in files.awaited:
        is_owed = workflow.path in owed
        if not files.trunk_push.starts(workflow) and _suits_pushes(files, workflow):
            gap = _trigger_gap(files, Lack.TRUNK, workflow, files.trunk_push, literal(files.trunk))
            is_owed = is_owed or not gap.obstacle
            yield gap
        if is_owed and not files.candidate.starts(workflow):
            gap = _trigger_gap(files, Lack.QUEUE, workflow, files.candidate, candidates.BRANCHES)
            if not gap.obstacle and cancelling.shares_group(files, workflow):
                obstacle = "its `concurrency` group would let candidates cancel each other and trunk's runs"
                gap = replace(gap, obstacle=obstacle, advice=cancelling.SPLIT_GROUP)
            elif not gap.obstacle and not files.trunk_push.starts(workflow) and not _suits_pushes(files, workflow):
                advice = "If it needs a pull request, take it out of `checks.required` instead."
                gap = replace(gap, obstacle="it may not work on a push", advice=advice)
            yield gap


def _merge_group_gaps(files: Files) -> Iterator[Gap]:
    """Once any workflow runs on merge groups, the team has chosen which do."""
    if not files.settings.checks.publish or any("merge_group" in workflow.triggers for workflow in files.watched):
        return
    edit = TextEdit(("on", "merge_group", "types"), "checks_requested", appends=True)
    for workflow in files.awaited:
        if not files.pull.starts(workflow) or not _suits_pushes(files, workflow):
            continue
        obstacle = publishing.widened(files, workflow, files.merge_group)
        if workflow.triggers["pull_request"].filters_paths:
            obstacle = "`merge_group` takes no path filter, so it would run for every change"
        elif cancelling.shares_group(files, workflow):
            obstacle = "its `concurrency` group would let merge groups cancel each other"
        yield Gap(Lack.MERGE_GROUPS, workflow, (edit,), obstacle)


def _suits_pushes(files: Files, workflow: Workflow) -> bool:
    """Whether the workflow tests the code, and nothing in it would fail for want of a pull request."""
    if files.occasion_of(workflow) == replace(files.pull, event="pull_request_target"):
        return False
    jobs = files.jobs(workflow, files.trunk_push)
    return not publishing.is_for_releases(workflow) and any(map(tests_code, jobs)) and not any(map(_needs_pull, jobs))


def _trigger_gap(files: Files, lack: Lack, workflow: Workflow, occasion: Occasion, pattern: str) -> Gap:
    trigger = workflow.triggers.get(occasion.event)
    edits = [TextEdit(("on", occasion.event, "branches"), pattern, appends=True)]
    if trigger is None and (model := workflow.triggers.get("pull_request")):  # or it would run for every change
        paths = [key for key in ("paths", "paths-ignore") if key in model.filters]
        edits = [*(TextEdit(("on", occasion.event, key), list(model.filters[key])) for key in paths), *edits]
    gap = Gap(lack, workflow, tuple(edits))
    if risk := publishing.widened(files, workflow, occasion):
        advice = (
            "First give whatever deploys or publishes an `if:` on `github.ref`, or add it yourself if nothing does. "
            f"If the workflow tests nothing, list {code(workflow.name)} under `checks.ignored` instead."
        )
        return replace(gap, obstacle=risk, advice=advice)
    filters = trigger.filters if trigger else {}
    negated = [entry[1:] for entry in filters.get("branches", ()) if entry.startswith("!")]
    if "branches-ignore" in filters or passes_filter(occasion.branch, negated):
        advice = "Narrow the pattern that excludes them, which may be all that it takes."
        return replace(gap, obstacle="its filter excludes such branches on purpose", advice=advice)
    return gap


def _matrix_gaps(files: Files) -> Iterator[Gap]:
    """A called workflow's matrix is edited in its own file."""
    found: dict[tuple[str, str], Gap] = {}
    for workflow in files.on_pulls:
        occasion = files.occasion_of(workflow)
        if occasion is None or publishing.is_for_releases(workflow):
            continue
        for job in files.jobs(workflow, occasion):
            for home, definition in files.definitions(workflow, job):
                if (home.path, definition.id) not in found and _stops_early(definition):
                    found[home.path, definition.id] = _matrix_gap(home, definition)
    yield from found.values()


def _stops_early(job: JobDefinition) -> bool:
    """An expression under `fail-fast` is its owner's choice of when to stop."""
    legs = matrix.legs(evaluate(job.matrix, Partial()))
    return bool(job.matrix) and job.fail_fast is True and (legs is None or len(legs) > 1)


def _matrix_gap(workflow: Workflow, job: JobDefinition) -> Gap:
    gap = Gap(Lack.ALL_LEGS, workflow, (TextEdit(("jobs", job.id, "strategy", "fail-fast"), False),))
    if publishing.ever_publishes(job):
        return replace(gap, obstacle=f"the job {code(job.id)} may deploy or publish, which a failure should stop")
    return gap
