"""What is kept of a webhook: whose it is, and where to look."""

import hashlib
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from mergebot.core.wake import Wake, from_event

_ACCESS_EVENTS = ("installation", "installation_repositories", "installation_target", "repository", "public")
_PASSING = ("success", "neutral", "skipped")


class Progress(Enum):
    STARTED = auto()
    PASSED = auto()
    FAILED = auto()
    SUITE_OVER = auto()


@dataclass(frozen=True)
class EventRepo:
    """The repository, as the event gave it. That may be out of date."""

    id: int
    owner: str
    name: str
    is_private: bool


@dataclass(frozen=True)
class CheckEvent:
    """News of a check, a commit status, a check suite or a workflow run."""

    head: str
    progress: Progress
    key: str | None  # a check's id, or a `status_key`; None for a suite or a workflow run
    run: int  # the id of its suite, or of the workflow run; 0 for a status
    is_of_a_pull: bool = False  # whatever its branch is called, which may be a fork's


@dataclass(frozen=True)
class Delivery:
    id: str
    installation: int
    repo: EventRepo | None = None
    wake: Wake = field(default_factory=Wake)
    check: CheckEvent | None = None
    changes_access: bool = False  # which repositories the App has, or their names or privacy
    is_plain: bool = False  # it is about a pull request, and holds no command
    new_head: str | None = None  # of that pull request


def status_key(context: str) -> str:
    """Makes a digest that is short and safe to store, whatever the commit status is called."""
    return hashlib.sha256(context.encode(errors="replace")).hexdigest()[:16]


def read(id_: str, event: str, payload: Any) -> Delivery | None:
    """Picks out what matters of an event. Returns None if nothing does, or if it lacks its usual fields."""
    try:
        installation = _valid_id(payload["installation"]["id"])
        wake, changes_access = from_event(event, payload), event in _ACCESS_EVENTS
        if not wake and not changes_access:
            return None
        repo = _repo(payload["repository"]) if wake or "repository" in payload else None
        check = _check_event(event, payload, min(wake.heads)[0]) if wake.heads and event != "merge_group" else None
        is_new = event == "pull_request" and payload["action"] in ("opened", "reopened", "synchronize") and wake.threads
        new_head = _short_ascii(payload["pull_request"]["head"]["sha"]) if is_new else None
        return Delivery(id_, installation, repo, wake, check, changes_access, _is_plain(event, payload), new_head)
    except (KeyError, TypeError, ValueError, AttributeError):
        return None


def _is_plain(event: str, payload: Any) -> bool:
    if event == "pull_request_review":
        return payload["action"] == "submitted" and "@" not in (payload["review"].get("body") or "")
    if event == "pull_request" and "base" in (payload.get("changes") or ()):  # its results are then stale
        return False
    return event in ("pull_request", "pull_request_review_thread")


def _valid_id(value: object) -> int:
    if type(value) is not int or not 0 < value < 2**63:
        raise ValueError
    return value


def _short_ascii(text: str) -> str:
    if not (text.isascii() and text.isprintable() and 0 < len(text) <= 100):
        raise ValueError
    return text


def _repo(repository: Any) -> EventRepo:
    owner, name = map(_short_ascii, repository["full_name"].split("/"))
    return EventRepo(_valid_id(repository["id"]), owner, name, repository.get("private") is not False)


def _check_event(event: str, payload: Any, head: str) -> CheckEvent:
    head = _short_ascii(head)
    if event == "status":
        result = None if payload["state"] == "pending" else payload["state"]
        return CheckEvent(head, _progress(result), status_key(payload["context"]), 0)
    about = payload[event]
    if event == "check_run":
        key, suite = str(_valid_id(about["id"])), _valid_id(about["check_suite"]["id"])
        return CheckEvent(head, _progress(about.get("conclusion")), key, suite)
    progress = Progress.SUITE_OVER if payload.get("action") == "completed" else Progress.STARTED
    return CheckEvent(head, progress, None, _valid_id(about["id"]), str(about.get("event")).startswith("pull_request"))


def _progress(result: str | None) -> Progress:
    return Progress.STARTED if result is None else Progress.PASSED if result in _PASSING else Progress.FAILED
