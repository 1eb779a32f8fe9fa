"""What people and CI do in the hour, second by second, and what must have come of it."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from mergebot.sandbox import PASSING, RUNNING, Sandbox, Scenario, checks, failing
from mergebot.sandbox.checks import Result
from mergebot.sandbox.model import Pull, Suite

HOUR = 3600
LAST_PUSH, LAST_JOB = 45 * 60, 57 * 60  # seconds into the hour
CI_STARTS = 4  # seconds after a push to a pull request
JOBS = {"lint": 10, "docs": 20, "windows": 20, "inductor": 40, "pull": 110}  # by workflow
BROKEN = {("windows", 3), ("inductor", 5), ("inductor", 21), ("pull", 17), ("pull", 64)}  # on trunk, all hour
SLOWEST = ("pull", 109)
_WORKFLOW = """\
name: {name}
on:
  pull_request:
  push:
    branches: [main]
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - run: make
  test:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        config: [{configs}]
    steps:
      - run: pytest -q
"""
JobId = tuple[str, int]  # a workflow, and the job's place in it. The build is first, and the others wait for it


def _config(index: int) -> str:
    """A name with no digits, so that the jobs are not taken for shards of one."""
    return f"linux-{chr(97 + index // 26)}{chr(97 + index % 26)}"


def _name(index: int) -> str:
    return f"test ({_config(index)})" if index else "build"


def _test(job: JobId, whose: str) -> str:
    return f"test_{whose}_{job[0]}_{_config(job[1])[-2:]}"


@dataclass
class Change:
    """A pull request, and what is true of its last head."""

    asks: bool  # its author asks for a merge while its CI runs
    own_failures: list[JobId] = field(default_factory=list)
    pull: Pull = field(init=False)
    runs: list[Suite] = field(default_factory=list)


class Hour:
    def __init__(self, sandbox: Sandbox, scale: float, settings: str = "") -> None:
        self.world = world = Scenario(sandbox)
        self._random = random.Random(14)
        self._steps: dict[int, list[Callable[[], object]]] = defaultdict(list)
        self._now = 0
        self.changes: list[Change] = []
        files = {
            f".github/workflows/{name}.yml": _WORKFLOW.format(name=name, configs=", ".join(map(_config, range(1, n))))
            for name, n in JOBS.items()
        }
        world.commit({".github/workflows/ci.yml": None, ".github/mergebot.yml": settings, **files}, "Add CI", ci=None)
        for _ in range(12):
            world.commit(ci=None)
            results = self._trunk_failures()
            for name, count in JOBS.items():
                world.ci(world.trunk, {_name(n): results.get((name, n), PASSING) for n in range(count)}, workflow=name)
        self._plan(*(max(1, round(count * scale)) for count in (60, 10, 10)))
        self._tested = world.sha()

    def play(self, second: int) -> None:
        self._now = second
        with self.world.hub.lock:
            for step in self._steps.pop(second, ()):
                step()
            if self.world.sha() != self._tested:  # by the bot. Those jobs end after the hour
                self._tested = self.world.sha()
                for name in JOBS:
                    self.world.ci(self.world.trunk, {"build": RUNNING}, workflow=name)

    def _plan(self, pushes: int, commits: int, requests: int) -> None:
        """Requests come first and wait most of the hour; one in five then fails. One push in six is a second."""
        for n in range(requests):
            self._open(5 + 15 * n, Change(True, [SLOWEST] if n % 5 == 4 else []))
        again = pushes // 6
        others = pushes - requests - again
        for n in range(others):
            at = 160 + (LAST_PUSH - 160) * n // others
            self._open(at, change := Change(False, self._some_jobs(2 * (n % 2))))
            if n % 3 == 0 and n < 3 * again:
                self._steps[at + 420].append(partial(self._push_again, change))
        for n in range(commits):
            self._steps[100 + LAST_PUSH * n // commits].append(self._commit)

    def _some_jobs(self, count: int) -> list[JobId]:
        tests = {(name, index) for name, jobs in JOBS.items() for index in range(1, jobs)}
        return self._random.sample(sorted(tests - BROKEN), count)

    def _trunk_failures(self) -> dict[JobId, Result]:
        """Those that are broken, and one that fails on this commit alone."""
        return {job: failing(_test(job, "trunk")) for job in [*BROKEN, *self._some_jobs(1)]}

    def _open(self, at: int, change: Change) -> None:
        world, is_ghstack = self.world, len(self.changes) % 2 == 0

        def push() -> None:
            make = (lambda **options: world.stack(1, **options)[0]) if is_ghstack else world.pull
            change.pull = make(ci=None, approved=False)

        self.changes.append(change)
        self._steps[at].append(push)
        self._steps[at + CI_STARTS].append(partial(self._test_change, change))
        self._steps[at + (30 if change.asks else 300)].append(lambda: world.approve(change.pull))
        if change.asks:
            self._steps[at + 60].append(lambda: world.comment(change.pull, "@mergebot merge"))

    def _push_again(self, change: Change) -> None:
        self.world.amend(change.pull, ci=None)
        for run in change.runs:
            self._steps[self._now + CI_STARTS].append(partial(_cancel, run))
        self._steps[self._now + CI_STARTS].append(partial(self._test_change, change))

    def _test_change(self, change: Change) -> None:
        results = {job: failing(_test(job, "trunk")) for job in BROKEN}
        results |= {job: failing(_test(job, "own"), error="ValueError: bad shape") for job in change.own_failures}
        seconds = self._random.randint(48 * 60, 54 * 60) if change.asks else self._random.randint(15 * 60, 40 * 60)
        change.runs = self._start_ci(change.pull, results, seconds)

    def _commit(self) -> None:
        self._tested = self.world.commit(ci=None)
        self._start_ci(self.world.trunk, self._trunk_failures(), self._random.randint(15 * 60, 40 * 60))

    def _start_ci(self, on: Pull | str, results: Mapping[JobId, Result], seconds: int) -> list[Suite]:
        """A larger workflow takes longer, and the largest takes `seconds`."""
        runs, seconds = [], min(seconds, LAST_JOB - self._now)
        for name, count in JOBS.items():
            runs.append(run := self.world.ci(on, {"build": RUNNING}, workflow=name))
            run.more_to_come = True
            length = int(seconds * (count / max(JOBS.values())) ** 0.5)
            built = self._now + length // 5
            started = {"build": PASSING} | {_name(index): RUNNING for index in range(1, count)}
            self._steps[built].append(partial(_report, run, started))
            for index in range(1, count):
                end = self._now + length
                end = end if index == count - 1 else self._random.randint(built + 1, end - 1)
                self._steps[end].append(partial(_report, run, {_name(index): results.get((name, index), PASSING)}))
            self._steps[self._now + length + 1].append(partial(_end, run))
        return runs

    def wrong_landings(self) -> Iterator[str]:
        landed = self.world.landed()
        for change in self.changes:
            pull, should = change.pull, change.asks and not change.own_failures
            if landed.count(pull) != should:
                yield f"#{pull.number} landed {landed.count(pull)} times"
            if change.asks and not should and "Merge failed" not in self.world.said(pull):
                yield f"#{pull.number} was not refused"
            if "merging" in pull.label_names or (should and pull.state == "OPEN"):
                yield f"#{pull.number} was not cleaned up"

    def untrue_statuses(self) -> Iterator[str]:
        for change in self.changes:
            if change.pull.state != "OPEN":
                continue
            found = [each.body for each in self.world.bot_comments(change.pull) if '"kind":"status"' in each.body]
            headline = "This cannot merge yet" if change.own_failures else "You can merge normally"
            passed = sum(JOBS.values()) - len(BROKEN) - len(change.own_failures)
            facts = [
                headline,
                change.pull.head[:7],
                f"{len(BROKEN)} unrelated failures",
                f"{passed} of 200 jobs passed",
            ]
            facts += [_test(job, "own") for job in change.own_failures]
            if len(found) != 1:
                yield f"#{change.pull.number} has {len(found)} status comments"
            elif missing := [fact for fact in facts if fact not in found[0]]:
                yield f"#{change.pull.number}'s status comment lacks {missing}: {found[0].splitlines()[0]}"


def _cancel(run: Suite) -> None:
    if not run.conclusion:
        checks.cancel(run)


def _end(run: Suite) -> None:
    if run.more_to_come:  # or it was cancelled
        run.more_to_come = False
        checks.report(run, {})


def _report(run: Suite, results: Mapping[str, Result]) -> None:
    if not run.conclusion:  # or it was cancelled
        checks.report(run, results)
