"""Gives each job of a pull request its verdict."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core.decision import Evidence, JobVerdict, Verdict
from mergebot.core.model import Job, Run, State
from mergebot.core.runs import listed
from mergebot.core.settings import Checks
from mergebot.core.text import code
from mergebot.triage.baselines import Baseline, Result, Shards
from mergebot.triage.reading import Failure, Reading, unexplained

_BAD = (State.FAILED, State.CANCELLED, State.NOT_STARTED, State.NEEDS_APPROVAL)


@dataclass(frozen=True)
class Notice:
    """An open `DISABLED <test>` or `UNSTABLE <job>` issue that a writer opened."""

    number: int
    url: str
    subject: str

    @property
    def evidence(self) -> Evidence:
        return Evidence(f"issue {self.number}", self.url)

    def names_test(self, test: str) -> bool:
        if match := re.fullmatch(r"(\w+) \((?:\w+\.)*(\w+)\)", self.subject):  # test_x (__main__.TestY)
            parts = re.split(r"\W+", test.partition("[")[0])
            return match[1] in parts and match[2] in parts
        forms = (test, test.partition("[")[0])
        return any(form == self.subject or form.endswith(f"::{self.subject}") for form in forms)


@dataclass(frozen=True)
class Facts:
    """What is known about one pull request's failures."""

    checks: Checks
    shards: Shards
    baselines: Mapping[str, Baseline]  # by job id, like `readings`
    readings: Mapping[str, Reading | None]  # None while GitHub does not give the log
    disabled: Sequence[Notice] = ()
    unstable: Sequence[Notice] = ()
    waives: Callable[[Job], bool] = lambda job: False


def counts(job: Job, checks: Checks) -> bool:
    return not listed(job, checks.ignored) or listed(job, checks.cla)


def judge(pull: int, runs: Sequence[Run], facts: Facts) -> Iterator[JobVerdict]:
    for run in runs:
        jobs = [job for job in run.jobs if counts(job, facts.checks)]
        found = {job.id: _judge(JobVerdict(pull, job, run, Verdict.PASSED), facts) for job in jobs}
        causes = [job for job in run.jobs if job.state in _BAD] if run.workflow else []
        retrying = any(each.retry for each in found.values())
        for each in found.values():
            needed = not facts.checks.required or listed(each.job, facts.checks.required)
            if each.job.state is State.SKIPPED and causes and needed:
                each = _skipped(each, causes[0], retrying)
            yield _set_aside(each, facts)


def _skipped(each: JobVerdict, cause: Job, retrying: bool) -> JobVerdict:
    why = f"was skipped in a run where {code(cause.short_name)} failed, so it did not test this change."
    remedy = "Fix that job, or rebase once trunk passes it."
    return replace(each, verdict=Verdict.PENDING if retrying else Verdict.UNKNOWN, why=why, remedy=remedy)


def _strict(job: Job, checks: Checks) -> str | None:
    lists = {"checks.cla": checks.cla, "checks.never_excuse": checks.never_excuse}
    return next((key for key, globs in lists.items() if listed(job, globs)), None)


def _set_aside(each: JobVerdict, facts: Facts) -> JobVerdict:
    job, checks = each.job, facts.checks
    if each.verdict is Verdict.PASSED:
        return each
    if not _strict(job, checks):
        names = {job.name.casefold(), facts.shards.whole(job.name).casefold()}
        issues = tuple(notice.evidence for notice in facts.unstable if notice.subject.casefold() in names)
        if issues or listed(job, checks.unstable):
            return replace(each, verdict=Verdict.UNSTABLE, why="is unstable.", remedy="", evidence=issues, retry=False)
    if job.state is not State.PENDING and not each.excused and not listed(job, checks.cla) and facts.waives(job):
        return replace(each, verdict=Verdict.WAIVED, why="was waived by `-i`.", remedy="", retry=False)
    return each


def _judge(each: JobVerdict, facts: Facts) -> JobVerdict:
    job = each.job
    if job.state in (State.PASSED, State.SKIPPED):
        return each
    if job.state is State.PENDING:
        return replace(each, verdict=Verdict.PENDING, why="is running.")
    if job.state is State.CANCELLED:
        return _infra(
            each,
            facts,
            "was cancelled, or ran past its `timeout-minutes`.",
            "If another job's failure cancelled it, set `fail-fast: false`.",
        )
    if job.state is not State.FAILED:
        return _unknown(each, f"{job.state}.", "Its page says what it needs.")
    reading = facts.readings[job.id]
    if reading is None:
        return replace(each, verdict=Verdict.PENDING, why="failed, and GitHub has not given me its log yet.")
    if reading.infra and not reading.failures:
        return _infra(each, facts, f"failed for a reason outside the code: {code(reading.infra)}.")
    each = replace(each, signatures=tuple(failure.signature for failure in reading.failures))
    if key := _strict(job, facts.checks):
        return replace(each, verdict=Verdict.NEW, why=f"failed, and `{key}` lists it.", remedy="Get it to pass.")
    if not reading.failures:
        why = f"failed, and I cannot tell why: {code(reading.doubt or 'its log names no failure')}."
        return _unknown(each, why, "Re-run it, or teach me its failure lines with `checks.patterns`.")
    return _compare(each, reading, facts.baselines[job.id], facts)


