"""Whether a probe would run a job as trunk does, and whether a re-run on trunk is harmless. `doctor` asks too."""

from dataclasses import dataclass, replace

from mergebot.core.model import Run
from mergebot.core.workflows import concurrency
from mergebot.core.workflows.candidates import PROBES
from mergebot.core.workflows.files import Workflow
from mergebot.core.workflows.occasions import Occasion
from mergebot.core.workflows.planning import PlannedJob, Workflows


@dataclass(frozen=True)
class Ways:
    can_probe: bool
    reruns_collide: bool  # trunk's runs share a concurrency group


NONE = Ways(can_probe=False, reruns_collide=False)


def probe_of(trunk_push: Occasion) -> Occasion:
    return replace(trunk_push, branch=f"{PROBES}0000000-0")


def ways(workflows: Workflows, run: Run, job_name: str, trunk_push: Occasion) -> Ways:
    """For one job of that run. A workflow whose file is not known is taken to run on a probe."""
    if run.workflow is None:
        return NONE
    workflow = workflows.by_path.get(run.path or "")
    if workflow is None:
        return Ways(can_probe=run.event == "push", reruns_collide=False)
    name = job_name.removeprefix(f"{run.workflow} / ")
    planned = workflows.plan(workflow.path, trunk_push).find(name)
    unlike = unlike_on_a_probe(workflows, workflow, trunk_push)
    is_alike = not any(job.key in unlike for job in planned)
    collide = any(concurrency.groups(workflows, workflow, trunk_push))
    return Ways(starts_on_a_probe(workflows, workflow, trunk_push) and is_alike, collide)


def starts_on_a_probe(workflows: Workflows, workflow: Workflow, trunk_push: Occasion) -> bool:
    """False too if the probe's run would cancel trunk's."""
    probe = probe_of(trunk_push)
    on_trunk = {group.name for group in concurrency.groups(workflows, workflow, trunk_push)}
    shares_a_group = any(group.name in on_trunk for group in concurrency.groups(workflows, workflow, probe))
    return probe.starts(workflow) and not shares_a_group


def unlike_on_a_probe(workflows: Workflows, workflow: Workflow, trunk_push: Occasion) -> set[tuple[str, ...]]:
    """Gives the keys of the jobs that a probe would skip, or skip a step of. Their pass there would prove nothing."""
    on_trunk, on_probe = (workflows.plan(workflow.path, push).jobs for push in (trunk_push, probe_of(trunk_push)))
    probed = {job.key: _steps_run(job) for job in on_probe if job.runs is not False}
    return {
        job.key
        for job in on_trunk
        if job.runs is not False and not (job.key in probed and _steps_run(job) <= probed[job.key])
    }


def _steps_run(job: PlannedJob) -> set[int]:
    """An action that only trunk runs, as a rule, saves a cache or publishes something. A script may be a test."""
    steps = enumerate(job.definition.steps)
    return {place for place, step in steps if step.run and job.runs_step(step) is not False}
