"""What the bot does about labels unasked: those by path and title, their subscribers, and those that start CI."""

import logging
from collections.abc import Iterator

import regex

from mergebot.core.config import paths
from mergebot.core.decision import Decision
from mergebot.core.model import EventKind, Pull, Role
from mergebot.core.request import Request
from mergebot.flows.context import Reader, Writer
from mergebot.flows.labels import ciflow, replies
from mergebot.flows.labels import command as labels_command
from mergebot.git import history
from mergebot.github import writes

log = logging.getLogger(__name__)
_CI_COLOUR = "bfdadc"
_REGEX_SECONDS = 0.2  # anyone can choose a title


def apply(ctx: Writer, pull: Pull) -> None:
    if ctx.settings_error:
        return
    if pull.is_open:
        if due := list(dict.fromkeys(_due(ctx, pull))):
            labels_command.apply(ctx, [pull], due)
            pull = ctx.pull(pull.number)
            if missing := [name for name in due if not pull.has_label(name)]:
                ctx.report.note(pull.number, replies.labels_missing(missing))
        labels_command.tell_subscribers(ctx, pull)
    ciflow.follow(ctx, pull)


def start_ci(ctx: Writer, request: Request, decision: Decision) -> None:
    """Sets off the CI of `ciflow.on_merge` that a waiting request lacks. The gate has checked who may."""
    if not any(blocker.setting == "ciflow.on_merge" for blocker in decision.blockers):
        return
    pull = ctx.pull(decision.pull.number)
    names = [
        name
        for name in ctx.settings.ciflow.on_merge
        if not any(event.at > request.issued.at for event in pull.events_of(EventKind.UNLABELED, label=name))
    ]
    if ids := ctx.labels.ids([name for name in names if not pull.has_label(name)], dict.fromkeys(names, _CI_COLOUR)):
        ctx.send(writes.label(pull, ids))
    # The head that was judged, not one pushed since; and the labels as the repository spells them.
    spelled = {name.casefold(): name for name in ctx.pull(pull.number).labels}
    ciflow.start(ctx, decision.pull, [spelled.get(name.casefold(), name) for name in names])


def _due(ctx: Reader, pull: Pull) -> Iterator[str]:
    def is_open_question(name: str) -> bool:
        if pull.has_label(name) or pull.events_of(EventKind.UNLABELED, label=name):
            return False
        return not ctx.settings.ciflow.starts_ci(name) or ctx.role(pull.author) >= Role.WRITE

    rules = ctx.settings.labels
    for name, patterns in rules.by_title.items():
        if any(_found(pattern, pull.title) for pattern in patterns) and is_open_question(name):
            yield name
    if names := list(filter(is_open_question, rules.by_path)):
        changed = _changed(ctx, pull)
        yield from (name for name in names if paths.covered(rules.by_path[name], changed))


def _found(pattern: str, title: str) -> bool:
    try:
        return regex.search(pattern, title, timeout=_REGEX_SECONDS) is not None
    except TimeoutError:
        log.warning("The pattern %r of labels.by_title is too slow, and was skipped.", pattern)
        return False


def _changed(ctx: Reader, pull: Pull) -> list[str]:
    """The diff that GitHub shows, which for a part of a stack is that part's alone."""
    ctx.clone.fetch([pull.head, pull.base], trunk=ctx.overview.tip)
    start = history.merge_base(ctx.clone, pull.base, pull.head)
    return [edit.path for edit in history.edits(ctx.clone, start, pull.head)] if start else []
