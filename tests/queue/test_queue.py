"""Land checks and the merge queue, through the Action. The planner's own properties are in test_queue_plan.py."""

import json
import random

import pytest

from mergebot.sandbox import PASSING, RUNNING, Result, failing

MERGE = "@mergebot merge"


def candidates(world):
    return [ref.removeprefix("refs/heads/") for ref in world.repo.refs if "/mergebot/queue/" in ref]


def run_ci(world, judge=lambda files: PASSING):
    """Tests each new candidate, round by round, and returns how many each round had."""
    rounds = []
    while fresh := [name for name in candidates(world) if not _runs_of(world, name)]:
        for name in fresh:
            world.ci(name, judge(world.files(name)))
        rounds.append(len(fresh))
        world.sweep()
    return rounds


def _runs_of(world, branch):
    return [run for run in world.repo.suites.get(world.sha(branch), []) if run.branch == branch]


def enqueue(world, names, queue=""):
    world.settings(f"queue: {{always: true, {queue}}}\nchecks: {{timeout: 2h}}")
    pulls = [world.pull(f"Add {name}", {name: "x\n"}) for name in names]
    for pull in pulls:
        world.comment(pull, MERGE)
    world.sweep()
    return pulls


def test_requests_are_tested_side_by_side_and_the_tested_commit_lands(world):
    pulls = enqueue(world, "abcd", "parallel: 3")
    assert "**Place 2 in the queue.** Its candidate" in world.said(pulls[1]) and "No candidate" in world.said(pulls[3])
    assert run_ci(world) == [3, 1] and world.landed() == pulls
    assert world.repo.suites[world.sha()][0].branch.startswith("mergebot/queue/") and not candidates(world)
    assert all(pull.state == "CLOSED" and "merging" not in pull.label_names for pull in pulls)


def test_a_batch_is_told_and_closed_in_two_requests(world):
    pulls = enqueue(world, "abc", "batch: 3, parallel: 1")
    with world.requests() as sent:
        run_ci(world)
    assert all(pull.state == "CLOSED" and world.said(pull).count("Landed as") == 1 for pull in pulls)
    assert sum(request.kind == "mutation" for request in sent) == 2


def at_rest(world):
    """Gives three queued requests, of which two have a candidate with running CI."""
    pulls = enqueue(world, "abc", "parallel: 2")
    for name in candidates(world):
        world.ci(name, RUNNING)
    world.sweep()
    return pulls


def unrelated_run(world):
    """Drops the events that wait, as GitHub drops pending runs. Gives the requests of a run about something else."""
    issue = world.issue("A question")
    with world.requests() as sent:
        world.say(issue, "@mergebot help")
    return sent


def test_a_run_about_something_else_leaves_a_resting_queue_unread(world):
    at_rest(world)
    sent = unrelated_run(world)
    assert not any("checkRuns" in request.line or not request.is_api for request in sent)


@pytest.mark.parametrize("news", ["passes", "times out", "is deleted", "is overtaken", "loses its request"])
def test_any_run_moves_the_queue_on_after_news_of_its_first_candidate(world, news):
    first, *_ = at_rest(world)
    [name] = [name for name in candidates(world) if f"/pr-{first.number}-" in name]
    {
        "passes": lambda: world.finish(name),
        "times out": lambda: world.clock.advance(3 * 3600),
        "is deleted": lambda: world.delete_branch(name),
        "is overtaken": world.commit,
        "loses its request": lambda: world.unlabel(first, "merging"),
    }[news]()
    before = candidates(world)
    unrelated_run(world)
    assert candidates(world) != before and world.landed() == [first] * (news == "passes")


@pytest.mark.parametrize("queue", ["batch: 1", "batch: 4, parallel: 1"])
def test_only_the_request_that_causes_a_failure_is_refused_even_on_a_red_trunk(world, queue):
    a, b, c, d = enqueue(world, "abcd", queue)
    world.ci("main", failing("test_old"))
    run_ci(world, lambda files: failing("test_old", *["test_both"] * ({"a", "c"} <= files.keys())))
    assert world.landed() == [a, b, d] and "test_both" in world.said(c) and "Merge failed" in world.said(c)


def test_landing_a_short_candidate_or_one_more_approval_does_not_retest_a_long_one(world):
    a, b = enqueue(world, "ab")
    short, long = sorted(candidates(world))
    world.approve(b, "carol")
    world.ci(short), world.ci(long, RUNNING)
    world.sweep()
    assert world.landed() == [a] and candidates(world) == [long]


def test_a_cancelled_request_leaves_the_candidates_behind_it_and_their_ci_is_cancelled(world):
    a, b = enqueue(world, "ab")
    runs = [world.ci(name, RUNNING) for name in candidates(world)]
    world.say(a, "@mergebot cancel")
    assert [run.conclusion for run in runs] == ["cancelled"] * 2
    assert run_ci(world) == [1] and world.landed() == [b] and "a" not in world.files()


