"""Which failures are the change's own, and how the status comment shows them."""

import json

import pytest

from mergebot.sandbox import PASSING, RUNNING, Result, failing, pulls, pytest_log

MERGE = "@mergebot merge"
OLD = failing("test_old")
LOST = Result("failure", "##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.")


def verdicts(world, pull):
    report = json.loads(world.cli("explain", pull, "--json").out)
    return {job["name"].removeprefix("CI / "): job["verdict"] for job in report["jobs"] if job["pull"] == pull.number}


def test_each_job_gets_its_own_verdict(world):
    world.settings("checks: {unstable: CI / nightly, never_excuse: CI / lint}")
    cases = {  # on trunk, on the pull request, verdict
        "same": (OLD, OLD, "broken_trunk"),
        "fewer": (failing("test_old", "test_older"), OLD, "broken_trunk"),
        "one more": (OLD, failing("test_old", "test_mine"), "new"),
        "other error": (OLD, failing("test_old", error="KeyError: 'x'"), "new"),
        "green on trunk": (PASSING, OLD, "new"),
        "no summary": (OLD, Result("failure", pytest_log("test_old").rpartition("1 failed")[0]), "unknown"),
        "exit code only": (
            silent := Result("failure", "##[error]Process completed with exit code 1."),
            silent,
            "unknown",
        ),
        "log gone": (OLD, Result("failure", None), "unknown"),
        "trunk's log gone": (Result("failure", None), OLD, "unknown"),
        "lint": (OLD, OLD, "new"),
        "nightly": (PASSING, OLD, "unstable"),
        "lost": (LOST, LOST, "infra"),
        "cancelled": (PASSING, "cancelled", "infra"),
        "running": (OLD, RUNNING, "pending"),
        "fine": (OLD, PASSING, "passed"),
    }
    world.commit(ci={name: case[0] for name, case in cases.items()})
    pull = world.pull(ci={name: case[1] for name, case in cases.items()} | {"not on trunk": OLD})
    assert verdicts(world, pull) == {name: case[2] for name, case in cases.items()} | {"not on trunk": "unknown"}


def test_shards_are_one_job_but_platforms_and_versions_are_not(world):
    names = ["test (linux, 1, 2, big)", "test (linux, 2, 2, small)", "test (mac, 1, 1)"]
    names += ["build (gcc, 11, 17)", "build (gcc, 12, 17)", "e2e (1, 2, mac)", "e2e (1, 2, linux)"]
    world.commit(ci=dict(zip(names, [OLD, PASSING, PASSING, OLD, PASSING, OLD, PASSING], strict=True)))
    world.commit(ci={names[0]: "cancelled", names[1]: PASSING})
    found = verdicts(
        world, world.pull(ci=dict(zip(names, [PASSING, OLD, OLD, PASSING, OLD, PASSING, OLD], strict=True)))
    )
    assert [found[names[n]] for n in (1, 2, 4, 6)] == ["broken_trunk", "new", "new", "new"]


@pytest.mark.parametrize("gap", [None, "cancelled", LOST])
def test_the_baseline_is_the_nearest_commit_with_a_result(world, gap):
    world.commit(ci=OLD)
    for _ in range(12 if gap is None else 1):
        world.commit(ci=gap)
    pull = world.pull(ci=OLD)
    world.commit()
    assert verdicts(world, pull) == {"test": "broken_trunk"}


def test_the_baseline_is_trunks_tip_when_the_run_started(world):
    world.commit(ci=OLD), world.commit()
    pull = world.pull(ci=OLD)
    world.commit(ci=OLD)
    assert verdicts(world, pull) == {"test": "new"}
    world.ci(pull, OLD)
    world.commit()
    assert verdicts(world, pull) == {"test": "broken_trunk"}
    world.ci(pull, OLD)
    assert verdicts(world, pull) == {"test": "new"}


def test_a_run_that_tested_no_merge_with_trunk_is_compared_with_the_merge_base(world):
    [stacked], pushed = world.stack(1, ci=None), world.pull(ci=None)
    world.commit(ci=OLD)
    world.ci(stacked, OLD)
    world.ci(pushed, OLD).event = "push"
    assert verdicts(world, stacked) == verdicts(world, pushed) == {"test": "new"}


