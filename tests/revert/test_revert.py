import itertools

import pytest

from mergebot.sandbox import failing
from tests.history import one_run_per_command, rebase_and_merge  # noqa: F401

MERGE = "@mergebot merge"
REVERT = '@mergebot revert -m "it broke the build" -c nosignal'


def is_reverted(pull):
    return "Reverted" in pull.label_names and "Merged" not in pull.label_names


def reverts(world):
    return [commit.title for commit in reversed(world.log()) if commit.title.startswith("Revert")]


def test_what_landed_on_top_goes_too_and_nothing_else(world):
    low, middle, top = world.stack(3)
    world.say(middle, MERGE)
    world.commit({"other.txt": "unrelated\n"})
    world.say(top, MERGE)

    with world.requests() as sent:
        reply = world.say(middle, REVERT, by="carol")

    assert reverts(world) == ['Revert "Part 3 (#3)"', 'Revert "Part 2 (#2)"']
    assert sum(request.kind == "push" for request in sent) == 1
    assert set(world.files()) == {*world.files(low), "other.txt"}
    assert all("Reason: it broke the build" in commit.message for commit in world.log()[:2])
    assert all(pull.state == "OPEN" and is_reverted(pull) for pull in (middle, top)) and low.state == "CLOSED"
    assert "#3" in reply and "it broke the build" in world.said(top)

    tip = world.sha()
    assert "already been reverted" in world.say(middle, REVERT, by="carol")
    world.run(world.last_event)
    assert world.sha() == tip and middle.state == "OPEN"


def test_a_deeper_stack_is_reverted_with_no_more_requests(world):
    costs = []
    for depth in (2, 2, 6):  # the first also creates the label
        pulls = world.stack(depth)
        world.say(pulls[-1], MERGE)
        with world.requests() as sent:
            world.say(pulls[0], REVERT)
        assert all(pull.state == "OPEN" and is_reverted(pull) for pull in pulls)
        costs.append(sum(request.is_api for request in sent))
    assert costs[2] <= costs[1]


def test_land_revert_reland_revert(world):
    [pull] = world.stack(1)
    before = world.files()
    for again in (True, False):
        world.say(pull, MERGE)
        assert world.files() != before and "Reverted" not in pull.label_names
        world.say(pull, REVERT)
        assert world.files() == before and pull.state == "OPEN" and is_reverted(pull)
        if again:
            assert "came before the revert" in world.say(pull, MERGE)
            world.approve(pull)


def test_a_stack_whose_branches_are_gone_gets_a_stack_of_relands(world):
    why = "As {} and {} say: `x @y`, a@example.com\n```\n@cache\n```"
    parts = {"Add": {"a": "1\n"}, "Extend": {"a": "1\n2\n"}}
    low, top = world.stack(parts, body=why.format("@acme/all", "@bob"))
    world.say(top, MERGE)
    for pull, part in itertools.product((low, top), ("head", "base", "orig")):
        world.delete_branch(pull.head_ref.replace("head", part))

    world.say(low, REVERT, by="carol")

    first, second = world.repo.pulls[2:]
    assert "a" not in world.files() and is_reverted(low) and is_reverted(top)
    assert f"#{first.number}" in world.said(low) and f"#{second.number}" in world.said(top)
    assert (first.base_ref, second.base_ref) == ("main", first.head_ref)
    assert why.format("`@acme/all`", "`@bob`") in first.body
    world.ci(first), world.ci(second), world.approve(first), world.approve(second, by="alice")
    assert "needs 1 approval" in world.say(second, MERGE)  # alice is still its author
    world.approve(second)
    world.say(second, MERGE)
    assert world.files()["a"] == "1\n2\n" and world.log()[0].author.email == "alice@example.com"


def test_a_reland_is_not_excused_by_its_own_earlier_landing(world):
    pull = world.pull()
    world.press_merge(pull)
    world.ci("main", failing("test_mine"))
    world.say(pull, REVERT)
    reland = world.repo.pulls[-1]
    world.ci(reland, failing("test_mine")), world.approve(reland)

    reply = world.say(reland, MERGE)

    assert "Merge failed" in reply and "test_mine" in reply and reland.state == "OPEN"


