"""`mergebot app create`, with an HTTP client for the browser."""

import base64
import errno
import os
import re
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from mergebot.github import manifest
from mergebot.sandbox.hub import app_key_pem
from mergebot.setup import keys
from tests.administration import Administration, browser, http, submit


@pytest.fixture
def github(world, tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    return Administration(world)


def saved(folder):
    return sorted(folder.rglob(keys.KEY))


def test_an_app_for_a_server(world, github, tmp_path):
    with browser():
        done = world.cli("app", "create", "--org", "acme", "--url", "https://bot.example.com/webhook/", by=None)
    assert (done.code, done.err) == (0, "")
    assert github.manifest["name"] == "mergebot-acme" and github.manifest["public"] is False
    assert github.manifest["hook_attributes"]["url"] == "https://bot.example.com/webhook"
    assert github.manifest["callback_urls"] == ["https://bot.example.com/-/callback"]
    assert github.manifest["default_events"] == manifest.template()["default_events"]
    [key] = saved(tmp_path / "xdg_config_home")
    variables = key.with_name("app.env")
    assert key.read_text() == app_key_pem() and str(key) in done.out and "/mergebot/installations/new" in done.out
    assert [stat.S_IMODE(each.stat().st_mode) for each in (key, variables, key.parent)] == [0o600, 0o600, 0o700]
    assert f"MERGEBOT_WEBHOOK_SECRET={github.webhook_secret}\n" in variables.read_text()
    for secret in (app_key_pem().split("\n")[1], github.webhook_secret, github.client_secret):
        assert secret not in done.text


def test_a_personal_app_for_the_action_has_no_webhook_and_overwrites_nothing(world, github, tmp_path):
    folder = tmp_path / "it's mine"
    with browser():
        world.cli("app", "create", "--dir", folder)
        saved(folder)[0].write_text("the first key")
        done = world.cli("app", "create", "--dir", folder, "--name", '"><b>&amp;')
    assert github.manifest["name"] == '"><b>&amp;' and "for ada" in done.out and "--app-id" in done.out
    assert not github.manifest.keys() & {"hook_attributes", "default_events"}
    assert [key.read_text() for key in saved(folder)] == ["the first key", app_key_pem()]
    script = '. "$0"; echo "$MERGEBOT_PRIVATE_KEY|$MERGEBOT_WEBHOOK_SECRET"'
    sourced = subprocess.check_output(["sh", "-c", script, saved(folder)[1].with_name("app.env")], text=True)
    assert sourced == f"{saved(folder)[1]}|\n"
    assert subprocess.check_output("git init -q && git status --porcelain", shell=True, cwd=folder) == b""

    newer = keys.save(folder, "Ada", "again", "10000000", "", {})
    assert keys.find(folder, "ADA") == newer != keys.find(folder, "ada", str(world.hub.app.id))


def test_only_an_answer_with_this_runs_state_counts(world, github, tmp_path):
    def visit(url):
        origin = url.rpartition("/")[0]
        assert "state" not in http.get(f"{origin}/").text
        answer = submit(http.get(url).text)
        for wrong in (
            re.sub("state=.*", "state=other", answer),
            answer.partition("&")[0],
            answer.replace("e=", "e=../", 1),
        ):
            assert http.get(wrong).status_code == 400
        assert not any("conversions" in each.line for each in world.sandbox.requests)
        return http.get(answer).is_success

    with browser(visit):
        assert world.cli("app", "create").code == 0
    assert len(saved(tmp_path)) == 1


def test_a_machine_without_a_browser(world, github, tmp_path):
    command = [Path(sys.executable).with_name("mergebot"), "app", "create", "--no-browser"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | world.sandbox.environment(), text=True, **pipes) as process:
        try:
            portable = next(line for line in process.stdout if line.startswith("data:text/html;base64,"))
            answer = submit(base64.b64decode(portable.partition(",")[2]).decode())
            process.stdin.write(f"\nnot an address\n  {answer}\r\n")
            process.stdin.flush()
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert process.stderr.read().count("That is not the address") == 1
    assert saved(tmp_path)[0].read_text() == app_key_pem()


def test_the_key_goes_elsewhere_when_its_folder_is_lost(world, github, tmp_path):
    def visit(url):
        (tmp_path / "keys").rmdir()
        (tmp_path / "keys").write_text("")
        return http.get(submit(http.get(url).text)).is_success

    with browser(visit):
        done = world.cli("app", "create", "--dir", tmp_path / "keys")
    [key] = saved(tmp_path)
    assert done.code == 0 and "Cannot save the key" in done.err and str(key) in done.out


def test_the_key_is_held_while_every_disk_is_full(world, github, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    real = os.fsync
    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr("mergebot.cli.github_app.sleep", lambda _: monkeypatch.setattr(os, "fsync", real))
    with browser():
        done = world.cli("app", "create")
    assert done.code == 0 and "keep trying" in done.err
    assert [key.read_text() for key in saved(tmp_path)] == [app_key_pem()]


def test_a_failed_conversion_is_tried_again_or_explained(world, github, tmp_path):
    github.fail("conversions", 502)
    with browser():
        assert world.cli("app", "create").code == 0
        github.fail("conversions", 404)
        done = world.cli("app", "create", "--org", "acme")
    assert done.code == 2 and "/organizations/acme/settings/apps lists the App" in done.err
    assert len(saved(tmp_path)) == 1


def test_bad_input_is_refused_before_github_is_asked(world, github, tmp_path):
    (tmp_path / "file").write_text("")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for option, value, cause in [
            ("--org", "acme/widgets", "organisation's name"),
            ("--name", "x" * 35, "34 characters"),
            ("--url", "bot.example.com", "plain address"),
            ("--url", "https://me:secret@bot.example.com", "plain address"),
            ("--url", world.sandbox.url, "cannot deliver"),
            ("--dir", tmp_path / "file/keys", "Cannot write"),
            ("--port", taken.getsockname()[1], "Choose another --port"),
        ]:
            done = world.cli("app", "create", "--no-browser", option, value)
            assert done.code == 2 and cause in done.err and "secret" not in done.err
    assert world.sandbox.requests == []
