"""Lands a ghstack stack from a cold start, beside a full clone and `git cherry-pick`.

    python benchmarks/land.py

The repository has 20,000 files of about 4 kB and 1,000 commits. Trunk has moved since the stack was made, each pull
request changes three files and has 50 jobs, and the sandbox adds 100 ms to every request, git's included. The bot runs
as a new process with an empty cache. Exits 1 if a target is missed.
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

JOBS = {f"test (shard {number})": PASSING for number in range(50)}
WORDS = [*keyword.kwlist, *(name for name in dir(str) + dir(dict) + dir(Path) if "_" not in name)]

# The Action, printing how long its git processes took in all.
BOT = """
import json, os, subprocess, time
times, run = [], subprocess.run
def timed(command, **options):
    start = time.perf_counter()
    try:
        return run(command, **options)
    finally:
        times.append(time.perf_counter() - start)
subprocess.run = timed
from mergebot import action
action.run(os.environ)
print(json.dumps(times))
"""


@dataclass(frozen=True)
class Cost:
    api_requests: float
    git_requests: float
    git_processes: float
    git_seconds: float
    seconds: float
    plain_seconds: float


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


def measure(template: Path, depth: int, files: int, latency: float) -> Cost:
    with tempfile.TemporaryDirectory() as name, Sandbox(Path(name, "github"), latency=latency) as sandbox:
        world = Scenario(sandbox)
        stack = prepare(world, template, depth, files)
        plain_seconds, tree = clone_and_pick(world, stack, Path(name, "plain"))
        runner = Runner(world, Path(name, "runner"))
        world.comment(stack[-1], "@mergebot merge")
        [event] = runner.take_events()
        sandbox.requests.clear()

        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", BOT], env=git_environment() | runner.environment(event))
        seconds = time.perf_counter() - start

        assert world.landed() == stack and world.log()[0].tree == tree, world.said(stack[-1])
        assert all(pull.state == "CLOSED" for pull in stack) and not sandbox.problems
        git_times, api = json.loads(output.splitlines()[-1]), sum(request.is_api for request in sandbox.requests)
        return Cost(api, len(sandbox.requests) - api, len(git_times), sum(git_times), seconds, plain_seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds added to every request")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many")
    options = parser.parse_args()

    costs = []
    with tempfile.TemporaryDirectory() as name:
        template = make_history(Path(name, "history"), options.files, options.commits)
        for depth in (10, 100):
            runs = [measure(template, depth, options.files, options.latency) for _ in range(options.runs)]
            costs.append(Cost(*map(median, zip(*(vars(run).values() for run in runs), strict=True))))
    ten, hundred = costs

    print(f"{'':<44}{'stack of 10':>14}{'stack of 100':>14}")
    titles = ["API requests", "git requests", "git processes", "git, seconds", "whole run, seconds"]
    for title, field in zip([*titles, "full clone and cherry-pick, seconds"], vars(ten), strict=True):
        print(f"{title:<44}{round(getattr(ten, field), 2):>14g}{round(getattr(hundred, field), 2):>14g}")
    ratios = "".join(f"{cost.seconds / cost.plain_seconds:>14.2f}" for cost in costs)
    print(f"{'whole run over clone and cherry-pick':<44}{ratios}")
    targets = [
        ("API requests for a stack of 10", ten.api_requests, 20),
        ("ten times as deep: times the API requests", hundred.api_requests / ten.api_requests, 10),
        ("ten times as deep: times the git time", hundred.git_seconds / ten.git_seconds, 10),
        ("ten times as deep: times the whole run", hundred.seconds / ten.seconds, 10),
    ]
    print()
    for title, value, most in targets:
        print(f"{title:<44}{value:>14.3g}   at most {most:.2g}: {'met' if value <= most else 'MISSED'}")
    return any(value > most for _, value, most in targets)


if __name__ == "__main__":
    sys.exit(main())
