from mergebot.sandbox import PASSING, RUNNING, failing


def test_it_follows_the_newest_green_commit_and_never_goes_back(world):
    start = world.settings("stable_branch: viable/strict")
    world.sweep()
    assert world.sha("viable/strict") == start
    older, newer = world.commit(ci=RUNNING), world.commit(ci=RUNNING)
    for jobs in (failing("test_x"), None, "skipped", {}):
        world.commit(ci=jobs)
    world.ci(world.commit(ci=None), workflow="Greet").event = "issue_comment"
    world.sweep()
    assert world.sha("viable/strict") == start

    world.finish(newer), world.settle()
    assert world.sha("viable/strict") == newer
    world.finish(older), world.settle()
    assert world.sha("viable/strict") == newer


def test_only_required_checks_count_and_each_must_be_there(world):
    world.settings("stable_branch: stable\nchecks: {required: [CI* / test*, CI / lint]}")
    green = world.commit(ci={"test (a)": PASSING, "lint": PASSING, "docs": failing("test_docs")})
    world.commit(ci={"test (a)": PASSING})
    world.commit(ci={"test (a)": PASSING, "test (b)": failing("test_x"), "lint": PASSING})
    world.commit(ci={"test (a)": PASSING, "test (b)": "skipped", "build": failing("test_x"), "lint": PASSING})
    world.commit(ci={"test (a)": PASSING, "build": RUNNING, "lint": PASSING})  # more tests may follow the build
    world.ci(world.commit(ci={"test (a)": PASSING, "lint": PASSING}), workflow="CI mac", stopped="startup_failure")
    world.sweep()
    assert world.sha("stable") == green


def test_a_merged_branchs_own_commit_is_no_trunk_commit(world):
    start = world.settings("stable_branch: stable")
    world.press_merge(world.pull(), "merge")
    world.sweep()
    assert world.sha("stable") == start


def test_a_stable_branch_with_commits_of_its_own_is_left_alone(world, caplog):
    world.settings("stable_branch: stable")
    theirs = world.commit(branch="stable")
    world.commit()
    world.sweep()
    assert world.sha("stable") == theirs and "has commits that trunk lacks" in caplog.text


def test_jobs_are_read_only_for_a_commit_that_may_be_green(world):
    world.branch("stable", world.settings("stable_branch: stable"))
    mended = world.commit(ci=failing("test_x"))
    world.commit(ci=RUNNING)
    with world.requests() as sent:
        world.sweep()
    assert not any("checkRuns" in request.line for request in sent)
    world.ci(mended), world.sweep()
    assert world.sha("stable") == mended

    world.settings("stable_branch: stable\nchecks: {unstable: [CI / mac]}")
    good_enough = world.commit(ci={"test": PASSING, "mac": failing("test_x")})
    world.sweep()
    assert world.sha("stable") == good_enough
