"""Whether a conversation is locked. An App can neither comment nor react in one that is."""

from dataclasses import dataclass

from mergebot.github.api import WHO, login
from mergebot.github.client import Json


@dataclass(frozen=True)
class ConversationLock:
    node_id: str  # of the issue or pull request
    is_locked: bool
    reason: str | None  # given for the lock that it has, or last had
    lifted_by: str | None  # who unlocked it, if that came last


def fields(typename: str) -> str:
    """Selects what `shown` reads. The alias differs by type, since GraphQL cannot merge the two timelines."""
    return f"""activeLockReason locksOf{typename}: timelineItems(last: 2, itemTypes: [LOCKED_EVENT, UNLOCKED_EVENT]) {{
      nodes {{ __typename ... on LockedEvent {{ lockReason }} ... on UnlockedEvent {{ actor {WHO} }} }}
    }}"""


def shown(node: Json) -> ConversationLock:
    events = [event for event in node[f"locksOf{node['__typename']}"]["nodes"] if event]
    if node["locked"] or not events or events[-1]["__typename"] != "UnlockedEvent":
        return ConversationLock(node["id"], node["locked"], node["activeLockReason"], None)
    return ConversationLock(node["id"], False, events[0].get("lockReason"), login(events[-1]["actor"]))
