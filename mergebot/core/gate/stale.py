"""Results that were for other code than would land now."""

from collections.abc import Callable, Iterator
from datetime import datetime

from mergebot.core.decision import Blocker, JobVerdict, Verdict
from mergebot.core.gate import registry
from mergebot.core.model import Event, EventKind, State
from mergebot.core.runs import listed
from mergebot.core.snapshot import Snapshot
from mergebot.core.stack import Change, head_behind
from mergebot.core.text import code, codes


@registry.rule(unless_forced=True)
def results_are_fresh(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if snapshot.tests_candidate:  # whose results are for the very code that lands
        return
    number, trunk = change.pull.number, code(snapshot.stack.trunk)
    rebase, candidate = (code(f"@{snapshot.handle} merge {flag}") for flag in ("-r", "-l"))
    remedy = f"Comment {rebase} to rebase and test it again, or {candidate} to test a candidate."
    if change.merge_base == snapshot.stack.tip or change.pull.from_fork:  # where the bot would push nothing
        remedy = f"Push to it, which starts CI again, or comment {candidate} to test a candidate."

    def blocker(stale: list[JobVerdict], since: str, setting: str | None = None) -> Blocker:
        reason = f"{codes(dict.fromkeys(each.run.workflow or each.job.name for each in stale), 3)} ran {since}."
        return Blocker(number, reason, remedy, setting)

    ci = snapshot.ci[number]
    moved = max((event.at for event in new_bases(change) if not _left_a_landed_branch(event, snapshot)), default=None)
    # A push's run tests the head alone, whatever the base.
    if moved and (stale := _results(change, snapshot, lambda at, event: at <= moved and event != "push")):
        yield blocker(stale, f"before it got {code(change.pull.base_branch)} as its base")
        return
    reverts = {landing.pull: landing.revert.committed_at for landing in change.reverted_below if landing.revert}
    if reverts:
        last = max(reverts, key=reverts.__getitem__)
        merges = "pull_request" if change.pull.base_branch == snapshot.stack.trunk else "no event"
        if stale := _results(
            change, snapshot, lambda at, event: at <= reverts[last] or (ci.lacks_revert and event != merges)
        ):
            yield blocker(stale, f"on top of #{last}, which has been reverted since")
            return
    if stale := [each for each in old_results(change, snapshot) if _is_before(each, ci.trunk_moved_at)]:
        yield blocker(stale, f"over {snapshot.settings.checks.max_age} ago, and {trunk} has moved", "checks.max_age")


def new_bases(change: Change) -> list[Event]:
    return change.pull.events_of(EventKind.BASE_CHANGED, EventKind.BASE_FOLLOWED)


def _left_a_landed_branch(event: Event, snapshot: Snapshot) -> bool:
    """Whether the base moved to trunk from the branch of a pull request that trunk now holds."""
    return event.new_base == snapshot.stack.trunk and head_behind(event.old_base or "") in snapshot.landed_branches


def old_results(change: Change, snapshot: Snapshot) -> list[JobVerdict]:
    limit = snapshot.now - snapshot.settings.checks.shelf_life
    return _results(change, snapshot, lambda at, event: at < limit)


def _is_before(result: JobVerdict, moment: datetime | None) -> bool:
    at = _tested_at(result)
    return at is not None and moment is not None and at < moment


def _results(change: Change, snapshot: Snapshot, is_stale: Callable[[datetime, str | None], bool]) -> list[JobVerdict]:
    """Lists the results that a merge would rest on, and that are stale by their time and their run's event."""
    return [
        result
        for result in snapshot.jobs_of(change)
        if result.verdict is not Verdict.UNSTABLE
        and result.job.state is not State.SKIPPED
        and not listed(result.job, snapshot.settings.checks.cla)
        and (at := _tested_at(result))
        and is_stale(at, result.run.event)
    ]


def _tested_at(result: JobVerdict) -> datetime | None:
    """A re-run in Actions tests the very merge that the first attempt did, so it makes nothing fresh."""
    return result.run.created_at if result.run.workflow else result.job.started_at or result.run.created_at
