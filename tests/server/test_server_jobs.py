"""What is stored, when it is worked on, and what it costs."""

import subprocess

import pytest
import sqlalchemy as sa

from benchmarks.server_rig import take_events
from mergebot.core.wake import Wake
from mergebot.errors import MergebotError
from mergebot.sandbox import PASSING, RUNNING, Scenario, checks, failing
from mergebot.sandbox.hub import Event
from mergebot.server import database
from mergebot.server.allowance import Rate
from tests.server.conftest import on_both_databases

MERGE = "@mergebot merge"


def ask(world, worker, **options):
    pull = world.pull(**options)
    take_events(world.sandbox)
    world.comment(pull, MERGE)
    worker.hear()
    return pull


def report(world, pull, name, result=PASSING):
    with world.hub.lock:
        checks.report(world.repo.suites[pull.head][-1], {name: result})


def about_access(world, name="repository", **payload):
    return Event(name, {"installation": {"id": world.hub.installation(world.repo).id}, **payload})


def privacy(worker):
    return {str(each.repo): each.is_private for each in worker.directory.installed()}


def test_an_event_that_comes_during_a_job_gets_another(world, worker):
    pull = ask(world, worker, ci=RUNNING)

    def cancel():
        world.comment(pull, "@mergebot cancel")
        worker.hear()

    worker.runs.callbacks.append(lambda ctx: None if "cancel" in pull.comments[-1].body else cancel())
    worker.work()
    worker.runs.callbacks.pop()
    assert "merging" in pull.label_names
    worker.work()
    assert "merging" not in pull.label_names


def test_a_waiting_merge_costs_nothing_until_a_sweep_finds_its_lost_event(world, worker):
    pull = ask(world, worker, ci=RUNNING)
    worker.settle()
    world.finish(pull)
    take_events(world.sandbox)
    with world.requests() as sent:
        worker.work(after=250)
    assert not sent and worker.backlog.pending() == 0
    worker.work(after=60)
    assert world.landed() == [pull]


def test_a_push_a_review_and_a_label_are_each_acted_on_at_once(world, worker):
    pull = world.pull(approved=False, labels=[])
    worker.settle()
    assert "approval" in world.said(pull)
    world.approve(pull), worker.hear(), worker.work()
    assert "approval" not in world.said(pull) and "can merge" not in world.said(pull)
    world.label(pull, "topic: not user facing"), worker.hear(), worker.work()
    assert "You can merge" in world.said(pull)
    waiting = ask(world, worker, ci=RUNNING)
    worker.settle()
    world.amend(waiting, {"more.py": "x\n"}, ci=None), worker.hear(), worker.work()
    assert "pushed to" in world.said(waiting) and "merging" not in waiting.label_names


def test_500_checks_over_half_an_hour_keep_to_the_budget_and_the_last_lands_at_once(world, worker):
    names = [f"test {n}" for n in range(500)]
    pull = ask(world, worker, ci=dict.fromkeys(names, RUNNING))
    worker.settle()
    worker.stop_sweeping()  # sweeps have a budget of their own
    with world.requests() as sent:
        for start in range(0, 500, 10):
            worker.work(after=36)
            with world.hub.lock:
                checks.report(world.repo.suites[pull.head][-1], dict.fromkeys(names[start : start + 10], PASSING))
            worker.hear()
        worker.work()
    assert world.landed() == [pull]
    assert sum(each.is_api for each in sent) <= 150


def finish_quietly(world, worker, pull, name, result=PASSING):
    """Ends one job, and returns the API requests that this causes."""
    with world.requests() as sent:
        report(world, pull, name, result), worker.hear(), worker.work(after=3)
    return [each for each in sent if each.is_api]


@on_both_databases
def test_while_jobs_run_only_the_first_failure_and_the_end_are_read(world, worker):
    pull = world.pull(ci=dict.fromkeys(["build", "lint", "docs"], RUNNING))
    worker.settle(), worker.work(after=3)
    assert not finish_quietly(world, worker, pull, "late", RUNNING)
    assert not finish_quietly(world, worker, pull, "build")
    assert finish_quietly(world, worker, pull, "lint", failing("test_first")) and "test_first" in world.said(pull)
    assert not finish_quietly(world, worker, pull, "docs", failing("test_second"))
    assert finish_quietly(world, worker, pull, "late") and "test_second" in world.said(pull)


