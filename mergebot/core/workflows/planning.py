"""Works out which jobs a workflow would run on an occasion, and finds the plan behind a job that has reported."""

import fnmatch
import functools
import graphlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core.workflows import matrix
from mergebot.core.workflows.expressions import ANY_TEXT, UNKNOWN, Partial, evaluate, holds, render, truth
from mergebot.core.workflows.files import JobDefinition, StepDefinition, Workflow
from mergebot.core.workflows.occasions import Occasion

MAX_JOBS = 5000  # of one workflow, counting legs and the workflows that it calls
MAX_CALLS = 10  # GitHub's limit on workflows calling workflows

JobKey = tuple[str, ...]  # a job's id, after the ids of the jobs that call its workflow


@dataclass(frozen=True, kw_only=True)
class PlannedJob:
    """One job, or one leg of it. A call to a workflow that cannot be read stands for all of that one's jobs."""

    key: JobKey
    name: str  # without the workflow's name; ANY_TEXT stands for what is not known
    loose_names: tuple[str, ...]  # patterns that fit all its legs, and its name when it is skipped
    runs: bool | None  # if nothing fails; None if only the run can tell
    needs: frozenset[JobKey] = frozenset()  # directly or not
    runs_after_failure: bool = False  # of a job that it needs
    may_fail: bool = False  # `continue-on-error`
    fail_fast: JobKey | None = None  # the matrix in which one leg's failure cancels it
    definition: JobDefinition
    context: Partial  # what its steps' expressions can read

    def may_be_called(self, name: str) -> bool:
        """Whether it may have reported under a name other than the one planned for it."""
        loose = [pattern for pattern in self.loose_names if _has_words(pattern)]
        return any(fits(name, pattern) for pattern in (self.name, *loose))

    @property
    def sees_the_code(self) -> bool:
        """False for a job that only runs actions on the pull request itself, such as a labeller."""
        steps = self.definition.steps
        return not steps or any(step.run or "checkout" in step.uses for step in steps)

    def steps_named(self, name: str) -> list[StepDefinition]:
        return [step for step in self.definition.steps if fits(name, render(step.name, self.context))]

    def runs_step(self, step: StepDefinition) -> bool | None:
        """Whether the step runs if nothing before it fails."""
        return holds(step.condition, self.context)

    def step_may_fail(self, step: StepDefinition) -> bool:
        return truth(evaluate(step.continue_on_error, self.context)) is True


class WorkflowPlan:
    """The jobs of one workflow on one occasion. Without any, as for an unknown file, it answers nothing."""

    def __init__(self, jobs: Sequence[PlannedJob] = ()) -> None:
        self.jobs = jobs
        self._found: dict[str, list[PlannedJob]] = {}
        self._needs: dict[str, dict[JobKey, frozenset[JobKey]]] = {}

    @property
    def runs_a_job(self) -> bool:
        return not self.jobs or any(job.runs is not False for job in self.jobs)

    def find(self, name: str) -> list[PlannedJob]:
        """Lists the planned jobs that may have reported under this name. Trust only what holds for all of them."""
        if name not in self._found:
            exact = [job for job in self.jobs if job.name == name]
            self._found[name] = exact or [job for job in self.jobs if job.may_be_called(name)]
        return self._found[name]

    def needs(self, name: str, other: str) -> bool | None:
        """Whether the one job needs the other, directly or not. None if the file does not settle that."""
        answers = {
            any(key[: len(need)] == need for need in needs)
            for needs in self._kinds(name).values()
            for key in self._kinds(other)
        }
        return answers.pop() if len(answers) == 1 else None

    def _kinds(self, name: str) -> dict[JobKey, frozenset[JobKey]]:
        """Gives what each job that may have this name needs. The legs of a job need the same."""
        if name not in self._needs:
            self._needs[name] = {job.key: job.needs for job in self.find(name)}
        return self._needs[name]

    def may_fail(self, name: str) -> bool:
        """Whether it has `continue-on-error`. A job whose whole name is computed could be taken for any other."""
        found = self.find(name)
        return bool(found) and all(job.may_fail and _has_words(job.name) for job in found)

    def is_ruled_out(self, name: str) -> bool:
        """Whether its own condition, or that of a job that it needs, skips it whatever else happens."""
        found = self.find(name)
        return bool(found) and all(job.runs is False for job in found)


