"""Beside GitHub's own button and queue: the published check, and a bot that only advises."""

import contextlib

import pytest

from mergebot.errors import Unavailable
from mergebot.sandbox import pulls
from mergebot.sandbox.checks import PASSING, RUNNING, failing

ADVICE = "checks: {publish: true}\nlanding: {method: none}\n"
RED = failing("test_size")
DOCS = "name: Docs\non: [pull_request, merge_group]\njobs: {build: {runs-on: x, steps: [{run: make}]}}\n"


def start(world, settings=ADVICE):
    world.settings(settings)


def check(world, on):
    jobs = [job for suite in world.repo.suites[world.sha(on)] for job in suite.jobs if job.external_id]
    return max(jobs, key=lambda job: job.id) if jobs else None


def state(world, on):
    world.settle()
    return check(world, on).conclusion or "in progress"


@pytest.mark.parametrize("app", ["mergebot", "github-actions"])
def test_the_check_follows_ci_and_never_waits_for_itself(world, app):
    permissions, world.hub.app = world.hub.app.permissions, world.hub.app_named(app)
    world.hub.app.permissions = permissions
    start(world)
    world.protect(checks=["mergebot"])
    world.commit({".github/workflows/docs.yml": DOCS}, ci=RED)
    pull = world.pull(ci=RED, approved=False, labels=())
    assert state(world, pull) == "in progress", check(world, pull).output
    assert "docs.yml" in check(world, pull).output["summary"]
    world.ci(pull, {"build": PASSING}, workflow="Docs")
    assert state(world, pull) == "success" and "CI / test" in check(world, pull).output["summary"]
    assert "You can merge normally!" in world.said(pull)
    world.sweep()  # the check's own end may have changed the state of the suite that holds it
    with world.requests() as sent:
        world.sweep()
    assert not [each.line for each in sent if each.is_write]
    [run] = [suite for suite in world.repo.suites[pull.head] if suite.workflow == "CI"]
    world.rerun(run)
    world.runner.take_events()  # the event is lost, and another run finds the re-run
    world.say(world.issue("Help"), "@mergebot help")
    assert state(world, pull) == "in progress"
    world.finish(run, {"test": failing("test_size", "test_mine")})
    world.sweep()
    assert state(world, pull) == "failure" and "test_mine" in check(world, pull).output["summary"]


def test_a_success_is_taken_back_though_the_new_results_cannot_be_read(world):
    start(world)
    pull = world.pull()
    assert state(world, pull) == "success"
    world.ci(pull, failing())
    world.sandbox.fail("GET .*/logs", 500, times=1000)
    with contextlib.suppress(Unavailable):
        world.settle()
    assert check(world, pull).conclusion != "success"


def test_a_second_pull_request_with_the_same_head_earns_the_first_no_success(world):
    start(world, ADVICE + "branches: [release]")
    world.branch("release")
    world.commit({".github/workflows/docs.yml": DOCS})
    first = world.pull()
    second = pulls.open_pull(world.repo, first.author, "Again", "", world.repo, first.head_ref, "release", False)
    world.ci(second)
    assert state(world, first) == "in progress"


def test_a_job_with_the_checks_name_still_counts(world):
    start(world)
    pull = world.pull(ci={"test": PASSING, "mergebot": failing()})
    assert state(world, pull) == "failure"


def test_a_merge_group_needs_every_workflow_that_is_due_there(world):
    start(world)
    tip = world.commit({".github/workflows/docs.yml": DOCS}, ci=RED)
    branch = f"gh-readonly-queue/main/pr-{world.pull().number}-{tip}"
    world.commit(branch=branch, ci=None)
    world.ci(branch, RED).event = "merge_group"
    assert state(world, branch) == "in progress"
    world.ci(branch, {"build": PASSING}, workflow="Docs").event = "merge_group"
    assert state(world, branch) == "success"
    world.status(branch, "scan", "failure")
    assert state(world, branch) == "failure"


def test_a_pull_request_that_the_bot_could_not_land_gets_its_check(world):
    start(world)
    world.branch("next")
    pull = world.pull(base="next")
    assert state(world, pull) == "success"


def test_a_base_that_is_no_trunk_excuses_only_its_own_failures_and_needs_its_own_run(world):
    start(world)
    world.commit(ci=RED)
    world.commit(branch="develop", message="Fix test_size")
    assert state(world, world.pull(base="develop", ci=RED)) == "failure"
    moved = world.pull()
    world.retarget(moved, "develop")
    assert state(world, moved) == "failure" and "before it got" in check(world, moved).output["summary"]


def test_a_draft_whose_tests_were_skipped_has_no_success_to_keep(world):
    start(world)
    skips = DOCS.replace("{build: {", "{build: {if: '!github.event.pull_request.draft', ")
    world.commit({".github/workflows/docs.yml": skips})
    pull = world.pull(draft=True)
    world.ci(pull, {"build": "skipped"}, workflow="Docs")
    assert state(world, pull) == "in progress" and "draft" in check(world, pull).output["summary"]


def test_a_success_is_taken_back_while_the_settings_have_a_mistake(world):
    start(world)
    pull = world.pull()
    assert state(world, pull) == "success"
    world.settings(ADVICE + "no_such_key: 1")
    world.ci(pull, failing())
    assert state(world, pull) == "in progress"
    world.settings(ADVICE)
    world.sweep()
    assert state(world, pull) == "failure"


def test_the_bots_own_merge_stands_in_for_the_check_and_only_a_maintainer_skips_it(world):
    start(world, "checks: {publish: true}")
    world.protect(checks=["mergebot"])
    red, waiting = world.pull(ci=failing()), world.pull(ci=RUNNING)
    for flag in ("-i", "-f 'no time left'"):
        assert "maintain role" in world.say(red, f"@mergebot merge {flag}")
    world.say(waiting, "@mergebot merge")
    world.finish(waiting)
    assert state(world, waiting) == "success" and world.landed() == [waiting]


def test_an_app_that_may_not_write_checks_does_all_else(world):
    start(world, "checks: {publish: true}")
    world.hub.app.permissions["checks"] = "read"
    pull = world.pull()
    assert "You can merge normally!" in world.settle()
    world.say(pull, "@mergebot merge")
    assert world.landed() == [pull] and check(world, pull) is None


def test_a_bot_that_only_advises_moves_no_branch_or_tag(world):
    landed = world.pull()
    world.say(landed, "@mergebot merge")
    world.branch("release", world.first_commit)
    pull = world.pull(labels=["bug"])
    start(world, ADVICE + "stable_branch: stable\nciflow: {labels: bug}\n")
    refs = dict(world.repo.refs)
    for line in ("merge", "merge -r", "merge -l", "merge -f 'no time left'", "rebase -b main"):
        assert "`landing.method`" in world.say(pull, f"@mergebot {line}")
    for line in ("revert -m 'it broke' -c weird", "cherry-pick --onto release -c docs"):
        assert "`landing.method`" in world.say(landed, f"@mergebot {line}")
    world.sweep()
    assert world.repo.refs == refs


def test_a_label_follows_its_check(world):
    world.settings("labels: {by_check: {bug: licence/*}}")
    pull = world.pull(fork=True)
    for result, is_on in (("success", True), ("failure", False), ("success", True)):
        world.status(pull, "licence/cla", result)
        world.settle()
        assert ("bug" in pull.label_names) == is_on
    world.amend(pull)
    world.settle()
    assert "bug" not in pull.label_names
