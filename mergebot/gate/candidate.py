"""What a candidate must run for a stack, and whether it can."""

from collections.abc import Iterator

from mergebot.core.config.merge_rules import covering
from mergebot.core.decision import Blocker, CandidateNeeds, DeferredCheck, JobVerdict
from mergebot.core.model import Run, State
from mergebot.core.runs import covers_workflow, without_leg
from mergebot.core.stack import Change
from mergebot.core.text import code, codes
from mergebot.core.workflows import candidates
from mergebot.core.workflows.candidates import BRANCHES, NeededWorkflow, may_report
from mergebot.core.workflows.expressions import ANY_TEXT
from mergebot.gate import registry
from mergebot.gate.snapshot import Snapshot


@registry.rule(unless_forced=True)
def candidate_can_run(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if not snapshot.tests_candidate:
        return
    needed, deferred = _needed(change, snapshot), _deferred(change, snapshot)
    if paths := [need.workflow.path for need in needed if need.lacks_trigger]:
        reason = f"A candidate must run {codes(paths)}, which no push to a candidate's branch starts."
        remedy = f"Add {code(BRANCHES)} to `branches` under `push`, or list the workflow in the setting."
        yield Blocker(None, reason, remedy, "checks.ignored")
    for need in (need for need in needed if not need.lacks_trigger):
        path = code(need.workflow.path)
        if need.skipped_jobs:
            reason = f"A candidate must run {codes(need.skipped_jobs)} in {path}, which an `if:` rules out there."
            yield Blocker(None, reason, f"Let it run on pushes to {code(BRANCHES)}.", "checks.ignored")
        elif need.lacks_paths and need.workflow.path in deferred:
            reason = f"{path} runs neither here nor on a candidate, where its `push` trigger leaves out these paths."
            yield Blocker(change.pull.number, reason, "Give both triggers the same paths.", "checks.ignored")
    if not needed and (paths := _only_on_pulls(change, snapshot)):
        reason = f"No workflow runs on candidates: {codes(paths)} can run only on pull requests."
        yield Blocker(None, reason, f"Add a `push` trigger for {code(BRANCHES)} to the one that tests.")


def _only_on_pulls(change: Change, snapshot: Snapshot) -> list[str]:
    """Lists the workflows that tested it, if they are all the CI that there is and a candidate would start none."""
    ci = snapshot.ci[change.pull.number]
    outside = any(run.workflow is None for run in snapshot.runs[change.pull.number])
    if outside or any(ci.on_trunk.is_due(each, candidates.candidate_of(ci.against_trunk)) for each in ci.on_trunk):
        return []
    return sorted({run.path for run in ci.runs if run.path and run.path in ci.on_trunk.by_path})


def _deferred(change: Change, snapshot: Snapshot) -> set[str]:
    """Gives the paths of the workflows whose results on the candidate stand in for the pull request's."""
    if not snapshot.tests_candidate:
        return set()
    return {workflow.path for workflow in snapshot.ci[change.pull.number].filtered_out()}


def _needed(change: Change, snapshot: Snapshot) -> list[NeededWorkflow]:
    ci, checks = snapshot.ci[change.pull.number], snapshot.settings.checks
    testing = {run.path for run in ci.runs if run.path and (_ran_a_job(run) or ci.plan_of(run).runs_a_job)}
    testing |= {workflow.path for workflow in ci.absent()}
    # A candidate runs the files as the stack leaves them. The gate has its own rule for what that removes.
    files = snapshot.ci[snapshot.stack.top.pull.number].at_head
    needed = candidates.needed(files, ci.against_trunk, testing, checks.required, _deferred(change, snapshot))
    return [need for need in needed if not covers_workflow([*checks.ignored, *checks.unstable], need.workflow.name)]


def not_repeated(results: list[JobVerdict], change: Change, snapshot: Snapshot) -> list[JobVerdict]:
    """Lists the results that tested the code, and whose workflow the candidate is known not to run."""
    ci = snapshot.ci[change.pull.number]
    repeated = {need.workflow.path for need in _needed(change, snapshot) if not need.lacks_paths}
    return [
        result
        for result in results
        if result.run.path not in repeated
        and any(planned.sees_the_code for planned in ci.plan_of(result.run).find(result.job.short_name))
    ]


def _ran_a_job(run: Run) -> bool:
    return any(job.state is not State.SKIPPED for job in run.jobs)


def deferred_jobs(change: Change, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Lists the jobs that only the candidate will run, each after its workflow's name and without its leg."""
    for path in sorted(_deferred(change, snapshot)):
        ci = snapshot.ci[change.pull.number]
        for job in ci.on_trunk.plan(path, ci.against_trunk).jobs:
            yield ci.on_trunk.by_path[path].name, without_leg(job.name).replace(ANY_TEXT, "")


def _owed(change: Change, snapshot: Snapshot) -> Iterator[DeferredCheck]:
    """Lists what trunk's protection and the merge rules require, and leave to the candidate."""
    deferred = [f"{workflow} / {job}" for workflow, job in deferred_jobs(change, snapshot)]
    wanted = [DeferredCheck(check.name) for check in snapshot.protection.checks]
    for rule in covering(snapshot.merge_rules, change.paths) if deferred and snapshot.merge_rules else ():
        wanted += [DeferredCheck(part, rule.ignore_flaky_failures) for part in rule.mandatory_checks_name]
    for owed in wanted:
        reported = any(owed.name in judged.job.name for judged in snapshot.jobs_of(change))
        if not reported and any(
            without_leg(owed.name) in name or name.partition(" / ")[2] in owed.name for name in deferred
        ):
            yield owed


def needs_of(snapshot: Snapshot) -> CandidateNeeds | None:
    """Gives what the stack's candidate must show, if it gets one."""
    if not snapshot.tests_candidate:
        return None
    changes = snapshot.stack.changes
    needed = [need for change in changes for need in _needed(change, snapshot)]
    running = {need.workflow for need in needed if not need.lacks_paths}
    idle = {need.workflow for need in needed} - running  # they have had their say on the pull requests

    def is_excluded(glob: str) -> bool:
        return any(may_report(each, glob) for each in idle) and not any(may_report(each, glob) for each in running)

    def needs_no_check(change: Change) -> bool:
        ci = snapshot.ci[change.pull.number]
        return ci.on_trunk.leave_out_by_paths([candidates.candidate_of(ci.against_trunk)], ci.set_aside)

    return CandidateNeeds(
        required=tuple(glob for glob in snapshot.settings.checks.required if not is_excluded(glob)),
        workflows=frozenset(workflow.path for workflow in running),
        with_path_filter=frozenset(
            each.path for each in running if "push" in each.triggers and each.triggers["push"].filters_paths
        ),
        checks=tuple(dict.fromkeys(owed for change in changes for owed in _owed(change, snapshot))),
        a_check=not all(map(needs_no_check, changes)),
    )
