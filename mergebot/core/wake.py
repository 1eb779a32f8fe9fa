"""An event says only where to look. What is true is then read from GitHub."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mergebot.core import freezes, published, record
from mergebot.core.relay import RELAY_WORKFLOW, relayed_pull

DISABLED_LABEL, UNSTABLE_LABEL = "skipped", "unstable"
_NOTICE_LABELS = (freezes.LABEL, DISABLED_LABEL, UNSTABLE_LABEL)  # no other issue can change a decision


@dataclass(frozen=True)
class Wake:
    threads: frozenset[int] = frozenset()  # pull requests and issues
    heads: frozenset[tuple[str, str]] = frozenset()  # commits whose checks changed, each with its branch or ""
    branches: frozenset[str] = frozenset()  # that were pushed to
    all_waiting: bool = False  # something changed that any request may wait for
    sweep: bool = False

    def __or__(self, other: "Wake") -> "Wake":
        return Wake(
            self.threads | other.threads,
            self.heads | other.heads,
            self.branches | other.branches,
            self.all_waiting or other.all_waiting,
            self.sweep or other.sweep,
        )

    def __bool__(self) -> bool:
        return self != Wake()


def from_event(name: str, payload: Mapping[str, Any]) -> Wake:
    """Nothing for an event that does not matter, or that lacks its usual fields."""
    try:
        return _wake(name, payload)
    except (KeyError, TypeError, ValueError, AttributeError):
        return Wake()


def _wake(name: str, payload: Mapping[str, Any]) -> Wake:
    if name in ("schedule", "workflow_dispatch"):
        return Wake(sweep=True, all_waiting=True)
    if name == "issue_comment":
        body = payload["comment"]["body"] or ""
        changed = payload["action"] != "created"  # a command or a record may be gone
        # The bot's own comments and edits must not wake it.
        matters = payload["sender"]["type"] != "Bot" or record.read(body) is None
        return (
            Wake(threads=frozenset([int(payload["issue"]["number"])]))
            if matters and (changed or "@" in body)
            else Wake()
        )
    if name == "issues":
        labelled = [int(payload["issue"]["number"])] if payload["action"] == "labeled" else []  # for `labels.cc`
        labels = [*payload["issue"].get("labels", ()), *filter(None, [payload.get("label")])]
        is_notice = any(label["name"].casefold() in _NOTICE_LABELS for label in labels)
        return Wake(threads=frozenset(labelled), all_waiting=is_notice)
    if name.startswith("pull_request"):
        return Wake(threads=frozenset([int(payload["pull_request"]["number"])]))
    if name == "push" and payload["ref"].startswith("refs/heads/"):
        return Wake(branches=frozenset([payload["ref"].removeprefix("refs/heads/")]))
    if name == "status":
        tips = [each["name"] for each in payload.get("branches", ()) if each["commit"]["sha"] == payload["sha"]]
        return Wake(heads=frozenset((str(payload["sha"]), str(branch)) for branch in tips or [""]))
    if name == "merge_group":
        group = payload[name]
        return Wake(heads=frozenset([(str(group["head_sha"]), group["head_ref"].removeprefix("refs/heads/"))]))
    if name in ("workflow_run", "check_suite", "check_run"):
        run = payload[name]
        if published.is_published(run.get("name"), run.get("external_id")) and payload["action"] != "rerequested":
            return Wake()
        if run.get("path") == RELAY_WORKFLOW and (number := relayed_pull(run["display_title"])):
            return Wake(threads=frozenset([number]))
        branch = (run.get("check_suite") or run).get("head_branch")
        return Wake(heads=frozenset([(str(run["head_sha"]), str(branch or ""))]))
    return Wake()