@pytest.mark.parametrize("how", ["one more commit", "another tree", "another message"])
def test_a_candidate_that_someone_changed_never_lands(world, how):
    [pull] = enqueue(world, "a")
    [name] = candidates(world)
    ours = world.objects.commit(world.sha(name))
    tree = world.objects.edit(ours.tree, {} if how == "another message" else {"sneak": "x\n"})
    parents = [ours.sha] if how == "one more commit" else ours.parents
    text = ours.message + "sneak\n" * (how == "another message")
    world.branch(name, world.objects.write_commit(tree, parents, text, ours.author, ours.committer))
    run_ci(world)
    assert world.landed() == [pull] and "sneak" not in world.files() and "sneak" not in world.log()[0].message


def test_nothing_reaches_a_branch_before_it_passes_the_gate(world):
    world.settings("queue: {always: true}")
    running, unapproved = world.pull(fork=True, ci=RUNNING), world.pull(fork=True, approved=False)
    assert "Merge started" in world.say(running, MERGE, by="dave")
    assert "Merge failed" in world.say(unapproved, MERGE, by="dave") and not candidates(world)
    world.finish(running)
    world.settle()
    assert len(candidates(world)) == 1


def test_the_gate_is_read_again_before_a_candidate_lands(world):
    [pull] = enqueue(world, "a")
    world.ci(*candidates(world))
    world.sandbox.after("query .*refPrefix", lambda: world.review(pull, "CHANGES_REQUESTED"))
    assert "requested changes" in world.sweep() and not world.landed() and not candidates(world)


def test_priority_goes_first_force_passes_and_a_moved_trunk_is_tested_again(world):
    [first] = enqueue(world, "a")
    urgent, forced = world.pull(), world.pull()
    world.say(urgent, f"{MERGE} --priority")
    world.say(forced, f'{MERGE} -f "trunk is red"')
    assert world.landed() == [forced]
    run_ci(world)
    assert world.landed() == [forced, urgent, first]


def test_a_freeze_pauses_the_queue_and_keeps_its_results(world):
    [pull] = enqueue(world, "a")
    freeze = world.issue("Outage", labels=["merge blocking"])
    assert run_ci(world) == [1] and not world.landed()
    world.clock.advance(3 * 3600)
    world.close(freeze)
    world.settle()
    assert world.landed() == [pull]


@pytest.mark.parametrize("ahead", ["lands", "fails"])
def test_a_request_that_conflicts_with_one_ahead_waits_for_its_outcome(world, ahead):
    [first] = enqueue(world, "a")
    second = world.pull(files={"a": "other\n"})
    assert "conflicts with a request ahead" in world.say(second, MERGE)
    run_ci(world, lambda files: failing() if ahead == "fails" and files["a"] == "x\n" else PASSING)
    assert world.landed() == [first if ahead == "lands" else second]
    assert ("conflicts with `main`" in world.said(second)) == (ahead == "lands")


def test_overlapping_stacks_land_each_change_once(world):
    world.settings("queue: {always: true}")
    low, middle, top = world.stack(3)
    for pull in (middle, top, low):
        world.comment(pull, MERGE)
    world.sweep()
    assert run_ci(world) == [2] and world.landed() == [low, middle, top]
    assert not any(
        "merging" in pull.label_names or world.said(pull).count("Landed") != 1 for pull in (low, middle, top)
    )


def test_a_time_out_frees_the_queue(world):
    a, b = enqueue(world, "ab", "parallel: 1")
    world.clock.advance(2 * 3600 + 60)
    assert "had no result after 2h" in world.sweep() and "Merge failed" in world.said(a)
    run_ci(world)
    assert world.landed() == [b]


def test_a_waived_failure_does_not_fail_the_candidate(world):
    world.settings("queue: {always: true}")
    pull = world.pull(ci=failing("test_known"))
    world.say(pull, f"{MERGE} -i")
    run_ci(world, lambda files: failing("test_known"))
    assert world.landed() == [pull]


def test_a_candidate_that_github_rejects_is_refused(world):
    world.repo.rejected_branches.add("mergebot/*")
    [pull] = enqueue(world, "a")
    assert "rule violations" in world.said(pull) and "merging" not in pull.label_names


@pytest.mark.parametrize("result", [PASSING, failing("test_gpu")])
def test_land_checks_test_once_however_trunk_moves(world, result):
    [pull] = world.stack(1)
    assert "**Land checks.** Its candidate" in world.say(pull, f"{MERGE} -l")
    world.commit({"later": "x\n"})
    assert run_ci(world, lambda files: result) == [1] and not candidates(world)
    assert (
        world.landed() == [pull] and "later" in world.files() if result is PASSING else "test_gpu" in world.said(pull)
    )


