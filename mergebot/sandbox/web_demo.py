"""`mergebot demo --web`: the real server, with scripted people and CI who keep its queue moving and break trunk."""

import itertools
import logging
import queue
import secrets
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import uvicorn

from mergebot.core.workflows.candidates import PROBES
from mergebot.errors import MergebotError
from mergebot.github.oauth import CALLBACK
from mergebot.sandbox import checks
from mergebot.sandbox.checks import PASSING, RUNNING, Result, failing, pytest_log
from mergebot.sandbox.demo import own_environment
from mergebot.sandbox.hub import Event, app_key_pem
from mergebot.sandbox.model import Pull
from mergebot.sandbox.oauth import WebFlow
from mergebot.sandbox.objects import Changes
from mergebot.sandbox.scenario import Scenario
from mergebot.sandbox.server import Sandbox
from mergebot.sandbox.wire import Reply, Request
from mergebot.server.main import application, listen

JOBS = ("lint", "docs", "build (linux)", "build (macos)", "unit (linux)", "unit (macos)", "integration")
SETTINGS = "queue: {always: true, parallel: 3}\ntrunk: {on_break: report}\n"
BUGS = {  # a job fails on any commit that has the file
    "bugs/upload": ("integration", "tests/test_export.py::test_upload"),
    "bugs/resume": ("integration", "tests/test_export.py::test_resume"),
    "bugs/links": ("docs", "docs/test_links.py::test_anchors"),
    "bugs/paths": ("unit (macos)", "tests/test_files.py::test_case_folding"),
    "bugs/race": ("unit (linux)", "tests/test_cache.py::test_two_writers"),
    "bugs/retry": ("unit (macos)", "tests/test_client.py::test_gives_up"),
}
HISTORY: dict[int, tuple[str, Changes | None]] = {  # by position among the commits that trunk starts with
    6: ("Rename the guide's sections", {"bugs/links": "x"}),
    10: ("Fix the guide's anchors", {"bugs/links": None}),
    15: ("Look files up by their exact name", {"bugs/paths": "x"}),
    18: ("Fold case on macOS again", {"bugs/paths": None}),
    26: ("Move exports to a new bucket", {"bugs/upload": "x"}),
}
FLAKES = {  # by position too: a job that fails once, and passes when it is run again
    22: ("unit (linux)", "tests/test_scheduler.py::test_wakes_on_time"),
    23: ("unit (macos)", "tests/test_files.py::test_watcher"),
    25: ("unit (linux)", "tests/test_scheduler.py::test_wakes_on_time"),
}
DEEDS = ("Speed up", "Simplify", "Document", "Add metrics to", "Tidy the errors of", "Add types to", "Test more of")
PARTS = ("the parser", "the cache", "the exporter", "the scheduler", "the command line")
AUTHORS = ("alice", "carol", "maya", "bob")
IN_FLIGHT = 5  # requests
SECONDS_PER_JOB = 3
_NO_PAGES = b"This would be a page of GitHub's. The demo's stand-in has only an API. Go back to the dashboard."


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Runs until interrupted."""
    with (
        listen("127.0.0.1", port) as listener,
        tempfile.TemporaryDirectory(prefix="mergebot-demo-", ignore_cleanup_errors=True) as folder,
        own_environment(Path(folder)),
        Sandbox(Path(folder, "github")) as sandbox,
    ):
        sandbox.before(_is_a_browser, lambda: Reply(200, _NO_PAGES, {"Content-Type": "text/plain"}), times=None)
        show = _Show(sandbox)
        with _server(sandbox, listener) as url:
            announce(f"{url}/{show.world.repo.full_name}")
            for tick, _ in enumerate(show.story()):
                show.run_ci(tick)
                time.sleep(1)
                sandbox.requests.clear()
                sandbox.hub.events.clear()


def _is_a_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.path.startswith("/login/")


@contextmanager
def _server(sandbox: Sandbox, listener: socket.socket) -> Iterator[str]:
    """Gives its address, once it knows the repositories."""
    url, secret = f"http://127.0.0.1:{listener.getsockname()[1]}", secrets.token_hex()
    environ = sandbox.environment() | WebFlow(sandbox, url + CALLBACK).environment()
    environ |= {
        "MERGEBOT_APP_ID": str(sandbox.hub.app.id),
        "MERGEBOT_PRIVATE_KEY": app_key_pem(),
        "MERGEBOT_WEBHOOK_SECRET": secret,
        "MERGEBOT_PUBLIC_URL": url,
        "MERGEBOT_PAGE_BUDGET": "1000000",  # the sandbox has no quota, and a day's work passes in minutes
    }
    server = uvicorn.Server(uvicorn.Config(application(environ), log_config=None, timeout_graceful_shutdown=1))
    serving = threading.Thread(target=server.run, args=([listener],))
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()

    def deliver() -> None:
        with httpx.Client() as http:
            for event in iter(events.get, None):
                headers, body = event.delivery(secret)
                with suppress(httpx.HTTPError):  # as on GitHub, the sweep makes up for a lost one
                    http.post(f"{url}/webhook", headers=headers, content=body)

    serving.start()
    try:
        while not server.started or httpx.get(f"{url}/healthz", timeout=60).json().get("pending"):
            if not serving.is_alive():
                raise MergebotError("The demo's server could not start.")
            time.sleep(0.1)
        sandbox.hub.listeners.append(events.put)
        threading.Thread(target=deliver, daemon=True).start()
        yield url
    finally:
        logging.disable()  # Ctrl-C also ends the git commands of running jobs, which would complain
        events.put(None)
        server.should_exit = True
        serving.join()


class _Show:
    def __init__(self, sandbox: Sandbox) -> None:
        commits, apart = 30, 2400
        sandbox.hub.clock.advance(-commits * apart)
        self.world = world = Scenario(sandbox)
        self._titles = itertools.cycle(f"{DEEDS[n % len(DEEDS)]} {PARTS[n % len(PARTS)]}" for n in range(35))
        self._probed: set[str] = set()
        world.repo.suites.clear()
        self._finished(world.trunk)
        for position in range(commits):
            title, files = HISTORY.get(position) or (next(self._titles), None)
            files = files if position else {".github/mergebot.yml": SETTINGS}
            world.commit(files, title, by=AUTHORS[position % len(AUTHORS)], ci=None)
            if position in FLAKES:
                self._flake(*FLAKES[position])
            else:
                self._finished(world.trunk)
            world.clock.advance(apart - 8)
        parts = {"Upload exports in chunks": {"chunks.py": "x"}, "Resume an interrupted upload": {"bugs/resume": "x"}}
        self._stack = world.stack(parts, ci=None)  # they are 1 and 2, before the bot opens any issue
        Scenario(sandbox, "acme/secret-plans").repo.private = True

    def story(self) -> Iterator[None]:
        """Each step is a second."""
        world, stack = self.world, self._stack
        for pull in stack:
            self._finished(pull)
        world.unlabel(stack[0])
        world.comment(stack[-1], "@mergebot merge")
        mistake = self._ask("maya", '-f "the release build is blocked"', "Pin the compiler")
        waived = world.pull("Drop the old linter", ci=None)
        world.ci(waived, self._results(world.sha(waived)) | {"lint": failing("tests/test_lint.py::test_old_rules")})
        world.comment(waived, "@mergebot merge -i", "carol")
        yield from self._until(lambda: mistake.state != "OPEN")
        world.comment(mistake, '@mergebot revert -m "It breaks the nightly wheels" -c nosignal', "bob")
        yield from (None for _ in zip(self._merges([waived]), self._breakages(), strict=True))

    def _breakages(self) -> Iterator[None]:
        """A stack is forced in, and CI runs only on its top. The bot finds the culprit, and bob reverts it."""
        world = self.world
        for turn in itertools.count():
            parts: dict[str, Changes] = {
                "Give the client a clock": {f"client/clock{turn}.py": "x"},
                "Retry requests that time out": {"bugs/retry": "x"},
                "Log each retry": {f"client/log{turn}.py": "x"},
            }
            _, culprit, top = world.stack(parts, author="carol", ci=None)
            world.comment(top, '@mergebot merge -f "a customer is waiting"', "maya")
            yield from self._until(partial(self._has_said, culprit, "broke trunk"))
            yield from itertools.repeat(None, 30)
            world.comment(culprit, '@mergebot revert -m "It broke test_gives_up" -c nosignal', "bob")
            if "bugs/upload" in world.files():
                world.commit({"bugs/upload": None}, "Let exports write to the new bucket", ci=None)
            yield from itertools.repeat(None, 90)

    def _merges(self, asked: list[Pull]) -> Iterator[None]:
        world = self.world
        for turn in itertools.count(1):
            yield from self._until(lambda: sum(map(self._waits, asked)) < IN_FLIGHT)
            asked.append(self._ask(AUTHORS[turn % len(AUTHORS)], slow=turn > 3, racy=turn % 7 == 0))
            yield from itertools.repeat(None, 1 if turn < IN_FLIGHT else 6)
            if turn % 10 == 0:
                freeze = world.issue("The macOS runners are down", labels=["merge blocking"])
                yield from itertools.repeat(None, 20)
                world.close(freeze)

    def run_ci(self, tick: int) -> None:
        """Starts CI on trunk, candidates and probes, and finishes a job of each run every few seconds."""
        repo = self.world.repo
        with self.world.hub.lock:
            for ref, sha in list(repo.refs.items()):
                branch = ref.removeprefix("refs/heads/")
                tested = any(suite.conclusion != "cancelled" for suite in repo.suites.get(sha, ()))
                if branch.startswith(PROBES):
                    tested = branch in self._probed
                    self._probed.add(branch)
                if (branch == self.world.trunk or branch.startswith("mergebot/queue/")) and not tested:
                    self.world.ci(branch, dict.fromkeys(JOBS, RUNNING))
            for suite in [suite for suite in repo.runs.values() if not suite.conclusion]:
                if (tick + suite.number) % SECONDS_PER_JOB == 0:
                    name = next(job.name for job in suite.latest if not job.conclusion)
                    racy = suite.event == "pull_request"  # the race shows only together with other changes
                    checks.report(suite, {name: self._results(suite.sha, hide="bugs/race" * racy)[name]})

    def _results(self, sha: str, hide: str = "") -> dict[str, Result]:
        files = self.world.files(sha).keys() - {hide}
        failed = {name: [test for path, (job, test) in BUGS.items() if job == name and path in files] for name in JOBS}
        return {name: Result("failure", pytest_log(*tests)) if tests else PASSING for name, tests in failed.items()}

    def _finished(self, on: Pull | str) -> None:
        self.world.ci(on, self._results(self.world.sha(on)))

    def _flake(self, job: str, test: str) -> None:
        run = self.world.ci(self.world.trunk, self._results(self.world.sha()) | {job: failing(test)})
        self.world.rerun(run)
        self.world.finish(run)

    def _has_said(self, pull: Pull, words: str) -> bool:
        with self.world.hub.lock:
            return words in self.world.said(pull)

    def _ask(self, by: str, flags: str = "", title: str = "", slow: bool = False, racy: bool = False) -> Pull:
        pull = self.world.pull(title or next(self._titles), {"bugs/race": "x"} if racy else None, author=by, ci=None)
        if slow:
            self.world.ci(pull, dict.fromkeys(JOBS, RUNNING))
        else:
            self._finished(pull)
        self.world.comment(pull, f"@mergebot merge {flags}", by)
        return pull

    def _waits(self, pull: Pull) -> bool:
        with self.world.hub.lock:
            return "merging" in pull.label_names or not self.world.bot_comments(pull)

    @staticmethod
    def _until(done: Callable[[], bool]) -> Iterator[None]:
        while not done():
            yield
