import pytest

from mergebot.sandbox import RUNNING, failing, pulls
from tests.history import merge_trunk_in, one_run_per_command, shown  # noqa: F401
from tests.stacks.test_ghstack_client import Checkout
from tests.stacks.test_ghstack_client import tls as https  # noqa: F401

MERGE, REBASE = "@mergebot merge", "@mergebot rebase"


def own(world, pull, base=None):
    return world.objects.between(world.sha(base), pull.head)


def forced(world):
    return [each.ref for each in world.repo.activity if each.kind == "force_push"]


def test_only_its_own_commits_are_replayed_with_their_authors(world):
    pull = world.pull("First", {"a": "1\n"})
    world.commit()
    merge_trunk_in(world, pull, {"fix": "made in the merge\n"})
    world.amend(pull, {"b": "1\n"}, message="Second", by="carol")
    world.commit()

    assert "Rebased #1 onto `main`" in world.say(pull, REBASE)

    commits = own(world, pull)
    assert commits[0].parents == (world.sha(),) and shown(world, pull) == ["a", "b", "fix"]
    assert [(each.title, each.author.name) for each in commits[:2]] == [("First", "Alice"), ("Second", "Carol")]
    head = pull.head
    assert "up to date" in world.say(pull, REBASE) and pull.head == head


@pytest.mark.parametrize("merges_its_landing", [False, True])
def test_a_reverted_pull_request_keeps_its_change(world, merges_its_landing):
    world.settings("landing: {method: push}\nstable_branch: stable")
    pull = world.pull(files={"a": "1\n"})
    world.say(pull, MERGE)
    world.branch("stable")  # it has the landing and will lack the revert
    if merges_its_landing:
        merge_trunk_in(world, pull)
    world.say(pull, '@mergebot revert -m "it broke trunk" -c nosignal')
    assert "does not have the revert" in world.say(pull, f"{REBASE} -b stable")
    world.say(pull, REBASE)
    assert [each.parents for each in own(world, pull)] == [(world.sha(),)] and shown(world, pull) == ["a"]


def test_nothing_is_pushed_for_a_conflict_or_an_empty_result(world):
    clashing, same = world.pull(files={"a": "mine\n"}), world.pull(files={"b": "1\n"})
    world.commit({"a": "theirs\n", "b": "1\n"})
    assert "conflicts with `main` in `a`" in world.say(clashing, REBASE)
    assert "leave it empty" in world.say(same, REBASE)
    assert not forced(world) and same.state == "OPEN"


def test_the_stable_branch_is_the_default_and_b_overrides_it(world):
    world.settings("stable_branch: stable")
    pull = world.pull()
    green, red = world.commit(), world.commit(ci=failing("test_x"))
    world.branch("stable", green)
    world.say(pull, REBASE)
    assert world.objects.commit(pull.head).parents == (green,)
    assert world.cli("rebase", pull, "-b", "main").code == 0 and "Rebased" in world.sweep()
    assert world.objects.commit(pull.head).parents == (red,)
    assert "There is no branch `mian`" in world.say(pull, f"{REBASE} -b mian")


def test_branches_that_are_not_the_bots_to_push(world):
    world.settings("branches: [release/*]")
    fork, ours = world.pull(fork=True), world.pull()
    trunk, guarded = world.pull(branch="release/1"), world.pull(branch="guarded")
    world.protect("guarded", approvals=1)
    world.commit(branch="feature")
    borrowed = pulls.open_pull(world.repo, world.hub.account("dave"), "Mine?", "", world.repo, "feature", "main", False)
    world.commit()

    assert f"git pull --rebase {world.repo.url}.git main" in world.say(fork, REBASE, by="dave")
    assert "the author or a writer" in world.say(ours, REBASE, by="dave")
    assert "did not push `feature`" in world.say(borrowed, REBASE, by="dave")
    assert all("never rewrite" in world.say(pull, REBASE) for pull in (trunk, guarded))
    assert not forced(world)


def test_a_newer_push_is_never_overwritten(world):
    pull = world.pull()
    world.commit()
    world.sandbox.before("^push", lambda: world.amend(pull, {"newer": "1\n"}))
    assert "kept their push" in world.say(pull, REBASE) and "newer" in world.files(pull)

    world.comment(pull, REBASE)
    world.amend(pull, by="formatter[bot]")
    assert "pushed to #1 after your command" in world.sweep() and not forced(world)


def test_a_chain_is_rebased_from_the_bottom_and_leaves_a_landed_base(world):
    first, second, third = world.chain({name: {name: "1\n"} for name in "abc"})
    world.amend(second, {"b": "2\n"})
    world.say(first, MERGE)
    world.commit()
    world.comment(second, REBASE)
    world.die_after(1), world.sweep()
    head = second.head
    world.commit()

    assert "its base is now `main`" in world.sweep()
    assert second.head == head and shown(world, second) == ["b"]
    world.say(third, REBASE)
    assert [shown(world, pull) for pull in (second, third)] == [["b"], ["c"]]
    assert len(own(world, third)) == 3 and world.files(third) == world.files() | {"b": "2\n", "c": "1\n"}


