"""Results that were for other code than would land now."""

from collections.abc import Callable, Iterator
from datetime import datetime

from mergebot.core.decision import Blocker, JobVerdict, Verdict
from mergebot.core.model import Event, EventKind, Job, Run, State
from mergebot.core.runs import listed
from mergebot.core.stack import Change, head_behind
from mergebot.core.text import code, codes
from mergebot.gate import candidate, registry
from mergebot.gate.snapshot import Snapshot


@registry.rule(unless_forced=True)
def results_are_fresh(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    number, trunk = change.pull.number, code(snapshot.stack.trunk)
    remedy = how_to_test_again(change, snapshot)
    if not snapshot.tests_candidate:
        remedy += f" Or test a candidate: {code(f'@{snapshot.handle} merge -l')}."

    def blocker(stale: list[JobVerdict], since: str, setting: str | None = None) -> Blocker:
        reason = f"{codes(dict.fromkeys(each.run.workflow or each.job.name for each in stale), 3)} ran {since}."
        return Blocker(number, reason, remedy, setting)

    ci = snapshot.ci[number]
    moved = max((event.at for event in new_bases(change) if not _left_a_landed_branch(event, snapshot)), default=None)
    if moved and (stale := _results(change, snapshot, lambda at, run: at <= moved)):
        yield blocker(stale, f"before it got {code(change.pull.base_branch)} as its base")
        return
    reverts = {landing.pull: landing.revert.committed_at for landing in change.reverted_below if landing.revert}
    if reverts:
        last = max(reverts, key=reverts.__getitem__)

        def held_it(at: datetime, run: Run) -> bool:
            merged_with_trunk = run.event == "pull_request" and change.pull.base_branch == snapshot.stack.trunk
            return at <= reverts[last] or (ci.lacks_revert and not merged_with_trunk)

        if stale := _results(change, snapshot, held_it):
            yield blocker(stale, f"on top of #{last}, which has been reverted since")
            return
    limit = ci.trunk_moved_at and min(ci.trunk_moved_at, snapshot.now - snapshot.settings.checks.shelf_life)
    if limit and (stale := _results(change, snapshot, lambda at, run: at < limit)):
        yield blocker(stale, f"over {snapshot.settings.checks.max_age} ago, and {trunk} has moved", "checks.max_age")


def how_to_test_again(change: Change, snapshot: Snapshot) -> str:
    if change.merge_base == snapshot.stack.tip or change.pull.from_fork:  # where the bot would push nothing
        return "Push to it, which starts CI again."
    return f"Comment {code(f'@{snapshot.handle} merge -r')}, which rebases it and starts CI again."


def new_bases(change: Change) -> list[Event]:
    return change.pull.events_of(EventKind.BASE_CHANGED, EventKind.BASE_FOLLOWED)


def _left_a_landed_branch(event: Event, snapshot: Snapshot) -> bool:
    """Whether the base moved to trunk from the branch of a pull request that trunk now holds."""
    return event.new_base == snapshot.stack.trunk and head_behind(event.old_base or "") in snapshot.landed_branches


def is_old(run: Run, job: Job, snapshot: Snapshot) -> bool:
    at = _tested_at(run, job)
    return at is not None and snapshot.now - at > snapshot.settings.checks.shelf_life


def _results(change: Change, snapshot: Snapshot, is_stale: Callable[[datetime, Run], bool]) -> list[JobVerdict]:
    """Lists the results that a merge would rest on, and that are stale by their time and their run."""
    stale = [
        result
        for result in snapshot.jobs_of(change)
        if result.verdict is not Verdict.UNSTABLE
        and result.job.state is not State.SKIPPED
        and not listed(result.job, snapshot.settings.checks.cla)
        and (at := _tested_at(result.run, result.job))
        and is_stale(at, result.run)
    ]
    return candidate.not_repeated(stale, change, snapshot) if stale and snapshot.tests_candidate else stale


def _tested_at(run: Run, job: Job) -> datetime | None:
    """A re-run in Actions tests the very merge that the first attempt did, so it makes nothing fresh."""
    return run.created_at if run.workflow else job.started_at or run.created_at
