"""Branches: their tips, the pull requests that chain them, and when they moved."""

from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.model import Push
from mergebot.errors import ApiRefused
from mergebot.github import protection
from mergebot.github.api import Api, Connection, moment
from mergebot.github.client import Json

_LEVELS = 6  # of a chain, read in one request
_PULL = "number closed headRefName baseRefName isCrossRepository repository { nameWithOwner }"


@dataclass(frozen=True)
class Link:
    """A pull request of this repository, as a step in a chain."""

    number: int
    is_open: bool
    base_branch: str


@dataclass(frozen=True)
class Branch:
    protected: bool
    link: Link | None  # set if it is the head of exactly one open pull request


def tip(api: Api, branch: str) -> str | None:
    [ref] = api.each("ref(qualifiedName: $it) { target { oid } }", "String!", [f"refs/heads/{branch}"])
    return ref["target"]["oid"] if ref else None


def under(api: Api, prefix: str) -> dict[str, str]:
    """Name: tip, of the branches whose names start with `prefix`, which ends in a slash."""
    refs = Connection("refs", "name target { oid }", "refPrefix: $prefix")
    nodes = api.listing(refs, {"prefix": ("String!", f"refs/heads/{prefix}")})
    return {prefix + node["name"]: node["target"]["oid"] for node in nodes}


def chain_from(api: Api, branch: str) -> dict[str, Branch]:
    """Reads `branch`, if it exists, and as many of the branches below it as one request can show."""
    return protection.asking_for_guard(lambda guard_fields: _chain_from(api, branch, guard_fields))


def _chain_from(api: Api, branch: str, guard_fields: str) -> dict[str, Branch]:
    level = ""
    for _ in range(_LEVELS):
        below = level and f"baseRef {{ {level} }}"
        level = f"""{guard_fields}
        associatedPullRequests(states: OPEN, first: 1) {{ totalCount nodes {{ {_PULL} {below} }} }}"""
    [ref] = api.each(f"ref(qualifiedName: $it) {{ {level} }}", "String!", [f"refs/heads/{branch}"])
    found: dict[str, Branch] = {}
    while ref:
        pulls = ref["associatedPullRequests"]
        only = pulls["nodes"][0] if pulls["totalCount"] == 1 and _is_local(api, pulls["nodes"][0]) else {}
        found[ref["name"]] = Branch(protection.guard_of(api, ref).protected, _link(only) if only else None)
        ref = only.get("baseRef")
    return found


def _is_local(api: Api, pull: Json) -> bool:
    return not pull["isCrossRepository"] and pull["repository"]["nameWithOwner"].lower() == str(api.repo).lower()


def _link(pull: Json) -> Link:
    return Link(pull["number"], not pull["closed"], pull["baseRefName"])


def pulls_from(api: Api, branch: str) -> list[Link]:
    """Every pull request of this repository whose head is `branch`, oldest first."""
    pulls = api.listing(Connection("pullRequests", _PULL, "headRefName: $branch"), {"branch": ("String!", branch)})
    return sorted((_link(pull) for pull in pulls if _is_local(api, pull)), key=lambda link: link.number)


def has_pulls_onto(api: Api, branch: str) -> bool:
    field = "pullRequests(baseRefName: $it, states: OPEN, first: 1) { totalCount }"
    return bool(api.each(field, "String!", [branch])[0]["totalCount"])


def pushes(api: Api, repo: str, branch: str | None = None) -> Iterator[Push]:
    """Newest first. Gives nothing for a fork that the token cannot see, so callers need other evidence too."""
    params = {"ref": f"refs/heads/{branch}"} if branch else {}
    try:
        for row in api.client.pages(f"/repos/{repo}/activity", None, **params):
            actor = row["actor"]["login"] if row.get("actor") else "ghost"
            name = row["ref"].removeprefix("refs/heads/")
            yield Push(name, row["before"], row["after"], moment(row["timestamp"]), actor)
    except ApiRefused as error:
        if error.status not in (403, 404):
            raise
