"""Settings, the cache, and the files in deploy/."""

import json
import os
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from benchmarks.server_rig import free_port, settings
from mergebot.core.model import Repo
from mergebot.environment import Environment
from mergebot.errors import MergebotError
from mergebot.github.app import App, read_key
from mergebot.sandbox.hub import app_key_pem
from mergebot.server import cache, main
from tests.conftest import ROOT

DEPLOY = ROOT / "deploy"


@pytest.fixture
def serve(world, tmp_path, monkeypatch):
    monkeypatch.setattr("mergebot.server.logs.start", lambda: None)  # it would take over pytest's logging
    return lambda **changes: world.cli("serve", env=settings(world.sandbox, tmp_path, **changes))


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("MERGEBOT_WEBHOOK_SECRET", " \n", "is not set"),
        ("MERGEBOT_APP_ID", "", "is not set"),
        ("MERGEBOT_PRIVATE_KEY", "hunter2", "nor a file"),
        ("MERGEBOT_PRIVATE_KEY", "-----BEGIN RSA PRIVATE KEY-----\nhunter2", "no RSA private key"),
        ("MERGEBOT_DATABASE_URL", "mysql://bot:hunter2@127.0.0.1/bot", "must look like"),
        ("MERGEBOT_DATABASE_URL", "postgresql://bot:a@hunter2@127.0.0.1/bot", "%40"),
        ("MERGEBOT_DATABASE_URL", "hunter2.db", "must look like"),
        ("MERGEBOT_DATABASE_URL", "sqlite://", "must look like"),
        ("MERGEBOT_DATABASE_URL", f"sqlite:///{__file__}/bot.db", "Cannot open"),
        ("MERGEBOT_SWEEP_SECONDS", "5m", "whole number"),
        ("MERGEBOT_WORKERS", "0", "from 1 to"),
        ("MERGEBOT_PUBLIC_URL", "bot.example.com", "https://"),
    ],
    ids=range(12),
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(serve, name, value, words):
    outcome = serve(**{name: value})
    assert outcome.code == 2 and name in outcome.err and words in outcome.err and "hunter2" not in outcome.text


def test_a_wrong_database_password_is_not_shown(serve, postgres):
    address = postgres.new_database().partition("@")[2]
    outcome = serve(MERGEBOT_DATABASE_URL=f"postgres://mergebot:hunter2@{address}")
    assert outcome.code == 2 and "authentication failed" in outcome.err and "hunter2" not in outcome.text


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", port := free_port())), pytest.raises(MergebotError, match="Change --host"):
        main.listen("127.0.0.1", port)


def test_without_the_extra_it_says_how_to_install_it():
    code = "import sys; sys.modules['sqlalchemy'] = None; from mergebot.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "serve"], capture_output=True, text=True)
    assert done.returncode == 2 and "[server]" in done.stderr and "Traceback" not in done.stderr


def test_pygithub_is_loaded_only_to_sign_in_as_the_app():
    code = "import sys, mergebot.action, mergebot.cli; assert 'github' not in sys.modules; import mergebot.github.app"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'github' in sys.modules"], check=True)


def test_a_key_on_one_line_works_and_a_key_of_another_app_is_explained(world):
    environment, key = Environment.read(world.sandbox.environment()), read_key(app_key_pem().replace("\n", "\\n"))
    assert App(environment, str(world.hub.app.id), key).installations() == [world.hub.installation(world.repo).id]
    with pytest.raises(MergebotError, match="MERGEBOT_APP_ID and MERGEBOT_PRIVATE_KEY"):
        App(environment, "1", key).installations()


class Disk:
    def __init__(self, folder, limit):
        self.environment = Environment.read({"MERGEBOT_CACHE_DIR": str(folder)})
        self.cache = cache.Cache(self.environment, limit)

    def add(self, kind, name, size, hours):
        path = self.environment.cache_for(kind, "acme", f"{name}.git" if kind == "git" else name)
        path.mkdir(parents=True)
        (path / "file").write_bytes(b"x" * size)
        entry = path if kind == "git" else path / "file"
        os.utime(entry, (time.time() - hours * 3600,) * 2)
        return entry


def test_pruning_removes_the_old_then_the_least_used_and_nothing_in_use(tmp_path):
    disk = Disk(tmp_path, limit=350_000)
    gone = [disk.add("git", "old", 1, 200), disk.add("logs", "old", 1, 200), disk.add("git", "least", 100_000, 9)]
    kept = [disk.add("git", name, 100_000, hours) for name, hours in [("busy", 300), ("more", 5), ("now", 0)]]
    kept.append(disk.add("logs", "now", 1, 1))
    (tmp_path / "mine").write_text("not the cache's")
    with disk.cache.using(Repo("Acme", "Busy")):
        disk.cache.prune()
    assert [each for each in [*gone, *kept] if each.exists()] == kept and (tmp_path / "mine").exists()
    assert not list(tmp_path.rglob(".old-*"))


def test_pruning_makes_room_on_a_full_disk(tmp_path, monkeypatch):
    disk = Disk(tmp_path, limit=10**9)
    least, most = disk.add("git", "least", 100_000, 9), disk.add("git", "most", 100_000, 1)
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=cache.ROOM - 50_000))
    disk.cache.prune()
    assert most.exists() and not least.exists()


@pytest.mark.parametrize(("size", "stays"), [(10, True), (2000, False)])
def test_a_clone_that_is_always_busy_is_still_bounded(tmp_path, size, stays):
    disk = Disk(tmp_path, limit=1000)
    clone = disk.add("git", "busy", size, 0)
    for _ in range(50):
        with disk.cache.using(Repo("acme", "busy")):
            assert clone.exists()
    assert clone.exists() == stays


def test_the_manifest_asks_for_what_the_tests_run_with_and_hears_what_matters(world):
    manifest = json.loads((ROOT / "mergebot/github/app-manifest.json").read_text())
    assert manifest["default_permissions"] == world.hub.app.permissions
    pull = world.pull()
    world.status(pull, "build"), world.comment(pull, "Hello"), world.issue("A bug")
    assert {event.name for event in world.hub.events} <= set(manifest["default_events"])


def test_the_image_is_not_root_and_is_sent_only_what_it_copies():
    build, _, image = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")
    copied = {name for line in build.splitlines() if line.startswith("COPY") for name in line.split()[1:-1]}
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in ignored and copied == {line[1:] for line in ignored if line.startswith("!")}
    assert all((ROOT / name).exists() for name in copied) and "\nUSER 10001\n" in image


def test_compose_accepts_the_file(tool, tmp_path):
    (tmp_path / "compose.yml").write_text((DEPLOY / "compose.yml").read_text())
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=p@ss/word\nMERGEBOT_APP_ID=1\n")
    command = [tool("docker-compose"), "-f", tmp_path / "compose.yml", "config", "--format", "json"]
    bot, database = (each["environment"] for each in json.loads(subprocess.check_output(command))["services"].values())
    assert bot["PGPASSWORD"] == database["POSTGRES_PASSWORD"] == "p@ss/word" and bot["MERGEBOT_APP_ID"] == "1"


def test_systemd_accepts_the_unit(tool, tmp_path):
    unit = tmp_path / "mergebot.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/mergebot/bin/mergebot", sys.executable))
    done = subprocess.run([tool("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
