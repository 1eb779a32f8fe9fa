"""Untested code does not land: CI that is due, skipped, removed or stale. Ordinary changes still do."""

import pytest

from mergebot.sandbox import PASSING, RUNNING
from tests.evidence.test_verdicts import MERGE
from tests.workflows import EVERYWHERE, workflow

DAY = 86400
NOT_FOR_DOCS = {"paths-ignore": ["docs/**"]}
DOCS = {"docs/guide.md": "Read me\n"}
BOTH = {"lint": PASSING, "test": PASSING}
LABELLED = "contains(github.event.pull_request.labels.*.name, 'bug')"


@pytest.mark.parametrize(
    ("on", "job", "awaited"),
    [
        ({"pull_request": None}, {}, True),
        ({"push": None}, {}, True),
        ({"pull_request": {"paths": ["*.txt"]}}, {}, True),
        ({"pull_request": None}, {"if": "vars.SLOW == 'yes'"}, True),
        ({"pull_request": None}, {"if": f"!{LABELLED}"}, True),
        ({"pull_request": None}, {"if": LABELLED}, False),
        ({"pull_request": None}, {"if": "github.repository == 'someone/else'"}, False),
        ({"pull_request": {"paths": ["docs/**"]}}, {}, False),
        ({"pull_request": {"types": ["closed"]}}, {}, False),
        ({"push": {"tags": ["v*"]}, "schedule": [{"cron": "0 0 * * *"}]}, {}, False),
    ],
)
def test_a_workflow_that_is_due_is_awaited_whatever_else_has_passed(world, on, job, awaited):
    world.commit(workflow({"slow": job}, on, "Slow"))
    pull = world.pull()
    assert ("Waiting for a run of `.github/workflows/slow.yml`" if awaited else "Landed") in world.say(pull, MERGE)


def test_waiting_ends_when_the_run_comes_or_names_what_never_did(world):
    late, never = world.pull(ci=None), world.pull(ci=None)
    for pull in (late, never):
        world.status(pull, "cla")
        world.say(pull, MERGE)
    world.ci(late)
    world.clock.advance(7 * 3600)
    world.sweep()
    assert world.landed() == [late] and "ci.yml`. I waited 6h" in world.said(never)


def test_a_push_run_does_not_stand_in_for_the_pull_request_run(world):
    pull = world.pull(ci=None)
    world.ci(pull).event = "push"
    assert "Waiting for a run" in world.say(pull, MERGE)


def test_a_workflow_that_is_disabled_or_ignored_is_not_awaited(world):
    world.settings("checks: {ignored: Docs}")
    world.commit(workflow({"slow": {}}, name="Slow") | workflow({"docs": {}}, name="Docs"))
    world.repo.disabled_workflows.add(".github/workflows/slow.yml")
    assert "Landed" in world.say(world.pull(), MERGE)


@pytest.mark.parametrize(
    ("on", "fork", "lands"),
    [
        ({"pull_request": NOT_FOR_DOCS}, False, True),
        ({"push": NOT_FOR_DOCS}, False, True),
        ({"push": None}, True, False),  # no CI can run for it, which does not show that none is needed
        ({"schedule": [{"cron": "0 0 * * *"}]}, False, False),  # its CI may be outside Actions
    ],
)
def test_a_change_with_no_checks_lands_only_if_path_filters_leave_it_out(world, on, fork, lands):
    world.commit(workflow({"test": {}}, on))
    assert ("Landed" if lands else "No check has reported") in world.say(
        world.pull(files=DOCS, fork=fork, ci=None), MERGE
    )


@pytest.mark.parametrize(("condition", "lands"), [(LABELLED, True), ("vars.TESTS", False)])
def test_an_outside_check_makes_up_for_skipped_jobs_only_if_none_was_due(world, condition, lands):
    world.commit(workflow({"test": {"if": condition}}))
    pull = world.pull(ci="skipped")
    assert "Every job was skipped" in world.say(pull, MERGE)
    world.status(pull, "circleci")
    assert ("Landed" in world.say(pull, MERGE)) is lands


@pytest.mark.parametrize(
    ("condition", "answer"),
    [
        ("github.event.pull_request.draft == false", "while it was a draft"),
        ("github.base_ref == 'main'", "by an `if:` on the base branch"),
        ("needs.lint.outputs.changed", "Landed"),
    ],
)
def test_a_job_that_was_skipped_and_would_run_now_is_missed(world, condition, answer):
    world.commit(workflow({"lint": {}, "test": {"if": condition}}))
    assert answer in world.say(world.stack(1, ci={"lint": PASSING, "test": "skipped"})[0], MERGE)


