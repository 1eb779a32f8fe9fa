"""A small, stateful GitHub on loopback, with real git, for the demo, the tests and the benchmarks."""

from mergebot.sandbox.checks import PASSING, RUNNING, Result, failing, pytest_log
from mergebot.sandbox.objects import File
from mergebot.sandbox.scenario import Scenario
from mergebot.sandbox.server import Sandbox

__all__ = ["PASSING", "RUNNING", "File", "Result", "Sandbox", "Scenario", "failing", "pytest_log"]
