"""Who may ask, and the state and labels of each pull request."""

from collections.abc import Iterator

from mergebot.core.commands.parser import quote
from mergebot.core.decision import Blocker, Kind
from mergebot.core.request import same_person
from mergebot.core.stack import Change
from mergebot.core.text import code, codes
from mergebot.gate import registry
from mergebot.gate.snapshot import Snapshot

_LABELS_SHOWN = 20


@registry.rule(unless_forced=False)
def authority(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if snapshot.request is None:
        return
    by, options = snapshot.request.issued.by, snapshot.options
    if snapshot.request.is_unasked:
        if change.pull.number not in snapshot.by_listed_authors:
            reason = "It is not the work of a listed author alone, so it needs a command."
            yield Blocker(change.pull.number, reason, setting="landing.authors")
        return
    if snapshot.asked_by_writer:
        return
    if snapshot.forced or options.ignore_current or options.priority:
        yield Blocker(None, "`-f`, `-i` and `--priority` need write access.", "Ask a maintainer, or leave them out.")
    if not same_person(by, change.pull.author):
        yield not_allowed(by, change.pull.number)


def not_allowed(login: str, number: int) -> Blocker:
    reason = f"{code(login)} is not its author and has no write access."
    return Blocker(number, reason, "Ask someone with write access to merge it.")


@registry.rule(unless_forced=False)
def is_open(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    pull = change.pull
    if pull.merge_commit and change.reverted:
        yield Blocker(pull.number, "It was reverted, and GitHub cannot reopen it.", "Merge its reland pull request.")
    elif pull.merge_commit:
        reason = f"GitHub shows it as merged, but {code(snapshot.stack.trunk)} does not have it."
        yield Blocker(pull.number, reason, "Open a new pull request for it, or rebase the stack without it.")
    elif not pull.is_open:
        yield Blocker(pull.number, "It is closed and has not landed.", "Reopen it, or rebase the stack without it.")
    elif pull.is_draft:
        yield Blocker(pull.number, "It is a draft.", "Mark it as ready for review.", kind=Kind.DRAFT)


@registry.rule(unless_forced=True)
def release_notes_label(change: Change, snapshot: Snapshot) -> Iterator[Blocker]:
    if not lacks_label(change, snapshot):
        return
    notes, stack = snapshot.settings.release_notes, snapshot.stack
    remedy = "Add one."
    if len(stack.changes) > 1 and all(lacks_label(other, snapshot) for other in stack.changes):
        name = quote(next(iter([*notes.exempt, *snapshot.categories]), "NAME"), always=True)
        line = f"@{snapshot.handle} label --stack {name}"
        remedy = f"To label them all, comment {code(line)} on #{stack.top.pull.number}, with the label that fits."
    elif notes.exempt:
        line = f"@{snapshot.handle} label {quote(notes.exempt[0], always=True)}"
        remedy = f"Add one or, if users will not notice the change, comment {code(line)} there."
    reason = f"It needs a label that starts with {code(notes.prefix)}."
    details = (f"The repository has {codes(snapshot.categories, _LABELS_SHOWN)}.",) if snapshot.categories else ()
    yield Blocker(change.pull.number, reason, remedy, "release_notes.required", details=details, kind=Kind.LABEL)


def lacks_label(change: Change, snapshot: Snapshot) -> bool:
    notes, pull = snapshot.settings.release_notes, change.pull
    return notes.required and pull.number not in snapshot.by_listed_authors and not any(map(notes.accepts, pull.labels))
