"""Times each command through each interface that has it, at a usual size and at ten times that.

    python -m benchmarks.commands
    python -m benchmarks.commands revert queue-land --through action --against ../mergebot-0.2.0
    python -m benchmarks.commands cancel --through server --requests

The repository has 3,000 files and 300 commits, each commit has 30 jobs, and the sandbox adds 100 ms to every request,
git's included. The Action and the CLI are new processes with an empty cache. The server is running and has swept, and
its figures include the events that its own writes cause. Exits 1 if ten times the size costs over ten times as much.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.command_cases import CASES, FILES, JOBS, Case, Event, Invocation, Stage
from benchmarks.land import make_history
from benchmarks.server_rig import Server, take_events
from mergebot.sandbox import Sandbox, Scenario, pulls
from mergebot.sandbox.objects import git_environment, run_git
from mergebot.sandbox.runner import SCHEDULE, Runner
from mergebot.sandbox.scenario import WORKFLOW

HERE = Path(__file__).resolve().parent.parent
# `mergebot`, which notes each process that it starts.
BOT = """
import os, sys
log = open(os.environ["PROCESS_LOG"], "a", buffering=1)
sys.addaudithook(lambda event, given: event == "subprocess.Popen" and print(repr(given[1]), file=log))
from mergebot.cli import main
main()
"""


class Cost(NamedTuple):
    api_requests: int
    git_requests: int
    git_processes: int
    cpu_seconds: float
    seconds: float


class CountingServer(Server):
    def start(self, command: Iterable[str] = (sys.executable, "-c", BOT, "serve", "--port", "0")) -> None:
        super().start(command)

    def cpu_seconds(self) -> float:
        """Its own, and that of its processes that have ended."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Trial:
    """One case, at one size, on the mergebot of one checkout."""

    def __init__(self, world: Scenario, folder: Path, checkout: Path, latency: float) -> None:
        self._world, self._folder, self._latency = world, folder, latency
        self._processes = folder / "processes"
        self._variables = {
            "PYTHONPATH": str(checkout),
            "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
            "PROCESS_LOG": str(self._processes),
        }
        self.cost: Cost

    def processes(self) -> list[str]:
        return self._processes.read_text().splitlines()

    def sweep(self) -> None:
        """Sweeps until no status comment is put off, with time between for the limit on writes to lift."""
        runner = Runner(self._world, self._folder / "setup")
        for _ in range(5):
            self._world.clock.advance(660)
            if "must wait" not in self._mergebot(["action"], runner.environment(SCHEDULE)):
                return

    def _mergebot(self, arguments: Iterable[str], variables: dict[str, str]) -> str:
        environment = git_environment() | self._variables | variables
        command = [sys.executable, "-c", BOT, *arguments]
        done = subprocess.run(command, env=environment, cwd=self._folder, capture_output=True, text=True)
        return done.stdout + done.stderr

    @contextmanager
    def _measured(self, cpu_seconds=children_cpu_seconds) -> Iterator[None]:
        sandbox = self._world.sandbox
        sandbox.requests.clear()
        self._processes.write_text("")
        sandbox.latency, cpu, start = self._latency, cpu_seconds(), time.perf_counter()
        yield
        seconds, api = time.perf_counter() - start, sum(request.is_api for request in sandbox.requests)
        git = sum(request.kind in ("git", "push") for request in sandbox.requests)
        self.cost = Cost(api, git, len(self.processes()), cpu_seconds() - cpu, seconds)

    def action(self, event: Event) -> None:
        """The hourly sweep has just run."""
        world = self._world
        self.sweep()
        world.clock.advance(660)
        sweep = world.ci(world.trunk, {"mergebot": "success"}, workflow="mergebot")
        sweep.event = "schedule"
        runner = Runner(world, self._folder / "runner")
        event.cause()
        with self._measured():
            printed = self._mergebot(["action"], runner.environment(runner.take_events()[-1]))
        assert event.is_done(), printed

    def server(self, event: Event) -> None:
        sandbox = self._world.sandbox
        self._world.clock.advance(660)
        take_events(sandbox)
        with CountingServer(sandbox, self._folder / "server", **self._variables) as server:
            server.ready().settle()
            event.cause()
            with self._measured(server.cpu_seconds):
                server.settle()
        assert event.is_done()

    def cli(self, invocation: Invocation) -> None:
        own = {"GITHUB_TOKEN": self._world.hub.user_token("ada"), "HOME": str(self._folder)}
        own |= {"MERGEBOT_CACHE_DIR": str(self._folder / "cli"), "XDG_CONFIG_HOME": str(self._folder / "config")}
        with self._measured():
            printed = self._mergebot(invocation.arguments, self._world.sandbox.environment() | own)
        assert invocation.prints in printed, printed


