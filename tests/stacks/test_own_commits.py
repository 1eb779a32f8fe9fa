"""A change holds only its own commits, and lands only on its own trunk."""

import pytest

from mergebot.git import process
from mergebot.sandbox import ghstack, pulls
from tests.history import merge_trunk_in, one_run_per_command, shown  # noqa: F401

MERGE, REBASE = "@mergebot merge", "@mergebot rebase"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'
LINES = "".join(f"{number}\n" for number in range(20))


def merge_again(world, pull):
    world.ci(pull)
    return world.say(pull, MERGE)


@pytest.mark.parametrize("method", ["push", "auto"])
def test_trunk_as_the_new_base_keeps_its_deletion_its_author_and_its_approval(world, method):
    world.settings(f"landing: {{method: {method}}}")
    low = world.pull(files={"a": "1\n", "shim": "for now\n"}, author="carol")
    top = world.pull(files={"b": "1\n", "shim": None}, base=low)
    world.press_merge(low), world.retarget(top, "main")
    world.amend(top, {"c": "1\n"})

    merge_again(world, top)

    commit = world.log()[0]
    assert {"a", "b", "c"} <= world.files().keys() and "shim" not in world.files()
    assert commit.author.name == "Alice" and "Carol" not in commit.message
    assert "ghstack dependencies: #1\n" in commit.message


def test_a_trunk_commit_that_it_merged_does_not_return_after_its_revert(world):
    low, top = world.chain(2)
    bad = world.commit({"bad": "1\n"})
    merge_trunk_in(world, top, {"fix": "made in the merge\n"})
    world.commit({"bad": None}, f"Undo\n\nThis reverts commit {bad}.")
    merge_again(world, top)
    assert world.landed() == [low, top] and "bad" not in world.files() and "fix" in world.files()


def test_a_merge_of_trunk_that_silently_undid_its_deletion_is_named(world):
    world.settings("landing: {method: push}")
    low, top = world.chain({"Low": {"a": "1\n", "shim": "for now\n"}, "Top": {"b": "1\n", "shim": None}})
    world.press_merge(low), world.retarget(top, "main")
    merge = merge_trunk_in(world, top)
    assert f"`{merge[:7]} Merge main` cost it its edit to `shim`" in merge_again(world, top)
    world.amend(top, {"shim": None})
    assert "Landed" in merge_again(world, top) and "shim" not in world.files()


def test_its_deletion_is_not_lost_to_a_merged_revert_of_the_lower_one(world):
    low, top = world.chain({"Low": {"a": "1\n", "shim": "for now\n"}, "Top": {"b": "1\n", "shim": None}})
    world.say(low, MERGE), merge_trunk_in(world, top)
    world.say(low, REVERT), merge_trunk_in(world, top)
    world.approve(low), world.ci(low)
    assert "cost it its edit to `shim`" in merge_again(world, top) and "shim" not in world.files()


def test_its_deletion_is_not_lost_to_a_merged_revert_and_reland(world):
    low = world.pull(files={"a": "1\n", "shim": "for now\n"})
    top = world.pull(files={"b": "1\n"}, base=low)
    world.press_merge(low, "merge"), world.retarget(top, "main"), world.amend(top, {"shim": None})
    world.say(low, REVERT), merge_trunk_in(world, top)
    world.press_merge(world.repo.pulls[-1]), merge_trunk_in(world, top)
    assert "cost it its edit to `shim`" in merge_again(world, top)


@pytest.mark.parametrize("has_landed", [True, False])
def test_a_conflict_between_trunk_and_the_lower_one_is_separated_only_after_its_landing(world, has_landed):
    low, top = world.chain({"Low": {"a": "low\n"}, "Top": {"b": "1\n"}})
    if has_landed:
        world.press_merge(low)
    world.commit({"a": "trunk\n"})
    merge = merge_trunk_in(world, top, {"a": "trunk\n"})
    reply = merge_again(world, top)
    assert world.files()["a"] == "trunk\n" and ("b" in world.files()) == has_landed
    assert has_landed or merge[:7] in reply


def test_what_was_amended_out_below_stays_out(world):
    low, top = world.chain({"Low": {"a": "1\n", "debug": "1\n"}, "Top": {"b": "1\n"}})
    world.amend(low, {"debug": None}, force=True)
    world.say(top, MERGE)
    assert world.landed() == [low, top] and "debug" not in world.files()


def test_a_commit_dropped_below_lands_only_once_a_reviewer_has_seen_it_above(world):
    low = world.pull(files={"a": "1\n"})
    shorter = low.head
    world.amend(low, {"helper": "1\n"}, message="Add the helper")
    dropped, top = low.head, world.pull(files={"b": "1\n"}, base=low)
    world.branch(low.head_ref, shorter)

    assert f"`{dropped[:7]} Add the helper`" in world.say(top, f"{MERGE} -r")
    assert dropped[:7] in world.say(top, REBASE) and shown(world, top) == ["b", "helper"]
    assert "a new base altered the change" in merge_again(world, top) and not world.landed()
    world.approve(top)
    assert "Landed" in world.say(top, MERGE) and "helper" in world.files()


