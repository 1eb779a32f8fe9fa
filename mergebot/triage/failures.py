"""Judges one job that failed or was cancelled, by its log and trunk's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mergebot.core.decision import Evidence, JobVerdict, Verdict
from mergebot.core.model import Job
from mergebot.core.text import code, codes
from mergebot.triage import untested
from mergebot.triage.baselines import TrunkResult
from mergebot.triage.facts import Facts
from mergebot.triage.notices import Notice
from mergebot.triage.reading import Failure, Known, Reading

FLAKY_RETRIES = 2


def judge(verdict: JobVerdict, reading: Reading, known: Known, facts: Facts) -> JobVerdict:
    """`known` holds the failures of the baseline that no other shard or namesake has used up."""
    job = verdict.job
    if reading.infra and not reading.failures:
        return infra(verdict, f"failed for a reason outside the code: {code(reading.infra)}.", facts)
    verdict = replace(verdict, signatures=_signatures(reading.failures))
    if key := facts.strict_list(job):
        why = f"failed{_saying(job)}, and `{key}` lists it."
        return replace(verdict, verdict=Verdict.NEW, why=why, remedy="Get it to pass.")
    if not reading.failures and job.workflow is None:
        return _unknown(verdict, f"failed{_saying(job)}.", "Get it to pass: its page says more.")
    if not reading.failures:
        why = f"failed, and I cannot tell why: {code(reading.doubt or 'its log names no failure')}."
        if (log := facts.logs[job.id]) and log.is_missing:
            return _unknown(replace(verdict, lacks_log=True), why, "Re-run it.")
        return _unknown(verdict, why, "Re-run it, or teach me its failure lines with `checks.patterns`.")
    return _compare(verdict, reading, known, facts)


def infra(verdict: JobVerdict, why: str, facts: Facts) -> JobVerdict:
    return _with_retry(replace(verdict, verdict=Verdict.INFRA, why=why, remedy="Re-run it."), facts.checks.retries)


def _with_retry(verdict: JobVerdict, retries: int) -> JobVerdict:
    run = verdict.run
    # While a run is going it cannot be re-run, and just after a re-run it still shows the old jobs.
    if run.workflow and retries and (run.attempt <= retries or not run.is_over):
        return replace(verdict, remedy="A waiting merge re-runs it.", retry=True)
    return verdict


def _unknown(verdict: JobVerdict, why: str, remedy: str) -> JobVerdict:
    return replace(verdict, verdict=Verdict.UNKNOWN, why=why, remedy=remedy)


def _saying(job: Job) -> str:
    """Quotes a check from outside Actions, whose page may be closed to the reader."""
    return f", saying {code(job.output, 200)}" if job.workflow is None and job.output.strip() else ""


def _signatures(failures: Sequence[Failure]) -> tuple[str, ...]:
    return tuple(failure.signature for failure in failures)


def _evidence(result: TrunkResult | None, job: Job, facts: Facts, note: str = "") -> Iterator[Evidence]:
    for failed, reading in facts.on_trunk(result, job).items():
        assert result
        yield Evidence(f"trunk at `{result.sha[:7]}`{note}", failed.url, _signatures(reading.failures))


def _compare(verdict: JobVerdict, reading: Reading, known: Known, facts: Facts) -> JobVerdict:
    job = verdict.job
    comparison = known.take(reading)
    not_disabled, issues = _not_named(comparison.unexplained, facts.disabled)
    left, flakes = _not_flaky(not_disabled, job, facts)
    left, flaky_issues = _not_named(left, facts.flaky)
    shared = set(verdict.signatures) - set(_signatures(comparison.unexplained))
    tracked = [issue for issue, note in facts.breakages if note.has_any_of(shared)]
    evidence = (*_evidence(facts.baseline(job).result, job, facts), *tracked, *issues, *flakes, *flaky_issues)
    verdict = replace(verdict, unexplained=_signatures(left), evidence=evidence)
    if left:
        return _not_excused(verdict, reading, left, facts)
    if not_disabled:
        # A change can break a flaky test for good, and only a pass shows that it has not.
        why, remedy = "fails in a test that is flaky on trunk.", "Re-run it. If it keeps failing, this change broke it."
        flaky = replace(verdict, verdict=Verdict.FLAKY, why=why, remedy=remedy, unexplained=_signatures(not_disabled))
        return _with_retry(flaky, FLAKY_RETRIES)
    if comparison.doubt:
        why = f"fails as trunk does, but that may not be all: {code(comparison.doubt)}."
        return _unknown(verdict, why, "Read its log. Then re-run it, or rebase once trunk passes it.")
    if stop := _early_stop(verdict, reading, facts):
        how, prevention = stop
        if issues:
            why = f"failed in a disabled test and {how}, so it did not test all of this change."
            return replace(verdict, verdict=Verdict.UNTESTED, why=why, remedy="Re-run it.")
        why = f"fails as trunk does and {how}, so it did not test all of this change."
        return untested.by_trunk(verdict, why, prevention, [job], facts)
    if issues:
        why, excuse = "fails only in tests known to be flaky.", "A `DISABLED` issue names them."
        return replace(verdict, verdict=Verdict.FLAKY, why=why, excuse=excuse)
    return replace(verdict, verdict=Verdict.BROKEN_TRUNK, why="fails in the same way on trunk.")


def _early_stop(verdict: JobVerdict, reading: Reading, facts: Facts) -> tuple[str, str] | None:
    """Says how the job stopped before it had tested everything, and what would prevent that."""
    if reading.cut_short:
        how = f"was cut short by {reading.stopped_by}" if reading.stopped_by else "stopped there"
        return how, f"try {reading.keep_going}" if reading.keep_going else ""
    log = facts.logs[verdict.job.id]
    if log and (steps := untested.lost_steps(verdict.job, log.skipped_steps, facts.plan_of(verdict.run))):
        return f"then skipped {codes(steps, 3)}", "give later steps `if: ${{ !cancelled() }}`"
    return None


def _not_named(failures: Sequence[Failure], notices: Sequence[Notice]) -> tuple[list[Failure], list[Evidence]]:
    tests = [failure.test for failure in failures if failure.test]
    naming = {test: notice.evidence for notice in notices for test in notice.tests_among(tests)}
    return [failure for failure in failures if failure.test not in naming], list(dict.fromkeys(naming.values()))


def _not_flaky(failures: Sequence[Failure], job: Job, facts: Facts) -> tuple[list[Failure], list[Evidence]]:
    of_tests = {failure.signature for failure in failures if failure.test}
    flakes = [
        evidence
        for result in facts.baseline(job).flaky
        for evidence in _evidence(result, job, facts, ", where it then passed")
        if of_tests.intersection(evidence.signatures)
    ]
    flaky = of_tests & {signature for evidence in flakes for signature in evidence.signatures}
    return [failure for failure in failures if failure.signature not in flaky], flakes


def _not_excused(verdict: JobVerdict, reading: Reading, left: Sequence[Failure], facts: Facts) -> JobVerdict:
    job = verdict.job
    baseline = facts.baseline(job)
    failed = baseline.result.failed if baseline.result else []
    if baseline.running_on or any(facts.logs.get(other.id) is None for other in failed):
        why = "failed, and trunk's own run of it is still going."
        return replace(verdict, verdict=Verdict.PENDING, why=why, awaited_baseline=baseline.running_on)
    for other in facts.on_trunk(baseline.other_legs, job).values():
        comparison = Known([other]).take(reading)
        if not comparison.unexplained:
            why = "fails as another leg does on trunk, where fail-fast cancelled this one, so I cannot compare them."
            evidence = tuple(_evidence(baseline.other_legs, job, facts))
            verdict = replace(verdict, unexplained=(), evidence=evidence)
            judged = untested.by_trunk(verdict, why, untested.FAIL_FAST_OFF, [job], facts)
            return _unknown(verdict, why, "Read its log.") if comparison.doubt and judged.excused else judged
    if baseline.result is None:
        why = f"failed{_saying(job)}, and trunk has no result of that job to compare with."
        return _unknown(verdict, why, "Fix the failure, or run the job on pushes to trunk too.")
    if failed and not any(other.failures for other in facts.on_trunk(baseline.result, job).values()):
        why = f"failed{_saying(job)}, and so did trunk, but trunk's log is gone or names no failure."
        return _unknown(verdict, why, "Fix the failure, or rebase onto a newer trunk.")
    remedy = "Fix them and push."
    for notice in facts.disabled:
        if test := next((failure.test for failure in left if failure.test and notice.resembles(failure.test)), None):
            remedy += f" If #{notice.number} is about this test, title it {code(f'DISABLED {test}')}."
            break
    return replace(verdict, verdict=Verdict.NEW, why="has failures that trunk does not have.", remedy=remedy)
