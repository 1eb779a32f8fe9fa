"""The designs that the simulation compares, and the measuring of one."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import quantiles

from queue_strategies import Batched, Planned
from queue_world import TIMEOUT, Policy, Scenario, Tally, World


@dataclass(frozen=True)
class Design:
    name: str
    policy: Policy
    batch: int = 1
    speculates: bool = True
    prefixes: bool = False
    stop_on_red: bool = False


MERGEBOT = Design("mergebot, nobody steps in", Policy(triage=True))
MERGEBOT_OPTIONAL = Design("mergebot + optional job", Policy(triage=True, make_optional=True))
MERGEBOT_EXCUSING = Design("mergebot + excuse_untested", Policy(triage=True, excuse_untested=True))
OPTIONAL = Design("speculation + optional job", Policy(make_optional=True))
UNATTENDED = Design("speculation, nobody steps in", Policy())
ONE_AT_A_TIME = Design("one at a time + optional job", Policy(make_optional=True), speculates=False)
BATCHES = [
    Design("batch-and-bisect + optional job", Policy(make_optional=True), size, speculates=False, prefixes=prefixes)
    for size in (10, 20, 30, 40, 60, 80)
    for prefixes in (False, True)
]


@dataclass(frozen=True)
class Measured:
    design: Design
    tallies: list[Tally]

    @property
    def hours(self) -> list[float]:
        return [wait / 60 for tally in self.tallies for wait in tally.waits]

    @property
    def p95(self) -> float:
        return percentile(self.hours, 95)

    @property
    def regressions(self) -> int:
        return sum(tally.regressions for tally in self.tallies)


def percentile(values: list[float], rank: int) -> float:
    return quantiles(values, n=100)[rank - 1]


@cache
def measure(design: Design, scenario: Scenario) -> Measured:
    if design.speculates:
        check_config(settings_for(design, scenario))
    return Measured(design, [_play(design, scenario, seed) for seed in range(scenario.seeds)])


def _play(design: Design, scenario: Scenario, seed: int) -> Tally:
    world = World(scenario, design.policy, seed)
    if design.speculates:
        return world.play(Planned(world, batch=design.batch, stop_on_red=design.stop_on_red).step)
    return world.play(Batched(world, design.batch, design.prefixes).step)


def settings_for(design: Design, scenario: Scenario) -> str:
    """Gives the mergebot.yml that a run of the planner stands for."""
    lines = [
        f"queue: {{always: true, parallel: {scenario.capacity}, batch: {design.batch}}}",
        "checks:",
        f"  timeout: {TIMEOUT}m",
    ]
    if design.policy.make_optional:
        lines.append('  unstable: ["CI / test"]')
    if design.policy.excuse_untested:
        lines.append('  excuse_untested: ["CI / *"]')
    return "\n".join(lines) + "\n"


@cache
def check_config(settings: str) -> None:
    """Ends the benchmark if `mergebot check-config` refuses the settings, since no user could get their figures."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mergebot.yml")
        path.write_text(settings)
        command = [Path(sys.executable).with_name("mergebot"), "check-config", path]
        checked = subprocess.run(command, capture_output=True, text=True)
    if checked.returncode:
        sys.exit(f"mergebot check-config refuses these settings:\n{settings}\n{checked.stdout}{checked.stderr}")
