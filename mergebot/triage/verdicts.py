"""Gives each job of a run its verdict. Start reading at `judge`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mergebot.core.config.settings import Checks
from mergebot.core.decision import JobVerdict, Verdict
from mergebot.core.model import Job, Run, State
from mergebot.core.runs import listed
from mergebot.core.workflows import WorkflowPlan
from mergebot.core.workflows.expressions import ANY_TEXT
from mergebot.triage import failures, summaries, untested
from mergebot.triage.baselines import WholeJob, whole_jobs
from mergebot.triage.facts import Facts
from mergebot.triage.reading import Known

_TROUBLE = (State.FAILED, State.CANCELLED, State.NOT_STARTED, State.NEEDS_APPROVAL)


def counts(job: Job, checks: Checks) -> bool:
    return not listed(job, checks.ignored) or listed(job, checks.cla)


def left_out(job: Job, plan: WorkflowPlan, checks: Checks) -> bool:
    """Whether the job gets no verdict: the settings ignore it, or trunk's workflow marks it `continue-on-error`."""
    return not counts(job, checks) or (plan.may_fail(job.short_name) and not listed(job, checks.cla))


def judge(pull: int, runs: Sequence[Run], facts: Facts) -> Iterator[JobVerdict]:
    for run in runs:
        if all(job.state is State.PASSED for job in run.jobs):  # the usual case, which needs no plan
            yield from (JobVerdict(pull, job, run, Verdict.PASSED) for job in run.jobs if counts(job, facts.checks))
        else:
            yield from _RunTriage(pull, run, facts).verdicts()


class _RunTriage:
    def __init__(self, pull: int, run: Run, facts: Facts) -> None:
        self._pull, self._run, self._facts, self._plan = pull, run, facts, facts.plan_of(run)
        self._wholes = whole_jobs(run)
        self._known: dict[WholeJob, Known] = {}
        self._jobs = [job for job in run.jobs if not left_out(job, self._plan, facts.checks)]
        self._found = {job.id: JobVerdict(pull, job, run, Verdict.PASSED) for job in self._jobs}
        # A job with `continue-on-error` neither skips nor cancels another. One that the settings ignore does.
        self._troubled = [
            job
            for job in run.jobs
            if run.workflow and job.state in _TROUBLE and not self._plan.may_fail(job.short_name)
        ]

    def verdicts(self) -> Iterator[JobVerdict]:
        """Judges the jobs by their own logs first, then those that these stopped, and last those that sum them up."""
        summing = [job for job in self._jobs if summaries.is_summary(job, self._troubled, self._plan, self._facts)]
        causes = [job for job in self._troubled if job not in summing]
        rest = [job for job in self._jobs if job not in summing]
        for job in rest:
            self._give(self._by_its_log(self._found[job.id]))
        for job in rest:
            if job.state is State.CANCELLED:
                self._if_cancelled_by(job, causes)
        for job in rest:
            if job.state is State.SKIPPED and (behind := untested.skipped_by(job, causes, self._plan)):
                self._give(untested.behind(self._found[job.id], self._verdicts_of(behind), False, self._facts))
        for job in summing:
            self._give(summaries.sum_up(self._found[job.id], self._verdicts_of(rest), self._plan))
        yield from (self._if_needed(self._found[job.id]) for job in self._run.jobs if job.id in self._found)
        yield from self._still_to_start()

    def _still_to_start(self) -> Iterator[JobVerdict]:
        """Lists the jobs that have no check yet, since they need one that is running and that nobody waits for."""
        run = self._run
        if all(job.state is not State.PENDING for job in run.jobs):
            return  # the gate waits for such a run as a whole
        if any(verdict.verdict is Verdict.PENDING for verdict in self._found.values()):
            return
        reported = {planned.key for job in run.jobs for planned in self._plan.find(job.short_name)}
        for planned in self._plan.jobs:
            name = planned.name.replace(ANY_TEXT, "*")
            job = Job(f"{run.id}:{name}", name, State.PENDING, run.workflow, run.url)
            to_come = planned.key not in reported and planned.runs is not False and not planned.may_fail
            if to_come and counts(job, self._facts.checks):
                yield self._set_aside(JobVerdict(self._pull, job, run, Verdict.PENDING, "has not started."))

    def _verdicts_of(self, jobs: Sequence[Job]) -> list[JobVerdict]:
        return [self._found[job.id] for job in jobs if job.id in self._found]

    def _by_its_log(self, verdict: JobVerdict) -> JobVerdict:
        job, facts = verdict.job, self._facts
        if job.state in (State.PASSED, State.SKIPPED):
            return verdict
        if job.state is State.PENDING:
            return replace(verdict, verdict=Verdict.PENDING, why="is running.")
        if job.state not in (State.FAILED, State.CANCELLED):
            return replace(verdict, verdict=Verdict.UNKNOWN, why=f"{job.state}.", remedy="Its page says what it needs.")
        reading = facts.reading(job)
        if reading is None:
            return replace(verdict, verdict=Verdict.PENDING, why="ended, and GitHub has not given me its log yet.")
        whole = self._wholes[job.id]
        if whole not in self._known:
            self._known[whole] = Known(facts.on_trunk(facts.baseline(job).result, job).values())
        if job.state is State.FAILED:
            return failures.judge(verdict, reading, self._known[whole], facts)
        # A cancelled job is never excused, but a failure that it had shown by then still counts against it.
        log = facts.logs[job.id]
        if log and log.reading.failures:
            judged = failures.judge(verdict, log.reading, self._known[whole], facts)
            if judged.verdict is Verdict.NEW:
                return judged
        return failures.infra(verdict, "was cancelled.", facts)

    def _if_cancelled_by(self, job: Job, causes: Sequence[Job]) -> None:
        failed = [other for other in causes if other.state is State.FAILED and untested.cancels(other, job, self._plan)]
        verdict = self._found[job.id]
        if failed and verdict.verdict is Verdict.INFRA:
            self._give(untested.behind(replace(verdict, retry=False), self._verdicts_of(failed), True, self._facts))

    def _give(self, verdict: JobVerdict) -> None:
        self._found[verdict.job.id] = verdict if verdict.verdict is Verdict.PASSED else self._set_aside(verdict)

    def _set_aside(self, verdict: JobVerdict) -> JobVerdict:
        job, facts = verdict.job, self._facts
        aside = replace(verdict, remedy="", retry=False, excuse="")
        if not facts.strict_list(job):
            whole = self._wholes.get(job.id, job)
            names = {job.name.casefold(), whole.name.casefold()}
            issues = tuple(notice.evidence for notice in facts.unstable if notice.subject.casefold() in names)
            if issues or listed(job, facts.checks.unstable):
                return replace(aside, verdict=Verdict.UNSTABLE, why="is unstable.", evidence=issues)
        can_be_waived = job.state is not State.PENDING and not verdict.excused and not listed(job, facts.checks.cla)
        if can_be_waived and facts.waives(job):
            return replace(aside, verdict=Verdict.WAIVED, why="was waived by `-i`.")
        return verdict

    def _if_needed(self, verdict: JobVerdict) -> JobVerdict:
        """Lets a skipped job pass where other jobs are required and it is not."""
        required = self._facts.checks.required
        skipped = verdict.job.state is State.SKIPPED and verdict.verdict is not Verdict.PASSED
        if skipped and required and not listed(verdict.job, required):
            return JobVerdict(verdict.pull, verdict.job, verdict.run, Verdict.PASSED, skipped_for_a_failure=True)
        return verdict
