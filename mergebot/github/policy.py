"""Reads that only some policies need. None is made unless its policy is in use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from mergebot.errors import ApiRefused
from mergebot.github.api import WHO, Api, Connection, Variable, login

_THREADS = Connection("reviewThreads", "isResolved")


@dataclass(frozen=True)
class Linked:
    """A pull request of another repository."""

    name: str  # owner/repo#N
    url: str
    state: str  # open, closed or merged
    labels: tuple[str, ...]


def unresolved(api: Api, numbers: Sequence[int]) -> dict[int, int]:
    """How many conversations are open, by pull request."""
    pulls = api.each(f"pullRequest(number: $it) {{ id {_THREADS} }}", "Int!", numbers)
    return {
        number: sum(not thread["isResolved"] for thread in api.all_of(pull, "PullRequest", _THREADS))
        for number, pull in zip(numbers, pulls, strict=True)
    }


def status_creators(api: Api, shas: Sequence[str]) -> dict[str, str]:
    """Who set each status of these commits, by the status's id."""
    field = f"object(oid: $it) {{ ... on Commit {{ status {{ contexts {{ id creator {WHO} }} }} }} }}"
    statuses = [commit["status"] for commit in api.each(field, "GitObjectID!", shas) if commit and commit["status"]]
    return {each["id"]: login(each["creator"]) for status in statuses for each in status["contexts"]}


def app_id(api: Api, bot: str) -> int | None:
    """None for an App that the token may not look up."""
    try:
        return int(api.client.rest("GET", f"/apps/{quote(bot.removesuffix('[bot]'))}")["id"])
    except ApiRefused as error:
        if error.status not in (403, 404):
            raise
        return None


def public_pulls(api: Api, wanted: Sequence[tuple[str, str, int]]) -> Iterator[Linked]:
    """A private repository is left out even if the token can see it, since the reader may not."""
    fields: list[str] = []
    variables: dict[str, Variable] = {}
    for n, (owner, name, number) in enumerate(wanted):
        variables |= {f"o{n}": ("String!", owner), f"r{n}": ("String!", name), f"n{n}": ("Int!", number)}
        pull = f"pullRequest(number: $n{n}) {{ number url state labels(first: 100) {{ nodes {{ name }} }} }}"
        fields.append(f"x{n}: repository(owner: $o{n}, name: $r{n}) {{ nameWithOwner isPrivate {pull} }}")
    for repo in api.ask(" ".join(fields), variables, ["NOT_FOUND", "FORBIDDEN"]).values() if wanted else ():
        if repo and not repo["isPrivate"] and (found := repo["pullRequest"]):
            labels = tuple(label["name"] for label in found["labels"]["nodes"])
            yield Linked(f"{repo['nameWithOwner']}#{found['number']}", found["url"], found["state"].lower(), labels)


def tags(api: Api, names: Sequence[str]) -> dict[str, str]:
    """What those of the tags that exist point to."""
    refs = api.each("ref(qualifiedName: $it) { target { oid } }", "String!", [f"refs/tags/{name}" for name in names])
    return {name: ref["target"]["oid"] for name, ref in zip(names, refs, strict=True) if ref}
