"""Clean-up after a landing. Each step is redone from what is observed, so it may stop anywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from mergebot.core import record
from mergebot.core.decision import Decision
from mergebot.core.model import EventKind, Pull
from mergebot.core.record import Record
from mergebot.core.request import Said
from mergebot.core.stack import Landing
from mergebot.flows import stacks
from mergebot.flows.context import Context
from mergebot.git import ledger
from mergebot.github import writes
from mergebot.github.writes import Write
from mergebot.replies import body
from mergebot.replies import landed as words
from mergebot.replies.status import overtaken


@dataclass(frozen=True)
class Landed:
    pull: Pull
    commit: str | None  # None if trunk had the change already

    @property
    def told_at(self) -> datetime | None:
        told = [comment.at for comment, each in record.records(self.pull, "landed") if each.commit == self.commit]
        return min(told, default=None)


def tidy(ctx: Context, pull: Pull, on_trunk: bool) -> None:
    """Finishes a clean-up, or does one for a landing by another system. `on_trunk`: a trunk commit names it."""
    labels = ctx.settings.labels
    last = [each.kind for _, each in record.records(pull, "landed", "reverted")][-1:]
    unfinished = pull.is_open or not pull.has_label(labels.merged) or pull.has_label(labels.merging)
    if unfinished and (on_trunk or last == ["landed"]):
        found = stacks.discover(ctx, pull)
        if isinstance(found, Landing):
            finish_stack(ctx, found, None)


def finish_stack(ctx: Context, landing: Landing, said: Said | None) -> None:
    """For a pull request that trunk holds, and those that landed under it."""
    below = [each for each in ctx.threads(landing.dependencies) if isinstance(each, Pull)]
    history = ctx.landed_on(landing.commit.sha, below)
    reverted = ctx.settings.labels.reverted  # a later revert lies beyond the history that is read here
    found = [ledger.standing(history[pull.number]) for pull in below]
    found = [each for each in found if each and not ctx.pull(each.pull).has_label(reverted)]
    every = [Landed(ctx.pull(each.pull), each.commit.sha) for each in [*found, landing] if each]
    if said and every[-1].told_at:
        ctx.reply(said, words.already_landed(landing.commit.sha, ctx.repo))
    finish(ctx, every, said)


def finish(ctx: Context, every: Sequence[Landed], said: Said | None, decision: Decision | None = None) -> None:
    """Comments go first, so that a closed and labelled pull request has always been told. The last is the top one."""
    if said and decision:
        ctx.landings += [(each.pull.number, said.at, ctx.now()) for each in every if each.commit]
    comments = []
    for each in every:
        top, pull = each is every[-1], each.pull
        answer = Record(kind="landed", commit=each.commit)
        if said and pull.number == said.number:
            answer = Record(kind="landed", commit=each.commit, command=said.key, ends=said.key, to=said.by)
        if each.commit is None and top:
            answer = answer.model_copy(update={"kind": "end"})
        if (each.commit is not None and not each.told_at) or (each.commit is None and top):
            others = [(other.pull.number, other.commit) for other in every[:-1]] if top else []
            text = words.landed(pull, each.commit, others, decision, ctx.settings, ctx.repo, ctx.handle)
            comments.append(writes.comment(pull, body(text, answer)))
        if each.commit and not each.told_at:  # a status comment that spoke of waiting would say so for ever
            for old, status in record.records(pull, "status"):
                if status.pending or pull.has_label(ctx.settings.labels.merging):
                    comments.append(
                        writes.edit(pull, old, body(overtaken(each.commit, ctx.repo), Record(kind="status")))
                    )
    ctx.send(*comments)
    ctx.send(*(write for each in every for write in _steps(ctx, each, top=each is every[-1])))
    ctx.finished.update(each.pull.number for each in every if each.commit)


def _steps(ctx: Context, landed: Landed, top: bool) -> Iterator[Write]:
    pull, labels, told = landed.pull, ctx.settings.labels, landed.told_at

    def undone(kind: EventKind, label: str | None = None) -> bool:
        return told is not None and any(event.at > told for event in pull.events_of(kind, label=label))

    if landed.commit:  # what a person undid after the clean-up stays undone
        if not pull.has_label(labels.merged) and not undone(EventKind.UNLABELED, labels.merged):
            yield writes.label(pull, ctx.own_label(labels.merged))
        if pull.is_open and not undone(EventKind.REOPENED):
            yield writes.close(pull)
    stale = [labels.merging, labels.reverted] if landed.commit else [labels.merging] * top
    if ids := ctx.labels.ids([name for name in stale if pull.has_label(name)]):
        yield writes.unlabel(pull, ids)
