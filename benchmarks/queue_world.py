"""The simulated repository: arrivals, trunk's red spells and CI. Times are in minutes."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from mergebot.triage.failures import FLAKY_RETRIES

DAY = 24 * 60
STEP = 10
CI_TIME = 60
TIMEOUT = 6 * 60
COMMAND_AGAIN_AFTER = 30
REQUESTS_A_DAY = 300
BAD_SHARE = 0.05
RED_SPELL = 4 * 60
GREEN_SPELL = 16 * 60

# Both are measured on real logs. docs/queue-simulation.md gives the method and the data sets.
INEXCUSABLE_SHARE = 0.58
UNTESTED_SHARE_OF_INEXCUSABLE = 39 / 42


@dataclass(frozen=True)
class Scenario:
    days: int
    seeds: int
    capacity: int = 40
    red: bool = True
    inexcusable: float = INEXCUSABLE_SHARE
    """The share of red spells whose failure triage cannot excuse."""
    optional_after: tuple[int, int] = (30, 60)
    """The least and most minutes from the push that breaks trunk until someone makes the red job optional."""
    red_job_share: float = 0.25
    """The share of bad changes that only the red job catches."""
    masked: float = 0.1
    """The share of those that fail just as trunk does, so that triage excuses them."""
    flaky: float = 0.02
    """The chance that a flaky test fails a run."""
    known_flaky: float = 0.5
    """The share of flaky failures that are recognised, and so re-run."""


@dataclass(frozen=True)
class Policy:
    """What a queue and its team do about a job that is red on trunk."""

    triage: bool = False
    make_optional: bool = False
    excuse_untested: bool = False


class RedJob(Enum):
    """What trunk's red job means for a candidate."""

    FAILS = auto()
    HOLDS = auto()
    EXCUSED = auto()
    OFF = auto()


class RunOutcome(Enum):
    WAITING = auto()
    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()


class Fault(Enum):
    """Where a bad change shows while trunk is red. On a green trunk, each kind fails its candidate."""

    OTHER_JOB = auto()
    RED_JOB = auto()
    MASKED = auto()


@dataclass(frozen=True)
class RedSpell:
    began: int
    optional_at: float
    excusable: bool
    untested: bool


@dataclass(frozen=True)
class CandidateRun:
    started: int
    faults: frozenset[Fault]
    attempts: int
    ends_in_flake: bool


@dataclass
class Tally:
    waits: list[float] = field(default_factory=list)
    """For each good change, from its first command to its landing, or to the end if it never landed."""
    landed: int = 0
    landed_in_time: int = 0
    """Good changes that landed before arrivals stopped."""
    bad: int = 0
    regressions: int = 0
    """Bad changes that landed."""
    runs: int = 0
    thrown_out: int = 0
    red_minutes: int = 0
    spells: list[RedSpell] = field(default_factory=list)
    made_optional: set[RedSpell] = field(default_factory=set)


