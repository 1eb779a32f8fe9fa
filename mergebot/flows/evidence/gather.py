"""Gathers what triage needs from GitHub. While nothing has failed, that is nothing."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mergebot.core.decision import JobVerdict
from mergebot.core.model import Job, Role, Run, State
from mergebot.core.request import Request
from mergebot.core.runs import current
from mergebot.core.stack import Change
from mergebot.core.workflows import Occasion, WorkflowPlan, Workflows
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs, trunk_search, workflow_files
from mergebot.flows.evidence.trunk_search import TrunkSearch
from mergebot.git import history
from mergebot.github import activity
from mergebot.triage import summaries, verdicts
from mergebot.triage.baselines import TRUNK_EVENTS, Baseline, whole_jobs
from mergebot.triage.facts import Facts, JobLog
from mergebot.triage.notices import Notice
from mergebot.triage.reading import Reading

MAX_LOGS = 256  # per pull request; as many as one matrix can have legs


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A pull request's head, or a candidate."""

    pull: int
    runs: Sequence[Run]
    trunk: str
    tip: str
    merge_base: str
    changes: Sequence[Change]  # all that it holds beyond trunk
    workflows: Workflows  # trunk's
    occasion: Occasion
    against_trunk_since: datetime | None = None  # from when its `pull_request` runs test a merge with trunk's tip

    def plan_of(self, run: Run) -> WorkflowPlan:
        return self.workflows.plan(run.path, self.occasion.seen_by(run.event))


def judge(ctx: Reader, subject: Subject, request: Request | None = None) -> Iterator[JobVerdict]:
    checks = ctx.settings.checks
    troubled = [
        job
        for run in subject.runs
        for job in run.jobs
        if job.state not in (State.PASSED, State.SKIPPED) and not verdicts.left_out(job, subject.plan_of(run), checks)
    ]
    ended = [job for state in (State.FAILED, State.CANCELLED) for job in troubled if job.state is state]
    found = job_logs.read(ctx, ended[:MAX_LOGS])
    found |= {job.id: JobLog(Reading(doubt=f"more than {MAX_LOGS} jobs failed")) for job in ended[MAX_LOGS:]}
    subject = replace(subject, runs=[_with_time_outs(run, found) for run in subject.runs])
    tests_failed = any(failure.test for log in found.values() if log for failure in log.reading.failures)
    facts = Facts(
        checks=checks,
        handle=ctx.handle,
        plan_of=subject.plan_of,
        logs=found,
        disabled=_disabled(ctx, subject) if tests_failed else (),
        unstable=_issues(ctx, "UNSTABLE", "unstable") if troubled else (),
        waives=functools.partial(request.waives, subject.pull) if request else lambda job: False,
    )
    for run in subject.runs:
        yield from verdicts.judge(subject.pull, [run], _with_baselines(ctx, subject, run, facts))


def replay(ctx: Reader, sha: str) -> list[JobVerdict]:
    """Gives the verdicts that an unrelated change would get if its CI ended just as this trunk commit's did."""
    trunk = ctx.overview.default_branch
    ctx.clone.fetch([sha])
    subject = Subject(
        pull=0,
        runs=current((run for run in ctx.runs([sha], retried=True)[0] if run.event in TRUNK_EVENTS), ctx.own),
        trunk=trunk,
        tip=sha,
        merge_base=sha,
        changes=(),
        workflows=workflow_files.at(ctx, sha),
        occasion=Occasion(event="push", branch=trunk, repository=str(ctx.repo), default_branch=trunk),
    )
    return list(judge(ctx, subject))


def _with_time_outs(run: Run, found: dict[str, JobLog | None]) -> Run:
    """GitHub shows a job that ran past `timeout-minutes` as cancelled, but it has failed."""
    late = {job.id for job in run.jobs if (log := found.get(job.id)) and log.reading.timed_out}
    return replace(run, jobs=tuple(replace(job, state=State.FAILED) if job.id in late else job for job in run.jobs))


def _with_baselines(ctx: Reader, subject: Subject, run: Run, facts: Facts) -> Facts:
    """Adds trunk's side for those jobs of the run that have something to compare."""
    readings = {
        job: log.reading
        for job in run.jobs
        if (log := facts.logs.get(job.id)) and _has_something_to_compare(job, log.reading, subject.plan_of(run))
    }
    if not readings:
        return facts
    wholes = whole_jobs(run)
    held = _held(ctx, subject, run)
    search = ctx.remember(
        ("trunk search", held, subject.tip, *(landing for change in subject.changes for landing in change.reverted)),
        lambda: TrunkSearch(ctx, held, subject.tip, subject.changes),
    )
    search.preload([wholes[job.id] for job in readings])
    found = {
        job.id: search.baseline(job, wholes[job.id], subject.plan_of(run), reading.timed_out)
        for job, reading in readings.items()
    }
    # The shards of a job share their baseline, so they must be narrowed alike.
    wanting = {wholes[job.id] for job, reading in readings.items() if reading.wants_passing}
    passes = {whole: job for whole in wanting if (job := search.last_pass(whole))}
    passing = job_logs.passing(ctx, passes.values())
    return replace(
        facts,
        logs={**facts.logs, **job_logs.read(ctx, (job for baseline in found.values() for job in _cited(baseline)))},
        baselines=found,
        passing={id_: passing[job.id] for id_ in found if (job := passes.get(wholes[id_])) and job.id in passing},
    )


def _has_something_to_compare(job: Job, reading: Reading, plan: WorkflowPlan) -> bool:
    if reading.failures:
        return True
    return job.state is State.FAILED and reading.wants_passing and not summaries.only_sums_up(job, plan)


def _cited(baseline: Baseline) -> Iterator[Job]:
    for result in (baseline.result, baseline.other_legs, baseline.newest, *baseline.flaky):
        yield from result.failed if result else ()


def _held(ctx: Reader, subject: Subject, run: Run) -> str:
    """Gives the trunk commit that the run tested the change with."""
    since, base = subject.against_trunk_since, subject.merge_base
    if run.event != "pull_request" or since is None or run.created_at is None or base == subject.tip:
        return base
    tip = trunk_search.tip_at(ctx, subject.trunk, subject.tip, run.created_at) if run.created_at >= since else None
    on_trunk = tip and history.contains(ctx.clone, subject.tip, tip) and history.contains(ctx.clone, tip, base)
    return tip if tip and on_trunk else base


def _disabled(ctx: Reader, subject: Subject) -> list[Notice]:
    fixed = {number for change in subject.changes for number in _claims_to_fix(change)}
    return [notice for notice in _issues(ctx, "DISABLED", "skipped") if notice.number not in fixed]


def _issues(ctx: Reader, word: str, label: str) -> list[Notice]:
    def read() -> list[Notice]:
        issues = [issue for issue in activity.labelled_issues(ctx.api, [label]) if issue.title.startswith(f"{word} ")]
        ctx.roles(issue.author for issue in issues)
        by_writers = [issue for issue in issues if ctx.role(issue.author) >= Role.WRITE]
        return [Notice(issue.number, issue.url, issue.title.removeprefix(word).strip()) for issue in by_writers]

    return ctx.remember(word, read)


def _claims_to_fix(change: Change) -> Iterator[int]:
    """From the text: GitHub links closing keywords only where the base is the default branch."""
    texts = [change.pull.title, change.pull.body, *(commit.message for commit in change.commits)]
    claim = (
        r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s{1,9}(?:[\w./-]{0,140}#|https?://\S{1,200}/issues/)(\d{1,9})"
    )
    return (int(number) for text in texts for number in re.findall(claim, text, re.I))
