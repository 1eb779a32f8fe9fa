"""What GitHub does with an event, by the triggers and conditions of the bot's workflows."""

from collections.abc import Mapping
from typing import Any

from mergebot.core.workflows import Workflow, expressions
from mergebot.setup import workflow

Payload = Mapping[str, Any]


def is_triggered(own: Workflow, event: str, payload: Payload) -> bool:
    """Whether the event makes a run, even one whose job is then skipped."""
    trigger, action = own.triggers.get(event), payload.get("action")
    if trigger is None or action not in trigger.filters.get("types", [action]):
        return False
    if event == "workflow_run":
        is_named = workflow.wakes_for(own, payload["workflow"]["name"])
        return is_named and trigger.allows_branch(payload["workflow_run"]["head_branch"] or "")
    if event == "push":
        return payload["ref"].startswith("refs/heads/") and trigger.allows_branch(payload["ref"].split("/", 2)[2])
    if event in ("check_suite", "check_run"):
        return bool(payload[event]["app"]["slug"] != "github-actions")
    return True


def takes_a_runner(own: Workflow, event: str, payload: Payload) -> bool:
    """A condition that only the run itself can work out counts as holding."""
    condition = workflow.job(own).get("if")
    return is_triggered(own, event, payload) and expressions.holds(condition, _context(event, payload)) is not False


def title(relay: Workflow, event: str, payload: Payload) -> str:
    """The `display_title` of the run that the event makes."""
    return expressions.render(str(relay.document.get("run-name")), _context(event, payload))


def _context(event: str, payload: Payload) -> expressions.Partial:
    return expressions.Partial(github=expressions.Partial(event_name=event, event=dict(payload)))
