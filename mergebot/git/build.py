"""Makes commits without a work tree."""

import re
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mergebot.core.stack import Person
from mergebot.git import history, merge
from mergebot.git.clone import Clone, GitError
from mergebot.git.keys import Key

_SCRATCH = Person("mergebot", "mergebot@invalid")
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Conflict:
    paths: tuple[str, ...]


# A landing is evaluated twice, and a queued one many times.
_applied = weakref.WeakKeyDictionary[Clone, dict[tuple[str, str, str], str | Conflict]]()


def tree_of(clone: Clone, sha: str) -> str:
    return history.commit(clone, sha).tree


def apply(clone: Clone, base: str, head: str, onto: str) -> str | Conflict:
    """Makes the change `base..head` on the tree `onto`, as `git cherry-pick` would in a checkout of that tree."""
    if onto == tree_of(clone, base):
        return tree_of(clone, head)
    known = _applied.setdefault(clone, {})
    if (base, head, onto) not in known:
        sides = _sides(clone, base, head, onto)
        merged = merge.plain(clone, *sides)
        if attributes := merge.attributes_for(clone, onto, merged.combined):
            merged = merge.governed(clone, *sides, attributes)
        known[base, head, onto] = Conflict(merged.conflicts) if merged.conflicts else merged.tree
    return known[base, head, onto]


def apply_in_order(clone: Clone, changes: Sequence[tuple[str, str]], onto: str) -> Iterator[tuple[str, str | Conflict]]:
    """Makes each change, a base and a head, on the result of the one before, starting from the commit `onto`.

    Yields the tree before and the tree after each. A conflict takes the place of the tree after, and is the last.
    """
    if changes:
        prefetch(clone, changes, onto)
    was = tree_of(clone, onto)
    for base, head in changes:
        tree = apply(clone, base, head, was)
        yield was, tree
        if isinstance(tree, Conflict):
            return
        was = tree


def as_text(clone: Clone, base: str, head: str, onto: str) -> merge.Merged:
    """Makes the change as `apply` does, but whatever `.gitattributes` say. It is for questions, not for commits."""
    if onto in (tree_of(clone, base), tree_of(clone, head)):
        return merge.Merged(tree_of(clone, head), (), ())
    return merge.plain(clone, *_sides(clone, base, head, onto))


def holds(clone: Clone, base: str, head: str, tree: str) -> bool:
    """Says whether `tree` has all of the change `base..head` already."""
    merged = as_text(clone, base, head, tree)
    return merged.tree == tree and not merged.conflicts


def _sides(clone: Clone, base: str, head: str, onto: str) -> tuple[str, str]:
    """Gives both sides `base` as their parent, since git 2.39 cannot be told the merge base."""
    is_child = history.commit(clone, head).parents == (base,)
    return scratch(clone, onto, [base]), head if is_child else scratch(clone, tree_of(clone, head), [base])


def scratch(clone: Clone, tree: str, parents: Iterable[str]) -> str:
    """Makes a commit that only serves a calculation, and never leaves the clone."""
    flags = [word for parent in parents for word in ("-p", parent)]
    people = _identity("AUTHOR", _SCRATCH, _EPOCH) | _identity("COMMITTER", _SCRATCH, _EPOCH)
    return clone.ask("commit-tree", tree, *flags, stdin="scratch", env=people).strip()


def same_change(clone: Clone, one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Each is a base and a head. They are compared by applying them, since `patch-id` ignores white space."""
    return apply(clone, *one, tree_of(clone, other[0])) == tree_of(clone, other[1])


def prefetch(clone: Clone, changes: Iterable[tuple[str, str]], onto: str, also: Iterable[str] = ()) -> None:
    """Fetches in one exchange the blobs that applying the changes will merge, which git would fetch one by one."""
    pairs = list(changes)
    theirs = {edit.path: edit for edit in history.edits(clone, pairs[0][0], onto)}
    ours = [edit for pair in pairs for edit in history.edits(clone, *pair) if edit.path in theirs]
    clone.fetch_blobs([*also, *(blob for edit in ours for blob in (*edit.blobs, *theirs[edit.path].blobs))])


def commit(
    clone: Clone,
    tree: str,
    parents: Iterable[str],
    message: str,
    committer: Person,
    at: datetime,
    author: Person | None = None,
    authored_at: datetime | None = None,
    key: Key | None = None,
) -> str:
    """Without a key to sign with, the same arguments always give the same commit."""
    people = _identity("AUTHOR", author or committer, authored_at or at) | _identity("COMMITTER", committer, at)
    flags = [word for parent in parents for word in ("-p", parent)]
    if key is None:
        return clone.run("commit-tree", tree, *flags, stdin=message, env=people).strip()
    done = clone.attempt("commit-tree", "-S", tree, *flags, stdin=message, env=people | key.env, config=key.config)
    if done.returncode:
        raise GitError("commit-tree", done.stderr)
    return done.stdout.strip()


def _identity(part: str, person: Person, at: datetime) -> dict[str, str]:
    name = person.name if re.search(r"\w", person.name) else "unknown"  # git refuses a name without letters
    return {
        f"GIT_{part}_NAME": name,
        f"GIT_{part}_EMAIL": person.email,
        f"GIT_{part}_DATE": f"@{int(at.timestamp())} +0000",
    }
