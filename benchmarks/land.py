"""Lands ghstack stacks from a cold start, beside another checkout of mergebot and beside `git cherry-pick` by hand.

    python benchmarks/land.py
    python benchmarks/land.py --against ../mergebot-0.2.0
    python benchmarks/land.py --depths 1 --runs 1 --timeline

The repository has 20,000 files of about 4 kB and 1,000 commits. Trunk has moved since the stack was made, each pull
request changes three files and has 50 jobs, and the sandbox adds 100 ms to every request, git's included. `mergebot
action` runs as a new process with an empty cache, and with its bytecode compiled. Exits 1 if a target is missed.
"""

import argparse
import json
import keyword
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from mergebot.sandbox import PASSING, Sandbox, Scenario, ghstack, pulls
from mergebot.sandbox.model import Pull
from mergebot.sandbox.objects import git_environment, run_git
from mergebot.sandbox.runner import Runner
from mergebot.sandbox.wire import Reply, Request

HERE = Path(__file__).resolve().parent.parent
JOBS = {f"test (shard {number})": PASSING for number in range(50)}
WORDS = [*keyword.kwlist, *(name for name in dir(str) + dir(dict) + dir(Path) if "_" not in name)]

# `mergebot action`, which ends by printing when each of its git processes ran.
BOT = """
import json, subprocess, time
spans = {}
class Timed(subprocess.Popen):
    def __init__(self, command, *args, **options):
        spans[self] = [time.time(), None, " ".join(map(str, command))]
        super().__init__(command, *args, **options)
    def wait(self, timeout=None):
        code = super().wait(timeout)
        spans[self][1] = spans[self][1] or time.time()
        return code
subprocess.Popen = Timed
from mergebot.cli import main
try:
    main()
finally:
    print(json.dumps([[start, end or time.time(), command] for start, end, command in spans.values()]))
"""


@dataclass(frozen=True, order=True)
class Span:
    start: float
    end: float
    what: str


class TimedSandbox(Sandbox):
    def __init__(self, root: Path, latency: float) -> None:
        super().__init__(root, latency=latency)
        self.spans: dict[Request, Span] = {}

    def answer(self, request: Request) -> Reply:
        start = time.time()
        reply = super().answer(request)
        self.spans[request] = Span(start, time.time(), request.line)
        return reply


@dataclass(frozen=True)
class Cost:
    api_requests: float
    git_requests: float
    git_processes: float
    start_up: float
    to_push: float
    seconds: float
    plain_seconds: float


TITLES = {
    "api_requests": "API requests",
    "git_requests": "git requests",
    "git_processes": "git processes",
    "start_up": "to the first request, seconds",
    "to_push": "to the end of the push, seconds",
    "seconds": "whole run, seconds",
    "plain_seconds": "full clone and cherry-pick, seconds",
}


def path(number: int) -> str:
    return f"src/package{number % 20}/module{number // 20 % 50}/file{number}.py"


def source(rng: random.Random) -> str:
    return "".join(" ".join(rng.choices(WORDS, k=6)) + "\n" for _ in range(100))


def history(files: int, commits: int) -> Iterator[str]:
    """For `git fast-import`."""
    rng = random.Random(0)
    for number in range(commits):
        yield f"commit refs/heads/history\ncommitter Carol <carol@example.com> {10**9 + number} +0000\ndata 6\nChange\n"
        for changed in rng.sample(range(files), 3) if number else range(files):
            text = source(rng)
            yield f"M 100644 inline {path(changed)}\ndata {len(text)}\n{text}\n"


def make_history(folder: Path, files: int, commits: int) -> Path:
    folder.mkdir()
    run_git(folder, "init", "--bare").check_returncode()
    run_git(folder, "fast-import", "--quiet", stdin="".join(history(files, commits)).encode()).check_returncode()
    run_git(folder, "repack", "-adb").check_returncode()
    return folder


def prepare(world: Scenario, template: Path, depth: int, files: int) -> list[Pull]:
    shutil.copytree(template / "objects/pack", world.repo.path / "objects/pack", dirs_exist_ok=True)
    tip = run_git(template, "rev-parse", "history").stdout.decode().strip()
    pulls.move(world.repo, world.hub.account("carol"), {world.trunk: tip})
    world.ci(world.trunk, JOBS)
    chosen = iter(random.Random(1).sample(range(files), 3 * depth + 5))

    def edits(count: int) -> dict[str, bytes]:
        names = [path(next(chosen)) for _ in range(count)]
        return {name: world.objects.read(f"{tip}:{name}")[1] + b"pass\n" for name in names}

    stack = world.stack({f"Part {number}": edits(3) for number in range(depth)}, ci=JOBS)
    for _ in range(5):
        world.commit(edits(1), ci=JOBS)
    return stack


