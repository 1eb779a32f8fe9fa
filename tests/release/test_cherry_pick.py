import pytest

from mergebot.flows.release import versions
from tests.history import one_run_per_command  # noqa: F401

MERGE = "@mergebot merge"
PICK = "@mergebot cherry-pick --onto release/0.4 -c regression"


def picks(world):
    return [pull for pull in world.repo.pulls if pull.base_ref == "release/0.4"]


def test_one_pull_request_is_opened_however_often_it_is_asked_or_killed(world):
    world.commit({"version": "0.4\n"}, branch="release/0.4")
    pull = world.pull("Fix it", {"a": "fixed\n"}, fork=True)
    titles = ["[v.0.4.0] Release Tracker", "[v0.40.0] Release Tracker", "[v10.4] Release Tracker"]
    tracker, *others = (world.issue(title, labels=["release tracker"]) for title in titles)
    world.say(pull, MERGE)
    world.comment(pull, f"{PICK} --fixes https://example.com/bug", by="carol")
    for _ in range(6):
        world.die_after(1), world.sweep()
        assert world.died

    [pick] = picks(world)
    assert f"I opened #{pick.number}" in world.said(pull)
    assert f"#{pick.number} already takes" in world.say(pull, PICK, by="bob") and picks(world) == [pick]
    commit = world.objects.commit(pick.head)
    assert world.files(pick) == world.files("release/0.4") | {"a": "fixed\n"}
    assert commit.author.email == "dave@example.com" and f"(cherry picked from commit {world.sha()})" in commit.message
    assert "Pull Request resolved" not in commit.message and "@dave counts as its author" in world.said(pick)
    assert pick.label_names == {"release notes: core"} and "https://example.com/bug" in pick.body
    assert world.said(tracker).count(f"#{pick.number} takes") == 1 and not any(map(world.said, others))

    world.close(pick)
    world.say(pull, PICK)
    assert [each.state for each in picks(world)] == ["CLOSED", "OPEN"]


def test_a_stack_is_taken_in_order_without_what_the_branch_has(world):
    world.branch("release/0.4")
    first, second, third = world.stack({f"Step {n}": {"a": f"{n}\n"} for n in (1, 2, 3)})
    world.comment(third, MERGE)

    reply = world.say(third, PICK, by="carol")  # in the run that lands it
    assert "@carol" in reply and "conflicts with `release/0.4` in `a`" in reply and "--stack" in reply
    assert not picks(world) and not any("mergebot/" in ref for ref in world.repo.refs)

    world.say(second, f"{PICK} --stack")
    commits = world.objects.between(world.sha("release/0.4"), picks(world)[0].head)
    assert [commit.title for commit in commits] == ["Step 1 (#1)", "Step 2 (#2)"]
    world.press_merge(picks(world)[0])
    assert "already has the change of #1" in world.say(first, PICK)
    world.say(third, f"{PICK} --stack")
    [commit] = world.objects.between(world.sha("release/0.4"), picks(world)[1].head)
    assert commit.title == "Step 3 (#3)" and world.files(picks(world)[1])["a"] == "3\n"


def test_a_merge_commit_that_the_branch_reverted_keeps_its_authors(world):
    pull = world.pull(files={"a": "1\n"})
    world.amend(pull, {"a": "2\n"}, by="carol", message=f"Claim\n\n(cherry picked from commit {world.sha()})")
    world.press_merge(pull, "merge")
    world.commit({"a": None}, f"Revert\n\nThis reverts commit {world.sha()}.", branch="release/0.4")
    assert world.cli("cherry-pick", pull, "--onto", "release/0.4", "-c", "docs").code == 0
    assert "No open issue labelled `release tracker` has `0.4`" in world.sweep()
    commit = world.objects.commit(picks(world)[0].head)
    assert commit.author.email == "alice@example.com" and "Co-authored-by: Carol <carol@example.com>" in commit.message
    assert world.files(picks(world)[0]) == world.files() and commit.message.count("cherry picked") == 1


def test_what_cannot_be_picked_is_refused(world):
    pull = world.pull()
    assert "There is no branch `release/0.4`" in world.say(pull, PICK)
    world.branch("release/0.4")
    assert "no commit that lands" in world.say(pull, PICK)
    world.press_merge(pull)
    assert "is for a writer" in world.say(pull, PICK, by="tess")
    world.commit(message=f"Revert\n\nThis reverts commit {world.sha()}.")
    assert "has been reverted" in world.say(pull, PICK) and not picks(world)


@pytest.mark.parametrize("branch", ["release/2.5", "v2.5.x", "2-5-stable", "REL_2_5", "py3/r2.5", "release-2.5.0"])
@pytest.mark.parametrize("title", ["[v.2.5.0] Tracker", "V2.5", "Release 2.5.x", "2.5.0rc1", "Q3: v2_5", "Ship 2.5."])
def test_the_tracker_is_found_however_the_version_is_spelled(branch, title):
    others = dict(enumerate(["v2.50", "v.12.5", "1.2.5", "2.4.5", "25", "2"], start=2))
    assert versions.tracker_for(versions.of_branch(branch), {1: title} | others) == 1


def test_the_newest_tracker_that_leads_with_the_version_is_taken():
    assert versions.tracker_for("2.5", {1: "[v2.5.0]", 2: "[v2.5.1]", 3: "[v2.6.0] after 2.5"}) == 2