@on_both_databases
def test_a_request_does_not_wait_for_an_event_that_came_while_it_was_read(world, worker):
    """The server knows of one running job, whose event is lost, and so makes nothing of the other's."""
    pull = ask(world, worker, ci={"lost": RUNNING})
    worker.settle()
    report(world, pull, "new", RUNNING), report(world, pull, "lost"), take_events(world.sandbox)

    def end():
        report(world, pull, "new")
        worker.hear(take_events(world.sandbox)[:1])

    world.sandbox.after("checkRuns", end)
    worker.inbox.add(f"repo:{world.repo.id}", Wake(threads={pull.number}))
    worker.work(after=1.1), worker.work(after=1.1)
    assert world.landed() == [pull]


def test_the_end_of_a_run_makes_up_for_the_lost_events_of_its_jobs(world, worker):
    low, top = world.stack(2, ci={"one": RUNNING, "two": RUNNING})
    world.finish(top), world.comment(top, MERGE), worker.settle()
    world.finish(low), worker.hear(take_events(world.sandbox)[-2:]), worker.work()
    assert world.landed() == [low, top]


@pytest.mark.parametrize("while_it_is_read", [False, True])
def test_results_on_trunk_are_read_only_for_a_request_that_awaits_them(world, worker, while_it_is_read):
    world.commit(ci={"test": RUNNING})
    pull = ask(world, worker, ci={"test": failing("test_old"), "slow": RUNNING})
    worker.start()
    with world.requests() as sent:
        world.ci("main", workflow="Other"), worker.hear(), worker.work(after=5)
    assert not sent

    def end_baseline():
        world.finish("main", failing("test_old")), worker.hear()

    if while_it_is_read:
        world.sandbox.after("^mutation", end_baseline)
    world.finish(pull), worker.hear(), worker.work()
    assert not world.landed()
    if not while_it_is_read:
        end_baseline()
    worker.work(after=1.1)
    assert world.landed() == [pull]


def test_the_last_status_and_the_first_failure_do_not_wait_behind_a_crowd(world, worker):
    passing = world.pull()
    for n in range(12):
        world.status(passing, f"build {n}", "pending")
    world.comment(passing, MERGE)
    broken = ask(world, worker, ci={f"test {n}": RUNNING for n in range(12)})
    worker.start()
    for n in range(11):
        worker.work(after=5)
        world.status(passing, f"build {n}"), report(world, broken, f"test {n}") if n < 10 else None
        worker.hear()
    report(world, broken, "test 10", failing("test_new")), worker.hear(), worker.work()
    assert "Merge failed" in world.said(broken) and not world.landed()
    world.status(passing, "build 11"), worker.hear(), worker.work()
    assert world.landed() == [passing]


def test_a_failing_repository_backs_off_alone_and_keeps_its_command(world, worker):
    other = Scenario(world.sandbox, "globex/gadgets")
    worker.start()
    worker.stop_sweeping()
    outage = world.sandbox.fail(lambda sent: b"widgets" in sent.body, times=None)
    stuck, free = ask(world, worker), ask(other, worker)
    worker.work()
    assert other.landed() == [free] and worker.backlog.failing() == 1
    tries = []
    for seconds in range(1, 100):
        before = outage.fired
        worker.work(after=1)
        tries += [seconds] * (outage.fired > before)
    gaps = [later - earlier for earlier, later in zip([0, *tries], tries, strict=False)]
    assert len(gaps) == 4 and gaps == sorted(set(gaps)) and gaps[-1] > 30
    for _ in range(4):
        worker.work(after=900)
    assert worker.backlog.failing() == 1
    outage.stop()
    worker.work(after=900)
    assert world.landed() == [stuck] and worker.backlog.failing() == 0


def test_a_rate_limit_quiets_the_whole_installation_until_it_ends(world, worker):
    sibling = Scenario(world.sandbox, "acme/gadgets")
    worker.start()
    world.sandbox.fail("^query", 429, headers={"retry-after": "120"})
    first = ask(world, worker)
    worker.work()
    second = ask(sibling, worker)
    with world.requests() as sent:
        worker.work(after=60)
    assert not sent and worker.backlog.pending() == 0
    worker.work(after=61)
    assert (world.landed(), sibling.landed()) == ([first], [second])


