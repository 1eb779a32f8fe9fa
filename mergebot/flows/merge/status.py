"""Keeps each pull request's one status comment true."""

from collections.abc import Collection

from mergebot.core import progress, readiness, record
from mergebot.core.commands.grammar import Status
from mergebot.core.decision import Decision, Effect, Outcome, Verdict
from mergebot.core.model import Pull
from mergebot.core.record import Hold, Record
from mergebot.core.request import IssuedCommand, Request
from mergebot.core.runs import current
from mergebot.flows.advice.judge import for_the_button
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.evidence import kept
from mergebot.flows.merge import audience, status_replies
from mergebot.github import writes
from mergebot.github.writes import Write
from mergebot.replies import commands
from mergebot.replies.body import body
from mergebot.triage.baselines import TRUNK_EVENTS


def run(ctx: Writer, issued: IssuedCommand, command: Status) -> None:
    text, write = draft(ctx, ctx.pull(issued.number), asked=True)
    if write:
        ctx.send(write)
    found = [comment.url for comment, _ in record.records(ctx.pull(issued.number), "status")]
    ctx.reply(issued, commands.status_refreshed(status_replies.for_a_reply(text), found[0] if found else None))


def draft(ctx: Writer, pull: Pull, asked: bool = False) -> tuple[str, Write | None]:
    """Gives the text, and a write if that or the state of CI behind it has changed."""
    old, before = next(record.records(pull, "status"), (None, None))
    if not asked and not old and not current(ctx.runs([pull.head])[0], ctx.own):
        return "", None
    request = ctx.request_on(pull)
    only_advises = ctx.settings.landing.method == "none"
    decision = for_the_button(ctx, pull) if only_advises else evaluate(ctx, pull, request)
    ctx.report.decided(decision)
    notes = [
        *ctx.report.notes.get(pull.number, ()),
        *([status_replies.page_link(ctx.dashboard, ctx.repo, pull.number)] if ctx.dashboard else []),
    ]
    shown = audience.decision_for(ctx, pull.author, decision)
    text = status_replies.status(shown, ctx.settings, ctx.repo, merging=request is not None, notes=notes)
    now = _record(ctx, decision, request)
    new = body(text, now)
    if old is None or before is None:
        return text, writes.comment(pull, new)
    reads_the_same = record.text_of(old.body) == record.text_of(new)
    if reads_the_same and (before.pending, before.seen) == (now.pending, now.seen):
        return text, None
    return text, writes.edit(pull, old, new)


def after_github_merged(ctx: Reader, pull: Pull) -> Write | None:
    """No clean-up follows GitHub's own button, so the status comment would go on inviting a merge."""
    old, _ = next(record.records(pull, "status"), (None, None))
    if old is None or pull.merge_commit is None or not ctx.is_trunk(pull.base_branch):
        return None
    new = body(status_replies.overtaken(pull.merge_commit, ctx.repo), Record(kind="status"))
    return writes.edit(pull, old, new) if old.body != new else None


def watched_suites(ctx: Reader, heads: Collection[str], baselines: Collection[str]) -> progress.Suites:
    """Leaves out the runs that GitHub only files under a baseline, such as those that a comment starts."""
    return {
        sha: [suite for suite in listed if sha in heads or suite.outline.event in TRUNK_EVENTS]
        for sha, listed in ctx.ci_suites([*heads, *baselines]).items()
    }


def policy_digest(ctx: Reader) -> str:
    """Stands for what can free a waiting request while its checks stay as they are."""
    return progress.digest([*ctx.overview.files.items(), *ctx.overview.freezes])


def _record(ctx: Writer, decision: Decision, request: Request | None) -> Record:
    watched = watched_suites(ctx, progress.heads_of(decision).values(), progress.baselines_of(decision))
    return Record(
        kind="status",
        pending=decision.outcome is Outcome.WAIT or any(each.verdict is Verdict.PENDING for each in decision.jobs),
        seen=progress.seen_in(decision, watched, _hold(ctx, decision, request) if request else None),
        readings=kept.for_comment(ctx, decision.jobs),
    )


def _hold(ctx: Writer, decision: Decision, request: Request) -> Hold | None:
    """Gives None if anything but the end of a run or of a freeze, a step of the queue or a person may let it go on."""
    is_frozen = any(blocker.effect is Effect.HOLD for blocker in decision.blockers)
    is_held = is_frozen or decision.awaits_people or progress.awaited_in(decision) or progress.baselines_of(decision)
    mark = ctx.report.queue_marks.get(decision.pull.number)
    is_for_the_queue = decision.queued and mark is None and not decision.awaits_people
    has_work = is_for_the_queue or any(each.retry and each.run.is_over for each in decision.jobs)
    waits = {Outcome.WAIT: is_held, Outcome.LAND: decision.queued}.get(decision.outcome)
    if has_work or not waits:
        return None
    pulls = decision.stack.pulls if decision.stack else []
    people = readiness.digest(map(readiness.of, pulls)) if decision.awaits_people else None
    until = request.deadline(ctx.settings)
    return Hold(request=request.issued.key, until=until, policy=policy_digest(ctx), queue=mark, people=people)