@pytest.mark.parametrize("how", ["squash", "merge", "rebase", "fast-forward"])
def test_every_commit_of_a_pull_request_merged_by_hand_is_reverted(world, how):
    pull = world.pull(files={"a": "1\n"})
    world.amend(pull, {"b": "2\n"}, by="carol")
    if how != "fast-forward":
        world.commit()
    before = world.files()
    if how == "rebase":
        rebase_and_merge(world, pull)
    elif how == "fast-forward":
        world.branch("main", pull.head)
    else:
        world.press_merge(pull, how)

    world.say(pull, REVERT)

    reland = world.repo.pulls[-1]
    assert world.files() == before and world.files(reland) == before | {"a": "1\n", "b": "2\n"}
    assert world.objects.commit(reland.head).author.email == "alice@example.com" and is_reverted(pull)


def test_one_that_came_in_under_another_does_not_take_that_along(world):
    low, top = world.chain(2)
    world.retarget(top, "main"), world.press_merge(top, "merge")
    low.state, low.merge_commit = "MERGED", world.sha()
    assert "cannot tell which commits" in world.say(low, REVERT) and not reverts(world)


def test_a_conflict_changes_nothing_and_names_what_is_in_the_way(world):
    low, top = world.stack({"Add": {"a": "1\n"}, "More": {"b": "1\n"}})
    world.say(top, MERGE)
    world.commit({"c": "1\n"}, "Innocent")
    tip = world.commit({"a": "2\n"}, "Build on it")

    reply = world.say(low, REVERT)

    assert "`a`" in reply and "Build on it" in reply and tip[:7] in reply and "Innocent" not in reply
    assert world.sha() == tip and top.state == "CLOSED" and "Merged" in top.label_names


def test_who_may_revert_and_under_which_rules(world):
    pull = world.pull(fork=True)
    assert "no commit that lands" in world.say(pull, REVERT)
    world.say(pull, MERGE)
    patterns = {
        "COMMIT_MESSAGE_PATTERN": {"operator": "contains", "pattern": "JIRA-", "negate": False},
        "COMMITTER_EMAIL_PATTERN": {"operator": "ends_with", "pattern": "@acme.test", "negate": False},
    }
    rules = world.protect(approvals=1, checks=["never"], other_rules=("CODE_SCANNING",), patterns=patterns)
    lock, ticket = world.protect(classic=True, other_rules=("LOCK_BRANCH",)), REVERT.replace("the build", "JIRA-1")
    assert "`lock_branch`" in world.say(pull, REVERT, by="ada")
    world.repo.protections.remove(lock)
    assert "message must match `contains: JIRA-`" in world.say(pull, REVERT, by="ada")
    assert "committer's email must match" in world.say(pull, ticket, by="ada")
    del rules.patterns["COMMITTER_EMAIL_PATTERN"]
    assert "write access" in world.say(pull, REVERT, by="dave")
    assert "maintain role" in world.say(pull, REVERT, by="carol") and not reverts(world)
    world.repo.rejected_branches = ["main"]
    assert "GH013" in world.say(pull, ticket, by="maya") and not is_reverted(pull)
    world.repo.rejected_branches = []
    world.branch("mergebot")  # so there can be no branch `mergebot/reland/...`
    assert "could not open a reland" in world.say(pull, ticket, by="maya")
    assert len(reverts(world)) == 1 and is_reverted(pull)


def test_a_command_deleted_during_a_rate_limit_does_not_act(world):
    pull = world.pull()
    world.press_merge(pull)
    command = world.comment(pull, REVERT)
    world.sandbox.before("GET .*/activity", lambda: world.delete(command) and None)
    world.sandbox.fail("GET .*/activity", 429, headers={"Retry-After": "30"})
    world.sweep()
    assert 30 in world.slept and not reverts(world)


def test_a_landing_after_the_command_is_not_reverted(world):
    pull = world.pull()
    world.comment(pull, REVERT)
    world.press_merge(pull)
    assert "landed after your command" in world.sweep() and not reverts(world)


