"""Rulesets and classic protection, which the bot's push would otherwise go past."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from mergebot.sandbox.checks import PASSING, RUNNING, failing

MERGE = "@mergebot merge"
FORCE = '@mergebot merge -f "trunk is down"'


@pytest.mark.parametrize("classic", [False, True], ids=["ruleset", "classic"])
def test_every_part_of_a_stack_is_held_to_trunks_rules(world, classic):
    world.protect(classic=classic, approvals=2, checks=("audit",), resolved_threads=True)
    low, top = world.stack(2)
    world.approve(top, "carol")
    conversation = world.thread(low)
    refusal = world.say(top, MERGE)
    assert (
        f"#{low.number}: `main` requires 2 approvals" in refusal and f"#{top.number}: `main` requires 2" not in refusal
    )
    assert f"#{low.number}: It has 1 unresolved conversation" in refusal
    assert f"#{low.number}, #{top.number}: `main` requires `audit`, which has not reported" in refusal
    world.approve(low, "carol"), world.status(low, "audit"), world.status(top, "audit")
    conversation.resolved = True
    assert world.cli("explain", top).code == 0


def test_the_strictest_of_several_rules_holds_on_any_trunk(world):
    world.commit({".github/mergebot.yml": "branches: release/*", "CODEOWNERS": "* @maya"})
    world.branch("release/1"), world.commit({"CODEOWNERS": "* @ada"}, branch="release/1")
    world.protect("release/*", approvals=1, code_owners=True), world.protect("release/*", classic=True, approvals=3)
    refusal = world.say(world.pull(files={"a": "1"}, base="release/1"), MERGE)
    assert all(words in refusal for words in ("`release/1` requires 3 approvals", "`a`: `maya`", "`a`: `ada`"))


def test_a_required_check_may_be_excused_but_only_a_maintainer_may_skip_it(world):
    world.protect(checks=("test",))
    world.commit(ci=failing("test_old"))
    old, new = world.pull(ci=failing("test_old")), world.pull(ci=failing("test_new"))
    world.say(old, MERGE)
    for command in (FORCE, "@mergebot merge -i"):
        assert "skipping it takes the maintain role" in world.say(new, command)
    assert world.landed() == [old]
    world.say(new, "@mergebot merge -i", by="maya")
    assert world.landed() == [old, new]


def test_a_writer_may_force_past_what_protection_does_not_require_and_nobody_past_its_reviews(world):
    rules = world.protect(checks=("test",), approvals=2)
    pull = world.pull(ci={"test": PASSING, "slow": RUNNING})
    assert "requires 2 approvals" in world.say(pull, FORCE, by="ada")
    rules.approvals = 1
    world.say(pull, FORCE)
    assert world.landed() == [pull]


def test_a_required_check_is_not_passed_by_being_ignored_unstable_or_skipped_after_a_failure(world):
    world.protect(checks=("lint", "audit", "test"))
    world.settings("checks: {required: CI / build, ignored: CI / lint}")
    world.commit(ci={"build": failing("test_old")})
    world.issue("UNSTABLE CI / audit", labels=["unstable"])
    jobs = {"build": failing("test_old"), "lint": failing("a"), "audit": failing("b"), "test": "skipped"}
    refusal = world.say(world.pull(ci=jobs), MERGE)
    for words in ("though it is ignored", "though it is unstable", "skipped in a run where another job failed"):
        assert words in refusal


def test_stale_approvals_go_with_an_edit_and_stay_with_a_rebase(world):
    world.protect(approvals=1, dismiss_stale=True)
    edited, rebased = world.pull(), world.pull()
    world.commit(), world.amend(edited), world.rebase(rebased)
    assert "was for an earlier version" in world.say(edited, MERGE)
    assert world.cli("explain", rebased).code == 0


def test_who_pushed_last_cannot_be_the_one_to_approve_it(world):
    world.protect(last_push_approval=True)
    pull = world.pull()
    world.approve(pull, "carol"), world.amend(pull, by="bob"), world.approve(pull, "bob")
    world.commit(), world.rebase(pull)  # alice's, which changes nothing
    assert "a writer other than `bob` approves the latest push" in world.say(pull, MERGE)
    world.approve(pull, "carol")
    assert world.cli("explain", pull).code == 0


def test_each_owned_file_needs_one_of_its_owners(world):
    world.protect(code_owners=True)
    world.team("security", "maya")
    owners = "* @Bob\n/crypto/ @acme/security @dave\n/free/\n"
    world.commit({"CODEOWNERS": owners, "docs/CODEOWNERS": "* @ada\n"})
    pull = world.pull(files={"crypto/a.py": "1\n", "free/a.py": "1\n", "a.py": "1\n"})
    world.approve(pull, "dave")  # named, but without write access
    refusal = world.say(pull, MERGE)
    assert "`crypto/a.py`: `acme/security`, `dave`" in refusal and "`a.py`" not in refusal and "free/" not in refusal
    world.approve(pull, "maya")
    assert world.cli("explain", pull).code == 0


def test_a_branch_that_must_be_up_to_date(world):
    world.protect(checks=("test",), strict=True)
    pull = world.pull()
    world.commit()
    refusal = world.say(pull, MERGE)
    assert "It is behind `main`" in refusal and f"`{MERGE} -r main`" in refusal
    world.say(pull, f"{MERGE} -r main"), world.ci(pull), world.settle()
    assert world.landed() == [pull]


def test_a_rule_that_cannot_be_honoured_is_named_even_under_force(world):
    world.protect(other_rules=("CODE_SCANNING", "REQUIRED_LINEAR_HISTORY", "DELETION"))
    world.protect(classic=True, other_rules=("LOCK_BRANCH",))
    assert "would push past: `code_scanning`, `lock_branch`." in world.say(world.pull(), FORCE, by="ada")


def test_of_the_rules_that_graphql_cannot_name_only_those_about_the_repository_are_passed_over(world):
    policy = world.protect(unnamed_rules=("repository_delete", "repository_name", "repository_visibility"))
    first, second = world.pull(), world.pull()
    world.say(first, MERGE)
    policy.unnamed_rules += ("repository_licence_scan",)
    assert "would push past: `repository_licence_scan`." in world.say(second, MERGE)
    policy.unnamed_rules, policy.other_rules = ("repository_delete",), ("UNKNOWN",)  # which REST does not list
    assert "would push past: `unknown`." in world.say(second, MERGE)
    assert world.landed() == [first]


def test_a_check_that_names_its_app_counts_from_that_app_alone(world):
    world.protect(checks=("audit",), checks_app=world.hub.app_named("status-service").id)
    pull = world.pull(ci={"audit": PASSING})
    world.status(pull, "audit", by="alice")
    assert "not from the App that the rule names" in world.say(pull, MERGE)
    world.status(pull, "audit")
    assert world.cli("explain", pull).code == 0


def test_a_candidate_stands_in_only_for_a_required_check_that_could_stop_it(world):
    slow = "name: Slow\non: {pull_request: {branches: [main]}, push: {}}\njobs: {gpu: {}, mac: {}, audit: {}}"
    world.commit({".github/workflows/slow.yml": slow, ".github/mergebot.yml": "checks: {unstable: Slow / mac}"})
    for checks, app in ((("gpu", "mac"), "github-actions"), (("audit",), "status-service")):
        world.protect(checks=checks, checks_app=world.hub.app_named(app).id)
    said = world.say(world.stack(1)[0], f"{MERGE} -l")
    assert [name for name in ("gpu", "mac", "audit") if f"`{name}`" in said] == ["mac", "audit"]


def test_commits_must_fit_a_rulesets_patterns(world):
    message = {"operator": "regex", "pattern": "^(feat|fix): "}
    email = {"operator": "ends_with", "pattern": "@example.com", "negate": True}
    rules = world.protect(patterns={"COMMIT_MESSAGE_PATTERN": message, "COMMIT_AUTHOR_EMAIL_PATTERN": email})
    pull = world.pull("Spin")
    refusal = world.say(pull, MERGE)
    assert "message must match `regex: ^(feat|fix):`" in refusal and "author's email must not match" in refusal
    del rules.patterns["COMMIT_AUTHOR_EMAIL_PATTERN"]
    world.edit(pull, title="feat: spin")
    assert world.cli("explain", pull).code == 0


def test_the_newer_parts_of_a_pull_request_rule(world):
    newer = {
        "allowed_merge_methods": ["merge"],
        "required_reviewers": [{"minimum_approvals": 1}],
        "require_extra_approval_for_unattributed_changes": True,
    }
    rules = world.protect(approvals=1, newer=newer)
    refusal = world.say(world.pull(author="copilot-swe-agent[bot]", branch="copilot/fix"), MERGE)
    for words in ("only the merge method `merge`", "push past: `required_reviewers`", "requires 2 approvals"):
        assert words in refusal
    rules.newer = {"allowed_merge_methods": ["rebase"], "required_reviewers": [{"minimum_approvals": 0}]}
    pull = world.pull()
    assert "Landed as" in world.say(pull, MERGE)
    assert world.landed() == [pull] and pull.state == "CLOSED"  # pushed, not squashed


def test_rules_and_protection_keep_a_stack_of_ten_within_its_budget(world):
    world.protect(approvals=1, checks=("test",), code_owners=True), world.protect(classic=True, approvals=1)
    world.commit({".github/merge_rules.yaml": "{name: All, patterns: '*', approved_by: bob}", "CODEOWNERS": "* @bob"})
    stack = world.stack(10)
    world.runner.take_events(), world.comment(stack[-1], MERGE)
    with world.requests() as sent:
        world.run(*world.runner.take_events())
    assert world.landed() == stack and sum(each.is_api for each in sent) <= 20, [
        each.line[:90] for each in sent if each.is_api
    ]


def test_the_administration_permission_is_needed_only_for_classic_protection(world):
    del world.hub.app.permissions["administration"]
    world.protect(approvals=1, other_rules=("DELETION", "NON_FAST_FORWARD", "REQUIRED_LINEAR_HISTORY"))
    first, second = world.pull(), world.pull()
    world.say(first, MERGE)
    world.protect(classic=True)
    assert "Administration: read" in world.say(second, MERGE)
    assert world.landed() == [first]


def run(*command, stdin=None):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def signed_trunk(world, monkeypatch):
    world.protect(other_rules=("REQUIRED_SIGNATURES",))
    monkeypatch.setenv("MERGEBOT_COMMITTER", "Lander <lander@example.com>")
    return world


def test_without_a_key_only_githubs_own_squash_meets_a_need_for_signatures(signed_trunk):
    world = signed_trunk
    [part], lone = world.stack(1), world.pull()
    assert "`main` requires signed commits, and I have no key" in world.say(part, MERGE)
    world.say(lone, MERGE)
    assert world.landed() == [lone]


def test_commits_are_signed_with_an_ssh_key_as_a_secret_store_gives_it(signed_trunk, tmp_path, monkeypatch, tool):
    world, key = signed_trunk, tmp_path / "key"
    run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
    monkeypatch.setenv("MERGEBOT_SIGNING_KEY", key.read_text().strip().replace("\n", "\r\n"))
    world.say(world.stack(2)[-1], MERGE)
    (tmp_path / "signers").write_text(f"lander@example.com {key.with_suffix('.pub').read_text()}")
    git = ("git", "-C", world.repo.path, "-c", f"gpg.ssh.allowedSignersFile={tmp_path / 'signers'}")
    assert run(*git, "log", "-2", "--format=%G? %cn %ce", "main") == "G Lander lander@example.com\n" * 2


def test_commits_are_signed_with_a_gpg_key_from_a_file(signed_trunk, tmp_path, monkeypatch, tool):
    world, gpg = signed_trunk, tool("gpg")
    with tempfile.TemporaryDirectory() as home:  # pytest's own folder is too long a path for the agent's socket
        monkeypatch.setenv("GNUPGHOME", home)
        try:
            run(gpg, "--batch", "--passphrase", "", "--quick-generate-key", "Lander <lander@example.com>", "ed25519")
            (tmp_path / "key.asc").write_text(run(gpg, "--armor", "--export-secret-keys"))
            monkeypatch.setenv("MERGEBOT_SIGNING_KEY", str(tmp_path / "key.asc"))
            world.say(world.stack(1)[0], MERGE)
            assert (
                run("git", "-C", world.repo.path, "log", "-1", "--format=%G? %ce", "main") == "G lander@example.com\n"
            )
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def test_a_key_that_cannot_sign_is_a_refusal_that_does_not_show_it(signed_trunk, tmp_path, monkeypatch, tool):
    world, key = signed_trunk, tmp_path / "key"
    run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-a", "1", "-N", "locked up", "-f", key)
    [pull] = world.stack(1)
    secret = Path(key).read_text().splitlines()[1]
    for given, words in ((key.read_text(), "with no passphrase"), (secret, "neither a private key nor the path")):
        monkeypatch.setenv("MERGEBOT_SIGNING_KEY", given)
        assert words in world.say(pull, MERGE)
    assert not world.landed() and secret not in world.said(pull)
