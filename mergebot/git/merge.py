"""Three-way merges without a checkout, and the `.gitattributes` that govern them."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mergebot.git import graph, history
from mergebot.git.clone import Clone
from mergebot.git.process import GitError

ATTRIBUTES = ".gitattributes"
_ABOUT_MERGING = re.compile("merge|binary")
_OTHER_DRIVER = re.compile(r"(?<=merge=)(?!(?:text|binary|union)(?:[ \t\r\n]|\Z))[^ \t\r\n]*")


@dataclass(frozen=True)
class Merged:
    tree: str  # with conflict markers, if there are conflicts
    conflicts: tuple[str, ...]
    combined: tuple[str, ...]  # the files that both sides edited


Sides = tuple[str, str]  # two commits, ours and theirs


class _Merges(dict[Sides, Merged]):
    """The plain ones that have been made."""


def plain(clone: Clone, ours: str, theirs: str) -> Merged:
    """Merges two commits of any history as text, whatever attributes they have."""
    with clone.lock:
        # Several merge bases are merged in their turn, which may reach down any distance.
        if clone.boundary and len(graph.merge_bases(clone, "--all", ours, theirs)) > 1:
            clone.deepen(whole=True)
    return each_plain(clone, [(ours, theirs)])[0]


def each_plain(clone: Clone, merges: Sequence[Sides]) -> list[Merged]:
    """Makes many merges with one process. Their merge bases must have been fetched."""
    known = clone.cache(_Merges)
    if new := [sides for sides in dict.fromkeys(merges) if sides not in known]:
        known.update(zip(new, _run(clone, new), strict=True))
    return [known[sides] for sides in merges]


def each_governed(clone: Clone, merges: Sequence[Sides], attributes: Mapping[str, str]) -> list[Merged]:
    """Makes merges under these attribute files, given by path. Make the plain ones first: that fetches the blobs.

    Drivers other than git's own three become `text`, so that no repository can start a program that this machine has
    configured.
    """
    return _under(clone, merges, {path: _OTHER_DRIVER.sub("text", text) for path, text in attributes.items()})


def favouring(clone: Clone, ours: str, theirs: str) -> Merged:
    """Merges as `git merge -X ours` does, which git 2.39 cannot do without a checkout. Call `plain` first."""
    driver = "git merge-file --ours %A %O %B 2>/dev/null || true"  # it refuses a binary file, which then stays ours
    return _under(clone, [(ours, theirs)], {ATTRIBUTES: "* merge=favour\n"}, {"merge.favour.driver": driver})[0]


def _under(
    clone: Clone, merges: Sequence[Sides], attributes: Mapping[str, str], config: Mapping[str, str] = {}
) -> list[Merged]:
    """git 2.39 reads attributes only from a work tree, so it gets one that holds nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in attributes.items():
            file = Path(folder, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        return _run(clone, merges, config, Path(folder))


def attributes_for(clone: Clone, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """Reads the attribute files of `tree` that apply to these paths. Empty if none of them speaks of merging."""
    blobs = attribute_files(clone, tree, paths)
    found = dict(zip(blobs, history.texts(clone, list(blobs.values())), strict=True))
    return found if any(map(_ABOUT_MERGING.search, found.values())) else {}


def attribute_files(clone: Clone, tree: str, paths: Iterable[str]) -> dict[str, str]:
    """Gives the blob of each attribute file that applies to these paths, by its own path."""
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    # A tree that git would never check out can name a folder outside of itself.
    inside = sorted(folder for folder in folders if not {"..", "/", "//"} & set(folder.parts))
    blobs = {
        str(folder / ATTRIBUTES): history.files_in(clone, tree, str(folder)).get(str(folder / ATTRIBUTES))
        for folder in inside
    }
    return {path: blob for path, blob in blobs.items() if blob}


def _run(
    clone: Clone, merges: Sequence[Sides], config: Mapping[str, str] = {}, work_tree: Path | None = None
) -> list[Merged]:
    """This command cannot stay open: before git 2.49 it holds its answers back until its input ends."""
    lines = "".join(f"{ours} {theirs}\n" for ours, theirs in merges)
    flags = ("--stdin", "-z", "--name-only", "--messages")
    fields = iter(clone.run("merge-tree", *flags, stdin=lines, config=config, work_tree=work_tree).split("\0"))
    return [_parse(fields) for _ in merges]


def _parse(fields: Iterator[str]) -> Merged:
    """Reads a status, the tree, the conflicted paths, and each message: a count, so many paths, its kind and text."""
    next(fields, "")
    tree = next(fields, "")
    if not re.fullmatch("[0-9a-f]{40,64}", tree):
        raise GitError("merge-tree", "it gave no tree")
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