@pytest.mark.parametrize("result", ["success", "skipped"])
def test_a_candidate_must_run_the_workflow_that_it_stands_in_for(world, result):
    slow = "name: Slow\non: {pull_request: {branches: [main]}, push: {}}\njobs: {audit: {}}"
    world.commit({".github/workflows/slow.yml": slow})
    world.protect(checks=["audit"])
    [pull] = world.stack(1)
    world.say(pull, f"{MERGE} -l")
    run_ci(world)
    assert not world.landed()
    world.ci(*candidates(world), {"audit": result}, workflow="Slow")
    assert ("Landed" if result == "success" else "Policy requires") in world.settle()


def test_killed_at_random_writes_the_queue_lands_each_good_request_once(world):
    chance = random.Random(7)
    world.settings("queue: {always: true, parallel: 2, batch: 2}")
    pulls = [world.pull(name, {name: "x\n"}) for name in ("a", "bad", "c")]
    for pull in pulls:
        world.comment(pull, MERGE)
    for _ in range(60):
        kill = world.die_after(chance.randint(1, 3))
        world.sweep()
        kill.stop()
        for name in [name for name in candidates(world) if not _runs_of(world, name)]:
            world.ci(name, failing() if "bad" in world.files(name) else PASSING)
        if not world.died and not candidates(world):
            break
    assert world.landed() == pulls[::2] and world.said(pulls[1]).count("Merge failed") == 1
    assert not candidates(world) and not any("merging" in pull.label_names for pull in pulls)


def test_the_cli_shows_the_queue_and_writes_nothing(world):
    assert "is empty" in world.cli("queue", "--repo", "acme/widgets").out
    enqueue(world, "ab", "parallel: 1")
    with world.requests() as sent:
        rows = json.loads(world.cli("queue", "--repo", "acme/widgets", "--json").out)
        table = world.cli("queue", "--repo", "acme/widgets").out
    [name] = candidates(world)
    assert [(row["place"], row["pull"], row["candidate"]) for row in rows] == [(1, 1, world.sha(name)), (2, 2, None)]
    assert "Add b" in table and not any(each.is_write for each in sent)


def test_a_longer_candidate_does_not_vouch_for_a_job_that_it_did_not_run(world):
    a, _ = enqueue(world, "ab")
    short, long = sorted(candidates(world))
    world.ci(short), world.ci(long), world.ci(short, failing("test_backend"), workflow="Backend")
    world.sweep()
    assert not world.landed() and "test_backend" in world.said(a)


@pytest.mark.parametrize("fix_has_landed", [False, True])
def test_trunks_failure_is_no_excuse_once_a_request_ahead_has_mended_it(world, fix_has_landed):
    fix, again = enqueue(world, "ab")
    world.ci("main", failing("test_x"))
    short, long = sorted(candidates(world))
    world.ci(short)
    if fix_has_landed:
        world.sweep()
        world.ci("main", RUNNING)
    world.ci(long, failing("test_x"))
    world.sweep()
    assert world.landed() == [fix] and "Merge failed" in world.said(again)


def test_a_waiver_does_not_cover_the_requests_behind_it(world):
    world.settings("queue: {always: true}")
    waived, behind = world.pull(ci=failing("test_x")), world.pull(files={"b": "x\n"})
    world.comment(waived, f"{MERGE} -i"), world.comment(behind, MERGE)
    world.sweep()
    run_ci(world, lambda files: failing("test_x") if "b" in files else PASSING)
    assert world.landed() == [waived]


def test_a_red_trunk_that_hides_the_result_holds_the_queue_and_refuses_nobody(world):
    [pull] = enqueue(world, "a")
    world.ci("main", jobs := {"build": failing("test_old"), "test": "skipped"})
    run_ci(world, lambda files: jobs)
    assert "waits for trunk to be fixed" in world.said(pull) and "merging" in pull.label_names
    world.commit()
    world.sweep()
    assert run_ci(world) == [1] and world.landed() == [pull]


def test_a_late_check_or_a_late_arrival_rebuilds_nothing(world):
    world.settings("queue: {always: true}")
    slow, quick = world.pull(ci=RUNNING), world.pull(body="Odd \uffff text")
    world.comment(slow, MERGE), world.comment(quick, MERGE)
    world.sweep()
    [first] = candidates(world)
    late = world.ci(quick, RUNNING, workflow="Labels")
    world.finish(slow), world.ci(first)
    world.sweep()
    assert first in candidates(world) and not world.landed()
    world.finish(late)
    assert run_ci(world) == [1] and world.landed() == [quick, slow]


def test_a_lost_runner_is_run_again_while_the_queue_waits_for_trunk(world):
    no_build = Result("failure", "a.c:3:1: error: unknown type name 'size'\nmake: *** [Makefile:2: a.o] Error 1")
    [pull] = enqueue(world, "a")
    world.ci("main", {"test": no_build, "docs": PASSING})
    run = world.ci(*candidates(world), {"test": no_build, "docs": "cancelled"})
    world.sweep()
    assert run.attempt == 2 and "waits for trunk to be fixed" in world.said(pull)
