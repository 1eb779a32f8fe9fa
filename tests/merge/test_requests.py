"""A request covers what existed when it was written, acts once, and survives anything."""

import pytest

from mergebot.errors import MergebotError
from mergebot.sandbox import RUNNING, failing

MERGE = "@mergebot merge"


def waiting(world):
    low, top = world.chain(2)
    slow = world.ci(top, RUNNING, workflow="Slow")
    assert "Merge started" in world.say(top, MERGE)
    return low, top, slow


def test_it_waits_without_repeating_itself_and_lands_on_the_event(world):
    low, top, slow = waiting(world)
    before = world.said(top)
    world.sweep()
    assert world.said(top) == before and "merging" in top.label_names
    world.finish(slow)
    world.settle()
    assert world.landed() == [low, top] and "merging" not in top.label_names
    assert "A merge is waiting" in before and "A merge is waiting" not in world.said(top)


ENDINGS = {
    "pushed to": lambda world, low, top: world.amend(top),
    "#1 was pushed to": lambda world, low, top: world.amend(low),
    "new base": lambda world, low, top: world.retarget(top, "main"),
    "#2 was closed": lambda world, low, top: (world.close(top), world.reopen(top)),
    "Merge cancelled": lambda world, low, top: world.comment(top, "@mergebot cancel"),
    "cancelled it on #1": lambda world, low, top: world.comment(low, "@mergebot cancel", by="bob"),
    "edited or deleted": lambda world, low, top: world.edit(top.comments[0], f"{MERGE} -i"),
    "deleted": lambda world, low, top: world.delete(top.comments[0]),
    "`bob` removed the label": lambda world, low, top: (world.unlabel(top, "merging"), world.label(top, "merging")),
    "`Merge started` comment": lambda world, low, top: world.delete(world.bot_comments(top)[0]),
    "`carol` removed the label": lambda world, low, top: (
        world.comment(top, MERGE),
        world.unlabel(top, "merging", by="carol"),
    ),
    "requested changes": lambda world, low, top: world.review(low, "CHANGES_REQUESTED", by="carol"),
}


@pytest.mark.parametrize("words", ENDINGS)
def test_what_ends_a_waiting_request_even_if_its_event_is_lost(world, words):
    low, top, slow = waiting(world)
    ENDINGS[words](world, low, top)
    world.finish(slow)
    assert words in world.sweep()
    assert not world.sweep() and not world.landed() and "merging" not in top.label_names


def test_a_stranger_cannot_cancel(world):
    low, top, slow = waiting(world)
    assert "is for the author or a writer" in world.say(top, "@mergebot cancel", by="dave")
    world.finish(slow)
    world.settle()
    assert world.landed() == [low, top]


def test_deleting_replies_and_adding_the_label_does_not_revive_a_request(world):
    _, top, slow = waiting(world)
    world.say(top, "@mergebot cancel")
    for comment in top.comments[-2:]:
        world.delete(comment)
    world.label(top, "merging")
    world.finish(slow)
    world.sweep()
    assert not world.landed() and "merging" not in top.label_names


@pytest.mark.parametrize("forgery", ["copied", "edited"])
def test_a_record_counts_only_as_the_bot_wrote_it(world, forgery):
    _, top, _ = waiting(world)
    record, was = world.bot_comments(top)[0], top.head
    world.amend(top)
    forged = record.body.replace(was, top.head)
    world.comment(top, forged, by="bob") if forgery == "copied" else world.edit(record, forged, by="bob")
    world.sweep()
    assert not world.landed() and "merging" not in top.label_names


@pytest.mark.parametrize("fork", [False, True])
def test_a_push_between_the_command_and_the_bot_does_not_land(world, fork):
    world.grant("dave", "write")
    pull = world.pull(fork=fork)
    world.comment(pull, MERGE, by="bob")
    world.amend(pull)
    assert "pushed to after the command" in world.sweep() and not world.landed()


def test_a_commit_that_had_checks_elsewhere_is_still_a_later_push(world):
    pull = world.pull()
    world.branch("side", pull.head)
    other = world.commit(branch="side")
    world.comment(pull, MERGE, by="bob")
    world.branch(pull.head_ref, other, by="alice")
    assert "pushed to after the command" in world.sweep() and not world.landed()


def test_a_push_in_the_commands_own_second_is_covered(world):
    pull = world.pull()
    with world.clock.held():
        world.comment(pull, MERGE)
        world.amend(pull)
    assert "Landed" in world.sweep()


def test_with_no_evidence_of_when_a_head_came_a_second_command_works(world):
    pull = world.pull(fork=True, ci=None)
    world.sandbox.fail("GET .*/activity", 404, times=None)
    assert "cannot tell" in world.say(pull, MERGE, by="bob")
    assert "Merge started" in world.say(pull, MERGE, by="bob")


