import itertools
import time
from types import SimpleNamespace

import pytest

from benchmarks import server_rig
from mergebot.github.app import App
from mergebot.server import database, deliveries
from mergebot.server.allowance import Allowance
from mergebot.server.backlog import Backlog
from mergebot.server.cache import Cache
from mergebot.server.config import Config
from mergebot.server.directory import Directory
from mergebot.server.health import Health
from mergebot.server.inbox import Inbox
from mergebot.server.intake import Intake
from mergebot.server.jobs import Jobs
from mergebot.server.metrics import Metrics
from mergebot.server.runs import Runs
from mergebot.server.watch import Watch


@pytest.fixture(scope="session")
def postgres():
    if server_rig.postgres_programs() is None:
        pytest.skip("PostgreSQL is not installed; .ci/run installs it")
    with server_rig.postgres() as cluster:
        yield cluster


@pytest.fixture
def database_url(request, tmp_path):
    """SQLite, unless the test is marked `on_both_databases`."""
    if getattr(request, "param", "sqlite") == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/server.db"


ON_THE_CLOCK = "allowance backlog directory health inbox intake jobs running_checks runs watch watchdog"
on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


class Worker:
    """The server without its HTTP and its scheduler, so that a test decides when jobs run and when time passes."""

    def __init__(self, sandbox, folder, database_url, monkeypatch):
        self.sandbox = sandbox
        config = Config.read(server_rig.settings(sandbox, folder))
        self.app = App(config.environment, config.app_id, config.private_key)
        self.engine = database.connect(database_url)
        self.inbox, self.directory = Inbox(self.engine), Directory(self.engine, sandbox.url)
        self.intake = Intake(self.engine)
        self.backlog = Backlog(self.engine)
        self.metrics = Metrics(self.backlog, self.app)
        cache, watch = Cache(config.environment, config.cache_bytes), Watch(self.engine)
        self.health = Health(self.engine, self.app, config.environment.cache)
        self.runs = Runs(self.app, self.inbox, self.directory, cache, watch, Allowance(self.engine), None)
        self.runs.callbacks.append(self.metrics.observe)
        self.jobs = Jobs(self.app, self.inbox, self.directory, self.runs, self.metrics, self.health, 300)
        self.skipped, ticks = 0, itertools.count(time.time(), 1e-5)
        clock = SimpleNamespace(time=lambda: next(ticks) + self.skipped, monotonic=lambda: self.skipped)
        for module in ON_THE_CLOCK.split():
            monkeypatch.setattr(f"mergebot.server.{module}.time", clock)
        monkeypatch.setattr("mergebot.github.client.Client.pause", lambda client, seconds: None)

    def hear(self, events=None):
        events = server_rig.take_events(self.sandbox) if events is None else events
        read = [deliveries.read(event.id, event.name, event.payload) for event in events]
        self.intake.store([delivery for delivery in read if delivery])

    def work(self, after=0.2):
        """Runs what is due that many seconds from now, and whatever that makes due. Returns the subjects."""
        self.skipped += after
        done = []
        while due := [subject for subject in self.inbox.due_subjects() if subject not in done]:
            self.jobs.run(due[0])
            done.append(due[0])
        return done

    def settle(self):
        while self.hear() or self.work():
            pass

    def stop_sweeping(self):
        self.jobs._sweep_seconds = 10**6
        self.inbox.sweep_everything()
        self.work()

    def start(self):
        server_rig.take_events(self.sandbox)
        self.inbox.sweep_everything()
        self.settle()


@pytest.fixture
def worker(world, tmp_path, database_url, monkeypatch):
    worker = Worker(world.sandbox, tmp_path, database_url, monkeypatch)
    worker.start()
    yield worker
    worker.engine.dispose()
