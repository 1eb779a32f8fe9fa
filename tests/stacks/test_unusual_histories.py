"""Histories that the random model does not make: reused branches, moved folders, forks and forged descriptions."""

import pytest

from mergebot.core.config import merge_rules
from mergebot.sandbox import issues, pulls
from tests.history import merge_trunk_in, one_run_per_command, rebase_and_merge, shown  # noqa: F401

MERGE, REBASE = "@mergebot merge", "@mergebot rebase"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'
LINES = "".join(f"{number}\n" for number in range(20))


def merge_again(world, pull):
    world.ci(pull)
    return world.say(pull, MERGE)


def press_delete_branch(world, merged):
    """GitHub first gives the pull requests on a merged one's branch the base that it had."""
    for pull in world.repo.pulls:
        if pull.base_ref == merged.head_ref:
            names = {"oldBase": pull.base_ref, "newBase": merged.base_ref}
            issues.record(pull, merged.author, "AutomaticBaseChangeSucceededEvent", **names)
            pull.base_ref, pull.base = merged.base_ref, world.sha(merged.base_ref)
    world.delete_branch(merged.head_ref)


def test_a_new_pull_request_from_a_landed_ones_branch_does_not_join_the_stack(world):
    low, middle, top = world.chain(3)
    world.say(middle, MERGE)
    world.delete_branch(low.head_ref)
    world.pull(files={"unrelated": "1\n"}, branch=low.head_ref)
    world.say(top, MERGE)
    assert world.landed() == [low, middle, top] and "unrelated" not in world.files()


def test_a_chain_for_a_long_lived_branch_stays_off_trunk_after_a_release(world):
    world.commit(branch="develop")
    low = world.pull(base="develop")
    top = world.pull(files={"next": "1\n"}, base=low)
    world.press_merge(low)
    release = pulls.open_pull(world.repo, low.author, "Release", "", world.repo, "develop", "main", False)
    world.press_merge(release, "merge")
    assert "`develop` is no trunk" in world.say(top, MERGE) and "next" not in world.files()


@pytest.mark.parametrize("kind", ["chain", "stack"])
def test_a_lower_one_that_took_a_part_back_after_its_landing_is_not_skipped(world, kind):
    low, top = getattr(world, kind)({"Low": {"a": "1\n", "debug": "1\n"}, "Top": {"b": "1\n"}})
    world.say(low, MERGE), world.reopen(low)
    world.amend(low, {"debug": None})
    assert "its change is now another" in merge_again(world, top) and "b" not in world.files()


def test_a_commit_pushed_to_a_landed_ones_branch_needs_an_approval(world):
    low, top = world.chain(2)
    world.press_merge(low)
    world.commit({"unreviewed": "1\n"}, branch=low.head_ref)
    objects = world.objects
    late = world.sha(low.head_ref)
    old = objects.commit(top.head)
    new = objects.write_commit(objects.apply(old.parents[0], old.sha, late), [late], old.message, old.author)
    pulls.move(world.repo, top.author, {top.head_ref: new})
    world.approve(top)
    assert "unreviewed" not in shown(world, top)
    world.retarget(top, "main")
    assert "a new base altered the change" in merge_again(world, top) and "unreviewed" not in world.files()


def test_a_title_cannot_make_the_button_land_another_pull_request(world):
    victim = world.pull(files={"a": "1\n"})
    body = f"Pull Request resolved: {victim.url}"
    forger = world.pull(f"Merge pull request #{victim.number} from acme/x", body=body)
    pulls.merge(forger, forger.author, "squash", f"{forger.title} (#{forger.number})", body)
    world.say(victim, MERGE)
    assert "a" in world.files()


@pytest.mark.parametrize("was_there", [True, False])
def test_an_edit_elsewhere_in_a_file_does_not_bear_out_a_claimed_revert(world, was_there):
    world.commit({"a": LINES} if was_there else None)
    landing = world.press_merge(world.pull(files={"a": f"feature\n{LINES}"}))
    world.commit({"a": f"feature, mended\n{LINES}"})
    forger = world.pull(files={"a": f"feature, mended\n{LINES}last\n"}, body=f"This reverts commit {landing}.")
    world.say(forger, MERGE)
    assert f"Claims to revert: {landing}" in world.log()[0].message


