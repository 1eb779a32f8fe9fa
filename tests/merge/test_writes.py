"""Writes that GitHub cuts short, refuses for nothing, or does not take yet."""

import pytest

from mergebot.errors import MergebotError

MERGE = "@mergebot merge"
SQUASH = "^PUT .*/merge"


def is_cleaned_up(world, pull):
    return pull.state == "CLOSED" and "Merged" in pull.label_names and world.said(pull).count("Landed as") == 1


@pytest.mark.parametrize("reply", ["arrives", "is a time-out", "is lost"])
def test_a_batch_that_is_cut_short_shrinks_and_only_the_rest_is_sent_again(world, reply):
    pulls = world.stack(5)
    world.lock(pulls[-1], "SPAM")
    world.hub.mutations_at_once = 3
    if reply != "arrives":
        world.sandbox.fail("^mutation.*w3:", 504 if reply == "is a time-out" else 0, applied=True, times=None)
    with world.requests() as sent:
        world.say(pulls[-1], MERGE)
    assert all(is_cleaned_up(world, pull) for pull in pulls) and pulls[-1].lock_reason == "SPAM"
    comments = [request.line.count("addComment(") for request in sent if "addComment(" in request.line]
    assert comments == [4, 1, 1]  # the four below, the one of them that was left, and the locked one


def test_no_comment_is_sent_again_while_github_cannot_say_whether_it_was_posted(world):
    pulls = world.stack(2)
    world.sandbox.fail("^mutation.*addComment", applied=True)
    outage = world.sandbox.fail("^query.*a0: node", times=None)
    world.say(pulls[-1], MERGE)
    assert outage.fired
    assert all(is_cleaned_up(world, pull) for pull in pulls)


def test_a_write_whose_aim_is_met_is_no_error_and_any_other_refusal_is(world):
    low, top = world.stack(2)
    world.sandbox.before("^mutation.*closePullRequest", lambda: world.close(low))
    world.say(top, MERGE)
    assert is_cleaned_up(world, low) and is_cleaned_up(world, top)

    [stuck] = world.stack(1)
    world.sandbox.fail_field("closePullRequest", 422, times=None)
    with pytest.raises(MergebotError, match="GitHub said"):
        world.say(stuck, MERGE)
    assert stuck.state == "OPEN" and world.said(stuck).count("Landed as") == 1


def test_a_merge_is_tried_again_until_github_has_found_it_mergeable(world):
    pull = world.pull()
    world.sandbox.before(SQUASH, lambda: setattr(pull, "mergeable_at", world.clock.now() + 3))
    assert "Landed as" in world.say(pull, MERGE) and pull.state == "MERGED" and world.slept[0] == 1


def test_the_gate_is_read_again_before_each_try(world):
    pull = world.pull()
    world.sandbox.before(SQUASH, lambda: world.review(pull, "CHANGES_REQUESTED", by="carol"), skip=1)
    world.sandbox.fail(SQUASH, 405, message="Pull Request is not mergeable", times=2)
    assert "requested changes" in world.say(pull, MERGE) and not world.landed()


def test_a_lasting_refusal_to_merge_is_reported_in_githubs_words(world):
    pull = world.pull()
    refusal = world.sandbox.fail(SQUASH, 405, message="Base branch was modified.", times=None)
    reply = world.say(pull, MERGE)
    assert "Merge failed" in reply and "Base branch was modified." in reply and refusal.fired == 4
