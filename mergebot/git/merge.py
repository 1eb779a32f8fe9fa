"""Three-way merges without a checkout, and the `.gitattributes` that govern them."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mergebot.git import history
from mergebot.git.clone import Clone, GitError

ATTRIBUTES = ".gitattributes"
_ABOUT_MERGING = re.compile("merge|binary")
_OTHER_DRIVER = re.compile(r"(?<=merge=)(?!(?:text|binary|union)(?:[ \t\r\n]|\Z))[^ \t\r\n]*")
_PATHS_AT_ONCE = 500  # on one command line


@dataclass(frozen=True)
class Merged:
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...]
    combined: tuple[str, ...]  # the files that both sides edited


def plain(clone: Clone, ours: str, theirs: str) -> Merged:
    """Merges two commits as text, whatever attributes they have."""
    return _parse(clone.ask(*_command(ours, theirs), ok=(0, 1)))


def governed(clone: Clone, ours: str, theirs: str, attributes: Mapping[str, str]) -> Merged:
    """Merges two commits under these attribute files, given by path. Call `plain` first: it fetches the blobs.

    Drivers other than git's own three become `text`, so that no repository can start a program that this machine has
    configured.
    """
    return _under(clone, ours, theirs, {path: _OTHER_DRIVER.sub("text", text) for path, text in attributes.items()})


def favouring(clone: Clone, ours: str, theirs: str) -> Merged:
    """Merges as `git merge -X ours` does, which git 2.39 cannot do without a checkout. Call `plain` first."""
    driver = "git merge-file --ours %A %O %B || true"  # it refuses a binary file, which then stays ours
    return _under(clone, ours, theirs, {ATTRIBUTES: "* merge=favour\n"}, {"merge.favour.driver": driver})


def _under(
    clone: Clone, ours: str, theirs: str, attributes: Mapping[str, str], config: Mapping[str, str] = {}
) -> Merged:
    """git 2.39 reads attributes only from a work tree, so it gets one that holds nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in attributes.items():
            file = Path(folder, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        done = clone.attempt(*_command(ours, theirs), env={"GIT_WORK_TREE": folder}, config=config, cwd=Path(folder))
    return _parse(done.stdout, done.stderr)


def attributes_for(clone: Clone, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """Reads the attribute files of `tree` that apply to these paths. Empty if none of them speaks of merging."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    # A tree that git would never check out can name a folder outside of itself.
    wanted = sorted(str(folder / ATTRIBUTES) for folder in folders if not {"..", "/", "//"} & set(folder.parts))
    blobs: dict[str, str] = {}
    for start in range(0, len(wanted), _PATHS_AT_ONCE):
        blobs |= history.files(clone, tree, wanted[start : start + _PATHS_AT_ONCE])
    found = dict(zip(blobs, history.texts(clone, list(blobs.values())), strict=True))
    return found if any(map(_ABOUT_MERGING.search, found.values())) else {}


def _command(ours: str, theirs: str) -> list[str]:
    return ["merge-tree", "--write-tree", "-z", "--name-only", "--messages", ours, theirs]


def _parse(output: str, errors: str = "it gave no tree") -> Merged:
    """Reads the tree, the conflicted paths, and then each message: a count, that many paths, its kind and its text."""
    fields = iter(output.split("\0"))
    tree = next(fields)
    if not re.fullmatch("[0-9a-f]{40,64}", tree):
        raise GitError("merge-tree", errors)
    conflicts = tuple(dict.fromkeys(iter(lambda: next(fields, ""), "")))
    combined, disputed = [], []
    while (count := next(fields, "")).isdigit():
        *paths, kind, _ = (next(fields) for _ in range(int(count) + 2))
        if kind == "Auto-merging":
            combined += paths
        elif kind.startswith("CONFLICT"):
            disputed += paths
    # Some conflicts are in no file, such as a new one in a folder that the other side split in two.
    return Merged(tree, conflicts or tuple(dict.fromkeys(disputed)), tuple(combined))
