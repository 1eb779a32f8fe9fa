"""Simulates the merge queue's planner beside other queues. docs/queue-simulation.md has the model.

    python benchmarks/queue_simulation.py --plot docs/queue-simulation.svg

The name is not queue.py, which would hide the standard library's module from every script in this folder.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import quantiles

from queue_designs import (
    BATCHES,
    MERGEBOT,
    MERGEBOT_EXCUSING,
    MERGEBOT_OPTIONAL,
    ONE_AT_A_TIME,
    OPTIONAL,
    UNATTENDED,
    Design,
    Measured,
    measure,
    percentile,
)
from queue_world import DAY, INEXCUSABLE_SHARE, Scenario

COMPARED = (MERGEBOT, MERGEBOT_OPTIONAL, OPTIONAL)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def best(designs: Iterable[Design], scenario: Scenario) -> Measured:
    """Gives a baseline at its lowest p95 wait on the very seeds that are reported."""
    return min((measure(design, scenario) for design in designs), key=lambda result: result.p95)


def print_results(results: Sequence[Measured], scenario: Scenario) -> None:
    days = scenario.days * scenario.seeds
    print_header(
        *("Design", "Median wait", "p95 wait", "Regressions landed", "Jobs made optional", "Good thrown out"),
        *("Landed a day", "CI runs per landing"),
    )
    for result in results:
        tallies = result.tallies
        print_row(
            result.design.name,
            f"{percentile(result.hours, 50):.1f} h",
            f"{result.p95:.1f} h",
            result.regressions,
            sum(len(tally.made_optional) for tally in tallies),
            sum(tally.thrown_out for tally in tallies),
            f"{sum(tally.landed_in_time for tally in tallies) / days:.1f}",
            f"{sum(tally.runs for tally in tallies) / sum(tally.landed for tally in tallies):.2f}",
        )
    print()
    for result in results:
        design = result.design
        hours = ", ".join(f"{percentile(tally.waits, 95) / 60:.1f}" for tally in result.tallies)
        regressions = ", ".join(str(tally.regressions) for tally in result.tallies)
        print(f"{design.name} (batch {design.batch}, prefixes {design.prefixes}, stops on red {design.stop_on_red})")
        print(f"  by seed: p95 {hours} h; regressions {regressions}")


def green_trunk(scenario: Scenario) -> None:
    green = replace(scenario, red=False)
    print_results([measure(MERGEBOT, green), best(BATCHES, green), measure(ONE_AT_A_TIME, green)], green)


def red_trunk(scenario: Scenario) -> None:
    results = [
        *(measure(design, scenario) for design in (MERGEBOT, MERGEBOT_OPTIONAL, MERGEBOT_EXCUSING, OPTIONAL)),
        best(BATCHES, scenario),
        best([UNATTENDED, replace(UNATTENDED, stop_on_red=True)], scenario),
    ]
    tallies, days = results[0].tallies, scenario.days * scenario.seeds
    spells = [spell for tally in tallies for spell in tally.spells]
    print(f"\nIn {days} days, {len(results[0].hours)} good and {sum(tally.bad for tally in tallies)} bad changes come.")
    print(f"Trunk is red {sum(tally.red_minutes for tally in tallies) / (days * DAY):.0%} of the time.")
    print(f"Triage cannot excuse {sum(not spell.excusable for spell in spells)} of the {len(spells)} red spells.")
    print_results(results, scenario)


def wait_and_regressions(design: Design, scenario: Scenario) -> str:
    result = measure(design, scenario)
    return f"{result.p95:.1f} h, {result.regressions}"


def shares(scenario: Scenario) -> None:
    print_header("Not excusable", *(design.name for design in COMPARED))
    for share in (0, 0.1, 0.3, INEXCUSABLE_SHARE, 0.8, 1):
        varied = replace(scenario, inexcusable=share)
        ours = [wait_and_regressions(design, varied) for design in (MERGEBOT, MERGEBOT_OPTIONAL)]
        print_row(f"{share:.0%}", *ours, wait_and_regressions(OPTIONAL, scenario))  # it has no triage


def assumptions(scenario: Scenario) -> None:
    variants = {
        "The job is made optional after 90 to 120 minutes": replace(scenario, optional_after=(90, 120)),
        "The red job is all of CI": replace(scenario, red_job_share=1),
        "Trunk's failure masks half of the red job's regressions": replace(scenario, masked=0.5),
        "No test is flaky": replace(scenario, flaky=0),
    }
    print_header("Assumption", *(design.name for design in COMPARED))
    for name, varied in variants.items():
        print_row(name, *(wait_and_regressions(design, varied) for design in COMPARED))


def settings(scenario: Scenario) -> None:
    print_header("`parallel`", "`batch`", "Green: p95 wait", "Red: p95 wait")
    for parallel, batch in ((20, 1), (20, 4), (30, 1), (40, 1), (50, 1)):
        varied = replace(scenario, capacity=parallel)
        green = measure(replace(MERGEBOT, batch=batch), replace(varied, red=False))
        red = measure(replace(MERGEBOT_OPTIONAL, batch=batch), varied)
        print_row(parallel, batch, f"{green.p95:.1f} h", f"{red.p95:.1f} h")


def plot(scenario: Scenario, path: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    results = [measure(design, scenario) for design in (*COMPARED, UNATTENDED)]
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    waits, regressions = figure.subplots(1, 2, width_ratios=(2, 1))
    for result, style in zip(results, ("-", "-.", "--", ":"), strict=True):
        name = result.design.name
        [line] = waits.plot(quantiles(result.hours, n=100), range(1, 100), style, label=name, linewidth=2)
        regressions.bar_label(regressions.barh(name, result.regressions, color=line.get_color()), padding=3)
    waits.axhline(95, color="grey", linewidth=0.7)
    waits.set(xscale="log", xlabel="Wait (hours, log scale)", ylim=(0, 100), yticks=[0, 25, 50, 75, 95])
    waits.set_ylabel("Good changes that waited no longer (%)")
    waits.xaxis.set_major_formatter("{x:g}")
    waits.legend(loc="lower right", frameon=False)
    regressions.set(xlabel=f"Regressions landed in {scenario.days * scenario.seeds} days")
    regressions.margins(x=0.15)
    regressions.invert_yaxis()
    figure.suptitle(f"Simulation: trunk red a fifth of the time, {scenario.inexcusable:.0%} of spells not excusable")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "mergebot"}):
        figure.savefig(path, metadata={"Date": None})


TABLES = {"red": red_trunk, "green": green_trunk, "shares": shares, "assumptions": assumptions, "settings": settings}


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the merge queue beside other designs.")
    parser.add_argument("--tables", choices=TABLES, nargs="+", default=list(TABLES))
    parser.add_argument("--capacity", type=int, default=40, help="CI runs at once, which is queue.parallel")
    parser.add_argument(
        "--inexcusable", type=float, default=INEXCUSABLE_SHARE, help="share of red spells that triage cannot excuse"
    )
    parser.add_argument("--days", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", metavar="FILE", help="where to draw the red trunk's results; needs matplotlib")
    options = parser.parse_args()
    scenario = Scenario(options.days, options.seeds, options.capacity, inexcusable=options.inexcusable)
    for table in options.tables:
        TABLES[table](scenario)
    if options.plot:
        plot(scenario, options.plot)


if __name__ == "__main__":
    main()
