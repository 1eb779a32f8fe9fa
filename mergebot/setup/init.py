"""`mergebot init`: the files that suit a checkout, and what is then left to do."""

import os
import shlex
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mergebot.core import workflows
from mergebot.core.config import loader, settings, yamlfile
from mergebot.core.config.globs import passes_filter
from mergebot.core.config.settings import Settings
from mergebot.core.config.yamlfile import MAX_CHARACTERS
from mergebot.core.model import Repo
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.core.text import code, codes
from mergebot.errors import MergebotError
from mergebot.setup import own_workflow, published, steps, triggers, workflow
from mergebot.setup.files import Files
from mergebot.setup.findings import Level
from mergebot.setup.keys import Saved

CHECKING = "Check it all:\nmergebot doctor"
_CODE_SCANNING = "CodeQL"  # the name of its default set-up, which runs for pull requests and has no file


@dataclass(frozen=True)
class Checkout:
    top: Path
    trunk: str

    def has(self, path: str) -> bool:
        return os.path.lexists(self.top / path)

    def read(self, path: str) -> str:
        """Gives the text without a byte-order mark, and with plain line ends."""
        return self._read(path, "utf-8-sig", "replace", None)

    def read_exactly(self, path: str) -> str:
        """Gives the text such that writing it back gives the same bytes."""
        return self._read(path, "utf-8", "surrogateescape", "")

    def _read(self, path: str, encoding: str, errors: str, newline: str | None) -> str:
        try:
            with open(self.top / path, encoding=encoding, errors=errors, newline=newline) as file:
                return file.read(MAX_CHARACTERS + 1)
        except OSError as error:
            raise MergebotError(f"Cannot read {path}: {error.strerror}.") from None

    def write(self, path: str, text: str) -> None:
        """Whole or not at all. A link is replaced, not followed."""
        target = self.top / path
        if not target.parent.resolve().is_relative_to(self.top.resolve()):
            raise MergebotError(f"Cannot write {path}: a link leads its folder out of the checkout.")
        fresh = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                fresh.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")
                if target.is_file():
                    shutil.copymode(target, fresh)
                fresh.replace(target)
            finally:
                fresh.unlink(missing_ok=True)
        except OSError as error:
            raise MergebotError(f"Cannot write {path}: {error.strerror}.") from None

    def mapping(self, path: str) -> dict[str, object]:
        """Gives the keys and values of another tool's YAML file, or none if it is absent. Raises MergebotError."""
        document, _ = yamlfile.parse(path, self.read(path), as_workflow=True) if self.has(path) else (None, {})
        if not isinstance(document, dict | None):
            raise MergebotError(f"{code(path)} should hold keys and values.")
        return {str(key): value for key, value in (document or {}).items()}

    def workflows(self) -> dict[str, str]:
        """Gives the exact text of each, by path."""
        files = sorted(file for file in (self.top / workflows.FOLDER).glob("*") if file.is_file())
        paths = [f"{workflows.FOLDER}/{file.name}" for file in files if file.suffix in (".yml", ".yaml")]
        return {path: self.read_exactly(path) for path in paths}

    def settings(self) -> tuple[Settings, list[str]]:
        """Gives the sound part of the settings, and their mistakes."""
        sound, error = loader.settings_in({settings.PATH: self.read(settings.PATH)} if self.has(settings.PATH) else {})
        return sound, error.problems if error else []


def workflow_file(files: Files, uses: str | None, server: str, slug: str | None, trial: bool) -> tuple[str, str]:
    """The path and text of the bot's workflow. One that is there already lends its place and its choices."""
    own = files.own
    before = str(workflow.step(own).get("uses") or "") if own else ""
    kept = before if before != workflow.PLACEHOLDER else ""
    uses = uses or kept or workflow.installed_from(server) or workflow.PLACEHOLDER
    names = list(dict.fromkeys([*(ci.name for ci in files.reporting), _CODE_SCANNING]))
    # A push to another trunk would run on that branch, which the bot's environment does not admit.
    text = workflow.render(
        names,
        [workflow.literal(files.trunk)],
        files.settings.handles,
        uses,
        own,
        patterns=_without_a_file(files, workflow.heard(own)) if own else (),
        slug=slug,
        labels=files.settings.labels.cc,
        trial=trial,
        publishes=files.settings.checks.publish,
    )
    return own.path if own else DEFAULT_WORKFLOW, text


