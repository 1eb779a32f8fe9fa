"""Views of issues, pull requests, comments, reviews and timelines."""

import re
from collections.abc import Sequence
from typing import Any

from mergebot.sandbox.graph.views import connection, identity, ordered, view
from mergebot.sandbox.issues import closed_by
from mergebot.sandbox.model import (
    Comment,
    GitObject,
    Issue,
    Json,
    Pull,
    Reaction,
    Ref,
    Repo,
    Review,
    Text,
    Thread,
    TimelineEvent,
    Viewer,
    iso,
    seconds,
)
from mergebot.sandbox.payloads import association

REACTIONS = ("THUMBS_UP", "THUMBS_DOWN", "LAUGH", "HOORAY", "CONFUSED", "HEART", "ROCKET", "EYES")


@view.register
def _reaction(it: Reaction, viewer: Viewer) -> Json:
    user = it.user if it.user.kind == "User" else None  # the field's type has no room for a bot
    return identity("Reaction", it) | {"content": it.content, "user": user, "createdAt": iso(it.created_at)}


def _text(typename: str, it: Text, repo: Repo, viewer: Viewer) -> Json:
    def group(content: str) -> Json:
        users = [reaction.user for reaction in it.reactions if reaction.content == content]
        return {
            "__typename": "ReactionGroup",
            "content": content,
            "viewerHasReacted": viewer.account in users,
            "reactors": connection(lambda: users),
        }

    def edits() -> list[Json]:
        """Newest first. The first edit also adds an entry for the original text."""
        history = [(it.author, it.created_at), *it.edits] if it.edits else []
        return [{"__typename": "UserContentEdit", "editor": who, "editedAt": iso(at)} for who, at in history[::-1]]

    return identity(typename, it) | {
        "author": it.author,
        "authorAssociation": association(it.author, repo),
        "viewerDidAuthor": it.author is viewer.account,
        "repository": repo,
        "body": it.body,
        "createdAt": lambda: iso(it.created_at),
        "publishedAt": lambda: iso(it.created_at),
        "updatedAt": lambda: iso(it.changed_at),
        "lastEditedAt": iso(it.changed_at) if it.edits else None,
        "editor": it.edits[-1][0] if it.edits else None,
        "userContentEdits": connection(edits),
        "reactionGroups": lambda: [group(content) for content in REACTIONS],
        "reactions": connection(
            lambda content=None: [each for each in it.reactions if content in (None, each.content)]
        ),
    }


@view.register
def _comment(it: Comment, viewer: Viewer) -> Json:
    pull = it.issue if isinstance(it.issue, Pull) else None
    fields = {"url": it.url, "isMinimized": False, "issue": it.issue, "pullRequest": pull}
    return _text("IssueComment", it, it.issue.repo, viewer) | fields


def _can_push(review: Review) -> bool:
    repo = review.issue.repo
    return Viewer(repo.hub, review.author).has("write", repo)


@view.register
def _review(it: Review, viewer: Viewer) -> Json:
    return _text("PullRequestReview", it, it.issue.repo, viewer) | {
        "url": it.url,
        "state": it.state,
        "submittedAt": iso(it.created_at),
        "commit": GitObject(it.issue.repo, it.commit),
        "authorCanPushToRepository": _can_push(it),
        "pullRequest": it.issue,
    }


@view.register
def _thread(it: Thread, viewer: Viewer) -> Json:
    return identity("PullRequestReviewThread", it) | {"path": it.path, "isResolved": it.resolved, "isOutdated": False}


@view.register
def _event(it: TimelineEvent, viewer: Viewer) -> Json:
    return identity(it.kind, it) | {"actor": it.actor, "createdAt": iso(it.created_at), **it.fields}


def _item_type(item: Text | TimelineEvent) -> str:
    if isinstance(item, TimelineEvent):
        return re.sub("(?<=.)(?=[A-Z])", "_", item.kind).upper()
    return "ISSUE_COMMENT" if isinstance(item, Comment) else "PULL_REQUEST_REVIEW"


@view.register
def _issue(it: Issue, viewer: Viewer) -> Json:
    def timeline(itemTypes: Sequence[str] = (), since: str | None = None) -> list[Text | TimelineEvent]:
        items: list[Text | TimelineEvent] = [*it.timeline, *it.comments, *(it.reviews if isinstance(it, Pull) else [])]
        wanted = [item for item in items if not itemTypes or _item_type(item) in itemTypes]
        return sorted((item for item in wanted if item.created_at >= seconds(since)), key=lambda item: item.id)

    def comments(orderBy: Json | None = None) -> list[Comment]:
        return ordered(it.comments, orderBy and orderBy | {"field": "CHANGED_AT"})

    return _text("Issue", it, it.repo, viewer) | {
        "number": it.number,
        "title": it.title,
        "url": it.url,
        "state": it.state,
        "closed": it.state != "OPEN",
        "closedAt": iso(it.closed_at),
        "updatedAt": iso(it.updated_at),
        "locked": it.locked,
        "activeLockReason": it.lock_reason,
        "labels": connection(lambda: it.labels),
        "comments": connection(comments),
        "timelineItems": connection(timeline),
    }


@view.register
def _pull(it: Pull, viewer: Viewer) -> Json:
    repo = it.repo

    def branch(where: Repo, name: str) -> Ref | None:
        return Ref(where, f"refs/heads/{name}") if where.has_branch(name) else None

    def opinions(writersOnly: bool = False) -> list[Review]:
        latest = {review.author: review for review in it.reviews if review.state != "COMMENTED"}.values()
        return [review for review in latest if review.state != "DISMISSED" and (_can_push(review) or not writersOnly)]

    def closes(**_: Any) -> list[Issue]:
        """Closing keywords link an issue only from a pull request against the default branch."""
        named = closed_by(repo, it.body) if it.base_ref == repo.default_branch else []
        return [issue for issue in named if not isinstance(issue, Pull)]

    return _issue(it, viewer) | {
        "__typename": "PullRequest",
        "isDraft": it.draft,
        "headRefName": it.head_ref,
        "headRefOid": it.head,
        "headRef": lambda: branch(it.head_repo, it.head_ref),
        "headRepository": it.head_repo,
        "headRepositoryOwner": it.head_repo.owner,
        "baseRefName": it.base_ref,
        "baseRefOid": it.base,
        "baseRef": lambda: branch(repo, it.base_ref),
        "baseRepository": repo,
        "isCrossRepository": it.head_repo is not repo,
        "maintainerCanModify": it.maintainer_can_modify and it.head_repo is not repo,
        "merged": it.state == "MERGED",
        "mergedAt": iso(it.closed_at) if it.state == "MERGED" else None,
        "mergedBy": it.merged_by,
        "mergeCommit": GitObject(repo, it.merge_commit) if it.merge_commit else None,
        "stack": it.github_stack and {"__typename": "PullRequestStack", "id": "Stack", "number": it.github_stack},
        "commits": connection(
            lambda: repo.objects.between(it.base, it.head)[:250],
            lambda commit: {"__typename": "PullRequestCommit", "commit": GitObject(repo, commit.sha)},
        ),
        "reviews": connection(lambda states=(): [each for each in it.reviews if not states or each.state in states]),
        "latestOpinionatedReviews": connection(opinions),
        "reviewThreads": connection(lambda: it.threads),
        "closingIssuesReferences": connection(closes),
    }
