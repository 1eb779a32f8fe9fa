"""Reads where GitHub is not tidy: time-outs, older servers and events that come as null."""

import json

import pytest

from mergebot.sandbox import PASSING, RUNNING, checks, failing, graph
from mergebot.sandbox.checks import Result
from mergebot.sandbox.wire import json_reply

MERGE = "@mergebot merge"
LOST = Result("failure", "##[error]The runner has received a shutdown signal.")


def green(count):
    return {f"shard {n}": PASSING for n in range(count)}


def rewrite_replies(monkeypatch, change):
    execute = graph.execute
    monkeypatch.setattr(graph, "execute", lambda *given: change(execute(*given)))


def time_out_above(monkeypatch, world, most, counted="completedAt"):
    """Returns the list of the queries that timed out, each for holding too many jobs or comments."""
    timed_out, serve = [], world.sandbox._serve

    def serve_in_time(request):
        reply = serve(request)
        if request.kind == "query" and reply.body.count(f'"{counted}"'.encode()) > most:
            timed_out.append(request.body)
            return json_reply({"message": "We couldn't respond to your request in time."}, 504)
        return reply

    monkeypatch.setattr(world.sandbox, "_serve", serve_in_time)
    return timed_out


@pytest.mark.parametrize("workflows, jobs", [(6, 20), (1, 130)], ids=["many runs", "one long run"])
def test_after_a_time_out_it_asks_for_less_and_still_reads_every_job(world, monkeypatch, workflows, jobs):
    pull = world.pull()
    for n in range(workflows):
        last = failing("test_mine") if n == workflows - 1 else PASSING
        world.ci(pull, green(jobs) | {"last": last}, workflow=f"W{n}")
    timed_out = time_out_above(monkeypatch, world, 50)
    assert "test_mine" in world.say(pull, MERGE) and not world.landed()
    assert 0 < len(timed_out) == len(set(timed_out)) <= 4


def test_a_discussion_that_outlasts_a_query_is_read_in_short_pages(world, monkeypatch):
    pull = world.pull()
    for _ in range(60):
        world.comment(pull, "A thought.", "bob")
    time_out_above(monkeypatch, world, 40, counted="viewerDidAuthor")
    world.say(pull, MERGE)
    assert world.landed() == [pull]


def test_a_waiting_request_that_cannot_be_read_holds_up_no_other(world):
    bad, good = world.pull(ci=RUNNING), world.pull(ci=RUNNING)
    world.say(bad, MERGE), world.say(good, MERGE)

    def reads_its_comments(sent):
        return "comments" in sent.line and ("$label" in sent.line or bad.number in sent.json["variables"].values())

    world.sandbox.fail(lambda sent: sent.kind == "query" and reads_its_comments(sent), times=None)
    world.finish(good)
    with pytest.raises(Exception, match=f"#{bad.number}: GitHub is not answering"):
        world.sweep()
    assert world.landed() == [good]


def test_a_pull_request_that_always_times_out_is_not_asked_for_again_and_again(world, monkeypatch):
    pull = world.pull()
    for _ in range(20):
        world.comment(pull, "A thought.", "bob")
    timed_out = time_out_above(monkeypatch, world, 15, counted="viewerDidAuthor")
    with pytest.raises(Exception, match=f"#{pull.number}: GitHub is not answering"):
        world.say(pull, MERGE)
    assert len(timed_out) == 4  # shared, alone, and twice with short pages


def test_a_server_with_no_run_attempt_lands_and_still_counts_the_re_runs(world):
    error = {
        "message": "Field 'runAttempt' doesn't exist on type 'WorkflowRun'",
        "extensions": {"code": "undefinedField"},
    }
    world.sandbox.before("runAttempt", lambda: json_reply({"errors": [error]}), times=None)
    ready, unlucky = world.pull(), world.pull(ci=LOST)
    world.say(ready, MERGE)
    assert world.landed() == [ready]
    assert "Merge started" in world.say(unlucky, MERGE)
    world.finish(unlucky, LOST)
    assert "Merge failed" in world.settle()
    assert [run.attempt for run in world.repo.suites[unlucky.head]] == [2]


@pytest.mark.parametrize("says_why", [False, True])
def test_an_event_about_a_deleted_label_is_passed_over(world, monkeypatch, says_why):
    pull, freeze = world.pull(), world.issue("Trunk is on fire")
    world.label(pull, "bug"), world.label(freeze, "bug", "merge blocking")

    def without_the_label(reply):
        def drop(node):
            return None if node.get("label") == {"name": "bug"} else node

        changed = json.loads(json.dumps(reply), object_hook=drop)
        errors = [{"message": "Cannot return null for non-nullable field LabeledEvent.label"}]
        return changed | {"errors": errors} if says_why and changed != reply else changed

    rewrite_replies(monkeypatch, without_the_label)
    assert "frozen" in world.say(pull, MERGE)
    world.close(freeze), world.settle()
    assert world.landed() == [pull]


def test_the_bots_own_runs_on_trunk_cost_one_request_for_each_hundred_however_many_commits_have_them(world):
    def cost():
        pull = world.pull(ci=failing("test_old"))
        with world.requests() as sent:
            assert "1 unrelated failure" in world.say(pull, "@mergebot status")
        return sum(request.kind == "query" for request in sent)

    shas = [world.commit(ci=failing("test_old")) for _ in range(6)]
    before = cost()
    for sha in shas:
        for _ in range(110):
            checks.start_suite(world.repo, sha, "main", "schedule", "github-actions", "mergebot")
    assert cost() <= before + 1
