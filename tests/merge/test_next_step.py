"""Replies that get people to the next step."""

from mergebot.sandbox.checks import RUNNING


def test_merge_started_links_to_the_run_and_estimates_only_from_a_record(world):
    first = world.pull(ci=RUNNING)
    said = world.say(first, "@mergebot merge")
    assert f"[`CI`]({world.repo.suites[first.head][0].url})" in said and "recent runs" not in said
    world.clock.advance(20 * 60)
    world.finish(first)
    second = world.pull(ci=RUNNING)
    world.clock.advance(5 * 60 + 40)
    assert "about 15 more minutes" in world.say(second, "@mergebot merge")


def test_missing_ci_gets_a_remedy_only_once_it_is_late(world):
    pull = world.pull(ci=None)
    said = world.say(pull, "@mergebot merge")
    assert "may still be starting" in said and "If none is coming" not in said
    world.clock.advance(600)
    assert "If none is coming" in world.say(pull, "@mergebot status")


def test_only_a_writer_sees_a_settings_key(world):
    inside, outside = world.pull(labels=()), world.pull(labels=(), fork=True)
    world.say(inside, "@mergebot merge")
    world.say(outside, "@mergebot merge", by="dave")
    assert "release_notes.required" in world.said(inside)
    assert "Merge failed" in world.said(outside) and "release_notes.required" not in world.said(outside)


def test_no_landed_pull_request_invites_a_merge(world):
    (low, top), by_button = world.stack(2), world.pull()
    for pull in (low, by_button):
        world.say(pull, "@mergebot status")
        assert "You can merge normally!" in world.said(pull)
    world.say(top, "@mergebot merge")
    world.press_merge(by_button)
    world.sweep()
    assert not [pull for pull in (low, by_button) if "merge normally" in world.said(pull)]
