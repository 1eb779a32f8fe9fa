"""Summary jobs: those that only say whether the jobs that they need have passed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mergebot.core.decision import JobEffect, JobVerdict, Verdict
from mergebot.core.model import Job, State
from mergebot.core.text import codes
from mergebot.core.workflows import PlannedJob, StepDefinition, WorkflowPlan
from mergebot.triage import untested
from mergebot.triage.facts import Facts
from mergebot.triage.reading import Known, Reading

_IDLE_ACTIONS = ("actions/checkout@", "step-security/harden-runner@", "re-actors/alls-green@")
_INERT = re.compile(r"\$\{\{.*?\}\}|'[^']*+'|\"(?:[^\"`$]|\$(?!\())*+\"|(?<!\S)#.*")  # text in which nothing is run
_IDLE_COMMAND = re.compile(
    r"[\s)\"]*+(?:(?:if|then|elif|else|do|!|\{|\w+=\S*)(?:\s++|$))*+"
    r"(?:$|(?:echo|printf|exit|true|false|test|jq|grep|set|for|fi|done|\[\[?|\}|:)(?:\s|$)|[^\]]* \]\]?\s*$)"
)
_RESULT_WORDS = {"failure", "failed", "fail", "cancelled", "canceled", "skipped", "success", "succeeded", "passed"}
_FILLING = {"job", "jobs", "result", "results", "status", "error", "the", "has", "was", "is", "did", "not", "required"}
_WORST_FIRST = (JobEffect.BLOCKS, JobEffect.WAITS, JobEffect.IGNORED, JobEffect.EXCUSED, JobEffect.PASSES)


def only_sums_up(job: Job, plan: WorkflowPlan) -> bool:
    """Whether the workflow's file shows that the job does nothing but look at the results of others."""
    planned = plan.find(job.short_name)
    return bool(planned) and all(
        one.needs and one.definition.steps and all(map(_does_no_work, one.definition.steps)) for one in planned
    )


def _does_no_work(step: StepDefinition) -> bool:
    if step.uses:
        return step.uses.startswith(_IDLE_ACTIONS)
    commands = re.split(r"[\n;|`]|&&|\$\(", _INERT.sub("", step.run.replace("\\\n", " ")))
    return all(map(_IDLE_COMMAND.match, commands))


def is_summary(job: Job, troubled: Sequence[Job], plan: WorkflowPlan, facts: Facts) -> bool:
    """Whether the job failed, or was skipped, for no other reason than that a job among `troubled` did not pass."""
    if job.state not in (State.FAILED, State.SKIPPED):
        return False
    if not any(plan.needs(job.short_name, other.short_name) for other in troubled):
        return False
    if job.state is State.SKIPPED:
        return only_sums_up(job, plan) and not plan.is_ruled_out(job.short_name)
    log, reading, planned = facts.logs.get(job.id), facts.reading(job), plan.find(job.short_name)
    if not all(one.runs_after_failure for one in planned) or log is None or reading is None:
        return False
    if log.reading.failures or reading.infra or facts.strict_list(job):
        return False
    if only_sums_up(job, plan):
        return True
    if untested.lost_steps(job, log.skipped_steps, plan):
        return False
    if log.reading.doubt not in (None, *(step.unread for step in reading.steps)):  # it is gone, or incomplete
        return False
    # It does work of its own, so each line must be about the jobs that it needs, or be trunk's too.
    own = tuple(line for line in reading.printed if not _names_a_result(line.signature, planned))
    return not Known(facts.on_trunk(facts.baseline(job).result, job).values()).take(Reading(printed=own)).doubt


def _names_a_result(line: str, planned: Sequence[PlannedJob]) -> bool:
    """Whether the line says no more than `test: failure` does."""
    words = set(re.findall(r"[\w-]+", line.casefold()))
    needed = {key[-1].casefold() for one in planned for key in one.needs}
    return bool(words & _RESULT_WORDS) and words <= needed | _RESULT_WORDS | _FILLING


def sum_up(verdict: JobVerdict, others: Sequence[JobVerdict], plan: WorkflowPlan) -> JobVerdict:
    """Gives a summary job the worst verdict among the jobs that it needs."""
    name = verdict.job.short_name
    needed = [other for other in others if plan.needs(name, other.job.short_name) is not False]
    troubled = [other for other in needed if other.verdict is not Verdict.PASSED]
    if not troubled:
        return replace(verdict, verdict=Verdict.UNSTABLE, why="sums up a job that is ignored.", sums_up=True)
    worst = min(troubled, key=lambda other: (_WORST_FIRST.index(other.effect), other.retry, other.verdict != "new"))
    why = f"only sums up other jobs, such as {codes([worst.job.short_name])}."
    return replace(verdict, verdict=worst.verdict, why=why, excuse=worst.excuse, retry=worst.retry, sums_up=True)