@pytest.mark.parametrize(
    "edit",
    [
        workflow({"lint": {}}),
        workflow({"lint": {}, "test": {"if": False}}),
        workflow({"lint": {}, "test": {"if": "vars.NEVER"}}),
        workflow({"lint": {}, "test": {"steps": [{"run": "./ci.sh", "continue-on-error": True}]}}),
        workflow({"lint": {}, "test": {}}, {"workflow_dispatch": None}),
        {".github/workflows/ci.yml": None},
    ],
)
def test_a_job_that_was_removed_after_the_approval_needs_a_new_one(world, edit):
    world.commit(workflow({"lint": {}, "test": {}}), ci=BOTH)
    pull = world.pull(ci=BOTH)
    world.amend(pull, edit, ci=None)
    world.ci(pull, workflow="Other")
    assert "`CI / test" in (answer := world.say(pull, MERGE)) and "after its last approval" in answer
    world.approve(pull)
    world.ci(pull, {"lint": PASSING})
    assert "Landed" in world.say(pull, MERGE)


def test_other_edits_to_a_workflow_keep_the_approval(world):
    world.commit(workflow({"lint": {}, "test": {}}), ci=BOTH)
    pull = world.pull(ci=BOTH)
    world.amend(pull, workflow({"lint": {"steps": [{"run": "ruff check"}]}, "test": {}, "docs": {}}), ci=BOTH)
    assert "Landed" in world.say(pull, MERGE)


def test_a_workflow_that_the_approved_change_deletes_is_not_awaited(world):
    world.commit(workflow({"slow": {}}, name="Slow"))
    assert "Landed" in world.say(world.pull(files={".github/workflows/slow.yml": None}), MERGE)


@pytest.mark.parametrize(
    ("days", "moves", "lands"), [(8, "after", False), (8, "before", True), (8, "never", True), (6, "after", True)]
)
def test_an_old_result_is_stale_once_trunk_has_moved(world, days, moves, lands):
    pull = world.pull(ci=None)
    if moves == "before":
        world.commit()
    world.ci(pull)
    world.clock.advance(days * DAY)
    if moves == "after":
        world.commit()
    assert ("Landed" if lands else "checks.max_age") in world.say(pull, MERGE)


def test_a_rebase_cures_a_stale_result_and_a_re_run_does_not(world):
    pull = world.pull(ci="cancelled")
    world.clock.advance(8 * DAY)
    world.commit()
    world.rerun(run := world.repo.suites[pull.head][0])
    world.finish(run)
    assert "`@mergebot merge -r`" in world.say(pull, MERGE)
    world.say(pull, f"{MERGE} -r")
    world.ci(pull)
    assert "Landed" in world.sweep()


def test_results_for_another_base_are_stale_until_ci_runs_again(world):
    world.branch("release")
    pull = world.pull(base="release")
    world.retarget(pull, "main")
    world.approve(pull)
    assert "before it got `main` as its base" in world.say(pull, MERGE)
    world.ci(pull)
    assert "Landed" in world.say(pull, MERGE)


@pytest.mark.parametrize("lower_landed", [True, False])
def test_a_move_to_trunk_keeps_the_results_only_from_a_branch_that_has_landed(world, lower_landed):
    lower, upper = world.chain(2)
    world.say(lower, MERGE) if lower_landed else world.close(lower)
    world.retarget(upper, "main")
    world.approve(upper)
    world.say(upper, MERGE)
    assert (upper in world.landed()) is lower_landed


def test_results_from_before_the_revert_of_one_below_are_stale(world):
    lower, upper = world.stack(2)
    world.say(lower, MERGE)
    world.say(upper, "@mergebot rebase")
    world.ci(upper)
    world.say(lower, '@mergebot revert -m "it broke trunk" -c nosignal', by="maya")
    assert "#1, which has been reverted" in world.say(upper, MERGE)
    world.ci(upper)  # on the same base, which still holds the lower one
    assert "#1, which has been reverted" in world.say(upper, MERGE)
    world.rebase(upper)
    assert "Landed" in world.say(upper, MERGE)


def candidate(world):
    [branch] = [ref.removeprefix("refs/heads/") for ref in world.repo.refs if "/mergebot/queue/" in ref]
    return branch


def test_a_candidate_stands_in_for_stale_results(world):
    pull = world.pull()
    world.clock.advance(8 * DAY)
    world.commit()
    world.say(pull, f"{MERGE} -l")
    world.ci(candidate(world))
    assert "Landed" in world.sweep()


@pytest.mark.parametrize(
    ("files", "answer"),
    [
        (workflow({"test": {}}), "`.github/workflows/ci.yml`, which no push to a candidate"),
        (workflow({"test": {"if": "!startsWith(github.ref_name, 'mergebot/')"}}, EVERYWHERE), "an `if:` rules out"),
        (workflow({"test": {}}, {"pull_request": None}), "No workflow runs on candidates"),
    ],
)
def test_a_workflow_that_cannot_run_on_a_candidate_is_named_at_once(world, files, answer):
    world.commit(files)
    assert answer in world.say(world.pull(), f"{MERGE} -l")