def test_each_installation_has_one_token_which_is_renewed_before_it_expires(world, worker):
    other = Scenario(world.sandbox, "globex/gadgets")
    other.repo.private = True
    worker.start()

    def tokens():
        return sum(each.path.endswith("/access_tokens") for each in world.sandbox.requests)

    pulls = ask(world, worker), ask(other, worker)
    worker.settle()
    assert (*world.landed(), *other.landed()) == pulls and tokens() == 2
    world.clock.advance(3200)
    worker.work(after=300), worker.work(after=301)  # the first tells it of GitHub's clock
    assert tokens() == 4 and not [each for each in world.sandbox.requests if each.status == 401]


def test_a_revoked_token_is_replaced(world, worker):
    world.hub.tokens.clear()
    pull = ask(world, worker)
    worker.work(), worker.work(after=1.1)
    assert world.landed() == [pull]


@on_both_databases
def test_an_event_hides_a_repository_at_once_but_an_old_one_never_shows_it(world, worker):
    assert privacy(worker) == {"acme/widgets": False}
    issue = world.issue("A bug")
    old = take_events(world.sandbox)
    world.repo.private = True
    world.comment(issue, "@mergebot help"), worker.hear()
    assert privacy(worker) == {"acme/widgets": True}
    worker.hear(old), worker.settle()
    assert privacy(worker) == {"acme/widgets": True}
    world.repo.private = False
    worker.hear([about_access(world, "public")]), worker.work()
    assert privacy(worker) == {"acme/widgets": False}


def test_a_listing_does_not_undo_what_was_heard_while_it_was_read(world, worker):
    def go_private():
        world.repo.private = True
        world.pull(), worker.hear()

    world.sandbox.after("/installation/repositories", go_private)
    worker.hear([about_access(world)])
    worker.jobs.run(f"installation:{world.hub.installation(world.repo).id}")
    assert world.repo.private and privacy(worker) == {"acme/widgets": True}


@on_both_databases
def test_repositories_come_and_go_with_the_installation(world, worker):
    added = Scenario(world.sandbox, "acme/gadgets")
    pull = added.pull()
    added.comment(pull, MERGE)
    take_events(world.sandbox)
    changed = about_access(world, "installation_repositories")
    world.hub.installation(world.repo).repos.remove(world.repo)
    worker.hear([changed]), worker.settle()
    assert added.landed() == [pull] and list(privacy(worker)) == ["acme/gadgets"]
    assert [installed.id for installed in worker.directory.installed()] == [added.repo.id]
    world.hub.installations.clear()
    worker.work(after=301), worker.work(after=301)
    with worker.engine.connect() as db:
        assert not privacy(worker) and db.scalars(sa.select(database.wakes.c.subject)).all() == ["app"]


def test_a_command_follows_its_repository_when_another_takes_the_name(world, worker):
    pull = world.pull()
    world.hub.rename(world.repo, "acme/vault")
    Scenario(world.sandbox)
    take_events(world.sandbox)
    world.comment(pull, MERGE)
    worker.settle(), worker.work(after=2), worker.work(after=5)
    assert world.landed() == [pull] and set(privacy(worker)) == {"acme/vault", "acme/widgets"}


def test_quiet_repositories_of_a_large_installation_take_turns(world, worker, monkeypatch):
    monkeypatch.setattr("mergebot.server.jobs._QUIET_PER_ROUND", 2)
    for n in range(3):
        Scenario(world.sandbox, f"acme/repo{n}")
    worker.start()
    world.pull(), worker.settle()
    assert [each for each in worker.work(after=301) if each.startswith("repo")] == [f"repo:{world.repo.id}"]
    worker.skipped += 301
    assert sum(each.startswith("repo") for each in worker.inbox.due_subjects()) == 4


def test_a_job_leaves_no_git_process(world, worker, monkeypatch):
    started, kept, popen = [], [], subprocess.Popen.__init__
    [pull] = world.stack(1)
    monkeypatch.setattr(
        subprocess.Popen, "__init__", lambda it, *args, **more: popen(it, *args, **more) or started.append(it)
    )
    worker.runs.callbacks.append(kept.append)  # so that no garbage collection ends them
    worker.settle()
    assert world.said(pull) and started and all(process.poll() is not None for process in started)


def test_a_listener_that_fails_does_not_fail_the_job(world, worker):
    worker.runs.callbacks.insert(0, lambda ctx: 1 / 0)
    pull = ask(world, worker)
    worker.work()
    assert world.landed() == [pull] and worker.backlog.failing() == 0
    assert b"mergebot_time_to_land_seconds_count 1.0" in worker.metrics.text()


