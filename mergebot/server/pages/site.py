"""The routes. Who may see a repository is settled on every request, after the page is read and before it is sent."""

import asyncio
import hashlib
import math
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from importlib import resources
from time import monotonic

import anyio
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Route

from mergebot.errors import MergebotError
from mergebot.github.oauth import CALLBACK
from mergebot.server.pages.cache import Page, PageKey, Part
from mergebot.server.pages.config import PagesConfig
from mergebot.server.pages.openness import Openness
from mergebot.server.pages.reader import Delay, PageLoader
from mergebot.server.pages.render import IndexRow, Renderer
from mergebot.server.pages.sign_in import SignIn, wanted_page
from mergebot.server.services import Installed, Services

Handler = Callable[[Request], Awaitable[Response]]
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
}
WAIT_FOR_FIRST = 8.0  # seconds that a visitor waits for a read
WAIT_FOR_NEWER = 2.0
_PATH = re.compile(r"/([^/]+/[^/]+)(?:/pull/([1-9][0-9]{0,8})|/(flaky))?/?")
_ASSETS = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
_SLOT = b"<!--content-->"


@dataclass(frozen=True)
class Viewer:
    login: str | None
    repos: dict[str, Installed]  # those asked for that they may see, by name in lower case
    may_read: frozenset[int] = frozenset()  # the ids of those that their own account can read
    is_unsure: bool = False  # one that was open is left out, because GitHub has not confirmed that lately


