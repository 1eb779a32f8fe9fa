"""One run on one repository: from a wake-up to the pull requests that need work, and through that work."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from mergebot.core import message, record
from mergebot.core.model import Pull
from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.errors import MergebotError, Unavailable
from mergebot.flows.context import Reader, Writer
from mergebot.flows.dispatch import recent
from mergebot.flows.dispatch.commands import reconcile
from mergebot.flows.labels import automatic
from mergebot.flows.labels import command as labels_command
from mergebot.flows.merge import status
from mergebot.flows.queue.run import run_queue
from mergebot.flows.queue.view import concerns_queue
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
class _Pieces:
    """Runs each piece apart, so that one pull request's trouble does not hold up the others."""

    ctx: Reader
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

    def raise_if_any_left(self) -> None:
        if self.left:
            message = f"Some work is left for the next run. {' '.join(list(dict.fromkeys(self.left.values()))[:5])}"
            numbers = [what for what in self.left if isinstance(what, int)]
            raise Unfinished(message, numbers) if len(numbers) == len(self.left) else Unavailable(message)


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one run has to look at. The numbers are those of pull requests and issues."""

    urgent: Sequence[int]  # with a command, an event, a waiting request or an unfinished clean-up
    waiting: Sequence[int]  # those of them with a waiting request
    on_trunk: Sequence[int]  # those of them that a recent trunk commit landed or reverted
    shown: Sequence[int]  # whose labels and status comment may be out of date
    is_sweep: bool
    trunk_may_have_news: bool  # a commit, or a result
    running_at: datetime | None  # when the bot is last known to have been running
    trouble: str | None  # what kept the search from being complete


def catch_up(ctx: Writer, wake: Wake, swept_at: datetime | None = None) -> None:
    """Does all that a wake-up calls for. Raises Unavailable if anything is left, which another run then picks up.

    With `swept_at`, the start of the last complete sweep or `recent.NEVER`, it also looks for unanswered commands.
    A sweep needs it.
    """
    do_work(ctx, find_work(ctx, wake, swept_at))


def find_work(ctx: Reader, wake: Wake, swept_at: datetime | None) -> Work:
    at_heads = [activity.open_pulls_at(ctx.api, *head) for head in sorted(wake.heads)]
    woken = wake.threads.union(*at_heads)
    news = recent.look(ctx, wake, swept_at) if swept_at else recent.Recent()
    pushed = {branch for branch in wake.branches if ctx.is_trunk(branch)}
    trunks = pushed | {ctx.overview.default_branch} if wake.sweep else pushed
    on_trunk = _named_on_trunk(ctx, trunks, recent.window(ctx, swept_at) if swept_at else None)
    # Checks on a commit that is no pull request's head may be a baseline's or a candidate's.
    trunk_may_have_news = wake.all_waiting or bool(pushed) or not all(at_heads)
    waiting = _waiting(ctx, news.labelled, None if trunk_may_have_news else woken)
    return Work(
        urgent=list(dict.fromkeys([*news.commanded, *sorted(woken), *waiting, *on_trunk])),
        waiting=waiting,
        on_trunk=on_trunk,
        shown=news.shown,
        is_sweep=wake.sweep,
        trunk_may_have_news=trunk_may_have_news,
        running_at=None if swept_at == recent.NEVER else swept_at,
        trouble=news.trouble,
    )


def do_work(ctx: Writer, work: Work) -> None:
    """Commands and landings come first, then the queue, and status comments last."""
    pieces = _Pieces(ctx)
    if work.trouble:
        pieces.left["recent reviews"] = work.trouble
    in_queue: set[int] = set()

    def attend(number: int) -> None:
        if concerns_queue(ctx, ctx.threads([number])[0]):
            in_queue.add(number)
        reconcile(ctx, number, number in work.on_trunk, work.running_at)

    _read_together(ctx, work)
    for number in work.urgent:
        pieces.do(number, partial(attend, number))
    if in_queue or work.is_sweep:
        pieces.do("the queue", partial(run_queue, ctx))
    if work.trunk_may_have_news and ctx.settings.stable_branch:
        pieces.do("the stable branch", partial(stable_branch.advance, ctx))
    _keep_up_to_date(ctx, work, pieces)
    pieces.raise_if_any_left()


def _read_together(ctx: Reader, work: Work) -> None:
    """Saves requests by reading in batches. A thread that cannot be read fails later, by itself."""
    with contextlib.suppress(MergebotError):
        ctx.threads(work.urgent)
        if len(work.waiting) > 1:
            ctx.runs([thread.head for thread in ctx.threads(work.waiting) if isinstance(thread, Pull)])


def _keep_up_to_date(ctx: Writer, work: Work, pieces: _Pieces) -> None:
    for number in dict.fromkeys([*work.urgent, *ctx.report.notes, *work.shown]):
        if ctx.report.is_finished(number):
            continue
        unseen = number not in work.urgent
        if not ctx.client.quota_is_low:
            pieces.do(number, partial(_upkeep, ctx, number, unseen))
        elif unseen and number in work.shown:  # not read at all, so this sweep is not complete
            pieces.left[number] = "The API quota is low, so only merges and commands go on."


def _upkeep(ctx: Writer, number: int, unseen: bool) -> None:
    if unseen:
        reconcile(ctx, number)
    [pull] = ctx.threads([number]) if not ctx.report.is_finished(number) else [None]
    if isinstance(pull, Pull):
        automatic.apply(ctx, pull)
        # A locked conversation is not unlocked for a status comment that nobody asked for, only to keep one true.
        if pull.is_open and (not pull.locked or any(record.records(pull, "status"))):
            status.update(ctx, ctx.pull(number))
    elif pull and pull.is_open and not ctx.settings_error:
        labels_command.tell_subscribers(ctx, pull)


def _waiting(ctx: Reader, labelled: list[int] | None, touching: frozenset[int] | None) -> list[int]:
    """Pull requests labelled as merging: all, or those whose stack holds one of `touching`."""
    numbers = activity.labelled_pulls(ctx.api, ctx.settings.labels.merging) if labelled is None else labelled
    if touching is None:
        return numbers
    stacks = {
        thread.number: {number for _, each in record.records(thread, "request") for number in each.pins}
        for thread in filter(None, ctx.threads(numbers))
    }
    return [number for number, stack in stacks.items() if not stack or stack & touching]


def _named_on_trunk(ctx: Reader, trunks: Iterable[str], since: datetime | None) -> list[int]:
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