@pytest.mark.parametrize("fate", ["rejected", "reverted"])
def test_a_lower_one_that_trunk_lacks_does_not_come_in_with_the_upper(world, fate):
    low, top = world.chain({"Low": {"a": "1\n"}, "Top": {"b": "1\n"}})
    if fate == "reverted":
        world.commit({"a": None}, f"Undo\n\nThis reverts commit {world.press_merge(low)}.")
    else:
        world.close(low)
    world.retarget(top, "main")
    assert f"`{low.head[:7]} Low`" in merge_again(world, top)
    world.commit(), world.rebase(top)  # a plain `git rebase` copies the lower one's commit too
    assert "a new base altered the change" in world.say(top, MERGE) and "a" not in world.files()


def test_a_base_that_adds_commits_to_the_change_ends_a_writers_approval(world):
    world.commit({"unreleased": "1\n"}, branch="develop")
    world.branch("same")
    altered, unaltered = world.pull(base="develop"), world.pull(base="same")
    world.retarget(altered, "main"), world.retarget(unaltered, "main")
    assert "a new base altered the change" in merge_again(world, altered)
    assert "Landed" in merge_again(world, unaltered)


@pytest.mark.parametrize("release", ["merged before", "opened after"])
def test_a_long_lived_branch_is_no_stack_with_its_release_pull_request(world, release):
    world.commit(branch="develop")
    if release == "merged before":
        world.press_merge(world.pull(branch="develop"), "merge")
    pull = world.pull(base="develop")
    if release == "opened after":
        world.pull(branch="develop")
    assert "Its base `develop` is no trunk" in world.say(pull, MERGE) and not world.landed()


def test_a_ghstack_stack_made_on_another_branch_names_it(world):
    [fix] = world.stack(1)
    world.branch("release/1")
    landing = world.commit(world.files(fix), f"Fix\n\nPull Request resolved: {fix.url}")
    pick = world.commit(world.files(fix), world.objects.commit(landing).message, branch="release/1")
    world.commit(branch="release/1")
    world.repo.default_branch = "release/1"
    [pull] = ghstack.submit(world.repo, fix.author, pick, [("Bump", "", {"version": "1.1\n"})], False)
    world.repo.default_branch = "main"
    assert "The stack was made on `release/1`" in world.say(pull, MERGE) and world.sha() == landing


def test_results_from_before_a_revert_below_are_stale_after_a_rebase_too(world):
    low, top = world.stack(2)
    world.say(low, MERGE), world.say(top, REBASE), world.ci(top)
    world.say(low, REVERT)
    assert "revert" in world.say(top, MERGE) and world.landed() == [low]


def test_the_bots_own_cherry_pick_lands_on_its_target(world):
    world.branch("release/1")
    pull = world.pull(files={"fix": "1\n"})
    world.press_merge(pull)
    world.say(pull, "@mergebot cherry-pick --onto release/1 -c regression")
    pick = world.repo.pulls[-1]
    world.approve(pick)
    assert "Landed" in merge_again(world, pick) and "fix" in world.files("release/1")


def test_history_that_a_squash_would_lose_is_refused(world):
    world.settings("branches: [stable]")
    assert "`stable` is itself a trunk" in world.say(world.pull(branch="stable"), MERGE)

    pull, objects = world.pull(), world.objects
    who = pull.author.signature(world.clock.now())
    root = objects.write_commit(objects.edit(None, {"lib.c": "1\n"}), [], "Start the library", who)
    tree = objects.edit(objects.commit(pull.head).tree, {"vendor/lib.c": "1\n"})
    pulls.move(world.repo, pull.author, {pull.head_ref: objects.write_commit(tree, [pull.head, root], "Add it", who)})
    assert "`git subtree`" in merge_again(world, pull) and not world.landed()


@pytest.mark.parametrize(
    ("file", "rule", "lands"),
    [(".gitattributes", "\ufeff*.lock -merge\r\n", False), ("app/.gitattributes", "/x.lock binary\n", False),
     (".gitattributes", "/x.lock -merge\n", True)],
)  # fmt: skip
def test_a_file_that_trunk_says_not_to_merge_is_a_conflict(world, file, rule, lands):
    world.commit({"app/x.lock": LINES})
    pull = world.pull(files={"app/x.lock": f"first\n{LINES}"})
    world.commit({"app/x.lock": f"{LINES}last\n", file: rule})
    assert ("Landed" if lands else "conflicts with `main` in `app/x.lock`") in world.say(pull, MERGE)


@pytest.mark.parametrize("method", ["push", "auto"])
def test_a_union_merge_keeps_both_lines(world, method):
    world.commit({"NEWS": "old\n", ".gitattributes": "NEWS merge=union\n"})
    world.settings(f"landing: {{method: {method}}}")
    pull = world.pull(files={"NEWS": "old\nmine\n"})
    world.commit({"NEWS": "old\ntheirs\n"})
    world.say(pull, MERGE)
    assert world.files()["NEWS"] == "old\ntheirs\nmine\n"


def test_no_merge_driver_runs_though_the_machine_defines_it(world, tmp_path, monkeypatch):
    monkeypatch.setitem(process._CONFIG, "merge.mine.driver", f"touch {tmp_path}/ran")
    world.commit({"a": LINES, ".gitattributes": "a merge=mine\n"})
    [first] = world.stack({"One": {"a": f"first\n{LINES}"}})
    world.commit({"a": f"{LINES}last\n"})
    world.say(first, MERGE)
    assert world.files()["a"] == f"first\n{LINES}last\n" and not (tmp_path / "ran").exists()
