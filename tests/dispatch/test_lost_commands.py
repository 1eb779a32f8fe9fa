"""No command is lost in silence: `cancel`, edited and old comments, reviews, and locked conversations."""

import json
from pathlib import Path

import pytest

from mergebot.core import record
from mergebot.errors import MergebotError
from mergebot.sandbox import RUNNING
from mergebot.sandbox.model import Comment

MERGE = "@mergebot merge"
REVERT = '@mergebot revert -m "it broke" -c weird'
NOT_RUN = "I did not run"
DAY = 86400


def waiting(world):
    pull = world.pull(ci=RUNNING)
    assert "Merge started" in world.say(pull, MERGE)
    return pull


def swept(world):
    """Leaves the trace of a scheduled run that succeeded."""
    world.ci("main", workflow="mergebot").event = "schedule"


def lands(world, pull):
    world.finish(pull)
    world.sweep()
    return pull in world.landed()


@pytest.mark.parametrize("how", ["reason", "edited", "edited in", "edited in by a writer", "review", "old"])
def test_cancel_always_cancels(world, how):
    pull = world.pull(ci=RUNNING)
    earlier = world.comment(pull, "@mergebot help", by="dave" if "writer" in how else "bob")
    world.say(pull, MERGE)
    cancel = "@mergebot cancel, this corrupts the index"
    if how == "review":
        world.review(pull, body=cancel)
    elif how.startswith("edited in"):
        world.edit(earlier, cancel, by="bob")
    else:
        comment = world.comment(pull, cancel, by="bob")
        if how == "edited":
            world.edit(comment, f"{cancel}!")
        if how == "old":
            world.clock.advance(2 * DAY)
    assert not lands(world, pull) and "cancelled" in world.said(pull) and NOT_RUN not in world.said(pull)
    assert "Landed" in world.say(pull, MERGE)


def test_editing_a_cancel_that_has_acted_does_not_stop_the_next_merge(world):
    pull = waiting(world)
    cancel = world.comment(pull, "@mergebot cancel, wiat")
    world.settle()
    world.say(pull, MERGE)
    world.edit(cancel, "@mergebot cancel, wait")
    assert lands(world, pull)


def test_a_stranger_cannot_cancel_by_editing(world):
    pull = waiting(world)
    world.edit(world.comment(pull, "Hm", by="dave"), "@mergebot cancel")
    assert lands(world, pull)


def test_a_revert_that_is_edited_into_a_cancel_does_not_run(world):
    [pull] = world.stack(1)
    world.say(pull, MERGE)
    comment = world.comment(pull, REVERT)
    world.sandbox.before("^push", lambda: (world.commit(message="Race"), world.edit(comment, "@mergebot cancel")))
    world.sweep()
    assert world.log()[0].title == "Race"


def lose(world, thread, how, line=MERGE, by="alice"):
    if how == "start its line":
        return world.comment(thread, f"Looks good, {line}", by)
    comment = world.comment(thread, line, by)
    if how == "was edited":
        world.edit(comment, f"Thanks!\n{line}")
    else:
        world.clock.advance(3 * DAY)


@pytest.mark.parametrize("how", ["start its line", "was edited", "over a day old"])
def test_a_writer_is_told_once_that_a_command_did_nothing(world, how):
    theirs, pull = world.pull(fork=True, ci=None), world.pull()
    lose(world, theirs, how, by="dave")
    lose(world, pull, how)
    world.die_after(1)
    world.sweep()
    world.sweep()
    [told] = [comment for comment in world.bot_comments(pull) if NOT_RUN in comment.body]
    assert how in told.body and f"\n    {MERGE}\n" in told.body and not world.said(theirs)
    world.delete(told)
    assert NOT_RUN not in world.sweep() and not world.landed()


def test_mending_a_command_by_editing_is_answered_and_other_edits_are_not(world):
    pull = world.pull(labels=[])
    typo, refused = world.comment(pull, "@mergebot lable bug"), world.comment(pull, f"Plaese:\n{MERGE}")
    world.settle()
    world.edit(refused, f"Please:\n{MERGE}")
    assert not world.sweep()
    world.edit(typo, "@mergebot label bug")
    assert "was edited" in world.sweep() and not pull.label_names and not world.sweep()


def test_a_stray_command_does_not_keep_the_others_in_its_comment_from_running(world):
    pull = world.pull()
    answer = world.say(pull, f"@mergebot label bug\nand then {MERGE}")
    assert "start its line" in answer and "bug" in pull.label_names and not world.landed()
    assert NOT_RUN not in world.say(pull, "I like the @mergebot label command")


def test_after_an_outage_a_sweep_says_which_commands_lapsed(world):
    too_old, issue, reviewed = world.pull(), world.issue("A question"), world.pull()
    swept(world)
    world.comment(too_old, MERGE)
    world.clock.advance(10 * DAY)
    world.comment(issue, "@bot label bug")
    world.review(reviewed, body="@bot merge")
    world.comment(reviewed, "Coverage is fine.", by="coverage[bot]")
    world.clock.advance(5 * DAY)
    world.sweep()
    assert NOT_RUN in world.said(issue) and NOT_RUN in world.said(reviewed) and not world.said(too_old)
    assert not world.landed() and not issue.label_names


