"""The relay, as GitHub would run it."""

from mergebot.core.workflows import Workflow
from mergebot.sandbox.hub import Event
from mergebot.setup import starts


def relayed(relay: Workflow, event: Event) -> Event:
    """The end of the run that the event makes of `relay`, or the event itself if it makes none."""
    if not starts.is_triggered(relay, event.name, event.payload):
        return event
    head, title = event.payload["pull_request"]["head"], starts.title(relay, event.name, event.payload)
    run = {
        "name": title,
        "display_title": title,
        "path": relay.path,
        "event": event.name,
        "status": "completed",
        "conclusion": "skipped",
        "head_sha": head["sha"],
        "head_branch": head["ref"],
        "head_repository": head["repo"],
        "pull_requests": [],
    }
    common = {key: event.payload[key] for key in ("repository", "sender")}
    workflow = {"name": relay.name, "path": relay.path}
    return Event("workflow_run", {"action": "completed", "workflow": workflow, "workflow_run": run, **common})
