"""Labels that start CI: for each, a tag `LABEL/NUMBER` follows the pull request's head.

A tag's workflow has the repository's secrets. So a tag only ever points to code that a writer wrote or vouched for.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from mergebot.core.commands.grammar import Command, Label, Merge
from mergebot.core.model import NEW_BASE, EventKind, Pull, ReviewState, Role
from mergebot.core.request import commands_on
from mergebot.core.stack import Stack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.labels import replies
from mergebot.flows.stacks import push_history
from mergebot.flows.stacks.discover import discover
from mergebot.gate import approvals
from mergebot.git import push
from mergebot.github import policy

_REF_PART = re.compile(r"(?!.*\.\.)(?!.*\.lock$)\w[\w.+-]*")


def follow(ctx: Writer, pull: Pull) -> None:
    """Moves the tags of its labels to its head, and deletes those of labels it has lost, or all once it is closed."""
    flow = ctx.settings.ciflow
    ever = dict.fromkeys([*pull.labels, *(event.label for event in pull.events if event.label)])
    labels = [label for label in ever if flow.starts_ci(label)]
    now = policy.tags(ctx.api, [_tag(label, pull) for label in labels])
    wanted: dict[str, str | None] = {}
    unvouched = []
    for label in labels:
        if not (pull.is_open and pull.has_label(label)):
            wanted[label] = None
        elif now.get(_tag(label, pull)) != pull.head:
            if _vouched_for(ctx, pull, label):
                wanted[label] = pull.head
            else:
                unvouched.append(label)
    if unvouched:
        ctx.report.note(pull.number, replies.ci_not_started(unvouched))
    _move(ctx, pull, wanted, now)


def start(ctx: Writer, pull: Pull, labels: Sequence[str]) -> None:
    """For a head that the caller knows a writer has vouched for."""
    now = policy.tags(ctx.api, [_tag(label, pull) for label in labels])
    _move(ctx, pull, dict.fromkeys(labels, pull.head), now)


def _tag(label: str, pull: Pull) -> str:
    return f"{label}/{pull.number}"


def _move(ctx: Writer, pull: Pull, wanted: Mapping[str, str | None], now: Mapping[str, str]) -> None:
    for label, head in wanted.items():
        tag = _tag(label, pull)
        if now.get(tag) == head:
            continue
        if not all(map(_REF_PART.fullmatch, tag.split("/"))):
            ctx.report.note(pull.number, replies.tag_failed(tag, "That is no name for a tag. Rename the label."))
            continue
        ctx.clone.fetch([head] if head else [], trunk=ctx.overview.tip)
        try:  # one at a time: GitHub starts no workflow for a push of more than three tags
            push.push(ctx.clone, [push.Move(f"refs/tags/{tag}", now.get(tag), head)])
        except push.Moved:  # another run was quicker
            continue
        except push.PushRejected as error:
            ctx.report.note(pull.number, replies.tag_failed(tag, str(error)))


def _vouched_for(ctx: Reader, pull: Pull, label: str) -> bool:
    """A writer must have added the label. An outsider's code must also be what a writer labelled or approved."""
    added = pull.events_of(EventKind.LABELED, label=label)
    by_bot = bool(added) and added[-1].actor == ctx.me  # it adds such a label only on a writer's behalf
    if not added or not (by_bot or ctx.role(added[-1].actor) >= Role.WRITE):
        return False
    if ctx.role(pull.author) >= Role.WRITE:
        return True
    stack = discover(ctx, pull)
    if not isinstance(stack, Stack):
        return False
    at = _asked_at(ctx, pull, label, added[-1].at) if by_bot else added[-1].at
    rewritten = pull.events_of(EventKind.FORCE_PUSHED, *NEW_BASE)  # these show even where a fork's pushes do not
    if at and all(event.at <= at for event in rewritten) and push_history.moved_since(ctx, stack, at) is None:
        return True
    given = {each.id for each in approvals.standing(pull, ReviewState.APPROVED) if ctx.role(each.author) >= Role.WRITE}
    return bool(given and given.intersection(push_history.reviews_of_this_change(ctx, stack.top)))


def _asked_at(ctx: Reader, pull: Pull, label: str, labelled_at: datetime) -> datetime | None:
    """When a writer gave the command. The author may have pushed between that and the bot's labelling."""

    def adds_it(command: Command) -> bool:
        if isinstance(command, Label):
            return label.casefold() in " ".join(word.text for word in command.words).casefold()
        return isinstance(command, Merge) and label.casefold() in map(str.casefold, ctx.settings.ciflow.on_merge)

    asked = [
        issued.at
        for issued in commands_on(pull, ctx.settings, ctx.me)
        if adds_it(issued.command) and issued.at <= labelled_at and ctx.role(issued.by) >= Role.WRITE
    ]
    return max(asked, default=None)
