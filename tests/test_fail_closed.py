"""A verdict or a gate rule that is only half added fails here. A command that is fails mypy."""

import importlib
import inspect
import pkgutil

import pytest

from mergebot import gate
from mergebot.core.decision import JobEffect, Verdict
from mergebot.flows.merge.status_replies import SECTIONS
from mergebot.gate.registry import RULES, Check
from mergebot.server.pages.render import VERDICTS


@pytest.mark.parametrize("verdict", Verdict)
def test_each_verdict_has_a_status_section_and_a_badge(verdict):
    assert verdict in VERDICTS
    assert verdict in SECTIONS or verdict.effect is JobEffect.PASSES


def test_only_these_verdicts_let_a_merge_through():
    through = {verdict for verdict in Verdict if verdict.effect not in (JobEffect.BLOCKS, JobEffect.WAITS)}
    assert through == {"passed", "broken_trunk", "unstable", "waived"}


def test_each_function_that_looks_like_a_gate_rule_is_one():
    modules = [importlib.import_module(each.name) for each in pkgutil.iter_modules(gate.__path__, f"{gate.__name__}.")]
    alike = {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if not name.startswith("_") and tuple(function.__annotations__.values()) == Check.__args__
    }
    assert alike == {rule.check for rule in RULES}
