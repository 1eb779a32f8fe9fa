"""A trunk with its landings, faults and CI, for trunk_simulation.py. Times are in seconds."""

import heapq
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

MINUTE, HOUR, DAY = 60, 3600, 86400
STACK_SIZES = {1: 60, 2: 15, 3: 9, 4: 6, 5: 4, 6: 3, 8: 2, 12: 1}  # size: pushes in a hundred
TESTS_PER_JOB, FLAKY_TESTS = 500, 200
CUT_SHORT = -1  # in place of a test: the job stops before its tests
MENDED_BY_HAND_AFTER = 8 * HOUR


@dataclass(frozen=True)
class Scenario:
    landings_a_day: int = 300
    jobs: int = 10
    breaks: float = 0.02
    cuts_short: float = 0.001
    flakes: float = 0.01
    days_between_outside_causes: float = 5
    stack_sizes: tuple[tuple[int, int], ...] = tuple(STACK_SIZES.items())


class Failure(NamedTuple):
    job: int
    test: int

    @property
    def signature(self) -> str:
        return f"{self.job}:{self.test}"


@dataclass(eq=False)
class Fault:
    """What a commit broke."""

    failure: Failure
    sha: str
    first_red: int | None = None
    reverted_at: int | None = None


@dataclass(eq=False)
class OutsideCause:
    failure: Failure
    since: int
    until: float
    place: float  # how far into its job the test runs
    mended_from: float = float("inf")  # the position of the commit that works around it


@dataclass(eq=False)
class JobRun:
    job: int
    started_at: int
    ends_at: int
    failures: frozenset[Failure]
    is_extra: bool
    is_done: bool = False

    def verdict(self, failure: Failure) -> bool | None:
        """Says whether it failed that way. None if it does not know."""
        if not self.is_done:
            return None
        if failure in self.failures:
            return True
        return None if Failure(self.job, CUT_SHORT) in self.failures else False


@dataclass(eq=False)
class Commit:
    sha: str
    position: int
    landed_at: int
    faults: tuple[Fault, ...]
    runs: dict[int, list[JobRun]] = field(default_factory=dict)  # by job
    starts: int = 0
    jobs_going: int = 0


class Guard(Protocol):
    def job_ended(self, commit: Commit, run: JobRun) -> None: ...