@pytest.mark.parametrize(
    "message", ["Take it out\n\nThis reverts commit {}.", '[core] Revert "Spin"', 'Back out "Spin"']
)
def test_no_commit_from_before_a_revert_stands_in(world, message):
    bad = world.commit(ci=OLD)
    world.commit(message=message.format(bad), ci=None)
    assert verdicts(world, world.pull(ci=OLD)) == {"test": "unknown"}


@pytest.mark.parametrize(
    "names",
    [
        ["test (1, 14)", "test (2, 14)"],
        ["test (1, 2)", "test (2, 2)", "test (1, 3)", "test (2, 3)"],
        ["test (linux, 1, 3)", "test (linux, 3, 3)"],
    ],
)
def test_numbers_are_shards_only_if_the_run_has_all_of_them(world, names):
    world.commit(ci=dict.fromkeys(names, PASSING) | {names[0]: OLD})
    assert verdicts(world, world.pull(ci=dict.fromkeys(names, PASSING) | {names[1]: OLD}))[names[1]] == "new"


def test_one_failure_on_trunk_excuses_one_over_all_shards(world):
    world.commit(ci={"test (1/2)": OLD, "test (2/2)": PASSING})
    world.ci("main", {"test (1/2)": OLD, "test (2/2)": PASSING}).event = "schedule"
    found = verdicts(world, world.pull(ci={"test (1/2)": OLD, "test (2/2)": OLD}))
    assert sorted(found.values()) == ["broken_trunk", "new"]


def test_a_push_run_and_a_pull_request_run_may_each_have_trunks_failure(world):
    world.commit(ci=OLD)
    pull = world.pull(ci=OLD)
    world.ci(pull, OLD).event = "push"
    assert "Landed" in world.say(pull, MERGE)


def test_a_workflow_does_not_excuse_another_of_the_same_name(world):
    other = world.ci("main", OLD)
    other.path = ".github/workflows/other.yml"
    world.repo.workflow_ids[other.path] = other.id
    assert verdicts(world, world.pull(ci=OLD)) == {"test": "new"}


def test_a_pass_for_another_pull_request_of_the_same_head_hides_no_failure(world):
    world.branch("release")
    pull = world.pull(ci=OLD)
    world.ci(pull, PASSING)
    assert verdicts(world, pull) == {"test": "passed"}
    twin = pulls.open_pull(world.repo, pull.author, "Backport", "", world.repo, pull.head_ref, "release", False)
    world.ci(twin, PASSING)
    assert "test_old" in world.say(pull, MERGE) and not world.landed()


def test_a_run_that_a_comment_started_on_trunk_is_no_baseline(world):
    world.ci("main", OLD).event = "issue_comment"
    assert verdicts(world, world.pull(ci=OLD)) == {"test": "new"}


def test_a_failure_caused_lower_in_the_stack_is_not_trunks(world):
    assert verdicts(world, world.stack(2, ci=OLD)[1]) == {"test": "new"}


def test_it_waits_for_the_merge_bases_own_run(world):
    world.commit(ci=RUNNING)
    pull = world.pull(ci=OLD)
    assert "Merge started" in world.say(pull, MERGE)
    world.finish("main", OLD)
    assert "Excused, as trunk fails in the same way: `CI / test`" in world.settle()


def test_a_log_that_never_comes_ends_at_the_timeout(world):
    pull = world.pull(ci=OLD)
    world.sandbox.fail("GET .*/logs", 500, times=None)
    assert "Merge started" in world.say(pull, MERGE)
    world.clock.advance(7 * 3600)
    assert "I waited 6h" in world.sweep()


@pytest.mark.parametrize(("required", "lands"), [("[]", False), ("CI / test", False), ("CI / build", True)])
def test_a_job_skipped_behind_a_failure_blocks_if_it_is_needed(world, required, lands):
    world.settings(f"checks: {{required: {required}}}")
    world.commit(ci=(jobs := {"build": OLD, "test": "skipped"}))
    assert ("Landed" if lands else "was skipped") in world.say(world.pull(ci=jobs), MERGE)