class Workflows:
    """The workflow files of one commit."""

    def __init__(self, workflows: Iterable[Workflow] = ()) -> None:
        self.by_path = {workflow.path: workflow for workflow in workflows}
        self._plans: dict[tuple[str, Occasion], WorkflowPlan] = {}

    def __iter__(self) -> Iterator[Workflow]:
        return iter(self.by_path.values())

    def with_files(self, changed: Mapping[str, Workflow | None]) -> "Workflows":
        """Gives these files with some replaced or added. None removes one."""
        return Workflows(filter(None, {**self.by_path, **changed}.values())) if changed else self

    def is_due(self, workflow: Workflow, occasion: Occasion) -> bool:
        """Whether the occasion starts the workflow, and one of its jobs may then run."""
        return occasion.starts(workflow) and self.plan(workflow.path, occasion).runs_a_job

    def leave_out_by_paths(self, occasions: Sequence[Occasion], ignored: Collection[str] = ()) -> bool:
        """Whether no workflow is due, and one would be if other paths had changed."""
        pairs = [(workflow, occasion) for workflow in self if workflow.path not in ignored for occasion in occasions]
        if any(self.is_due(workflow, occasion) for workflow, occasion in pairs):
            return False
        return any(self.is_due(workflow, replace(occasion, paths=None)) for workflow, occasion in pairs)

    def plan(self, path: str | None, occasion: Occasion) -> WorkflowPlan:
        """Plans the jobs of a workflow that has started. Its triggers and filters play no part here."""
        if path is None or path not in self.by_path:
            return WorkflowPlan()
        key = path, replace(occasion, paths=None)
        if key not in self._plans:
            try:
                jobs = _JobPlanner(self.by_path).jobs_of(self.by_path[path], occasion.context(), (path,))
            except (graphlib.CycleError, _TooManyJobs):
                jobs = []
            self._plans[key] = WorkflowPlan(jobs)
        return self._plans[key]


def _has_words(pattern: str) -> bool:
    return any(map(str.isalnum, pattern))


def fits(name: str, pattern: str) -> bool:
    """Whether a name that GitHub shows fits a rendered one."""
    if name.endswith("..."):  # GitHub cuts a long name short
        start, fixed = name.removesuffix("..."), pattern.partition(ANY_TEXT)[0]
        if fixed.startswith(start) or (ANY_TEXT in pattern and start.startswith(fixed)):
            return True
    return _pattern(pattern).match(name) is not None


@functools.lru_cache(8192)
def _pattern(pattern: str) -> re.Pattern[str]:
    glob = re.sub(r"[*?\[]", r"[\g<0>]", pattern).replace(ANY_TEXT, "*")
    return re.compile(fnmatch.translate(glob))  # which, unlike a plain `.*` for each, never backtracks


class _TooManyJobs(Exception):
    pass