class World:
    """One seed gives every guard the same landings, faults, outside causes and first runs."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.now = 0
        self.commits: list[Commit] = []  # oldest first
        self.by_sha: dict[str, Commit] = {}
        self.faults: list[Fault] = []
        self.wrong_blames: set[str] = set()
        self.whole_runs = self.single_jobs = 0  # the extra ones
        self._live: list[Fault] = []
        self._causes: list[OutsideCause] = []
        self._events: list[tuple[int, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._flaky = _flaky_tests(scenario)

    def play(self, guard: Guard, days: int) -> None:
        self._guard = guard
        self._push(["root"])
        self._schedule_landings(days)
        self._schedule_outside_causes(days)
        while self._events:
            self.now, _, happen = heapq.heappop(self._events)
            happen()

    def run_all_jobs(self, commit: Commit) -> None:
        self.whole_runs += 1
        self._start(commit, range(self.scenario.jobs), is_extra=True)

    def run_one_job(self, commit: Commit, job: int) -> None:
        self.single_jobs += 1
        self._start(commit, [job], is_extra=True)

    def blame(self, sha: str, signatures: tuple[str, ...]) -> None:
        """Reverts the commit, at once."""
        own = [fault for fault in self.by_sha[sha].faults if fault.sha == sha and fault.failure.signature in signatures]
        if own and own[0] in self._live:
            own[0].reverted_at = self.now
            self._mend(own[0])
        elif not own and sha not in self.wrong_blames:
            self.wrong_blames.add(sha)
            self._push([f"wrong revert of {sha}"])

    def newest_first(self) -> Iterator[Commit]:
        return reversed(self.commits)

    def _at(self, moment: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self._events, (int(moment), next(self._order), happen))

    def _schedule_landings(self, days: int) -> None:
        dice, scenario = random.Random(f"landings {self.seed}"), self.scenario
        sizes, weights = zip(*scenario.stack_sizes, strict=True)
        mean_size = sum(size * weight for size, weight in scenario.stack_sizes) / sum(weights)
        names = map(str, itertools.count())
        moment = 2.0 * HOUR
        while (moment := moment + dice.expovariate(scenario.landings_a_day / mean_size / DAY)) < days * DAY:
            shas = list(itertools.islice(names, dice.choices(sizes, weights)[0]))
            faults = {}
            for sha in shas:
                if (roll := dice.random()) < scenario.breaks + scenario.cuts_short:
                    test = dice.randrange(TESTS_PER_JOB) if roll < scenario.breaks else CUT_SHORT
                    faults[sha] = Fault(Failure(dice.randrange(scenario.jobs), test), sha)
            self._at(moment, partial(self._push, shas, faults))

    def _schedule_outside_causes(self, days: int) -> None:
        dice = random.Random(f"outside {self.seed}")
        moment = 0.0
        while (moment := moment + dice.expovariate(1 / self.scenario.days_between_outside_causes / DAY)) < days * DAY:
            failure = Failure(dice.randrange(self.scenario.jobs), dice.randrange(TESTS_PER_JOB))
            lasts = dice.random() < 0.5
            until = float("inf") if lasts else moment + dice.uniform(20 * MINUTE, 2 * HOUR)
            cause = OutsideCause(failure, int(moment), until, place=dice.random())
            self._at(moment - 2 * HOUR, partial(self._causes.append, cause))  # it also hits jobs that have started
            self._at(moment + 5 * DAY, partial(self._causes.remove, cause))  # no run goes back so far
            if lasts:
                self._at(moment + MENDED_BY_HAND_AFTER, partial(self._work_around, cause))

    def _work_around(self, cause: OutsideCause) -> None:
        cause.mended_from = len(self.commits)
        self._push([f"workaround {cause.since}"])

    def _mend(self, fault: Fault) -> None:
        if fault in self._live:
            self._live.remove(fault)
            self._push([f"revert of {fault.sha}"])

    def _push(self, shas: list[str], faults: dict[str, Fault] | None = None) -> None:
        for sha in shas:
            if faults and (fault := faults.get(sha)):
                self.faults.append(fault)
                self._live.append(fault)
                self._at(self.now + MENDED_BY_HAND_AFTER, partial(self._mend, fault))
            self.by_sha[sha] = Commit(sha, len(self.commits), self.now, tuple(self._live))
            self.commits.append(self.by_sha[sha])
        self._start(self.commits[-1], range(self.scenario.jobs), is_extra=False)

    def _start(self, commit: Commit, jobs: range | list[int], is_extra: bool) -> None:
        dice = random.Random(f"run {self.seed} {commit.sha} {commit.starts}")
        commit.starts += 1
        for job in jobs:
            started_at = self.now + 5 + int(55 * dice.random())  # the wait for a runner
            length = HOUR * (0.85 + 0.3 * dice.random())
            failures = self._failures(commit, job, started_at, length, dice)
            if Failure(job, CUT_SHORT) in failures:
                failures, length = {Failure(job, CUT_SHORT)}, length / 3
            run = JobRun(job, started_at, started_at + int(length), frozenset(failures), is_extra)
            commit.runs.setdefault(job, []).append(run)
            commit.jobs_going += 1
            self._at(run.ends_at, partial(self._end, commit, run))

    def _failures(self, commit: Commit, job: int, started_at: int, length: float, dice: random.Random) -> set[Failure]:
        failures = {fault.failure for fault in commit.faults if fault.failure.job == job}
        for cause in self._causes:
            is_exposed = cause.failure.job == job and commit.position < cause.mended_from
            if is_exposed and cause.since <= started_at + cause.place * length < cause.until:
                failures.add(cause.failure)
        tests, rates, rate_of_job = self._flaky[job]
        if dice.random() < rate_of_job:
            failures.add(Failure(job, dice.choices(tests, rates)[0]))
        return failures

    def _end(self, commit: Commit, run: JobRun) -> None:
        run.is_done = True
        commit.jobs_going -= 1
        if run.failures:
            for fault in commit.faults:
                if fault.first_red is None and fault.failure in run.failures:
                    fault.first_red = self.now
        self._guard.job_ended(commit, run)


def _flaky_tests(scenario: Scenario) -> list[tuple[list[int], list[float], float]]:
    """Gives each job's flaky tests, their rates, and the sum. The nth flakiest has 1/n of the first's rate."""
    scale = scenario.flakes * scenario.jobs / sum(1 / rank for rank in range(1, FLAKY_TESTS + 1))
    ranks = [range(job + 1, FLAKY_TESTS + 1, scenario.jobs) for job in range(scenario.jobs)]
    rates = [[scale / rank for rank in of_job] for of_job in ranks]
    return [(list(range(len(of_job))), of_job, sum(of_job)) for of_job in rates]
