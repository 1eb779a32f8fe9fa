"""Who can see a repository."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx

from mergebot.core.model import Repo
from mergebot.errors import Unavailable
from mergebot.github.client import Client, reaching, tls_context

BATCH = 100


def privacy(client: Client, repos: Mapping[int, Repo]) -> dict[int, bool]:
    """Tells, by id, whether each is private. It leaves out one that the token cannot see or whose name was reused."""
    found, ids = {}, list(repos)
    for start in range(0, len(ids), BATCH):
        batch = dict(enumerate(ids[start : start + BATCH]))
        values = {f"o{n}": repos[id_].owner for n, id_ in batch.items()}
        values |= {f"n{n}": repos[id_].name for n, id_ in batch.items()}
        declared = ", ".join(f"${name}: String!" for name in values)
        fields = " ".join(f"r{n}: repository(owner: $o{n}, name: $n{n}) {{ databaseId isPrivate }}" for n in batch)
        # FORBIDDEN is an organisation whose single sign-on the person has not been through.
        data = client.graphql(f"query({declared}) {{ {fields} }}", values, ["NOT_FOUND", "FORBIDDEN"])
        for n, id_ in batch.items():
            if (node := data[f"r{n}"]) and node["databaseId"] == id_:
                found[id_] = node["isPrivate"]
    return found


def open_to_anyone(client: Client, repos: Mapping[int, Repo]) -> set[int]:
    """Gives the ids of those that a person with no account can read."""
    public = [id_ for id_, is_private in privacy(client, repos).items() if not is_private]
    return set() if not public or _is_in_private_mode(client, repos[public[0]]) else set(public)


def _is_in_private_mode(client: Client, public: Repo) -> bool:
    """Tells whether the server keeps even its "public" repositories from people with no account.

    An App cannot read that setting of an Enterprise Server, so this tries one as they would. It asks git and not the
    API, which allows them few requests an hour.
    """
    if urlsplit(public.server).hostname == "github.com":
        return False
    with reaching():
        reply = httpx.get(
            f"{public.url}.git/info/refs",
            params={"service": "git-upload-pack"},
            headers={"Git-Protocol": "version=2"},  # which lists no refs
            verify=tls_context(client.environment.ca_bundle),
            timeout=10,
        )
    if reply.is_server_error or reply.status_code == 429:
        raise Unavailable(f"GitHub is not answering ({reply.status_code}).")
    # A sign-in page in front of the server may come with status 200.
    if reply.status_code != 200 or "x-git-upload-pack-advertisement" not in reply.headers.get("content-type", ""):
        return True
    # In private mode an admin can open a repository's code to git alone. Its pull requests and logs stay closed.
    return bool(client.rest("GET", f"/repos/{public}").get("anonymous_access_enabled"))
