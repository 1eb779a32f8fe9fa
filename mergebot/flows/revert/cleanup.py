"""Clean-up after a revert. It is worked out from trunk's history, so it may stop anywhere and be redone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mergebot.core import message, provenance, record
from mergebot.core.model import EventKind, Pull
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand
from mergebot.core.stack import Commit, Landing, ghstack_prefix
from mergebot.errors import ApiRefused
from mergebot.flows.commits import bot_pulls
from mergebot.flows.context import Reader, Writer
from mergebot.flows.revert import dependants, reland, replies
from mergebot.flows.stacks import landed_commits
from mergebot.flows.stacks.landed_commits import CommandFailed, Trunk
from mergebot.git import ledger
from mergebot.github import writes
from mergebot.github.writes import Write
from mergebot.replies import common
from mergebot.replies.body import body


@dataclass(frozen=True)
class _Undone:
    landing: Landing
    revert: Commit
    is_back: bool  # it has landed again since


def finish(ctx: Writer, trunk: Trunk, url: str, issued: IssuedCommand | None) -> None:
    """For the reverts that the comment at `url` asked for. A pull request's comment marks it as told."""
    reverts = ledger.reverts_asked_in(ctx.clone, trunk.tip, url)
    every = _undone(ctx, trunk, reverts)
    untold = [each for each in every if not each.is_back and not _was_told(ctx.pull(each.landing.pull), each.revert)]
    news = _revive_all(ctx, untold, trunk.name, reverts[0].sha) if untold else {}
    ctx.report.reverted(news)
    commits = {each.landing.pull: each.revert for each in every}
    todo = sorted(map(ctx.pull, news), key=lambda pull: bool(issued and pull.number == issued.number))
    unlabelled = [ctx.pull(each.landing.pull) for each in every if each not in untold and _missed_its_label(ctx, each)]
    # What leads a later run here is ended last: the command, or without one a pull request's lack of the label.
    last = [] if issued else todo[-1:]
    for group in (todo[:-1], todo[-1:]):
        stale = [write for pull in group for write in _stale_labels(ctx, pull)]
        ctx.send(*stale, *_labelling(ctx, [pull for pull in group if pull not in last]))
        ctx.send(*(_comment(ctx, pull, commits, url, news[pull.number], issued) for pull in group))
    ctx.send(*_labelling(ctx, [*unlabelled, *last]))
    if issued and issued.number not in news:
        text = replies.already_reverted(commits.get(issued.number, reverts[0]).sha, [], ctx.repo)
        ctx.post(ctx.pull(issued.number), text, Record(kind="done", command=issued.key, to=issued.by))


def _undone(ctx: Reader, trunk: Trunk, reverts: list[Commit]) -> list[_Undone]:
    """Bottom first."""
    numbers = [provenance.reverted_pull(each.message) or 0 for each in reverts]
    pulls = [each for each in ctx.threads(list(filter(None, numbers))) if isinstance(each, Pull)]
    landed = ctx.landed_on(trunk.tip, pulls)
    found = {
        number: _Undone(landing, revert, ledger.standing(landed[number]) is not None)
        for number, revert in zip(numbers, reverts, strict=True)
        for landing in landed.get(number, ())
        if landing.commit.sha in message.reverted_commits(revert.message)
    }
    return list(found.values())


def _was_told(pull: Pull, revert: Commit) -> bool:
    return any(each.commit == revert.sha for _, each in record.records(pull, "reverted"))


def _revive_all(ctx: Writer, untold: Sequence[_Undone], trunk: str, tip: str) -> dict[int, str]:
    """Reopens each, or opens its reland. Returns what to say about that, by pull request."""
    _reopen(ctx, [each.landing.pull for each in untold])
    closed = [each for each in untold if not ctx.pull(each.landing.pull).is_open]
    ctx.read_ahead(*(partial(reland.opened_before, ctx, ctx.pull(each.landing.pull), each.revert) for each in closed))
    successors: dict[int, Pull] = {}  # the open pull request that now holds each one's change
    news = {each.landing.pull: _revive(ctx, each, trunk, tip, successors) for each in untold}
    bot_pulls.adopt(ctx, [(pull, ctx.pull(number)) for number, pull in successors.items() if pull.number != number])
    return news


