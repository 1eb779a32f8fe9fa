"""A run spends by what has changed, and what it saves never costs a landing or a true status comment."""

import base64
import json
import shutil
import zlib

import pytest

from mergebot.core import record
from mergebot.errors import MergebotError
from mergebot.flows.dispatch import recent
from mergebot.sandbox import PASSING, RUNNING, checks, failing
from mergebot.sandbox.checks import Result

MERGE = "@mergebot merge"


def kinds(sent):
    return {request.kind for request in sent}


def status_of(world, pull):
    return next(comment for comment in world.bot_comments(pull) if '"kind":"status"' in comment.body)


def unrelated_run(world):
    """Drops the events that wait, as a concurrency group does, and starts a run about nothing."""
    world.runner.take_events()
    with world.requests() as sent:
        world.comment(world.issue("A question"), "Does @mergebot's help say?", "dave"), world.settle()
    assert sent
    return sent


def waiting_on_a_red_trunk(world):
    world.commit(ci=failing("test_old"))
    pull = world.pull(ci=failing("test_old"))
    runs = [world.ci(pull, RUNNING, workflow=name) for name in ("Docs", "Slow")]
    assert "Merge started" in world.say(pull, MERGE)
    return pull, *runs


@pytest.fixture(autouse=True)
def no_logs_on_disk(world, monkeypatch):
    """Each run of the Action gets a new machine."""
    run = world.run

    def run_afresh(*event):
        shutil.rmtree(world.runner.folder / "cache" / "logs", ignore_errors=True)
        run(*event)

    monkeypatch.setattr(world, "run", run_afresh)


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setattr(recent, "_BUSY", 0)


def test_a_request_whose_checks_have_not_changed_is_not_evaluated(world):
    waiting_on_a_red_trunk(world)
    sent = unrelated_run(world)
    assert kinds(sent) == {"query", "rest"} and not any("checkRuns" in request.line for request in sent)


def test_a_request_that_must_still_wait_downloads_no_log_again(world):
    pull, docs, slow = waiting_on_a_red_trunk(world)
    with world.requests() as sent:
        world.finish(docs), world.settle()
        assert "1 pending job, 1 unrelated failure" in status_of(world, pull).body
        world.finish(slow), world.settle()
    assert world.landed() == [pull] and "log" not in kinds(sent)


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("what", ["the last run", "a status", "the baseline", "a freeze", "the settings"])
def test_a_request_lands_though_the_run_for_what_freed_it_was_dropped(world, request, what, is_busy):
    if is_busy:
        request.getfixturevalue("busy")
    if what == "the baseline":
        world.commit(ci=RUNNING)
    pull = world.pull(ci={"the last run": RUNNING, "the baseline": failing("test_old")}.get(what, PASSING))
    if what in ("a status", "the settings"):
        world.status(pull, "docs", "pending")
    if what == "a freeze":
        world.label(freeze := world.issue("Stop"), "merge blocking")
    assert "Merge started" in world.say(pull, MERGE)
    unrelated_run(world)
    assert not world.landed()
    {
        "the last run": lambda: world.finish(pull),
        "a status": lambda: world.status(pull, "docs"),
        "the baseline": lambda: world.finish("main", failing("test_old")),
        "a freeze": lambda: world.close(freeze),
        "the settings": lambda: world.settings("checks: {ignored: [docs]}"),
    }[what]()
    unrelated_run(world)
    assert world.landed() == [pull]


@pytest.mark.parametrize(
    "what, words", [("a failure", "test_mine"), ("a push below", "was pushed to"), ("the time", "Merge failed")]
)
def test_a_request_ends_though_no_run_was_about_it(world, busy, what, words):
    low, top = world.chain(2, ci=RUNNING)
    world.ci(top, RUNNING, workflow="Slow")
    assert "Merge started" in world.say(top, MERGE)
    {
        "a failure": lambda: world.finish(low, failing("test_mine")),
        "a push below": lambda: world.amend(low, {"more.txt": "1\n"}, ci=RUNNING),
        "the time": lambda: world.clock.advance(7 * 3600),
    }[what]()
    unrelated_run(world)
    assert words in world.said(top) and "merging" not in top.label_names


def test_a_job_that_is_ignored_and_never_ends_does_not_hide_the_end_of_the_one_awaited(world, busy):
    world.settings("checks: {ignored: ['Nightly']}")
    pull = world.pull(ci=RUNNING)
    [awaited] = world.repo.suites[pull.head]
    world.ci(pull, RUNNING, workflow="Nightly")
    world.say(pull, MERGE)
    world.finish(awaited)
    unrelated_run(world)
    assert world.landed() == [pull]


def test_a_run_that_a_comment_starts_on_trunk_is_no_news_of_a_baseline(world):
    """Each edit of the status comment would start another such run."""
    trunk = world.commit(ci=RUNNING)
    world.say(world.pull(ci=failing("test_old")), MERGE)
    checks.start_suite(world.repo, trunk, "main", "issue_comment", "github-actions", "Greeter")
    assert kinds(unrelated_run(world)) == {"query", "rest"}


def test_runs_that_cannot_be_listed_hold_up_no_other_request_or_status_comment(world):
    bad, ready, shown = (world.pull(ci=RUNNING) for _ in range(3))
    world.say(bad, MERGE), world.say(ready, MERGE)
    world.finish(ready), world.finish(shown)
    world.sandbox.fail(f"^query .*checkSuites.*{bad.head}", times=None)
    with pytest.raises(MergebotError, match=f"#{bad.number}: GitHub is not answering"):
        unrelated_run(world)
    assert world.landed() == [ready] and "merge normally" in world.said(shown)


