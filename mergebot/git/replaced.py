"""Tells which commits of a branch's earlier version live on in its present one."""

from collections.abc import Callable, Sequence

from mergebot.core.stack import Commit
from mergebot.git import build, history
from mergebot.git.clone import Clone


def unreplaced(clone: Clone, old: Sequence[Commit], new: Sequence[Commit], homes: Sequence[str]) -> list[Commit]:
    """Gives those of `old` whose change is in none of the commits `homes`, and that none of `new` is a rewrite of.

    Both lists are oldest first, and hold only commits with one parent.
    """
    trees = list(dict.fromkeys(build.tree_of(clone, home) for home in homes))

    def makes(commit: Commit, successor: Commit) -> bool:
        had = build.holds(clone, commit.parents[0], commit.sha, build.tree_of(clone, successor.parents[0]))
        return not had and build.holds(clone, commit.parents[0], commit.sha, successor.tree)

    def amends(commit: Commit, successor: Commit) -> bool:
        same_origin = (commit.author, commit.authored_at) == (successor.author, successor.authored_at)
        return same_origin or commit.subject == successor.subject

    def reworks(commit: Commit, successor: Commit) -> bool:
        edits = [set(history.edits(clone, made.parents[0], made.sha)) for made in (commit, successor)]
        clashes = build.as_text(clone, commit.parents[0], commit.sha, successor.tree).conflicts
        return bool(edits[0] & edits[1] or history.paths_of(clone, successor).intersection(clashes))

    def is_at_home(commit: Commit) -> bool:
        """Squashed with later commits that edit the same lines, it shows only together with them."""
        last = next(later for later in reversed(old) if history.contains(clone, later.sha, commit.sha))
        ends = dict.fromkeys([commit.sha, last.sha])
        return any(build.holds(clone, commit.parents[0], end, tree) for end in ends for tree in trees)

    left, free = list(old), list(new)
    for is_rewrite in (makes, amends, reworks):  # the surest sign first, since a new commit stands for only one old
        _pair_off(clone, left, free, is_rewrite)
    return [commit for commit in left if not is_at_home(commit)]


def _pair_off(clone: Clone, old: list[Commit], new: list[Commit], is_rewrite: Callable[[Commit, Commit], bool]) -> None:
    """Takes out of both lists the pairs that have a file in common and pass the test."""
    for commit in list(old):
        related = (other for other in new if history.paths_of(clone, commit) & history.paths_of(clone, other))
        if successor := next((other for other in related if is_rewrite(commit, other)), None):
            old.remove(commit)
            new.remove(successor)


def copies(clone: Clone, commits: Sequence[Commit], originals: Sequence[Commit]) -> list[Commit]:
    """Gives those of `commits` that a rebase or a cherry-pick made from one of `originals`."""
    return [
        commit
        for commit in commits
        if any(
            (commit.author, commit.authored_at, commit.message) == (other.author, other.authored_at, other.message)
            and history.paths_of(clone, commit) & history.paths_of(clone, other)
            for other in originals
        )
    ]
