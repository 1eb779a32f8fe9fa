"""Changes to comments, labels and pull requests. None is repeated blindly: flows read again, then redo what is left."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.model import Comment, Pull, Thread
from mergebot.errors import ApiRefused, MergebotError, Unavailable
from mergebot.github.api import Api, Connection
from mergebot.github.client import Json, RateLimited
from mergebot.github.locks import ConversationLock
from mergebot.github.overview import Overview
from mergebot.github.threads import MARK, TOLD

_BATCH = 20  # GitHub runs them in turn, and gives a request ten seconds


class HeadMoved(ApiRefused):
    """The pull request's head or its base moved before GitHub could merge it."""


class MergeInProgress(Unavailable):
    """GitHub is merging the pull request for someone else."""


class NativeStack(ApiRefused):
    """The pull request is part of one of GitHub's own stacks, which its merge API does not take."""


@dataclass(frozen=True)
class Write:
    mutation: str
    input: Mapping[str, Json]
    number: int | None = None  # the thread that it changes
    may_fail: bool = False  # the work goes on if GitHub refuses it
    needs_unlock: bool = False  # if the conversation is locked


def comment(thread: Thread, body: str) -> Write:
    return Write("addComment", {"subjectId": thread.node_id, "body": body}, thread.number, needs_unlock=True)


def edit(thread: Thread, old: Comment, body: str) -> Write:
    return Write("updateIssueComment", {"id": old.node_id, "body": body}, thread.number, needs_unlock=True)


def mark(number: int, command: Comment) -> Write:
    return Write("addReaction", {"subjectId": command.node_id, "content": MARK}, number, needs_unlock=True)


def mark_told(number: int, edited: Comment) -> Write:
    return Write("addReaction", {"subjectId": edited.node_id, "content": TOLD}, number, needs_unlock=True)


def lock(conversation: ConversationLock) -> Write:
    reason = {"lockReason": conversation.reason} if conversation.reason else {}
    return Write("lockLockable", {"lockableId": conversation.node_id, **reason})


def label(thread: Thread, label_ids: Sequence[str]) -> Write:
    return Write("addLabelsToLabelable", {"labelableId": thread.node_id, "labelIds": label_ids}, thread.number)


def unlabel(thread: Thread, label_ids: Sequence[str]) -> Write:
    return Write("removeLabelsFromLabelable", {"labelableId": thread.node_id, "labelIds": label_ids}, thread.number)


def close(pull: Pull) -> Write:
    return Write("closePullRequest", {"pullRequestId": pull.node_id}, pull.number)


def reopen(pull: Pull) -> Write:
    return Write("reopenPullRequest", {"pullRequestId": pull.node_id}, pull.number)


def send(api: Api, writes: Sequence[Write]) -> None:
    """One that fails does not stop the rest of its batch, so send a write that depends on another after it."""
    for start in range(0, len(writes), _BATCH):
        batch = {f"w{n}": write for n, write in enumerate(writes[start : start + _BATCH])}
        body = " ".join(
            f"{name}: {each.mutation}(input: ${name}) {{ clientMutationId }}" for name, each in batch.items()
        )
        types = {name: f"{each.mutation[0].upper()}{each.mutation[1:]}Input!" for name, each in batch.items()}
        api.ask(body, {name: (types[name], each.input) for name, each in batch.items()}, kind="mutation")


def send_past_lock(api: Api, conversation: ConversationLock, writes: Sequence[Write]) -> None:
    """Unlocks, writes and locks again in one request, so that no kill can come between them."""
    unlock, room = Write("unlockLockable", {"lockableId": conversation.node_id}), _BATCH - 2
    for start in range(0, len(writes), room):
        try:
            send(api, [unlock, *writes[start : start + room], lock(conversation)])
        except MergebotError as error:
            if not isinstance(error, RateLimited):  # GitHub may have stopped half-way
                with contextlib.suppress(MergebotError):  # the next run to read its timeline locks it
                    send(api, [lock(conversation)])
            raise


def post_comment(api: Api, thread: Thread, body: str) -> tuple[int, str]:
    """For when the new comment's id and address are needed."""
    made = api.client.rest("POST", f"{api.path}/issues/{thread.number}/comments", {"body": body})
    return made["id"], made["html_url"]


def squash(api: Api, pull: Pull, message: str) -> str:
    """Makes GitHub's squash merge, pinned to the head, and gives its commit.

    Raises HeadMoved, MergeInProgress, NativeStack, or else ApiRefused with GitHub's words.
    """
    title, _, rest = message.partition("\n\n")
    body = {"merge_method": "squash", "sha": pull.head, "commit_title": title, "commit_message": rest}
    try:
        return str(api.client.once("PUT", f"{api.path}/pulls/{pull.number}/merge", body)["sha"])
    except ApiRefused as error:
        if re.search(r"\bstack(ed|s)?\b", error.message, re.I) and "rule" not in error.message:
            raise NativeStack(error.status, error.message) from None
        if "in progress" in error.message:
            raise MergeInProgress(str(error)) from None
        if error.status == 409 or "was modified" in error.message:
            raise HeadMoved(error.status, error.message) from None
        raise


class RepoLabels:
    """The repository's labels. Names ignore case."""

    def __init__(self, api: Api, overview: Overview) -> None:
        self._api, self._repository = api, overview.node_id
        self._ids, self._complete = dict(overview.labels), not overview.has_more_labels

    def names(self) -> list[str]:
        if not self._complete:
            self._ids = {node["name"]: node["id"] for node in self._api.listing(Connection("labels", "id name"))}
            self._complete = True
        return list(self._ids)

    def ids(self, names: Sequence[str], create: Mapping[str, str] = {}) -> list[str]:
        """A missing label is made if `create` gives its colour, and left out if not."""
        if not self._complete:
            self._look_up(self._missing(names))
        for name in self._missing(names):
            if name in create:
                self._create(name, create[name])
        known = {name.casefold(): id_ for name, id_ in self._ids.items()}
        return [known[name.casefold()] for name in names if name.casefold() in known]

    def _missing(self, names: Sequence[str]) -> list[str]:
        known = set(map(str.casefold, self._ids))
        return [name for name in names if name.casefold() not in known]

    def _look_up(self, names: Sequence[str]) -> None:
        found = self._api.each("label(name: $it) { id name }", "String!", names)
        self._ids |= {node["name"]: node["id"] for node in found if node}

    def _create(self, name: str, colour: str) -> None:
        try:
            made = self._api.client.rest("POST", f"{self._api.path}/labels", {"name": name, "color": colour})
            self._ids[name] = made["node_id"]
        except ApiRefused:
            self._look_up([name])  # another run may have made it first
            if self._missing([name]):
                raise