def _infra(each: JobVerdict, facts: Facts, why: str, hint: str = "") -> JobVerdict:
    run = each.run
    # While a run is going it cannot be re-run, and just after a re-run it still shows the old jobs.
    retry = run.workflow is not None and facts.checks.retries > 0
    retry = retry and (run.attempt <= facts.checks.retries or run.state is State.PENDING)
    remedy = "A waiting merge re-runs it." if retry else "Re-run it."
    return replace(each, verdict=Verdict.INFRA, why=why, remedy=f"{remedy} {hint}".strip(), retry=retry)


def _unknown(each: JobVerdict, why: str, remedy: str) -> JobVerdict:
    return replace(each, verdict=Verdict.UNKNOWN, why=why, remedy=remedy)


def _readings(result: Result, facts: Facts) -> Iterator[tuple[Job, Reading]]:
    for job in result.failed:
        yield job, facts.readings.get(job.id) or Reading()


def _signatures(result: Result, facts: Facts) -> Counter[str]:
    return Counter(failure.signature for _, reading in _readings(result, facts) for failure in reading.failures)


def _evidence(results: Sequence[Result], facts: Facts, note: str = "") -> Iterator[Evidence]:
    for result in results:
        for job, reading in _readings(result, facts):
            signatures = tuple(failure.signature for failure in reading.failures)
            yield Evidence(f"trunk at `{result.sha[:7]}`{note}", job.url, signatures)


def _not_flaky(left: Sequence[Failure], baseline: Baseline, facts: Facts) -> tuple[list[Failure], list[Evidence]]:
    evidence = [
        each
        for each in _evidence(baseline.flaky, facts, ", where it then passed")
        if any(failure.test and failure.signature in each.signatures for failure in left)
    ]
    seen = {signature for each in evidence for signature in each.signatures}
    rest = []
    for failure in left:
        issues = [notice.evidence for notice in facts.disabled if failure.test and notice.names_test(failure.test)]
        evidence += issues
        if not issues and not (failure.test and failure.signature in seen):
            rest.append(failure)
    return rest, list(dict.fromkeys(evidence))


def _compare(each: JobVerdict, reading: Reading, baseline: Baseline, facts: Facts) -> JobVerdict:
    known: Counter[str] = Counter()
    for result in baseline.results:
        known |= _signatures(result, facts)
    not_on_trunk = unexplained(reading.failures, known)
    left, flaky = _not_flaky(not_on_trunk, baseline, facts)
    evidence = (*_evidence(baseline.results, facts), *flaky)
    each = replace(each, unexplained=tuple(failure.signature for failure in left), evidence=evidence)
    if left:
        return _not_excused(each, baseline, facts)
    if doubt := reading.doubt or reading.infra:
        why = f"fails as trunk does, but that may not be all: {code(doubt)}."
        return _unknown(each, why, "Read its log. Then re-run it, or rebase once trunk passes it.")
    if reading.cut_short and not_on_trunk:
        return _unknown(each, "stopped at a flaky test, so it did not test all of this change.", "Re-run it.")
    if reading.cut_short and (baseline.mended or not _still_cut_short(baseline, facts)):
        why = "was cut short by a failure that trunk has got past, so it did not test this change."
        return _unknown(each, why, "Rebase onto trunk.")
    if not_on_trunk:
        return replace(each, verdict=Verdict.FLAKY, why="fails only in tests known to be flaky.")
    return replace(each, verdict=Verdict.BROKEN_TRUNK, why="fails in the same way on trunk.")


def _still_cut_short(baseline: Baseline, facts: Facts) -> bool:
    newest = baseline.newest or baseline.running or baseline.at_base
    return newest is not None and any(reading.cut_short for _, reading in _readings(newest, facts))


def _not_excused(each: JobVerdict, baseline: Baseline, facts: Facts) -> JobVerdict:
    failed = [job for result in baseline.results for job in result.failed]
    if baseline.running or any(facts.readings.get(job.id, Reading()) is None for job in failed):
        return replace(each, verdict=Verdict.PENDING, why="failed, and trunk's own run of it is still going.")
    if not baseline.results:
        why = "failed, and trunk has no result of that job to compare with."
        return _unknown(each, why, "Fix the failure, or run the job on pushes to trunk too.")
    if failed and not any(_signatures(result, facts) for result in baseline.results):
        why = "failed, and so did trunk, but trunk's log is gone or names no failure."
        return _unknown(each, why, "Fix the failure, or rebase onto a newer trunk.")
    return replace(each, verdict=Verdict.NEW, why="has failures that trunk does not have.", remedy="Fix them and push.")