@pytest.mark.parametrize("event", ["review", "cancel", "push", "check", "settings", "role"])
def test_everything_is_read_again_just_before_the_push(world, event):
    [pull] = world.stack(1)
    acts = {
        "review": lambda: world.review(pull, "CHANGES_REQUESTED", by="carol"),
        "cancel": lambda: world.comment(pull, "@mergebot cancel"),
        "push": lambda: world.amend(pull),
        "check": lambda: world.status(pull, "audit", "failure"),
        "settings": lambda: world.settings("approvals: {count: 2}"),
        "role": lambda: world.grant("bob", "read"),
    }
    late = world.sandbox.after("query .*collaborators" if event == "role" else "query .*checkSuites", acts[event])
    assert "## Merge" in world.say(pull, MERGE) and late.fired and not world.landed()


def test_it_rebuilds_when_trunk_moves_under_the_push(world):
    [pull] = world.stack(1)
    world.sandbox.before("^push", lambda: world.commit(message="Race"), times=2)
    world.say(pull, MERGE)
    assert [commit.title for commit in world.log()[:3]] == ["Part 1 (#1)", "Race", "Race"]


def test_it_does_not_undo_a_rewind_of_trunk(world):
    [pull] = world.stack(1)
    world.commit({"secret.txt": "oops\n"})
    world.sandbox.before("receive-pack", lambda: world.branch("main", world.first_commit))
    world.say(pull, MERGE)
    assert world.landed() == [pull] and "secret.txt" not in world.files()


@pytest.mark.parametrize("make", ["stack", "pull"])
@pytest.mark.parametrize("waits", [False, True])
def test_killed_after_any_write_it_finishes_exactly_once(world, make, waits):
    world.repo.closing_keywords = waits
    for writes in range(1, 20):
        pulls = getattr(world, make)(*[2] * (make == "stack"), **{"ci": RUNNING} if waits else {})
        pulls = pulls if isinstance(pulls, list) else [pulls]
        kill = world.die_after(writes)
        world.say(pulls[-1], MERGE)
        if waits:
            for pull in pulls:
                world.finish(pull)
            world.sweep()
        kill.stop()
        world.sweep()
        assert world.landed()[-len(pulls) :] == pulls and len(world.landed()) == writes * len(pulls)
        for pull in pulls:
            assert pull.state != "OPEN" and pull.label_names == {"release notes: core", "Merged"}
            assert world.said(pull).count("Landed as") == 1 and world.said(pull).count("Merge started") <= 1
        if not world.died:
            break
    assert writes > 3 and not world.died


@pytest.mark.parametrize("write", ["^push", "^mutation.*addComment", "^mutation.*closePullRequest"])
@pytest.mark.parametrize("applied", [False, True])
def test_a_failed_write_or_a_lost_reply_is_made_good_in_the_same_run(world, write, applied):
    pulls = world.stack(2)
    fault = world.sandbox.fail(write, applied=applied)
    world.say(pulls[-1], MERGE)
    assert fault.fired and world.landed() == pulls
    assert [(pull.state, len(world.bot_comments(pull))) for pull in pulls] == [("CLOSED", 1)] * 2


def test_one_failed_step_of_a_clean_up_is_redone(world):
    low, top = world.stack(2)
    world.sandbox.fail_field("closePullRequest")
    world.say(top, MERGE)
    world.sweep()
    assert low.state == top.state == "CLOSED"


def test_a_partial_read_is_an_error_and_never_an_empty_list(world):
    pull = world.pull()
    world.review(pull, "CHANGES_REQUESTED", by="carol")
    fault = world.sandbox.fail_field("reviews", times=None)
    with pytest.raises(MergebotError, match="could not answer in full"):
        world.say(pull, MERGE)
    fault.stop()
    assert "requested changes" in world.sweep() and not world.landed()


def test_a_short_rate_limit_is_waited_out_and_a_long_one_is_left_to_the_sweep(world):
    first, second = world.pull(), world.pull()
    world.sandbox.fail("^mutation", 403, message="secondary rate limit", headers={"Retry-After": "7"})
    assert "Landed" in world.say(first, MERGE) and world.slept == [7]
    world.sandbox.fail("query .*checkSuites", 429, headers={"Retry-After": "900"})
    with pytest.raises(MergebotError, match="rate limit"):
        world.say(second, MERGE)
    assert "Landed" in world.sweep() and world.slept == [7]


def test_one_pull_requests_trouble_does_not_hold_up_another(world):
    [stuck], fine = world.stack(1), world.pull()
    world.comment(stuck, MERGE), world.comment(fine, MERGE)
    world.sandbox.fail("^push", times=None)
    with pytest.raises(MergebotError, match="#1"):
        world.sweep()
    assert world.landed() == [fine]


