"""Jobs that another job's failure skipped, cancelled or only repeats, and jobs that were cut short."""

import pytest

from mergebot.sandbox import PASSING, RUNNING, Result, failing
from tests.evidence.test_verdicts import LOST, MERGE, OLD, verdicts
from tests.workflows import workflow

MINE = failing("test_mine")
NO_BUILD = Result("failure", "a.c:3:1: error: unknown type name 'size'\nmake: *** [Makefile:2: a.o] Error 1")
CANCELLED = Result("cancelled", "##[error]The operation was canceled.")
MATRIX = {"strategy": {"matrix": {"leg": ["a", "b", "c"]}}}
SUMMARY = {"needs": ["test"], "if": "always()"}
TIME_LIMIT = (".github", "The job has exceeded the maximum execution time of 30m0s")


def printing(*lines):
    step = ["##[group]Run ./ci.sh", "./ci.sh", "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    return Result("failure", "\n".join([*step, *lines, "##[error]Process completed with exit code 1."]))


def legs(first, result=OLD):
    return {f"test ({leg})": result if leg == first else CANCELLED for leg in "abc"}


def job_of(world, on):
    return world.repo.suites[world.sha(on)][-1].jobs[0]


def test_a_job_cut_short_by_trunk_is_untested_and_the_reply_gives_the_ways_on(world):
    world.commit(ci=NO_BUILD)
    pull = world.pull(ci=NO_BUILD)
    assert "Trunk's failure is the cause. Comment `@mergebot merge -i`" in world.say(pull, MERGE)
    world.commit()
    assert "comment `@mergebot merge -r`" in world.say(pull, MERGE) and verdicts(world, pull) == {"test": "untested"}
    assert "Landed" in world.say(pull, f"{MERGE} -i")


@pytest.mark.parametrize(
    ("later", "lands"),
    [([], True), ([NO_BUILD], True), ([OLD], False), ([PASSING], False), ([PASSING, NO_BUILD], False)],
)
def test_the_setting_excuses_an_untested_job_only_while_trunk_is_broken_alike(world, later, lands):
    world.settings("checks: {excuse_untested: CI / test}")
    world.commit(ci=NO_BUILD)
    pull = world.pull(ci=NO_BUILD)
    for result in later:
        world.commit(ci=result)
    world.say(pull, MERGE)
    assert bool(world.landed()) is lands


def test_the_setting_excuses_no_job_that_the_changes_own_failure_stopped(world):
    world.settings("checks: {excuse_untested: '*', unstable: CI / build}")
    world.commit(workflow({"build": {}, "test": {"needs": "build"}}), ci={"build": PASSING, "test": PASSING})
    assert "was skipped when `build` failed" in world.say(world.pull(ci={"build": MINE, "test": "skipped"}), MERGE)


def test_a_failure_that_skipped_a_later_test_step_is_untested(world):
    steps = [
        {"name": "On Windows", "if": "matrix.leg == 'windows'", "run": "pytest"},
        {"name": "Keep the wheel", "uses": "actions/upload-artifact@v4"},
    ]
    later = {
        "Run pytest": "untested",
        "Test the report generator": "untested",
        "Clean up and run tests": "untested",
        "5. Upload coverage": "broken_trunk",
        "Post Run actions/checkout@v4": "broken_trunk",
        "On Windows": "broken_trunk",
        "Keep the wheel": "broken_trunk",
    }
    jobs = {f"test ({number})": OLD for number in range(len(later))}
    world.commit(
        workflow({"test": {"strategy": {"matrix": {"leg": list(range(len(later)))}}, "steps": steps}}), ci=jobs
    )
    pull = world.pull(ci=jobs)
    for job, name in zip(world.repo.suites[pull.head][0].jobs, later, strict=True):
        job.steps = {"Before": "skipped", "Lint": "failure", name: "skipped"}
    assert list(verdicts(world, pull).values()) == list(later.values())


@pytest.mark.parametrize("first_on_trunk", "ab")
def test_legs_that_fail_fast_cancelled_take_one_line_and_are_not_run_again(world, first_on_trunk):
    world.commit(workflow({"test": MATRIX}), ci=dict.fromkeys(legs("a"), PASSING))
    world.commit(ci=legs(first_on_trunk))
    pull = world.pull(ci=legs("a"))
    refusal = world.say(pull, MERGE).partition("<!--")[0]
    assert refusal.count("fail-fast: false") == 1 and "The same goes for `test (c)`" in refusal
    assert verdicts(world, pull)["test (a)"] == ("broken_trunk" if first_on_trunk == "a" else "untested")
    assert world.repo.suites[pull.head][0].attempt == 1


def test_a_leg_that_trunk_cancelled_is_still_new_with_another_failure(world):
    world.commit(workflow({"test": MATRIX}), ci=dict.fromkeys(legs("a"), PASSING))
    world.commit(ci=legs("b"))
    pull = world.pull(ci=legs("a", MINE))
    assert verdicts(world, pull) == {"test (a)": "new", "test (b)": "untested", "test (c)": "untested"}
    assert "fail-fast: false" not in world.say(pull, MERGE)


def test_a_cancelled_leg_that_had_shown_a_failure_of_its_own_is_new(world):
    world.settings("checks: {excuse_untested: '*'}")
    world.commit(workflow({"test": MATRIX}), ci=dict.fromkeys(legs("a"), PASSING) | {"test (a)": OLD})
    pull = world.pull(ci=legs("a") | {"test (b)": Result("cancelled", MINE.log)})
    assert verdicts(world, pull) == {"test (a)": "broken_trunk", "test (b)": "new", "test (c)": "untested"}


def test_without_fail_fast_a_cancelled_leg_is_run_again(world):
    world.commit(workflow({"test": {"strategy": MATRIX["strategy"] | {"fail-fast": False}}}), ci=legs("a"))
    assert verdicts(world, world.pull(ci=legs("a")))["test (b)"] == "infra"


def test_legs_that_a_lost_runner_cancelled_are_run_again_with_it(world):
    world.commit(workflow({"test": MATRIX}))
    pull = world.pull(ci=legs("a", LOST))
    assert "Merge started" in world.say(pull, MERGE)
    world.finish(pull)
    assert "Landed" in world.settle()


@pytest.mark.parametrize(("on_trunk", "verdict"), [(False, "new"), (True, "untested")])
def test_a_job_past_its_time_limit_has_failed(world, on_trunk, verdict):
    hung = Result("cancelled", "##[group]Run pytest\npytest\n##[endgroup]\ntest_lock\n" + CANCELLED.log)
    if on_trunk:
        job_of(world, world.commit(ci=hung)).annotations.append(TIME_LIMIT)
    pull = world.pull(ci=hung)
    job_of(world, pull).annotations.append(TIME_LIMIT)
    assert "Merge failed" in world.say(pull, MERGE) and verdicts(world, pull) == {"test": verdict}


def test_a_runner_that_only_an_annotation_says_was_lost_is_run_again(world):
    pull = world.pull(ci=Result("failure", None))
    job_of(world, pull).annotations.append((".github", "The hosted runner lost communication with the server."))
    assert "Merge started" in world.say(pull, MERGE) and world.repo.suites[pull.head][0].attempt == 2


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        ({"needs": "test"}, "untested"),
        ({"needs": "test", "if": "needs.test.outputs.more"}, "untested"),
        ({}, "untested"),  # nothing in the file explains the skip
        ({"needs": "test", "if": "github.ref == 'refs/heads/main'"}, "passed"),
        ({"if": "vars.NIGHTLY"}, "passed"),
        ({"needs": "test", "steps": [{"run": "exit 0"}]}, "broken_trunk"),
    ],
)
def test_a_job_skipped_beside_a_failure_is_untested_only_if_that_may_be_why(world, other, verdict):
    world.commit(workflow({"test": {}, "other": other}), ci=(jobs := {"test": OLD, "other": "skipped"}))
    assert verdicts(world, world.pull(ci=jobs))["other"] == verdict


