"""The queues that the simulation compares. Each `step` is one wake-up."""

from dataclasses import dataclass, field
from itertools import count

from queue_world import CandidateRun, RunOutcome, World

from mergebot.flows.queue.plan import Candidate, CandidateState, Ids, Queued, plan

STATES = {
    RunOutcome.WAITING: CandidateState.PENDING,
    RunOutcome.PASSED: CandidateState.PASSED,
    RunOutcome.FAILED: CandidateState.FAILED,
    RunOutcome.TIMED_OUT: CandidateState.TIMED_OUT,
}


class Planned:
    """The real planner. The world's policy says whether its candidates are triaged."""

    def __init__(self, world: World, *, batch: int, stop_on_red: bool = False) -> None:
        self.world, self.batch, self.stop_on_red = world, batch, stop_on_red
        self.branches: dict[str, tuple[int, Ids, CandidateRun]] = {}
        self.requests: dict[int, Queued] = {}
        self.serial = count()

    def step(self) -> None:
        while self._follow_plan():
            pass
        running = sum(self._state(run) is CandidateState.PENDING for _, _, run in self.branches.values())
        assert running <= self.world.scenario.capacity, "more runs than the CI capacity"

    def _follow_plan(self) -> bool:
        world, capacity = self.world, self.world.scenario.capacity
        for change in world.waiting:
            if change not in self.requests:
                self.requests[change] = Queued(change, next(self.serial), (change,))
        steps = plan(
            str(world.tip),
            self.requests.values(),
            [Candidate(name, str(base), ids, self._state(run)) for name, (base, ids, run) in self.branches.items()],
            lambda ahead, request: False,
            parallel=capacity,
            batch=self.batch,
            paused=self.stop_on_red and world.known_to_fail,
        )
        for refusal in steps.refuse:
            world.refuse(refusal.request)
            del self.requests[refusal.request]
        if steps.land:
            self._land(steps.land.requests)
        for candidate in steps.drop:
            del self.branches[candidate.branch]
        for ids in steps.build:
            self.branches[str(next(self.serial))] = (world.tip, ids, world.start(ids))
        return bool(steps.land or steps.refuse)

    def _land(self, landed: Ids) -> None:
        old_tip = self.world.tip
        self.world.land(landed)
        for change in landed:
            del self.requests[change]
        for name, (base, ids, run) in self.branches.items():
            if base == old_tip and ids[: len(landed)] == landed:
                self.branches[name] = (self.world.tip, ids[len(landed) :], run)

    def _state(self, run: CandidateRun) -> CandidateState:
        return STATES[self.world.outcome(run)]


@dataclass
class Batched:
    """One batch at a time, with no triage. A failed batch is split as many ways as the CI capacity allows.

    With `prefixes`, spare capacity tests a new batch's prefixes beside it, so bisection starts before it has failed.
    With `batch` 1 this is the one-at-a-time queue.
    """

    world: World
    batch: int
    prefixes: bool
    base: int = 0
    suspects: list[int] = field(default_factory=list)
    runs: list[tuple[list[int], CandidateRun]] = field(default_factory=list)

    def step(self) -> None:
        world = self.world
        if self.base != world.tip:
            self.runs, self.suspects = [], []
        if not self._settle():
            return
        self.base = world.tip
        changes = self.suspects or world.waiting[: self.batch]
        if self.suspects:
            ways = min(len(changes), world.scenario.capacity + 1)
            lengths = [len(changes) * part // ways for part in range(1, ways)]
        else:
            ways = min(len(changes), world.scenario.capacity if self.prefixes else 1)
            lengths = [len(changes) * part // ways for part in range(1, ways + 1)]
        self.runs = [(changes[:length], world.start(changes[:length])) for length in lengths]

    def _settle(self) -> bool:
        """Lands the longest run that passed, and suspects what the next one adds. False while that one is running."""
        passed = [changes for changes, run in self.runs if self.world.outcome(run) is RunOutcome.PASSED]
        good = max(passed, key=len, default=[])
        failed = self.suspects
        if longer := [(changes, run) for changes, run in self.runs if len(changes) > len(good)]:
            failed, run = longer[0]
            if self.world.outcome(run) is RunOutcome.WAITING:
                return False
        if good:
            self.world.land(good)
        self.suspects = failed[len(good) :]
        if len(self.suspects) == 1:
            self.world.refuse(self.suspects.pop())
        return True
