"""action.yml and the bot's workflow, run by `act` on this host against the sandbox, and linted."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WORKFLOWS = [ROOT / "mergebot/setup/mergebot.yml"]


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
    program, [file] = tool("act"), WORKFLOWS
    inputs = {"token": "${{ secrets.APP_TOKEN }}", "command": str(Path(sys.executable).with_name("mergebot"))}
    # act does not download actions/checkout: it copies the folder, and so the action.
    steps = json.dumps([{"uses": "actions/checkout@v4"}, {"uses": "./mergebot", "with": inputs}])
    folder = checkout(tmp_path / "checkout", file.read_text().partition("steps:")[0] + f"steps: {steps}\n")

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


def test_unrelated_events_and_the_bots_own_comments_cost_no_run(world, act):
    pull = world.pull()
    assert "@mergebot" in world.say(pull, "@mergebot help")
    own = next(event for event in reversed(world.hub.events) if event.name == "issue_comment")
    world.comment(pull, "Looks good to me")
    world.status(pull, "deploy", "pending")
    world.close(world.issue("A bug"))
    with world.requests() as sent:
        for event in [own, *world.hub.events[-4:]]:
            act(event)
    assert sent == []


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.name)
def test_actionlint_passes(tool, tmp_path, file):
    """As a local action, the inputs that the workflow passes are checked against action.yml too."""
    assert "OWNER/mergebot@main" in file.read_text()
    folder = checkout(tmp_path, file.read_text().replace("OWNER/mergebot@main", "./mergebot"))
    done = subprocess.run([tool("actionlint")], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
