"""Reads pull requests and issues whole: labels, comments, reviews and events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mergebot.core import record
from mergebot.core.commands.edits import EditedComment
from mergebot.core.model import Comment, Event, EventKind, Pull, Review, ReviewState, Thread, is_bot
from mergebot.github import locks
from mergebot.github.api import WHO, Api, Connection, login, moment
from mergebot.github.client import Json

MARK = "EYES"  # the reaction on an answered command
TOLD = "CONFUSED"  # on an edited comment, once its author was told that the edit did nothing
_REACTIONS = "reactionGroups { content viewerHasReacted }"
_WRITING = f"id fullDatabaseId body url author {WHO} editor {WHO} lastEditedAt viewerDidAuthor {_REACTIONS}"
_LABELS = Connection("labels", "name")
COMMENT = f"{_WRITING} createdAt"
_COMMENTS = Connection("comments", COMMENT)
REVIEW_BODY = f"{_WRITING} submittedAt"
_REVIEWS = Connection("reviews", f"{REVIEW_BODY} state authorCanPushToRepository commit {{ oid }}")
_EVENTS = {
    EventKind.LABELED: ("LABELED_EVENT", "label { name }"),
    EventKind.UNLABELED: ("UNLABELED_EVENT", "label { name }"),
    EventKind.CLOSED: ("CLOSED_EVENT", ""),
    EventKind.REOPENED: ("REOPENED_EVENT", ""),
    EventKind.FORCE_PUSHED: ("HEAD_REF_FORCE_PUSHED_EVENT", "beforeCommit { oid } afterCommit { oid }"),
    EventKind.BASE_CHANGED: ("BASE_REF_CHANGED_EVENT", "previousRefName currentRefName"),
    EventKind.BASE_FORCE_PUSHED: ("BASE_REF_FORCE_PUSHED_EVENT", ""),
    EventKind.BASE_FOLLOWED: ("AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT", "oldBase newBase"),
    EventKind.READY: ("READY_FOR_REVIEW_EVENT", ""),
}


def _timeline(kinds: Sequence[EventKind]) -> Connection:
    nodes = " ".join(f"... on {kind} {{ createdAt actor {WHO} {_EVENTS[kind][1]} }}" for kind in kinds)
    types = " ".join(_EVENTS[kind][0] for kind in kinds)
    # An event about a label that has since been deleted is null.
    return Connection("timelineItems", f"__typename {nodes}", f"itemTypes: [{types}]", skips_nulls=True)


_TIMELINES = {
    "PullRequest": replace(_timeline(list(EventKind)), alias="pullEvents"),
    "Issue": replace(_timeline(list(EventKind)[:4]), alias="issueEvents"),
}
_THREAD = f"id number title body url closed locked createdAt author {WHO} {_LABELS} {_COMMENTS}"
_FIELD = f"""issueOrPullRequest(number: $it) {{
  __typename
  ... on Issue {{ {_THREAD} {_TIMELINES["Issue"]} {locks.fields("Issue")} }}
  ... on PullRequest {{
    {_THREAD} {_TIMELINES["PullRequest"]} {_REVIEWS} {locks.fields("PullRequest")}
    isDraft merged mergeCommit {{ oid }} isCrossRepository maintainerCanModify
    headRefName headRefOid headRepository {{ nameWithOwner }}
    baseRefName baseRefOid baseRef {{ target {{ oid }} }}
    commits(first: 1) {{ nodes {{ commit {{ author {{ user {{ login }} }} }} }} }}
  }}
}}"""


@dataclass(frozen=True)
class Conversation:
    thread: Thread
    lock: locks.ConversationLock


def read(api: Api, numbers: Sequence[int]) -> dict[int, Conversation | None]:
    """None for a number that is no issue or pull request."""
    nodes = api.each(_FIELD, "Int!", numbers, size=10, tolerate=["NOT_FOUND"])
    return {
        number: node and Conversation(_thread(api, node), locks.shown(node))
        for number, node in zip(numbers, nodes, strict=True)
    }


def comments(api: Api, node_ids: Sequence[str]) -> list[Comment]:
    """Reads those that still exist, with what REST's list leaves out: who edited them, and the bot's reactions."""
    nodes = api.nodes(node_ids, f"... on IssueComment {{ {COMMENT} }}", tolerate=["NOT_FOUND"])
    return [comment_of(api, node) for node in nodes if node]


def _reacted(node: Json, content: str) -> bool:
    return any(group["content"] == content and group["viewerHasReacted"] for group in node["reactionGroups"] or ())


def _thread(api: Api, node: Json) -> Thread:
    kind = node["__typename"]
    reviews = [each for each in api.all_of(node, kind, _REVIEWS) if each["submittedAt"]] if "reviews" in node else []
    comments = [comment_of(api, each) for each in api.all_of(node, kind, _COMMENTS)]
    comments += [comment_of(api, each) for each in reviews if each["body"]]
    thread = Thread(
        node_id=node["id"],
        number=node["number"],
        title=node["title"],
        body=node["body"] or "",
        author=login(node["author"]),
        url=node["url"],
        created_at=moment(node["createdAt"]),
        is_open=not node["closed"],
        locked=node["locked"],
        labels=tuple(each["name"] for each in api.all_of(node, kind, _LABELS)),
        comments=tuple(sorted(comments, key=lambda comment: (comment.at, comment.id))),
        events=tuple(map(_event, api.all_of(node, kind, _TIMELINES[kind]))),
    )
    return _pull(thread, node, reviews) if kind == "PullRequest" else thread


def _pull(thread: Thread, node: Json, reviews: list[Json]) -> Pull:
    # On a reland or cherry-pick that the bot opened, the original author counts as the author.
    origins = [each.to for comment, each in record.records(thread, "origin") if comment.author == thread.author]
    first = next((each["commit"]["author"] for each in node["commits"]["nodes"]), None)
    return Pull(
        **vars(replace(thread, author=next(filter(None, origins), thread.author))),
        head=node["headRefOid"],
        head_branch=node["headRefName"],
        head_repo=node["headRepository"] and node["headRepository"]["nameWithOwner"],
        base=node["baseRef"]["target"]["oid"] if node["baseRef"] else node["baseRefOid"],
        base_branch=node["baseRefName"],
        from_fork=node["isCrossRepository"],
        maintainer_can_modify=node["maintainerCanModify"],
        is_draft=node["isDraft"],
        merge_commit=(_oid(node["mergeCommit"]) or node["headRefOid"]) if node["merged"] else None,
        first_commit_by=first and first["user"] and first["user"]["login"],
        reviews=tuple(sorted(map(_review, reviews), key=lambda review: (review.at, review.id))),
    )


def _oid(commit: Json) -> str | None:
    return commit["oid"] if commit else None


def comment_of(api: Api, node: Json) -> Comment:
    in_review = "submittedAt" in node
    at = moment(node["submittedAt" if in_review else "createdAt"])
    # A review may be edited freely while it is a draft.
    edited = node["lastEditedAt"] and not (in_review and moment(node["lastEditedAt"]) <= at)
    author = login(node["author"])
    comment = Comment(
        id=int(node["fullDatabaseId"]),
        node_id=node["id"],
        author=author,
        body=node["body"],
        at=at,
        url=node["url"],
        editor=login(node["editor"]) if edited else None,
        mine=is_bot(author) if api.observer else node["viewerDidAuthor"],
        marked=_reacted(node, MARK),
        in_review=in_review,
    )
    if not edited:
        return comment
    return EditedComment(**vars(comment), edited_at=moment(node["lastEditedAt"]), is_told=_reacted(node, TOLD))


def _review(node: Json) -> Review:
    return Review(
        id=int(node["fullDatabaseId"]),
        author=login(node["author"]),
        state=ReviewState(node["state"]),
        at=moment(node["submittedAt"]),
        commit=_oid(node["commit"]),
        can_push=node["authorCanPushToRepository"],
    )


def _event(node: Json) -> Event:
    return Event(
        kind=EventKind(node["__typename"]),
        actor=login(node["actor"]),
        at=moment(node["createdAt"]),
        label=node["label"]["name"] if node.get("label") else None,
        before=_oid(node.get("beforeCommit")),
        after=_oid(node.get("afterCommit")),
        old_base=node.get("previousRefName") or node.get("oldBase"),
        new_base=node.get("currentRefName") or node.get("newBase"),
    )
