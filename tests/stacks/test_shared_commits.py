"""Commits of a landed or reverted pull request are not another's own, though no base ever linked the two."""

import pytest

from mergebot.sandbox import pulls
from tests.history import one_run_per_command, rebase_and_merge  # noqa: F401

MERGE = "@mergebot merge"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'


@pytest.fixture
def first(world):
    pull = world.pull("First", {"a": "1\n", "shim": "for now\n"}, branch="topic", author="carol")
    world.amend(pull, {"a": "2\n"})
    return pull


def go_on(world, start, branch, files=None, title="Second"):
    """Alice opens a ready pull request against trunk from `start`, with one more commit if `files` are given."""
    alice, objects = world.hub.accounts["alice"], world.objects
    if files:
        tree = objects.edit(objects.commit(start).tree, files)
        start = objects.write_commit(tree, [start], title, alice.signature(world.clock.now()))
    pulls.move(world.repo, alice, {branch: start})
    pull = pulls.open_pull(world.repo, alice, title, "", world.repo, branch, "main", False)
    world.label(pull, "topic: not user facing"), world.approve(pull), world.ci(pull)
    return pull


def land_by_push(world, pull):
    world.settings("landing: {method: push}")
    assert "Landed" in world.say(pull, MERGE)


def revert_by_hand(world, landing):
    world.commit({"a": None, "shim": None}, f"Undo\n\nThis reverts commit {landing}.")


@pytest.mark.parametrize(
    ("land", "branch"),
    [(land_by_push, "topic"), (lambda world, pull: world.press_merge(pull), "cut"), (rebase_and_merge, "topic")],
)
def test_going_on_after_a_landing_keeps_its_deletion_and_its_author(world, first, land, branch):
    land(world, first)
    second = go_on(world, first.head, branch, {"b": "1\n", "shim": None})
    assert "Landed" in world.say(second, MERGE)
    assert {"a", "b"} <= world.files().keys() and "shim" not in world.files()
    commit = world.log()[0]
    assert commit.author.name == "Alice" and "Carol" not in commit.message and "dependencies" not in commit.message


def test_a_branch_cut_from_an_earlier_version_of_the_landed_one(world, first):
    second = go_on(world, first.head, "cut", {"b": "1\n", "shim": None})
    world.amend(first, {"a": "3\n"}), world.commit(), world.rebase(first), world.press_merge(first)
    assert "Landed" in world.say(second, MERGE)
    assert world.files()["a"] == "3\n" and "shim" not in world.files()


def test_a_reverted_one_comes_back_only_on_purpose(world, first):
    revert_by_hand(world, world.press_merge(first))
    second = go_on(world, first.head, "topic", {"b": "1\n"})
    reply = world.say(second, MERGE)
    assert "commits of #1, which was reverted" in reply and first.head[:7] in reply and "a" not in world.files()
    world.edit(second, "Relands #1, with a fix.")
    assert "Landed" in world.say(second, MERGE) and {"a", "b", "shim"} <= world.files().keys()


def test_a_reverted_one_that_follows_the_branch_again_makes_no_reland(world, first):
    land_by_push(world, first)
    second = go_on(world, first.head, "cut", {"b": "1\n"})
    world.say(first, REVERT), world.branch("topic", second.head), world.approve(second), world.ci(second)
    assert first.head == second.head
    assert "which was reverted" in world.say(second, MERGE) and "a" not in world.files()


def test_the_same_commits_reland_with_an_approval_from_after_the_revert(world, first):
    landing = world.press_merge(first)
    reland = go_on(world, first.head, "topic")
    revert_by_hand(world, landing), world.ci(reland)
    assert "approval" in world.say(reland, MERGE) and "a" not in world.files()
    world.approve(reland)
    assert "Landed" in world.say(reland, MERGE) and world.files()["a"] == "2\n"

    third = go_on(world, first.head, "topic", {"shim": None})
    assert "Landed" in world.say(third, MERGE) and "shim" not in world.files()


def test_one_that_was_built_on_it_does_not_take_its_commits_from_a_reland(world, first):
    second = go_on(world, first.head, "cut", {"b": "1\n", "shim": "for longer\n"})
    landing = world.press_merge(first)
    assert "Landed" in world.say(second, MERGE)
    revert_by_hand(world, landing)
    reland = go_on(world, first.head, "topic", {"fix": "1\n"}, "Reland the first")
    assert "Landed" in world.say(reland, MERGE) and {"a", "b", "fix"} <= world.files().keys()


def test_commits_of_one_that_never_landed_are_its_own(world, first):
    world.close(first)
    assert "Landed" in world.say(go_on(world, first.head, "topic", {"b": "1\n"}), MERGE)
    assert {"a", "b", "shim"} <= world.files().keys()


def test_github_is_asked_only_if_trunk_edited_the_files_of_its_earlier_commits(world):
    lines = "".join(f"{number}\n" for number in range(20))
    world.commit({"a": lines})
    pull = world.pull(files={"a": f"first\n{lines}"})

    def requests():
        with world.requests() as sent:
            world.cli("explain", pull)
        return sum(request.is_api for request in sent)

    usual = requests()
    world.press_merge(world.pull(files={"a": f"{lines}last\n"}))
    assert requests() == usual
    world.amend(pull, {"b": "1\n"})
    assert requests() == usual + 1
