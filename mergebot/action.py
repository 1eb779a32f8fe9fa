"""`mergebot action`: one run of the GitHub Action."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

from mergebot.core.model import Repo
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.wake import Wake, from_event
from mergebot.environment import Environment
from mergebot.errors import MergebotError
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.recent import NEVER
from mergebot.flows.dispatch.run import catch_up
from mergebot.github import activity
from mergebot.github.client import Client

_NEEDED = {
    "GITHUB_REPOSITORY": "This command runs inside GitHub Actions; to try the bot here, run `mergebot demo`.",
    "GITHUB_EVENT_NAME": "GitHub Actions sets it.",
    "GITHUB_EVENT_PATH": "GitHub Actions sets it.",
    "GITHUB_TOKEN": "Give the action's `token` input the App's token.",
}


def run(environ: Mapping[str, str]) -> None:
    """Raises MergebotError if work is left undone. A refused merge is work done."""
    for name, fix in _NEEDED.items():
        if not environ.get(name, "").strip():
            raise MergebotError(f"{name} is not set. {fix}")
    try:
        payload = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())
    except (OSError, ValueError) as error:
        raise MergebotError(f"Cannot read the event in GITHUB_EVENT_PATH: {error}") from None
    environment = Environment.read(environ)
    owner, _, name = environ["GITHUB_REPOSITORY"].partition("/")
    workflow = environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].removeprefix(f"{owner}/{name}/")
    with contextlib.closing(Client(environment, environ["GITHUB_TOKEN"].strip)) as client:
        ctx = Writer(client, Repo(owner, name, environment.server), workflow=workflow or DEFAULT_WORKFLOW)
        # This run may have displaced a pending one in the concurrency group, so it does that one's work too.
        wake = from_event(environ["GITHUB_EVENT_NAME"], payload) | Wake(all_waiting=True)
        catch_up(ctx, wake, activity.last_sweep(ctx.api, ctx.own.workflow) or NEVER)