@pytest.mark.parametrize(
    ("test", "says", "verdict"),
    [
        (OLD, printing("test: failure"), "broken_trunk"),
        (MINE, printing("test: failure"), "new"),
        (PASSING, printing("test: failure"), None),
        (OLD, failing("test_report"), None),
        (OLD, printing("test: failure", "src/cart.py has no licence header"), None),
        (OLD, Result("failure", None), None),
    ],
)
def test_a_summary_job_takes_the_verdicts_of_its_needs_unless_it_shows_more(world, test, says, verdict):
    world.protect(checks=["summary"])
    world.commit(workflow({"test": {}, "summary": SUMMARY}), ci={"test": OLD, "summary": printing("Some failed")})
    pull = world.pull(ci={"test": test, "summary": says})
    found = verdicts(world, pull)["summary"]
    assert found == verdict if verdict else found in ("new", "unknown")
    assert ("Landed" in world.say(pull, MERGE)) is (verdict == "broken_trunk")


def test_a_job_that_only_reads_results_is_a_summary_whatever_it_prints(world):
    steps = [{"uses": "re-actors/alls-green@release/v1", "with": {"jobs": "${{ toJSON(needs) }}"}}]
    jobs = {"test": OLD, "summary": printing("Some of the jobs that had to succeed did not")}
    world.commit(workflow({"test": {}, "summary": SUMMARY | {"steps": steps}}), ci={"test": OLD, "summary": RUNNING})
    assert "Landed" in world.say(world.pull(ci=jobs), MERGE)


def test_a_required_summary_does_not_vouch_for_a_job_that_was_skipped(world):
    world.settings("checks: {required: CI / summary}")
    jobs = {"build": OLD, "test": "skipped", "summary": printing("build: failure")}
    world.commit(workflow({"build": {}, "test": {"needs": "build"}, "summary": SUMMARY}), ci=jobs)
    assert verdicts(world, world.pull(ci=jobs)) == {"build": "broken_trunk", "test": "passed", "summary": "untested"}


