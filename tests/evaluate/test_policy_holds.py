"""Freezes, licence checks, submodules, and work that is shared with another repository."""

from mergebot.sandbox import Scenario
from mergebot.sandbox.checks import RUNNING
from mergebot.sandbox.objects import File

MERGE = "@mergebot merge"
FORCE = '@mergebot merge -f "trunk is down"'
FREEZE = "merge blocking"
HOUR = 3600


def test_a_freeze_holds_all_but_a_forced_merge_until_it_is_closed(world):
    held, fix = world.pull(), world.pull()
    world.settings("labels: {open: '*'}")
    freeze = world.issue("Runners are down, @everyone", labels=[FREEZE], by="dave")
    world.say(freeze, f"@mergebot unlabel {FREEZE}\n@mergebot label {FREEZE}", by="bob")
    world.say(freeze, f"@mergebot unlabel {FREEZE}", by="dave")
    assert f"frozen by #{freeze.number}, `Runners are down, @everyone`" in world.say(held, MERGE)
    assert "frozen" in world.cli("explain", held, by="dave").out
    world.say(fix, FORCE)
    assert world.landed() == [fix]
    world.close(freeze), world.settle()
    assert world.landed() == [fix, held]


def test_only_a_writer_can_freeze(world):
    for n in range(21):  # more than a page
        world.issue(f"From a template {n}", labels=[FREEZE], by="dave")
    world.label(world.issue("Triaged", by="bob"), FREEZE, by="tess")
    again = world.issue("Over")
    world.say(again, f"@mergebot label {FREEZE}", by="bob"), world.unlabel(again)
    world.say(again, f"@mergebot label {FREEZE}", by="tess")
    assert FREEZE in again.label_names
    pull = world.pull()
    assert world.cli("explain", pull).code == 0
    real = world.issue("Stop", labels=[FREEZE], by="bob")
    assert f"frozen by #{real.number}" in world.say(pull, MERGE)


def test_time_frozen_does_not_count_toward_the_timeout_however_the_freeze_ends(world):
    pull = world.pull(ci=RUNNING)
    world.say(pull, MERGE)
    for end in (world.close, world.unlabel):
        freeze = world.issue("Stop", labels=[FREEZE])
        world.clock.advance(7 * HOUR)
        end(freeze)
    world.clock.advance(5 * HOUR)
    assert "Merge failed" not in world.sweep()
    world.clock.advance(2 * HOUR)
    assert "I waited 6h" in world.sweep()


def test_no_flag_skips_the_licence_check(world):
    world.settings("checks: {cla: EasyCLA}")
    pull = world.pull()
    world.status(pull, "EasyCLA", "failure")
    for command in (FORCE, "@mergebot merge -i"):
        assert "Sign the licence agreement" in world.say(pull, command, by="ada")
    assert not world.landed()


def test_a_submodule_change_must_be_declared_where_reviewers_see_it(world):
    world.commit({"lib/fmt": File("1" * 40, "160000")})
    pull = world.pull(files={"lib/fmt": File("2" * 40, "160000")}, body="<!-- Say so if a submodule changes. -->")
    assert "It changes the submodule `lib/fmt` without saying so" in world.say(pull, MERGE)
    world.label(pull, "Submodules")
    assert world.cli("explain", pull).code == 0


def test_a_linked_review_is_awaited_even_under_force_and_its_lines_reach_the_commit(world):
    world.settings("codev: {check: Internal}")
    lines = "Differential Revision: D123\nX-link: acme/kernels#7"
    linked, failed = world.pull(body=lines), world.pull(body=lines)
    assert world.cli("explain", world.pull(body="<!--\nDifferential Revision: -->")).code == 0
    world.status(failed, "Internal", "failure")
    assert "linked to an internal review, and `Internal` did not pass" in world.say(failed, FORCE)
    assert "Waiting for `Internal`" in world.say(linked, FORCE)
    world.status(linked, "Internal"), world.settle()
    assert world.landed() == [linked] and lines in world.log()[0].message


def test_the_status_comment_shows_a_linked_pull_request_only_if_it_is_public(world):
    public, private = (Scenario(world.sandbox, f"acme/{name}") for name in ("kernels", "secrets"))
    private.repo.private = True
    public.press_merge(public.pull()), private.pull()
    pull = world.pull(body=f"X-link: {public.repo.url}/pull/1\r\nX-link: acme/secrets#1\r\nX-link: acme/gone#1")
    said = world.say(pull, "@mergebot status")
    assert f"[`acme/kernels#1`]({public.repo.url}/pull/1) is merged" in said and said.count("Linked:") == 1


def test_what_another_system_landed_is_closed_and_labelled_and_its_author_reminded_once(world):
    bare, labelled, mentioned = world.pull(labels=[]), world.pull(), world.pull()
    for pull in (bare, labelled):
        text = f"Sync\n\nSee {mentioned.url}\nPull Request resolved: {pull.url}\n\nfbshipit-source-id: 1"
        world.commit(world.files(pull), text)
    world.settle(), world.sweep()
    assert [pull.state for pull in (bare, labelled, mentioned)] == ["CLOSED", "CLOSED", "OPEN"]
    assert "Merged" in bare.label_names and "Merged" in labelled.label_names
    assert world.said(bare).count("@alice, it still needs a label") == 1 and "still needs" not in world.said(labelled)
