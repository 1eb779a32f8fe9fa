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
from mergebot.core.relay import RELAY_NAME
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.workflows import Workflow
from mergebot.errors import MergebotError

PLACEHOLDER = "OWNER/mergebot@main"
ENVIRONMENT, APP_ID, PRIVATE_KEY = "mergebot", "MERGEBOT_APP_ID", "MERGEBOT_PRIVATE_KEY"
ACTIONS_SLUG = "github-actions"  # the App behind a workflow's own token
# A trial's token. It cannot write to a branch.
TRIAL_PERMISSIONS = {
    "actions": ("write", "job logs, and the re-runs of `retry`"),
    "checks": ("write", "the check `mergebot`"),
    "contents": ("read", "the settings and the commits"),
    "issues": ("write", "reactions, labels and answers on issues"),
    "pull-requests": ("write", "the status comment and answers"),
    "statuses": ("read", "CI outside Actions"),
}
_USES = re.compile(r"[\w.-]+/[\w./-]+@[\w./+-]+", re.A)


def render(
    names: Sequence[str],
    branches: Sequence[str],
    handles: Sequence[str],
    uses: str,
    old: Workflow | None = None,
    *,
    patterns: Sequence[str] = (),
    slug: str | None = None,
    labels: Iterable[str] = (),
    trial: bool = False,
    publishes: bool = False,
) -> str:
    """`names` and `patterns` say which workflows wake the bot, and `labels` which labels of an issue do.

    `branches` are filter patterns. `slug` is the App's name. `old` lends its runner and its inputs.
    A `trial` runs on the workflow's own token. A bot that `publishes` its check also hears CI start.
    """
    heard = dict.fromkeys([*map(literal, names), *patterns, RELAY_NAME])
    listed = "".join(f"      - {scalar(pattern)}\n" for pattern in heard)
    changes = {
        r"\A#.*": "# Runs mergebot. After adding or renaming a CI workflow, run `mergebot init --replace workflow`.",
        r"workflows: \[CI.*\n": f"workflows: # all CI, and the relay: the end of one wakes the bot\n{listed}",
        r"\[main\] # CHANGE.*": f"[{', '.join(map(scalar, branches))}]",
        r'(?<="unstable")': "".join(f", {_json_in_expression(label)}" for label in labels),
    } | ({f"{PLACEHOLDER}.*": uses if _USES.fullmatch(uses) else scalar(uses)} if uses != PLACEHOLDER else {})
    changes |= _choices(old) if old else {}
    if publishes:
        changes[r"\[completed\](?=\n  check_suite)"] = "[in_progress, completed] # a re-run takes a passed check back"
    changes |= _without_an_app() if trial else {}
    return _filled("mergebot.yml", changes, handles, slug)


def _without_an_app() -> dict[str, str]:
    granted = "".join(f"      {name}: {level} # {use}\n" for name, (level, use) in TRIAL_PERMISSIONS.items())
    return {
        r" +environment: .*\n": f"    permissions: # a trial; `mergebot init --full` moves to an App\n{granted}",
        r" +- uses: actions/create-github-app-token.*\n(?: {8}.*\n)+": "",
        r"steps\.app\.outputs\.token": "github.token",
    }


def render_relay(
    handles: Sequence[str], slug: str | None = None, on_new_code: bool = False, on_new_base: bool = False
) -> str:
    """With `on_new_code` it tells of each new head too, and with `on_new_base` of each change of base."""
    changes = {r"(?<=ready_for_review)": ", opened, reopened, synchronize"} if on_new_code else {}
    if on_new_base:
        changes[r"(?<=unlabeled,)"] = " edited,"
        only_bases = "github.event.review || github.event.action != 'edited' || github.event.changes.base"
        changes[r"(?<=state != 'closed')"] = f"\n      && ({only_bases})"
    return _filled("mergebot-relay.yml", changes, handles, slug)


def _json_in_expression(text: str) -> str:
    """A JSON string with nothing in it that could end the expression, or start another."""
    return re.sub(r"['{}]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text))


def _filled(template: str, changes: dict[str, str], handles: Sequence[str], slug: str | None) -> str:
    """Puts each value of `changes` where its pattern matches, and the bot's names where the template has its own."""
    text = importlib.resources.files("mergebot.setup").joinpath(template).read_text(encoding="utf-8")
    changes = changes | {r" *# CHANGE: the handles.*\n": "", r"(?<=')mergebot(?=\[bot\]')": slug or "mergebot"}
    names = _shortest([*handles, slug] if slug else handles)
    for mentions in re.finditer(r"contains\(([\w.]+), '@mergebot'\) \|\| contains\(\1, '@bot'\)", text):
        changes[re.escape(mentions[0])] = " || ".join(f"contains({mentions[1]}, '@{name}')" for name in names)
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


def uses_own_token(workflow: Workflow) -> bool:
    given = f"{step(workflow).get('with')} {step(workflow).get('env')}"
    return re.search(r"secrets\.github_token|github\.token", given, re.I) is not None


def heard(workflow: Workflow) -> Sequence[str]:
    """The patterns under `workflow_run`."""
    trigger = workflow.triggers.get("workflow_run")
    return trigger.filters.get("workflows", ()) if trigger else ()


def wakes_for(workflow: Workflow, name: str) -> bool:
    return passes_filter(name.lower(), map(str.lower, heard(workflow)))
