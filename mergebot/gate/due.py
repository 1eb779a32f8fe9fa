"""CI that is due by the workflow files, and has not run."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from mergebot.core.decision import Blocker, Effect, JobVerdict, Kind, Verdict
from mergebot.core.model import EventKind, Job, State
from mergebot.core.runs import covers_workflow, listed, ran_elsewhere
from mergebot.core.stack import Change, ghstack_prefix
from mergebot.core.text import code, codes
from mergebot.gate import checks, registry, stale
from mergebot.gate.expected import ExpectedCi
from mergebot.gate.snapshot import Snapshot

_STARTING = timedelta(minutes=5)  # from a push until its CI should have shown up


def waiting_for(paths: list[str]) -> str:
    return f"Waiting for a run of {codes(paths, 5)}."


@registry.rule(unless_forced=True)
def nothing_is_absent(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    number, settings = change.pull.number, snapshot.settings.checks
    ci, worded = snapshot.ci[number], partial(_unless_early, change, snapshot)
    if absent := [workflow.path for workflow in ci.absent() if not covers_workflow(settings.unstable, workflow.name)]:
        remedy = f"If none is coming: {stale.how_to_test_again(change, snapshot)}"
        yield worded(Blocker(number, waiting_for(absent), remedy, "checks.ignored", Effect.WAIT))
    if ci.filtered_out():  # their jobs cannot report here: the next rule refuses that, unless a candidate runs them
        return
    needs_a_check = not absent and not ci.is_left_out_by_paths()
    lacking = checks.absent(number, snapshot.runs[number], snapshot.jobs_of(change), settings.required, needs_a_check)
    yield from map(worded, lacking)


def _unless_early(change: Change, snapshot: Snapshot, blocker: Blocker) -> Blocker:
    """Just after a push nothing is amiss, so there is nothing to remedy."""
    is_early = snapshot.now - _pushed_at(change, snapshot) < min(_STARTING, snapshot.settings.checks.patience)
    return replace(blocker, remedy="CI may still be starting.", setting=None) if is_early else blocker


def _pushed_at(change: Change, snapshot: Snapshot) -> datetime:
    """A guess, which is good enough to choose words by."""
    pull, started = change.pull, [run.created_at for run in snapshot.runs[change.pull.number] if run.created_at]
    made = [commit.committed_at for commit in change.commits if commit.committed_at <= snapshot.now]
    forced = [event.at for event in pull.events_of(EventKind.FORCE_PUSHED)]
    return max([pull.created_at, *forced, *([min(started)] if started else made)])


@registry.rule(unless_forced=True)
def filters_allow_its_base(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    pull = change.pull
    if snapshot.tests_candidate or not (paths := [each.path for each in snapshot.ci[pull.number].filtered_out()]):
        return
    add = "gh/**" if ghstack_prefix(pull) else "**"
    yield Blocker(
        pull.number,
        f"A branch filter keeps {codes(paths)} from running here, since it leaves out {code(pull.base_branch)}.",
        f"Let the filter match {code(add)}, or comment {code(f'@{snapshot.handle} merge -l')}.",
        "checks.ignored",
        cause=str(paths),
    )


@registry.rule(unless_forced=True)
def something_ran(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """A skipped job passes, but not if it would run now, nor if nothing else tested the change."""
    number, ci, jobs = change.pull.number, snapshot.ci[change.pull.number], snapshot.jobs_of(change)
    skipped = [each for each in jobs if each.job.state is State.SKIPPED and each.verdict is Verdict.PASSED]
    if not skipped or not all(run.is_over for run in snapshot.runs[number] if run.workflow):
        return
    remedy = stale.how_to_test_again(change, snapshot)
    skipped = [each for each in skipped if not ran_elsewhere(each.job, snapshot.runs[number])]
    missed = list(_skipped_for_what_has_changed(skipped, change, ci, remedy))
    if missed and not change.pull.is_draft:
        yield missed[0]
    elif not ci.absent() and not ci.filtered_out() and not _was_tested(jobs, skipped, ci, snapshot):
        reason = f"Every job was skipped ({codes((each.job.name for each in skipped), 3)}), so nothing tested it."
        yield Blocker(number, reason, remedy, kind=Kind.DRAFT if change.pull.is_draft else Kind.OTHER)


def draft_was_fully_tested(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    """For the published check. The gate refuses any draft, but a success would outlast the draft."""
    number = change.pull.number
    skipped = [
        each
        for each in snapshot.jobs_of(change)
        if each.job.state is State.SKIPPED and each.verdict is Verdict.PASSED
        if not ran_elsewhere(each.job, snapshot.runs[number])
    ]
    if change.pull.is_draft:
        for missed in _skipped_for_what_has_changed(skipped, change, snapshot.ci[number], ""):
            yield replace(missed, remedy="", effect=Effect.WAIT)


def _skipped_for_what_has_changed(
    skipped: list[JobVerdict], change: Change, ci: ExpectedCi, remedy: str
) -> Iterator[Blocker]:
    """Finds the jobs whose `if:` asks about something that will not be so when the change lands."""
    pull, now = change.pull, replace(ci.against_trunk, is_draft=False)
    readied, unlabelled = pull.events_of(EventKind.READY), pull.events_of(EventKind.UNLABELED)
    lost_labels = tuple(event.label for event in unlabelled if event.label)
    for how, then, ended_by, way_on in (
        ("while it was a draft", replace(now, is_draft=True), readied, remedy),
        ("for a label that it no longer has", replace(now, labels=pull.labels + lost_labels), unlabelled, remedy),
        ("by an `if:` on the base branch", replace(now, branch=pull.base_branch), None, "Let it run on any base."),
    ):
        names = []
        for result in skipped:
            would_run = ci.skips_only(result.run, result.job, then, now)
            started = result.run.created_at
            # Where another part of its condition may be the cause, it must be known that this part was one.
            was_so = ended_by is None or any(started and event.at > started for event in ended_by)
            if would_run or (would_run is None and was_so):
                names.append(result.job.name)
        if names:
            yield Blocker(pull.number, f"CI skipped {codes(names, 5)} {how}.", way_on, "checks.ignored")


def _was_tested(jobs: list[JobVerdict], skipped: list[JobVerdict], ci: ExpectedCi, snapshot: Snapshot) -> bool:
    settings = snapshot.settings.checks
    ran = [each.job for each in jobs if each.job.state is not State.SKIPPED and not listed(each.job, settings.cla)]
    if any(job.workflow or listed(job, settings.required) for job in ran):
        return True
    # An outside check may be the real CI or only a CLA's, so it will do only if Actions had nothing to run.
    if any(each.run.workflow and not ci.plan_of(each.run).is_ruled_out(each.job.short_name) for each in skipped):
        return False
    return bool(ran) or ci.is_left_out_by_paths()


@registry.rule(unless_forced=True)
def no_job_removed_since_approval(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    settings = snapshot.settings.checks
    removed = [
        f"{each.name}: {each.step}" if each.step else each.name
        for each in snapshot.ci[change.pull.number].removed
        if not listed(Job("", each.job, State.SKIPPED, each.workflow), [*settings.ignored, *settings.unstable])
    ]
    if removed:
        reason = f"It removed or switched off {codes(removed, 5)} after its last approval."
        yield Blocker(change.pull.number, reason, "Put that back, or get a new approval.")
