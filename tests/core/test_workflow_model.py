"""The model of workflow files: expressions, matrices, names and calls."""

import random

import pytest

from mergebot.core.workflows import Occasion, Workflows, parse
from mergebot.core.workflows.expressions import Partial, evaluate, holds, truth
from tests.workflows import workflow

PULL = Occasion(
    event="pull_request",
    branch="main",
    repository="acme/widgets",
    head_branch="topic",
    head_repository="acme/widgets",
    author="alice",
    labels=("Run GPU",),
    is_draft=False,
)
CI = ".github/workflows/ci.yml"


def plan(files, occasion=PULL):
    return Workflows(parse(path, text) for path, text in files.items()).plan(CI, occasion)


@pytest.mark.parametrize(
    ("condition", "on_pull", "on_push"),
    [
        (None, True, True),
        (False, False, False),
        ("${{ github.event_name == 'PUSH' }}", False, True),
        ("github.ref == 'refs/heads/main'", False, True),
        ("!github.event.pull_request.draft", True, True),
        ("github.event.pull_request.draft == false", True, True),  # null equals false
        ("contains(github.event.pull_request.labels.*.name, 'run gpu')", True, False),
        ("github.event.pull_request.head.repo.full_name != github.repository", False, True),
        ("contains(fromJSON('[\"push\", \"schedule\"]'), github['event_name'])", False, True),
        ("startsWith(github.head_ref, 'top') || endsWith(github.ref, format('/{0}', 'main'))", True, True),
        ("secrets.TOKEN != ''", None, None),
        ("secrets.TOKEN && github.event_name == 'push'", False, None),
        ("!(vars.SKIP || github.event_name == 'push')", None, False),
        ("!contains(github.event.head_commit.message, 'skip')", True, None),
        ("always() && needs.build.result == 'success'", None, None),
        ("failure() || cancelled()", False, False),
        ("${{ false }} && false", True, True),  # text around the braces makes it a string
        ("github.event_name == ", None, None),
        ("(" * 5000 + "true" + ")" * 5000, None, None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_conditions(condition, on_pull, on_push):
    push = Occasion(event="push", branch="main", repository="acme/widgets")
    assert (holds(condition, PULL.context()), holds(condition, push.context())) == (on_pull, on_push)


def test_what_is_said_of_partial_facts_holds_for_every_way_to_complete_them():
    dice, values, settled = random.Random(0), [None, True, False, 0, 1, "", "a", "A", "1"], 0

    def expression(depth):
        if depth == 0:
            return dice.choice(["x", "y", "z", "true", "null", "'a'", "1", "''"])
        left, right = expression(depth - 1), expression(dice.randrange(depth))
        operator = dice.choice(["&&", "||", "&&", "||", "==", "!="])
        return dice.choice([f"({left} {operator} {right})"] * 3 + [f"!{left}", f"contains({left}, {right})"])

    for _ in range(2000):
        text = f"${{{{ {expression(3)} }}}}"
        facts = {name: dice.choice(values) for name in "xyz"}
        whole, said = truth(evaluate(text, Partial(facts))), truth(evaluate(text, Partial(x=facts["x"])))
        assert whole is not None and said in (None, whole), (text, facts)
        settled += said is not None
    assert settled > 500


def test_a_matrix_is_expanded_and_named_as_github_does():
    matrix = {
        "os": ["linux", "mac"],
        "node": [20, {"version": 22, "flag": "x"}],
        "exclude": [{"os": "mac", "node": {"version": 22}}],
        "include": [{"os": "linux", "cache": True}, {"os": "windows", "node": 24}],
    }
    named = {"name": "on ${{ matrix.os }} ${{ matrix.cache && 'cached' || 'cold' }}"}
    found = plan(workflow({"test": {"strategy": {"matrix": matrix}}, "e2e": named | {"strategy": {"matrix": matrix}}}))
    assert [job.name for job in found.jobs] == [
        *("test (linux, 20)", "test (linux, 22, x)", "test (mac, 20)", "test (windows, 24)"),
        *("on linux cached", "on linux cached", "on mac cold", "on windows cold"),
    ]


def test_words_that_older_yaml_takes_for_booleans_stay_words():
    text = "on: push\njobs:\n  build:\n    strategy: {matrix: {shared: [ON, no]}}\n    steps: []\n"
    assert [job.name for job in plan({CI: text}).jobs] == ["build (ON)", "build (no)"]


def test_a_reported_name_finds_its_job_even_where_the_matrix_is_computed_or_the_job_skipped():
    computed = {"matrix": "${{ fromJSON(needs.list.outputs.matrix) }}"}
    found = plan(
        workflow(
            {
                "list": {},
                "test": {"needs": "list", "strategy": computed},
                "e2e": {"name": "E2E on ${{ matrix.os }}", "strategy": {"matrix": {"os": ["linux", "x" * 120]}}},
                "far": {"uses": "acme/shared/.github/workflows/lint.yml@v1"},
            }
        )
    )
    for name, id_ in {
        "test (anything, 3)": "test",
        "test": "test",
        "E2E on ${{ matrix.os }}": "e2e",
        f"E2E on {'x' * 90}...": "e2e",
        "far / style": "far",
        "testing": None,
    }.items():
        assert {job.key[0] for job in found.find(name)} == ({id_} if id_ else set()), name


def test_a_called_workflow_brings_its_jobs_needs_and_inputs():
    inputs = {"inputs": {"slow": {"default": False}, "may_fail": {"default": False}}}
    inner = {"build": {}, "test": {"needs": "build", "continue-on-error": "${{ inputs.may_fail }}"}}
    called = workflow(inner | {"soak": {"if": "inputs.slow"}}, {"workflow_call": inputs}, "Tests")
    caller = {
        "needs": "lint",
        "uses": "./.github/workflows/tests.yml",
        "strategy": {"matrix": {"rust": ["stable", "nightly"]}},
        "with": {"may_fail": "${{ matrix.rust == 'nightly' }}"},
    }
    found = plan(called | workflow({"lint": {}, "unit": caller, "done": {"needs": "unit", "if": "always()"}}))
    assert found.may_fail("unit (nightly) / test") and not found.may_fail("unit (stable) / test")
    assert found.is_ruled_out("unit (stable) / soak") and not found.is_ruled_out("unit (stable) / test")
    assert found.needs("unit (stable) / test", "lint") and found.needs("done", "unit (nightly) / build")
    assert found.needs("unit (stable) / build", "unit (stable) / test") is False


def test_a_job_is_skipped_along_with_one_that_it_needs():
    jobs = {"a": {"if": False}, "b": {"needs": "a"}, "c": {"needs": "b", "if": "!cancelled()"}, "d": {"needs": "c"}}
    assert [job.runs for job in plan(workflow(jobs)).jobs] == [False, False, True, True]


@pytest.mark.parametrize(
    "files",
    [
        workflow({"a": {"needs": "b"}, "b": {"needs": "a"}}),
        workflow({"a": {"uses": f"./{CI}"}}),
        workflow({"a": {"strategy": {"matrix": {key: list(range(50)) for key in "abcdef"}}}}),
        workflow({f"j{n}": {"strategy": {"matrix": {"leg": list(range(250))}}} for n in range(30)}),
    ],
    ids=["circle", "calls itself", "huge matrix", "too many jobs"],
)
def test_what_cannot_be_worked_out_counts_as_running_and_excuses_nothing(files):
    assert plan(files).runs_a_job and not plan(files).may_fail("a") and not plan(files).is_ruled_out("a")


def test_a_file_nested_without_end_is_no_workflow():
    assert parse(CI, "on: " + "[" * 200_000) is None


def test_no_value_in_the_wrong_place_makes_the_model_raise():
    dice = random.Random(0)
    keys = ["name", "if", "needs", "strategy", "matrix", "include", "exclude", "uses", "with", "steps", "run", "a"]

    def junk(depth):
        kind = dice.randrange(3) if depth else 0
        if kind == 0:
            return dice.choice(
                [None, True, 3.1, "a", "", "${{ matrix.a[1e999] }}", "${{ '", f"./{CI}", "${{ join() }}"]
            )
        values = [junk(depth - 1) for _ in range(dice.randrange(4))]
        return values if kind == 1 else dict(zip(dice.sample(keys, len(values)), values, strict=True))

    planned = 0
    for _ in range(300):
        jobs = {id_: {key: junk(2) for key in keys} | {"strategy": {"matrix": junk(3)}} for id_ in "ab"}
        found = plan(workflow(jobs, {"pull_request": junk(2), "workflow_call": junk(3)}))
        planned += len(found.jobs)
        assert all(job in found.find(job.name) for job in found.jobs)
    assert planned > 300
