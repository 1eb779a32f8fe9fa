"""Carries out the planner's steps. Each is worked out afresh from GitHub, so a run may be killed anywhere."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from mergebot.core import record
from mergebot.core.breakage import BROKEN_LABEL, BreakageNote, Finding, signature_mark
from mergebot.core.model import State
from mergebot.core.record import Record
from mergebot.errors import ApiRefused
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evidence import gather, trunk_results
from mergebot.flows.trunk import attempts, culprits, flakes, health, plan, probes, replies
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.listing import FIRST_LISTED
from mergebot.flows.trunk.observe import Observation
from mergebot.flows.trunk.plan import Plan, Probe, Rerun
from mergebot.flows.trunk.results import Again, JobHistory, ResultState, TrunkHistory
from mergebot.flows.trunk.shown import Broken
from mergebot.git import push
from mergebot.github import checks, issues
from mergebot.github.issues import BotIssue
from mergebot.replies.body import body
from mergebot.triage.baselines import WholeJob

log = logging.getLogger(__name__)
_JUST_NOW = timedelta(minutes=2)  # a dropped run's successor starts within about that
_MOST_OPEN = 20  # issues of breakages
_MOST_MARKS = 500
_COLOUR = "b60205"


def may_have_news(ctx: Reader) -> bool:
    """Whether a run on trunk has ended since the Action last looked. The run that it started may have been dropped."""
    shas = trunk_results.recent_commits(ctx)[:FIRST_LISTED]
    # GitHub files the Action's own runs under trunk's commits too, and each that passed came by here.
    own = [suite.outline for suites in ctx.suites(shas) for suite in suites if suite.outline.path == ctx.own.workflow]
    looks = (run.created_at for run in own if run.state is State.PASSED and run.created_at)
    looked_at = max(looks, default=ctx.now() - _JUST_NOW)
    listed = trunk_results.suites_on(ctx, shas).values()
    return any(suite.outline.is_over and suite.changed_at >= looked_at for suites in listed for suite in suites)


def watch(ctx: Writer) -> None:
    """Follows up trunk's breakages, and counts its flakes."""
    ctx.read_ahead(
        lambda: trunk_results.recent_commits(ctx),
        lambda: health.breakage_issues(ctx),
        lambda: probes.existing(ctx),
        lambda: flakes.open_issues(ctx),
        lambda: gather.unstable(ctx),
        lambda: gather.flaky(ctx),
    )
    tip, known, branches = ctx.overview.tip, health.breakage_issues(ctx), probes.existing(ctx)
    observed = Observation(ctx, health.notes_of(known))
    trunk, steps, obstacle = _start_runs(ctx, observed, known)
    described = health.describe(ctx, trunk, steps.found, known, with_suspects=partial(_may_be_written_up, steps, known))
    is_whole = not observed.histories.lacking_a_log  # or else a breakage may only seem to be gone
    claimed = {broken.issue_number for broken in described}
    for unclaimed in (issue for issue in known if issue.number not in claimed):
        if is_whole and _is_over(unclaimed, observed):
            _close(ctx, unclaimed)
    room, spent = _MOST_OPEN - sum(issue.is_open for issue in known), set(steps.spent_probes)
    for group, broken in zip(steps.found, described, strict=True):
        issue = next((issue for issue in known if issue.number == broken.issue_number), None)
        if issue is None and group in steps.reports and not broken.breakage.is_settled and room > 0:
            issue = _open(ctx, broken)
            room = room - 1 if issue else 0
        _follow_up(ctx, broken, issue, broken.breakage in steps.reverts, obstacle)
        if ctx.overview.tip != tip:  # after a revert, the rest needs a fresh look
            return watch(ctx)
        if not broken.breakage.is_settled and (obstacle or issue is None):
            spent -= _given_up(broken)
    probes.drop(ctx, [branch for branch in branches if is_whole and branch.sha in spent])
    flakes.track(ctx, observed)


def _may_be_written_up(steps: Plan, known: Sequence[BotIssue], group: Sequence[Breakage]) -> bool:
    """Looking up suspects takes requests, and most breakages on a busy trunk are settled, or flakes."""
    notes = health.notes_of(known)
    has_issue = any(note.has_any_of(breakage.signatures) for note in notes for breakage in group)
    return not group[0].is_settled and (group in steps.reports or has_issue)


def _given_up(broken: Broken) -> set[str]:
    """Until an issue settles the search, only its branch keeps a probe that started nothing from being repeated."""
    shas = filter(None, [broken.breakage.parent, *broken.breakage.suspects])
    return {
        sha for sha in shas if any(it.is_extra and it.state is ResultState.NOT_RUN for it in broken.history.on(sha))
    }