def test_only_trunks_copy_of_a_workflow_can_make_a_job_a_summary_or_let_it_fail(world):
    world.commit(workflow({"test": {}, "a": {}, "b": {}}), ci={"test": OLD, "a": PASSING, "b": PASSING})
    edited = workflow({"test": {}, "a": SUMMARY, "b": {"continue-on-error": True}})
    found = verdicts(world, world.pull(files=edited, ci={"test": OLD, "a": printing("test: failure"), "b": MINE}))
    assert found["a"] in ("new", "unknown") and found["b"] == "new"


def test_only_the_leg_that_may_fail_is_left_out(world):
    matrix = {"python": ["3.13"], "include": [{"python": "nightly", "experimental": True}]}
    world.commit(
        workflow({"test": {"strategy": {"matrix": matrix}, "continue-on-error": "${{ matrix.experimental }}"}})
    )
    pull = world.pull(ci={"test (3.13)": MINE, "test (nightly, true)": MINE})
    assert list(verdicts(world, pull)) == ["test (3.13)"]


def test_a_tool_with_no_parser_is_compared_beyond_the_last_passing_run(world):
    usual = ["Checking 40 pages", "docs/index.md"]
    world.commit(ci=Result("success", printing(*usual).log.rpartition("\n")[0]))
    world.commit(ci=(old := printing(*usual, "docs/api.md: dead link to /gone")))
    more = printing(*usual, "docs/api.md: dead link to /gone", "docs/faq.md: dead link to /lost")
    assert verdicts(world, world.pull(ci=old)) == {"test": "broken_trunk"}
    answer = world.say(world.pull(ci=more), MERGE)
    assert "docs/faq.md" in answer and "docs/index.md" not in answer


def test_one_failure_on_a_whole_stack_and_matrix_takes_one_line(world):
    names = [f"test ({number})" for number in range(12)]
    world.commit(ci=dict.fromkeys(names, PASSING))
    refusal = world.say(world.stack(3, ci=dict.fromkeys(names, MINE))[-1], MERGE).partition("<!--")[0]
    assert refusal.count("test_mine") == 1 and "- #1, #2, #3: " in refusal and "and 8 more" in refusal


@pytest.mark.parametrize(
    ("annotations", "newer", "lands"), [([], PASSING, True), ([TIME_LIMIT], PASSING, False), ([], "skipped", False)]
)
def test_a_cancelled_run_gives_way_only_to_one_that_does_its_work(world, annotations, newer, lands):
    pull = world.pull(ci={"test": CANCELLED, "lint": PASSING})
    job_of(world, pull).annotations += annotations
    world.ci(pull, {"test": newer, "lint": PASSING}).event = "push"
    assert ("Landed" in world.say(pull, MERGE)) is lands


@pytest.mark.parametrize(
    ("script", "sums_up"),
    [
        ("exit 1", True),
        ("jq --exit-status 'all(.result == \"success\")' <<< '${{ toJSON(needs) }}'", True),
        ('if [[ "${{ needs.test.result }}" != "success" || "$A" != x ]]; then\n  echo "No: $A"\n  exit 1\nfi', True),
        ("./e2e.sh ${{ needs.test.result }}", False),
        ('echo "$(./e2e.sh)" && test ${{ needs.test.result }} = success', False),
    ],
)
def test_a_job_that_does_work_of_its_own_is_no_summary_for_reading_results(world, script, sums_up):
    world.commit(workflow({"test": {}, "summary": SUMMARY | {"steps": [{"run": script}]}}), ci=OLD)
    pull = world.pull(ci={"test": OLD, "summary": printing("checkout.html shows the wrong total")})
    assert (verdicts(world, pull)["summary"] == "broken_trunk") is sums_up


def test_a_step_is_judged_by_its_script_as_well_as_its_name(world):
    steps = [{"name": "Deploy and wait", "run": "pytest smoke"}, {"name": "Print logs", "run": "cat test/out.log"}]
    jobs = dict.fromkeys(["test (a)", "test (b)", "test (c)"], OLD)
    world.commit(workflow({"test": MATRIX | {"steps": steps}}), ci=jobs)
    pull = world.pull(ci=jobs)
    for job, name in zip(
        world.repo.suites[pull.head][0].jobs, ["Deploy and wait", "Print logs", "Cache tests"], strict=True
    ):
        job.steps = {"Unit": "failure", name: "skipped"}
    assert list(verdicts(world, pull).values()) == ["untested", "broken_trunk", "untested"]


def test_a_job_that_may_fail_under_a_computed_name_lets_no_other_fail(world):
    may_fail = {"name": "${{ matrix.leg }}", "continue-on-error": True}
    for matrix in (MATRIX, {"strategy": {"matrix": "${{ fromJSON(vars.LEGS) }}"}}):
        world.commit(workflow({"test": {}, "extra": may_fail | matrix}))
        assert "added" in verdicts(world, world.pull(ci={"test": PASSING, "added": MINE}))
