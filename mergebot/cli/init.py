"""`mergebot init`."""

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from mergebot.cli.common import RepoOption, name_repo, open_repo
from mergebot.cli.init_writer import FileWriter, Part, print_difference
from mergebot.environment import Environment
from mergebot.errors import MergebotError

if TYPE_CHECKING:
    from mergebot.core.config.settings import Settings
    from mergebot.core.model import Repo
    from mergebot.setup.files import Files
    from mergebot.setup.init import Checkout


def init(
    trial: Annotated[
        bool, typer.Option("--trial", help="Only advise: a status comment and a check, with no App and no key.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Go from a trial to the App, and keep your settings.")] = False,
    server: Annotated[bool, typer.Option("--server", help="For `mergebot serve`: write no workflow.")] = False,
    uses: Annotated[
        str | None,
        typer.Option(metavar="OWNER/REPO@REF", help="Where the Action lives. Default: where this mergebot came from."),
    ] = None,
    labels: Annotated[
        bool | None, typer.Option("--labels/--no-labels", help="Create the labels on GitHub. Default: ask.")
    ] = None,
    release_notes: Annotated[
        bool | None,
        typer.Option(
            "--release-notes/--no-release-notes",
            help="Require a release-notes label. Default: if the repository has such labels.",
        ),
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
    from mergebot.setup import init as plan
    from mergebot.setup import keys, settings_file, workflow
    from mergebot.setup.files import Files
    from mergebot.setup.labels import missing as missing_labels

    if server and (uses or Part.WORKFLOW in (replacing or ())):
        raise MergebotError("--server writes no workflow, so it takes neither --uses nor --replace workflow.")
    if trial and (full or server):
        raise MergebotError(f"--trial runs as an Action with no App, so it takes no --{'full' if full else 'server'}.")
    uses = None if uses is None else workflow.checked_uses(uses)
    checkout, host = _checkout(trunk), Environment.read(os.environ).server
    trunk = checkout.trunk
    where = _repository(repo, needed=bool(labels))
    app_id = os.environ.get("MERGEBOT_APP_ID", "").strip()
    saved = keys.find(keys.home(os.environ, host), where.owner, app_id) if where else None
    writer = FileWriter(checkout, replacing or [], dry_run, asks=sys.stdin.isatty() and not no_input and not dry_run)

    current, mistakes = checkout.settings()
    files = Files(checkout.workflows(), current, trunk, str(where) if where else None)
    print(f"The default branch is {trunk}.")
    leaves_trial = full and files.own is not None and workflow.uses_own_token(files.own)
    edits_settings = (trial or full) and checkout.has(settings.PATH) and Part.SETTINGS not in writer.replacing
    if leaves_trial:
        writer.replacing.append(Part.WORKFLOW)
    if edits_settings:
        current = _switch_settings(writer, trial, release_notes)
    elif trial or full:
        current = settings_file.switched(current, trial)
    trial = trial or (files.is_trial and not full and not server)
    files = replace(files, settings=current)
    if edit_workflows or (edit_workflows is None and writer.asks):
        files = writer.edit_workflows(files, agreed=bool(edit_workflows))
    if not edits_settings and (written := _write_settings(writer, files, where, trial, release_notes)):
        files, mistakes = replace(files, settings=written), []
    if not server:
        slug = saved.slug if saved else None
        slug = workflow.ACTIONS_SLUG if trial else slug
        path, text = plan.workflow_file(files, uses, host, slug, trial)
        if writer.put(Part.WORKFLOW, path, text):
            files = files.with_texts({path: text})
        if files.own and workflow.wakes_for(files.own, RELAY_NAME):
            text = plan.relay_text(files, slug)
            if writer.put(Part.WORKFLOW, RELAY_WORKFLOW, text):
                files = files.with_texts({RELAY_WORKFLOW: text})

    left = [*mistakes, *_unread_workflows(files, server, wrote_settings=settings.PATH in writer.paths)]
    left += plan.repairs(files, server, saved)
    needs_labels = bool(missing_labels(files.settings, []))
    if labels is None and needs_labels and where and writer.asks:
        labels = typer.confirm(f"Create the bot's labels in {where}?", default=True)
    failure = _try_to_create_labels(where, files.settings, dry_run) if labels and where else None
    if failure or (needs_labels and not labels):
        left.append("Create the labels:\nmergebot init --labels" + " --server" * server)
    named = where or Repo("OWNER", "REPO", host)
    if files.is_trial and not server:
        left += [plan.publication(writer.paths, trunk), plan.CHECKING, plan.requiring_the_check(named, trunk)]
    elif trial:
        left += ["The bot's workflow needs an App. For one that does not:\nmergebot init --trial --replace workflow"]
    else:
        left += [*plan.installation(named, trunk, server, saved), plan.publication(writer.paths, trunk)]
        left += [*[plan.leaving_the_trial(named)] * leaves_trial, plan.CHECKING]
    _print_steps(left)
    if failure:
        raise MergebotError(f"The files are in place, but the labels are not. {failure}")


def _write_settings(
    writer: FileWriter, files: "Files", repo: "Repo | None", trial: bool, release_notes: bool | None
) -> "Settings | None":
    """Gives the settings that suit the repository, unless another file was kept."""
    from mergebot.core.config import settings
    from mergebot.core.text import codes
    from mergebot.setup import learning, settings_file

    seen, unseen = None, "The checkout has no remote."
    try:
        seen = learning.on_github(open_repo(repo)) if repo else None
    except MergebotError as error:
        unseen = str(error)
    habits = learning.learn(writer.checkout, files, seen, trial)
    text = settings_file.text(replace(files, settings=settings.Settings()), habits, trial, release_notes)
    suggested = settings.load(text)
    if not writer.put(Part.SETTINGS, settings.PATH, text):
        return None
    print(f"  Required checks: {codes(suggested.checks.required, 20) or 'none'}.")
    for line in [*learning.summary(suggested), *habits.left_out]:
        print(f"  {line}")
    if not seen:
        print(f"  The labels and checks on GitHub were not read. {unseen}")
        print("  To learn from those too, run this again with `--replace settings` once they can be.")
    return suggested


def _switch_settings(writer: FileWriter, trial: bool, release_notes: bool | None) -> "Settings":
    """Changes only the keys that tell a trial from the full set-up."""
    from mergebot.core.config import settings
    from mergebot.setup import probot, settings_file
    from mergebot.setup.yaml_edits import readable

    old = writer.checkout.read_exactly(settings.PATH)
    new = settings_file.switch(old, trial, release_notes, probot.read(writer.checkout).ciflow)
    if new == old:
        print(f"{settings.PATH} is up to date.")
        writer.paths.append(settings.PATH)
    else:
        print_difference(settings.PATH, old, new)
        writer.edit(settings.PATH, new)
    return settings.load(readable(new))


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
