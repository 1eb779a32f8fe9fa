"""Keeps each pull request's one status comment true."""

from mergebot.core import record
from mergebot.core.commands.grammar import Status
from mergebot.core.decision import Outcome, Verdict
from mergebot.core.model import Pull
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand
from mergebot.core.runs import current
from mergebot.flows.context import Writer
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.merge import status_replies
from mergebot.github import writes
from mergebot.replies import commands
from mergebot.replies.body import body


def run(ctx: Writer, issued: IssuedCommand, command: Status) -> None:
    text = update(ctx, ctx.pull(issued.number), asked=True)
    found = [comment.url for comment, _ in record.records(ctx.pull(issued.number), "status")]
    ctx.reply(issued, commands.status_refreshed(text.partition("\n")[0].lstrip("# "), found[0] if found else None))


def update(ctx: Writer, pull: Pull, asked: bool = False) -> str:
    """Writes only if the text has changed. Returns the text."""
    old = next((comment for comment, _ in record.records(pull, "status")), None)
    if not asked and not old and not current(ctx.runs([pull.head])[0], ctx.own):
        return ""
    request = ctx.request_on(pull)
    decision = evaluate(ctx, pull, request)
    ctx.report.decided(decision)
    notes = [
        *ctx.report.notes.get(pull.number, ()),
        *([status_replies.page_link(ctx.dashboard, ctx.repo, pull.number)] if ctx.dashboard else []),
    ]
    text = status_replies.status(decision, ctx.settings, ctx.repo, merging=request is not None, notes=notes)
    pending = decision.outcome is Outcome.WAIT or any(each.verdict is Verdict.PENDING for each in decision.jobs)
    new = body(text, Record(kind="status", pending=pending))
    if old is None:
        ctx.send(writes.comment(pull, new))
    elif old.body.replace("\r\n", "\n").strip() != new:
        ctx.send(writes.edit(pull, old, new))
    return text