def _start_runs(ctx: Writer, observed: Observation, known: Sequence[BotIssue]) -> tuple[TrunkHistory, Plan, str]:
    """If GitHub refuses a run, it plans again without it. The last value then says why."""
    trunk, obstacle = observed.trunk, ""
    probed = [branch.sha for branch in probes.existing(ctx)]
    while True:
        steps = plan.plan(trunk, ctx.settings.trunk, probed, health.notes_of(known))
        try:
            probes.start(ctx, [step.sha for step in steps.runs if isinstance(step, Probe) and ctx.first_time(step)])
        except push.Moved:  # another run has pushed the same probes
            return trunk, steps, obstacle
        except push.PushRejected as error:
            obstacle = replies.cannot_probe(str(error))
            trunk = replace(trunk, jobs=[replace(job_history, can_probe=False) for job_history in trunk.jobs])
            continue
        for step in steps.runs:
            if isinstance(step, Rerun) and ctx.first_time((step.job.workflow_id, step.sha)):
                try:
                    _rerun(ctx, observed, step)
                except ApiRefused as error:
                    obstacle = replies.cannot_rerun(error.message)
                    trunk = replace(trunk, jobs=[_without(step, job_history) for job_history in trunk.jobs])
                    break
        else:
            return trunk, steps, obstacle


def _without(refused: Rerun, job_history: JobHistory) -> JobHistory:
    if job_history.job.workflow_id != refused.job.workflow_id:
        return job_history
    final = [replace(result, again=Again.NEVER) for result in job_history.on(refused.sha)]
    return replace(job_history, results={**job_history.results, refused.sha: final})


def _rerun(ctx: Writer, observed: Observation, step: Rerun) -> None:
    """Runs as little as will answer the question: the shards that failed, or else all of the job's."""
    run = observed.listing.runs(step.sha, step.job.workflow_id)[-1]
    executions = attempts.executions(run, step.job)
    shards = [job for job in run.jobs if job.name in executions]
    [job_history] = [it for it in observed.trunk.jobs if it.job == step.job]
    urls = {result.urls.get(signature) for result in job_history.on(step.sha)[-1:] for signature in step.signatures}
    failed = [job for job in shards if any(ran.url in urls for ran in executions[job.name][-1])]
    wanted = failed or [job for job in shards if job.state is State.CANCELLED]
    log.info("running %s again on %s", step.job.name, step.sha[:7])
    if wanted or len(shards) == 1:
        checks.rerun(ctx.api, run, wanted or shards)
    else:
        checks.rerun_whole(ctx.api, run)


def _open(ctx: Writer, broken: Broken) -> BotIssue | None:
    """It is opened as unsettled, so that a run that is killed before the revert leads the next one back."""
    found = _record(broken, Finding.SEARCHING)
    ctx.labels.ids([BROKEN_LABEL], {BROKEN_LABEL: _COLOUR})
    text = body(replies.breakage_issue(broken, "", ctx.repo), found)
    return issues.create(ctx.api, replies.breakage_title(broken), text, BROKEN_LABEL, found)


def _follow_up(ctx: Writer, broken: Broken, issue: BotIssue | None, should_revert: bool, obstacle: str) -> None:
    breakage, outcome = broken.breakage, obstacle
    if broken.culprit and not breakage.is_settled:
        outcome = culprits.deal_with(ctx, broken, broken.culprit, issue, should_revert)
    if issue is None:
        return
    if breakage.is_settled:  # only its record may have news: more jobs that fail alike
        issues.update(
            ctx.api, issue, body(record.text_of(issue.body), _record(broken, breakage.finding)), issue.is_open
        )
        return
    # What GitHub refused may be allowed later, so that settles nothing.
    finding = Finding.SEARCHING if obstacle and breakage.finding is Finding.UNCLEAR else breakage.finding
    text = body(replies.breakage_issue(broken, outcome, ctx.repo), _record(broken, finding))
    title = replies.breakage_title(broken) if issue.title.startswith(replies.TITLE) else None  # or a person chose it
    issues.update(ctx.api, issue, text, issue.is_open, title)


def _record(broken: Broken, finding: Finding) -> Record:
    group = [broken.breakage, *broken.others]
    marks = sorted({signature_mark(signature) for breakage in group for signature in breakage.signatures})
    note = BreakageNote(
        jobs=broken.jobs,
        workflow_ids={breakage.job.name: breakage.job.workflow_id for breakage in group},
        marks=marks[:_MOST_MARKS],
        suspects=list(broken.breakage.suspects),
        parent=broken.breakage.parent,
        first_seen=broken.breakage.first_seen,
        finding=finding,
    )
    return Record(kind="breakage", breakage=note)


def _is_over(issue: BotIssue, observed: Observation) -> bool:
    """For an issue that fits no breakage. A job that was cut short may still hide it, so each must have got through."""
    got_through = {
        job_history.job
        for job_history in observed.trunk.jobs
        for results in job_history.results.values()
        if any(result.state is ResultState.DONE and result.got_through for result in results)
    }
    jobs = issue.record.breakage.workflow_ids.items() if issue.record.breakage else ()
    return all(WholeJob(id_, name) in got_through | observed.gone for name, id_ in jobs)


def _close(ctx: Writer, issue: BotIssue) -> None:
    note = issue.record.breakage
    found = Record(kind="breakage", breakage=note.model_copy(update={"is_over": True}) if note else None)
    text = record.text_of(issue.body) if record.read(issue.body) else issue.body
    issues.update(ctx.api, issue, body(f"{replies.OVER}\n\n{text}", found), is_open=False)