@pytest.mark.parametrize(("second", "answer"), [(OLD, "Landed"), (failing("test_older"), "checks.max_excused")])
def test_too_many_different_excuses_block(world, second, answer):
    world.settings("checks: {max_excused: 1}")
    world.commit(ci=(jobs := {"a": OLD, "b": second}))
    assert answer in world.say(world.pull(ci=jobs), MERGE)


def test_a_test_that_failed_and_then_passed_on_trunk_is_flaky(world):
    world.commit(ci=None)
    world.rerun(run := world.ci("main", failing("test_timing")))
    world.finish(run)
    world.commit()
    assert verdicts(world, world.pull(ci=failing("test_timing"))) == {"test": "flaky"}
    assert verdicts(world, world.pull(ci=failing("test_timing", "test_mine"))) == {"test": "new"}


@pytest.mark.parametrize("passes", [True, False])
def test_a_flaky_test_is_run_again_twice_and_must_pass(world, passes):
    flake = failing("test_timing")
    world.commit(ci=None)
    world.rerun(on_trunk := world.ci("main", flake))
    world.finish(on_trunk)
    pull = world.pull(ci=flake)
    [run] = world.repo.suites[pull.head]
    assert "Merge started" in world.say(pull, MERGE)
    world.finish(run, flake), world.settle()
    world.finish(run, PASSING if passes else flake)
    assert ("Landed" if passes else "this change broke it") in world.settle() and run.attempt == 3


@pytest.mark.parametrize(
    ("title", "tests", "excused"),
    [
        ("tests/test_a.py::test_x", ["tests/test_a.py::test_x[1]", "tests/test_a.py::test_x[2]"], True),
        ("tests/test_a.py::test_x[1]", ["tests/test_a.py::test_x[2]"], False),
        ("test_x", ["tests/test_a.py::test_x"], False),
        ("test_a.py::test_x", ["tests/net/test_a.py::test_x"], False),
        ("test_x (tests.test_a.TestY)", ["tests/test_a.py::TestY::test_x"], True),
        ("test_x (tests.test_a.TestY)", ["tests/test_b.py::TestY::test_x"], False),
        ("test_x (__main__.TestY)", ["tests/test_b.py::TestY::test_x"], True),
        ("test_x (__main__.TestY)", ["tests/test_a.py::TestY::test_x", "tests/test_b.py::TestY::test_x"], False),
    ],
)
def test_a_disabled_issue_must_name_its_test_without_ambiguity(world, title, tests, excused):
    world.issue(f"DISABLED {title}", labels=["skipped"])
    answer = world.say(world.pull(ci=failing(*tests)), MERGE)
    assert "Excused as flaky" in answer if excused else f"title it `DISABLED {tests[0]}`" in answer


def test_disabled_and_unstable_issues_count_only_from_writers(world):
    for title, by in [("test_a", "bob"), ("test_b", "tess")]:
        world.issue(f"DISABLED tests/test_widgets.py::{title}", labels=["skipped"], by=by)
    for title, by in [("UNSTABLE CI / c", "bob"), ("UNSTABLE CI / d", "tess")]:
        world.issue(title, labels=["unstable"], by=by)
    world.commit(ci=dict.fromkeys("abcde", PASSING))
    jobs = {name: failing(f"test_{name}") for name in "abcd"} | {"e": failing("test_a_longer")}
    assert verdicts(world, world.pull(ci=jobs)) == {"a": "flaky", "b": "new", "c": "unstable", "d": "new", "e": "new"}
    assert verdicts(world, world.pull(ci=jobs, body="Fixes #1"))["a"] == "new"


def test_a_check_from_outside_actions_is_read_from_its_output_with_the_repositorys_patterns(world):
    world.settings("checks: {patterns: '^BROKEN .*'}")
    world.ci("main", {"scan": Result("failure", "BROKEN link to /old")}, app="scanner")
    for text, verdict in [("BROKEN link to /old", "broken_trunk"), ("BROKEN image", "new")]:
        pull = world.pull()
        world.ci(pull, {"scan": Result("failure", text)}, app="scanner")
        assert verdicts(world, pull)["scan"] == verdict


