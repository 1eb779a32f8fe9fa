"""Whether a trunk commit is good enough for the stable branch. Nothing is excused here."""

from collections.abc import Sequence

from mergebot.core.config.globs import matches
from mergebot.core.config.settings import Checks
from mergebot.core.model import Run, State
from mergebot.core.runs import covers_workflow, listed

_FINE = (State.PASSED, State.SKIPPED)
# Runs for comments, issues and schedules are filed under trunk's tip too, and need not have tested it.
_TESTING = (None, "push", "merge_group")


def is_green(runs: Sequence[Run], checks: Checks) -> bool:
    aside = [*checks.ignored, *checks.unstable]
    runs = [run for run in runs if not (run.workflow and covers_workflow(aside, run.workflow))]
    if checks.required:
        return all(_passed(glob, runs, aside) for glob in checks.required)
    found = [(job, run) for run in runs for job in run.jobs if not listed(job, aside)]
    tested = any(job.state is State.PASSED and run.event in _TESTING for job, run in found)
    return tested and all(job.state in _FINE for job, _ in found) and not any(map(_owes_a_result, runs))


def may_be_green(outlines: Sequence[Run], checks: Checks) -> bool:
    """False only if `is_green` would be too. It needs no jobs, which cost far more to read than the list of runs."""
    if checks.required or not outlines:
        return bool(outlines)
    aside = [*checks.ignored, *checks.unstable]
    newest = {(run.app, run.workflow_id): run for run in sorted(outlines, key=lambda run: run.id)}
    counted = [run for run in newest.values() if run.workflow and not covers_workflow(aside, run.workflow)]
    return all(run.is_over and (run.state in _FINE or bool(aside)) for run in counted)


def _owes_a_result(run: Run) -> bool:
    """It may still start jobs, or it ended badly in a way that none of its jobs shows."""
    unexplained = run.state not in _FINE and all(job.state in _FINE for job in run.jobs)
    return run.workflow is not None and (not run.is_over or unexplained)


def _passed(glob: str, runs: Sequence[Run], aside: Sequence[str]) -> bool:
    """A job that was skipped tested nothing, so one at least must have passed."""
    silent = [run for run in runs if _owes_a_result(run) and not any(listed(job, [glob]) for job in run.jobs)]
    if any(matches(str(run.workflow), [glob.partition(" / ")[0]]) for run in silent):
        return False
    found = [(job, run) for run in runs for job in run.jobs if listed(job, [glob]) and not listed(job, aside)]
    for job, run in found:
        more_may_match = job.name.casefold() != glob.casefold() and _owes_a_result(run)
        skipped_for_a_failure = job.state is State.SKIPPED and any(each.state not in _FINE for each in run.jobs)
        if job.state not in _FINE or more_may_match or skipped_for_a_failure:
            return False
    return any(job.state is State.PASSED for job, _ in found)
