"""The settings that `init` writes, and the edits that turn a trial's into the full set-up's, or back."""

from collections.abc import Iterator, Sequence

from mergebot.core.config import settings, yamlfile
from mergebot.core.config.settings import Settings
from mergebot.core.text import codes, one_line
from mergebot.errors import MergebotError
from mergebot.setup import required, yaml_edits
from mergebot.setup.files import Files
from mergebot.setup.learning import Habits
from mergebot.setup.workflow import scalar
from mergebot.setup.yaml_edits import TextEdit

_HEADING = "# mergebot's settings. It reads them from the default branch; `mergebot check-config` checks them."
_REQUIRED = """\
  # A merge waits for each workflow that is due, and any failed job blocks it. These must also have reported.
  # Add the checks of any CI outside Actions."""
_APPROVALS = """\
approvals:
  count: 1 # from writers other than the author; someone who works alone needs 0"""
_TRIAL = """\
landing:
  method: none # with `none` the bot only advises; with `auto` it merges, which takes an App"""
_FULL = """\
queue:
  always: false # true tests every merge on top of those ahead of it
trunk:
  on_break: report # find the change that broke trunk, and track flaky tests; `revert` also reverts it"""


def text(files: Files, habits: Habits, trial: bool, release_notes: bool | None) -> str:
    lines = [_HEADING]
    if habits.branches:
        lines += [f"branches: {_list(habits.branches)} # trunks besides the default branch"]
    lines += ["checks:", _REQUIRED, *_required(files)]
    if habits.cla:
        lines += [f"  cla: {_list([habits.cla])} # required, and never excused"]
    if trial:
        lines += ["  publish: true # keep a check named `mergebot`, which a ruleset can require"]
    lines += [_APPROVALS, *_release_notes(habits, release_notes), *_labels(habits)]
    if habits.ciflow:
        lines += ["ciflow:", "  labels: # each starts CI through a tag", *_items(habits.ciflow, 4)]
    return "\n".join([*lines, _TRIAL if trial else _FULL, ""])


def _list(words: Sequence[str]) -> str:
    return f"[{', '.join(map(scalar, words))}]"


def _items(words: Sequence[str], depth: int) -> list[str]:
    return [f"{' ' * depth}- {scalar(word)}" for word in words]


def _required(files: Files) -> list[str]:
    expected = required.expected(files)
    sure = [job.glob for job in expected if not job.doubt]
    if unguarded := required.unguarded(files, sure):
        why = f"{one_line(unguarded[0])} cannot be listed, and with any list it could pass by being skipped"
        return [f"  required: [] # {why}"]
    left = [f"    #   {one_line(job.glob)}: {job.doubt}" for job in expected if job.doubt]
    heading = ["    # Left out, as a merge could wait for them in vain:"] if left else []
    return ["  required:" if sure else "  required: []", *_items(sure, 4), *heading, *left]


def _release_notes(habits: Habits, asked: bool | None) -> Iterator[str]:
    is_required = habits.notes_prefix is not None if asked is None else asked
    defaults = settings.ReleaseNotes()
    yield "release_notes:"
    yield f"  required: {str(is_required).lower()} # whether a merge needs one of these labels"
    yield f"  prefix: {scalar(habits.notes_prefix or defaults.prefix)}"
    yield f"  exempt: {_list(habits.exempt or defaults.exempt)}"


def _labels(habits: Habits) -> Iterator[str]:
    if habits.cla or habits.by_path:
        yield "labels:"
    if habits.cla:
        yield "  by_check: # the label is on while the check passes"
        yield f"    {scalar(habits.cla_label)}: {scalar(habits.cla)}"
    if habits.by_path:
        yield "  by_path:"
    for label, patterns in habits.by_path.items():
        yield f"    {scalar(label)}:"
        yield from _items(patterns, 6)


def switched(current: Settings, trial: bool) -> Settings:
    """Gives the settings as far as they decide what CI needs, before the file for them is written."""
    landing = current.landing.model_copy(update={"method": "none" if trial else "auto"})
    return current.model_copy(
        update={"landing": landing, "checks": current.checks.model_copy(update={"publish": trial})}
    )


def switch(old: str, trial: bool, release_notes: bool | None, ciflow: Sequence[str]) -> str:
    """The full set-up gains what a trial left out, where the file says nothing of it. Raises MergebotError."""
    current = settings.load(yaml_edits.readable(old))
    wanted: dict[tuple[str, ...], object] = {}
    if trial:
        wanted = {("landing", "method"): "none", ("checks", "publish"): True}
    elif current.landing.method == "none":
        wanted["landing", "method"] = "auto"
        if "on_break" not in current.trunk.model_fields_set:
            wanted["trunk", "on_break"] = "report"
        if ciflow and "labels" not in current.ciflow.model_fields_set:
            wanted["ciflow", "labels"] = list(ciflow)
    if release_notes is not None:
        wanted["release_notes", "required"] = release_notes
    if wanted and yamlfile.parse(settings.PATH, yaml_edits.readable(old))[0] is None:  # edits start from a key
        old += "\n" * (bool(old) and not old.endswith("\n")) + f"{next(iter(wanted))[0]}:\n"
    new = yaml_edits.apply(old, [TextEdit(keys, value) for keys, value in wanted.items()])
    if new is None:
        keys = codes(f"{'.'.join(keys)}: {str(value).lower()}" for keys, value in wanted.items())
        raise MergebotError(
            f"Cannot edit {settings.PATH} in its layout. Set {keys} there, or add `--replace settings`."
        )
    return new
