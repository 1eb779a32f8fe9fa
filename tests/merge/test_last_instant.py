"""What happens to a pull request between the bot's last look and its landing."""

import pytest

from mergebot.sandbox.checks import RUNNING

MERGE = "@mergebot merge"
SQUASH = r"PUT .*/merge"
MORE = "holds more than what landed"
killed_or_not = pytest.mark.parametrize("killed", [False, True])


def land_while(world, pull, change, killed, write="^push"):
    """Makes the change just before the write. With `killed`, the run dies with that write and a sweep takes over."""
    world.sandbox.before(write, change)
    world.comment(pull, MERGE)
    if killed:
        world.die_after(1)
    world.sweep()
    assert world.died == killed
    world.sweep(), world.sweep()
    return world.said(pull)


def names(said, sha):
    return f"- [`{sha[:7]}`]" in said


def stays_open(pull):
    return pull.state == "OPEN" and not {"Merged", "merging"} & pull.label_names


@killed_or_not
@pytest.mark.parametrize(("kind", "force"), [("stack", False), ("chain", False), ("chain", True)])
def test_a_push_that_raced_the_landing_keeps_its_pull_request_open(world, kind, force, killed):
    world.repo.closing_keywords = killed
    low, top = getattr(world, kind)({"Low": {"a": "1\n"}, "Top": {"b": "1\n"}})
    was = top.head
    said = land_while(world, top, lambda: world.amend(top, {"b": "2\n"}, force=force), killed)
    assert world.landed() == [low, top] and world.files()["b"] == "1\n"
    assert stays_open(top) and names(said, top.head) and not names(said, was)
    assert said.count("Landed as") == 1
    assert low.state == "CLOSED" and "Merged" in low.label_names
    world.close(top), world.sweep()
    assert top.state == "CLOSED" and "Merged" not in top.label_names


@killed_or_not
def test_a_head_that_moved_with_the_same_change_is_closed(world, killed):
    low, top = world.stack({"Low": {"a": "1\n"}, "Top": {"b": "1\n"}})
    land_while(world, top, lambda: world.amend(low, {"a": "2\n"}), killed)
    assert stays_open(low) and top.state == "CLOSED" and "Merged" in top.label_names


@killed_or_not
def test_a_commit_that_only_takes_something_out_has_not_landed_either(world, killed):
    [pull] = world.stack({"Part": {"a": "1\n", "secret": "1\n"}})
    assert MORE in land_while(world, pull, lambda: world.amend(pull, {"secret": None}), killed) and stays_open(pull)


def test_a_push_that_raced_the_queue_keeps_its_pull_request_open(world):
    world.settings("queue: {always: true}")
    pull = world.pull()
    world.say(pull, MERGE)
    [candidate] = [sha for ref, sha in world.repo.refs.items() if "mergebot/queue/" in ref]
    world.sandbox.before("^push", lambda: world.amend(pull, ci=RUNNING))
    world.ci(candidate), world.settle()
    assert world.landed() == [pull] and stays_open(pull) and names(world.said(pull), pull.head)


@pytest.mark.parametrize(
    ("landed", "whole"),
    [
        ({"a": "1\n"}, False),
        ({"a": "1\n", "BUILD": "x\n"}, False),
        ({"a": "edited\n"}, False),
        ({"a": "1\n", "b": "1\n", "BUILD": "x\n"}, True),
        ({"a": "edited\n", "b": "1\n"}, True),
    ],
)
def test_another_systems_landing_closes_only_what_it_holds(world, landed, whole):
    pull = world.pull(files={"a": "1\n"})
    world.amend(pull, {"b": "1\n"})
    world.commit(landed, f"Import\n\nPull Request resolved: {pull.url}")
    said = world.settle()
    assert (stays_open(pull), names(said, pull.head)) == (not whole, not whole)


@killed_or_not
@pytest.mark.parametrize("what", ["base", "objection", "dismissal"])
def test_a_late_base_or_review_is_reported_with_a_revert_line_that_works(world, what, killed):
    world.settings("landing: {method: push}")
    world.branch("next")
    pull = world.pull(files={"a": "1\n"})
    change, words = {
        "base": (lambda: world.retarget(pull, "next"), "its base became `next`"),
        "objection": (lambda: world.review(pull, "CHANGES_REQUESTED", "carol"), "`carol` requested changes"),
        "dismissal": (lambda: world.dismiss(pull.reviews[0]), "the approval by `bob` was dismissed"),
    }[what]
    said = land_while(world, pull, change, killed)
    assert said.count(words) == 1 and world.landed() == [pull]
    world.say(pull, said.partition("comment `")[2].partition("`")[0])
    assert "a" not in world.files()


@killed_or_not
@pytest.mark.parametrize("is_trunk", [False, True])
def test_a_squash_onto_another_base_is_not_passed_off_as_a_landing(world, is_trunk, killed):
    if is_trunk:
        world.settings("branches: next")
    world.branch("next")
    pull = world.pull()
    said = land_while(world, pull, lambda: world.retarget(pull, "next"), killed, SQUASH)
    assert not world.landed() and "base became `next`" in said and "Nothing has landed" not in said
    if is_trunk:
        assert "@mergebot revert" in said
    else:
        assert f"git revert {world.sha('next')}" in said and "Landed" not in said and "Merged" not in pull.label_names


@killed_or_not
def test_an_undisturbed_landing_reports_nothing(world, killed):
    pull = world.pull()
    world.review(pull, "CHANGES_REQUESTED", "dave")
    world.clock.advance(120)
    assert "**" not in land_while(world, pull, lambda: world.approve(pull, "carol"), killed, SQUASH)


@pytest.mark.parametrize("writes", [None, 1, 2])
def test_a_push_just_before_the_close_reopens_its_pull_request(world, writes):
    low, top = world.stack({"Low": {"a": "1\n"}, "Top": {"b": "1\n"}})
    world.sandbox.before("^mutation.*closePullRequest", lambda: world.amend(low, {"a": "2\n"}))
    world.comment(top, MERGE), world.sweep()
    assert low.state == "CLOSED" and "Merged" in low.label_names
    if writes:
        world.die_after(writes)
    world.sweep(), world.sweep()
    said = world.said(low)
    assert stays_open(low) and names(said, low.head) and said.count(MORE) == said.count("Landed as") == 1
    assert top.state == "CLOSED" and "Merged" in top.label_names and MORE not in world.said(top)
    world.close(low), world.label(low, "Merged")
    assert not world.sweep() and low.state == "CLOSED" and "Merged" in low.label_names
