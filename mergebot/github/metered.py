"""A client for reads that matter less than landings."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

import httpx

from mergebot.errors import MergebotError, Unavailable
from mergebot.github.client import Client, Json, RateLimited, TooCostly

T = TypeVar("T")
_READ_ONLY = "This client only reads."
_MOST_POINTS = 20  # for one query


class Metered(Client):
    """Borrows `lender`'s token and calls `charge` with what it spends. It never writes or retries. Close it."""

    tries_again = False

    def __init__(self, lender: Client, charge: Callable[[int], None]) -> None:
        super().__init__(lender.environment, lender.token)
        self.quota, self._charge = lender.quota, charge  # one dict, so each sees what the other has spent
        self._points: int | None = None  # left, as of its own last query
        self._allowed = math.inf  # requests
        self.lost_requests = 0  # that GitHub did not answer, or that `at_most` held back

    @contextlib.contextmanager
    def at_most(self, requests: int) -> Iterator[None]:
        """Within the block, any further request raises Unavailable."""
        self._allowed = requests
        try:
            yield
        finally:
            self._allowed = math.inf

    def rest(self, method: str, path: str, body: Json = None, **params: str | int) -> Json:
        if method != "GET":
            raise MergebotError(_READ_ONLY)
        return super().rest(method, path, body, **params)

    def once(self, method: str, path: str, body: Json) -> Json:
        raise MergebotError(_READ_ONLY)

    def graphql(self, document: str, variables: Mapping[str, Json], tolerate: Collection[str] = ()) -> Json:
        if not document.startswith("query"):
            raise MergebotError(_READ_ONLY)
        return super().graphql(document, variables, tolerate)

    def _retry(self, call: Callable[[], T], repeatable: bool) -> T:
        if self.quota_is_low:
            raise RateLimited("The rest of the API quota is kept for landings.")
        try:
            self._allowed -= 1
            if self._allowed < 0:
                raise Unavailable("This read has made as many requests as it may.", retry_after=1)
            self._charge(1)
            return call()
        except TooCostly:  # it is asked again in parts
            raise
        except Unavailable:
            self.lost_requests += 1
            raise

    def _check(self, reply: httpx.Response) -> None:
        """A query can cost several points. What others spent between two of its queries is charged too, up to a cap."""
        if reply.request.method == "POST" and (left := reply.headers.get("x-ratelimit-remaining", "")).isdecimal():
            before, self._points = self._points, int(left)
            if before is not None and before - self._points > 1:
                self._charge(min(before - self._points, _MOST_POINTS) - 1)
        super()._check(reply)
