"""What trunk's history shows as landed and as reverted, and the lines that the bot writes there."""

import json
from pathlib import Path

import pytest

from mergebot.core import message
from mergebot.sandbox import failing
from tests.history import merge_trunk_in, one_run_per_command, rebase_and_merge  # noqa: F401

MERGE, REBASE = "@mergebot merge", "@mergebot rebase"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'
PARTS = {"Low": {"a": "1\n"}, "Top": {"b": "1\n"}}


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Undo", "This reverts commit {short}."),
        ("Undo", "Reverts acme/widgets#1"),
        ('Revert "Low (#1)"', ""),
        ("Remove a", ""),
    ],
)
def test_a_lower_one_that_was_undone_with_the_button_is_not_skipped(world, title, body):
    low, top = world.chain(PARTS)
    sha = world.press_merge(low)
    world.press_merge(world.pull(title, {"a": None}, body=body.format(short=sha[:7])))
    assert "#1: It was reverted" in world.say(top, MERGE) and "b" not in world.files()


@pytest.mark.parametrize("button", ["merge", "rebase"])
def test_a_revert_of_one_of_the_lower_ones_commits_holds_the_merge(world, button):
    low, top = world.chain(PARTS)
    first = low.head
    world.amend(low)
    if button == "merge":
        world.press_merge(low, "merge")
    else:
        rebase_and_merge(world, low)
        first = world.log()[1].sha
    world.commit({"a": None}, f"Undo\n\nThis reverts commit {first}.")
    assert "says that it reverts" in world.say(top, MERGE)


def test_a_description_cannot_make_a_revert_take_more_along(world):
    low, other = world.pull(), world.pull(files={"other": "1\n"})
    world.edit(other, f"Pull Request resolved: {other.url}\nghstack dependencies: #1\nThis reverts commit {'a' * 64}.")
    world.press_merge(low)
    assert world.cli("explain", other).code == 0
    world.press_merge(other)
    assert "## Reverted" in world.say(low, REVERT) and "other" in world.files()


def test_a_revert_that_was_reverted_does_not_count(world):
    low, top = world.chain(PARTS)
    world.press_merge(low)
    world.press_merge(world.pull("Undo", {"a": None}, body="Reverts acme/widgets#1"), "merge")
    world.press_merge(world.pull("Redo", {"a": "1\n"}, body="Reverts acme/widgets#3"))
    assert "Landed" in world.say(top, MERGE)


def test_a_stack_may_undo_its_own_first_step(world):
    _, middle, top = world.stack({"Add": {"a": "1\n"}, "Remove": {"a": None}, "Top": {"b": "1\n"}})
    world.say(middle, MERGE)
    assert "Landed" in world.say(top, MERGE)


@pytest.mark.parametrize("how", ["resolved", "with more"])
def test_a_revert_that_lands_through_the_bot_counts_though_it_is_not_exact(world, how):
    low, top = world.chain(PARTS)
    sha = world.press_merge(low)
    if how == "resolved":
        world.commit({"a": "1\nlater\n"})
    undo = world.pull(f"Undo\n\nThis reverts commit {sha[:9]}.", {"a": "later\n" if how == "resolved" else None})
    world.edit(undo, title="Undo"), world.amend(undo)
    world.say(undo, MERGE)
    assert f"\nThis reverts commit {sha}.\n" in world.log()[0].message
    assert "#1: It was reverted" in world.say(top, MERGE)


@pytest.mark.parametrize("by", ["the bot", "the button"])
def test_a_claim_that_cannot_be_verified_holds_the_merge_and_blocks_no_revert(world, by):
    low, top = world.chain(PARTS | {"Low": {"a": "1\n", "c": "1\n"}})
    sha = world.press_merge(low)
    partial = world.pull("Undo", {"c": None}, body=f"This reverts commit {sha}.")
    world.say(partial, MERGE) if by == "the bot" else world.press_merge(partial)
    assert "says that it reverts. I cannot verify that" in world.say(top, MERGE)
    assert "## Reverted" in world.say(low, REVERT) and "a" not in world.files()


@pytest.mark.parametrize("method", ["squash", "merge"])
def test_a_description_that_the_button_copies_lands_no_other_pull_request(world, method):
    victim = world.pull()
    world.press_merge(world.pull(body=f"Pull Request resolved: {victim.url}"), method)
    world.sweep()
    assert "Merged" not in victim.label_names


@pytest.mark.parametrize("kind", ["stack", "chain"])
def test_a_lower_one_that_grew_after_its_landing_is_not_skipped(world, kind):
    low, top = getattr(world, kind)(PARTS)
    world.say(low, MERGE)
    world.reopen(low), world.amend(low, {"c": "1\n"})
    assert "its change is now another" in world.say(top, MERGE) and world.landed() == [low]


