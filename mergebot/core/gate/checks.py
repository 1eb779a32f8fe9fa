"""What CI must show: every job passed or excused, and nothing absent."""

from collections.abc import Iterator, Sequence
from typing import assert_never

from mergebot.core.decision import Blocker, Effect, JobEffect, JobVerdict, Verdict
from mergebot.core.gate import registry
from mergebot.core.model import Run, State
from mergebot.core.runs import covers_workflow, listed
from mergebot.core.settings import Checks
from mergebot.core.snapshot import Snapshot
from mergebot.core.stack import Change, ghstack_prefix
from mergebot.core.text import code, codes, count, link
from mergebot.core.workflows import Workflow

_SHOWN = 5  # failures per job


def results(pull: int, runs: Sequence[Run], jobs: Sequence[JobVerdict], checks: Checks) -> Iterator[Blocker]:
    """What the results that exist say against a pull request's head or a candidate."""
    pending = []
    for each in jobs:
        match each.effect:
            case JobEffect.BLOCKS:
                yield _failed(each)
            case JobEffect.WAITS:
                pending.append(each.job.name)
            case JobEffect.PASSES | JobEffect.EXCUSED | JobEffect.IGNORED:
                pass
            case _:
                assert_never(each.effect)
    if pending:
        reason = f"Waiting for {count(len(pending), 'job')}: {codes(pending, 5)}."
        yield Blocker(pull, reason, effect=Effect.WAIT, about_job=True)
    for run in runs:
        if run.workflow and not covers_workflow([*checks.ignored, *checks.unstable], run.workflow):
            yield from _run_without_result(pull, run)
    excused = sum(each.excused for each in jobs)
    if excused > checks.max_excused:
        reason = f"{count(excused, 'job')} would be excused, and the limit is {checks.max_excused}."
        yield Blocker(pull, reason, "Rebase once trunk is healthier.", "checks.max_excused")


def absent(pull: int, runs: Sequence[Run], jobs: Sequence[JobVerdict], checks: Checks) -> Iterator[Blocker]:
    every = [job for run in runs for job in run.jobs]
    missing = [glob for glob in checks.required if not any(listed(job, [glob]) for job in every)]
    if missing:
        remedy = "If none is coming, start CI or correct the setting."
        yield Blocker(pull, f"No job matches {codes(missing)} yet.", remedy, "checks.required", Effect.WAIT)
    elif not jobs and not checks.required:
        yield Blocker(pull, "No check has reported yet.", "If none is coming, start CI.", effect=Effect.WAIT)


def _failed(each: JobVerdict) -> Blocker:
    failures = each.unexplained or each.signatures
    details = [code(signature) for signature in failures[:_SHOWN]]
    details += [f"and {len(failures) - _SHOWN} more"] if len(failures) > _SHOWN else []
    reason = f"{link(code(each.job.name), each.job.url)} {each.why}"
    effect = Effect.WAIT if each.retry else Effect.REFUSE
    return Blocker(each.pull, reason, each.remedy, effect=effect, details=tuple(details), about_job=True)


def _run_without_result(pull: int, run: Run) -> Iterator[Blocker]:
    name, states = link(code(str(run.workflow)), run.url), {job.state for job in run.jobs}
    if run.state is State.PENDING:
        if State.PENDING not in states:
            yield Blocker(pull, f"The workflow {name} has jobs still to start.", effect=Effect.WAIT)
    elif run.state is State.NEEDS_APPROVAL:
        yield Blocker(pull, f"The workflow {name} awaits a maintainer's approval.", "Ask one to approve the run.")
    elif run.state is State.NOT_STARTED or (run.state is State.FAILED and not states):
        yield Blocker(pull, f"The workflow {name} could not start.", "Its page says what is wrong with the file.")
    elif run.state in (State.FAILED, State.CANCELLED) and states <= {State.PASSED, State.SKIPPED}:
        yield Blocker(pull, f"The workflow {name} ended as {run.state}, though none of its jobs did.", "Re-run it.")


@registry.rule(unless_forced=True)
def checks_pass(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    number = change.pull.number
    given = number, snapshot.runs[number], snapshot.jobs_of(change), snapshot.settings.checks
    yield from results(*given)
    filtered = [_never_runs(workflow, change, snapshot) for workflow in filtered_out(change, snapshot)]
    if not filtered:
        yield from absent(*given)
    elif not snapshot.tests_candidate:  # else the candidate's results stand in
        yield from filtered


def filtered_out(change: Change, snapshot: Snapshot) -> Iterator[Workflow]:
    """The workflows that would run for it against trunk, but not against its own base."""
    pull, trunk = change.pull, snapshot.stack.trunk
    ran = {run.path for run in snapshot.runs[pull.number]}
    for workflow in snapshot.workflows:
        if workflow.path in ran or covers_workflow(snapshot.settings.checks.ignored, workflow.name):
            continue
        triggers = [
            each for event, each in workflow.triggers.items() if event in ("pull_request", "pull_request_target")
        ]
        due = [each for each in triggers if each.on_new_code and each.allows_paths(change.paths)]
        if any(each.allows_branch(trunk) for each in due) and not any(
            each.allows_branch(pull.base_branch) for each in due
        ):
            yield workflow


def _never_runs(workflow: Workflow, change: Change, snapshot: Snapshot) -> Blocker:
    pull = change.pull
    add = "gh/**" if ghstack_prefix(pull) else "**"
    return Blocker(
        pull.number,
        f"{code(workflow.path)} never runs here: its branch filter leaves out {code(pull.base_branch)}.",
        f"Let the filter match {code(add)}, or comment {code(f'@{snapshot.handle} merge -l')}.",
        "checks.ignored",
    )


def stand_ins(change: Change, snapshot: Snapshot) -> list[Workflow]:
    """The workflows that a candidate must run in its place."""
    return list(filtered_out(change, snapshot)) if snapshot.tests_candidate else []


def stood_in(change: Change, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Their jobs, each after its workflow's name and without the values of a matrix."""
    for workflow in stand_ins(change, snapshot):
        jobs = workflow.document.get("jobs")
        for key, job in jobs.items() if isinstance(jobs, dict) else ():
            yield workflow.name, str((isinstance(job, dict) and job.get("name")) or key).partition(" (")[0]


def skipped_for_a_failure(each: JobVerdict) -> bool:
    """A job that triage let pass as skipped, though a failure beside it may be why it did not run."""
    failed = each.run.workflow and any(job.state in (State.FAILED, State.CANCELLED) for job in each.run.jobs)
    return bool(failed) and each.job.state is State.SKIPPED and each.verdict is Verdict.PASSED


@registry.rule(unless_forced=False)
def cla_signed(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    number = change.pull.number
    for glob in snapshot.settings.checks.cla:
        jobs = [job for run in snapshot.runs[number] for job in run.jobs if listed(job, [glob])]
        for job in jobs:
            if job.state not in (State.PASSED, State.PENDING):
                reason = f"{link(code(job.name), job.url)} did not pass."
                yield Blocker(number, reason, "Sign the licence agreement that it links to.", "checks.cla")
        if not jobs or any(job.state is State.PENDING for job in jobs):
            yield Blocker(number, f"Waiting for {code(glob)}.", setting="checks.cla", effect=Effect.WAIT)