def test_a_candidate_owes_each_workflow_that_guards_trunk_and_no_other(world):
    world.settings("checks: {required: [CI / test, Scan / scan]}\nqueue: {always: true}")
    scan = workflow({"scan": {}}, {"pull_request": None, "push": {"paths": [".github/**"]}}, "Scan")
    world.commit(scan | workflow({"slow": {}}, EVERYWHERE, "Slow") | workflow({"title": {}}, ["pull_request"], "Title"))
    world.commit(workflow({"preview": {"if": f"github.event_name == 'push' || {LABELLED}"}}, name="Preview"))
    pull = world.pull()
    for name in ("Scan", "Slow", "Title"):
        world.ci(pull, {name.lower(): PASSING}, workflow=name)
    world.ci(pull, {"preview": "skipped"}, workflow="Preview")
    world.say(pull, MERGE)
    world.ci(candidate(world))
    world.sweep()
    assert not world.landed()
    slow = world.ci(candidate(world), {"slow": RUNNING}, workflow="Slow")
    world.finish(slow)
    assert "Landed" in world.sweep()


def test_a_change_that_no_workflow_tests_leaves_the_queue_at_once(world):
    world.settings("queue: {always: true}")
    world.commit(workflow({"test": {}}, {"pull_request": NOT_FOR_DOCS, "push": NOT_FOR_DOCS}))
    pull = world.pull(files=DOCS, ci=None)
    world.say(pull, MERGE)
    assert world.landed() == [pull]


def test_a_candidate_whose_jobs_were_all_skipped_does_not_land(world):
    world.say(world.pull(), f"{MERGE} -l")
    world.ci(candidate(world), "skipped")
    assert "Every job on the candidate was skipped" in world.sweep()


def test_a_run_that_a_label_starts_does_not_make_an_old_result_fresh(world):
    world.commit(workflow({"lint": {}, "test": {"if": "github.event.action != 'labeled'"}}))
    pull = world.pull(ci=BOTH)
    world.clock.advance(8 * DAY)
    world.commit()
    world.ci(pull, {"lint": PASSING, "test": "skipped"})
    assert "checks.max_age" in world.say(pull, MERGE)


@pytest.mark.parametrize(
    ("step", "answer"), [({"run": "pytest"}, "max_age"), ({"uses": "actions/labeler@v5"}, "started")]
)
def test_a_candidate_does_not_stand_in_for_stale_tests_that_it_does_not_run(world, step, answer):
    world.commit(workflow({"job": {"steps": [step]}}, ["pull_request"], "Other"))
    pull = world.pull()
    world.ci(pull, {"job": PASSING}, workflow="Other")
    world.clock.advance(8 * DAY)
    world.commit()
    assert answer in world.say(pull, f"{MERGE} -l").partition("<!--")[0]


def test_a_run_for_a_review_does_not_stand_in_for_the_pull_request_run(world):
    pull = world.pull(ci=None)
    world.ci(pull).event = "pull_request_review"
    assert "Waiting for a run" in world.say(pull, MERGE)


def test_a_workflow_that_opening_does_not_start_is_due_after_a_push(world):
    world.commit(workflow({"slow": {}}, {"pull_request": {"types": ["synchronize"]}}, "Slow"))
    untouched, pushed = world.pull(), world.pull()
    world.amend(pushed)
    assert "Landed" in world.say(untouched, MERGE) and "slow.yml" in world.say(pushed, MERGE)


def test_a_job_skipped_for_a_label_that_is_gone_is_missed(world):
    world.commit(workflow({"lint": {}, "test": {"if": f"!{LABELLED}"}}))
    pull = world.pull(labels=["bug", "release notes: core"], ci={"lint": PASSING, "test": "skipped"})
    world.unlabel(pull, "bug")
    assert "for a label that it no longer has" in world.say(pull, MERGE)


@pytest.mark.parametrize(
    ("after", "answer"), [({"needs": "warm"}, "Waiting for 1 job: `CI / test`"), ({"if": False}, "Landed")]
)
def test_a_job_that_waits_for_one_that_may_fail_is_awaited(world, after, answer):
    world.commit(workflow({"lint": {}, "warm": {"continue-on-error": True}, "test": after}))
    assert answer in world.say(world.pull(ci={"lint": PASSING, "warm": RUNNING}), MERGE)


def test_a_job_with_a_further_condition_is_missed_only_if_the_pull_request_was_a_draft(world):
    condition = "!github.event.pull_request.draft && needs.lint.outputs.changed"
    world.commit(workflow({"lint": {}, "test": {"needs": "lint", "if": condition}}))
    never, once = (world.pull(draft=draft, ci={"lint": PASSING, "test": "skipped"}) for draft in (False, True))
    world.mark_ready(once)
    assert "Landed" in world.say(never, MERGE) and "while it was a draft" in world.say(once, MERGE)