def _revive(ctx: Writer, undone: _Undone, trunk: str, tip: str, successors: dict[int, Pull]) -> str:
    """Opens a reland if it is still closed. Returns what to say about that."""
    pull = ctx.pull(undone.landing.pull)
    below = list(undone.landing.dependencies)
    if successors and not successors.keys() & below:  # it landed in a way that left no record of them
        below = dependants.ever_below(ctx, tip, pull)
    if pull.is_open:
        successors[pull.number] = pull
        replaced = [successors[n].number for n in below if n in successors and successors[n].number != n]
        return replies.reopened(replaced, ghstack_prefix(pull) is not None, ctx.handle)
    try:
        landed_change = landed_commits.commits_of_landing(ctx, undone.landing)
        base, onto = _footing(below, successors) or (trunk, tip)
        successors[pull.number] = reland.propose(ctx, landed_change, undone.revert, base, onto)
    except CommandFailed as error:
        return replies.no_reland(str(error), undone.revert.sha)
    except ApiRefused as error:
        return replies.no_reland(common.github_said(str(error)), undone.revert.sha)
    return replies.relanded_in(successors[pull.number].number, pull.from_fork)


def _reopen(ctx: Writer, numbers: Sequence[int]) -> None:
    """GitHub refuses if a branch was deleted or force-pushed, so they are then read again."""
    closed = [pull for pull in map(ctx.pull, numbers) if not pull.is_open and not pull.merge_commit]
    if len(closed) > 1:  # each refusal in a batch costs a request of its own
        ctx.read_ahead(*(partial(ctx.tip, pull.head_branch) for pull in closed if not pull.from_fork))
        closed = [pull for pull in closed if pull.from_fork or ctx.tip(pull.head_branch)]
    ctx.send(*(replace(writes.reopen(pull), may_fail=True) for pull in closed))
    ctx.threads(numbers)


def _stale_labels(ctx: Writer, pull: Pull) -> Iterator[Write]:
    labels = ctx.settings.labels
    if stale := ctx.labels.ids([name for name in (labels.merged, labels.merging) if pull.has_label(name)]):
        yield writes.unlabel(pull, stale)


def _labelling(ctx: Writer, pulls: Sequence[Pull]) -> list[Write]:
    name = ctx.settings.labels.reverted
    return [writes.label(pull, ctx.own_label(name)) for pull in pulls if not pull.has_label(name)]


def _missed_its_label(ctx: Reader, undone: _Undone) -> bool:
    """A label that someone has taken off since the revert stays off."""
    pull, name = ctx.pull(undone.landing.pull), ctx.settings.labels.reverted
    removals = pull.events_of(EventKind.UNLABELED, label=name)
    return not undone.is_back and all(event.at < undone.revert.committed_at for event in removals)


def _comment(
    ctx: Reader, pull: Pull, commits: Mapping[int, Commit], url: str, news: str, issued: IssuedCommand | None
) -> Write:
    told = Record(kind="reverted", commit=commits[pull.number].sha)
    if issued and pull.number == issued.number:
        told = told.model_copy(update={"command": issued.key, "to": issued.by})
    return writes.comment(pull, body(replies.reverted(pull, commits, url, news, ctx.repo), told))


def _footing(below: Sequence[int], successors: Mapping[int, Pull]) -> tuple[str, str] | None:
    """The branch and head of the nearest pull request below it, if an ordinary one can be stacked on that."""
    lower = next((successors[number] for number in reversed(below) if number in successors), None)
    return None if lower is None or lower.from_fork or ghstack_prefix(lower) else (lower.head_branch, lower.head)
