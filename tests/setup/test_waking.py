"""Which events start a run: the workflows that `init` writes, evaluated on the sandbox's payloads."""

import re

import pytest

from mergebot.core import workflows
from mergebot.core.relay import RELAY_WORKFLOW, relayed_pull
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.workflows import expressions
from mergebot.sandbox import PASSING, RUNNING, checks, issues
from mergebot.sandbox.relay import relayed
from mergebot.sandbox.runner import SCHEDULE
from mergebot.setup import starts, workflow

AWKWARD = 'it\'s "${{ gpu }}"'
HANDLES = ["mergebot", "lander"]
OWN = workflows.parse(DEFAULT_WORKFLOW, workflow.render(["CI"], ["main"], HANDLES, "a/mergebot@v1", labels=[AWKWARD]))
RELAY = workflows.parse(RELAY_WORKFLOW, workflow.render_relay(HANDLES))


def starts_a_run(event):
    """It fails where the evaluator cannot work the condition out, which would pass for a run."""
    if not starts.is_triggered(OWN, event.name, event.payload):
        return False
    github = {"event_name": event.name, "event": event.payload}
    holds = expressions.holds(workflow.job(OWN)["if"], expressions.Partial(github=github))
    assert holds is not None
    return holds


@pytest.fixture
def runs(world):
    """Gives the events that started a run since it was last called, after the relay has passed them on."""
    seen = []

    def take():
        fresh = world.hub.events[len(seen) :]
        seen.extend(fresh)
        return [event for event in (relayed(RELAY, event) for event in fresh) if starts_a_run(event)]

    return take


def test_comments_start_a_run_when_they_name_the_bot_or_did(world, runs):
    pull = world.pull()
    runs()
    chat = world.comment(pull, "Thanks, @bob")
    world.edit(chat, "Thank you, @bob")
    world.delete(chat)
    assert not runs()
    command = world.comment(pull, "Ready.\r\n@LANDER merge")
    assert runs()
    for body in ("Not yet", "@Mergebot cancel"):
        world.edit(command, body)
        assert runs()
    world.delete(command)
    assert runs()
    issues.add_comment(pull, world.hub.account("renovate[bot]"), "@mergebot merge")
    assert runs()
    assert starts_a_run(SCHEDULE)


def test_nothing_that_the_bot_does_starts_a_run_but_tampering_with_its_comment_does(world, runs):
    stack = world.stack(2, ci=RUNNING)
    runs()
    assert "@mergebot" in world.say(stack[-1], "@mergebot help")
    world.say(stack[-1], "@mergebot merge")
    world.finish(stack[0]), world.finish(stack[1]), world.settle()
    assert world.landed() == stack
    assert [event.name for event in runs()] == ["issue_comment"] * 2 + ["workflow_run"] * 2
    world.edit(world.bot_comments(stack[0])[-1], "Gone", by="bob")
    assert runs()
    world.commit(ci=None)
    assert [event.name for event in runs()] == ["push"]
    world.branch("release/1")  # where the environment would refuse the run
    assert not runs()


def test_issues_start_a_run_when_they_bear_on_merges_or_have_subscribers(world, runs):
    runs()
    bug = world.issue("A bug", labels=["bug"])
    world.unlabel(bug, "bug"), world.close(bug), world.reopen(bug)
    assert not runs()
    world.label(bug, AWKWARD)
    assert runs()
    for label in ("Merge Blocking", "skipped", "unstable"):
        issue = world.issue("Trouble", labels=[label])
        world.close(issue), world.reopen(issue), world.edit(issue, title="More"), world.unlabel(issue, label)
        assert [event.payload["action"] for event in runs()] == ["labeled", "closed", "reopened", "edited", "unlabeled"]


def test_the_end_of_ci_starts_a_run_unless_the_head_is_known_to_be_replaced(world, runs):
    pull = world.pull(ci=None)
    runs()
    world.status(pull, "deploy", "pending")
    run = world.ci(pull, RUNNING)
    assert not runs()
    world.status(pull, "deploy", "error")
    checks.cancel(run)
    status, end = runs()
    assert (status.name, end.payload["workflow_run"]["event"]) == ("status", "pull_request")

    def starts_with(heads, **changes):
        pulls = [{"head": {"sha": sha}} for sha in heads]
        end.payload["workflow_run"] |= {"head_repository": end.payload["repository"], "pull_requests": pulls} | changes
        return starts_a_run(end)

    assert not starts_with(["newer"])
    assert starts_with(["newer", pull.head]) and starts_with([])
    assert starts_with(["newer"], head_repository={"id": 7})  # for a fork, GitHub lists unrelated pull requests
    assert starts_with(["newer"], event="push")  # it may be a baseline


@pytest.mark.parametrize("fork", [False, True])
def test_the_relay_passes_on_reviews_and_labels(world, runs, fork):
    pull = world.pull(fork=fork, draft=True)
    runs()
    world.review(pull, body="A few nits")
    assert not runs()
    world.review(pull, body="@Lander merge")
    world.review(pull, "CHANGES_REQUESTED")
    world.dismiss(world.approve(pull))
    world.label(pull, "bug"), world.unlabel(pull, "bug"), issues.announce(pull, pull.author, "ready_for_review")
    assert [relayed_pull(event.payload["workflow_run"]["display_title"]) for event in runs()] == [pull.number] * 7
    world.close(pull), world.label(pull, "bug")
    assert not runs()
    world.review(pull, body="@mergebot revert -m 'It broke trunk'")
    assert runs()


def test_beside_a_published_check_the_relay_tells_of_a_new_base_and_of_no_other_edit(world):
    relay = workflows.parse(RELAY_WORKFLOW, workflow.render_relay(HANDLES, on_new_base=True))
    world.branch("next")
    pull = world.pull(base="next")
    for act, wakes in (
        (lambda: world.edit(pull, "Other words"), False),
        (lambda: world.retarget(pull, "main"), True),
        (lambda: world.approve(pull), True),
        (lambda: world.label(pull, "bug"), True),
    ):
        act()
        assert starts_a_run(relayed(relay, world.hub.events[-1])) == wakes


def test_the_relay_holds_no_key_and_takes_no_runner():
    assert RELAY.document["permissions"] == {} and not {"secrets", "environment"} & set(
        re.findall(r"\w+", str(RELAY.document))
    )
    for event in RELAY.triggers:
        assert (
            expressions.holds(RELAY.jobs["relay"].condition, expressions.Partial(github={"event_name": event})) is False
        )


@pytest.mark.parametrize("fork", [False, True])
def test_an_approval_a_label_and_a_command_in_a_review_need_no_sweep(world, fork):
    world.runner.has_relay = True
    pull = world.pull(fork=fork, approved=False, labels=[])
    assert "approval" in world.settle()
    world.approve(pull)
    status = world.settle()
    assert "approval" not in status and "It needs a label" in status
    world.label(pull, "release notes: core")
    assert "You can merge normally" in world.settle()
    world.review(pull, body="@mergebot merge")
    world.settle()
    assert world.landed() == [pull]


def test_the_relays_run_is_no_check(world):
    """Without the relay, a pull request with no check at all waits."""
    world.commit({".github/workflows/ci.yml": None, RELAY_WORKFLOW: workflow.render_relay(HANDLES)})
    pull = world.pull(ci=None)
    run = checks.start_suite(world.repo, pull.head, pull.head_ref, "pull_request", "github-actions", RELAY.name)
    assert run.path == RELAY_WORKFLOW
    checks.report(run, {"relay": PASSING})
    assert "Merge started" in world.say(pull, "@mergebot merge") and not world.landed()
