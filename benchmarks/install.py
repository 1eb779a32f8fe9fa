"""Times the Action's install step beside another checkout's, and then the start of what each has installed.

    python benchmarks/install.py ../mergebot-0.2.0

It runs the scripts in each checkout's action.yml as a runner does, on a fresh copy of the checkout, against your
package index. A first turn warms every cache and is not counted. The start ends at the error that there is no event, by
which time the Action has done its imports. Exits 1 if the target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import yaml

HERE = Path(__file__).resolve().parent.parent
MOST = 2 / 11  # of the time of 0.2.0's step


def run_steps(checkout: Path) -> tuple[float, float]:
    """The seconds of the step that installs, and of the step that runs."""
    install, start = yaml.safe_load((checkout / "action.yml").read_text())["runs"]["steps"]
    with tempfile.TemporaryDirectory() as name:
        copy = shutil.copytree(checkout, Path(name, "action"), ignore=shutil.ignore_patterns(".*", "__pycache__"))
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "GITHUB_"))}
        python = str(Path(sys.executable).resolve())  # not the virtual environment's, which has mergebot
        variables = inherited | {"RUNNER_TEMP": name, "GITHUB_ACTION_PATH": str(copy), "PYTHON": python}

        def timed(script: str) -> tuple[float, subprocess.CompletedProcess[str]]:
            began = time.perf_counter()
            command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
            done = subprocess.run(command, cwd=name, env=variables, capture_output=True, text=True)
            return time.perf_counter() - began, done

        installing, installed = timed(install["run"])
        assert installed.returncode == 0, installed.stderr
        starting, started = timed(start["run"])
        assert "GITHUB_REPOSITORY is not set" in started.stderr, started.stderr
    return installing, starting


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, metavar="CHECKOUT", help="another checkout, which takes turns with this")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many")
    options = parser.parse_args()
    if not (options.other / "action.yml").is_file():
        parser.error(f"{options.other} is no checkout of mergebot")

    turns = [(run_steps(HERE), run_steps(options.other)) for _ in range(1 + options.runs)][1:]
    ours, theirs = ([*map(median, zip(*runs, strict=True))] for runs in zip(*turns, strict=True))
    print(f"{'seconds':<16}{'this':>8}{'other':>8}{'ratio':>8}")
    rows = zip(["install step", "start", "both"], [*ours, sum(ours)], [*theirs, sum(theirs)], strict=True)
    for title, this, other in rows:
        print(f"{title:<16}{this:>8.2f}{other:>8.2f}{this / other:>8.2f}")
    is_met = ours[0] / theirs[0] <= MOST
    print(f"\ninstall step, at most {MOST:.2f} of the other's: {'met' if is_met else 'MISSED'}")
    return not is_met


if __name__ == "__main__":
    sys.exit(main())
