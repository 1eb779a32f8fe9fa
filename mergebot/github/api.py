"""One repository's API: batched look-ups, paging that leaves nothing out, and asking for less after a time-out."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from mergebot.core.model import Repo
from mergebot.errors import MergebotError, Unavailable
from mergebot.github import together
from mergebot.github.client import BACKOFF, Client, Json, TooCostly
from mergebot.github.together import Query, Read

T = TypeVar("T")
PAGE = "pageInfo { hasNextPage endCursor }"
WHO = "{ __typename login }"
Variable = together.Variable
_SMALL_PAGE = 20
_PAGE_SIZE = re.compile(r"(?<=\(first: )\d+(?=, after: )")  # of a Connection; other lists are not paged


@dataclass(frozen=True)
class Connection:
    field: str
    nodes: str
    arguments: str = ""
    size: int = 100
    alias: str | None = None
    skips_nulls: bool = False  # elsewhere a null in the list means that the read is incomplete

    @property
    def key(self) -> str:
        return self.alias or self.field

    def select(self, after: str = "null") -> str:
        arguments = ", ".join(filter(None, [f"first: {self.size}", f"after: {after}", self.arguments]))
        return f"{self.key}: {self.field}({arguments}) {{ {PAGE} nodes {{ {self.nodes} }} }}"

    def __str__(self) -> str:
        return self.select()

    def nodes_in(self, page: Json) -> list[Json]:
        if page is None or (None in page["nodes"] and not self.skips_nulls):
            raise Unavailable(f"GitHub's list of {self.field} came back incomplete.")
        return [node for node in page["nodes"] if node is not None]


@dataclass(frozen=True)
class Api:
    """People's text travels only as variables, never inside a document."""

    client: Client
    repo: Repo
    observer: bool = False  # the token is a person's, who looks at the bot's work
    _timeouts: dict[str, list[TooCostly]] = field(default_factory=dict, compare=False)  # by query, until it succeeds

    @property
    def path(self) -> str:
        return f"/repos/{self.repo}"

    def together(self, *reads: Read) -> None:
        """Runs reads that keep their own results, with as few requests as `together` can make of them."""
        together.run(reads, lambda query: self._send(query.body, query.variables))

    def query(
        self,
        fields: str,
        variables: Mapping[str, Variable] = {},
        beside: Mapping[str, str] = {},
        tolerate: Collection[str] = (),
    ) -> Json:
        """`fields` of the repository, with the top-level fields `beside` it, given by alias, merged in."""
        return self._in_repository(fields, variables, beside, tolerate, can_split=False)

    def ask(
        self, body: str, variables: Mapping[str, Variable], tolerate: Collection[str] = (), kind: str = "query"
    ) -> Json:
        """Sends any document, in a request of its own."""
        if kind == "query":
            return self._send_or_ask_for_less(body, variables, tolerate)
        return self._post(kind, body, variables, tolerate)

    def each(
        self, field: str, type_: str, values: Sequence[Json], size: int = 50, tolerate: Collection[str] = ()
    ) -> list[Json]:
        """`field` of the repository, with `$it` standing for each value in turn: `size` to a request."""

        def read(batch: Sequence[Json]) -> list[Json]:
            variables = {f"v{n}": (type_, value) for n, value in enumerate(batch)}
            fields = " ".join(f"{name}: {field.replace('$it', f'${name}')}" for name in variables)
            data = self._in_repository(fields, variables, {}, tolerate, can_split=len(batch) > 1)
            return [data[name] for name in variables]

        return _in_batches(read, values, size)

    def nodes(self, ids: Sequence[str], fields: str, size: int = 100, tolerate: Collection[str] = ()) -> list[Json]:
        """`fields` of the things with these ids."""

        def read(batch: Sequence[str]) -> list[Json]:
            query = Query({"nodes": f"nodes(ids: $ids) {{ {fields} }}"}, {"ids": ("[ID!]!", list(batch))})
            return list(self._read(query, tolerate, can_split=len(batch) > 1)["nodes"])

        return _in_batches(read, ids, size)

    def all_of(
        self, parent: Json, type_: str, connection: Connection, variables: Mapping[str, Variable] = {}
    ) -> Iterator[Json]:
        """The nodes of a connection whose first page `parent` holds, fetched as needed. `parent` needs its `id`."""
        page = parent[connection.key]
        while True:
            yield from connection.nodes_in(page)
            if not page["pageInfo"]["hasNextPage"]:
                return
            [page] = self._next_pages([(parent["id"], page)], type_, connection, variables)

    def all_of_each(self, parents: Sequence[Json], type_: str, connection: Connection) -> list[list[Json]]:
        """As `all_of`, for many parents, whose further pages are read in batches."""
        found: list[list[Json]] = [[] for _ in parents]
        pages = {index: parent[connection.key] for index, parent in enumerate(parents)}
        while pages:
            for index, page in pages.items():
                found[index] += connection.nodes_in(page)
            unfinished = [index for index, page in pages.items() if page["pageInfo"]["hasNextPage"]]
            places = [(parents[index]["id"], pages[index]) for index in unfinished]
            more = _in_batches(lambda batch: self._next_pages(batch, type_, connection, {}), places, size=10)
            pages = dict(zip(unfinished, more, strict=True))
        return found

    def listing(self, connection: Connection, variables: Mapping[str, Variable] = {}) -> Iterator[Json]:
        """The nodes of one of the repository's own connections, fetched as they are needed."""
        yield from self.all_of(self.query(f"id {connection}", variables), "Repository", connection, variables)

    def _next_pages(
        self, places: Sequence[tuple[str, Json]], type_: str, connection: Connection, variables: Mapping[str, Variable]
    ) -> list[Json]:
        """Reads the page after each of these, which come with their parent's id."""
        fields, every = {}, dict(variables)
        for n, (parent, page) in enumerate(places):
            # A page that had to be asked for in a smaller size shows what GitHub can answer in time.
            size = min(connection.size, max(len(page["nodes"]), _SMALL_PAGE))
            selection = replace(connection, size=size).select(after=f"$after{n}")
            fields[f"p{n}"] = f"node(id: $id{n}) {{ ... on {type_} {{ {selection} }} }}"
            every |= {f"id{n}": ("ID!", parent), f"after{n}": ("String", page["pageInfo"]["endCursor"])}
        data = self._read(Query(fields, every), (), can_split=len(places) > 1)
        return [data[alias] and data[alias][connection.key] for alias in fields]

    def _in_repository(
        self,
        fields: str,
        variables: Mapping[str, Variable],
        beside: Mapping[str, str],
        tolerate: Collection[str],
        can_split: bool,
    ) -> Json:
        query = Query(
            {**beside, "repository": f"repository(owner: $owner, name: $name) {{ {fields} }}"},
            {"owner": ("String!", self.repo.owner), "name": ("String!", self.repo.name), **variables},
        )
        data = self._read(query, {"NOT_FOUND", *tolerate} if tolerate else (), can_split)
        if data["repository"] is None:
            raise MergebotError(f"There is no repository {self.repo}, or the token cannot see it.")
        return data | data["repository"]

    def _read(self, query: Query, tolerate: Collection[str], can_split: bool) -> Json:
        """`can_split`: the caller answers a time-out by asking for fewer things."""
        send = self._send if can_split else self._send_or_ask_for_less
        return together.answer_to(query) or send(query.body, query.variables, tolerate)

    def _send_or_ask_for_less(self, body: str, variables: Mapping[str, Variable], tolerate: Collection[str]) -> Json:
        """A time-out costs points for the next hour, so after one the query is sent only with short pages."""
        if _key(body, variables) not in self._timeouts:
            try:
                return self._send(body, variables, tolerate)
            except TooCostly:
                if not self.client.tries_again:
                    raise
                self.client.pause(BACKOFF[1])
        smallest = _PAGE_SIZE.sub(lambda size: str(min(int(size[0]), _SMALL_PAGE)), body)
        return self._send(smallest, variables, tolerate, tries=2)  # an outage looks like a time-out

    def _send(
        self, body: str, variables: Mapping[str, Variable], tolerate: Collection[str] = (), tries: int = 1
    ) -> Json:
        """A query that has timed out `tries` times in a row fails at once, whichever part of the run asks for it."""
        key = _key(body, variables)
        earlier = self._timeouts.get(key, [])
        if len(earlier) >= tries:
            raise earlier[-1]
        try:
            data = self._post("query", body, variables, tolerate)
        except TooCostly as error:
            self._timeouts[key] = [*earlier, error]
            raise
        self._timeouts.pop(key, None)
        return data

    def _post(self, kind: str, body: str, variables: Mapping[str, Variable], tolerate: Collection[str]) -> Json:
        declared = ", ".join(f"${name}: {type_}" for name, (type_, _) in variables.items())
        values = {name: value for name, (_, value) in variables.items()}
        return self.client.graphql(f"{kind}({declared}) {{ {body} }}", values, tolerate)


def _key(body: str, variables: Mapping[str, Variable]) -> str:
    return json.dumps([body, variables])


def _in_batches(read: Callable[[Sequence[T]], list[Json]], items: Sequence[T], size: int) -> list[Json]:
    """GitHub gives a request ten seconds. After a time-out, this and all later batches are a third as large."""
    found: list[Json] = []
    while batch := items[len(found) : len(found) + size]:
        try:
            found += read(batch)
        except TooCostly:
            if len(batch) == 1:
                raise
            size = max(1, len(batch) // 3)
    return found


def login(actor: Json) -> str:
    """GraphQL drops the `[bot]` that tells an App from a person of the same name. A deleted account is null."""
    if actor is None:
        return "ghost"
    name: str = actor["login"]
    return f"{name.removesuffix('[bot]')}[bot]" if actor["__typename"] == "Bot" else name


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text)


def stamp(at: datetime) -> str:
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")
