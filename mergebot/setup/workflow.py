"""The bot's own workflow: filling in the template, and reading a copy that a repository has."""

import importlib.metadata
import importlib.resources
import json
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlsplit

import yaml

from mergebot.core.config.globs import passes_filter
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.workflows import Workflow
from mergebot.errors import MergebotError

PLACEHOLDER = "OWNER/mergebot@main"
ENVIRONMENT, APP_ID, PRIVATE_KEY = "mergebot", "MERGEBOT_APP_ID", "MERGEBOT_PRIVATE_KEY"
_USES = re.compile(r"[\w.-]+/[\w./-]+@[\w./+-]+", re.A)


def render(
    names: Sequence[str], branches: Sequence[str], handles: Sequence[str], uses: str, old: Workflow | None = None
) -> str:
    """`names` are workflows' names, and `branches` are filter patterns. `old` lends its runner and its inputs."""
    text = importlib.resources.files("mergebot.setup").joinpath("mergebot.yml").read_text(encoding="utf-8")
    listed = "".join(f"      - {scalar(literal(name))}\n" for name in names)
    wake = "  workflow_run:\n    workflows: # every CI workflow: the end of one wakes the bot\n"
    mentions = " || ".join(f"contains(github.event.comment.body, '@{handle}')" for handle in _shortest(handles))
    changes = {
        r"\A#.*": "# Runs mergebot. After adding or renaming a CI workflow, run `mergebot init --replace workflow`.",
        r"  workflow_run:\n.*\n.*\n": f"{wake}{listed}    types: [completed]\n" if names else "",
        r"\[main\] # CHANGE.*": f"[{', '.join(map(scalar, branches))}]",
        r" *# CHANGE: the handles.*\n": "",
        r"contains\([\w.]+, '@mergebot'\) \|\| contains\([\w.]+, '@bot'\)": mentions,
    } | ({f"{PLACEHOLDER}.*": uses if _USES.fullmatch(uses) else scalar(uses)} if uses != PLACEHOLDER else {})
    changes |= _choices(old) if old else {}
    # From the bottom up, so that no pattern is looked for in the text put in for another.
    found = [(match, new) for pattern, new in changes.items() for match in re.finditer(pattern, text)]
    for match, new in sorted(found, key=lambda each: -each[0].start()):
        text = text[: match.start()] + new + text[match.end() :]
    return text


def _choices(old: Workflow) -> dict[str, str]:
    given, runner = step(old).get("with"), job(old).get("runs-on") or "ubuntu-latest"
    inputs = {key: value for key, value in given.items() if key != "token"} if isinstance(given, dict) else {}

    def block(values: Mapping[str, object], depth: int) -> str:
        dumped = yaml.safe_dump(values, allow_unicode=True, sort_keys=False, width=float("inf"))
        return textwrap.indent(dumped, " " * depth) if values else ""

    return {r" +runs-on: .*\n": block({"runs-on": runner}, 4), r"\Z": block(inputs, 10)}


def _shortest(handles: Iterable[str]) -> list[str]:
    every = list(dict.fromkeys(handle.lower().removesuffix("[bot]") for handle in handles))
    return [each for each in every if not any(each != other and each.startswith(other) for other in every)] or [""]


def scalar(text: str) -> str:
    """`text` as one line of YAML."""
    if re.fullmatch(r"[A-Za-z][\w ./-]*\w", text, re.A) and yaml.safe_load(text) == text:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).strip()


def literal(name: str) -> str:
    """A filter pattern for just this name. A bare `C++` under `workflow_run` stops the whole file from starting."""
    return re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name)


def checked_uses(text: str) -> str:
    if not _USES.fullmatch(text.strip()):
        raise MergebotError(f"--uses takes OWNER/REPO@REF, such as acme/mergebot@v1, and got {text!r}.")
    return text.strip()


def installed_from(server: str) -> str | None:
    """The repository and commit that this mergebot was installed from, if it is on this GitHub or on github.com."""
    try:
        origin = json.loads(importlib.metadata.distribution("mergebot").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return None
    url, vcs = urlsplit(origin.get("url", "")), origin.get("vcs_info", {})
    if vcs.get("vcs") != "git" or url.hostname not in ("github.com", urlsplit(server).hostname):
        return None
    path = "/".join(filter(None, [url.path.strip("/").removesuffix(".git"), origin.get("subdirectory")]))
    uses = f"{path}@{vcs['commit_id']}"
    return uses if _USES.fullmatch(uses) else None


def find(workflows: Iterable[Workflow]) -> Workflow | None:
    """The one that runs the bot, whatever its file is called."""
    running = [each for each in workflows if each.path == DEFAULT_WORKFLOW or step(each)]
    return min(running, key=lambda each: each.path != DEFAULT_WORKFLOW, default=None)


def step(workflow: Workflow) -> Mapping[object, object]:
    """The step that runs the bot. Empty if none is recognised."""
    steps = [step.source for job in workflow.jobs.values() for step in job.steps]
    named = [
        each
        for each in steps
        if re.search(r"/mergebot(@|$)", str(each.get("uses"))) or re.search(r"mergebot action\b", str(each.get("run")))
    ]
    if not named and workflow.path == DEFAULT_WORKFLOW:  # a copy of the action can have any name
        named = [
            each for each in steps if "'token':" in str(each.get("with")) and "checkout" not in str(each.get("uses"))
        ]
    return named[0] if named else {}


def job(workflow: Workflow) -> Mapping[object, object]:
    running = step(workflow)
    holding = (job for job in workflow.jobs.values() if not running or running in [step.source for step in job.steps])
    return next((job.source for job in holding), {})


def wakes_for(workflow: Workflow, name: str) -> bool:
    trigger = workflow.triggers.get("workflow_run")
    return trigger is not None and passes_filter(name.lower(), map(str.lower, trigger.filters.get("workflows", ())))
