"""How GitHub's events reach the bot: as webhooks to the server, or as runs of the Action."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.busy.hour import HOUR, JOBS
from benchmarks.server_rig import settings
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.workflows import files
from mergebot.sandbox import PASSING, RUNNING, Scenario, checks
from mergebot.sandbox.hub import Event
from mergebot.sandbox.model import Suite
from mergebot.sandbox.relay import relayed
from mergebot.sandbox.runner import SCHEDULE, Runner
from mergebot.setup import starts

RUN_SECONDS = 30  # that a run of the Action holds its concurrency group
SWEEP_AT = 17 * 60
SKIPPED = checks.Result("skipped")


class Bot:
    """The process of `bot.py`, which imports mergebot from `checkout`."""

    def __init__(self, mode: str, checkout: Path, environ: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("bot.py")), mode],
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(checkout), **environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, **order: object) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


class ServerHost:
    def __init__(self, world: Scenario, checkout: Path, folder: Path) -> None:
        self._world, self.runs = world, 0
        self.bot = Bot("server", checkout, settings(world.sandbox, folder))
        self.bot.ask(now=world.clock.now(), start=True, events=[])

    def deliver(self, second: int, events: Sequence[Event]) -> None:
        sent = [(event.id, event.name, event.payload) for event in events]
        self.runs += self.bot.ask(now=self._world.clock.now(), start=False, events=sent)


class ActionHost:
    """One run at a time and one pending. Each event that matches a trigger leaves a run on trunk's newest commit."""

    def __init__(self, world: Scenario, checkout: Path, folder: Path) -> None:
        self._world, self._runner, self.runs = world, Runner(world, folder), 0
        self.bot = Bot("action", checkout, {})
        own, relay = map(files.parse, [DEFAULT_WORKFLOW, RELAY_WORKFLOW], self.bot.ask(workflows=list(JOBS)))
        assert own and relay
        self._workflow, self._relay = own, relay
        self._pending: tuple[Event, Suite] | None = None
        self._running: tuple[int, Suite, bool] | None = None  # its end, and whether it succeeded
        checks.report(self._new_run(SCHEDULE), {"mergebot": PASSING})

    def deliver(self, second: int, events: Sequence[Event]) -> None:
        if self._running and self._running[0] <= second:
            checks.report(self._running[1], {"mergebot": PASSING if self._running[2] else checks.Result("failure")})
            self._running = None
        for event in [*map(self._relayed, events), *[SCHEDULE] * (second % HOUR == SWEEP_AT)]:
            if not starts.is_triggered(self._workflow, event.name, event.payload):
                continue
            run = self._new_run(event)
            if not starts.takes_a_runner(self._workflow, event.name, event.payload):
                checks.report(run, {"mergebot": SKIPPED})
                continue
            if self._pending:
                checks.cancel(self._pending[1])
            self._pending = event, run
            self._start(second)
        self._start(second)

    def _start(self, second: int) -> None:
        if self._pending and not self._running:
            (event, run), self._pending = self._pending, None
            checks.report(run, {"mergebot": RUNNING})
            self._running = second + RUN_SECONDS, run, self.bot.ask(environ=self._runner.environment(event))
            self.runs += 1

    def _new_run(self, event: Event) -> Suite:
        world = self._world
        return checks.start_suite(world.repo, world.sha(), world.trunk, event.name, "github-actions", "mergebot")

    def _relayed(self, event: Event) -> Event:
        """The relay leaves its own run on the pull request's head."""
        if starts.is_triggered(self._relay, event.name, event.payload):
            world, head = self._world, event.payload["pull_request"]["head"]
            known = len(world.hub.events)
            run = checks.start_suite(
                world.repo, head["sha"], head["ref"], event.name, "github-actions", "mergebot-relay"
            )
            checks.report(run, {"relay": SKIPPED})
            del world.hub.events[known:]  # `relayed` gives its end
        return relayed(self._relay, event)
