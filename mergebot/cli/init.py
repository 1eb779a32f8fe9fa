"""`mergebot init`."""

import difflib
import os
import sys
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import RepoOption, name_repo, open_repo
from mergebot.environment import Environment
from mergebot.errors import MergebotError

if TYPE_CHECKING:
    from mergebot.core.config.settings import Settings
    from mergebot.core.model import Repo
    from mergebot.setup.files import Files
    from mergebot.setup.init import Checkout


class Part(StrEnum):
    SETTINGS = "settings"
    WORKFLOW = "workflow"


def init(
    server: Annotated[bool, typer.Option("--server", help="For `mergebot serve`: write no workflow.")] = False,
    uses: Annotated[
        str | None,
        typer.Option(metavar="OWNER/REPO@REF", help="Where the Action lives. Default: where this mergebot came from."),
    ] = None,
    labels: Annotated[
        bool | None, typer.Option("--labels/--no-labels", help="Create the labels on GitHub. Default: ask.")
    ] = None,
    replacing: Annotated[
        list[Part] | None, typer.Option("--replace", help="Overwrite this file if it exists. Default: ask.")
    ] = None,
    edit_workflows: Annotated[
        bool | None,
        typer.Option(
            "--edit-workflows/--no-edit-workflows",
            help="Give your CI the triggers and the `fail-fast: false` that the bot needs. Default: ask.",
        ),
    ] = None,
    trunk: Annotated[str | None, typer.Option(metavar="BRANCH", help="The default branch, if git cannot tell.")] = None,
    repo: RepoOption = None,
    no_input: Annotated[bool, typer.Option("--no-input", help="Never ask, as when there is no terminal.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the files, and change nothing.")] = False,
) -> None:
    """In a checkout: write the settings and the bot's workflow, and list what is left to do."""
    from mergebot.core.config import settings
    from mergebot.core.model import Repo
    from mergebot.core.relay import RELAY_NAME, RELAY_WORKFLOW
    from mergebot.core.text import codes
    from mergebot.setup import init as plan
    from mergebot.setup import keys, workflow
    from mergebot.setup.files import Files

    if server and (uses or Part.WORKFLOW in (replacing or ())):
        raise MergebotError("--server writes no workflow, so it takes neither --uses nor --replace workflow.")
    uses = None if uses is None else workflow.checked_uses(uses)
    checkout, host = _checkout(trunk), Environment.read(os.environ).server
    trunk = checkout.trunk
    where = _repository(repo, needed=bool(labels))
    app_id = os.environ.get("MERGEBOT_APP_ID", "").strip()
    saved = keys.find(keys.home(os.environ, host), where.owner, app_id) if where else None
    writer = _FileWriter(checkout, replacing or [], dry_run, asks=sys.stdin.isatty() and not no_input and not dry_run)

    current, mistakes = checkout.settings()
    files = Files(checkout.workflows(), current, trunk, str(where) if where else None)
    print(f"The default branch is {trunk}.")
    if edit_workflows or (edit_workflows is None and writer.asks):
        files = writer.edit_workflows(files, agreed=bool(edit_workflows))
    text = plan.settings_text(replace(files, settings=settings.Settings()))
    if writer.put(Part.SETTINGS, settings.PATH, text):
        files, mistakes = replace(files, settings=settings.load(text)), []
        print(f"  Required checks: {codes(files.settings.checks.required, 20) or 'none'}.")
    if not server:
        path, text = plan.workflow_file(files, uses, host, saved)
        if writer.put(Part.WORKFLOW, path, text):
            files = files.with_texts({path: text})
        if files.own and workflow.wakes_for(files.own, RELAY_NAME):
            text = workflow.render_relay(files.settings.handles, saved.slug if saved else None)
            if writer.put(Part.WORKFLOW, RELAY_WORKFLOW, text):
                files = files.with_texts({RELAY_WORKFLOW: text})

    left = [*mistakes, *_unread_workflows(files, server, wrote_settings=settings.PATH in writer.paths)]
    left += plan.repairs(files, server, saved)
    if labels is None and where and writer.asks:
        labels = typer.confirm(f"Create the bot's labels in {where}?", default=True)
    failure = _try_to_create_labels(where, files.settings, dry_run) if labels and where else None
    if failure or not labels:
        left.append("Create the labels:\nmergebot init --labels" + " --server" * server)
    left += plan.installation(where or Repo("OWNER", "REPO", host), trunk, server, saved)
    _print_steps([*left, *plan.publication(writer.paths, trunk)])
    if failure:
        raise MergebotError(f"The files are in place, but the labels are not. {failure}")


