"""Roles and teams. `author_association` is no evidence of a role, so it is never read."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from mergebot.core.model import Role
from mergebot.github.api import PAGE, Api, Variable
from mergebot.github.client import Json

_FIELD = "collaborators(login: $it, first: 1) { edges { permission node { login } } }"
_BATCH = 50
_HIDDEN = ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES")


class _Ask(NamedTuple):
    team: str
    login: str | None = None
    after: str | None = None


def roles(api: Api, logins: Sequence[str]) -> dict[str, Role]:
    """By login in lower case. Raises ApiRefused if the token is a person's who cannot push."""
    found = dict.fromkeys(map(str.lower, logins), Role.NONE)
    for connection in api.each(_FIELD, "String!", list(found), tolerate=["NOT_FOUND"]):
        for edge in connection["edges"] if connection else ():
            # The other permissions, such as TRIAGE_PLUS, lie between read and write.
            found[edge["node"]["login"].lower()] = Role.__members__.get(edge["permission"], Role.TRIAGE)
    return found


def emails(api: Api, logins: Sequence[str]) -> dict[str, frozenset[str]]:
    """Gives the addresses that GitHub vouches for, by login, all in lower case: the public one and the no-reply ones.

    A commit's address is never read, since anyone can write any address into a commit.
    """
    host = urlsplit(api.repo.server).hostname
    found = {}
    for start in range(0, len(logins), _BATCH):
        batch = {f"u{n}": ("String!", login) for n, login in enumerate(logins[start : start + _BATCH])}
        fields = " ".join(f"{name}: user(login: ${name}) {{ login databaseId email }}" for name in batch)
        for user in filter(None, api.ask(fields, batch, _HIDDEN).values()):
            no_reply = f"{user['login']}@users.noreply.{host}"
            addresses = [user["email"], no_reply, f"{user['databaseId']}+{no_reply}"]
            found[user["login"].lower()] = frozenset(address.lower() for address in addresses if address)
    return found


def teams(api: Api, names: Iterable[str], among: Iterable[str]) -> dict[str, frozenset[str]]:
    """Which of the people `among` are in each `org/team`, child teams included. All names are in lower case.

    A team that is empty, does not exist or is hidden from the token is left out.
    """
    people = {login.lower() for login in among}
    found: dict[str, frozenset[str]] = {}
    asks = [_Ask(name) for name in sorted({name.lower() for name in names})]
    while asks:
        batch, asks = asks[:_BATCH], asks[_BATCH:]
        for ask, page in zip(batch, _members(api, batch), strict=True):
            if not page or not page["nodes"]:
                continue
            seen = {node["login"].lower() for node in page["nodes"]}
            found[ask.team] = found.get(ask.team, frozenset()) | (seen & people)
            if not page["pageInfo"]["hasNextPage"]:
                continue
            if ask.login is None:  # a large team: search it for each person instead of reading it all
                asks += [_Ask(ask.team, login) for login in sorted(people - seen)]
            elif ask.login not in seen:
                asks.append(ask._replace(after=page["pageInfo"]["endCursor"]))
    return found


def _members(api: Api, asks: Sequence[_Ask]) -> list[Json]:
    fields: list[str] = []
    variables: dict[str, Variable] = {}
    for n, ask in enumerate(asks):
        org, slug = ask.team.split("/")
        variables |= {f"o{n}": ("String!", org), f"s{n}": ("String!", slug)}
        variables |= {f"q{n}": ("String", ask.login), f"a{n}": ("String", ask.after)} if ask.login else {}
        search = f", query: $q{n}, after: $a{n}" if ask.login else ""
        members = f"members(first: 100{search}) {{ {PAGE} nodes {{ login }} }}"
        fields.append(f"t{n}: organization(login: $o{n}) {{ team(slug: $s{n}) {{ {members} }} }}")
    data = api.ask(" ".join(fields), variables, _HIDDEN)
    return [((data[f"t{n}"] or {}).get("team") or {}).get("members") for n in range(len(asks))]