@pytest.mark.parametrize("second", [PASSING, LOST])
def test_a_lost_runner_is_run_again_once_and_only_for_a_waiting_merge(world, second):
    pull = world.pull(ci=LOST)
    [run] = world.repo.suites[pull.head]
    assert "INFRASTRUCTURE" in world.sweep() and run.attempt == 1
    world.say(pull, MERGE)
    world.sweep()
    world.finish(run, second)
    assert ("Landed" if second is PASSING else "Merge failed") in world.settle() and run.attempt == 2


def test_logs_are_fetched_only_for_failed_jobs_and_only_once(world):
    world.commit(ci=(jobs := {"test": OLD, "docs": PASSING}))
    world.pull(ci=jobs), world.pull(ci=jobs)
    with world.requests() as sent:
        world.sweep(), world.sweep()
    assert sum(each.kind == "log" for each in sent) == 3


def test_a_log_that_github_is_still_storing_is_awaited(world):
    world.commit(ci=OLD)
    pull = world.pull(ci=OLD)
    missing = world.sandbox.fail("GET .*/logs", 404, times=None)
    assert "Merge started" in world.say(pull, MERGE)
    missing.stop()
    assert "Landed" in world.sweep()


def test_the_status_comment(world):
    world.settings("stable_branch: viable\nlinks: {Docs preview: 'https://docs.test/{number}/'}")
    base = world.commit(ci={"test": OLD, "docs": PASSING})
    pull = world.pull(ci={"test": OLD, "docs": PASSING})
    world.sweep()
    url, (ours, trunks) = world.repo.url, (world.repo.suites[sha][0].jobs[0].url for sha in (pull.head, base))
    assert world.said(pull).rpartition("\n\n")[0] == (
        "### You can merge normally! (1 unrelated failure)\n\n"
        f"Head [`{pull.head[:7]}`]({url}/commit/{pull.head}), merge base [`{base[:7]}`]({url}/commit/{base})."
        " 1 of 2 jobs passed.\n\n"
        "[Docs preview](https://docs.test/1/)\n\n"
        "**BROKEN TRUNK** (1)\n\n"
        f"- [`CI / test`]({ours}) fails in the same way on trunk. Compare [trunk at `{base[:7]}`]({trunks}).\n"
        "  - `pytest: tests/test_widgets.py::test_old: AssertionError: assert 3 == 4`\n\n"
        "To be rid of these, rebase onto `viable`."
    )


def test_the_status_comment_is_edited_in_place_and_only_when_it_changes(world):
    pull = world.pull(labels=[])
    assert "cannot merge yet" in world.sweep() and "release notes:" in world.said(pull)
    with world.requests() as sent:
        world.sweep()
    assert not any(each.is_write for each in sent)
    world.label(pull, "release notes: core")
    assert "merge normally" in world.sweep() and len(world.bot_comments(pull)) == 1
    assert "See the [status comment]" in world.say(pull, "@mergebot status", by="dave")


def test_a_fork_is_found_by_its_head_and_a_pull_request_without_ci_is_left_alone(world):
    fork, bare = world.pull(fork=True, ci=RUNNING), world.pull(ci=None)
    world.runner.take_events()
    world.finish(fork)
    assert "merge normally" in world.settle()
    world.sweep()
    assert not world.said(bare)


def test_five_hundred_jobs_and_hostile_logs_fit_in_one_comment_as_text(world):
    from markdown_it import MarkdownIt

    nasty = failing("test_x[``\x1b[31m</details>@all<!--]", *(f"test_{n}_{'x' * 200}" for n in range(30)))
    pull = world.pull(ci={f"job `{n}` <b>": nasty if n < 110 else PASSING for n in range(500)})
    world.sweep()
    text = world.said(pull).rpartition("\n")[0]
    html = MarkdownIt().render(text)
    assert len(text) < 40_000 and "390 of 500 jobs passed" in text and "and 106 more" in text
    assert "\x1b" not in text and "&lt;/details&gt;@all" in html and "<b>" not in html and "<!--" not in html