def _checkout(trunk: str | None) -> "Checkout":
    from mergebot.core.config import settings
    from mergebot.git import checkout
    from mergebot.setup.init import Checkout

    top, trunk = checkout.top(), (trunk or "").strip() or checkout.default_branch()
    if not trunk:
        raise MergebotError("Which is the default branch? Add --trunk BRANCH.")
    found = Checkout(top, trunk)
    if found.has(settings.MISNAMED):
        raise MergebotError(f"{settings.MISNAMED} is not read: name it {settings.PATH}, and run this again.")
    return found


def _unread_workflows(files: "Files", server: bool, wrote_settings: bool) -> list[str]:
    again = "mergebot init --replace settings" if wrote_settings else "mergebot init"
    again += " --server" if server else " --replace workflow"
    return [f"{mistake} It was left out. Once it is right:\n{again}" for mistake in files.mistakes]


def _try_to_create_labels(repo: "Repo", settings: "Settings", dry_run: bool) -> MergebotError | None:
    """Gives the error instead of raising it, so that the steps that are left are still printed."""
    try:
        _create_labels(repo, settings, dry_run)
    except MergebotError as error:
        return error
    return None


def _repository(given: str | None, needed: bool) -> "Repo | None":
    """The files can be written in a checkout that has no remote yet."""
    try:
        return name_repo(given)
    except MergebotError:
        if given or needed:
            raise
        return None


@dataclass
class _FileWriter:
    checkout: "Checkout"
    replacing: list[Part]
    dry_run: bool
    asks: bool
    paths: list[str] = field(default_factory=list)  # that hold what `init` suggests

    def put(self, part: Part, path: str, text: str) -> bool:
        """Whether the file now has this text, or would after a dry run."""
        old = self.checkout.read(path) if self.checkout.has(path) else None
        if old == text:
            print(f"{path} is up to date.")
        elif old is not None and part not in self.replacing and not self._agreed(path, old, text):
            print(f"Kept {path}, which differs from the suggestion. `--replace {part}` overwrites it.")
            return False
        elif self.dry_run:
            print(f"Would write {path}:\n\n{text}")
        else:
            self.checkout.write(path, text)
            print(f"Wrote {path}.")
        self.paths.append(path)
        return True

    def edit_workflows(self, files: "Files", agreed: bool) -> "Files":
        """Shows the edits and makes them. Gives the files as they now are, or would be after a dry run."""
        from mergebot.setup import gaps

        edited = gaps.survey(files).edited
        for path in [path for path in edited if (self.checkout.top / path).is_symlink()]:
            print(f"Kept {path}, which is a link.")
            edited = {other: text for other, text in edited.items() if other != path}
        if not edited:
            print("There is no edit to make in your workflows.")
            return files
        for path, text in edited.items():
            _print_difference(path, files.texts[path], text)
        if not (agreed or typer.confirm("Make these edits?", default=True)):
            return files
        for path, text in edited.items():
            if not self.dry_run:
                self.checkout.write(path, text)
            print(f"{'Would edit' if self.dry_run else 'Edited'} {path}.")
            self.paths.append(path)
        return files.with_texts(edited)

    def _agreed(self, path: str, old: str, new: str) -> bool:
        if self.asks or self.dry_run:
            _print_difference(path, old, new)
        return self.asks and typer.confirm(f"Overwrite {path}?", default=False)


def _print_difference(path: str, old: str, new: str) -> None:
    from mergebot.setup.yaml_edits import readable

    before, after = (readable(text).splitlines() for text in (old, new))
    print("\n".join(difflib.unified_diff(before, after, path, "suggested", lineterm="")))


def _create_labels(repo: "Repo", settings: "Settings", dry_run: bool) -> None:
    from mergebot.core.text import codes
    from mergebot.github import setup_reads
    from mergebot.setup import labels

    ctx = open_repo(repo)
    absent = labels.missing(settings, ctx.label_names())
    for label in [] if dry_run else absent:
        setup_reads.create_label(ctx.api, label.name, label.colour, label.description)
    names = codes((label.name for label in absent), 30)
    print(f"{'Would create' if dry_run else 'Created'} the labels {names}." if absent else "The labels exist.")


def _print_steps(steps: list[str]) -> None:
    print("\nLeft to do:")
    for number, step in enumerate(steps, 1):
        print(f"{number:>3}. " + step.replace("\n", "\n       "))
