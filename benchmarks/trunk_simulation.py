"""Simulates the search for the change that broke trunk beside PyTorch's rule. docs/trunk-simulation.md has the model.

python benchmarks/trunk_simulation.py
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median, quantiles

from queue_simulation import print_header, print_row
from trunk_guards import Mergebot, PyTorchRule
from trunk_world import MINUTE, Guard, Scenario, World


def measure(name: str, guard: Callable[[World], Guard], scenario: Scenario, seeds: Sequence[int], days: int) -> None:
    waits: list[float] = []
    breakages = wrong = whole_runs = single_jobs = 0
    for seed in seeds:
        world = World(scenario, seed)
        world.play(guard(world), days)
        breakages += len(world.faults)
        waits += [(it.reverted_at - it.first_red) / MINUTE for it in world.faults if it.reverted_at and it.first_red]
        wrong += len(world.wrong_blames)
        whole_runs += world.whole_runs
        single_jobs += world.single_jobs
    print_row(
        name,
        f"{breakages:,}",
        wrong,
        breakages - len(waits),
        f"{median(waits):.0f} min",
        f"{quantiles(waits, n=20)[-1]:.0f} min",
        f"{(whole_runs + single_jobs) / breakages:.2f}",
        f"{(whole_runs * scenario.jobs + single_jobs) / breakages:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16, help="how many")
    parser.add_argument("--first-seed", type=int, default=100, help="the planner was tuned on seeds below 100")
    parser.add_argument("--days", type=int, default=50, help="for each seed")
    parser.add_argument("--landings", type=int, default=Scenario.landings_a_day, help="a day")
    parser.add_argument("--probes", type=int, nargs="+", default=[4], help="a row for each value of trunk.probes")
    parser.add_argument("--jobs", type=int, default=Scenario.jobs, help="in a run of CI")
    parser.add_argument("--outside", type=float, default=Scenario.days_between_outside_causes, help="days between two")
    parser.add_argument("--commits-read", type=int, default=100, help="how far back mergebot reads")
    parser.add_argument("--no-stacks", action="store_true", help="every push is one commit")
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()
    sizes = ((1, 1),) if options.no_stacks else Scenario.stack_sizes
    scenario = Scenario(
        landings_a_day=options.landings,
        jobs=options.jobs,
        days_between_outside_causes=options.outside,
        stack_sizes=sizes,
    )
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print_header("Rule", "Breakages", "Wrong blames", "Never found", "Median", "p95", "Extra runs", "Extra jobs")
    if not options.no_baseline:
        measure("PyTorch's rule", PyTorchRule, scenario, seeds, options.days)
    for probes in options.probes:
        guard = partial(Mergebot, probes=probes, commits_read=options.commits_read)
        measure(f"mergebot, `probes: {probes}`", guard, scenario, seeds, options.days)


if __name__ == "__main__":
    main()
