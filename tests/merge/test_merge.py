"""What lands, and how."""

import pytest

from mergebot.sandbox import RUNNING, File, failing

MERGE = "@mergebot merge"
LINES = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"
both_kinds = pytest.mark.parametrize("kind", ["stack", "chain"])


@both_kinds
def test_a_stack_lands_in_order_in_one_push(world, kind):
    low, middle, top = getattr(world, kind)(3)
    world.commit({"other.txt": "trunk moved\n"})
    with world.requests() as sent:
        answer = world.say(middle, MERGE)
    assert world.landed() == [low, middle] and "other.txt" in world.files()
    assert [each.line for each in sent if each.kind == "push"] == ["push refs/heads/main"]
    assert [pull.state for pull in (low, middle, top)] == ["CLOSED", "CLOSED", "OPEN"]
    assert world.sha()[:7] in answer and world.log()[1].sha[:7] in world.said(low)
    assert "Merged" in low.label_names & middle.label_names


@both_kinds
def test_a_stack_of_ten_lands_within_twenty_requests(world, kind):
    pulls = getattr(world, kind)(10, ci={f"job {n}": "success" for n in range(50)})
    world.runner.take_events()
    world.comment(pulls[-1], MERGE)
    with world.requests() as sent:
        world.run(world.runner.take_events()[0])
    assert world.landed() == pulls and {pull.state for pull in pulls} == {"CLOSED"}
    assert sum(each.is_api for each in sent) <= 20


@both_kinds
def test_the_rest_of_a_partly_landed_stack_needs_no_rebase(world, kind):
    low, top = getattr(world, kind)({"Low": {"a.txt": "low\n"}, "Top": {"a.txt": "top\n"}})
    world.say(low, MERGE)
    world.say(top, MERGE)
    assert world.landed() == [low, top] and world.files()["a.txt"] == "top\n"
    assert "ghstack dependencies: #1" in world.log()[0].message


def test_the_commit_message_and_its_people(world):
    body = "Why.\r\n<!--x-->\r\nFixes #9 [skip ci]\r\n\r\ncc @bob @a/b\r\nSigned-off-by: Alice [no ci] <a@x.test>"
    world.settings("landing: {method: push}")
    pull = world.pull("Spin faster", body=body)
    world.amend(pull, by="carol", message="More\n\nSigned-off-by: Alice [skip ci] <a@x.test>")
    world.say(pull, MERGE)
    commit, carol = world.log()[0], world.objects.commit(pull.head).author
    assert commit.message == (
        "Spin faster (#1)\n\nWhy.\n\nFixes #9\n\n"
        f"Pull Request resolved: {pull.url}\nApproved by: {world.hub.url}/bob\n\n"
        f"Co-authored-by: {carol.name} <{carol.email}>\nSigned-off-by: Alice <a@x.test>\n"
    )
    assert ("alice" in commit.author.email, commit.committer.name) == (True, "mergebot[bot]")


@pytest.mark.parametrize("fork", [False, True])
def test_a_lone_pull_request_shows_as_merged(world, fork):
    pull = world.pull(fork=fork)
    world.say(pull, MERGE)
    assert world.landed() == [pull] and pull.state == "MERGED" and "Merged" in pull.label_names


def test_a_repository_without_squash_merges_gets_a_push(world):
    world.repo.allow_squash = False
    pull = world.pull()
    world.say(pull, MERGE)
    assert world.landed() == [pull] and pull.state == "CLOSED"


def test_edits_to_one_file_are_merged_and_modes_and_odd_paths_survive(world):
    world.commit({"a.txt": LINES})
    odd = {"a.txt": LINES.replace("one", "ONE"), "bin/ü *.sh": File(b"\0\xff", "100755")}
    [pull] = world.stack({"Edit": odd})
    world.commit({"a.txt": LINES.replace("seven", "SEVEN")})
    world.say(pull, MERGE)
    assert world.files()["a.txt"] == LINES.replace("one", "ONE").replace("seven", "SEVEN")
    assert world.objects.git("ls-tree", "-r", "--format=%(objectmode)", world.sha(), "bin").strip() == "100755"


def test_a_conflict_lands_nothing_and_names_the_file(world):
    _, top = world.stack({"Low": {"b.txt": "b\n"}, "Top": {"a.txt": "mine\n"}})
    world.commit({"a.txt": "theirs\n"})
    assert "#2: It conflicts with `main` in `a.txt`" in world.say(top, MERGE) and not world.landed()


def test_a_change_that_trunk_has_makes_no_commit(world):
    low, top = world.stack({"Low": {"a.txt": "a\n"}, "Top": {"b.txt": "b\n"}})
    tip = world.commit({"a.txt": "a\n"})
    assert "already has the change of #1" in world.say(low, MERGE) and world.sha() == tip
    assert "already has the change of #1" in world.say(top, MERGE) and world.landed() == [top]