def test_a_commit_that_was_handed_up_the_chain_is_kept(world):
    low = world.pull(files={"a": "1\n"})
    shorter = low.head
    world.amend(low, {"b": "1\n"})
    top = world.pull(files={"c": "1\n"}, base=low)
    world.branch(low.head_ref, shorter), world.commit()
    assert "Rebased #1, #2" in world.say(top, REBASE) and shown(world, top) == ["b", "c"]


def test_merge_r_waits_for_checks_on_the_new_heads(world):
    first, *stack = world.stack({name: {name: "1\n"} for name in "zab"})
    world.say(first, f"{MERGE} -r")  # it is up to date, so it lands at once
    assert world.landed() == [first] and not forced(world)
    world.ci(stack[1], failing("test_old"))
    world.commit({"other": "1\n"})

    assert "Merge started" in world.say(stack[-1], f"{MERGE} -r")

    assert [shown(world, pull) for pull in stack] == [["a"], ["b"]] and "other" in world.files(stack[0])
    assert all(ref.endswith("/orig") for ref in forced(world))
    world.ci(stack[0]), world.ci(stack[1], RUNNING), world.sweep()
    assert world.landed() == [first]
    world.finish(stack[1]), world.run(world.runner.take_events()[-1])
    assert world.landed() == [first, *stack]


def test_merge_r_survives_kills_before_its_push_and_before_the_new_base(world):
    first, *rest = world.chain(3)
    world.say(first, MERGE)
    world.commit()
    heads = [pull.head for pull in rest]
    world.comment(rest[-1], f"{MERGE} -r")
    for writes, pushed in (3, False), (2, True):
        world.die_after(writes), world.sweep()
        assert world.died and ([pull.head for pull in rest] != heads) == pushed and rest[0].base_ref != "main"
        world.commit()

    world.sweep()
    assert world.landed() == [first] and world.said(rest[-1]).count("Merge started") == 1
    world.ci(rest[0]), world.ci(rest[1]), world.sweep()
    assert world.landed() == [first, *rest]


@pytest.mark.parametrize("meanwhile", ["cancel", "push"])
def test_a_promised_rebase_can_still_be_stopped(world, meanwhile):
    pull = world.pull()
    world.commit()
    world.comment(pull, f"{MERGE} -r")
    world.die_after(3), world.sweep()
    assert "Merge started" in world.said(pull)
    world.comment(pull, "@mergebot cancel") if meanwhile == "cancel" else world.amend(pull)
    world.sweep()
    assert not forced(world) and not world.landed() and "merging" not in pull.label_names


def test_merge_r_refuses_before_it_rebases(world):
    unready, ready = world.pull(approved=False, labels=()), world.pull()
    world.commit()
    world.commit({"unreviewed": "1\n"}, branch="side")
    reply = world.say(unready, f"{MERGE} -r")
    assert "approval" in reply and "release notes:" in reply
    assert "has commits that `main` lacks" in world.say(ready, f"{MERGE} -r side")
    assert not forced(world) and not world.landed()


class TestTheRealClient:
    @pytest.fixture
    def tls(self, https):  # noqa: F811
        return https

    @pytest.mark.parametrize("options", [[], ["--direct"]], ids=["classic", "direct"])
    def test_it_carries_on_after_a_restack(self, world, tmp_path, options):
        checkout = Checkout(world, tmp_path / "alice")
        checkout.commit("a", "1\n", "-m", "Add a")
        checkout.commit("b", "draft\n", "-m", "Add b")
        stack = checkout.ghstack(*options)
        world.commit({"other": "1\n"})

        reply = world.say(stack[-1], REBASE)

        assert "other" in world.files(stack[0]) and [shown(world, pull) for pull in stack] == [["a"], ["b"]], reply
        assert all(ref.endswith("/orig") for ref in forced(world))
        if options:  # a classic stack carries on from the checkout as it is
            assert f"`git fetch && ghstack checkout {stack[-1].url}`" in reply
            checkout.run("git", "fetch"), checkout.ghstack("checkout", stack[-1].url)
        checkout.commit("b", "final\n", "--amend", "--no-edit")
        checkout.ghstack(*options)
        assert [shown(world, pull) for pull in stack] == [["a"], ["b"]]
        for pull in stack:
            world.label(pull, "release notes: core"), world.approve(pull), world.ci(pull)
        reply = world.say(stack[-1], MERGE)
        assert world.landed() == stack, reply
        assert (world.files()["b"], world.files()["other"]) == ("final\n", "1\n")