class Site:
    def __init__(self, services: Services) -> None:
        config = PagesConfig.read(services.environment, services.environ)
        self._services, self._renderer = services, Renderer(config.root)
        self._reader = PageLoader(services, self._renderer, config.budget)
        self._openness = Openness(services)
        self._sign_in = config.oauth and SignIn(config, config.oauth)
        self._assets = {name: (resources.files(__package__) / "static" / name).read_bytes() for name in _ASSETS}
        self._build = hashlib.sha256(b"".join(self._assets.values())).hexdigest()[:8]
        # Threads of their own: a crowd must not take the webhook's, nor slow sign-ins everyone else's.
        self._threads, self._sign_in_threads = anyio.CapacityLimiter(8), anyio.CapacityLimiter(4)

    def routes(self) -> list[BaseRoute]:
        found = [_route("/", self._index), _route("/-/static/{name}", self._asset)]
        if self._sign_in:
            found.append(_route("/-/sign-in", self._threaded(self._sign_in.start)))
            found.append(_route(CALLBACK, self._threaded(self._callback, self._sign_in_threads)))
            found.append(_route("/-/sign-out", self._threaded(self._sign_in.end), "POST"))
        return [*found, _route("/{path:path}", self._page)]

    def _threaded(self, handler: Callable[[Request], Response], pool: anyio.CapacityLimiter | None = None) -> Handler:
        return lambda request: anyio.to_thread.run_sync(handler, request, limiter=pool or self._threads)

    async def _asset(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._assets:
            return Response(status_code=404)
        return Response(self._assets[name], media_type=_ASSETS[name], headers={"Cache-Control": "max-age=86400"})

    def _viewer(self, request: Request, name: str | None = None) -> Viewer:
        """Settles whether they may see the repository of that name or, with no name, each one."""
        private, public = [], []
        for installed in self._services.repositories():
            if self._reader.is_private(installed):
                private.append(installed)
            else:
                public.append(installed)
        wanted = [installed for installed in public if name in (None, _name_of(installed))]
        self._openness.renew(wanted, public, for_index=name is None)
        unconfirmed = [installed for installed in wanted if not self._openness.is_open(installed)]
        visitor = self._sign_in.visitor(request) if self._sign_in else None
        # It asks about every private one, so that its timing tells nothing about any.
        readable = self._sign_in.readable(visitor, private + unconfirmed) if self._sign_in and visitor else None
        may_read = readable or frozenset()
        seen = [installed for installed in wanted if installed.id in may_read or self._openness.is_open(installed)]
        seen += [installed for installed in private if installed.id in may_read and name in (None, _name_of(installed))]
        return Viewer(
            login=visitor.login if visitor and readable is not None else None,
            repos={_name_of(installed): installed for installed in sorted(seen, key=_name_of)},
            may_read=may_read,
            is_unsure=any(self._openness.was_open(other) and other.id not in may_read for other in unconfirmed),
        )

    def _cached(self, viewer: Viewer, key: PageKey) -> Page | None:
        page = self._reader.cache.get(key)
        return page if page and (not page.is_private or key.repo in viewer.may_read) else None

    async def _index(self, request: Request) -> Response:
        if reads := await anyio.to_thread.run_sync(self._begin_index, request, limiter=self._threads):
            await asyncio.wait(map(asyncio.wrap_future, reads), timeout=WAIT_FOR_NEWER)
        return await self._threaded(self._show_index)(request)

    def _begin_index(self, request: Request) -> list[Future[None]]:
        """Starts reading the lines that are out of date, oldest first."""

        def last_read(installed: Installed) -> float:
            page = self._reader.cache.get(PageKey(installed.id, Part.SUMMARY))
            return page.started if page else -math.inf

        repos = sorted(self._viewer(request).repos.values(), key=last_read)
        states = [self._reader.refresh(installed, PageKey(installed.id, Part.SUMMARY)) for installed in repos]
        return [state for state in states if isinstance(state, Future)]

    def _show_index(self, request: Request) -> Response:
        viewer, rows = self._viewer(request), []
        requests = self._services.requests_in([installed.id for installed in viewer.repos.values()])
        for installed in viewer.repos.values():
            key = PageKey(installed.id, Part.SUMMARY)
            page = self._cached(viewer, key)
            seconds = monotonic() - page.started if page and not self._reader.is_fresh(key, page) else None
            rows.append(
                IndexRow(installed.repo, self._reader.is_private(installed), requests.get(installed.id), page, seconds)
            )
        content = self._renderer.html("index", rows=rows, is_unsure=viewer.is_unsure, **self._about(viewer))
        return self._respond(request, viewer, "Repositories", content)

    async def _page(self, request: Request) -> Response:
        begun = await anyio.to_thread.run_sync(self._begin, request, limiter=self._threads)
        if isinstance(begun, Response):
            return begun
        key, read = begun
        patience = WAIT_FOR_NEWER if self._reader.cache.get(key) else WAIT_FOR_FIRST
        done, _ = await asyncio.wait([asyncio.wrap_future(read)], timeout=patience)
        delay = Delay.READING if not done else Delay.FAILED if self._reader.has_failed(key) else None
        return await self._threaded(lambda _: self._show(request, *self._find(request), delay))(request)

    def _find(self, request: Request) -> tuple[Viewer, PageKey | None]:
        """Gives the page that was asked for, if the viewer may see it."""
        match = _PATH.fullmatch("/" + request.path_params["path"])
        name, number, flaky = (match[1].lower(), match[2], match[3]) if match else ("", None, None)
        part = int(number) if number else Part.FLAKY if flaky else Part.HOME
        viewer = self._viewer(request, name)
        return viewer, PageKey(viewer.repos[name].id, part) if name in viewer.repos else None

    def _begin(self, request: Request) -> Response | tuple[PageKey, Future[None]]:
        viewer, key = self._find(request)
        if key is None:
            return self._show(request, viewer, None, None)
        [installed] = viewer.repos.values()
        state = self._reader.refresh(installed, key)
        return (key, state) if isinstance(state, Future) else self._show(request, viewer, key, state)

    def _show(self, request: Request, viewer: Viewer, key: PageKey | None, delay: Delay | None) -> Response:
        page = self._cached(viewer, key) if key else None
        if key is None and viewer.is_unsure:
            delay = Delay.UNCONFIRMED
        elif key is None or (page and not page.found):
            content = self._renderer.html("missing", **self._about(viewer))
            return self._respond(request, viewer, "Not found", content, status=404)
        if page is None:
            content = self._renderer.html("unread", delay=delay or Delay.BUDGET)
            response = self._respond(request, viewer, "Not read yet", content, status=503)
            response.headers["Retry-After"] = "10"
            return response
        return self._respond(request, viewer, page.title, page.html, page, delay)

    def _callback(self, request: Request) -> Response:
        assert self._sign_in
        try:
            return self._sign_in.finish(request)
        except MergebotError as error:
            back = wanted_page(request)
            content = self._renderer.html("not_signed_in", why=str(error), back=back)
            return self._respond(request, Viewer(None, {}), "Not signed in", content, status=400, back=back)

    def _about(self, viewer: Viewer) -> dict[str, object]:
        return {"login": viewer.login, "can_sign_in": self._sign_in is not None}

    def _respond(
        self,
        request: Request,
        viewer: Viewer,
        title: str,
        content: bytes,
        page: Page | None = None,
        delay: Delay | None = None,
        status: int = 200,
        back: str | None = None,
    ) -> Response:
        version = page.version if page else hashlib.sha256(content).hexdigest()[:16]
        frame = self._renderer.html(
            "frame",
            title=title,
            version=version,
            build=self._build,
            page=page,
            seconds=monotonic() - page.started if page else 0,
            delay=delay,
            back=back or request.url.path,
            live=status != 400,
            **self._about(viewer),
        )
        unchanged = request.query_params.get("have") == version  # the page's script asks so
        return HTMLResponse(frame.replace(_SLOT, b"" if unchanged else content, 1), status)


def _name_of(installed: Installed) -> str:
    return str(installed.repo).lower()


def _route(path: str, handler: Handler, method: str = "GET") -> Route:
    async def guarded(request: Request) -> Response:
        response = await handler(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return Route(path, guarded, methods=[method], middleware=[Middleware(GZipMiddleware, compresslevel=3)])