def test_a_stack_on_work_that_the_landed_one_never_showed_is_refused(world):
    low, top = world.stack(PARTS)
    world.say(low, MERGE)
    world.amend(low, {"c": "1\n"}, ci=None), world.ci(top)  # GitHub shows no push on a closed pull request
    assert "its change is now another" in world.say(top, MERGE)


def test_a_change_that_merged_its_own_landing_does_not_land_by_half(world):
    world.settings("landing: {method: push}")
    pull = world.pull(files={"a": "1\n"})
    world.say(pull, MERGE)
    merge_trunk_in(world, pull)
    world.say(pull, REVERT)
    world.amend(pull, {"fix": "1\n"}), world.approve(pull)
    assert "merged its own landing" in world.say(pull, MERGE) and "fix" not in world.files()


def test_a_change_whose_commits_another_merged_does_not_land_again_by_half(world):
    low, top = world.chain(PARTS)
    first = low.head
    world.amend(low, {"more": "1\n"}), world.say(low, MERGE)
    world.retarget(top, "main"), world.press_merge(top, "merge")
    world.say(low, REVERT), world.approve(low), world.ci(low)
    assert f"no longer shows `{first[:7]} Low`" in world.say(low, MERGE) and "more" not in world.files()


@pytest.mark.parametrize("how", ["rebased", "button", "relanded"])
def test_revert_finds_a_dependant_however_it_landed(world, how):
    low, top = (world.stack if how == "rebased" else world.chain)(PARTS)
    world.say(low, MERGE)
    if how == "rebased":
        world.say(top, REBASE), world.ci(top), world.say(top, MERGE)
        assert "ghstack dependencies: #1\n" in world.log()[0].message
    else:
        world.retarget(top, "main"), world.press_merge(top)
    if how == "relanded":
        world.say(top, REVERT), world.press_merge(world.repo.pulls[-1])
    world.press_merge(world.pull(files={"other": "1\n"}))
    assert {"a", "b"} <= world.files().keys()

    world.say(low, REVERT)

    assert world.files().keys() & {"a", "b", "other"} == {"other"}
    assert how == "rebased" or world.repo.pulls[-1].base_ref == low.head_ref  # its reland goes back on the stack


def test_the_lines_that_the_first_release_wrote_still_count(world):
    low, middle, top = world.stack({name: {name: "1\n"} for name in "abc"})
    samples = json.loads((Path(__file__).parents[1] / "data" / "commits-950fd02.json").read_text())
    for sample, files in zip(samples, [{"a": "1\n"}, {"b": "1\n"}, {"c": "1\n"}, {"c": None}], strict=True):
        text = sample["message"].replace("https://github.com", world.hub.url)
        world.commit(files, text.replace(samples[2]["sha"], world.sha()))
    assert "already been reverted" in world.say(top, REVERT)
    world.say(low, REVERT)
    assert not world.files().keys() & {"a", "b"} and "Reverted" in middle.label_names


def test_a_commit_names_the_jobs_that_it_landed_past(world):
    world.commit(ci={"old": failing("test_old")})
    odd = 'a "job" [skip ci] fixes #1'
    pull = world.pull(ci={"old": failing("test_old"), odd: failing()} | {f"new {n:02}": failing() for n in range(11)})
    world.say(pull, f"{MERGE} -i")
    lines = world.log()[0].message.splitlines()
    waived = ", ".join(f'"CI / new {n:02}"' for n in range(9))
    assert 'Excused jobs: "CI / old"' in lines
    assert f"""Waived jobs: "CI / a 'job' fixes # 1", {waived} and 2 more""" in lines


def test_a_candidates_message_outlasts_its_verdicts_but_takes_no_other_words():
    alice = "https://github.com/alice"
    plain = "Title (#1)\n\nPull Request resolved: https://github.com/acme/widgets/pull/1\n"
    excused = f"{plain}{message.jobs_line(message.EXCUSED, ['x' * 300, *'abcdefghijk[#1'])}\n"
    waived = f"{plain}{message.waiver_line(alice, 1)}\n{message.jobs_line(message.WAIVED, ['a'])}\n"
    assert message.still_true(excused, plain) and message.still_true(plain, excused)
    assert message.still_true(waived, excused, alice) and not message.still_true(waived, excused)
    for forged in ('"[skip ci]"', '"fixes #2"', '"a" and so on', '"a"\nExcused jobs: "b"'):
        assert not message.still_true(f"{plain}Excused jobs: {forged}\n", plain)
