"""Stands in for GitHub Actions: it turns the sandbox's events into runs of the bot's workflow."""

import json
from pathlib import Path

from mergebot.core import workflows
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.workflows import Workflow
from mergebot.sandbox.hub import Event
from mergebot.sandbox.relay import relayed
from mergebot.sandbox.scenario import Scenario
from mergebot.setup import starts, workflow

SCHEDULE = Event("schedule", {"schedule": "17 * * * *"})


def _parsed(path: str, text: str) -> Workflow:
    parsed = workflows.parse(path, text)
    assert parsed
    return parsed


class Runner:
    """It has the workflows that `init` writes, but for any handle and any CI workflow."""

    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario, self.hub, self.folder = scenario, scenario.hub, folder
        self.has_relay = False  # with it, every new pull request's review and label would start two more runs
        self._seen = len(self.hub.events)
        folder.mkdir(parents=True, exist_ok=True)

    def take_events(self) -> list[Event]:
        """The events since the last call that would start a run."""
        with self.hub.lock:
            fresh, self._seen = self.hub.events[self._seen :], len(self.hub.events)
        mine = (event for event in fresh if event.payload["repository"]["id"] == self.scenario.repo.id)
        trunk = workflow.literal(self.scenario.repo.default_branch)
        own = _parsed(DEFAULT_WORKFLOW, workflow.render([], [trunk], [], workflow.PLACEHOLDER, patterns=["**"]))
        relay = _parsed(RELAY_WORKFLOW, workflow.render_relay([]))
        heard = (relayed(relay, event) if self.has_relay else event for event in mine)
        return [event for event in heard if starts.takes_a_runner(own, event.name, event.payload)]

    def environment(self, event: Event) -> dict[str, str]:
        """The variables of one run, with a token of its own."""
        repo = self.scenario.repo
        path = self.folder / f"event-{event.id}.json"
        path.write_text(json.dumps(event.payload))
        return self.scenario.sandbox.environment() | {
            "GITHUB_TOKEN": self.hub.installation_token(self.hub.installations[repo.owner]),
            "GITHUB_REPOSITORY": repo.full_name,
            "GITHUB_EVENT_NAME": event.name,
            "GITHUB_EVENT_PATH": str(path),
            "GITHUB_WORKFLOW_REF": f"{repo.full_name}/.github/workflows/mergebot.yml@refs/heads/{repo.default_branch}",
            "MERGEBOT_CACHE_DIR": str(self.folder / "cache"),
        }
