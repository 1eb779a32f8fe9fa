"""What each write is for. After a request fails, GitHub is asked which of these hold, since the error does not say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mergebot.core.model import Comment, Pull, Thread
from mergebot.errors import Unavailable
from mergebot.github.api import Api
from mergebot.github.client import Json

_LABELS = "... on Labelable { labels(first: 100) { nodes { id } } }"  # a thread can have no more
_NEWEST = 20  # comments, among which one that was just posted is looked for


@dataclass(frozen=True, eq=False)
class Aim:
    node_id: str
    fields: str
    holds: Callable[[Json], bool]  # given those fields of the node


def met(api: Api, aims: Sequence[Aim]) -> set[Aim]:
    """Reads them in one request. The aim for a node that is gone is not met."""
    if not aims:
        return set()
    named = {f"a{place}": aim for place, aim in enumerate(aims)}
    body = " ".join(f"{name}: node(id: ${name}) {{ {aim.fields} }}" for name, aim in named.items())
    nodes = api.ask(body, {name: ("ID!", aim.node_id) for name, aim in named.items()}, ["NOT_FOUND"])
    return {aim for name, aim in named.items() if nodes[name] and aim.holds(nodes[name])}


def posted(thread: Thread, body: str) -> Aim:
    """A comment is known by its record, which is its last line: GitHub may tidy the text above."""
    earlier, record = {comment.node_id for comment in thread.comments}, _last_line(body)

    def holds(node: Json) -> bool:
        newest = node["comments"]["nodes"]
        new = [comment for comment in newest if comment and comment["id"] not in earlier]
        if any(comment["viewerDidAuthor"] and _last_line(comment["body"]) == record for comment in new):
            return True
        if len(new) == _NEWEST or None in newest:
            raise Unavailable(f"I cannot tell whether my comment on #{thread.number} was posted.")
        return False

    comments = f"comments(last: {_NEWEST}) {{ nodes {{ id body viewerDidAuthor }} }}"
    return Aim(thread.node_id, _of_thread(comments), holds)


def _of_thread(fields: str) -> str:
    return f"... on Issue {{ {fields} }} ... on PullRequest {{ {fields} }}"


def _last_line(body: str) -> str:
    return body.rstrip().rpartition("\n")[2]


def reads(comment: Comment, body: str) -> Aim:
    return Aim(comment.node_id, "... on IssueComment { body }", lambda node: node["body"] == body)


def reacted(comment: Comment, content: str) -> Aim:
    fields = "... on Reactable { reactionGroups { content viewerHasReacted } }"
    mine = {"content": content, "viewerHasReacted": True}
    return Aim(comment.node_id, fields, lambda node: mine in (node["reactionGroups"] or ()))


def locked(node_id: str) -> Aim:
    return Aim(node_id, _of_thread("locked"), lambda node: node["locked"])


def labelled(thread: Thread, label_ids: Sequence[str]) -> Aim:
    return Aim(thread.node_id, _LABELS, lambda node: _label_ids(node).issuperset(label_ids))


def unlabelled(thread: Thread, label_ids: Sequence[str]) -> Aim:
    return Aim(thread.node_id, _LABELS, lambda node: _label_ids(node).isdisjoint(label_ids))


def _label_ids(node: Json) -> set[str]:
    return {label["id"] for label in node["labels"]["nodes"] if label}


def closed(pull: Pull) -> Aim:
    return Aim(pull.node_id, "... on PullRequest { closed }", lambda node: node["closed"])


def opened(pull: Pull) -> Aim:
    return Aim(pull.node_id, "... on PullRequest { closed }", lambda node: not node["closed"])