class _JobPlanner:
    def __init__(self, by_path: Mapping[str, Workflow]) -> None:
        self._by_path = by_path
        self._planned = 0

    def jobs_of(self, workflow: Workflow, context: Partial, callers: tuple[str, ...]) -> list[PlannedJob]:
        direct = {id_: [need for need in job.needs if need in workflow.jobs] for id_, job in workflow.jobs.items()}
        needs: dict[str, set[str]] = {}
        runs: dict[str, bool | None] = {}
        planned: dict[str, list[PlannedJob]] = {}
        for id_ in graphlib.TopologicalSorter(direct).static_order():
            job = workflow.jobs[id_]
            needs[id_] = set(direct[id_]).union(*(needs[need] for need in direct[id_]))
            runs[id_] = _runs(job, context, [runs[need] for need in direct[id_]])
            whole = PlannedJob(
                key=(id_,),
                name="",
                loose_names=_loose_names(job, context),
                runs=runs[id_],
                needs=frozenset((need,) for need in needs[id_]),
                runs_after_failure=bool(direct[id_]) and holds(job.condition, context, False) is not False,
                definition=job,
                context=context,
            )
            planned[id_] = [inner for leg in self._legs(whole) for inner in self._called(leg, callers)]
        return [job for id_ in workflow.jobs for job in planned[id_]]

    def _legs(self, whole: PlannedJob) -> Iterator[PlannedJob]:
        job = whole.definition
        legs: Sequence[matrix.Leg | None] = [None]
        fails_fast = False
        if job.matrix:
            legs = matrix.legs(evaluate(job.matrix, whole.context)) or legs
            fails_fast = truth(evaluate(job.fail_fast, whole.context)) is not False
        for leg in legs:
            self._planned += 1
            if self._planned > MAX_JOBS:
                raise _TooManyJobs
            context = Partial({**whole.context, "matrix": leg.values if leg else UNKNOWN if job.matrix else {}})
            name = render(job.name, context).strip()
            if job.matrix and not _names_its_leg(job):
                name += f" ({leg.shown if leg else ANY_TEXT})"
            yield replace(
                whole,
                name=name,
                may_fail=truth(evaluate(job.continue_on_error, context)) is True,
                fail_fast=whole.key if fails_fast else None,
                context=context,
            )

    def _called(self, caller: PlannedJob, callers: tuple[str, ...]) -> Iterator[PlannedJob]:
        """Gives the job itself or, if it calls a workflow, the jobs of that one."""
        uses = caller.definition.uses
        if not uses:
            yield caller
            return
        called = self._by_path.get(uses.removeprefix("./")) if uses.startswith("./") else None
        if called is None or not called.jobs or called.path in callers or len(callers) >= MAX_CALLS:
            yield replace(caller, name=f"{caller.name} / {ANY_TEXT}", loose_names=_joined(caller, [ANY_TEXT]))
            return
        inputs = evaluate({**called.input_defaults, **caller.definition.inputs}, caller.context)
        for inner in self.jobs_of(called, Partial({**caller.context, "inputs": inputs}), (*callers, called.path)):
            yield replace(
                inner,
                key=caller.key + inner.key,
                name=f"{caller.name} / {inner.name}",
                loose_names=_joined(caller, inner.loose_names),
                runs=_all_of([caller.runs, inner.runs]),
                needs=caller.needs | {caller.key + need for need in inner.needs},
                runs_after_failure=inner.runs_after_failure if inner.needs else caller.runs_after_failure,
                fail_fast=caller.fail_fast or (inner.fail_fast and caller.key + inner.fail_fast),
            )


def _runs(job: JobDefinition, context: Partial, needs_run: Sequence[bool | None]) -> bool | None:
    """Whether the job runs if nothing fails. A job that is skipped takes those that need it along."""
    runs = holds(job.condition, context, _all_of(needs_run))
    if runs and "needs." in str(job.matrix):  # another job computes its matrix, which may be empty
        return None
    return runs


def _all_of(answers: Sequence[bool | None]) -> bool | None:
    if False in answers:
        return False
    return None if None in answers else True


def _names_its_leg(job: JobDefinition) -> bool:
    return "${{" in job.name and re.search(r"\bmatrix\b", job.name.partition("${{")[2]) is not None


def _loose_names(job: JobDefinition, context: Partial) -> tuple[str, ...]:
    """A job that is skipped reports under its name as written, with no leg and its expressions left as they are."""
    name = render(job.name, Partial({**context, "matrix": UNKNOWN})).strip()
    names = [name, job.name.strip()]
    if job.matrix and not _names_its_leg(job):
        names.append(f"{name} ({ANY_TEXT})")
    return tuple(dict.fromkeys(names))


def _joined(caller: PlannedJob, inner_names: Sequence[str]) -> tuple[str, ...]:
    """A caller that is skipped reports under its own name alone."""
    joined = [f"{outer} / {inner}" for outer in caller.loose_names for inner in inner_names]
    return (*caller.loose_names, *joined[:100])
