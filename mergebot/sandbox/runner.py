"""Stands in for GitHub Actions: it turns the sandbox's events into runs of the bot's workflow."""

import json
from pathlib import Path

from mergebot.sandbox.hub import Event
from mergebot.sandbox.scenario import Scenario

SCHEDULE = Event("schedule", {"schedule": "17 * * * *"})


def starts_a_run(event: Event) -> bool:
    """The triggers and job condition of the bot's workflow, with any handle allowed."""
    payload, action = event.payload, event.payload.get("action")
    match event.name:
        case "issue_comment":
            comment = payload["comment"]
            return action == "created" and "@" in comment["body"] and comment["user"]["login"] != "mergebot[bot]"
        case "workflow_run":
            return action == "completed"
        case "check_suite":
            return action == "completed" and payload["check_suite"]["app"]["slug"] != "github-actions"
        case "status":
            return bool(payload["state"] != "pending")
        case "issues":
            labels = [label["name"] for label in (payload.get("label"), *payload["issue"]["labels"]) if label]
            return action in ("closed", "unlabeled") and "merge blocking" in labels
        case "push":
            return bool(payload["ref"] == f"refs/heads/{payload['repository']['default_branch']}")
    return False


class Runner:
    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario, self.hub, self.folder = scenario, scenario.hub, folder
        self._seen = len(self.hub.events)
        folder.mkdir(parents=True, exist_ok=True)

    def take_events(self) -> list[Event]:
        """The events since the last call that would start a run."""
        with self.hub.lock:
            fresh, self._seen = self.hub.events[self._seen :], len(self.hub.events)
        mine = (event for event in fresh if event.payload["repository"]["id"] == self.scenario.repo.id)
        return [event for event in mine if starts_a_run(event)]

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