def test_on_a_busy_repository_a_locked_pull_requests_status_comment_stays_true(world, busy):
    pull = world.pull(ci=RUNNING)
    world.say(pull, "@mergebot status")
    world.lock(pull), world.finish(pull, failing("test_mine")), world.settle()
    assert "test_mine" in status_of(world, pull).body


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_sweep_finds_the_re_run_that_a_settled_status_comment_missed(world, request, is_busy):
    if is_busy:
        request.getfixturevalue("busy")
    pull = world.pull()
    world.settle(), world.clock.advance(3600), world.sweep(), world.clock.advance(3600)
    world.ci(pull, failing("test_mine"))
    world.sweep()
    assert "test_mine" in status_of(world, pull).body


def test_a_second_failure_in_another_apps_suite_is_news(world, busy):
    pull = world.pull()
    suite = world.ci(pull, {"lint": "failure"}, app="circleci")
    world.say(pull, "@mergebot status"), world.clock.advance(60)
    checks.report(suite, {"spelling": Result("failure", "")})
    world.sweep()
    assert "spelling" in status_of(world, pull).body


def test_a_sweep_finds_the_approval_that_came_just_before_the_status_comment_was_written(world, busy):
    pull = world.pull(approved=False)
    world.sandbox.before("^mutation.*addComment", lambda: world.approve(pull))
    assert "cannot merge yet" in world.sweep()
    assert "merge normally" in world.sweep()


def test_the_status_comment_of_a_dropped_run_is_written_by_the_next(world):
    pull = world.pull(ci=RUNNING)
    first, second = world.repo.suites[pull.head][0], world.ci(pull, RUNNING, workflow="Docs")
    world.finish(first, failing("test_mine"))
    unrelated_run(world)
    assert "test_mine" in status_of(world, pull).body and "1 pending job" in status_of(world, pull).body
    world.finish(second)
    unrelated_run(world)
    assert "pending job" not in status_of(world, pull).body
    assert kinds(unrelated_run(world)) == {"query", "rest"}


def test_on_a_busy_repository_a_status_comment_shows_the_first_report_the_first_failure_and_the_end(world, busy):
    pull = world.pull(ci=None)
    runs = [world.ci(pull, RUNNING, workflow=f"W{n}") for n in range(5)]
    ends = [PASSING, PASSING, failing("test_one"), failing("test_two"), PASSING]
    written = []
    for run, end in zip(runs, ends, strict=True):
        world.finish(run, end)
        written.append(bool(world.settle()))
    assert written == [True, False, True, False, True] and "test_two" in status_of(world, pull).body


def test_status_comments_past_the_limit_are_left_for_a_later_run_and_a_merge_is_not(world, monkeypatch):
    monkeypatch.setattr(recent, "_STATUSES_A_MINUTE", 3)
    *others, ready = [world.pull() for _ in range(6)]
    world.comment(ready, MERGE)
    with pytest.raises(MergebotError, match="2 status comments must wait"):
        world.sweep()
    assert world.landed() == [ready] and sum(bool(world.said(pull)) for pull in others) == 3
    world.clock.advance(120)
    unrelated_run(world)
    assert all("merge normally" in world.said(pull) for pull in others)


def test_a_sweep_costs_no_more_requests_for_eight_pull_requests_than_for_two(world):
    def cost(count):
        for _ in range(count):
            world.pull()
        with world.requests() as sent:
            world.sweep()
        return sum(request.kind != "mutation" for request in sent)

    assert cost(2) >= cost(6)


def forge(world, pull, by):
    """Makes the kept reading of the pull request's own log say that it failed as trunk did."""
    comment = status_of(world, pull)
    found = record.read(comment.body)
    plain = zlib.decompress(base64.b64decode(found.readings)).replace(b"test_mine", b"test_old")
    assert json.loads(plain)
    forged = found.model_copy(update={"readings": base64.b64encode(zlib.compress(plain)).decode()})
    world.edit(comment, f"{record.text_of(comment.body)}\n{forged.line()}", by=by)


@pytest.mark.parametrize("by", ["alice", "github-actions[bot]", "mergebot[bot]"])
def test_a_kept_reading_counts_only_if_nobody_but_the_bot_wrote_it(world, by):
    world.commit(ci=failing("test_old"))
    pull = world.pull(ci=failing("test_mine"))
    world.settle()
    forge(world, pull, by)
    world.say(pull, MERGE)
    assert bool(world.landed()) == (by == "mergebot[bot]")  # which shows that the forgery itself is sound


def test_with_the_workflows_own_token_no_reading_is_kept_in_a_comment(world):
    world.hub.app.bot.login = "github-actions[bot]"
    pull = world.pull(ci=failing("test_mine"))
    world.settle()
    assert "test_mine" in status_of(world, pull).body and record.read(status_of(world, pull).body).readings == ""


def test_a_steps_whole_output_is_never_copied_into_a_comment(world):
    lines = ["##[group]Run ./check.sh", "./check.sh", "##[endgroup]", *(f"checked part_{'x' * n}" for n in range(40))]
    pull = world.pull(ci=Result("failure", "\n".join([*lines, "##[error]Process completed with exit code 1."])))
    world.settle()
    assert record.read(status_of(world, pull).body).readings == ""


@pytest.mark.parametrize("label, is_evaluated", [("bug", False), ("unstable", True)])
def test_only_an_issue_that_can_change_a_decision_wakes_the_waiting_requests(world, label, is_evaluated):
    pull = world.pull(ci={"test": PASSING, "slow": RUNNING})
    world.say(pull, MERGE)
    world.label(world.issue("UNSTABLE CI / slow"), label)
    [event] = [event for event in world.hub.events if event.name == "issues" and event.payload["action"] == "labeled"]
    world.run(event)
    assert bool(world.landed()) == is_evaluated
