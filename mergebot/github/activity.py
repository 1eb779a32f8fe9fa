"""What has happened lately. Each of these costs by the activity, not by the size of the repository."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from mergebot.core.commands.edits import EditedComment
from mergebot.core.model import Comment
from mergebot.errors import ApiRefused
from mergebot.github import threads
from mergebot.github.api import WHO, Api, Connection, login, moment, stamp
from mergebot.github.client import Json


@dataclass(frozen=True)
class Brief:
    """An issue or a pull request, without its discussion."""

    number: int
    title: str
    author: str
    url: str
    is_open: bool
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Logged:
    sha: str
    message: str
    at: datetime


@dataclass(frozen=True)
class UpdatedPull:
    number: int
    at: datetime
    head: str
    is_open: bool
    is_locked: bool
    reviews: tuple[Comment, ...]  # the bodies of its newest ones
    hides_reviews: bool  # it has more recent ones than those


@dataclass(frozen=True)
class Glance:
    """A pull request with its first and last comments, among which the bot's are as a rule."""

    number: int
    head: str = ""
    is_open: bool = True
    updated_at: datetime | None = None
    comments: tuple[Comment, ...] = ()


_LABELLED = Connection("pullRequests", "number", "labels: [$label]")
_SOME_COMMENTS = f"{{ nodes {{ {threads.COMMENT} }} }}"
# The sizes of these two keep the first request of a run at one point.
_GLANCES = Connection(
    "pullRequests",
    f"""number headRefOid closed updatedAt
    first: comments(first: 15) {_SOME_COMMENTS} last: comments(last: 15) {_SOME_COMMENTS}""",
    "labels: [$label]",
    size=25,
)
_UPDATED = Connection(
    "pullRequests",
    f"""number updatedAt headRefOid closed locked
    reviews(last: 10) {{ pageInfo {{ hasPreviousPage }} nodes {{ {threads.REVIEW_BODY} }} }}""",
    "orderBy: {field: UPDATED_AT, direction: DESC}",
    size=75,
    alias="updated",
)
_BRIEF = f"number title url closed author {WHO}"


def comments_since(api: Api, since: datetime, newest_first: bool = False) -> Iterator[tuple[int, Comment]]:
    """Lists comments written or edited since then, with their thread's number. Oldest first misses no new one.

    `marked` here means only that an unedited comment has that reaction, from anyone.
    """
    direction = "desc" if newest_first else "asc"
    for row in api.client.pages(f"{api.path}/issues/comments", since=stamp(since), sort="created", direction=direction):
        author = row["user"]["login"] if row["user"] else "ghost"
        comment = Comment(
            row["id"], row["node_id"], author, row["body"] or "", moment(row["created_at"]), row["html_url"]
        )
        if row["updated_at"] != row["created_at"]:
            comment = EditedComment(**vars(comment), edited_at=moment(row["updated_at"]))
        elif row.get("reactions", {}).get(threads.MARK.lower()):
            comment = replace(comment, marked=True)
        yield int(row["issue_url"].rpartition("/")[2]), comment


def last_sweep(api: Api, workflow: str) -> datetime | None:
    """When the newest scheduled run of `workflow` that succeeded was started."""
    try:
        runs = api.client.rest("GET", f"{api.path}/actions/runs", event="schedule", status="success", per_page=50)
    except ApiRefused:
        return None
    return max((moment(run["created_at"]) for run in runs["workflow_runs"] if run["path"] == workflow), default=None)


def labelled_pulls(api: Api, label: str) -> list[int]:
    """Closed ones too."""
    nodes = api.listing(_LABELLED, {"label": ("String!", label)})
    return [node["number"] for node in nodes]


def labelled_issues(api: Api, label: str) -> list[Brief]:
    """Open ones, without their labels."""
    connection = Connection("issues", _BRIEF, "labels: [$label], states: OPEN")
    return [_brief(node) for node in api.listing(connection, {"label": ("String!", label)})]


def glances_at(api: Api, label: str) -> list[Glance]:
    """Of the pull requests with a label, closed ones too. It costs the same however long their discussions are."""
    return [_glance(api, node) for node in api.listing(_GLANCES, {"label": ("String!", label)})]


def _glance(api: Api, node: Json) -> Glance:
    comments = {found["id"]: found for end in ("first", "last") for found in node[end]["nodes"] if found}
    read = tuple(threads.comment_of(api, found) for found in comments.values())
    return Glance(node["number"], node["headRefOid"], not node["closed"], moment(node["updatedAt"]), read)


def first_updated(api: Api) -> Json:
    """Reads the first page for `updated_pulls`, which is the same whatever the time asked about."""
    return api.query(f"id {_UPDATED}")


def updated_pulls(api: Api, first: Json, since: datetime) -> list[UpdatedPull]:
    """GitHub has no list of recent reviews, but a review updates its pull request."""
    nodes = api.all_of(first, "Repository", _UPDATED)
    recent = itertools.takewhile(lambda node: moment(node["updatedAt"]) >= since, nodes)
    return [_updated_pull(api, node, since) for node in recent]


def _updated_pull(api: Api, node: Json, since: datetime) -> UpdatedPull:
    reviews = [threads.comment_of(api, review) for review in node["reviews"]["nodes"] if review["submittedAt"]]
    return UpdatedPull(
        number=node["number"],
        at=moment(node["updatedAt"]),
        head=node["headRefOid"],
        is_open=not node["closed"],
        is_locked=node["locked"],
        reviews=tuple(reviews),
        hides_reviews=node["reviews"]["pageInfo"]["hasPreviousPage"] and all(review.at >= since for review in reviews),
    )


def open_pulls_at(api: Api, head: str, branch: str) -> list[int]:
    """Check events name no pull request for a fork, so go by the head: its branch if known, else recent ones."""
    if branch:
        connection = Connection("pullRequests", "number headRefOid", "headRefName: $branch, states: OPEN")
        nodes = api.listing(connection, {"branch": ("String!", branch)})
    else:
        order = "states: OPEN, orderBy: {field: UPDATED_AT, direction: DESC}"
        nodes = itertools.islice(api.listing(Connection("pullRequests", "number headRefOid", order)), 100)
    return [node["number"] for node in nodes if node["headRefOid"] == head]


def trunk_commits(api: Api, branch: str, since: datetime) -> Iterator[Logged]:
    """A branch's commits since then, and of the latest 100 whatever their dates say."""
    history = Connection("history", "oid message committedDate")
    field = f"ref(qualifiedName: $it) {{ target {{ ... on Commit {{ id {history} }} }} }}"
    [ref] = api.each(field, "String!", [f"refs/heads/{branch}"])
    for seen, node in enumerate(api.all_of(ref["target"], "Commit", history) if ref else (), 1):
        yield Logged(node["oid"], node["message"], moment(node["committedDate"]))
        if seen % history.size == 0 and moment(node["committedDate"]) < since:
            return


def briefs(api: Api, numbers: Sequence[int]) -> list[Brief]:
    """Of those numbers that are pull requests."""
    field = f"pullRequest(number: $it) {{ {_BRIEF} labels(first: 100) {{ nodes {{ name }} }} }}"
    return [_brief(node) for node in api.each(field, "Int!", numbers, size=100, tolerate=["NOT_FOUND"]) if node]


def _brief(node: Json) -> Brief:
    labels = tuple(label["name"] for label in node["labels"]["nodes"]) if "labels" in node else ()
    return Brief(node["number"], node["title"], login(node["author"]), node["url"], not node["closed"], labels)
