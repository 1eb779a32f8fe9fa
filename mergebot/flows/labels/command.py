"""`label` and `unlabel`, and telling a label's subscribers."""

from collections.abc import Sequence

from mergebot.core import freezes, labels, record
from mergebot.core.commands.grammar import Label, Unlabel, Word
from mergebot.core.config.globs import matches
from mergebot.core.decision import Blocker
from mergebot.core.labels import UnknownLabel
from mergebot.core.model import Pull, Role, Thread
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand, same_person
from mergebot.core.stack import Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.labels import replies
from mergebot.flows.stacks.discover import discover
from mergebot.github import writes

_MENTIONS = 50  # GitHub notifies no more people from one comment


def run(ctx: Writer, issued: IssuedCommand, command: Label | Unlabel) -> None:
    thread, remove = ctx.thread(issued.number), isinstance(command, Unlabel)
    found = resolve(ctx, command.words)
    names = [name for name in found if isinstance(name, str)]
    if len(names) < len(found):
        return ctx.reply(issued, replies.unknown_labels(found, remove, command.stack, ctx.handle))
    may_label = ctx.role(issued.by) >= Role.TRIAGE or same_person(issued.by, thread.author)
    threads = with_those_below(ctx, thread) if command.stack and may_label else [thread]
    if isinstance(threads, Blocker):
        return ctx.reply(issued, replies.no_stack(threads))
    if ctx.role(issued.by) < Role.TRIAGE:
        own = all(same_person(issued.by, labelled.author) for labelled in threads)
        if closed := [name for name in names if not (own and _open_to_authors(ctx, name))]:
            return ctx.reply(issued, replies.labels_not_allowed(closed, own))
    if reserved := [name for name in names if not remove and matches(name, ctx.settings.labels.own)]:
        return ctx.reply(issued, replies.labels_reserved(reserved))
    if remove and (merging := ctx.settings.labels.merging).casefold() in map(str.casefold, names):
        return ctx.reply(issued, replies.cancel_instead(merging, ctx.handle))  # its own removal means "finished"
    if not remove and (ci := list(filter(ctx.settings.ciflow.starts_ci, names))) and ctx.role(issued.by) < Role.WRITE:
        return ctx.reply(issued, replies.ci_labels_need_write(ci))
    apply(ctx, threads, names, remove)
    if ctx.settings.labels.cc:
        for labelled in filter(None, ctx.threads([changed.number for changed in threads if changed.is_open])):
            tell_subscribers(ctx, labelled)
    ctx.reply(issued, replies.labelled(names, remove, [changed.number for changed in threads]))


def with_those_below(ctx: Reader, thread: Thread) -> Sequence[Thread] | Blocker:
    """Gives what `--stack` covers, or why the stack cannot be found."""
    found = discover(ctx, thread) if isinstance(thread, Pull) else None
    if isinstance(found, Blocker):
        return found
    return found.pulls if isinstance(found, Stack) else [thread]


def resolve(ctx: Reader, typed: Sequence[Word]) -> list[str | UnknownLabel]:
    return labels.resolve(typed, [*_creatable(ctx), *ctx.label_names()])


def apply(ctx: Writer, threads: Sequence[Thread], names: Sequence[str], remove: bool = False) -> None:
    changes = []
    for thread in threads:
        needed = [name for name in names if thread.has_label(name) == remove]
        if ids := ctx.labels.ids(needed, dict.fromkeys(_creatable(ctx), labels.RELEASE_NOTES_COLOUR)):
            changes.append((writes.unlabel if remove else writes.label)(thread, ids))
    ctx.send(*changes)


def tell_subscribers(ctx: Writer, thread: Thread) -> None:
    """Mentions each subscriber of its labels once. The bot's own comments show who has been."""
    if thread.locked:  # not worth unlocking it for
        return
    subscribed = {name: people for name, people in ctx.settings.labels.cc.items() if thread.has_label(name)}
    told = {thread.author.lower(), *(name.lower() for _, each in record.records(thread, "cc") for name in each.names)}
    due = list(
        {name.lower(): name for people in subscribed.values() for name in people if name.lower() not in told}.values()
    )
    for start in range(0, len(due), _MENTIONS):
        names = due[start : start + _MENTIONS]
        why = [label for label, people in subscribed.items() if set(people) & set(names)]
        ctx.post(thread, replies.cc(names, why), Record(kind="cc", names=names))


def _creatable(ctx: Reader) -> list[str]:
    notes, rules = ctx.settings.release_notes, ctx.settings.labels
    return [*notes.exempt, *(name for name in (*rules.by_path, *rules.by_title) if notes.is_category(name))]


def _open_to_authors(ctx: Reader, name: str) -> bool:
    if name.casefold() == freezes.LABEL:  # or an issue's author could lift a writer's freeze
        return False
    return ctx.settings.release_notes.accepts(name) or matches(name, ctx.settings.labels.open)
