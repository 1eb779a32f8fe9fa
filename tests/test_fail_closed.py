"""A verdict, a gate rule, a command or a feature that is only half added fails here, or else fails mypy."""

import importlib
import inspect
import pkgutil
from pathlib import Path
from typing import get_args

import pytest

from mergebot import flows, gate
from mergebot.core.commands.grammar import VERBS, Command, Mistake
from mergebot.core.decision import Blocker, JobEffect, Verdict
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
    functions = {function for module in modules for _, function in inspect.getmembers(module, inspect.isfunction)}
    alike = {
        function
        for function in functions
        if tuple(function.__annotations__.values())[:-1] == Check.__args__[:-1]
        and Blocker in get_args(function.__annotations__["return"])
    }
    only_for_the_published_check = {gate.due.draft_was_fully_tested}  # the gate refuses every draft anyway
    assert alike == {rule.check for rule in RULES} | only_for_the_published_check


def test_each_command_has_a_verb():
    assert {verb.make for verb in VERBS} == set(get_args(Command)) - {Mistake}


def test_each_feature_is_a_package_which_the_import_contract_sees():
    folders = {file.parent for file in Path(flows.__path__[0]).rglob("*.py")}
    assert [folder.name for folder in folders if not (folder / "__init__.py").exists()] == []
