"""Clean-up after a landing. Each step is redone from what is observed, so it may stop anywhere."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from mergebot.core import record
from mergebot.core.decision import Decision
from mergebot.core.model import EventKind, Pull
from mergebot.core.record import Pin, Record
from mergebot.core.request import IssuedCommand
from mergebot.core.stack import Commit, Landing
from mergebot.flows.context import Reader, Writer
from mergebot.flows.merge import cleanup_replies, last_instant, lifecycle
from mergebot.flows.merge.last_instant import LateChanges
from mergebot.flows.merge.status_replies import overtaken
from mergebot.flows.stacks import landed_commits
from mergebot.git import ledger, unlanded
from mergebot.github import writes
from mergebot.github.writes import Write
from mergebot.replies.body import body

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LandedPull:
    pull: Pull
    commit: str | None  # None if trunk had the change already
    unlanded: Sequence[Commit] = ()  # what its head holds besides
    late: LateChanges = field(default_factory=LateChanges)

    @property
    def told_at(self) -> datetime | None:
        told = [comment.at for comment, each in record.records(self.pull, "landed") if each.commit == self.commit]
        return min(told, default=None)

    @property
    def told_of_more_at(self) -> datetime | None:
        """When it was told that its head holds more. From then on, closing it is for a person to do."""
        records = record.records(self.pull, "landed")
        return next((comment.at for comment, told in records if told.commit == self.commit and told.names), None)

    @property
    def has_new_head(self) -> bool:
        """Whether it was pushed to since it was first told. GitHub cannot pin a close to a head."""
        records = record.records(self.pull, "landed")
        pin = next((told.pins.get(self.pull.number) for _, told in records if told.commit == self.commit), None)
        return pin is not None and pin.head != self.pull.head

    @property
    def is_partial(self) -> bool:
        return bool(self.unlanded or self.told_of_more_at)

    def undone(self, kind: EventKind, label: str | None = None) -> bool:
        """Whether that happened after it was told. What a person undid after the clean-up stays undone."""
        return self._happened_after(self.told_at, kind, label)

    def overruled(self, kind: EventKind, label: str | None = None) -> bool:
        """Whether that happened after it was told that its head holds more."""
        return self._happened_after(self.told_of_more_at, kind, label)

    def _happened_after(self, told: datetime | None, kind: EventKind, label: str | None) -> bool:
        return told is not None and any(event.at > told for event in self.pull.events_of(kind, label=label))


@dataclass(frozen=True)
class LandedStack:
    pulls: Sequence[LandedPull]  # bottom first
    issued: IssuedCommand | None  # the command that is still to be answered
    decision: Decision | None = None


def tidy(ctx: Writer, pull: Pull, on_trunk: bool) -> None:
    """Finishes a clean-up, or does one for a landing by another system. `on_trunk`: a trunk commit names it."""
    labels = ctx.settings.labels
    records = [found for _, found in record.records(pull, "landed", "reverted")]
    told = LandedPull(pull, records[-1].commit) if records and records[-1].kind == "landed" else None
    unfinished = pull.is_open or not pull.has_label(labels.merged) or pull.has_label(labels.merging)
    if (unfinished and (on_trunk or told)) or (told and told.has_new_head):
        landing = ledger.standing(landed_commits.locate(ctx, pull)[1])
        if landing and not _asked_again(pull, landing):
            finish_stack(ctx, landing, None)


def _asked_again(pull: Pull, landing: Landing) -> bool:
    """A request that came after the news of this landing is for other work, and no part of its clean-up."""
    records = [found for _, found in record.records(pull, "landed", "request")]
    return any(found.commit == landing.commit.sha for found in records) and records[-1].kind == "request"


def finish_stack(ctx: Writer, landing: Landing, issued: IssuedCommand | None) -> None:
    """For a pull request that trunk holds, and those that landed under it."""
    below = [each for each in ctx.threads(landing.dependencies) if isinstance(each, Pull)]
    history = ctx.landed_on(landing.commit.sha, below)
    reverted = ctx.settings.labels.reverted  # a later revert lies beyond the history that is read here
    found = [ledger.standing(history[pull.number]) for pull in below]
    found = [each for each in found if each and not ctx.pull(each.pull).has_label(reverted)]
    every = [_observed(ctx, each) for each in [*found, landing] if each]
    if issued and every[-1].told_at:
        more = unlanded.commits(ctx.clone, every[-1].pull, landing.commit.sha)
        ctx.reply(issued, cleanup_replies.landed_before(landing.commit.sha, ctx.repo, more))
    _clean_up(ctx, [LandedStack(every, issued)])


def _observed(ctx: Reader, landing: Landing) -> LandedPull:
    """Works out from the commit alone what the landing left out."""
    pull = ctx.pull(landing.pull)
    landed = LandedPull(pull, landing.commit.sha)
    if not landed.told_at:
        landed = replace(landed, late=last_instant.since(landing.commit, pull))
    elif landed.told_of_more_at or landed.undone(EventKind.REOPENED) or not (pull.is_open or landed.has_new_head):
        return landed
    return replace(landed, unlanded=unlanded.commits(ctx.clone, pull, landing.commit.sha))


def finish(ctx: Writer, stacks: Sequence[LandedStack]) -> None:
    """For a push that this run has just made. `stacks` hold the pull requests as their decisions saw them."""
    numbers = [landed.pull.number for stack in stacks for landed in stack.pulls]
    ctx.forget(*numbers)
    ctx.threads(numbers)
    _conclude(ctx, [replace(stack, pulls=[_as_now(ctx, landed) for landed in stack.pulls]) for stack in stacks])


def finish_squash(ctx: Writer, sha: str, issued: IssuedCommand, decision: Decision) -> None:
    """For GitHub's squash merge, which is pinned to the head but goes to whatever the base is by then."""
    seen = decision.pull
    ctx.forget(seen.number)
    now = replace(ctx.pull(seen.number), is_open=False)  # GitHub's reads can lag
    if now.base_branch == seen.base_branch:
        log.info("landed #%d on %s", seen.number, seen.base_branch)
        _conclude(ctx, [LandedStack([LandedPull(now, sha, late=last_instant.between(seen, now))], issued, decision)])
    else:
        report_stray_merge(ctx, now, sha, issued)


