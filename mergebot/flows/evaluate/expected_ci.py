"""Reads which of a head's runs are this pull request's, and what CI owes it."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from mergebot.core.model import EventKind, Pull, Run, State
from mergebot.core.runs import covers_workflow, current
from mergebot.core.stack import Change, Stack, head_behind
from mergebot.core.workflows import FOLDER, Occasion
from mergebot.core.workflows.removals import Removal, removals
from mergebot.flows.context import Reader
from mergebot.flows.evidence import job_logs, trunk_search, workflow_files
from mergebot.flows.stacks import push_history
from mergebot.gate import approvals, stale
from mergebot.gate.expected import ExpectedCi
from mergebot.gate.snapshot import Snapshot
from mergebot.git import history, ledger
from mergebot.git.clone import Missing
from mergebot.github import branches, checks


def runs_that_count(ctx: Reader, pull: Pull) -> tuple[Run, ...]:
    """Gives the newest run of each workflow, and those older ones that a newer one does not make up for."""
    counted = _own_runs(ctx, pull)
    return (*_timed_out_beside(ctx, ctx.runs([pull.head])[0], counted), *counted)


def _timed_out_beside(ctx: Reader, every: Sequence[Run], counted: Sequence[Run]) -> Iterator[Run]:
    """Lists the runs that seem to have given way to one for the other event, but in fact ran out of time."""
    events = {(run.workflow_id, run.event) for run in counted}
    newest = {(run.workflow_id, run.event): run for run in sorted(every, key=lambda run: run.id)}
    for key, run in newest.items():
        if key not in events and run.state is State.CANCELLED and run.workflow and not ctx.own.made(run):
            found = job_logs.read(ctx, (job for job in run.jobs if job.state is State.CANCELLED))
            if late := tuple(job for job in run.jobs if (log := found.get(job.id)) and log.reading.timed_out):
                yield replace(run, jobs=late)


def _own_runs(ctx: Reader, pull: Pull) -> tuple[Run, ...]:
    """Gives the newest run of each workflow, and any older one that may be this pull request's newest.

    Two pull requests with one head share its runs, and GitHub does not say which run was for which.
    """
    [every] = ctx.runs([pull.head])
    newest = current(every, ctx.own)
    for_pulls = [run for run in every if run.event == "pull_request" and not ctx.own.made(run)]
    counted = {run.id for run in newest}
    hidden = [run for run in for_pulls if run.id not in counted and run.state in (State.FAILED, State.PENDING)]
    early = [run for run in for_pulls if run.created_at and run.created_at < pull.created_at]
    if not hidden and not early:
        return newest
    rivals = ctx.remember(("rivals", pull.number, pull.head), lambda: checks.rivals_for_head(ctx.api, pull))
    if not rivals:
        return newest
    newest = current((run for run in every if run not in early), ctx.own)
    unsure = {
        run.workflow_id
        for run in newest
        if run.event == "pull_request" and any(rival.was_open_at(run.created_at) for rival in rivals)
    }
    return (*(run for run in hidden if run not in early and run.workflow_id in unsure), *newest)


def occasion_of(ctx: Reader, change: Change) -> Occasion:
    pull = change.pull
    return Occasion(
        event="pull_request",
        branch=pull.base_branch,
        paths=change.paths,
        repository=str(ctx.repo),
        default_branch=ctx.overview.default_branch,
        head_branch=pull.head_branch,
        head_repository=(pull.head_repo or "") if pull.from_fork else str(ctx.repo),
        author=pull.author,
        title=pull.title,
        labels=pull.labels,
        is_draft=pull.is_draft,
    )


def read(ctx: Reader, stack: Stack, snapshot: Snapshot) -> dict[int, ExpectedCi]:
    """Works out what each pull request of the stack is owed."""
    on_trunk = at_head = workflow_files.at(ctx, stack.tip)
    ignored = ctx.settings.checks.ignored
    set_aside = frozenset(workflow.path for workflow in on_trunk if covers_workflow(ignored, workflow.name))
    found = {}
    for change in stack.changes:
        at_head = workflow_files.with_files_of(ctx, at_head, change.head, change.paths)
        ci = ExpectedCi(
            occasion=occasion_of(ctx, change),
            trunk=stack.trunk,
            on_trunk=on_trunk,
            at_head=at_head,
            runs=_with_cancelled(ctx, change.pull, snapshot.runs[change.pull.number]),
            set_aside=set_aside,
            was_pushed_to=_was_pushed_to(ctx, change.pull),
            trunk_moved_at=_trunk_moved_at(ctx, change, snapshot),
            lacks_revert=_lacks_revert(ctx, change),
        )
        disabled = {workflow.path for workflow in ci.filtered_out() if _is_disabled(ctx, workflow.path)}
        # Each costs a request, and the first that is not disabled makes the merge wait anyway.
        disabled.update(itertools.takewhile(partial(_is_disabled, ctx), (workflow.path for workflow in ci.absent())))
        ci = replace(ci, set_aside=set_aside | disabled)
        found[change.pull.number] = replace(ci, removed=_removed_since_approval(ctx, change, ci, snapshot))
    return found


def landed_bases(ctx: Reader, stack: Stack) -> frozenset[str]:
    """Gives those former bases of the stack whose newest pull request is on trunk, and has not been reverted."""
    moves = [event for change in stack.changes for event in stale.new_bases(change)]
    names = {head_behind(event.old_base) for event in moves if event.old_base and event.new_base == stack.trunk}
    return frozenset(name for name in names if not ctx.is_trunk(name) and _has_landed(ctx, name, stack.tip))


def _has_landed(ctx: Reader, branch: str, tip: str) -> bool:
    links = ctx.remember(("pulls from", branch), lambda: branches.pulls_from(ctx.api, branch))
    pulls = [ctx.pull(link.number) for link in links[-1:]]
    return any(map(ledger.standing, ctx.landed_on(tip, pulls).values()))


def _with_cancelled(ctx: Reader, pull: Pull, counted: Sequence[Run]) -> list[Run]:
    """Gives the runs that count, and those that gave way to one of them."""
    paths = {run.path for run in counted}
    gave_way = [run for run in ctx.runs([pull.head])[0] if run.state is State.CANCELLED and run.path in paths]
    return [*counted, *gave_way]


def _was_pushed_to(ctx: Reader, pull: Pull) -> bool:
    made_since = history.commit(ctx.clone, pull.head).committed_at > pull.created_at
    return made_since or bool(pull.events_of(EventKind.FORCE_PUSHED))


def _is_disabled(ctx: Reader, path: str) -> bool:
    return ctx.remember(("disabled", path), lambda: checks.is_disabled(ctx.api, path))


def _trunk_moved_at(ctx: Reader, change: Change, snapshot: Snapshot) -> datetime | None:
    stack = snapshot.stack
    old = any(stale.is_old(each.run, each.job, snapshot) for each in snapshot.jobs_of(change))
    if change.merge_base == stack.tip or not old:
        return None
    return trunk_search.arrival_of(ctx, stack.trunk, stack.tip)


def _lacks_revert(ctx: Reader, change: Change) -> bool:
    return any(
        history.contains(ctx.clone, change.merge_base, landing.commit.sha)
        and not history.contains(ctx.clone, change.merge_base, landing.revert.sha)
        for landing in change.reverted_below
        if landing.revert
    )


def _removed_since_approval(ctx: Reader, change: Change, ci: ExpectedCi, snapshot: Snapshot) -> tuple[Removal, ...]:
    edited = [path for path in change.paths if path.startswith(f"{FOLDER}/")]
    given = [
        review for review in approvals.valid(change, snapshot) if approvals.has_a_say(review.author, change, snapshot)
    ]
    if not edited or not given:
        return ()
    pull = change.pull
    approved = push_history.reviewed_head(ctx, pull, max(given, key=lambda review: (review.at, review.id)))
    if approved == pull.head:
        return ()

    def lost_between(before: str, after: str) -> set[Removal]:
        was, now = (workflow_files.with_files_of(ctx, ci.on_trunk, sha, edited) for sha in (before, after))
        return removals(was, now, [ci.against_trunk, *ci.occasions])

    lost = lost_between(change.base, change.head)  # all that it removes, unless the approved head shows otherwise
    with contextlib.suppress(Missing):
        ctx.clone.fetch(filter(None, [approved]))
        if approved and (old_base := history.merge_base(ctx.clone, pull.base, approved)):
            # What a rebase brought from trunk is not its own doing.
            lost = lost_between(approved, change.head) - lost_between(old_base, change.base)
    return tuple(sorted(lost, key=str))
