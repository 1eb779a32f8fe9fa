"""Reads the issues that may freeze merges."""

import itertools
from datetime import datetime

from mergebot.core.freezes import LABEL, Issue
from mergebot.core.model import Event, EventKind
from mergebot.github.api import WHO, Api, Connection, login, moment
from mergebot.github.client import Json

_EVENTS = Connection(
    "timelineItems",
    f"""__typename ... on ClosedEvent {{ createdAt }} ... on ReopenedEvent {{ createdAt }}
    ... on LabeledEvent {{ createdAt actor {WHO} label {{ name }} }}
    ... on UnlabeledEvent {{ createdAt label {{ name }} }}""",
    "itemTypes: [LABELED_EVENT UNLABELED_EVENT CLOSED_EVENT REOPENED_EVENT]",
    skips_nulls=True,  # an event about a label that has since been deleted
)
_ISSUE = f"id number title createdAt updatedAt author {WHO} {_EVENTS}"
OPEN = Connection("issues", _ISSUE, f'labels: ["{LABEL}"], states: OPEN', size=5, alias="freezes")


def open_in(api: Api, repository: Json) -> tuple[Issue, ...]:
    """From a repository that was read with `OPEN`."""
    return tuple(_issue(api, node, has_label=True) for node in api.all_of(repository, "Repository", OPEN))


def since(api: Api, start: datetime) -> list[Issue]:
    """By activity and not by label, because taking the label off ends a freeze too."""
    nodes = api.listing(Connection("issues", _ISSUE, "orderBy: {field: UPDATED_AT, direction: DESC}", size=50))
    recent = itertools.takewhile(lambda node: moment(node["updatedAt"]) >= start, nodes)
    return [issue for issue in (_issue(api, node) for node in recent) if issue.labellers]


def _bears_on_a_freeze(item: Json) -> bool:
    if "label" not in item:  # a closing or a reopening
        return True
    # A label that has since been deleted may be null here, although the schema forbids that.
    return item["label"] is not None and item["label"]["name"].casefold() == LABEL


def _issue(api: Api, node: Json, has_label: bool = False) -> Issue:
    events = [
        Event(EventKind(item["__typename"]), login(item.get("actor")), moment(item["createdAt"]))
        for item in api.all_of(node, "Issue", _EVENTS)
        if _bears_on_a_freeze(item)
    ]
    if has_label and not any(event.kind is EventKind.LABELED for event in events):  # the timeline can lag
        events.insert(0, Event(EventKind.LABELED, login(node["author"]), moment(node["createdAt"])))
    return Issue(node["number"], node["title"], tuple(events))
