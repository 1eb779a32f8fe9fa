"""What the bot does about labels unasked: those by path, title and check, their subscribers, and those for CI."""

import logging
from collections.abc import Iterator

import regex

from mergebot.core.config import paths
from mergebot.core.decision import Decision
from mergebot.core.model import EventKind, Pull, Role, State
from mergebot.core.request import Request
from mergebot.core.runs import current, listed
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
        pull = _follow_checks(ctx, pull)
        labels_command.tell_subscribers(ctx, pull)
    ciflow.follow(ctx, pull)


def _follow_checks(ctx: Writer, pull: Pull) -> Pull:
    """Each label of `labels.by_check` is on exactly while its check passes, whoever else adds or removes it."""
    rules = ctx.settings.labels.by_check
    if not rules:
        return pull
    jobs = [job for run in current(ctx.runs([pull.head])[0], ctx.own) for job in run.jobs]
    passing = [
        name for name, glob in rules.items() if {job.state for job in jobs if listed(job, [glob])} == {State.PASSED}
    ]
    due = [name for name in passing if _may_add(ctx, pull, name)]
    labels_command.apply(ctx, [pull], due)
    labels_command.apply(ctx, [pull], [name for name in rules if name not in passing], remove=True)
    pull = ctx.pull(pull.number)
    if missing := [name for name in due if not pull.has_label(name)]:
        ctx.report.note(pull.number, replies.labels_missing(missing))
    return pull


def _may_add(ctx: Reader, pull: Pull, name: str) -> bool:
    """A label that starts CI gives the head the repository's secrets."""
    return not ctx.settings.ciflow.starts_ci(name) or ctx.role(pull.author) >= Role.WRITE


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
        return _may_add(ctx, pull, name)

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
