"""`mergebot serve` as a process, over HTTP."""

import contextlib
import hashlib
import hmac
import json
import signal
import socket
import sqlite3
import sys
import threading
import time

import pytest

from benchmarks.server_rig import SECRET, Server, take_events, until
from benchmarks.soak import soak
from mergebot.errors import MergebotError
from mergebot.sandbox import Sandbox, Scenario
from mergebot.sandbox.hub import Event, app_key_pem
from mergebot.server import database, inbox
from mergebot.server.main import application
from mergebot.server.webhook import LARGEST_BODY
from tests.conftest import ROOT

MERGE = "@mergebot merge"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """With the default database, and its key in a file as Windows saves it."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "key.pem").write_text(app_key_pem(), encoding="utf-8-sig", newline="\r\n")
    with Sandbox(folder / "github") as sandbox, Server(sandbox, folder, MERGEBOT_PRIVATE_KEY="key.pem") as running:
        yield running.ready()
        assert not sandbox.problems and not [line for line in running.log() if "traceback" in line]


@pytest.fixture
def server(shared):
    if shared.process.poll() is not None:
        shared.start()
    return shared.ready()


def command(world):
    """In a review, with its delivery."""
    pull = world.pull(approved=False)
    take_events(world.sandbox)
    world.review(pull, "APPROVED", body=f"Nice.\n\n{MERGE}")
    [event] = take_events(world.sandbox)
    return pull, event


def signed(body, event="issue_comment"):
    digest = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    return {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={digest}"}


@contextlib.contextmanager
def stalled(sandbox, match):
    """Holds the next matching request. Yields the event that is set when it has come."""
    reached, release = threading.Event(), threading.Event()
    sandbox.before(match, lambda: (reached.set(), release.wait(60)))
    try:
        yield reached
    finally:
        release.set()


def test_a_command_in_a_review_lands_once_and_is_logged_and_counted(server):
    world = Scenario(server.sandbox, "acme/nightingale")
    pull, event = command(world)
    assert [server.post(event) for _ in range(3)] == [202] * 3
    server.settle()
    assert world.landed() == [pull] and len(world.bot_comments(pull)) == 1
    [asked] = [line for line in server.log() if line["message"] == "#1: merge from bob" and "gale" in line["repo"]]
    assert event.id in asked["deliveries"]
    assert server.metric("mergebot_time_to_land_seconds_count") >= 1
    assert server.metric('mergebot_verdicts_total{verdict="passed"}') >= 1
    assert server.metric('mergebot_api_quota_remaining{resource="core"}') == 5000
    figures = server.request("/metrics")[1]
    assert "mergebot_backlog 0.0" in figures and "nightingale" not in figures and "acme" not in figures
    assert (server.folder / "state/mergebot/mergebot.db").stat().st_mode & 0o077 == 0
    assert not [secret for secret in (SECRET, "PRIVATE KEY", *world.hub.tokens) if secret in server.output.read_text()]


def test_a_slow_repository_holds_up_only_its_own_jobs(server):
    slow, quick = Scenario(server.sandbox, "acme/slow"), Scenario(server.sandbox, "acme/quick")
    with stalled(server.sandbox, "slow/pulls/1/merge") as reached:
        first, event = command(slow)
        server.post(event)
        assert reached.wait(60)
        second, event = command(slow)
        server.post(event)
        other, event = command(quick)
        server.post(event)
        until(lambda: "Merged" in other.label_names, "the other repository")
        assert not slow.landed() and not slow.bot_comments(second) and server.pending() >= 2
    server.settle()
    assert slow.landed() == [first, second]


@pytest.mark.parametrize("signature", [None, "", "sha256=", "sha256=" + "0" * 64, "sha1=abc", "sha256=é"])
def test_the_signature_is_checked_before_the_body_is_parsed(server, signature):
    headers = {"X-GitHub-Event": "push"} | ({} if signature is None else {"X-Hub-Signature-256": signature})
    assert server.request("/webhook", b"not JSON", headers)[0] == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"payload=%7B%7D", 400),
        (b"\xff\xfe\xfd", 400),
        (b"[" * 100_000, 400),
        (b"[]", 200),
        (b'{"installation": {"id": "1"}}', 200),
        (b'{"installation": {"id": 1}, "action": "created", "comment": null}', 200),
    ],
    ids=range(7),
)
def test_a_signed_body_that_is_no_event_does_no_harm(server, body, status):
    assert server.request("/webhook", body, signed(body))[0] == status


def test_a_body_over_the_limit_is_refused_without_being_held(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(b"POST /webhook HTTP/1.1\r\nHost: bot\r\nContent-Length: %d\r\n\r\n" % (LARGEST_BODY + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    chunks = iter([b" " * 2**20] * 25 + [b" "])  # of no stated length
    assert server.request("/webhook", chunks, signed(b""))[0] == 413
    largest = json.dumps({"zen": "x" * (LARGEST_BODY - 11)}).encode()
    assert len(largest) == LARGEST_BODY and server.request("/webhook", largest, signed(largest, "ping"))[0] == 200


def test_a_second_server_on_one_sqlite_file_is_refused(server):
    with pytest.raises(MergebotError, match=r"Another server.*PostgreSQL"):
        application(server.environ | {"MERGEBOT_PRIVATE_KEY": app_key_pem()})


def test_a_job_outlives_sigkill_and_gets_to_finish_after_sigterm(server):
    world = Scenario(server.sandbox, "acme/durable")
    server.settle()
    pull, event = command(world)
    with stalled(server.sandbox, lambda sent: b"durable" in sent.body) as reached:
        assert server.post(event) == 202 and reached.wait(60)
        server.kill()
    db = sqlite3.connect(server.folder / "state/mergebot/mergebot.db", isolation_level=None, timeout=60)
    assert db.execute("UPDATE workflow_status SET created_at = 1 WHERE status = 'SUCCESS'").rowcount
    with stalled(server.sandbox, "durable/pulls/1/merge") as reached:
        server.start()
        assert reached.wait(60)
        old_jobs = "SELECT 1 FROM workflow_status WHERE created_at = 1"
        until(lambda: not db.execute(old_jobs).fetchall(), "old history to be deleted")
        server.ready().process.send_signal(signal.SIGTERM)

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", server.port))

        until(is_closed, "the port to close")
    assert server.process.wait(60) == 0 and server.log()[-1]["message"] == "stopped"
    assert world.landed() == [pull] and "Merged" in pull.label_names
    assert any(event.id in line.get("deliveries", ()) for line in server.log())


def test_a_command_goes_ahead_of_a_thousand_start_up_sweeps(sandbox, database_url, tmp_path):
    world, engine = Scenario(sandbox), database.connect(database_url)
    with engine.begin() as db:  # of repositories that are gone, so their jobs end at once
        inbox.start_sweeping(db, [inbox.repo_subject(id_) for id_ in range(1, 1001)])
    engine.dispose()
    _, event = command(world)
    with (
        Server(sandbox, tmp_path / "server", MERGEBOT_DATABASE_URL=database_url, MERGEBOT_WORKERS="1") as server,
        stalled(sandbox, lambda sent: b"widgets" in sent.body) as reached,
    ):
        until(lambda: server.ready().pending() < 1000, "the sweeps to begin")
        assert server.post(event) == 202
        before = server.pending()
        assert reached.wait(60)  # its job now holds the only worker
        assert before > 500 and before - server.pending() < 30


JAMMED = """
import os, dbos, mergebot.cli, mergebot.server.scheduler as scheduler
scheduler._STALLED, enqueue = 0.5, dbos.DBOS.enqueue_workflow
dbos.DBOS.enqueue_workflow = lambda *args: os.path.exists("mended") and enqueue(*args)
mergebot.cli.main()
"""


def test_healthz_fails_while_no_job_starts(sandbox, tmp_path):
    with Server(sandbox, tmp_path / "server") as server:
        server.kill()
        server.start([sys.executable, "-c", JAMMED, "serve", "--port", "0"])
        until(lambda: server.ready().request("/healthz")[0] == 503, "the fault")
        assert "starts no job" in server.request("/healthz")[1]
        (server.folder / "mended").touch()
        until(lambda: server.request("/healthz") == (200, '{"pending":0}'), "it to recover")


def test_jobs_left_running_and_queued_by_950fd02_are_run(sandbox, database_url, tmp_path):
    db = sqlite3.connect(database_url.removeprefix("sqlite:///"), isolation_level=None, timeout=60)
    db.executescript((ROOT / "tests/data/server-950fd02.sql").read_text())
    db.execute("UPDATE mergebot_wakes SET due_at = min(due_at, ?)", [time.time()])  # whatever this machine's date
    stored = "SELECT name, subject, installation, delivery FROM mergebot_repos JOIN mergebot_wakes USING (subject)"
    asked = []
    for name, subject, installation_id, delivery in db.execute(f"{stored} WHERE kind = 'threads'").fetchall():
        world = Scenario(sandbox, f"acme/{name}")
        installation = world.hub.installation(world.repo)
        world.repo.id, installation.id = inbox.id_in(subject), installation_id
        asked.append((world, command(world)[0], delivery))
    for node in (installation, *installation.repos):
        sandbox.hub.keep(node)
    unfinished = "SELECT status FROM workflow_status WHERE status != 'SUCCESS' ORDER BY status"
    assert len(asked) == 3 and db.execute(unfinished).fetchall() == [("ENQUEUED",), ("PENDING",)]

    with Server(sandbox, tmp_path / "server", MERGEBOT_DATABASE_URL=database_url) as server:
        until(lambda: server.ready().pending() == 0, "the stored wake-ups")
        until(lambda: not db.execute(unfinished).fetchall(), "every job to succeed")
        obeyed = [line["deliveries"] for line in server.log() if line["message"] == "#1: merge from bob"]
    for world, pull, delivery in asked:
        assert world.landed() == [pull] and [delivery] in obeyed


def test_a_server_outlives_a_restart_of_postgres_and_takes_over_from_a_dead_one(sandbox, postgres, tmp_path):
    world, url = Scenario(sandbox), postgres.new_database()
    with Server(sandbox, tmp_path / "a", MERGEBOT_DATABASE_URL=url) as doomed:
        doomed.ready().settle()
        pull, event = command(world)
        postgres.stop()
        try:
            assert doomed.post(event) == 503 and doomed.request("/healthz")[0] == 503
        finally:
            postgres.start()
        with stalled(sandbox, "pulls/1/merge") as reached:
            assert doomed.post(event) == 202 and reached.wait(60)
            with Server(sandbox, tmp_path / "b", MERGEBOT_DATABASE_URL=url) as heir:
                heir.ready().post(Event("installation", {"installation": event.payload["installation"]}))
                until(lambda: heir.pending() <= 2, "all but the stalled repository")
                assert not world.landed() and "Taking over" not in heir.output.read_text()
                doomed.kill()
                heir.settle()
                assert world.landed() == [pull] and "Taking over" in heir.output.read_text()


def test_a_short_soak(postgres, tmp_path):
    result = soak(
        tmp_path, postgres.new_database(), requests=12, repositories=3, seed=1, pause=0.2, kill_every=6, sweep=2
    )
    assert not result.faults, "\n\n".join(result.faults)
    assert (result.counts["requests landed"], result.counts["requests refused"]) == (8, 4)
    assert all(result.counts[each] for each in ("kills", "calls failed", "webhooks dropped", "webhooks doubled"))
