"""What one hour of a very busy repository costs of GitHub's quotas, on the sandbox with its clock moved.

    python -m benchmarks.busy_hour [--scale 0.2] [--checkout PATH] [server] [action]

The hour has 60 pushes to pull requests, 10 trunk commits and 10 merge requests that wait for most of it. Each commit
has 200 jobs in five workflows, of which 3% fail: five as on trunk, and on average one of its own. `--scale` multiplies
the pushes, commits, requests and the targets for the hour, but not the sweeps.

Exits 1 if a target is missed or the outcome is wrong.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

from benchmarks.busy.bill import Bill
from benchmarks.busy.hosts import SWEEP_AT, ActionHost, ServerHost
from benchmarks.busy.hour import HOUR, Hour
from benchmarks.server_rig import take_events
from mergebot.sandbox import Sandbox

HOSTS = {"server": ServerHost, "action": ActionHost}
HOURLY = {"REST requests": 1250, "GraphQL points": 1250, "writes": 499}
OTHERS = ("writes in the worst minute", "REST 304s", "GraphQL requests", "log downloads", "git requests")


def measure(mode: str, checkout: Path, scale: float, trace: bool, settings: str, folder: Path) -> bool:
    """Prints the bill, and returns whether all is well."""
    with Sandbox(folder / "github") as sandbox:
        hour, bill, webhooks = Hour(sandbox, scale, settings), Bill(), 0
        sandbox.hub.clock.advance(HOUR)
        host = HOSTS[mode](hour.world, checkout, folder)
        take_events(sandbox), sandbox.requests.clear()
        start = sandbox.hub.clock.now() + 1

        def play(second: int) -> int:
            with sandbox.hub.clock.held(start + second):
                hour.play(second)
                host.deliver(second, events := take_events(sandbox))
            return len(events)

        with contextlib.closing(host.bot):
            for second in range(HOUR):
                webhooks += play(second)
                kinds = [bill.add(request, second) for request in sandbox.requests]
                sandbox.requests.clear()
                if trace and kinds:
                    print(f"{second // 60}:{second % 60:02}", *kinds, sep="\n    ")
            runs, wrong, late = host.runs, list(hour.wrong_landings()), len(list(hour.untrue_statuses()))
            for second in range(HOUR, HOUR + SWEEP_AT + 60 if late else 0):  # the next sweep may mend them
                play(second)
        wrong += [*hour.untrue_statuses(), *sandbox.problems]

    print(f"{mode}: {webhooks} events, {runs} runs")
    targets = {name: round(most * scale) for name, most in HOURLY.items()} | {"writes in the worst minute": 79}
    missed = [name for name, most in targets.items() if bill.totals[name] > most]
    for name in [*HOURLY, *OTHERS]:
        target = f" (at most {targets[name]})" if name in targets else ""
        print(f"{bill.totals[name]:>9}  {name}{target}{'  MISSED' * (name in missed)}")
    print(f"{late:>9}  status comments that were behind at the end of the hour")
    print(*bill.breakdown(), *(f"WRONG: {each}" for each in wrong), "", sep="\n", flush=True)
    return not missed and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parent.parent, help="the mergebot to measure")
    parser.add_argument("--trace", action="store_true", help="list each second's requests")
    parser.add_argument("--settings", default="", help="the text of .github/mergebot.yml. Re-runs never end here")
    parser.add_argument("modes", nargs="*", default=list(HOSTS))
    args, well = parser.parse_args(), True
    if unknown := set(args.modes) - HOSTS.keys():
        parser.error(f"there is no mode {min(unknown)}")
    if not (args.checkout / "mergebot" / "action.py").is_file():
        parser.error(f"{args.checkout} is no checkout of mergebot")
    for mode in args.modes:
        with tempfile.TemporaryDirectory() as folder:
            well &= measure(mode, args.checkout.resolve(), args.scale, args.trace, args.settings, Path(folder))
    sys.exit(not well)


if __name__ == "__main__":
    main()
