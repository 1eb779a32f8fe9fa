"""What can happen to an issue or a pull request's conversation: comments, reactions, labels, reviews, closing."""

import re

from mergebot.sandbox import payloads
from mergebot.sandbox.model import (
    Account,
    Comment,
    Issue,
    Label,
    Pull,
    Reaction,
    Refusal,
    Repo,
    Review,
    Text,
    TimelineEvent,
)

MAX_BODY = 65_536
CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(\S*?)(?:#|/issues/|/pull/)(\d+)", re.I)


def announce(issue: Issue, actor: Account, action: str, **more: object) -> None:
    hub = issue.repo.hub
    issue.updated_at = hub.clock.now()
    if isinstance(issue, Pull):
        pull = payloads.pull(issue)
        hub.emit("pull_request", issue.repo, actor, action=action, number=issue.number, pull_request=pull, **more)
    else:
        hub.emit("issues", issue.repo, actor, action=action, issue=payloads.issue(issue), **more)


def record(issue: Issue, actor: Account, kind: str, **fields: object) -> None:
    hub = issue.repo.hub
    issue.timeline.append(hub.keep(TimelineEvent(kind, actor, hub.clock.now(), fields)))


def open_issue(repo: Repo, author: Account, title: str, body: str) -> Issue:
    now = repo.hub.clock.now()
    issue = repo.hub.keep(Issue(author, body, now, repo, len(repo.issues) + 1, title, now))
    repo.issues[issue.number] = issue
    announce(issue, author, "opened")
    return issue


def edit_issue(issue: Issue, actor: Account, title: str | None = None, body: str | None = None) -> None:
    changes = {}
    if title not in (None, issue.title):
        record(issue, actor, "RenamedTitleEvent", previousTitle=issue.title, currentTitle=title)
        changes["title"], issue.title = {"from": issue.title}, title or ""
    if body not in (None, issue.body):
        issue.edits.append((actor, issue.repo.hub.clock.now()))
        changes["body"], issue.body = {"from": issue.body}, body or ""
    if changes:
        announce(issue, actor, "edited", changes=changes)


def close(issue: Issue, actor: Account, closer: object = None) -> None:
    if issue.state == "OPEN":
        issue.state, issue.closed_at = "CLOSED", issue.repo.hub.clock.now()
        record(issue, actor, "ClosedEvent", closer=closer)
        announce(issue, actor, "closed")


def reopen(issue: Issue, actor: Account) -> None:
    if issue.state != "OPEN":
        issue.state, issue.closed_at = "OPEN", None
        record(issue, actor, "ReopenedEvent")
        announce(issue, actor, "reopened")


def lock(issue: Issue, actor: Account, reason: str | None = None) -> None:
    if not issue.locked:
        issue.locked, issue.lock_reason = True, reason
        record(issue, actor, "LockedEvent", lockReason=reason)
        announce(issue, actor, "locked")


def unlock(issue: Issue, actor: Account) -> None:
    if issue.locked:
        issue.locked, issue.lock_reason = False, None
        record(issue, actor, "UnlockedEvent")
        announce(issue, actor, "unlocked")


def _check_unlocked(issue: Issue, actor: Account, deed: str) -> None:
    if issue.locked and actor.kind == "Bot":
        raise Refusal(403, f"Unable to {deed} because issue is locked.")


def closed_by(repo: Repo, text: str) -> list[Issue]:
    """What the closing keywords in a description or commit message name."""
    numbers = (int(number) for where, number in CLOSES.findall(text) if where in ("", repo.full_name, repo.url))
    return [repo.issues[number] for number in dict.fromkeys(numbers) if number in repo.issues]


def _announce_comment(comment: Comment, actor: Account, action: str, **more: object) -> None:
    issue, hub = comment.issue, comment.issue.repo.hub
    issue.updated_at = hub.clock.now()
    about = {"issue": payloads.issue(issue), "comment": payloads.comment(comment)}
    hub.emit("issue_comment", issue.repo, actor, action=action, **about, **more)


def _checked(body: str) -> str:
    if not body.strip():
        raise Refusal(422, "Body can't be blank")
    if len(body) > MAX_BODY:
        raise Refusal(422, f"Body is too long (maximum is {MAX_BODY} characters)")
    return body


def add_comment(issue: Issue, author: Account, body: str) -> Comment:
    _check_unlocked(issue, author, "create comment")
    hub = issue.repo.hub
    comment = hub.keep(Comment(author, _checked(body), hub.clock.now(), issue))
    issue.comments.append(comment)
    _announce_comment(comment, author, "created")
    return comment


def edit_comment(comment: Comment, editor: Account, body: str) -> None:
    _check_unlocked(comment.issue, editor, "edit comment")
    old, comment.body = comment.body, _checked(body)
    comment.edits.append((editor, comment.issue.repo.hub.clock.now()))
    _announce_comment(comment, editor, "edited", changes={"body": {"from": old}})


def delete_comment(comment: Comment, actor: Account) -> None:
    comment.issue.comments.remove(comment)
    del comment.issue.repo.hub.nodes[comment.node_id]
    record(comment.issue, actor, "CommentDeletedEvent", deletedCommentAuthor=comment.author)
    _announce_comment(comment, actor, "deleted")


def react(text: Text, user: Account, content: str, now: int) -> Reaction:
    if isinstance(text, Comment | Review):
        _check_unlocked(text.issue, user, "react")
    for reaction in text.reactions:
        if (reaction.user, reaction.content) == (user, content):
            return reaction
    text.reactions.append(Reaction(user, content, now))
    return text.reactions[-1]


def create_label(repo: Repo, name: str, color: str = "ededed", description: str = "") -> Label:
    if name.lower() in repo.labels:
        raise Refusal(422, "Name has already been taken")
    if len(name) > 50 or len(description) > 100 or not re.fullmatch("[0-9a-fA-F]{6}", color):
        raise Refusal(422, "Validation Failed: a label's name, description or color is invalid")
    repo.labels[name.lower()] = repo.hub.keep(Label(name, color, description))
    return repo.labels[name.lower()]


def label_named(repo: Repo, name: str) -> Label:
    """Made on first use, as GitHub's REST API does."""
    return repo.labels.get(name.lower()) or create_label(repo, name)


def add_label(issue: Issue, actor: Account, label: Label) -> None:
    if label not in issue.labels:
        issue.labels.append(label)
        record(issue, actor, "LabeledEvent", label=label)
        announce(issue, actor, "labeled", label=payloads.label(label))


def remove_label(issue: Issue, actor: Account, label: Label) -> None:
    if label in issue.labels:
        issue.labels.remove(label)
        record(issue, actor, "UnlabeledEvent", label=label)
        announce(issue, actor, "unlabeled", label=payloads.label(label))


def _announce_review(review: Review, actor: Account, action: str) -> None:
    pull, hub = review.issue, review.issue.repo.hub
    pull.updated_at = hub.clock.now()
    about = {"review": payloads.review(review), "pull_request": payloads.pull(pull)}
    hub.emit("pull_request_review", pull.repo, actor, action=action, **about)


def add_review(pull: Pull, author: Account, state: str, body: str) -> Review:
    hub = pull.repo.hub
    review = hub.keep(Review(author, body, hub.clock.now(), pull, state, pull.head))
    pull.reviews.append(review)
    _announce_review(review, author, "submitted")
    return review


def dismiss_review(review: Review, actor: Account) -> None:
    record(review.issue, actor, "ReviewDismissedEvent", review=review, previousReviewState=review.state)
    review.state = "DISMISSED"
    _announce_review(review, actor, "dismissed")
