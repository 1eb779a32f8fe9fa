"""What CI's results must show: every job passed or excused."""

from collections.abc import Iterator, Sequence
from typing import assert_never

from mergebot.core import published
from mergebot.core.config.settings import Checks
from mergebot.core.decision import Blocker, Effect, JobEffect, JobVerdict, Verdict, alike
from mergebot.core.model import Run, State
from mergebot.core.runs import covers_workflow, listed
from mergebot.core.stack import Change
from mergebot.core.text import code, codes, count, link
from mergebot.gate import registry
from mergebot.gate.snapshot import Snapshot

_SHOWN = 5  # failures per cause


def results(pull: int, runs: Sequence[Run], jobs: Sequence[JobVerdict], checks: Checks) -> Iterator[Blocker]:
    """What the results that exist say against a pull request's head or a candidate."""
    blocking, pending = [], []
    for each in jobs:
        match each.effect:
            case JobEffect.BLOCKS:
                blocking.append(each)
            case JobEffect.WAITS:
                pending.append(each.job.name)
            case JobEffect.PASSES | JobEffect.EXCUSED | JobEffect.IGNORED:
                pass
            case _:
                assert_never(each.effect)
    # A summary job has nothing to add to the jobs that it sums up.
    causes = alike([each for each in blocking if not each.sums_up] or blocking)
    yield from map(_failed, sorted(causes, key=lambda group: group[0].verdict is not Verdict.NEW))
    if pending:
        reason = f"Waiting for {count(len(pending), 'job')}: {codes(pending, 5)}."
        yield Blocker(pull, reason, effect=Effect.WAIT, about_job=True)
    for run in runs:
        if run.workflow and not covers_workflow([*checks.ignored, *checks.unstable], run.workflow):
            yield from _run_without_result(pull, run)
    excused = len({tuple(sorted(each.signatures)) for each in jobs if each.excused and each.signatures})
    if excused > checks.max_excused:
        reason = f"{count(excused, 'job')} with different failures would be excused; the limit is {checks.max_excused}."
        yield Blocker(pull, reason, "Rebase once trunk is healthier.", "checks.max_excused")


def absent(
    pull: int, runs: Sequence[Run], jobs: Sequence[JobVerdict], required: Sequence[str], needs_a_check: bool
) -> Iterator[Blocker]:
    every = [job for run in runs for job in run.jobs]
    required = [glob for glob in required if glob != published.NAME]  # that check waits for this rule
    if missing := [glob for glob in required if not any(listed(job, [glob]) for job in every)]:
        remedy = "If none is coming, start CI or correct the setting."
        yield Blocker(pull, f"No job matches {codes(missing)} yet.", remedy, "checks.required", Effect.WAIT)
    elif needs_a_check and not jobs and not required:
        yield Blocker(pull, "No check has reported yet.", "If none is coming, start CI.", effect=Effect.WAIT)


def describe(group: Sequence[JobVerdict]) -> str:
    """Says what happened to jobs that share a cause."""
    first, others = group[0], [each.job.short_name for each in group[1:]]
    text = f"{link(code(first.job.name), first.job.url)} {first.why}"
    return f"{text} The same goes for {codes(others, 3)}." if others else text


def _failed(group: Sequence[JobVerdict]) -> Blocker:
    first = group[0]
    details = [code(signature) for signature in first.failures[:_SHOWN]]
    if len(first.failures) > _SHOWN:
        details.append(f"and {len(first.failures) - _SHOWN} more")
    return Blocker(
        first.pull,
        describe(group),
        first.remedy,
        effect=Effect.WAIT if all(each.retry for each in group) else Effect.REFUSE,
        details=tuple(details),
        about_job=True,
        cause=str([first.why, *sorted(each.job.name for each in group)]),
    )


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
    yield from results(number, snapshot.runs[number], snapshot.jobs_of(change), snapshot.settings.checks)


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