class World:
    """What a queue sees and does. One seed gives every queue the same changes and the same red spells."""

    def __init__(self, scenario: Scenario, policy: Policy, seed: int) -> None:
        self.scenario, self.policy, self.tally = scenario, policy, Tally()
        self.now = 0
        self.tip = 0
        self.waiting: list[int] = []
        self.red_job: RedJob | None = None
        self._end = scenario.days * DAY
        self._trunk_dice = random.Random(f"trunk {seed}")
        self._flake_dice = random.Random(f"flakes {seed}")
        self._spell: RedSpell | None = None
        self._next_push = self._trunk_dice.expovariate(1 / GREEN_SPELL) if scenario.red else float("inf")
        self._thrown_out_at: dict[int, int] = {}
        dice = random.Random(f"changes {seed}")
        self._arrivals: list[float] = []
        clock = 0.0
        while (clock := clock + dice.expovariate(REQUESTS_A_DAY / DAY)) < self._end:
            self._arrivals.append(clock)
        bad = [change for change in range(len(self._arrivals)) if dice.random() < BAD_SHARE]
        self._faults = {change: self._fault(dice.random()) for change in bad}
        self.tally.bad = len(bad)

    def _fault(self, roll: float) -> Fault:
        if roll >= self.scenario.red_job_share:
            return Fault.OTHER_JOB
        return Fault.MASKED if roll < self.scenario.red_job_share * self.scenario.masked else Fault.RED_JOB

    @property
    def known_to_fail(self) -> bool:
        """Whether trunk's own CI has ended and shown a failure that every candidate will share."""
        return self._spell is not None and self.red_job is RedJob.FAILS and self.now >= self._spell.began + CI_TIME

    def start(self, changes: Sequence[int]) -> CandidateRun:
        faults = frozenset(self._faults[change] for change in changes if change in self._faults)
        roll = self._flake_dice.random
        attempts, flaked = 1, roll() < self.scenario.flaky
        if flaked and roll() < self.scenario.known_flaky:
            while flaked and attempts <= FLAKY_RETRIES:
                attempts, flaked = attempts + 1, roll() < self.scenario.flaky
        self.tally.runs += attempts
        return CandidateRun(self.now, faults, attempts, flaked)

    def outcome(self, run: CandidateRun) -> RunOutcome:
        """Judges a run on trunk's tip, as the queue judges a candidate."""
        age = self.now - run.started
        if age < CI_TIME:
            return RunOutcome.WAITING
        if self.red_job is RedJob.FAILS or run.faults - self._unseen_faults():
            return RunOutcome.FAILED
        if age < CI_TIME * run.attempts:
            return RunOutcome.WAITING
        if run.ends_in_flake:
            return RunOutcome.FAILED
        if self.red_job is RedJob.HOLDS:
            return RunOutcome.TIMED_OUT if age > TIMEOUT else RunOutcome.WAITING
        return RunOutcome.PASSED

    def _unseen_faults(self) -> set[Fault]:
        if self.red_job is None:
            return set()
        if self.red_job is RedJob.EXCUSED:
            return {Fault.MASKED}
        return {Fault.MASKED, Fault.RED_JOB}

    def land(self, changes: Sequence[int]) -> None:
        self.tip += 1
        for change in changes:
            self.waiting.remove(change)
            if change in self._faults:
                assert self._faults[change] in self._unseen_faults(), "a change landed although CI caught it"
                self.tally.regressions += 1
                continue
            self.tally.waits.append(self.now - self._arrivals[change])
            self.tally.landed += 1
            if self.now <= self._end:
                self.tally.landed_in_time += 1

    def refuse(self, change: int) -> None:
        self.waiting.remove(change)
        if change not in self._faults:
            self.tally.thrown_out += 1
            self._thrown_out_at[change] = self.now

    def play(self, step: Callable[[], None]) -> Tally:
        """Wakes the queue every STEP minutes, until it is empty or arrivals have been over for two days."""
        arrived = 0
        while self.now < self._end or ((self.waiting or self._thrown_out_at) and self.now < self._end + 2 * DAY):
            self.now += STEP
            self._push()
            self.red_job = self._treat(self._spell) if self._spell else None
            if self._spell and self.now <= self._end:
                self.tally.red_minutes += STEP
            self._command_again()
            while arrived < len(self._arrivals) and self._arrivals[arrived] <= self.now:
                self.waiting.append(arrived)
                arrived += 1
            step()
        left = {*self.waiting, *self._thrown_out_at} - self._faults.keys()
        self.tally.waits += [self.now - self._arrivals[change] for change in left]
        return self.tally

    def _push(self) -> None:
        """Breaks or fixes trunk by a push past the queue, which makes every candidate stale."""
        while self._next_push <= self.now:
            self._spell = None if self._spell else self._new_spell()
            self._next_push += self._trunk_dice.expovariate(1 / (RED_SPELL if self._spell else GREEN_SPELL))
            self.tip += 1

    def _new_spell(self) -> RedSpell:
        dice = self._trunk_dice
        spell = RedSpell(
            began=self.now,
            optional_at=self.now + dice.uniform(*self.scenario.optional_after),
            excusable=dice.random() >= self.scenario.inexcusable,
            untested=dice.random() < UNTESTED_SHARE_OF_INEXCUSABLE,
        )
        if self.now <= self._end:
            self.tally.spells.append(spell)
        return spell

    def _treat(self, spell: RedSpell) -> RedJob:
        policy = self.policy
        if policy.triage and spell.excusable:
            return RedJob.EXCUSED
        if policy.excuse_untested and spell.untested:
            return RedJob.OFF
        if policy.make_optional and self.now >= spell.optional_at:
            if spell.began <= self._end:
                self.tally.made_optional.add(spell)
            return RedJob.OFF
        return RedJob.HOLDS if policy.triage else RedJob.FAILS

    def _command_again(self) -> None:
        """Sends good changes that were refused to the back of the queue, unless trunk would stop them again."""
        if self.red_job in (RedJob.FAILS, RedJob.HOLDS):
            return
        for change, refused_at in list(self._thrown_out_at.items()):
            if self.now >= refused_at + COMMAND_AGAIN_AFTER:
                del self._thrown_out_at[change]
                self.waiting.append(change)