def test_a_first_run_leaves_alone_what_is_settled_or_was_for_another_bot(world):
    pulls = merged, answered, other_name, called_off, repeated = [world.pull(ci=None) for _ in range(5)]
    for pull in pulls:
        world.comment(pull, "@bot merge" if pull is other_name else MERGE)
    world.press_merge(merged)
    world.comment(answered, "Merge failed", by="old-lander[bot]")
    world.comment(called_off, "@mergebot cancel")
    world.comment(repeated, MERGE)
    world.clock.advance(3 * DAY)
    world.sweep()
    assert [len(world.bot_comments(pull)) for pull in pulls] == [0, 0, 0, 0, 1]


def test_what_the_first_release_answered_opens_and_is_not_answered_again(world):
    pull = world.pull(ci=None)
    for row in json.loads((Path(__file__).parents[1] / "data/conversation-950fd02.json").read_text()):
        author, now = world.hub.account(row["by"]), world.clock.now()
        comment = world.hub.keep(Comment(author, row["body"], now, pull, id=row["id"]))
        pull.comments.append(comment)
        if author.kind == "Bot":
            assert record.read(comment.body).line() == comment.body.rpartition("\n")[2]
    world.clock.advance(3 * DAY)
    world.edit(pull.comments[0], f"Thanks!\n{pull.comments[0].body}")
    assert NOT_RUN not in world.say(pull, "@mergebot help")


@pytest.mark.parametrize("more_reviews", [0, 25])
def test_any_run_finds_a_command_in_a_review_and_runs_it_once(world, more_reviews):
    pull, issue = world.pull(approved=False), world.issue("Elsewhere")
    world.review(pull, "APPROVED", body=f"Nice.\n\n{MERGE}")
    for _ in range(more_reviews):
        world.review(pull, by="carol")
    world.say(issue, "@mergebot help")
    assert world.landed() == [pull] and not world.sweep()


def test_reviews_that_cannot_be_listed_hold_up_no_comment(world):
    pull = world.pull()
    world.sandbox.fail("^query .*updated: pullRequests", times=None)
    with pytest.raises(MergebotError, match="left for the next run"):
        world.say(pull, MERGE)
    assert world.landed() == [pull]


def test_on_locked_conversations_a_kill_after_any_write_repeats_nothing_and_leaves_them_locked(world):
    for writes in range(1, 20):
        pulls = low, top = world.stack(2)
        for pull in pulls:
            world.lock(pull, "TOO_HEATED")
        for pull, command, state, label in ((top, MERGE, "CLOSED", "Merged"), (low, REVERT, "OPEN", "Reverted")):
            commits, kill = len(world.log()), world.die_after(writes)
            world.comment(pull, command)
            world.sweep()
            kill.stop()
            assert [(pull.locked, pull.lock_reason) for pull in pulls] == [(True, "TOO_HEATED")] * 2
            world.sweep()
            assert len(world.log()) == commits + 2
            assert all(pull.state == state and label in pull.label_names and pull.locked for pull in pulls)
        assert all(world.said(pull).count("Landed as") == world.said(pull).count("## Reverted") == 1 for pull in pulls)
        world.clock.advance(3 * DAY)
        if not world.died:
            break
    assert writes > 3 and not world.died


@pytest.mark.parametrize("failures", [1, 2])
def test_a_request_that_github_cut_off_does_not_leave_it_unlocked(world, failures):
    issue = world.issue("Heated")
    world.lock(issue, "SPAM")
    world.sandbox.fail_field("lockLockable", times=failures)
    world.say(issue, "@mergebot help")
    assert (issue.locked, issue.lock_reason, len(world.bot_comments(issue))) == (True, "SPAM", 1)
    world.unlock(issue)
    assert world.say(issue, "@mergebot help") and not issue.locked


def test_it_does_not_unlock_for_a_status_comment_that_nobody_asked_for(world):
    pull = world.pull()
    world.lock(pull)
    assert not world.sweep()
    assert "merge normally" in world.say(pull, "@mergebot status") and pull.locked


def test_a_command_typed_right_under_a_quote_is_not_lost(world):
    pull = world.pull(ci=RUNNING)
    assert "under a quote" in world.say(pull, f"> Is it ready?\n{MERGE}") and "merging" not in pull.label_names
    world.say(pull, MERGE)
    assert not world.say(pull, "> @mergebot cancel\nWhy would we?\n```\n> a\n@mergebot cancel\n```")
    assert "cancelled" in world.say(pull, "> It rewrites the index.\n@mergebot cancel") and not lands(world, pull)


def test_a_label_command_that_did_nothing_is_told_after_the_landing_too(world):
    pull = world.pull()
    world.say(pull, MERGE)
    assert NOT_RUN in world.say(pull, "Sorry, @mergebot label bug")
    assert not world.say(pull, f"All it took was {MERGE}")
