"""Questions about commits and trees."""

import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mergebot.core.stack import Commit, Person
from mergebot.git.clone import Clone

_FIELDS = ("%H", "%T", "%P", "%an", "%ae", "%cn", "%ce", "%at", "%ct", "%B")
_YEAR_9999 = 253_370_764_800
SUBMODULE = "160000"
_seen = weakref.WeakKeyDictionary[Clone, dict[str, Commit]]()


@dataclass(frozen=True)
class Edit:
    path: str
    modes: tuple[str, str]  # before and after
    ids: tuple[str, str]

    @property
    def blobs(self) -> list[str]:
        return [id_ for mode, id_ in zip(self.modes, self.ids, strict=True) if mode not in (SUBMODULE, "000000")]


def log(clone: Clone, *args: str, paths: Sequence[str] = (), stdin: str | None = None) -> list[Commit]:
    """Newest first. Name commits by id: the answer is remembered."""
    layout = f"--format={'%x00'.join(_FIELDS)}"
    fields = clone.ask("log", "-z", "--no-mailmap", layout, *args, "--", *paths, stdin=stdin).split("\0")
    found = [_commit(*fields[n : n + len(_FIELDS)]) for n in range(0, len(fields) - 1, len(_FIELDS))]
    if not paths:  # with paths, git may rewrite a commit's parents
        _seen.setdefault(clone, {}).update((each.sha, each) for each in found)
    return found


def load(clone: Clone, shas: Iterable[str]) -> None:
    """Reads many commits with one process, so that `commit` needs none for them."""
    unread = [sha for sha in dict.fromkeys(shas) if sha not in _seen.get(clone, {})]
    if unread:
        log(clone, "--no-walk=unsorted", "--stdin", stdin="".join(f"{sha}\n" for sha in unread))


def _commit(*fields: str) -> Commit:
    sha, tree, parents, name, email, committer_name, committer_email, *times, message = fields
    authored, committed = (datetime.fromtimestamp(min(max(int(t or 0), 0), _YEAR_9999), UTC) for t in times)
    author, committer = Person(name, email), Person(committer_name, committer_email)
    return Commit(sha, tree, tuple(parents.split()), author, authored, committed, message, committer)


def commit(clone: Clone, sha: str) -> Commit:
    return _seen.get(clone, {}).get(sha) or log(clone, "-1", sha)[0]


def merge_base(clone: Clone, one: str, other: str) -> str | None:
    return clone.ask("merge-base", one, other, ok=(0, 1)).strip() or None


def contains(clone: Clone, tip: str, sha: str) -> bool:
    """A commit that has not been fetched is in no fetched history."""
    # An id from a commit message may be a tree's or a blob's, for which merge-base exits with 128.
    return not clone.absent([sha]) and clone.ask("merge-base", tip, sha, ok=(0, 1, 128)).strip() == sha


def resolve(clone: Clone, tip: str, short: str) -> str | None:
    """Gives the one commit in the history of `tip` whose id starts so."""
    ids = clone.run("rev-parse", f"--disambiguate={short}").split()
    found = [sha for sha in ids if contains(clone, tip, sha)]
    return found[0] if len(found) == 1 else None


def first_parents(clone: Clone, sha: str, most: int) -> list[str]:
    return clone.ask("rev-list", "--first-parent", f"--max-count={most}", sha, "--").split()


def between(clone: Clone, first: str, last: str) -> list[str]:
    """From `first` up to `last`, without `last`."""
    return [first, *clone.ask("rev-list", "--ancestry-path", f"{first}..{last}", "--").split()[1:]]


def arrival(clone: Clone, tip: str, sha: str) -> str:
    """Finds the oldest of `tip` and its first parents that holds `sha`, which `tip` must hold."""
    rows = clone.ask("rev-list", "--ancestry-path", "--parents", f"{sha}..{tip}", "--").splitlines()
    first_parent = {ids[0]: ids[1] for ids in map(str.split, rows)}
    while first_parent.get(tip) == sha or first_parent.get(tip) in first_parent:
        tip = first_parent[tip]
    return tip


