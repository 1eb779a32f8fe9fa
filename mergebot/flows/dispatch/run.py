"""One run on one repository: from a wake-up to the pull requests that need work, and through that work."""

import contextlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from mergebot.core import message, record
from mergebot.core.model import Pull
from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.errors import MergebotError, Unavailable
from mergebot.flows.context import Context
from mergebot.flows.dispatch import recent
from mergebot.flows.dispatch.commands import reconcile
from mergebot.flows.labels import automatic
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import status
from mergebot.flows.queue.run import concerns_queue, run_queue
from mergebot.flows.revert import command as revert_command
from mergebot.flows.trunk import stable_branch
from mergebot.github import activity

log = logging.getLogger(__name__)


class Unfinished(Unavailable):
    """All is done but the work on these pull requests and issues."""

    def __init__(self, message: str, threads: Iterable[int]) -> None:
        super().__init__(message)
        self.threads = frozenset(threads)


@dataclass
class _Work:
    """Runs each piece apart, so that one pull request's trouble does not hold up the others."""

    ctx: Context
    left: dict[int | str, str] = field(default_factory=dict)  # why, by a thread's number or another piece's name

    def do(self, what: int | str, piece: Callable[[], object]) -> None:
        name = f"#{what}" if isinstance(what, int) else what
        try:
            try:
                piece()
            except Unavailable as error:
                if error.retry_after:
                    raise
                # A write may have happened though its reply was lost. Reading again shows what is left to do.
                log.warning("%s: %s Reading again.", name, error)
                self.ctx.refresh()
                piece()
        except Exception as error:
            if isinstance(error, Unavailable) and error.retry_after:
                raise  # a rate limit holds for every piece
            log.error("%s: %s", name, error, exc_info=not isinstance(error, MergebotError))
            self.left[what] = f"{name}: {error}"

    def report(self) -> None:
        if self.left:
            message = f"Some work is left for the next run. {' '.join(list(dict.fromkeys(self.left.values()))[:5])}"
            numbers = [what for what in self.left if isinstance(what, int)]
            raise Unfinished(message, numbers) if len(numbers) == len(self.left) else Unavailable(message)


def catch_up(ctx: Context, wake: Wake, swept_at: datetime | None = None) -> None:
    """Raises Unavailable if anything is left undone; another run then picks it up from GitHub.

    With `swept_at`, the start of the last complete sweep or `recent.NEVER`, it also looks for unanswered commands.
    A sweep needs it.
    """
    since = recent.window(ctx, swept_at) if swept_at else None
    running_at = None if swept_at == recent.NEVER else swept_at
    at_heads = {head: activity.open_pulls_at(ctx.api, *head) for head in sorted(wake.heads)}
    woken = wake.threads.union(*at_heads.values())
    news = recent.look(ctx, wake, swept_at) if swept_at else recent.Recent()
    commanded, shown = news.commanded, news.shown
    pushed = {branch for branch in wake.branches if ctx.is_trunk(branch)}
    on_trunk = _named_on_trunk(ctx, pushed | {ctx.overview.default_branch} if wake.sweep else pushed, since)
    # Checks on a commit that is no pull request's head may be a baseline's or a candidate's.
    everyone = wake.all_waiting or bool(pushed) or not all(at_heads.values())
    waiting = _waiting(ctx, news.labelled, None if everyone else woken)
    work = _Work(ctx)
    if news.trouble:
        work.left["recent reviews"] = news.trouble
    urgent = list(dict.fromkeys([*commanded, *sorted(woken), *waiting, *on_trunk]))
    queueing: list[bool] = []

    def attend(number: int) -> None:
        queueing.append(concerns_queue(ctx, ctx.threads([number])[0]))
        reconcile(ctx, number, number in on_trunk, running_at)

    with contextlib.suppress(MergebotError):  # only to save requests: one that cannot be read fails alone below
        ctx.threads(urgent)
        if len(waiting) > 1:
            ctx.runs([each.head for each in ctx.threads(waiting) if isinstance(each, Pull)])
    for number in urgent:
        work.do(number, partial(attend, number))
    if any(queueing) or wake.sweep:
        work.do("the queue", partial(run_queue, ctx))
    if everyone and ctx.settings.stable_branch:
        work.do("the stable branch", partial(stable_branch.advance, ctx))
    for number in dict.fromkeys([*urgent, *ctx.notes, *shown]):
        if number in ctx.finished:
            continue
        if not ctx.client.quota_is_low:
            work.do(number, partial(_upkeep, ctx, number, number not in urgent))
        elif number not in urgent and number in shown:  # not read at all, so this sweep is not complete
            work.left[number] = "The API quota is low, so only merges and commands go on."
    work.report()


def _upkeep(ctx: Context, number: int, unseen: bool) -> None:
    if unseen:
        reconcile(ctx, number)
    [pull] = ctx.threads([number]) if number not in ctx.finished else [None]
    if isinstance(pull, Pull):
        automatic.apply(ctx, pull)
        # A locked conversation is not unlocked for a status comment that nobody asked for, only to keep one true.
        if pull.is_open and (not pull.locked or any(record.records(pull, "status"))):
            status.update(ctx, ctx.pull(number))
    elif pull and pull.is_open and not ctx.settings_error:
        labels_command.tell_subscribers(ctx, pull)


def _waiting(ctx: Context, labelled: list[int] | None, touching: frozenset[int] | None) -> list[int]:
    """Pull requests labelled as merging: all, or those whose stack holds one of `touching`."""
    numbers = activity.labelled_pulls(ctx.api, ctx.settings.labels.merging) if labelled is None else labelled
    if touching is None:
        return numbers
    stacks = {
        thread.number: {number for _, each in record.records(thread, "request") for number in each.pins}
        for thread in filter(None, ctx.threads(numbers))
    }
    return [number for number, stack in stacks.items() if not stack or stack & touching]


def _named_on_trunk(ctx: Context, trunks: Iterable[str], since: datetime | None) -> list[int]:
    """Pull requests that recent trunk commits landed or reverted, and whose clean-up is unfinished."""
    start = (since or ctx.now()) - COMMAND_LIFETIME
    commits = [commit for trunk in trunks for commit in activity.trunk_commits(ctx.api, trunk, start)]
    ctx.recognise(commit.message for commit in commits if commit.at >= start)
    reverted = {sha[:7] for commit in commits for sha in message.reverted_commits(commit.message)}
    dates = {
        number: commit.at
        for commit in reversed(commits)
        if commit.sha[:7] not in reverted
        for number in message.resolved_pulls(commit.message, ctx.repo)
    }
    merged = ctx.settings.labels.merged.casefold()
    return revert_command.unfinished(ctx, [each for each in commits if each.at >= start]) + [
        each.number
        for each in activity.briefs(ctx.api, list(dates))
        if each.is_open or (dates[each.number] >= start and merged not in map(str.casefold, each.labels))
    ]
