"""`retry`: runs a pull request's failed jobs again, for an author who has no button for that."""

from mergebot.core import record
from mergebot.core.model import Job, Pull, Role, Run, State
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand, same_person
from mergebot.errors import ApiRefused
from mergebot.flows.context import Writer
from mergebot.flows.evaluate.expected_ci import runs_that_count
from mergebot.flows.merge import retry_replies
from mergebot.github import checks
from mergebot.replies import commands

PER_HEAD = 3
_FAILED = (State.FAILED, State.CANCELLED)


def run(ctx: Writer, issued: IssuedCommand) -> None:
    pull, is_writer = ctx.pull(issued.number), ctx.role(issued.by) >= Role.WRITE
    if not is_writer and not same_person(issued.by, pull.author):
        return ctx.reply(issued, commands.not_allowed("retry"))
    if not pull.is_open:
        return ctx.reply(issued, retry_replies.closed())
    used = sum(found.commit == pull.head for _, found in record.records(pull, "retried"))
    if used >= PER_HEAD:
        return ctx.reply(issued, retry_replies.used_up(PER_HEAD))
    started, left = [], []
    for ci_run in runs_that_count(ctx, pull):
        if ci_run.state is State.NEEDS_APPROVAL:
            left.append(retry_replies.needs_approval(ci_run))
        elif failed := [job for job in ci_run.jobs if job.state in _FAILED]:
            if why := _why_not(ctx, pull, ci_run, is_writer) or _rerun(ctx, ci_run, failed):
                left.append(retry_replies.not_retried(failed, why))
            else:
                started.append(retry_replies.retried(ci_run, failed))
    if not started:
        return ctx.reply(issued, retry_replies.nothing_started(left))
    answer = Record(kind="retried", command=issued.key, words=issued.words, to=issued.by, commit=pull.head)
    ctx.post(pull, retry_replies.started(started, left, PER_HEAD - used - 1), answer)
    ctx.refresh()  # a `merge` in the same comment must see that they are running


def _why_not(ctx: Writer, pull: Pull, ci_run: Run, is_writer: bool) -> str | None:
    if not ci_run.workflow:
        return retry_replies.NOT_ACTIONS
    # A fork's head can be any commit, even one that a release or a deployment ran on.
    events = ("pull_request", "pull_request_target", "push") if is_writer else ("pull_request",)
    if ci_run.event not in events:
        return retry_replies.OTHER_EVENT
    # It can be another pull request's head too, whose run has secrets.
    if not is_writer and checks.head_of(ctx.api, ci_run) != (pull.head_repo, pull.head_branch):
        return retry_replies.OTHER_EVENT
    return None if ci_run.is_over else retry_replies.STILL_RUNNING


def _rerun(ctx: Writer, ci_run: Run, failed: list[Job]) -> str | None:
    """Gives GitHub's reason if it refuses."""
    try:
        checks.rerun(ctx.api, ci_run, failed)
    except ApiRefused as error:
        return retry_replies.refused(str(error))
    return None
