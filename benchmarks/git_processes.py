"""Counts the git processes that one cold run starts to land, to rebase and to revert a stack of 50.

    python -m benchmarks.git_processes
    python -m benchmarks.git_processes --against ../mergebot-0.2.0

Trunk has moved since the stack was made, and has edited a file that every fifth pull request edits too. A `git` on PATH
does the counting, so the helpers that git itself starts are left out. Exits 1 if a target is missed.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from mergebot.sandbox import Sandbox, Scenario
from mergebot.sandbox.objects import git_environment
from mergebot.sandbox.runner import Runner

HERE = Path(__file__).resolve().parent.parent
BOT = "import os; from mergebot import action; action.run(os.environ)"
LINES = "".join(f"line {number}\n" for number in range(20))
TARGETS = {"land": 60, "rebase": 150}


def run_bot(world: Scenario, checkout: Path, folder: Path, runner: Runner) -> Counter[str]:
    """Runs the mergebot of a checkout on the newest event, with an empty cache. Gives its processes by command."""
    folder.mkdir()
    log, git = folder / "started", folder / "git"
    git.write_text(
        f'#!/bin/sh\necho "$1" >>{shlex.quote(str(log))}\nexec {shlex.quote(str(shutil.which("git")))} "$@"\n'
    )
    git.chmod(0o755)
    variables = git_environment() | runner.environment(runner.take_events()[-1])
    variables |= {"PATH": f"{folder}:{variables['PATH']}", "PYTHONPATH": str(checkout)}
    variables |= {"MERGEBOT_CACHE_DIR": str(folder / "cache")}
    subprocess.run([sys.executable, "-c", BOT], env=variables, cwd=folder, check=True)
    assert not world.sandbox.problems
    return Counter(log.read_text().split())


def measure(checkout: Path, options: argparse.Namespace) -> tuple[dict[str, Counter[str]], list[str]]:
    """Gives the processes of each command, and the tree that each left."""
    counts, trees = {}, []
    with tempfile.TemporaryDirectory() as name:
        for commands in (["land", "revert"], ["rebase"]):
            with Sandbox(Path(name, f"github-{commands[0]}")) as sandbox:
                world = Scenario(sandbox)
                shared = [f"src/file{number}" for number in range(0, options.depth, 5)]
                world.commit(dict.fromkeys(shared, LINES))
                parts = {f"Part {number}": {f"src/file{number}": f"{LINES}more\n"} for number in range(options.depth)}
                stack = world.chain(parts) if options.chain else world.stack(parts)
                world.commit(dict.fromkeys(shared, f"first\n{LINES}"))
                runner = Runner(world, Path(name, "runner"))
                for command in commands:
                    on, words, done = {
                        "land": (stack[-1], "merge", "Landed"),
                        "rebase": (stack[-1], "rebase", "Rebased"),
                        "revert": (stack[0], 'revert -m "it broke trunk" -c nosignal', "Reverted"),
                    }[command]
                    world.comment(on, f"@mergebot {words}")
                    counts[command] = run_bot(world, checkout, Path(name, command), runner)
                    assert done in world.said(on), world.said(on)
                    trees.append(world.objects.commit(stack[-1].head if command == "rebase" else world.sha()).tree)
    return counts, trees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, to give the ratio")
    parser.add_argument("--depth", type=int, default=50, help="pull requests in the stack")
    parser.add_argument("--chain", action="store_true", help="chained branches instead of ghstack")
    options = parser.parse_args()
    if options.against and not (options.against / "mergebot/action.py").is_file():
        parser.error(f"{options.against} is no checkout of mergebot")

    ours, trees = measure(HERE, options)
    theirs, their_trees = measure(options.against.resolve(), options) if options.against else ({}, trees)
    assert trees == their_trees, "the two checkouts made different trees"
    for command, count in ours.items():
        line = f"{command:<8}{count.total():>5}"
        if theirs:
            line += f"   the other {theirs[command].total():>5}, ratio {count.total() / theirs[command].total():.2f}"
        if most := TARGETS.get(command):
            line += f"   at most {most}: {'met' if count.total() <= most else 'MISSED'}"
        print(f"{line}\n{'':<8}" + ", ".join(f"{times} {name}" for name, times in count.most_common()))
    return any(ours[command].total() > most for command, most in TARGETS.items())


if __name__ == "__main__":
    sys.exit(main())
