"""One run on one repository: from a wake-up to the pull requests that need work, and through that work."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from mergebot.core import message
from mergebot.core.config.settings import Settings
from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.core.workflows.candidates import PREFIX as QUEUE_BRANCHES
from mergebot.flows.advice import publish
from mergebot.flows.context import Reader, Writer
from mergebot.flows.dispatch import changed, checks, recent, upkeep
from mergebot.flows.dispatch.commands import reconcile
from mergebot.flows.dispatch.host import Host
from mergebot.flows.dispatch.pieces import Pieces
from mergebot.flows.dispatch.recent import Recent
from mergebot.flows.evaluate import read_ahead
from mergebot.flows.merge import command as merge_command
from mergebot.flows.queue.run import run_queue
from mergebot.flows.queue.view import concerns_queue
from mergebot.flows.revert import command as revert_command
from mergebot.flows.trunk import run as trunk_run
from mergebot.flows.trunk import stable_branch
from mergebot.github import activity

FirstRead = Callable[[Reader], object]
_ON_ITS_OWN = Host()
_FEW = 5  # threads or heads that share the first request, and status comments that share the waiting requests' reads


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one run has to look at. The numbers are those of pull requests and issues."""

    wake: Wake
    urgent: Sequence[int]  # with a command, an event or an unfinished clean-up
    on_trunk: Sequence[int]  # those of them that a recent trunk commit landed or reverted
    news: Recent
    looks_back: bool  # it also does the work of runs that were dropped
    trunk_may_have_news: bool  # a commit, or a result
    running_at: datetime | None  # when the bot is last known to have been running


def first_reads(wake: Wake, looks_back: bool = False, may_be_a_command: bool = True) -> list[FirstRead]:
    """Lists what a run is sure to need, for the `Writer` to ask for with the overview."""
    reads: list[FirstRead] = []
    if len(wake.threads) <= _FEW:
        reads.append(lambda ctx: ctx.threads(sorted(wake.threads)))
    if len(wake.heads) <= _FEW:
        reads += [partial(Reader.pulls_at, head=head) for head in sorted(wake.heads)]
    if not (wake.threads and may_be_a_command):  # a command does not wait for news of other pull requests
        reads.append(partial(changed.glances, label=Settings().labels.merging))  # a guess: few rename that label
        if looks_back:
            reads.append(recent.first_updated)
    return reads


def catch_up(ctx: Writer, wake: Wake, swept_at: datetime | None = None, host: Host = _ON_ITS_OWN) -> None:
    """Does all that a wake-up calls for. Raises Unavailable if anything is left, which another run then picks up.

    With `swept_at`, the start of the last complete sweep or `recent.NEVER`, it also looks for unanswered commands and
    for whatever else has changed since. A sweep needs it.
    """
    do_work(ctx, find_work(ctx, wake, swept_at), host)


def find_work(ctx: Reader, wake: Wake, swept_at: datetime | None) -> Work:
    ctx.read_ahead(*(partial(ctx.pulls_at, head) for head in wake.heads))
    at_heads = {head: ctx.pulls_at(head) for head in sorted(wake.heads)}
    reported = {number: sha for (sha, _), numbers in at_heads.items() for number in numbers}
    with ctx.meanwhile(lambda: merge_command.read_ahead_for_commands(ctx, sorted(wake.threads)[:_FEW])):
        news = recent.look(ctx, wake, swept_at, reported) if swept_at else Recent(ctx.now(), reported)
    pushed = {branch for branch in wake.branches if ctx.is_trunk(branch)}
    trunks = pushed | {ctx.overview.default_branch} if wake.sweep else pushed
    on_trunk = _named_on_trunk(ctx, trunks, news.since if swept_at else None)
    elsewhere = [branch for (_, branch), numbers in at_heads.items() if not numbers]
    # On a busy repository a finished workflow is no reason in itself: `changed` judges whether it is news.
    woken = wake.threads.union(() if news.is_busy else reported)
    return Work(
        wake=wake,
        urgent=list(dict.fromkeys([*news.commanded, *sorted(woken), *on_trunk])),
        on_trunk=on_trunk,
        news=news,
        looks_back=swept_at is not None,
        trunk_may_have_news=wake.all_waiting or bool(pushed) or any(_may_concern_all(ctx, name) for name in elsewhere),
        running_at=None if swept_at == recent.NEVER else swept_at,
    )


