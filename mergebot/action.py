"""`mergebot action`: one run of the GitHub Action."""

import contextlib
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mergebot.core.model import Repo
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.text import count
from mergebot.core.wake import from_event
from mergebot.environment import Environment
from mergebot.errors import MergebotError, Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.recent import NEVER
from mergebot.flows.dispatch.run import catch_up, first_reads
from mergebot.github import activity
from mergebot.github.api import Api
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
    workflow = workflow or DEFAULT_WORKFLOW
    repo, wake = Repo(owner, name, environment.server), from_event(environ["GITHUB_EVENT_NAME"], payload)
    with contextlib.closing(Client(environment, environ["GITHUB_TOKEN"].strip)) as client, ThreadPoolExecutor() as pool:
        swept_at = pool.submit(activity.last_sweep, Api(client, repo), workflow)
        reads = first_reads(wake, looks_back=True, may_be_a_command=environ["GITHUB_EVENT_NAME"] == "issue_comment")
        ctx = Writer(client, repo, workflow=workflow, first_reads=reads)
        # This run may have displaced a pending one in the concurrency group, so it looks for that one's work too.
        with contextlib.closing(ctx):
            catch_up(ctx, wake, swept_at.result() or NEVER)
    if wake.sweep and ctx.report.postponed:  # a sweep that succeeds is taken as complete
        raise Unavailable(
            f"{count(len(ctx.report.postponed), 'status comment')} must wait for a later run, "
            "since what is left of GitHub's quota and of its limit on writes is kept for merges and commands."
        )
