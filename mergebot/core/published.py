"""The check that the bot publishes: its name, and how to tell it from a job of the same name."""

from dataclasses import dataclass

from mergebot.core.model import State

NAME = "mergebot"
MERGE_GROUPS = "gh-readonly-queue/"  # the branches of GitHub's own queue
ADVICE_ONLY = "I only advise here and write to no branch, since `landing.method` is `none`."
ID_PREFIX = "mergebot:"  # of its `external_id`, which a workflow cannot choose for a job


@dataclass(frozen=True)
class Check:
    state: State  # pending, passed or failed
    title: str
    summary: str


@dataclass(frozen=True)
class Posted:
    """The check as a commit shows it."""

    id: int
    state: State
    text: str  # a digest of its words
    ci: str  # a digest of the runs that it was made from


def is_published(name: str, external_id: str | None) -> bool:
    return name == NAME and (external_id or "").startswith(ID_PREFIX)