def test_a_command_acts_once_even_if_its_reply_is_deleted(world):
    pull = world.pull(labels=[])
    world.say(pull, MERGE)
    event = world.last_event
    world.label(pull, "release notes: core")
    world.delete(world.bot_comments(pull)[0])
    world.run(event)
    assert not world.landed() and "Merge failed" not in world.said(pull)


def test_any_run_takes_up_a_lost_command_until_it_lapses(world):
    old, recent = world.pull(), world.pull()
    world.comment(old, MERGE)
    world.clock.advance(23 * 3600)
    world.comment(recent, MERGE)
    world.clock.advance(2 * 3600)
    world.say(old, "@mergebot help")
    assert world.landed() == [recent]


def test_a_sweep_costs_the_same_beside_many_idle_pull_requests(world):
    for _ in range(120):
        world.pull(ci=None, approved=False, labels=[])
    world.clock.advance(2 * 86400)
    with world.requests() as sent:
        world.sweep()
    assert len(sent) <= 8


def test_landings_come_before_status_comments_when_the_quota_is_low(world):
    ready, other = world.pull(), world.pull()
    world.hub.quota = 100
    world.comment(ready, MERGE)
    with pytest.raises(MergebotError, match="1 status comment must wait"):
        world.sweep()
    assert world.landed() == [ready] and not world.said(other)


@pytest.mark.parametrize("later", ["passes", "fails", "is re-run and fails"])
def test_ignore_current_waives_only_what_has_failed_by_then(world, later):
    pull = world.pull(ci=failing("test_old"))
    slow = world.ci(pull, RUNNING, workflow="Slow")
    assert "Waived by `-i`: `CI / test`" in world.say(pull, f"{MERGE} -i")
    if later == "is re-run and fails":
        world.rerun(first := world.repo.suites[pull.head][0])
        world.finish(first, failing("test_new"))
    world.finish(slow, failing("test_new") if later == "fails" else "success")
    answer = world.settle()
    if later == "passes":
        assert "Failures waived by" in world.log()[0].message
    else:
        assert "Merge failed" in answer and not world.landed()


def test_the_gate_is_read_again_after_a_rate_limit_on_the_merge_itself(world):
    pull = world.pull()
    world.sandbox.before("^PUT .*/merge", lambda: world.comment(pull, "@mergebot cancel"))
    world.sandbox.fail("^PUT .*/merge", 403, headers={"Retry-After": "60"})
    assert "Merge cancelled" in world.say(pull, MERGE) and not world.landed()


@pytest.mark.parametrize(
    ("match", "status", "words"),
    [
        ("^PUT .*/merge", 405, "Merge already in progress"),
        ("^PUT .*/merge", 405, "A pull request in a stack cannot be merged here"),
        ("^POST .*/labels", 422, "was submitted too quickly"),
    ],
)
def test_what_github_turns_away_for_now_does_not_end_the_request(world, match, status, words):
    pull = world.pull()
    fault = world.sandbox.fail(match, status, message=words)
    assert "Merge failed" not in world.say(pull, MERGE) and fault.fired
    assert world.landed() == [pull] and "Merged" in pull.label_names


def test_a_refused_command_says_that_an_earlier_request_stands(world):
    _, top, _ = waiting(world)
    assert "still stands" in world.say(top, MERGE, by="dave") and "merging" in top.label_names


def test_a_fetch_that_github_denies_is_answered(world):
    pull = world.pull()
    world.sandbox.fail("^git ", 403, times=None)
    with pytest.raises(MergebotError):  # the status comment cannot be made either
        world.say(pull, MERGE)
    assert "Merge failed" in world.said(pull) and "Contents permission" in world.said(pull)


def test_a_read_too_big_for_github_is_split(world):
    pulls = world.stack(4)
    slow = world.sandbox.fail("^query .*v2: object", 502, times=None)
    world.say(pulls[-1], MERGE)
    assert slow.fired and world.landed() == pulls


def test_a_waiting_request_survives_the_landing_of_a_lower_one_in_the_same_run(world):
    low, top = world.stack(2, ci=RUNNING)
    world.say(low, MERGE), world.say(top, MERGE)
    world.finish(low)
    world.settle()
    assert world.landed() == [low] and "merging" in top.label_names and "closed" not in world.said(top)


def test_a_clean_up_is_finished_after_the_repository_is_renamed(world):
    pull = world.pull()
    world.commit(message=f"Add a widget\n\nPull Request resolved: {pull.url}", files=world.files(pull))
    world.hub.rename(world.repo, "acme/gadgets")
    world.sweep()
    assert pull.state == "CLOSED" and "Merged" in pull.label_names
