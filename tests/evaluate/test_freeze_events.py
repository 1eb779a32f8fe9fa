"""The sandbox keeps to GitHub's schema, so a reply that breaks the schema is written out here."""

from mergebot.core.model import Repo
from mergebot.github import freezes
from mergebot.github.api import Api

AT = "2030-01-01T00:00:00Z"


def page(*nodes):
    return {"nodes": list(nodes), "pageInfo": {"hasNextPage": False}}


def labelled(by, label):
    return {"__typename": "LabeledEvent", "createdAt": AT, "actor": {"__typename": "User", "login": by}, "label": label}


def test_the_event_of_a_deleted_label_is_passed_over():
    events = page(labelled("dave", None), labelled("bob", {"name": "Merge Blocking"}))
    reply = {"freezes": page({"number": 1, "title": "Outage", "timelineItems": events})}

    [issue] = freezes.open_in(Api(None, Repo("acme", "widgets", "https://github.com"), False), reply)

    assert issue.labellers == ["bob"]
