"""action.yml and the bot's workflow, run by `act` on this host against the sandbox, and linted."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mergebot.core import workflows
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.sandbox.relay import relayed

ROOT = Path(__file__).parents[2]
OWN, RELAY = ROOT / "mergebot/setup/mergebot.yml", ROOT / "mergebot/setup/mergebot-relay.yml"


def checkout(folder, workflow):
    """A repository that has the workflow and, in place of the published action, this one."""
    (folder / ".github/workflows").mkdir(parents=True)
    (folder / ".github/workflows/mergebot.yml").write_text(workflow)
    (folder / "mergebot").mkdir()
    shutil.copy(ROOT / "action.yml", folder / "mergebot")
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    return folder


@pytest.fixture
def act(world, tool, tmp_path):
    """Runs the workflow on the last event. The step that mints a token needs the network, so a secret replaces it."""
    program = tool("act")
    inputs = {"token": "${{ secrets.APP_TOKEN }}", "command": str(Path(sys.executable).with_name("mergebot"))}
    # act does not download actions/checkout: it copies the folder, and so the action.
    steps = json.dumps([{"uses": "actions/checkout@v4"}, {"uses": "./mergebot", "with": inputs}])
    folder = checkout(tmp_path / "checkout", OWN.read_text().partition("steps:")[0] + f"steps: {steps}\n")

    def run(event):
        variables = world.runner.environment(event)
        command = [program, event.name, "--eventpath", variables["GITHUB_EVENT_PATH"]]
        command += ["--platform", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--no-cache-server"]
        command += ["--artifact-server-addr", "127.0.0.1", "--container-daemon-socket", "-"]
        command += ["--secret", "APP_TOKEN", "--secret", "GITHUB_TOKEN=unused"]
        for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL", "GITHUB_GRAPHQL_URL", "GITHUB_REPOSITORY"):
            command += ["--env", f"{name}={variables[name]}"]
        own = {"HOME": str(tmp_path), "ACT_DISABLE_VERSION_CHECK": "1", "APP_TOKEN": variables["GITHUB_TOKEN"]}
        done = subprocess.run(
            command, cwd=folder, env=own | {"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_action_lands_a_stack(world, act, tmp_path):
    stack = world.stack(2)
    world.comment(stack[-1], f"$(touch {tmp_path}/ran) `touch {tmp_path}/ran`\n\n@mergebot merge")
    act(world.hub.events[-1])
    assert world.landed() == stack and not (tmp_path / "ran").exists()


def test_installing_and_landing_run_nothing_from_the_working_folder(world, tmp_path):
    """Both scripts of action.yml, in a folder that holds a pull request's own Python, `pip`, `httpx` and `mergebot`."""
    stack = world.stack(2)
    world.comment(stack[-1], "@mergebot merge")
    for name in ("pip", "compileall", "httpx", "mergebot"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('ran from the working folder')")
    (tmp_path / "uv.toml").write_text("not TOML")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/pyvenv.cfg").touch()
    for name in ("python", "python3"):
        (tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (tmp_path / ".venv/bin" / name).chmod(0o755)
    runner = {"RUNNER_TEMP": str(tmp_path / "temp"), "GITHUB_ACTION_PATH": str(ROOT), "PYTHON": "python3"}
    runner["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | runner | world.runner.environment(world.hub.events[-1])
    for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]:
        subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=tmp_path, env=variables, check=True)
    assert world.landed() == stack and not (tmp_path / "ran").exists()


def test_the_action_imports_just_the_packages_that_it_installs():
    """Imports inside functions count too. `rich` is what httpx would load for its own command line."""
    graph = grimp.build_graph("mergebot", include_external_packages=True, cache_dir=None)
    imported = {name.partition(".")[0] for name in graph.find_upstream_modules("mergebot.cli.action")}
    providers = importlib.metadata.packages_distributions()
    direct = {canonicalize_name(providers[name][0]) for name in imported - {"mergebot", *sys.stdlib_module_names}}
    listed = set(map(canonicalize_name, package_lines("action-packages.txt")))
    required = {
        canonicalize_name(needed.name)
        for name in listed
        for needed in map(Requirement, importlib.metadata.requires(name) or ())
        if not needed.marker or needed.marker.evaluate({"extra": ""})
    }
    assert listed == (direct | required) - {"anyio"}  # which httpx needs only for async
    assert listed | {"uv"} <= {canonicalize_name(line.partition("==")[0]) for line in package_lines("constraints.txt")}

    command = [sys.executable, "-B", "-X", "importtime", "-m", "mergebot.cli", "action"]
    done = subprocess.run(command, cwd=ROOT, env={}, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "GITHUB_REPOSITORY is not set" in done.stderr and "httpx" in loaded and not loaded & {"typer", "rich"}


def package_lines(name):
    return [line for line in (ROOT / "deploy" / name).read_text().splitlines() if not line.startswith("#")]


def test_unrelated_events_and_the_bots_own_comments_cost_no_run(world, act):
    pull = world.pull()
    assert "@mergebot" in world.say(pull, "@mergebot help")
    own = next(event for event in reversed(world.hub.events) if event.name == "issue_comment")
    world.comment(pull, "Looks good to me")
    world.status(pull, "deploy", "pending")
    world.close(world.issue("A bug"))
    world.review(pull, body="A few nits")
    idle = relayed(workflows.parse(RELAY_WORKFLOW, RELAY.read_text()), world.hub.events[-1])
    replaced = next(event for event in reversed(world.hub.events) if event.name == "workflow_run")
    replaced.payload["workflow_run"] |= {
        "head_repository": replaced.payload["repository"],
        "pull_requests": [{"head": {"sha": "newer"}}],
    }
    with world.requests() as sent:
        for event in [own, *world.hub.events[-5:-1], idle, replaced]:
            act(event)
    assert sent == []


def test_actionlint_passes(tool, tmp_path):
    """As a local action, the inputs that the workflow passes are checked against action.yml too."""
    assert "OWNER/mergebot@main" in OWN.read_text()
    folder = checkout(tmp_path, OWN.read_text().replace("OWNER/mergebot@main", "./mergebot"))
    done = subprocess.run([tool("actionlint")], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