def test_a_rebase_onto_an_older_stable_branch_keeps_an_edit_to_newer_work(world):
    world.settings("stable_branch: stable")
    world.branch("stable")
    world.commit({"obsolete": "1\n"}, ci=None)
    pull = world.pull(files={"obsolete": None, "b": "2\n"})
    world.say(pull, REBASE)
    assert shown(world, pull) == ["b", "obsolete"]


def test_a_conflict_that_is_in_no_file_lands_nothing(world):
    world.commit({"old/a": LINES, "old/b": LINES.replace("\n", "b\n")})
    [pull] = world.stack({"Add": {"old/c": "1\n"}})
    world.commit({"old/a": None, "old/b": None, "one/a": LINES, "two/b": LINES.replace("\n", "b\n")})
    assert "conflicts with `main` in `old`" in world.say(pull, MERGE) and not world.landed()


@pytest.mark.parametrize("who", ["a later commit", "an amend", "trunk"])
def test_a_merge_that_resolved_a_conflict_with_the_landed_one_brings_nothing_back(world, who):
    world.commit({"a": LINES})
    low, top = world.chain({"Low": {"a": f"draft\n{LINES}debug\n", "logo": "\0draft"}, "Top": {"b": "1\n"}})
    final = {"a": f"final\n{LINES}", "logo": "\0final"}
    if who != "trunk":
        world.amend(low, final, force=who == "an amend")
    world.press_merge(low), press_delete_branch(world, low)
    if who == "trunk":
        world.commit(final)
    merge_trunk_in(world, top, final | {"a": f"final\n{LINES}debug\n"})  # git keeps the last line unasked
    assert "Landed" in merge_again(world, top)
    assert final.items() <= world.files().items()


@pytest.mark.parametrize(("button", "fork"), [("squash", True), ("merge", False), ("rebase", False)])
def test_a_rename_and_a_binary_edit_outlast_a_button_a_revert_and_a_reland(world, button, fork):
    low = world.pull(files={"a": LINES, "logo": "\0one"})
    world.amend(low, {"shim": "1\n"})
    top = world.pull(files={"a": None, "moved": LINES, "logo": "\0two", "shim": None}, base=low, fork=fork)
    world.commit()
    rebase_and_merge(world, low) if button == "rebase" else world.press_merge(low, button)
    press_delete_branch(world, low)
    world.approve(top), merge_again(world, top)
    landed = world.files()
    assert not {"a", "shim"} & landed.keys() and landed["logo"] == "\0two"

    world.say(low, REVERT)
    assert not {"a", "moved", "logo", "shim"} & world.files().keys()
    for pull in sorted((pull for pull in world.repo.pulls if pull.state == "OPEN"), key=lambda pull: pull is top):
        world.approve(pull), merge_again(world, pull)
    assert world.files() == landed


def test_the_bots_cherry_pick_names_its_source_when_it_lands(world):
    world.branch("release/1")
    pull = world.pull()
    source = world.press_merge(pull)
    world.say(pull, "@mergebot cherry-pick --onto release/1 -c regression")
    pick = world.repo.pulls[-1]
    world.approve(pick), merge_again(world, pick)
    assert f"\n(cherry picked from commit {source})\n" in world.objects.commit(world.sha("release/1")).message


def test_blank_lines_in_a_code_block_reach_trunk(world):
    block = "```\nimport os\n\n\ndef main(): ...\n```"
    world.say(world.pull(body=f"Before.\n\nSigned-off-by: Al <al@example.com>\n\n{block}"), MERGE)
    assert f"Before.\n\n{block}\n" in world.log()[0].message


def test_an_account_called_any_cannot_hold_a_merge(world):
    world.commit({merge_rules.PATH: "- {name: All, patterns: '*', approved_by: [any]}"})
    pull = world.pull()
    world.review(pull, "CHANGES_REQUESTED", "any")
    assert "Landed" in world.say(pull, MERGE)