def measure(case: Case, size: int, interface: str, checkout: Path, history: Path, options: argparse.Namespace) -> Cost:
    with tempfile.TemporaryDirectory(dir=history.parent) as name, Sandbox(Path(name, "github")) as sandbox:
        world = Scenario(sandbox)
        shutil.copytree(history / "objects/pack", world.repo.path / "objects/pack", dirs_exist_ok=True)
        tip = run_git(history, "rev-parse", "history").stdout.decode().strip()
        pulls.move(world.repo, world.hub.account("carol"), {world.trunk: tip})
        world.commit({".github/workflows/ci.yml": WORKFLOW}, ci=JOBS)
        trial = Trial(world, Path(name), checkout, options.latency)
        getattr(trial, interface)(case.build(Stage(world, trial.sweep, options.seed), size))
        if options.requests:
            for request in sandbox.requests:
                print(f"    {request.line}")
            print(*(f"    $ {line}" for line in trial.processes()), sep="\n")
        return trial.cost


def row(title: str, usual: Cost, large: Cost) -> str:
    cells = (
        f"{round(one, 1):>7g}{round(other, 1):>6g}{f'{other / one:.1f}x' if one else '':>7}"
        for one, other in zip(usual, large, strict=True)
    )
    return f"{title:<28}{''.join(cells)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(case.name for case in CASES)}; all by default")
    interfaces = ["action", "server", "cli"]
    parser.add_argument("--through", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, measured after this one")
    parser.add_argument("--latency", type=float, default=0.1, help="seconds added to every request")
    parser.add_argument("--seed", type=int, default=0, help="chooses the files that change")
    parser.add_argument("--requests", action="store_true", help="list each request and git process")
    options = parser.parse_args()
    if unknown := set(options.cases) - {case.name for case in CASES}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    if options.against and not (options.against / "mergebot/action.py").is_file():
        parser.error(f"{options.against} is no checkout of mergebot")
    checkouts = [HERE, options.against.resolve()] if options.against else [HERE]

    missed = False
    print(" " * 28 + "".join(f"{field.replace('_', ' '):>20}" for field in Cost._fields))
    with tempfile.TemporaryDirectory() as name:
        history = make_history(Path(name, "history"), FILES, commits=300)
        warm_up = argparse.Namespace(latency=0, seed=0, requests=False)
        for checkout in checkouts:  # compiles the bytecode
            measure(CASES[0], 1, "action", checkout, history, warm_up)
        for case in (case for case in CASES if case.name in options.cases or not options.cases):
            through = [interface for interface in options.through if (interface == "cli") == case.is_cli]
            if through:
                print(f"{case.name}: {case.usual} and {10 * case.usual} {case.unit}")
            for interface in through:
                for checkout in checkouts:
                    sizes = case.usual, 10 * case.usual
                    usual, large = (measure(case, size, interface, checkout, history, options) for size in sizes)
                    print(row(f"  {interface}{', the other' * (checkout is not HERE)}", usual, large), flush=True)
                    missed |= checkout is HERE and any(b > 10 * max(a, 1) for a, b in zip(usual, large, strict=True))
    print(f"at most ten times the cost: {'MISSED' if missed else 'met'}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
