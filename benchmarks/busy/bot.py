"""The bot, in a process of its own so that it can be another checkout's. It answers each line of JSON with one.

The server is the real one without its HTTP and DBOS: jobs run here, one after another, on a clock that is set from
outside. Each run of the Action is a fork with an empty cache, so it has nothing from the run before.
"""

import itertools
import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock


def server() -> Callable[[Any], object]:
    from mergebot.server import deliveries, main

    with mock.patch.object(main, "Scheduler") as scheduler, mock.patch.object(main, "Webhook") as webhook:
        main.application(os.environ)
    _, inbox, run, *_ = scheduler.call_args.args
    _, intake, *_ = webhook.call_args.args
    ticks = itertools.count(0.0)
    clock = SimpleNamespace(time=lambda: next(ticks), monotonic=lambda: next(ticks))
    for name, module in list(sys.modules.items()):
        if name.startswith("mergebot.server.") and getattr(module, "time", None) is time:
            module.time = clock  # type: ignore[attr-defined]

    def second(order: Any) -> int:
        """Stores the second's webhooks, and runs what is due by its end. Returns the number of jobs."""
        nonlocal ticks
        ticks = itertools.count(order["now"], 1e-5)
        if order["start"]:
            inbox.sweep_everything()
        if read := [delivery for event in order["events"] if (delivery := deliveries.read(*event))]:
            intake.store(read)
        ticks, jobs = itertools.count(order["now"] + 0.5, 1e-5), 0
        while due := inbox.due_subjects():
            run(due[0])
            jobs += 1
        return jobs

    return second


def action() -> Callable[[Any], object]:
    from mergebot import action
    from mergebot.setup import workflow

    def run(order: Any) -> list[str] | bool:
        """Gives the workflows that `init` would write, or makes a run and says whether it succeeded."""
        if "workflows" in order:
            relay = workflow.render_relay(["mergebot"]) if hasattr(workflow, "render_relay") else "on: []"
            return [workflow.render(order["workflows"], ["main"], ["mergebot"], workflow.PLACEHOLDER), relay]
        with tempfile.TemporaryDirectory() as cache:
            if child := os.fork():
                return os.waitpid(child, 0)[1] == 0
            try:
                action.run(os.environ | order["environ"] | {"MERGEBOT_CACHE_DIR": cache})
            except Exception:
                logging.exception("The run failed.")
                os._exit(1)
            os._exit(0)

    return run


if __name__ == "__main__":
    answers, sys.stdout = os.fdopen(os.dup(1), "w"), sys.stderr
    os.dup2(2, 1)
    answer = {"server": server, "action": action}[sys.argv[1]]()
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), file=answers, flush=True)
