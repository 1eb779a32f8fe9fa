"""`.github/merge_rules.yaml`."""

from mergebot.sandbox.checks import PASSING, failing

MERGE = "@mergebot merge"
PATH = ".github/merge_rules.yaml"
RULES = """
- name: Docs
  patterns: [docs, -docs/conf.py]
  approved_by: ["@Dave"]
- name: Core
  patterns: [src, docs]
  approved_by: acme/Core
- name: Pins
  patterns: pins/*.txt
  approved_by:
"""


def test_a_rules_approver_replaces_the_writers_and_is_named_in_the_commit(world):
    world.commit({PATH: RULES})
    pull = world.pull(files={"docs/deep/a.rst": "a\n"})
    refusal = world.say(pull, MERGE)
    assert "`Docs` can be approved by `Dave`" in refusal and "I see nobody in `acme/Core`" in refusal
    world.approve(pull, "dave")
    world.say(pull, MERGE)
    assert world.landed() == [pull]
    assert f"Approved by: {world.hub.url}/bob, {world.hub.url}/dave\n" in world.log()[0].message


def test_each_part_of_a_stack_needs_its_own_rule_and_a_team_member_cannot_approve_their_own(world):
    world.commit({PATH: RULES})
    world.team("core", "alice", "carol")
    pins, src = world.stack({"Pin": {"pins/a.txt": "1\n"}, "Code": {"src/a.py": "1\n"}}, approved=False)
    refusal = world.say(src, '@mergebot merge -f "it is urgent"')
    assert f"#{src.number}: It needs an approval" in refusal and f"#{pins.number}:" not in refusal
    world.approve(src, "carol")
    assert world.cli("explain", src).code == 0


def test_a_renames_old_path_counts_and_a_pull_request_cannot_bring_its_own_rules(world):
    world.commit({PATH: RULES, "secret.py": "x\n"})
    open_to_all = "- {name: Mine, patterns: '*', approved_by: []}"
    pull = world.pull(files={"secret.py": None, "pins/a.txt": "x\n", PATH: open_to_all})
    assert f"The closest, `Pins`, leaves out `{PATH}`, `secret.py`" in world.say(pull, MERGE)


def test_an_edit_to_a_file_that_trunk_has_moved_needs_the_rule_and_the_owners_of_where_it_lands(world):
    text = "".join(f"line {n}\n" for n in range(9))
    world.protect(code_owners=True)
    world.commit({PATH: RULES, "CODEOWNERS": "/src/ @ada", "pins/a.txt": text, "pins/b.txt": "1\n"})
    pull = world.pull(files={"pins/a.txt": text + "more\n"}, approved=False)
    world.commit({"pins/a.txt": None, "src/a.txt": text})
    refusal = world.say(pull, MERGE)
    assert "No merge rule covers all" in refusal and "`src/a.txt`: `ada`" in refusal and not world.landed()


def test_a_named_approver_is_heard_like_a_writer_and_an_outsiders_edit_voids_approval(world):
    world.commit({PATH: RULES})
    pull = world.pull(files={"docs/a.rst": "a\n"}, author="erin", fork=True, approved=False)
    world.review(pull, "CHANGES_REQUESTED", "dave")
    assert "`dave` requested changes" in world.cli("explain", pull).out
    world.approve(pull, "dave")
    world.amend(pull, {"docs/a.rst": "b\n"})
    assert "The approval by `dave` was for an earlier version" in world.say(pull, MERGE, by="erin")


def test_a_mandatory_check_is_awaited(world):
    world.commit({PATH: "- {name: All, patterns: '*', approved_by: bob, mandatory_checks_name: [Lint, test]}"})
    pull = world.pull()
    assert "needs a job whose name holds `Lint`" in world.say(pull, MERGE) and not world.landed()
    world.ci(pull, {"ruff": PASSING}, workflow="Lint")
    assert world.cli("explain", pull).code == 0


def test_a_strict_rule_excuses_nothing_but_another_approved_rule_may(world):
    strict = "- {name: Strict, patterns: '*', approved_by: bob, ignore_flaky_failures: false}\n"
    world.commit({PATH: strict + "- {name: Usual, patterns: '*', approved_by: carol}"}, ci=failing("test_old"))
    pull = world.pull(ci=failing("test_old"))
    assert "the rule `Strict` excuses no failure" in world.say(pull, MERGE)
    world.approve(pull, "carol")
    assert world.cli("explain", pull).code == 0


def test_a_large_team_is_searched_for_its_reviewers_if_the_token_may_see_teams(world):
    world.commit({PATH: RULES})
    world.team("core", *(f"bob{n}" for n in range(150)), "carol")
    pull = world.pull(files={"src/a.py": "1\n"})
    assert world.cli("explain", pull).code == 1
    world.approve(pull, "carol")
    assert world.cli("explain", pull).code == 0
    del world.hub.app.permissions["members"]
    assert "Members: read" in world.say(pull, MERGE) and not world.landed()


def test_a_faulty_or_misnamed_file_stops_merges_and_an_empty_one_changes_nothing(world):
    world.commit({PATH: "- name: Docs\n  patterns: docs\n  aproved_by: bob\n"})
    pull = world.pull()
    assert "line 3: `aproved_by` is not a known key. Did you mean `approved_by`?" in world.say(pull, f"{MERGE} -r")
    world.commit({PATH: None, ".github/merge_rules.yml": RULES})
    assert f"is not read: name it `{PATH}`" in world.cli("explain", pull).out
    world.commit({PATH: "# none yet\n", ".github/merge_rules.yml": None})
    assert world.cli("explain", pull).code == 0
    assert "It needs 1 approval from a writer" in world.cli("explain", world.pull(approved=False)).out


def test_any_stands_for_any_writer_and_not_for_an_account_of_that_name(world):
    world.commit({PATH: "- {name: All, patterns: '*', approved_by: [any, dave]}"})
    pull = world.pull(approved=False)
    world.approve(pull, "any"), world.approve(pull, "tess")
    assert "can be approved by `dave` or any writer" in world.say(pull, MERGE)
    world.approve(pull, "carol")
    world.say(pull, MERGE)
    assert world.landed() == [pull]


def test_an_owners_address_counts_only_for_the_profile_that_shows_it(world):
    world.protect(code_owners=True)
    world.commit({"CODEOWNERS": "* Bob@example.com\n"})
    pull = world.pull()
    world.amend(pull, by="bob")  # a commit from that address
    assert "public profile" in world.say(pull, MERGE) and not world.landed()
    world.hub.account("bob").email = "bob@Example.com"
    world.say(pull, MERGE)
    assert world.landed() == [pull]
