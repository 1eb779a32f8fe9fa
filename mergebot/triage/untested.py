"""Jobs that another failure kept from testing the change: cut short, skipped, or cancelled by fail-fast."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mergebot.core.decision import JobVerdict, Verdict
from mergebot.core.model import Job
from mergebot.core.runs import listed, without_leg
from mergebot.core.text import code
from mergebot.core.workflows import WorkflowPlan
from mergebot.triage.facts import Facts
from mergebot.triage.reading import Known

FAIL_FAST_OFF = "set `fail-fast: false`"

# Steps that only pass on, store or tidy away what the steps before them made.
_HANDS_ON = re.compile(
    r"[\W\d]*(?:upload|publish|deploy|notify|send|submit|report|save|store|cache|archive|collect|show|print|dump"
    r"|display|summar[iy]\w*|stop|shut ?down|tear ?down|clean\w*|minimi[sz]e|prune|complete job"
    r"|(?:generate|combine|merge|convert|prepare|process|create) .*(?:coverage|reports?|results))\b"
    r"(?!.*(?:&|\band|\bthen) +(?:run |test|check|lint|verif))"
    r"|(?:run )?(?:\S+/)?(?:codecov|coveralls)\S*(?: upload| report)?$",
    re.I,
)
_RUNS_TESTS = re.compile(
    r"\b(?:pytest|unittest|[tn]ox|ctest|jest|vitest|mocha|rspec|mypy|lint|verify|smoke|e2e|check|test)\b"
    r"(?![/\w-]| -[a-z] )"  # not `test/out.log`, nor the shell's `test -f`
)
_HANDING_ACTION = re.compile(r"(?:run )?[\w./-]*(?:upload|codecov|coveralls|/cache|report|publish)[\w./-]*@", re.I)


def lost_steps(job: Job, skipped: Sequence[str], plan: WorkflowPlan) -> list[str]:
    """Lists the steps that the job's failure skipped, and that may have tested something."""
    return [name for name in skipped if not _tests_nothing(name, job, plan)]


def _tests_nothing(name: str, job: Job, plan: WorkflowPlan) -> bool:
    steps = [(planned, step) for planned in plan.find(job.short_name) for step in planned.steps_named(name)]
    if not steps:  # GitHub's own, or one that trunk's file does not have
        return name.startswith("Post ") or _sounds_harmless(name) or bool(_HANDING_ACTION.match(name))
    return all(
        planned.runs_step(step) is False
        or planned.step_may_fail(step)
        or _HANDING_ACTION.match(step.uses)
        or (_sounds_harmless(name) and not _RUNS_TESTS.search(step.run))
        for planned, step in steps
    )


def _sounds_harmless(name: str) -> bool:
    """Tells `Upload test results` from `Upload tests`, which may well test uploading."""
    return bool(_HANDS_ON.match(name)) and not re.search(r"\b(?:tests?|checks?|build)(?: \(.*)?$", name, re.I)


def cancels(failed: Job, job: Job, plan: WorkflowPlan) -> bool:
    """Says whether the two are legs of a matrix with fail-fast, so that the first's failure cancels the other."""
    ours, theirs = plan.find(job.short_name), plan.find(failed.short_name)
    if ours and theirs:
        return bool({leg.fail_fast for leg in ours} & {leg.fail_fast for leg in theirs} - {None})
    matrix = without_leg(job.name)  # the workflow's file does not say, so go by the names
    return matrix == without_leg(failed.name) and matrix not in (job.name, failed.name)


def skipped_by(job: Job, troubled: Sequence[Job], plan: WorkflowPlan) -> Sequence[Job]:
    """Lists the jobs among `troubled` whose failure may be why this one was skipped."""
    planned = plan.find(job.short_name)
    if plan.is_ruled_out(job.short_name):
        return []
    needed = [other for other in troubled if plan.needs(job.short_name, other.short_name) is not False]
    if needed or (planned and not any(one.runs for one in planned)):  # else its own `if:` may well have skipped it
        return needed
    return troubled  # the file gives no reason for the skip, so it is not the file that ran


def behind(verdict: JobVerdict, causes: Sequence[JobVerdict], cancelled: bool, facts: Facts) -> JobVerdict:
    """Judges a job that was skipped or cancelled for the failures of `causes`, which is empty if those are ignored."""
    how = "was cancelled by fail-fast" if cancelled else "was skipped"
    own = [cause for cause in causes if cause.blocks and cause.verdict is not Verdict.UNTESTED and not cause.retry]
    name = code((own or causes)[0].job.short_name) if causes else "an ignored job"
    why = f"{how} when {name} failed, so it did not test this change."
    if own:
        return replace(verdict, verdict=Verdict.UNTESTED, why=why, remedy="It runs once that job passes.")
    if cancelled and any(cause.retry for cause in causes):
        return replace(verdict, verdict=Verdict.INFRA, why=why, remedy="A waiting merge re-runs it.", retry=True)
    if any(cause.retry or cause.verdict is Verdict.PENDING for cause in causes):
        return replace(verdict, verdict=Verdict.PENDING, why=why)
    from_trunk = [cause.job for cause in causes if cause.verdict in (Verdict.BROKEN_TRUNK, Verdict.UNTESTED)]
    if causes and len(from_trunk) == len(causes):
        why = f"{how} when {name} failed as it does on trunk, so it did not test this change."
        return by_trunk(verdict, why, FAIL_FAST_OFF if cancelled else "", from_trunk, facts)
    remedy = f"Re-run that job, or comment {code(f'@{facts.handle} merge -i')} to merge without this one."
    return replace(verdict, verdict=Verdict.UNTESTED, why=why, remedy=remedy)


def by_trunk(verdict: JobVerdict, why: str, prevention: str, causes: Sequence[Job], facts: Facts) -> JobVerdict:
    """Judges a job that trunk's failure in `causes` kept from testing. `prevention` is what to do for the future."""
    verdict = replace(verdict, verdict=Verdict.UNTESTED, why=why, prevention=prevention)
    may_excuse = listed(verdict.job, facts.checks.excuse_untested) and not facts.strict_list(verdict.job)
    if may_excuse and all(_still_broken(cause, facts) for cause in causes):
        return replace(verdict, remedy="", excuse="`checks.excuse_untested` lists it.")
    waive, rebase = (code(f"@{facts.handle} merge {flag}") for flag in ("-i", "-r"))
    if may_excuse or all(facts.baseline(cause).mended for cause in causes):
        return replace(verdict, remedy=f"Trunk has got past that failure since: comment {rebase} to rebase and merge.")
    remedy = f"Trunk's failure is the cause. Comment {waive} to merge without this, or rebase once trunk is fixed."
    return replace(verdict, remedy=f"{remedy} For the future, {prevention}." if prevention else remedy)


def _still_broken(job: Job, facts: Facts) -> bool:
    """Whether a rebase would end in the same failure."""
    baseline, reading = facts.baseline(job), facts.reading(job)
    if baseline.mended or reading is None:
        return False
    newest = facts.on_trunk(baseline.newest, job).values()
    return baseline.newest is None or not Known(newest).take(reading).unexplained