def report_stray_merge(ctx: Writer, pull: Pull, sha: str, issued: IssuedCommand) -> None:
    """Ends a request whose pull request was merged into a base that it got after the command."""
    text = cleanup_replies.merged_elsewhere(pull, sha, ctx.is_trunk(pull.base_branch), ctx.repo, ctx.handle)
    ctx.post(pull, text, Record(kind="end", command=issued.key, ends=issued.key, to=issued.by))
    lifecycle.drop_label(ctx, pull)


def _conclude(ctx: Writer, stacks: Sequence[LandedStack]) -> None:
    for landed, stack in _each_once(stacks):
        if landed.commit and stack.issued:
            ctx.report.landed(waited=ctx.now() - stack.issued.at)
    _clean_up(ctx, stacks)


def _as_now(ctx: Reader, landed: LandedPull) -> LandedPull:
    """Looks for a push, a new base or a review from between the last read and the landing."""
    seen, now = landed.pull, ctx.pull(landed.pull.number)
    if landed.commit is None:
        return LandedPull(now, None)
    more = unlanded.commits(ctx.clone, now, landed.commit, seen.head)
    return LandedPull(now, landed.commit, more, last_instant.between(seen, now))


def _each_once(stacks: Sequence[LandedStack]) -> list[tuple[LandedPull, LandedStack]]:
    """Stacks that land together may share their lower parts. Each belongs to the first stack that holds it."""
    first: dict[int, tuple[LandedPull, LandedStack]] = {}
    for stack in stacks:
        for landed in stack.pulls:
            first.setdefault(landed.pull.number, (landed, stack))
    return list(first.values())


def _clean_up(ctx: Writer, stacks: Sequence[LandedStack]) -> None:
    """Comments go first, so that a closed and labelled pull request has always been told."""
    todo = _each_once(stacks)
    ctx.send(*(write for landed, stack in todo for write in _comments(ctx, landed, stack)))
    ctx.send(*(write for landed, stack in todo for write in _steps(ctx, landed, top=landed is stack.pulls[-1])))
    ctx.report.cleaned_up(landed.pull.number for landed, _ in todo if landed.commit)


def _comments(ctx: Reader, landed: LandedPull, stack: LandedStack) -> Iterator[Write]:
    pull, top, issued = landed.pull, landed is stack.pulls[-1], stack.issued
    is_news = (not landed.told_at or bool(landed.unlanded and not landed.told_of_more_at)) if landed.commit else top
    if not is_news:
        return
    names = [commit.sha for commit in landed.unlanded[: cleanup_replies.MAX_COMMITS]]
    pins = {pull.number: Pin(head=pull.head, base=pull.base_branch)}
    answer = (
        Record(kind="landed", commit=landed.commit, names=names, pins=pins) if landed.commit else Record(kind="end")
    )
    if issued and pull.number == issued.number:
        answer = answer.model_copy(update={"command": issued.key, "ends": issued.key, "to": issued.by})
    others = [(other.pull.number, other.commit) for other in stack.pulls[:-1]] if top else []
    news = cleanup_replies.landed(pull, landed.commit, others, stack.decision, ctx.settings, ctx.repo, ctx.handle)
    parts = [
        "" if landed.told_at else news,
        cleanup_replies.left_over(landed.unlanded, ctx.repo),
        cleanup_replies.changed_late(landed.late, ctx.handle),
    ]
    yield writes.comment(pull, body("\n\n".join(filter(None, parts)), answer))
    if landed.commit:  # or its status comment would speak of waiting, or invite a merge, for ever
        new = body(overtaken(landed.commit, ctx.repo), Record(kind="status"))
        for old, _ in record.records(pull, "status"):
            if old.body != new:
                yield replace(writes.edit(pull, old, new), may_fail=True)  # it may have been deleted meanwhile


def _steps(ctx: Writer, landed: LandedPull, top: bool) -> Iterator[Write]:
    pull, labels = landed.pull, ctx.settings.labels
    stale = [labels.merging, labels.reverted] if landed.commit else [labels.merging] * top
    if landed.is_partial:
        # GitHub takes the commit's "resolved: URL" for a closing keyword. It cannot reopen one whose branch is gone.
        if not pull.is_open and not landed.overruled(EventKind.CLOSED):
            yield replace(writes.reopen(pull), may_fail=True)
        if not landed.overruled(EventKind.LABELED, labels.merged):
            stale.append(labels.merged)
    elif landed.commit:
        if not pull.has_label(labels.merged) and not landed.undone(EventKind.UNLABELED, labels.merged):
            yield writes.label(pull, ctx.own_label(labels.merged))
        if pull.is_open and not landed.undone(EventKind.REOPENED):
            yield writes.close(pull)
    if ids := ctx.labels.ids([name for name in stale if pull.has_label(name)]):
        yield writes.unlabel(pull, ids)
