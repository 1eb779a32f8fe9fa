"""Builds job logs around the recorded outputs of real tools."""

import re
from dataclasses import dataclass
from pathlib import Path

from mergebot.triage.reading import beyond, judge
from mergebot.triage.scan import read_log, read_passing


@dataclass(frozen=True)
class Run:
    command: str
    code: int
    output: str


def _runs(path):
    parts = re.split(r"(?m)^@@@ (\w+) (\d+) (.*)\n", path.read_text(encoding="utf-8"))[1:]
    return {parts[at]: Run(parts[at + 2], int(parts[at + 1]), parts[at + 3]) for at in range(0, len(parts), 4)}


RUNS = {path.stem: _runs(path) for path in sorted((Path(__file__).parent / "outputs").glob("*.txt"))}
UNPARSED = {path.stem: _runs(path) for path in sorted((Path(__file__).parent / "unparsed").glob("*.txt"))}


def step(output, command="./ci.sh", code=1):
    script = "".join(f"\x1b[36;1m{line}\x1b[0m\n" for line in command.split("\n"))
    header = f"##[group]Run {command.splitlines()[0]}\n{script}shell: /usr/bin/bash -e {{0}}\n##[endgroup]\n"
    ending = f"##[error]Process completed with exit code {code}.\n" if code else ""
    return header + output.removesuffix("\n") + "\n" + ending


def job(*steps):
    return "".join(("Current runner version: '2.330.0'\n", *steps, "Post job cleanup.\nCleaning up orphan processes\n"))


def log_of(run):
    return job(step(run.output, run.command, run.code))


def stamped(log, stamp="2026-03-01T09:00:00.1234567Z"):
    return "\ufeff" + "".join(f"{stamp} {line}\n" for line in log.split("\n")[:-1])


def read(log, patterns=(), passing=None):
    return beyond(read_log([log.encode()], patterns), passing and read_passing([passing.encode()]))


def verdict(head, base, patterns=(), passing=None):
    return judge(read(head, patterns, passing), read(base, patterns, passing))


def signatures(log):
    return [failure.signature for failure in read(log).failures]


def pytest_output(*failures):
    listed = "".join(f"FAILED tests/test_cart.py::{failure}\n" for failure in failures)
    return f"=== short test summary info ===\n{listed}=== {len(failures)} failed, 7 passed in 0.31s ===\n"
