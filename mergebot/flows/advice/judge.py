"""Judges a pull request or one of GitHub's merge groups by what matters when the bot is not the one to land it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mergebot.core.config.settings import Queue
from mergebot.core.decision import Blocker, Decision, Effect, JobVerdict
from mergebot.core.model import EventKind, Pull, Run, State
from mergebot.core.published import MERGE_GROUPS
from mergebot.core.runs import covers_workflow, current, listed
from mergebot.core.stack import Change, Landing, Stack, is_ghstack
from mergebot.core.workflows import Occasion
from mergebot.flows.advice import replies
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import expected_ci
from mergebot.flows.evaluate.decide import decide, read_snapshot
from mergebot.flows.evidence import workflow_files
from mergebot.flows.evidence.gather import Subject, judge
from mergebot.flows.stacks.discover import discover
from mergebot.gate import basics, checks, due, owners, protection, stale
from mergebot.gate.registry import Check
from mergebot.git import history
from mergebot.github.checks import is_disabled

Findings = tuple[tuple[Blocker, ...], tuple[JobVerdict, ...]]
_GROUP = re.compile(rf"{MERGE_GROUPS}(?P<trunk>.+)/pr-(?P<number>\d{{1,9}})-[0-9a-f]+")
_ABOUT_CI: tuple[Check, ...] = (
    checks.checks_pass,
    checks.cla_signed,
    due.nothing_is_absent,
    due.filters_allow_its_base,
    due.something_ran,
    due.draft_was_fully_tested,
    due.no_job_removed_since_approval,
    stale.results_are_fresh,
)
_HELD_BY_GITHUB: tuple[Check, ...] = (
    basics.is_open,
    protection.reviewed,
    protection.required_checks,
    protection.up_to_date,
)


def ci_of(ctx: Reader, pull: Pull) -> Decision:
    """Decides by the pull request's own CI alone."""
    return _decide(ctx, pull, _ABOUT_CI)


def for_the_button(ctx: Reader, pull: Pull) -> Decision:
    """Decides by its CI, and by what GitHub itself asks of it."""
    if ctx.settings_error:
        return decide(ctx, pull, discover(ctx, pull), None)
    by_owners = () if ctx.own.is_shared else (owners.owners_approve,)  # a workflow's token sees no teams
    return _decide(ctx, pull, (*_HELD_BY_GITHUB, *by_owners, *_ABOUT_CI))


def _decide(ctx: Reader, pull: Pull, rules: Sequence[Check]) -> Decision:
    found = discover(ctx, pull)
    if isinstance(found, Landing):
        return decide(ctx, pull, found, None)
    if isinstance(found, Blocker):  # the bot could not land it, but GitHub may
        return _worded(ctx, Decision(pull, None, *_of_a_lone_head(ctx, pull)))
    snapshot = read_snapshot(ctx, found, None)
    # No candidate will make up for a missing result, and no request will re-run a job.
    settings = snapshot.settings.model_copy(update={"queue": Queue()})
    snapshot = replace(snapshot, settings=settings, jobs=_final(snapshot.jobs))
    blockers = tuple(blocker for rule in rules for blocker in rule(found.top, snapshot))
    return _worded(ctx, Decision(pull, found, blockers, snapshot.jobs))


def _worded(ctx: Reader, decision: Decision) -> Decision:
    return replies.without_commands(decision, ctx.handle) if ctx.settings.landing.method == "none" else decision


def _final(jobs: Sequence[JobVerdict]) -> tuple[JobVerdict, ...]:
    return tuple(replace(each, retry=False) for each in jobs)


def _of_a_lone_head(ctx: Reader, pull: Pull) -> Findings:
    # Its base may have fixed what the default branch still fails, so only the base's own failures are an excuse.
    trunk = ctx.overview.default_branch if is_ghstack(pull) else pull.base_branch
    start = history.merge_base(ctx.clone, pull.base, pull.head)
    occasion = Occasion(
        event="pull_request",
        branch=pull.base_branch,
        paths=tuple(edit.path for edit in history.edits(ctx.clone, start, pull.head)) if start else None,
        repository=str(ctx.repo),
        head_branch=pull.head_branch,
    )
    subject = _subject(ctx, pull.number, pull.head, trunk, occasion, expected_ci.runs_that_count(ctx, pull), ())
    if subject is None:
        return (replies.unrelated(trunk),), ()
    blockers, jobs = _findings(ctx, subject, pull.head, [*ctx.settings.checks.required, *ctx.settings.checks.cla])
    started = [run.created_at for run in subject.runs if run.event == "pull_request" and run.created_at]
    if any(at <= event.at for at in started for event in pull.events_of(EventKind.BASE_CHANGED)):
        blockers += (replies.ran_on_another_base(pull.number, pull.base_branch),)
    return blockers, jobs