def clone_and_pick(world: Scenario, stack: list[Pull], folder: Path) -> tuple[float, str]:
    """The seconds that it takes, without a push, and the tree that it gives."""

    def git(*args: str) -> str:
        identity = ["-c", "user.name=Bot", "-c", "user.email=bot@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=folder, env=git_environment(), text=True)

    folder.mkdir()
    start = time.perf_counter()
    git("clone", "--quiet", f"{world.repo.url}.git", ".")
    git("cherry-pick", f"{world.trunk}..origin/{ghstack.orig_branch(stack[-1])}")
    return time.perf_counter() - start, git("rev-parse", "HEAD^{tree}").strip()


def measure(checkout: Path, template: Path, depth: int, options: argparse.Namespace) -> tuple[Cost, list[Span]]:
    """One landing by the mergebot in `checkout`. The spans count from the start of its process."""
    with tempfile.TemporaryDirectory() as name, TimedSandbox(Path(name, "github"), options.latency) as sandbox:
        world = Scenario(sandbox)
        stack = prepare(world, template, depth, options.files)
        plain_seconds, tree = clone_and_pick(world, stack, Path(name, "plain"))
        runner = Runner(world, Path(name, "runner"))
        world.comment(stack[-1], "@mergebot merge")
        [event] = runner.take_events()
        variables = git_environment() | runner.environment(event) | python_environment(checkout, template)
        sandbox.spans.clear()

        start = time.time()
        output = subprocess.check_output([sys.executable, "-c", BOT, "action"], env=variables, cwd=name)
        seconds = time.time() - start

        assert world.landed() == stack and world.log()[0].tree == tree, world.said(stack[-1])
        assert all(pull.state == "CLOSED" for pull in stack) and not sandbox.problems
    requests, processes = sandbox.spans, [Span(*span) for span in json.loads(output.splitlines()[-1])]
    api = sum(request.is_api for request in requests)
    first = min(requests.values())
    [push] = [span for request, span in requests.items() if f"refs/heads/{world.trunk}" in request.pushed_refs]
    cost = Cost(api, len(requests) - api, len(processes), first.start - start, push.end - start, seconds, plain_seconds)
    spans = [*requests.values(), *(Span(span.start, span.end, f"$ {span.what}") for span in processes)]
    shifted = [Span(span.start - start, span.end - start, span.what) for span in sorted(spans)]
    return cost, [Span(0, shifted[0].start, "start-up"), *shifted]


def python_environment(checkout: Path, template: Path) -> dict[str, str]:
    return {"PYTHONPATH": str(checkout), "PYTHONPYCACHEPREFIX": str(template.parent / "bytecode")}


def print_timeline(title: str, spans: list[Span]) -> None:
    """The gap is time in which no request and no process began or ended before this one began: the bot's own work."""
    print(f"\n{title}\n{'start':>7}{'ms':>6}{'gap':>6}")
    for span in spans:
        marks = [mark for other in spans for mark in (other.start, other.end) if mark <= span.start and other != span]
        gap = span.start - max(marks, default=0)
        print(f"{span.start:>7.3f}{(span.end - span.start) * 1000:>6.0f}{gap * 1000:>6.0f}  {span.what[:130]}")


def medians(runs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*(vars(run).values() for run in runs), strict=True)))


def print_costs(checkout: Path, costs: dict[int, Cost]) -> None:
    print(f"\n{checkout!s:<44}" + "".join(f"{f'stack of {depth}':>14}" for depth in costs))
    for field, title in TITLES.items():
        print(f"{title:<44}" + "".join(f"{round(getattr(cost, field), 2):>14g}" for cost in costs.values()))
    ratios = "".join(f"{cost.seconds / cost.plain_seconds:>14.2f}" for cost in costs.values())
    print(f"{'whole run over clone and cherry-pick':<44}{ratios}")


def targets(ours: dict[int, Cost], theirs: dict[int, Cost]) -> Iterator[tuple[str, float, float]]:
    """Each with its figure and the most that it may be."""
    for depth in sorted(theirs.keys() & {1, 10}):
        yield f"stack of {depth}: to the push, over the other", ours[depth].to_push / theirs[depth].to_push, 0.5
    if 10 in ours:
        yield "API requests for a stack of 10", ours[10].api_requests, 20
    if 10 in ours and 100 in ours:
        yield "ten times as deep: times the API requests", ours[100].api_requests / ours[10].api_requests, 10
        yield "ten times as deep: times the whole run", ours[100].seconds / ours[10].seconds, 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="another checkout, which takes turns with this"
    )
    parser.add_argument("--depths", type=int, nargs="+", default=[1, 10, 100], help="pull requests in each stack")
    parser.add_argument("--timeline", action="store_true", help="show each request and git process of the last run")
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds added to every request")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many")
    options = parser.parse_args()
    if options.against and not (options.against / "mergebot/action.py").is_file():
        parser.error(f"{options.against} is no checkout of mergebot")
    checkouts = [HERE, options.against.resolve()] if options.against else [HERE]

    costs: list[dict[int, Cost]] = [{} for _ in checkouts]
    with tempfile.TemporaryDirectory() as name:
        small = make_history(Path(name, "small"), files=10, commits=1)
        template = make_history(Path(name, "history"), options.files, options.commits)
        for checkout in checkouts:  # compiles the bytecode
            measure(checkout, small, 1, argparse.Namespace(files=10, latency=0))
        for depth in options.depths:
            turns = [
                [measure(checkout, template, depth, options) for checkout in checkouts] for _ in range(options.runs)
            ]
            for index, checkout in enumerate(checkouts):
                costs[index][depth] = medians([turn[index][0] for turn in turns])
                if options.timeline:
                    print_timeline(f"{checkout}, stack of {depth}", turns[-1][index][1])

    for checkout, its_costs in zip(checkouts, costs, strict=True):
        print_costs(checkout, its_costs)
    print()
    figures = list(targets(costs[0], costs[1] if options.against else {}))
    for title, value, most in figures:
        print(f"{title:<44}{value:>14.3g}   at most {most:.2g}: {'met' if value <= most else 'MISSED'}")
    return any(value > most for _, value, most in figures)


if __name__ == "__main__":
    sys.exit(main())
