"""Approvals, labels and checks."""

import pytest

from mergebot.sandbox import PASSING, RUNNING, failing

MERGE = "@mergebot merge"


def test_one_refusal_gives_every_reason(world):
    low, middle, top = world.stack(3)
    world.unlabel(low)
    world.review(middle, "CHANGES_REQUESTED")
    world.ci(top, failing("test_spin"), workflow="Docs")
    world.say(top, MERGE)
    job = world.repo.suites[top.head][-1].jobs[0]
    assert world.bot_comments(top)[0].body.rpartition("\n\n")[0] == (
        "## Merge failed\n\n"
        "- #1: It needs a label that starts with `release notes:`. Add one or, if users will not notice the change,"
        ' comment `@mergebot label "topic: not user facing"` there. (`release_notes.required`)\n'
        "  - The repository has `release notes: core`, `release notes: docs`.\n"
        "- #2: It needs 1 approval from a writer other than its author, and has 0. Ask for a review."
        " (`approvals.count`)\n"
        "- #2: `bob` requested changes. Get their approval, or have the review dismissed.\n"
        f"- #3: [`Docs / test`]({job.url}) failed, and trunk has no result of that job to compare with."
        " Fix the failure, or run the job on pushes to trunk too.\n"
        "  - `pytest: tests/test_widgets.py::test_spin: AssertionError: assert 3 == 4`\n\n"
        "Nothing has landed. @alice, comment `@mergebot merge` when it is ready."
    )


@pytest.mark.parametrize("by", ["alice", "tess", "dave"])
def test_an_approval_by_the_author_or_without_write_access_does_not_count(world, by):
    pull = world.pull(approved=False)
    world.approve(pull, by)
    assert "needs 1 approval" in world.say(pull, MERGE)


def test_a_comment_leaves_an_approval_standing_and_a_dismissal_ends_it(world):
    kept, dismissed = world.pull(), world.pull()
    world.review(kept, "COMMENTED", body="One more thought.")
    world.review(kept, "CHANGES_REQUESTED", by="dave")
    world.dismiss(dismissed.reviews[0])
    assert "needs 1 approval" in world.say(dismissed, MERGE)
    assert "Landed" in world.say(kept, MERGE)


def test_a_draft_is_refused(world):
    assert "It is a draft" in world.say(world.pull(draft=True), MERGE)


def test_only_a_writer_or_the_author_of_the_whole_stack_may_merge(world):
    low = world.pull()
    top = world.pull(base=low, fork=True)
    assert "#1: `tess` is not its author" in world.say(low, MERGE, by="tess")
    assert "#1: `dave` is not its author" in world.say(top, MERGE, by="dave") and not world.landed()


@pytest.mark.parametrize("flag", ['-f "very urgent"', "-i", "--priority"])
def test_overrides_need_write_access(world, flag):
    assert "need write access" in world.say(world.pull(fork=True), f"{MERGE} {flag}", by="dave")


@pytest.mark.parametrize("force", [False, True])
def test_an_outside_authors_edit_to_white_space_needs_a_new_approval(world, force):
    pull = world.pull(files={"a.py": "if a:\n    b()\n    c()\n"}, fork=True)
    world.amend(pull, {"a.py": "if a:\n    b()\nc()\n"}, force=force)
    assert "was for an earlier version" in world.say(pull, MERGE, by="dave")
    world.approve(pull)
    assert "Landed" in world.say(pull, MERGE, by="dave")


@pytest.mark.parametrize("kind", ["stack", "chain"])
def test_a_pure_rebase_keeps_an_approval(world, kind):
    world.settings("approvals: {same_change_only: true}")
    low, top = getattr(world, kind)(2)
    world.commit()
    was = low.head
    world.rebase(low)
    if kind == "chain":
        old = world.objects.commit(top.head)
        tree = world.objects.apply(was, old.sha, low.head)
        world.branch(top.head_ref, world.objects.write_commit(tree, [low.head], old.message, old.author), by="alice")
        world.ci(top)
    world.say(top, MERGE)
    assert world.landed() == [low, top]


def test_an_approval_that_github_moved_to_a_newer_head_does_not_count(world):
    pull = world.pull(fork=True)
    world.amend(pull)
    world.commit()
    world.rebase(pull)
    pull.reviews[0].sha = pull.head
    assert "was for an earlier version" in world.say(pull, MERGE, by="dave")


def test_a_force_push_in_the_second_of_an_approval_was_not_reviewed(world):
    pull = world.pull(fork=True, approved=False)
    with world.clock.held():
        review = world.approve(pull)
        world.amend(pull, force=True)
    review.sha = pull.head
    assert "was for an earlier version" in world.say(pull, MERGE, by="dave")