def of_group(ctx: Reader, branch: str, sha: str) -> Decision | None:
    """Gives None for a branch that is no merge group, or one that has landed."""
    named, settings = _GROUP.fullmatch(branch), ctx.settings.checks
    [pull] = ctx.threads([int(named["number"])]) if named else [None]
    if named is None or not isinstance(pull, Pull):
        return None
    found = discover(ctx, pull)
    runs = [
        replace(run, jobs=tuple(job for job in run.jobs if not listed(job, settings.cla)))
        for run in current(ctx.runs([sha])[0], ctx.own)
    ]
    occasion = Occasion(event="merge_group", branch=named["trunk"], repository=str(ctx.repo), head_branch=branch)
    changes = found.changes if isinstance(found, Stack) else ()
    subject = _subject(ctx, pull.number, sha, named["trunk"], occasion, runs, changes)
    if subject is None or subject.merge_base == sha:
        return None
    # A workflow that does not run on merge groups had its say on the pull request, before that joined the queue.
    elsewhere = {workflow.path for workflow in subject.workflows if not occasion.starts(workflow)}
    on_pull = ctx.runs([pull.head])[0] if settings.required else ()
    here = [job for run in on_pull if run.path not in elsewhere for job in run.jobs]
    there = [job for run in on_pull if run.path in elsewhere for job in run.jobs]
    required = [
        glob
        for glob in settings.required
        if any(listed(job, [glob]) for job in here) or not any(listed(job, [glob]) for job in there)
    ]
    return _worded(ctx, Decision(pull, None, *_findings(ctx, subject, sha, required)))


def _subject(
    ctx: Reader, number: int, sha: str, trunk: str, occasion: Occasion, runs: Sequence[Run], changes: Sequence[Change]
) -> Subject | None:
    """Gives None if the commit shares no history with trunk."""
    if (tip := ctx.tip(trunk)) is None:
        return None
    ctx.clone.fetch([sha], trunk=tip)
    if (base := history.merge_base(ctx.clone, tip, sha)) is None:
        return None
    return Subject(
        pull=number,
        runs=runs,
        trunk=trunk,
        tip=tip,
        merge_base=base,
        changes=changes,
        workflows=workflow_files.at(ctx, tip),
        occasion=occasion,
    )


def _findings(ctx: Reader, subject: Subject, sha: str, required: Sequence[str]) -> Findings:
    number, runs, jobs = subject.pull, subject.runs, _final(list(judge(ctx, subject)))
    blockers = list(checks.results(number, runs, jobs, ctx.settings.checks))
    if absent := list(_absent(ctx, subject, sha)):
        blockers.append(Blocker(number, due.waiting_for(absent), effect=Effect.WAIT))
    blockers += checks.absent(number, runs, jobs, required, needs_a_check=not absent)
    if not blockers and all(each.job.state is State.SKIPPED for each in jobs):
        blockers.append(replies.all_skipped(number))
    return tuple(blockers), jobs


def _absent(ctx: Reader, subject: Subject, sha: str) -> Iterator[str]:
    """Lists the paths of the workflows that are due, by trunk's files and the commit's own, and have no run."""
    on_trunk, occasion, settings = subject.workflows, subject.occasion, ctx.settings.checks
    own = workflow_files.at(ctx, sha)
    ran = {run.path for run in subject.runs if run.event == occasion.event}
    for workflow in on_trunk:
        if workflow.path in ran or covers_workflow([*settings.ignored, *settings.unstable], workflow.name):
            continue
        edited = own.by_path.get(workflow.path)
        is_due = on_trunk.is_due(workflow, occasion) and edited and own.is_due(edited, occasion)
        if is_due and not is_disabled(ctx.api, workflow.path):
            yield workflow.path