def do_work(ctx: Writer, work: Work, host: Host) -> None:
    """Commands come first, then waiting requests, the queue and published checks, and status comments last."""
    pieces = Pieces(ctx)
    if work.news.trouble:
        pieces.left["recent reviews"] = work.news.trouble
    in_queue: set[int] = set()

    def attend(number: int) -> None:
        [thread] = ctx.threads([number])
        if publish.is_on(ctx) and thread and thread.has_label(ctx.settings.labels.merging):
            # Once it has landed, its check would stay in progress.
            pieces.do(f"the check on #{number}", partial(publish.on_pull, ctx, number))
        if concerns_queue(ctx, thread):
            in_queue.add(number)
        reconcile(ctx, number, number in work.on_trunk, work.running_at)

    ctx.read_ahead(partial(ctx.threads, work.urgent))
    merge_command.read_ahead_for_requests(ctx, work.urgent)
    for number in work.urgent:
        pieces.do(number, partial(attend, number))
    waiting: list[int] = []
    outdated: list[int] = []
    pieces.do("waiting requests", lambda: waiting.extend(_waiting(ctx, work, host)))
    if work.looks_back:
        pieces.do("status comments", lambda: outdated.extend(_outdated(ctx, work)))
    if waiting:
        read_ahead.for_evaluations(ctx, list(dict.fromkeys([*waiting, *outdated[:_FEW]])), work.news.heads)
    for number in waiting:
        pieces.do(number, partial(attend, number))
    if in_queue or work.wake.sweep:
        pieces.do("the queue", partial(run_queue, ctx))
    if publish.is_on(ctx):
        news_of = list(dict.fromkeys([*work.urgent, *work.news.reported, *waiting, *outdated]))
        keep_up = partial(checks.keep_up, ctx, pieces, news_of, work.wake, work.looks_back, work.trunk_may_have_news)
        pieces.do("published checks", keep_up)
    follows_trunk = ctx.settings.stable_branch and ctx.settings.landing.method != "none"
    if (work.trunk_may_have_news or work.looks_back) and follows_trunk:
        pieces.do("the stable branch", partial(stable_branch.advance, ctx))
    if ctx.settings.trunk.on_break != "ignore" and not ctx.settings_error:
        pieces.do("trunk's health", partial(_watch_trunk, ctx, work))
    upkeep.keep_up(ctx, pieces, [*work.urgent, *waiting], outdated, work.news, host)
    pieces.raise_if_any_left()


def _watch_trunk(ctx: Writer, work: Work) -> None:
    is_woken = work.wake.sweep or any(_may_concern_all(ctx, branch) for _, branch in work.wake.heads)
    if not ctx.client.quota_is_low and (is_woken or (work.looks_back and trunk_run.may_have_news(ctx))):
        trunk_run.watch(ctx)


def _may_concern_all(ctx: Reader, branch: str) -> bool:
    """Checks on a commit that is no pull request's head may be a baseline's or a candidate's. "" is any branch."""
    return not branch or ctx.is_trunk(branch) or branch.startswith(QUEUE_BRANCHES)


def _waiting(ctx: Reader, work: Work, host: Host) -> list[int]:
    """Picks the waiting requests that this run concerns, other than those that it has attended to."""
    wake = work.wake
    any_may_have_news = work.looks_back or work.trunk_may_have_news
    if host.knows_waiting and not any_may_have_news and not wake.heads:
        return []
    requests = [request for request in changed.waiting(ctx) if request.number not in work.urgent]
    if wake.all_waiting:
        return [request.number for request in requests]
    shas = frozenset(() if work.news.is_busy else (sha for sha, _ in wake.heads))
    touched = [request.number for request in requests if request.is_touched_by(frozenset(work.urgent), shas)]
    others = [request for request in requests if request.number not in touched] if any_may_have_news else []
    watched = [sha for request in others for sha in request.watched]
    watched += changed.watched_for_status(work.news.without(work.urgent), wake.sweep)  # in the same request
    ctx.read_ahead(partial(ctx.suites, watched))
    due = touched + [request.number for request in others if not changed.must_still_wait(ctx, request, work.news)]
    if others:
        due += changed.to_move_the_queue(ctx, changed.waiting(ctx), {sha for sha, _ in wake.heads})
    return list(dict.fromkeys(due))


def _outdated(ctx: Reader, work: Work) -> list[int]:
    return changed.outdated_statuses(ctx, work.news.without(work.urgent), work.wake.sweep)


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
