"""The `site` fixture: the pages over real HTTP, with a stand-in for the server's list of repositories and its jobs."""

import contextlib
import html
import re
import shutil
import socket
import threading
import time
from functools import partial

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette

from mergebot.core.model import Repo
from mergebot.core.wake import Wake
from mergebot.environment import Environment
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.run import catch_up
from mergebot.github.client import Client
from mergebot.sandbox.oauth import WebFlow
from mergebot.server import pages
from mergebot.server.pages import budget, openness, reader, sign_in
from mergebot.server.pages import site as routes
from mergebot.server.services import Installed, Services


class Site:
    def __init__(self, world, stack, sign_in=False, **environ):
        self.world, self.listed_private, self._callbacks = world, False, []
        self.others = []
        listener = socket.create_server(("127.0.0.1", 0))  # uvicorn closes it
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if sign_in:
            self.flow = WebFlow(world.sandbox, f"{self.url}/-/callback")
            environ |= self.flow.environment()
        self.environ = environ
        environment = Environment.read(
            world.sandbox.environment() | {"MERGEBOT_CACHE_DIR": str(world.runner.folder / "cache")}
        )
        token = world.hub.installation_token(world.hub.installation(world.repo))
        self.repo = Repo("acme", "widgets", environment.server)
        self.client = stack.enter_context(contextlib.closing(Client(environment, lambda: token)))
        services = Services(
            environment,
            environ,
            lambda: [Installed(world.repo.id, self.repo, self.listed_private, 1), *self.others],
            lambda ids: {world.repo.id: sum("merging" in issue.label_names for issue in world.repo.issues.values())},
            lambda installation: self.client,
            self._callbacks.append,
        )
        server = uvicorn.Server(uvicorn.Config(Starlette(routes=pages.routes(services)), log_config=None, ws="none"))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        stack.callback(setattr, server, "should_exit", True)
        self.http = stack.enter_context(httpx.Client(base_url=self.url, verify=False, timeout=60))
        self.get = self.http.get

    def job(self, *threads, meanwhile=lambda: None):
        """Runs the bot as the server does."""
        ctx = Writer(self.client, self.repo)
        meanwhile()
        catch_up(ctx, Wake(threads=frozenset(each.number for each in threads)))
        for callback in self._callbacks:
            callback(ctx)

    def text(self, path, section=None):
        """What a reader sees of a page, or of its section with that id."""
        page = self.get(path).text
        if section:
            page = page.partition(f'<section id="{section}"')[2].partition(">")[2].partition("</section>")[0]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(span|h\d|li)>", " ", page))).split())

    def sign_in(self, login, back="/"):
        self.flow.login = login
        return self.get("/-/sign-in", params={"next": back}, follow_redirects=True)


@pytest.fixture
def start(world, monkeypatch):
    """Starts a site with these variables. Visitors wait for every read, however busy the machine is."""
    monkeypatch.setattr(routes, "WAIT_FOR_FIRST", 60)
    monkeypatch.setattr(routes, "WAIT_FOR_NEWER", 60)
    monkeypatch.setattr(openness, "PATIENCE", 60)
    with contextlib.ExitStack() as stack:
        yield partial(Site, world, stack)


@pytest.fixture
def site(start):
    return start()


@pytest.fixture
def later(monkeypatch):
    """Moves the pages' clocks on by so many seconds."""
    steps = []
    for module in (budget, openness, reader, routes, sign_in):
        monkeypatch.setattr(module, "monotonic", lambda: time.monotonic() + sum(steps))
    monkeypatch.setattr(sign_in, "time", lambda: time.time() + sum(steps))
    return steps.append


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH; .ci/run installs it")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """A phone, with a clock that the test moves."""
    context = browser.new_context(viewport={"width": 360, "height": 640})
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: errors.append(said.text) if "Content Security" in said.text else None)
    page.clock.install()
    yield page
    context.close()
    assert errors == []
