"""HTTP to GitHub, with the one retry policy: reads are repeated, and writes only when GitHub turned them away."""

import contextlib
import functools
import re
import ssl
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from mergebot.core.text import one_line
from mergebot.environment import Environment
from mergebot.errors import ApiRefused, BadToken, MergebotError, Unavailable

Json = Any
T = TypeVar("T")
BACKOFF = (0.2, 1.0, 3.0)
_TOO_QUICK = "was submitted too quickly"  # the limit on creating content, which comes as a validation error
# An event about a label that has since been deleted breaks GitHub's own schema, and so comes as null for good.
_DELETED_LABEL = re.compile(r"non-nullable field (Un)?labeledEvent\.label", re.I)


class RateLimited(Unavailable):
    """The request was not carried out, so even a write may be sent again."""


class TooCostly(Unavailable):
    """A GraphQL request ran out of time or resources. The same one would again, so the caller must ask for less."""


class UnknownField(ApiRefused):
    """This server's schema is older than the query."""


@functools.cache
def tls_context(ca_bundle: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_bundle) if ca_bundle else httpx.create_ssl_context()
    except OSError as error:
        raise MergebotError(f"The CA bundle {ca_bundle} holds no PEM certificate that I can read: {error}") from None


class Client:
    """Safe to share between threads. Raises Unavailable for what may pass, and ApiRefused for what will not."""

    tries_again = True

    def __init__(
        self,
        environment: Environment,
        token: Callable[[], str],
        sleep: Callable[[float], None] = time.sleep,
        longest_wait: float = 60,
    ) -> None:
        """A rate limit of more than `longest_wait` seconds is left to a later run."""
        self._longest_wait = longest_wait
        self.environment, self.token, self._sleep = environment, token, sleep
        self.quota: dict[str, tuple[int, int]] = {}  # remaining and limit, by resource
        self.pauses = 0  # waits for a rate limit: what was read before one is no longer fresh
        self.absent_fields: set[str] = set()  # those that this server has turned out not to know
        self._skew = timedelta()
        self._http = httpx.Client(
            verify=tls_context(environment.ca_bundle),
            timeout=httpx.Timeout(30, connect=10),
            headers={"Accept": "application/vnd.github+json", "User-Agent": "mergebot"},
        )

    def close(self) -> None:
        self._http.close()

    def now(self) -> datetime:
        """GitHub's clock, as of its last reply."""
        return (datetime.now(UTC) + self._skew).replace(microsecond=0)

    @property
    def quota_is_low(self) -> bool:
        return any(remaining < limit / 5 for remaining, limit in list(self.quota.values()))

    def rest(self, method: str, path: str, body: Json = None, **params: str | int) -> Json:
        url = self.environment.api + path
        reply = self._retry(lambda: self._send(method, url, params, body), repeatable=method == "GET")
        return read_json(reply) if reply.content else None

    def once(self, method: str, path: str, body: Json) -> Json:
        """For a write that rests on fresh reads. A short rate limit is waited out, but the caller must read again."""
        try:
            return read_json(self._send(method, self.environment.api + path, {}, body))
        except RateLimited as error:
            if error.retry_after > self._longest_wait:
                raise
            self.pause(error.retry_after)
            raise Unavailable(str(error)) from None

    def pages(self, path: str, key: str | None = None, **params: str | int) -> Iterator[Json]:
        """The items of a list, fetched as they are needed."""
        url: str | None = self.environment.api + path
        query: Mapping[str, str | int] = {"per_page": 100} | params
        while url:
            if not url.startswith(f"{self.environment.api}/"):
                raise MergebotError("GitHub's next page is on another host. Check GITHUB_API_URL.")
            reply = self._retry(functools.partial(self._send, "GET", url, query), repeatable=True)
            yield from read_json(reply)[key] if key else read_json(reply)
            url, query = reply.links.get("next", {}).get("url"), {}

    def graphql(self, document: str, variables: Mapping[str, Json], tolerate: Collection[str] = ()) -> Json:
        """Partial data is an error, except that an error of a type in `tolerate` leaves its field null."""

        def call() -> Json:
            reply = self._send("POST", self.environment.graphql, {}, {"query": document, "variables": variables})
            answer = read_json(reply)
            errors = [error for error in answer.get("errors") or () if error.get("type") not in tolerate]
            errors = [error for error in errors if not _DELETED_LABEL.search(str(error.get("message")))]
            if errors or answer.get("data") is None:
                raise self._graphql_error(errors, reply)
            return answer["data"]

        is_write = document.startswith("mutation")
        return self._retry(call, repeatable=not is_write)

    def download(self, path: str, read: Callable[[Iterator[bytes]], T]) -> T:
        """Streams a file. httpx drops the token when the redirect leaves GitHub's origin."""

        def call() -> T:
            url = self.environment.api + path
            with reaching(), self._http.stream("GET", url, headers=self._auth(), follow_redirects=True) as reply:
                if reply.is_error:
                    reply.read()
                self._check(reply)
                return read(reply.iter_bytes())

        return self._retry(call, repeatable=True)

    def _auth(self) -> dict[str, str]:
        token = self.token()
        if not token.isascii() or not token.isprintable() or " " in token:
            raise MergebotError("The token holds characters that no GitHub token has. Copy it again.")
        return {"Authorization": f"Bearer {token}"}

    def _retry(self, call: Callable[[], T], repeatable: bool) -> T:
        for pause in BACKOFF:
            try:
                return call()
            except Unavailable as error:
                may_repeat = isinstance(error, RateLimited) or (repeatable and not isinstance(error, TooCostly))
                if error.retry_after > self._longest_wait or not may_repeat:
                    raise
                self.pause(max(pause, error.retry_after))
        return call()

    def pause(self, seconds: float) -> None:
        self.pauses += seconds > max(BACKOFF)
        self._sleep(seconds)

    def _send(self, method: str, url: str, params: Mapping[str, str | int], body: Json = None) -> httpx.Response:
        with reaching():
            reply = self._http.request(
                method, url, params=params or None, json=body, headers=self._auth(), follow_redirects=method == "GET"
            )
        self._check(reply)
        return reply

    def _check(self, reply: httpx.Response) -> None:
        headers, status = reply.headers, reply.status_code
        if "x-ratelimit-remaining" in headers and "x-ratelimit-limit" in headers:
            figures = int(headers["x-ratelimit-remaining"]), int(headers["x-ratelimit-limit"])
            self.quota[headers.get("x-ratelimit-resource", "core")] = figures
        if "date" in headers:
            skew = parsedate_to_datetime(headers["date"]) - datetime.now(UTC)
            self._skew = skew if abs(skew) > timedelta(seconds=2) else timedelta()  # the header has whole seconds
        if reply.is_success:
            return
        words = _words(reply)
        spent = "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0" or "rate limit" in words.lower()
        if status == 429 or (status == 403 and spent) or _TOO_QUICK in words:
            raise RateLimited(f"GitHub's rate limit is reached: {words}", self._wait(reply))
        if status >= 500 or status == 408:
            timed_out = status in (502, 504) and reply.url == self.environment.graphql
            kind = TooCostly if timed_out else Unavailable
            raise kind(f"GitHub is not answering ({status} {words}). Try again later.")
        if status == 401:
            raise BadToken(words)
        needs = headers.get("x-accepted-github-permissions")
        raise ApiRefused(status, words, f"It needs {needs}." if needs and status == 403 else "")

    def _wait(self, reply: httpx.Response) -> float:
        headers = reply.headers
        if headers.get("retry-after", "").isdigit():
            return max(1, int(headers["retry-after"]))
        if headers.get("x-ratelimit-remaining") == "0" and "x-ratelimit-reset" in headers:
            return max(1, int(headers["x-ratelimit-reset"]) - self.now().timestamp())
        return 60

    def _graphql_error(self, errors: list[Json], reply: httpx.Response) -> MergebotError:
        words = one_line("; ".join(dict.fromkeys(str(error.get("message")) for error in errors)), 500) or "no data"
        kinds = {error.get("type") for error in errors}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"} or _TOO_QUICK in words:
            # A batch of mutations may have been cut off half-way, so it must not be sent again blindly.
            limited = Unavailable if read_json(reply).get("data") else RateLimited
            return limited(f"GitHub's rate limit is reached: {words}", self._wait(reply))
        if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            fields = {str(error["path"][-1]) for error in errors if error.get("path")}
            return ApiRefused(403, words, f"The token lacks a permission for: {', '.join(sorted(fields))}.")
        if kinds & {"NOT_FOUND", "UNPROCESSABLE"}:
            return ApiRefused(404 if "NOT_FOUND" in kinds else 422, words)
        if any((error.get("extensions") or {}).get("code") == "undefinedField" for error in errors):
            return UnknownField(422, words, "This server may be older than mergebot needs.")
        too_costly = kinds & {"RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED"} or "timeout" in words.lower()
        return (TooCostly if too_costly else Unavailable)(f"GitHub could not answer in full: {words}")


@contextlib.contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = one_line(str(error)) or type(error).__name__
        raise Unavailable(f"Cannot reach GitHub: {problem}. Check the network and GITHUB_API_URL.") from None


def read_json(reply: httpx.Response) -> Json:
    try:
        return reply.json()
    except ValueError:
        raise Unavailable(f"{reply.url.host} did not answer with JSON. Check GITHUB_API_URL.") from None


def _words(reply: httpx.Response) -> str:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        answer = reply.json()
        details = [each.get("message", "") if isinstance(each, dict) else each for each in answer.get("errors", ())]
        return one_line(" ".join([answer["message"], *details]), 1000)
    return reply.reason_phrase