def test_another_trunk_from_the_settings(world):
    world.branch("release/1")
    pull = world.pull(base="release/1")
    assert "`release/1` is no trunk" in world.say(pull, MERGE)
    world.settings("branches: release/*")
    world.say(pull, MERGE)
    assert world.landed("release/1") == [pull] and not world.landed()


@pytest.mark.parametrize("classic", [False, True])
def test_a_chain_does_not_lead_through_a_protected_branch(world, classic):
    world.pull(branch="develop")
    world.protect("develop", approvals=1, classic=classic)
    assert "protected branch" in world.say(world.pull(base="develop"), MERGE) and not world.landed()


@both_kinds
def test_a_closed_lower_pull_request_is_not_skipped(world, kind):
    low, top = getattr(world, kind)(2)
    world.label(low, "Merged")
    world.close(low)
    assert "#1: It is closed and has not landed" in world.say(top, MERGE) and not world.landed()


def test_a_lower_pull_request_merged_with_the_green_button_is_skipped(world):
    low, top = world.chain(2)
    world.press_merge(low)
    world.say(top, MERGE)
    assert world.landed() == [top] and {"file1.txt", "file2.txt"} <= world.files().keys()


def test_a_lower_pull_request_that_a_person_reverted_is_not_skipped(world):
    low, top = world.stack(2)
    world.say(low, MERGE)
    world.commit({"file1.txt": None}, f'Revert "Part 1"\n\nThis reverts commit {world.sha()}.')
    assert "#1: It is closed" in world.say(top, MERGE) and world.landed() == [low]


@pytest.mark.parametrize("honest", [True, False])
def test_a_revert_that_lands_as_a_pull_request_is_recorded_only_if_it_is_one(world, honest):
    sha = world.commit({"a.txt": "a\n"})
    claim = f"Revert it\n\nThis reverts commit {sha}."
    pull = world.pull(claim, {"a.txt": None if honest else "other\n"}, body=claim)
    world.edit(pull, title="Revert it")
    world.say(pull, MERGE)
    assert world.landed() == [pull] and ("This reverts commit" in world.log()[0].message) == honest


def test_an_orig_commit_with_more_than_was_reviewed_is_out_of_sync(world):
    [pull] = world.stack(1)
    orig = pull.head_ref.replace("/head", "/orig")
    was = world.objects.commit(world.sha(orig))
    tree = world.objects.edit(was.tree, {"hidden.txt": "x\n"})
    world.branch(orig, world.objects.write_commit(tree, was.parents, was.message, was.author))
    assert "Run `ghstack`" in world.say(pull, MERGE) and not world.landed()


def test_a_missing_orig_branch_is_named(world):
    [pull] = world.stack(1)
    world.delete_branch(pull.head_ref.replace("/head", "/orig"))
    assert "/orig` is gone" in world.say(pull, MERGE)


@pytest.mark.parametrize("make", ["pull", "stack"])
def test_a_rejection_is_reported_in_githubs_words(world, make):
    pull = world.pull() if make == "pull" else world.stack(1)[0]
    world.repo.rejected_branches.add("main")
    answer = world.say(pull, MERGE)
    assert "Merge failed" in answer and "rule violations" in answer
    assert pull.state == "OPEN" and not pull.label_names & {"Merged", "merging"}


def test_force_skips_checks_and_labels_and_records_its_reason(world):
    pull = world.pull(labels=[], ci={"test": failing(), "slow": RUNNING})
    answer = world.say(pull, '@mergebot merge -f "trunk is on fire [skip ci]"')
    assert f"Forced by: {world.hub.url}/alice (trunk is on fire)" in world.log()[0].message
    assert "still needs a label" in answer


def test_merging_twice_says_where_it_landed(world):
    [pull] = world.stack(1)
    world.say(pull, MERGE)
    assert f"already landed, as [`{world.sha()[:7]}`]" in world.say(pull, MERGE) and world.landed() == [pull]


def test_a_pull_request_that_a_person_reopens_after_landing_stays_open(world):
    [pull] = world.stack(1)
    world.say(pull, MERGE)
    world.reopen(pull)
    assert not world.sweep() and pull.state == "OPEN"


@pytest.mark.parametrize("same", [True, False])
def test_record_lines_under_a_former_name_still_count_and_another_repositorys_do_not(world, same):
    low, top = world.chain(2)
    if same:
        world.hub.repos["acme/gadgets"] = world.repo
    world.commit({"file1.txt": "content 1\n"}, f"Part 1\n\nPull Request resolved: {world.hub.url}/acme/gadgets/pull/1")
    world.close(low)
    assert ("Landed as" if same else "has not landed") in world.say(top, MERGE)


def test_a_claim_to_revert_something_that_is_no_commit_is_dropped(world):
    pull = world.pull(f"Undo\n\nThis reverts commit {world.log()[0].tree}.")
    world.edit(pull, title="Undo")
    assert "Landed" in world.say(pull, MERGE)