def test_a_new_base_ends_an_outside_authors_approval(world):
    world.settings("branches: [release]")
    world.branch("release")
    pull = world.pull(fork=True)
    world.retarget(pull, "release")
    assert "was for an earlier version" in world.say(pull, MERGE, by="dave")


def test_a_failure_on_the_third_page_of_jobs_is_seen(world):
    pull = world.pull(ci={f"job {n}": failing() if n == 240 else "success" for n in range(250)})
    assert "job 240" in world.say(pull, MERGE) and not world.landed()


def test_an_approval_after_a_hundred_reviews_and_a_command_after_a_hundred_comments_are_seen(world):
    pull = world.pull(approved=False)
    for _ in range(101):
        world.review(pull, body="Hm."), world.comment(pull, "Hm.")
    world.approve(pull)
    assert "Landed" in world.say(pull, MERGE)


def test_only_the_newest_run_counts_and_an_idle_app_does_not(world):
    pull = world.pull(ci=failing())
    world.ci(pull, {"test": PASSING, "deploy": "skipped"})
    world.ci(pull, {}, app="coverage")
    assert "Landed" in world.say(pull, MERGE)


@pytest.mark.parametrize("newer", ["all skipped", "test skipped", "another event"])
def test_a_run_that_tested_something_else_does_not_hide_a_failure(world, newer):
    pull = world.pull(ci=failing("test_mine"))
    jobs = {"test": "skipped"} | ({"changes": PASSING} if newer == "test skipped" else {})
    world.ci(pull.head_ref) if newer == "another event" else world.ci(pull, jobs)
    assert "test_mine" in world.say(pull, MERGE) and not world.landed()


@pytest.mark.parametrize(
    ("stopped", "words"), [("startup_failure", "could not start"), ("action_required", "maintainer's approval")]
)
def test_a_workflow_without_jobs_says_why_it_blocks(world, stopped, words):
    pull = world.pull()
    world.ci(pull, workflow="Docs", stopped=stopped)
    answer = world.say(pull, MERGE)
    assert "Merge failed" in answer and words in answer


@pytest.mark.parametrize("case", ["no checks", "no jobs yet", "jobs to come", "status", "required"])
def test_absent_results_are_awaited_until_the_timeout(world, case):
    world.settings("checks: {timeout: 1h%s}" % (", required: Docs / build" * (case == "required")))
    pull = world.pull(ci=None if case == "no checks" else PASSING)
    if case == "no jobs yet":
        world.ci(pull, {}, workflow="Docs")
    elif case == "jobs to come":
        world.ci(pull, workflow="Docs").more_to_come = True
    elif case == "status":
        world.status(pull, "Docs", "pending")
    assert "Merge started" in world.say(pull, MERGE) and "merging" in pull.label_names
    world.clock.advance(3601)
    answer = world.sweep()
    assert "I waited 1h" in answer and ("Docs" in answer or case == "no checks")
    assert "merging" not in pull.label_names and not world.landed()


def test_ignored_jobs_and_the_bots_own_workflow_are_left_out(world):
    world.settings("checks: {ignored: ['Nightly / *', 'CI / lint [py]']}")
    pull = world.pull(ci={"test": PASSING, "lint [py]": failing()})
    world.ci(pull, {}, workflow="Nightly")
    world.ci(pull, RUNNING, workflow="mergebot")
    assert "Landed" in world.say(pull, MERGE)


@pytest.mark.parametrize(
    ("trigger", "refused"),
    [
        ("{branches: [main]}", True),
        ("{branches-ignore: ['gh/**']}", True),
        ("{branches: ['*']}", True),
        ("{branches: [main, 'gh/**']}", False),
        ("{branches: [release]}", False),
        ("{branches: [main], paths: ['docs/**']}", False),
        ("{branches: [main], types: [closed]}", False),
    ],
)
def test_a_workflow_whose_branch_filter_keeps_it_off_a_ghstack_base(world, trigger, refused):
    world.commit({".github/workflows/slow.yml": f"name: Slow\non:\n  pull_request: {trigger}\n"})
    [pull] = world.stack(1)
    if "gh/**" in trigger and not refused:
        world.ci(pull, workflow="Slow")
    answer = world.say(pull, MERGE)
    assert ("slow.yml` from running here" in answer and "`gh/**`" in answer) if refused else "Landed" in answer


def test_settings_come_from_trunk_and_a_mistake_in_them_stops_merges(world):
    pull = world.pull(files={".github/mergebot.yml": "release_notes: {required: false}"}, labels=[])
    assert "release notes:" in world.say(pull, MERGE)
    world.settings("handles: [lander]\nchecks:\n  requierd: [lint]\n")
    assert "line 3: `checks.requierd` is not a known key. Did you mean `required`?" in world.say(pull, "@lander merge")