def beyond(clone: Clone, tips: Sequence[str], others: Iterable[str]) -> list[Commit]:
    """Lists the commits that `tips` hold and `others` do not, oldest first."""
    if not tips:
        return []
    revisions = [*dict.fromkeys(tips), *(f"^{sha}" for sha in dict.fromkeys(others))]
    return log(clone, "--topo-order", "--stdin", stdin="".join(f"{revision}\n" for revision in revisions))[::-1]


def footing(clone: Clone, commits: Sequence[Commit]) -> str | None:
    """The commit that these are built on. None if they merge several, of which none holds all the others."""
    outside = sorted({parent for each in commits for parent in each.parents} - {each.sha for each in commits})
    newest = clone.ask("merge-base", "--independent", *outside).split() if outside else []
    return newest[0] if len(newest) == 1 else None


def later_edits(clone: Clone, tip: str, commits: Sequence[Commit]) -> list[Commit]:
    """Lists the commits of `tip` that edit a file of these commits, since the oldest that those stand on."""
    shas = [made.sha for made in commits]
    flags = ("--stdin", "-r", "-z", "--name-only", "--no-commit-id", "--no-renames")
    names = clone.ask("diff-tree", *flags, stdin="".join(f"{sha}\n" for sha in shas)).split("\0")
    # The list below has one path to a line, so a name with a line break stands for its folder, or for every file.
    wanted = {re.sub(r"(?s)[^/]*[\r\n].*", "", name) for name in names if name}
    if not wanted:
        return []
    outside = sorted({parent for made in commits for parent in made.parents}.difference(shas))
    start = clone.ask("merge-base", "--octopus", tip, *outside, ok=(0, 1)).split()
    lines = [tip, *(f"^{sha}" for sha in start), *([] if "" in wanted else ["--", *sorted(wanted)])]
    found = clone.ask("rev-list", "--full-history", "--reverse", "--stdin", stdin="\n".join(lines) + "\n").split()
    load(clone, found)
    return [commit(clone, sha) for sha in found]


def edits(clone: Clone, base: str, head: str) -> list[Edit]:
    """Renames are not looked for: that needs the blobs, and both paths are wanted anyway."""
    raw = clone.ask("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", base, head)
    rows = re.findall(r":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0", raw)
    return [Edit(path, (was, now), (old, new)) for was, now, old, new, path in rows]


def paths(clone: Clone, base: str, head: str) -> set[str]:
    return {edit.path for edit in edits(clone, base, head)}


def paths_of(clone: Clone, commit: Commit) -> set[str]:
    """Gives the paths that a commit changed, against its first parent."""
    return paths(clone, commit.parents[0], commit.sha) if commit.parents else set()


def removes_lines(clone: Clone, base: str, head: str, path: str) -> bool:
    """Says whether a change deletes or rewrites a line of a text file."""
    return bool(re.match(r"\d+\t[1-9]", clone.ask("diff-tree", "-r", "--numstat", base, head, "--", path)))


def files(clone: Clone, sha: str, names: Sequence[str]) -> dict[str, str]:
    """Gives the blob id, by path, of those that are ordinary files. A name that ends in a slash lists a folder."""
    rows = re.findall(r"100\d+ blob (\w+)\t([^\0]*)\0", clone.ask("ls-tree", "-z", sha, "--", *names))
    return {path: blob for blob, path in rows}


def files_in(clone: Clone, sha: str, folder: str) -> dict[str, str]:
    """Path: blob id."""
    return files(clone, sha, [f"{folder}/"])


def texts(clone: Clone, blobs: Sequence[str]) -> Iterator[str]:
    clone.fetch_blobs(blobs)
    rest = clone.ask("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs)) if blobs else ""
    raw, start = rest.encode(errors="surrogateescape"), 0
    for _ in blobs:
        body = raw.index(b"\n", start) + 1
        end = body + int(raw[start:body].split()[2])
        yield raw[body:end].decode(errors="replace")
        start = end + 1