def relay_text(files: Files, slug: str | None) -> str:
    """A head that starts no CI must get its check too, and then only the relay can wake the bot."""
    on_pulls = [ci.triggers["pull_request"] for ci in files.on_pulls if files.pull.starts(ci)]
    may_run_nothing = all(trigger.filters_paths for trigger in on_pulls)
    publishes = files.settings.checks.publish
    return workflow.render_relay(files.settings.handles, slug, publishes and may_run_nothing, on_new_base=publishes)


def _without_a_file(files: Files, patterns: Sequence[str]) -> list[str]:
    """Keeps those that name no workflow here. GitHub's own workflows, and an organisation's, have no file."""
    names = [ci.name for ci in files.workflows]
    return [
        pattern
        for pattern in patterns
        if pattern not in names and not any(passes_filter(name, [pattern]) for name in names)
    ]


def repairs(files: Files, on_server: bool, saved: Saved | None) -> Iterator[str]:
    """Changes to the repository's own files."""
    found = [*published.namesakes(files), *triggers.of_ci(files, uses_ghstack=False)]
    if (own := files.own) and on_server:
        paths = [each.path for each in (own, files.relay) if each]
        yield f"Delete {codes(paths)}: the Action and the server would both answer."
    elif own:
        found = [*own_workflow.check(files, own, saved.slug if saved and not files.is_trial else None), *found]
    yield from (f"{each.text} {each.fix}" for each in found if each.level is not Level.OK)
    if not files.on_pulls:
        yield (
            "No workflow runs on pull requests, and a merge waits for at least one check. "
            f"Add one, or list the checks of your other CI under `checks.required` in {code(settings.PATH)}."
        )


def installation(repo: Repo, trunk: str, on_server: bool, saved: Saved | None) -> Iterator[str]:
    """The steps on GitHub. A command to paste stands on a line of its own."""
    if saved:
        yield f"Install the App on {repo}, if you have not: {steps.install_url(repo.server, saved.slug)}"
    else:
        url = " --url https://YOUR-SERVER" * on_server
        again = " --server" if on_server else " --replace workflow"
        yield (
            "If you have no App yet, create one (for a personal account, drop --org), and install it from the link:"
            f"\nmergebot app create --org {repo.owner}{url}"
        )
        yield f"Run `mergebot init{again}` again, which fills in that App's name, and its id and key below."
    if on_server:
        yield f"Start the server:\n{steps.serve(saved)}"
    else:
        commands = [steps.set_app_id(repo, saved.app_id if saved else None), steps.set_key(repo, saved)]
        yield "\n".join([f"{steps.environment(repo, trunk)} Then give it the App's id and key:", *commands])
    yield f"If rules protect {code(trunk)}, put the App on their bypass list: {repo.url}/settings/rules"


def requiring_the_check(repo: Repo, trunk: str) -> str:
    return (
        "Open a pull request. When its CI ends, it gets the status comment and the check `mergebot`. Once you trust "
        f"that check, require it for {code(trunk)} in place of the CI jobs: {repo.url}/settings/rules"
    )


def leaving_the_trial(repo: Repo) -> str:
    return (
        "If a ruleset requires the check `mergebot` from GitHub Actions, make the App its source. "
        f"Turn GitHub's merge queue off, since the bot does not merge under it: {repo.url}/settings/rules"
    )


def publication(paths: Sequence[str], trunk: str) -> str:
    add = f"\ngit add {shlex.join(paths)} && git commit -m 'Set up mergebot'" if paths else ""
    return f"Commit the files, and get them onto {code(trunk)}{':' if paths else '.'}{add}"
