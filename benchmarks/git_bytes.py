"""Measures what a run with an empty cache downloads with git, from a repository of 50,000 commits.

    python -m benchmarks.git_bytes
    python -m benchmarks.git_bytes --against ../mergebot-0.2.0

The history is that of `revert.py`. The baseline is a blobless clone of all of it. Exits 1 if a status comment or the
landing of a recent pull request takes more than a tenth of that.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.git_processes import HERE, run_bot
from benchmarks.revert import history
from mergebot.sandbox import RUNNING, Sandbox, Scenario, pulls
from mergebot.sandbox.objects import git_environment, run_git
from mergebot.sandbox.runner import Runner
from mergebot.sandbox.wire import Reply, Request

BASELINE, STATUS, LANDING = "a blobless clone", "a status comment", "landing a stack made 20 commits back"


class MeteredSandbox(Sandbox):
    sent = 0  # bytes of git's replies

    def answer(self, request: Request) -> Reply:
        reply = super().answer(request)
        self.sent += 0 if request.is_api else len(reply.body)
        return reply


def jobs(world: Scenario, tip: str) -> Iterator[str]:
    """Sets each job up, waits for it to be run, and checks that it was done."""
    carol = world.hub.account("carol")
    pulls.move(world.repo, carol, {world.trunk: tip})
    pull = world.pull(ci=RUNNING)
    world.finish(pull)
    yield STATUS
    assert world.said(pull)
    for back in (2000, 20):
        pulls.move(world.repo, carol, {world.trunk: world.objects.git("rev-parse", f"{tip}~{back}").strip()})
        [pull] = world.stack(1)
        pulls.move(world.repo, carol, {world.trunk: tip})
        world.comment(pull, "@mergebot merge")
        yield f"landing a stack made {back:,} commits back"
        assert "Landed" in world.said(pull), world.said(pull)
    world.comment(pull, '@mergebot revert -m "it broke trunk" -c nosignal')
    yield "a revert"
    assert "Reverted" in world.said(pull), world.said(pull)


def measure(checkout: Path, commits: int) -> dict[str, tuple[int, int]]:
    """Gives the bytes and the git requests of each job."""
    with tempfile.TemporaryDirectory() as name, MeteredSandbox(Path(name, "github")) as sandbox:
        world, costs = Scenario(sandbox), {}
        stream = "".join(history(world.repo.url, commits, {})).encode()
        run_git(world.repo.path, "fast-import", "--quiet", stdin=stream).check_returncode()
        run_git(world.repo.path, "repack", "-adf").check_returncode()
        clone = ["git", "clone", "--quiet", "--bare", "--filter=blob:none", f"{world.repo.url}.git", f"{name}/whole"]
        subprocess.run(clone, env=git_environment(), check=True)
        costs[BASELINE] = sandbox.sent, len(sandbox.requests)
        runner = Runner(world, Path(name, "runner"))
        for job in jobs(world, world.objects.git("rev-parse", "history").strip()):
            sandbox.sent, sandbox.requests = 0, []
            run_bot(world, checkout, Path(name, job), runner)
            costs[job] = sandbox.sent, sum(not request.is_api for request in sandbox.requests)
    return costs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, to give the ratio")
    parser.add_argument("--commits", type=int, default=50_000)
    options = parser.parse_args()
    if options.against and not (options.against / "mergebot/action.py").is_file():
        parser.error(f"{options.against} is no checkout of mergebot")

    ours = measure(HERE, options.commits)
    theirs = measure(options.against.resolve(), options.commits) if options.against else {}
    for job, (size, requests) in ours.items():
        line = f"{job:<42}{size / 1e6:>7.2f} MB in {requests:>2} requests, {size / ours[BASELINE][0]:.3f} of the clone"
        if theirs:
            line += f"   the other {theirs[job][0] / 1e6:.2f} MB in {theirs[job][1]}, ratio {size / theirs[job][0]:.3f}"
        print(line)
    return max(ours[STATUS][0], ours[LANDING][0]) > ours[BASELINE][0] / 10


if __name__ == "__main__":
    sys.exit(main())