def test_rows_of_format_1_are_still_understood(worker):
    """If Wake changes so that this fails, stored rows need a new database.VERSION and a migration."""
    rows = {"threads": "12", "heads": '["abc", "topic"]', "branches": '"main"', "all_waiting": "true", "sweep": "true"}
    add = "INSERT INTO mergebot_wakes VALUES ('repo:1', ?, ?, 'stamp', 'delivery', 0, 0, NULL, 0)"
    with worker.engine.begin() as db:
        db.exec_driver_sql(add, list(rows.items()))
    assert worker.inbox.take("repo:1").wake == Wake({12}, {("abc", "topic")}, {"main"}, all_waiting=True, sweep=True)


@on_both_databases
def test_a_database_of_a_later_format_is_refused_and_left_alone(database_url):
    engine = database.connect(database_url)
    with engine.begin() as db:
        db.execute(database.schema.update().values(version=database.VERSION + 1))
    with pytest.raises(MergebotError, match=r"has format 3.*Upgrade"):
        database.connect(database_url)
    with engine.connect() as db:
        assert db.scalars(sa.select(database.schema)).all() == [database.VERSION + 1]


def test_what_a_sweep_leaves_for_a_low_quota_is_done_later(world, worker):
    commanded, other = world.pull(approved=False), world.pull()
    world.review(commanded, "APPROVED", body=MERGE)
    take_events(world.sandbox)
    world.hub.quota = 100
    worker.stop_sweeping()
    assert world.landed() == [commanded] and not world.said(other)
    world.hub.quota = 5000
    worker.work(after=301)
    assert "merge normally" in world.said(other)


@on_both_databases
def test_status_comments_beyond_the_allowance_are_written_later_and_hold_up_no_merge(world, worker, monkeypatch):
    monkeypatch.setattr("mergebot.server.runs.WRITES", Rate(every=12, saved=2))
    worker.stop_sweeping()
    pulls = [world.pull() for _ in range(4)]
    worker.settle()
    urgent = ask(world, worker)
    worker.settle(), worker.work(after=5)
    assert world.landed() == [urgent] and sum(bool(world.said(pull)) for pull in pulls) == 2
    worker.work(after=25), worker.work(after=25)
    assert all("merge normally" in world.said(pull) for pull in pulls) and worker.backlog.pending() == 0


def test_a_busy_repository_gathers_what_can_wait_and_still_lands_at_once(world, worker, monkeypatch):
    monkeypatch.setattr("mergebot.server.runs.JOBS", Rate(every=120, saved=1))
    world.pull(), worker.settle()
    with world.requests() as sent:
        others = [world.pull() for _ in range(2)]
        worker.settle()
    assert not sent
    pull = world.pull(ci=RUNNING, approved=False)
    world.review(pull, "APPROVED", body=MERGE), worker.settle()
    world.finish(pull), worker.settle()
    assert world.landed() == [pull] and not any(map(world.said, others))
    worker.work(after=120)
    assert all("merge normally" in world.said(other) for other in others)


def test_a_busy_repository_does_not_put_off_taking_a_published_success_back(world, worker, monkeypatch):
    world.settings("checks: {publish: true}")
    pull = world.pull()
    worker.settle(), worker.work(after=3), worker.settle()
    run, published = world.repo.suites[pull.head]
    assert published.conclusion == "success"
    monkeypatch.setattr("mergebot.server.runs.JOBS", Rate(every=120, saved=0))
    with world.hub.lock:
        checks.rerun(run, whole=True)
    worker.hear(), worker.work(after=3)
    assert published.status == "in_progress"


def test_a_sweep_gives_way_to_a_command_and_its_status_comments_follow(world, worker):
    *pulls, urgent = [world.pull() for _ in range(5)]
    take_events(world.sandbox)

    def command():
        world.comment(urgent, MERGE), worker.hear()
        worker.skipped += 1

    written = []
    world.sandbox.after("checkRuns", command)
    world.sandbox.before("PUT .*/merge", lambda: written.extend(filter(world.said, [*pulls, urgent])))
    worker.stop_sweeping(), worker.settle()
    assert world.landed() == [urgent] and len(written) == 2 and all(map(world.said, pulls))


def test_an_empty_repository_is_no_failure(world, worker):
    world.hub.install(world.hub.create_repo("acme/empty"))
    worker.inbox.sweep_everything()
    worker.settle()
    assert "acme/empty" in privacy(worker) and not worker.backlog.failing()
