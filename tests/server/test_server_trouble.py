"""One bad thing stops nothing else, and /healthz says when the server cannot work."""

import asyncio
import shutil
import threading
from dataclasses import replace

import pytest
import sqlalchemy as sa

from benchmarks.server_rig import take_events
from mergebot.core.wake import Wake
from mergebot.sandbox import Scenario
from mergebot.server import deliveries, health
from mergebot.server.batches import Batcher
from tests.server.test_server_jobs import MERGE, ask


def said(worker):
    worker.health.probe()
    report = worker.health.report(is_stalled=False)
    assert "acme" not in str(report)
    return " ".join(report.faults), " ".join(report.warnings)


@pytest.mark.parametrize("poison", [Wake(threads={666666}), Wake(heads={("f" * 40, "666666")})])
def test_a_wake_up_that_always_fails_holds_up_no_command_and_is_only_a_warning(world, worker, poison):
    world.sandbox.fail(lambda sent: b"666666" in sent.body, times=None)
    worker.inbox.add(f"repo:{world.repo.id}", poison)
    pull = ask(world, worker)
    for _ in range(3):
        worker.work(after=1.1)
    assert world.landed() == [pull] and worker.backlog.failing() == 1
    assert said(worker) == ("", "Work has failed in 1 repository, and will be tried again. See the log.")


def test_a_delivery_that_cannot_be_stored_does_not_fail_its_batch(world, worker):
    pull = world.pull()
    world.comment(pull, MERGE)
    event = take_events(world.sandbox)[-1]
    good, batcher = deliveries.read(event.id, event.name, event.payload), Batcher(worker.intake)

    async def store():
        return await asyncio.gather(
            batcher.store(replace(good, id=object())), batcher.store(replace(good, wake=Wake()))
        )

    assert asyncio.run(store()) == [False, True]


def test_a_job_that_hangs_gives_way_to_a_command_writes_no_more_and_runs_again(world, worker, monkeypatch):
    hung, other, release = ask(world, worker), world.pull(), threading.Event()
    take_events(world.sandbox)

    def hang():
        world.comment(other, MERGE), worker.hear()
        worker.skipped += 61
        release.wait(60)

    monkeypatch.setattr("mergebot.server.watchdog._LOOK_EVERY", 0.05)
    world.sandbox.before("viewer", hang)  # its first request, beside which no other thread gives signs of life
    worker.work()
    [given_up] = [thread for thread in threading.enumerate() if thread.name == "job"]
    worker.work()
    assert world.landed() == [other]
    release.set(), given_up.join(60)
    assert world.landed() == [other]
    worker.work(after=1.1)
    assert world.landed() == [other, hung] and worker.backlog.failing() == 0


def test_an_unwritable_cache_is_a_warning_and_no_temporary_folder_a_fault(world, worker, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    shutil.rmtree(cache, ignore_errors=True), cache.touch()
    [pull] = world.stack(1)
    world.comment(pull, MERGE), worker.settle()
    faults, warnings = said(worker)
    assert world.landed() == [pull] and not faults and "MERGEBOT_CACHE_DIR" in warnings
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(cache / "tmp"))
        assert "TMPDIR" in said(worker)[0]
    cache.unlink()
    assert said(worker) == ("", "")


def test_a_refused_key_is_a_fault_until_it_is_accepted_but_a_revoked_token_is_none(world, worker):
    world.hub.tokens.clear()
    ask(world, worker), worker.work()
    assert not said(worker)[0]
    refusal = world.sandbox.fail("/app/", 401, times=None)
    worker.work(after=1.1)
    assert "refuses the App's key" in said(worker)[0]
    refusal.stop()
    assert not said(worker)[0]


@pytest.mark.parametrize(("match", "fault"), [("/app/installations", "not answered"), ("^query", "all repositories")])
def test_a_long_outage_is_a_fault_until_it_ends(world, worker, match, fault):
    Scenario(world.sandbox, "acme/gadgets"), worker.start()
    outage = world.sandbox.fail(match, times=None)
    for _ in range(6):
        assert not said(worker)[0]
        worker.work(after=301)
    assert fault in said(worker)[0]
    outage.stop(), worker.work(after=301)
    assert said(worker) == ("", "")


def test_overdue_events_are_a_fault_in_two_repositories_but_not_in_one_or_at_a_start(world, worker, tmp_path):
    other = Scenario(world.sandbox, "acme/gadgets")
    worker.start(), ask(world, worker)
    worker.skipped += health.OVERDUE + 1
    assert said(worker) == ("", "Events are overdue in 1 repository.")
    ask(other, worker)
    worker.skipped += health.OVERDUE + 1
    assert said(worker) == ("Events are overdue in 2 repositories.", "")
    assert not health.Health(worker.engine, worker.app, tmp_path).report(is_stalled=False).faults
    worker.settle()
    assert said(worker) == ("", "")


def test_a_database_that_takes_no_writes_is_a_fault(worker):
    with worker.engine.begin() as db:
        db.exec_driver_sql("CREATE TRIGGER jam BEFORE INSERT ON mergebot_schema BEGIN SELECT RAISE(FAIL, 'full'); END")
    with pytest.raises(sa.exc.DBAPIError):
        worker.health.probe()
    assert worker.health.report(is_stalled=False).faults == ["The database cannot be written."]
    with worker.engine.begin() as db:
        db.exec_driver_sql("DROP TRIGGER jam")
    assert said(worker) == ("", "")
