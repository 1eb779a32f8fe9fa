"""Gathers what triage needs from GitHub. While nothing has failed, that is nothing."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mergebot.core.breakage import BROKEN_LABEL, FLAKY_LABEL, BreakageNote
from mergebot.core.decision import Evidence, JobVerdict, Verdict
from mergebot.core.model import Job, Role, Run, State, is_bot
from mergebot.core.request import Request
from mergebot.core.runs import current
from mergebot.core.stack import Change
from mergebot.core.wake import DISABLED_LABEL, UNSTABLE_LABEL
from mergebot.core.workflows import Occasion, WorkflowPlan, Workflows
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs, trunk_search, workflow_files
from mergebot.flows.evidence.trunk_search import TrunkCommits, TrunkSearch
from mergebot.git import history
from mergebot.github import activity, issues
from mergebot.github.issues import BotIssue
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


def read_ahead(ctx: Reader, subjects: Sequence[Subject]) -> None:
    """Reads the logs of all their failed jobs side by side, and in one request what else judging them needs."""
    ended = [_ended(ctx, subject)[:MAX_LOGS] for subject in subjects]
    if jobs := [job for of_one in ended for job in of_one]:
        baselines = [sha for pair in zip(subjects, ended, strict=True) for sha in _likely_baselines(ctx, *pair)]
        ctx.read_ahead(
            lambda: job_logs.read_details(ctx, jobs),
            lambda: _issues(ctx, "DISABLED", DISABLED_LABEL),
            lambda: unstable(ctx),
            lambda: flaky(ctx),
            lambda: _breakages(ctx),
            lambda: ctx.suites(baselines),
        )
        job_logs.read(ctx, jobs)


def _troubled(ctx: Reader, subject: Subject) -> list[Job]:
    return [
        job
        for run in subject.runs
        for job in run.jobs
        if job.state not in (State.PASSED, State.SKIPPED)
        and not verdicts.left_out(job, subject.plan_of(run), ctx.settings.checks)
    ]


def _ended(ctx: Reader, subject: Subject) -> list[Job]:
    troubled = _troubled(ctx, subject)
    return [job for state in (State.FAILED, State.CANCELLED) for job in troubled if job.state is state]


def judge(ctx: Reader, subject: Subject, request: Request | None = None) -> Iterator[JobVerdict]:
    read_ahead(ctx, [subject])
    checks, troubled, ended = ctx.settings.checks, _troubled(ctx, subject), _ended(ctx, subject)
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
        flaky=flaky(ctx) if tests_failed else (),
        breakages=_breakages(ctx) if ended else (),
        unstable=unstable(ctx) if troubled else (),
        waives=functools.partial(request.waives, subject.pull) if request else lambda job: False,
    )
    comparisons = [_Comparison(ctx, subject, run, facts) for run in subject.runs]
    trunk_search.read_ahead(ctx, [(each.search, each.wholes) for each in comparisons if each.readings])
    for comparison in comparisons:
        yield from comparison.verdicts()


def _likely_baselines(ctx: Reader, subject: Subject, ended: Sequence[Job]) -> list[str]:
    failed = {job.id for job in ended if job.state is State.FAILED}
    runs = [run for run in subject.runs if any(job.id in failed for job in run.jobs)]
    return [sha for run in runs for sha in _commits_for(ctx, subject, run).always_listed]


def replay(ctx: Reader, sha: str) -> list[JobVerdict]:
    """Gives the verdicts that an unrelated change would get if its CI ended just as this trunk commit's did."""
    trunk = ctx.overview.default_branch
    ctx.clone.fetch([sha])
    subject = Subject(
        pull=0,
        runs=current((run for run in ctx.runs([sha])[0] if run.event in TRUNK_EVENTS), ctx.own),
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


class _Comparison:
    """One run beside trunk."""

    def __init__(self, ctx: Reader, subject: Subject, run: Run, facts: Facts) -> None:
        self._ctx, self._subject, self._run, self._facts = ctx, subject, run, facts
        self._plan = subject.plan_of(run)
        self.readings = {
            job: log.reading
            for job in run.jobs
            if (log := facts.logs.get(job.id)) and _has_something_to_compare(job, log.reading, self._plan)
        }
        self._whole_of = whole_jobs(run) if self.readings else {}
        self.wholes = [self._whole_of[job.id] for job in self.readings]

    @functools.cached_property
    def search(self) -> TrunkSearch:
        return trunk_search.search_for(self._ctx, _commits_for(self._ctx, self._subject, self._run), self._run)

    def verdicts(self) -> list[JobVerdict]:
        """Trunk's later results are many to read, so they are added only where they can change a verdict's words."""
        baselines = {
            job.id: self.search.baseline(job, self._whole_of[job.id], self._plan, reading.timed_out)
            for job, reading in self.readings.items()
        }
        if not self._ctx.settings.checks.excuse_untested:
            found = self._judge(baselines)
            if all(each.verdict is not Verdict.UNTESTED for each in found):
                return found
        return self._judge(
            {id_: self.search.with_later_results(each, self._whole_of[id_]) for id_, each in baselines.items()}
        )

    def _judge(self, baselines: Mapping[str, Baseline]) -> list[JobVerdict]:
        # The shards of a job share their baseline, so they must be narrowed alike.
        wanting = {self._whole_of[job.id] for job, reading in self.readings.items() if reading.wants_passing}
        passes = {whole: job for whole in wanting if (job := self.search.last_pass(whole))}
        logs = job_logs.passing(self._ctx, passes.values())
        passing = {whole: logs[job.id] for whole, job in passes.items() if job.id in logs}
        cited = job_logs.read(self._ctx, (job for baseline in baselines.values() for job in _cited(baseline)))
        facts = replace(
            self._facts,
            logs={**self._facts.logs, **cited},
            baselines=baselines,
            passing={id_: passing[self._whole_of[id_]] for id_ in baselines if self._whole_of[id_] in passing},
        )
        return list(verdicts.judge(self._subject.pull, [self._run], facts))


def _commits_for(ctx: Reader, subject: Subject, run: Run) -> TrunkCommits:
    key = ("held", subject.merge_base, subject.tip, subject.against_trunk_since, run.event, run.created_at)
    held = ctx.remember(key, lambda: _held(ctx, subject, run))
    return trunk_search.commits_around(ctx, held, subject.tip, subject.changes)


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


def unstable(ctx: Reader) -> list[Notice]:
    return _issues(ctx, "UNSTABLE", UNSTABLE_LABEL)


def flaky(ctx: Reader) -> list[Notice]:
    """They are the bot's own as a rule. They excuse nothing, and only earn a job its re-runs."""
    return _issues(ctx, "FLAKY", FLAKY_LABEL, by_the_bot_too=True)


def open_breakages(ctx: Reader) -> list[BotIssue]:
    return ctx.remember("open breakages", lambda: issues.labelled(ctx.api, BROKEN_LABEL, is_open=True))


def _breakages(ctx: Reader) -> list[tuple[Evidence, BreakageNote]]:
    known = open_breakages(ctx) if ctx.settings.trunk.on_break != "ignore" else []
    return [(Evidence(f"issue {it.number}", it.url), it.record.breakage) for it in known if it.record.breakage]


def _disabled(ctx: Reader, subject: Subject) -> list[Notice]:
    fixed = {number for change in subject.changes for number in _claims_to_fix(change)}
    return [notice for notice in _issues(ctx, "DISABLED", DISABLED_LABEL) if notice.number not in fixed]


def _issues(ctx: Reader, word: str, label: str, by_the_bot_too: bool = False) -> list[Notice]:
    def counts(author: str) -> bool:
        is_the_bot = is_bot(author) if ctx.api.observer else author == ctx.me
        return (by_the_bot_too and is_the_bot) or ctx.role(author) >= Role.WRITE

    def read() -> list[Notice]:
        labelled = ctx.remember(("issues", label), lambda: activity.labelled_issues(ctx.api, label))
        titled = [issue for issue in labelled if issue.title.startswith(f"{word} ")]
        ctx.roles(issue.author for issue in titled)
        found = [issue for issue in titled if counts(issue.author)]
        return [Notice(issue.number, issue.url, issue.title.removeprefix(word).strip()) for issue in found]

    return ctx.remember(word, read)


def _claims_to_fix(change: Change) -> Iterator[int]:
    """From the text: GitHub links closing keywords only where the base is the default branch."""
    texts = [change.pull.title, change.pull.body, *(commit.message for commit in change.commits)]
    claim = (
        r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s{1,9}(?:[\w./-]{0,140}#|https?://\S{1,200}/issues/)(\d{1,9})"
    )
    return (int(number) for text in texts for number in re.findall(claim, text, re.I))
