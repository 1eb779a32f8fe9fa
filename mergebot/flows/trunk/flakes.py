"""Keeps one issue for each test that failed and then passed on one trunk commit."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from mergebot.core.breakage import FLAKY_LABEL, Flake, FlakyNote
from mergebot.core.model import State
from mergebot.core.record import Record
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evidence import trunk_results
from mergebot.flows.trunk import attempts, replies
from mergebot.flows.trunk.listing import Listing
from mergebot.flows.trunk.observe import Observation
from mergebot.flows.trunk.results import JobHistory
from mergebot.github import issues
from mergebot.github.issues import BotIssue
from mergebot.replies.body import body
from mergebot.triage.baselines import WholeJob, whole_jobs

log = logging.getLogger(__name__)
QUIET = timedelta(days=14)  # without a flake, after which an issue closes
_RERUN_WITHIN = timedelta(hours=6)  # a re-run that ended longer ago has been counted
_KEPT = 50  # flakes that an issue lists
_MOST_IN_A_JOB = 10  # more tests than that at once is an outage, and not so many flaky tests
_NEW_AT_ONCE = 5  # issues that one run opens
_COLOUR = "f9d0c4"


@dataclass(frozen=True)
class FlakyTest:
    note: FlakyNote
    issue_number: int | None = None
    issue_url: str | None = None


def read(ctx: Reader) -> list[FlakyTest]:
    """Lists the tests with an open issue, the flakiest first."""
    found = [FlakyTest(issue.record.flaky, issue.number, issue.url) for issue in open_issues(ctx) if issue.record.flaky]
    return sorted(found, key=lambda flaky: (-flaky.note.count, flaky.note.test))


def with_the_uncounted(ctx: Reader, observed: Observation) -> list[FlakyTest]:
    """Adds the tests that have flaked lately and have no issue, as none has with `on_break: ignore`."""
    tracked = read(ctx)
    new = {
        test: found for test, found in uncounted(ctx, observed).items() if all(it.note.test != test for it in tracked)
    }
    return tracked + [FlakyTest(FlakyNote(test=test, count=len(found), flakes=found)) for test, found in new.items()]


def open_issues(ctx: Reader) -> list[BotIssue]:
    return ctx.remember("flaky issues", lambda: issues.labelled(ctx.api, FLAKY_LABEL, is_open=True))


def uncounted(ctx: Reader, observed: Observation) -> dict[str, list[Flake]]:
    """Finds the recent flakes that no open issue lists, by test."""
    counted = {(flaky.note.test, flake.url) for flaky in read(ctx) for flake in flaky.note.flakes}
    found: dict[str, list[Flake]] = {}
    for history in observed.histories.read(_failed_and_repeated(ctx, observed.listing)):
        for test, flake in _flakes_in(history):
            if (test, flake.url) not in counted:
                found.setdefault(test, []).append(flake)
    return found


def _failed_and_repeated(ctx: Reader, listing: Listing) -> dict[WholeJob, list[str]]:
    """Gives the commits on which each job has failed, and has lately run more than once."""
    repeats = {}
    for sha, suites in listing.suites.items():
        for workflow_id in {suite.outline.workflow_id for suite in suites} - {None}:
            same = listing.on(sha, workflow_id)
            is_repeated = len(same) > 1 or same[0].may_be_a_retry
            if is_repeated and any(ctx.now() - suite.changed_at <= _RERUN_WITHIN for suite in same):
                repeats[sha, workflow_id] = same
    trunk_results.runs_of(ctx, [suite for same in repeats.values() for suite in same])  # in one batch
    commits: dict[WholeJob, list[str]] = {}
    for sha, workflow_id in repeats:
        runs = listing.runs(sha, workflow_id)
        for whole in dict.fromkeys(whole for run in runs for whole in whole_jobs(run).values()):
            ran = [job for run in runs for job in attempts.every_attempt(run, whole)]
            if len({job.name for job in ran}) < len(ran) and any(job.state is State.FAILED for job in ran):
                commits.setdefault(whole, []).append(sha)
    return commits


def _flakes_in(history: JobHistory) -> Iterator[tuple[str, Flake]]:
    for sha, results in history.results.items():
        for place, result in enumerate(results):
            later = results[place + 1 :]
            # It must have passed, and not only failed in other words.
            tests = {history.tests[it]: it for it in sorted(result.signatures) if it in history.tests}
            passed = {
                test: signature
                for test, signature in tests.items()
                if any(it.clears(signature) and test not in map(history.tests.get, it.signatures) for it in later)
            }
            for test, signature in passed.items() if len(passed) <= _MOST_IN_A_JOB else ():
                if result.finished_at:
                    yield test, Flake(sha=sha, job=history.job.name, url=result.urls[signature], at=result.finished_at)


def track(ctx: Writer, observed: Observation) -> None:
    new, known = uncounted(ctx, observed), _by_test(open_issues(ctx))
    for test, issue in known.items():
        note = issue.record.flaky
        if test not in new and note and all(ctx.now() - flake.at > QUIET for flake in note.flakes):
            issues.update(ctx.api, issue, issue.body, is_open=False)
    rewritten = {issue.title: issue for issue in open_issues(ctx) if not issue.record.flaky}
    known = {test: rewritten[title] for test in new if (title := replies.flaky_title(test)) in rewritten} | known
    if new.keys() - known.keys():
        known = _by_test(issues.labelled(ctx.api, FLAKY_LABEL, is_open=False)) | known
    without_an_issue = [test for test in new if test not in known]
    for test, flakes in new.items():
        if test not in without_an_issue[_NEW_AT_ONCE:]:
            _count(ctx, test, flakes, known.get(test))


def _by_test(found: Sequence[BotIssue]) -> dict[str, BotIssue]:
    return {issue.record.flaky.test: issue for issue in reversed(found) if issue.record.flaky}


def _count(ctx: Writer, test: str, flakes: Sequence[Flake], issue: BotIssue | None) -> None:
    before = (issue and issue.record.flaky) or FlakyNote(test=test, count=0, flakes=[])
    added = [flake for flake in flakes if all(flake.url != other.url for other in before.flakes)]
    if not added:  # a person has closed its issue since
        return
    every = sorted([*before.flakes, *added], key=lambda flake: flake.at)
    note = FlakyNote(test=test, count=before.count + len(added), flakes=every[-_KEPT:])
    record = Record(kind="flaky", flaky=note)
    text = body(replies.flaky_issue(note, QUIET, ctx.repo), record)
    log.info("%s is flaky", test)
    if issue:
        issues.update(ctx.api, issue, text, is_open=True)
    else:
        ctx.labels.ids([FLAKY_LABEL], {FLAKY_LABEL: _COLOUR})
        issues.create(ctx.api, replies.flaky_title(test), text, FLAKY_LABEL, record)
