"""The issues that the bot opens and keeps up. Like its comments, each ends in a record."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus

from mergebot.core import record
from mergebot.core.model import is_bot
from mergebot.core.record import Record
from mergebot.errors import ApiRefused
from mergebot.github.api import WHO, Api, Connection, login
from mergebot.github.client import Json

log = logging.getLogger(__name__)
_FIELDS = f"number url title body closed viewerDidAuthor author {WHO} editor {WHO}"


@dataclass(frozen=True)
class BotIssue:
    number: int
    url: str
    title: str
    body: str
    is_open: bool
    record: Record
    is_unedited: bool = True  # by anyone else


def labelled(api: Api, label: str, is_open: bool, most: int | None = None) -> list[BotIssue]:
    """Lists the bot's among the `most` issues with that label that were updated last."""
    order = "orderBy: {field: UPDATED_AT, direction: DESC}"
    arguments = f"labels: [$label], states: {'OPEN' if is_open else 'CLOSED'}, {order}"
    nodes = api.listing(Connection("issues", _FIELDS, arguments, min(most or 100, 100)), {"label": ("String!", label)})
    return [issue for node in itertools.islice(nodes, most) for issue in _if_the_bots(api, node)]


def _if_the_bots(api: Api, node: Json) -> Iterator[BotIssue]:
    author, body = login(node["author"]), node["body"] or ""
    # A person may have added a note under the record.
    found = next(filter(None, map(record.read, reversed(body.splitlines()))), None)
    is_unedited = node["editor"] is None or login(node["editor"]) == author
    if not found and not is_unedited:  # or may have deleted it, and then only the title says what this is about
        found = Record(kind="breakage")
    if found and (is_bot(author) if api.observer else node["viewerDidAuthor"]):
        yield BotIssue(node["number"], node["url"], node["title"], body, not node["closed"], found, is_unedited)


def create(api: Api, title: str, body: str, label: str, found: Record) -> BotIssue | None:
    """The label goes on in the same request, so a later run finds the issue even if this reply is lost.

    Gives None if the repository has issues switched off.
    """
    try:
        made = api.client.rest("POST", f"{api.path}/issues", {"title": title, "body": body, "labels": [label]})
    except ApiRefused as error:
        if error.status != HTTPStatus.GONE:
            raise
        log.warning("Cannot open an issue: %s", error)
        return None
    return BotIssue(made["number"], made["html_url"], title, body, True, found)


def update(api: Api, issue: BotIssue, body: str, is_open: bool, title: str | None = None) -> None:
    """Writes only what differs."""
    changes = {"body": body} if body != issue.body.replace("\r\n", "\n").strip() else {}
    if title and title != issue.title:
        changes["title"] = title
    if is_open != issue.is_open:
        changes["state"] = "open" if is_open else "closed"
    if changes:
        api.client.rest("PATCH", f"{api.path}/issues/{issue.number}", changes)
