"""Reads a workflow file: its triggers and its jobs, as written."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.config import yamlfile
from mergebot.core.config.globs import passes_filter

FOLDER = ".github/workflows"


@dataclass(frozen=True)
class Trigger:
    filters: Mapping[str, Sequence[str]]

    def allows_branch(self, branch: str) -> bool:
        """Whether the branch passes. A filter on tags alone lets no branch through."""
        kinds = {key.removesuffix("-ignore") for key in self.filters}
        return ("branches" in kinds or "tags" not in kinds) and self._allows("branches", branch)

    def allows_paths(self, paths: Sequence[str]) -> bool:
        return not self.filters_paths or any(self._allows("paths", path) for path in paths)

    @property
    def filters_paths(self) -> bool:
        return "paths" in self.filters or "paths-ignore" in self.filters

    @property
    def on_new_code(self) -> bool:
        return self.has_type("synchronize")

    def has_type(self, action: str) -> bool:
        """Whether this action on a pull request sets it off."""
        return action in self.filters.get("types", ("opened", "synchronize", "reopened"))

    def _allows(self, key: str, name: str) -> bool:
        if key in self.filters:
            return passes_filter(name, self.filters[key])
        return not passes_filter(name, self.filters.get(f"{key}-ignore", ()))


@dataclass(frozen=True)
class StepDefinition:
    name: str  # as GitHub shows it, with any expressions still in it
    condition: object
    continue_on_error: object
    run: str
    uses: str
    source: Mapping[object, object]


@dataclass(frozen=True)
class JobDefinition:
    """A field of type `object` holds what the file has there, which may be an expression."""

    id: str
    name: str
    condition: object
    needs: tuple[str, ...]
    matrix: object
    fail_fast: object
    continue_on_error: object
    uses: str  # the workflow that it calls
    inputs: Mapping[object, object]  # and what it gives that one
    steps: tuple[StepDefinition, ...]
    source: Mapping[object, object]


@dataclass(frozen=True, eq=False)
class Workflow:
    path: str
    name: str
    triggers: Mapping[str, Trigger]  # by event
    jobs: Mapping[str, JobDefinition]  # by id
    input_defaults: Mapping[object, object]  # for when another workflow calls it
    document: Mapping[object, object]


@functools.lru_cache(512)
def parse(path: str, text: str) -> Workflow | None:
    """Reads a workflow. Gives None for a file that GitHub would not run either."""
    if not path.endswith((".yml", ".yaml")):
        return None
    try:
        document, _ = yamlfile.parse(path, text, as_workflow=True)
    except yamlfile.BadFile:
        return None
    if not isinstance(document, dict):
        return None
    events = document.get("on")
    if not isinstance(events, dict):
        events = dict.fromkeys(_words(events))
    triggers = {
        str(event): Trigger({str(key): _words(value) for key, value in _mapping(filters).items() if value is not None})
        for event, filters in events.items()
    }
    jobs = {str(id_): _job(str(id_), job) for id_, job in _mapping(document.get("jobs")).items()}
    inputs = _mapping(_mapping(events.get("workflow_call")).get("inputs"))
    defaults = {name: _mapping(declared).get("default") for name, declared in inputs.items()}
    return Workflow(path, str(document.get("name") or path), triggers, jobs, defaults, document)


def _job(id_: str, given: object) -> JobDefinition:
    job = _mapping(given)
    strategy = job.get("strategy")
    if isinstance(strategy, str):  # one expression gives all of it
        strategy = {"matrix": strategy, "fail-fast": strategy}
    steps = job.get("steps")
    return JobDefinition(
        id=id_,
        name=str(job.get("name") or id_),
        condition=job.get("if"),
        needs=tuple(_words(job.get("needs"))),
        matrix=_mapping(strategy).get("matrix"),
        fail_fast=_mapping(strategy).get("fail-fast", True),
        continue_on_error=job.get("continue-on-error", False),
        uses=str(job.get("uses") or ""),
        inputs=_mapping(job.get("with")),
        steps=tuple(_step(_mapping(step)) for step in steps) if isinstance(steps, list) else (),
        source=job,
    )


def _step(step: Mapping[object, object]) -> StepDefinition:
    run, uses = str(step.get("run") or "").strip(), str(step.get("uses") or "")
    first_line = run.partition("\n")[0]
    return StepDefinition(
        name=str(step.get("name") or f"Run {uses or first_line}"),
        condition=step.get("if"),
        continue_on_error=step.get("continue-on-error", False),
        run=run,
        uses=uses,
        source=step,
    )


def _mapping(value: object) -> Mapping[object, object]:
    return value if isinstance(value, dict) else {}


def _words(value: object) -> list[str]:
    if value is None:
        return []
    return [str(word) for word in value] if isinstance(value, list) else [str(value)]