def test_it_is_rebuilt_when_trunk_moves_and_its_reason_stays_text(world):
    world.repo.closing_keywords = True
    [pull], bug = world.stack(1), world.issue("A bug")
    world.say(pull, MERGE)
    reason = f"Pull Request resolved: {pull.url} never fixed #{bug.number} [skip ci]"
    world.sandbox.before("^push", lambda: world.commit({"late": "1\n"}) and None)
    world.say(pull, f'@mergebot revert -m "{reason}" -c weird')
    assert world.files() == world.files(world.first_commit) | {"late": "1\n"}
    assert world.landed() == [pull] and bug.state == pull.state == "OPEN" and "skip ci" not in world.log()[0].message


def test_a_kill_after_any_write_ends_the_same(world):
    """Each run gets one write further than the last, and dies."""
    low, top = world.chain(2)
    world.say(top, MERGE)
    world.delete_branch(top.head_ref)
    world.comment(low, REVERT)
    kills = 0
    while True:
        world.die_after(1 if kills < 2 else 2), world.sweep()  # the reopening that GitHub refuses is tried each time
        if not world.died:
            break
        kills += 1
        assert kills < 20

    [reland] = world.repo.pulls[2:]
    assert kills > 8 and len(reverts(world)) == 2 and low.state == "OPEN" and reland.base_ref == low.head_ref
    assert all(is_reverted(pull) and world.said(pull).count("## Reverted") == 1 for pull in (low, top))
    assert world.said(reland).count("counts as its author") == 1


@pytest.mark.parametrize("then", ["a sweep", "a repeat"])
def test_clean_up_is_finished_though_the_command_is_gone(world, then):
    low, top = world.stack(2)
    world.say(top, MERGE)
    command = world.comment(low, REVERT)
    world.die_after(1), world.sweep()
    assert len(reverts(world)) == 2 and low.state == "CLOSED"
    world.delete(command)

    world.sweep() if then == "a sweep" else world.say(low, REVERT)

    assert len(reverts(world)) == 2 and all(pull.state == "OPEN" and is_reverted(pull) for pull in (low, top))


def test_a_kill_between_the_label_and_the_comment_loses_neither_though_the_command_is_gone(world):
    [pull] = world.stack(1)
    world.say(pull, MERGE)
    command = world.comment(pull, REVERT)
    world.die_after(1), world.sweep(), world.delete(command)
    world.die_after(3), world.sweep()
    assert world.died and is_reverted(pull) != ("## Reverted" in world.said(pull))

    world.sweep()
    assert is_reverted(pull) and world.said(pull).count("## Reverted") == 1
    world.unlabel(pull, "Reverted"), world.sweep()
    assert not is_reverted(pull)


def test_a_revert_goes_to_the_trunk_that_it_landed_on(world):
    world.settings("branches: [release/*]")
    world.branch("release/1")
    low = world.pull(base="release/1")
    top = world.pull(base=low)
    world.say(top, MERGE)
    world.say(top, REVERT)
    assert world.files("release/1") == world.files(low) and not reverts(world)


def test_the_cli_posts_a_command_that_the_bot_accepts(world):
    pull = world.pull()
    world.press_merge(pull)
    wrong = world.cli("revert", pull, "-m", "it broke trunk", "-c", "nosgnal")
    assert wrong.code == 2 and "nosignal" in wrong.err and "Nothing was posted" in wrong.err
    assert world.cli("revert", pull, "-m", 'it broke "docs"', "-c", "weird").code == 0
    world.sweep()
    assert 'Reason: it broke "docs"' in world.log()[0].message


def test_a_landing_under_the_repositorys_former_name_can_be_reverted(world):
    [pull] = world.stack({"Part": {"a.txt": "a\n"}})
    world.hub.repos["acme/gadgets"] = world.repo
    world.commit({"a.txt": "a\n"}, f"Part\n\nPull Request resolved: {world.hub.url}/acme/gadgets/pull/1")
    world.close(pull)
    world.say(pull, '@mergebot revert -m "it broke trunk" -c nosignal')
    assert "a.txt" not in world.files() and pull.state == "OPEN"
