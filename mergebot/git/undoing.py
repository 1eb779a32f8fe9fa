"""Tells from trees whether a commit on trunk was undone, and by which commit."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from mergebot.core import message, provenance, reverts
from mergebot.core.model import Repo
from mergebot.core.reverts import RevertClaim
from mergebot.core.stack import Commit, Landing
from mergebot.git import build, history
from mergebot.git.clone import Clone

_SHORTEST_ID = 4
_PATHS_FOLLOWED = 100


def touches(clone: Clone, commit: Commit, before: str, after: str) -> bool:
    """Says whether the change `before..after` edits a file that `commit` edited."""
    return bool(commit.parents and history.paths_of(clone, commit) & history.paths(clone, before, after))


def undoes(clone: Clone, commit: Commit, before: str, after: str) -> bool:
    """Says whether the change `before..after` takes `commit` out, whatever else it does.

    Where a revert conflicts, nothing can tell a right resolution from a wrong one. It then counts if it undoes the
    other files, and in each file in conflict it removes something at the commit's own lines.
    """
    if not commit.parents:
        return False
    parent, tree = commit.parents[0], build.tree_of(clone, after)
    if build.holds(clone, commit.sha, parent, tree):
        return True
    again = build.as_text(clone, commit.sha, parent, tree)
    left = history.paths(clone, tree, again.tree).union(again.conflicts)
    conflicts = build.as_text(clone, commit.sha, parent, build.tree_of(clone, before)).conflicts
    # An edit to other lines could as well have been made without the commit.
    at_its_lines = build.as_text(clone, before, after, build.tree_of(clone, parent)).conflicts
    return all(
        path in conflicts and path in at_its_lines and history.removes_lines(clone, before, after, path)
        for path in left
    )


def is_held_without_revert(clone: Clone, head: str, landing: Landing) -> bool:
    """Says whether `head` has a reverted landing in its history, but not the revert."""
    if landing.revert is None or not history.contains(clone, head, landing.commit.sha):
        return False
    return not history.contains(clone, head, landing.revert.sha)


def unannounced(clone: Clone, tip: str, landing: Landing, above: Collection[str]) -> Commit | None:
    """Finds the commit that took a landing out of trunk without saying so.

    The landings `above` it are left out: a stack may well undo its own first step.
    """
    commit = landing.commit
    if not touches(clone, commit, commit.sha, tip):
        return None

    def is_gone_at(sha: str) -> bool:
        return build.holds(clone, commit.sha, commit.parents[0], build.tree_of(clone, sha))

    if not is_gone_at(tip):
        return None
    paths = sorted(history.paths_of(clone, commit))[:_PATHS_FOLLOWED]
    later = history.log(clone, "--first-parent", tip, f"^{commit.sha}", paths=paths)
    sha = next((edit.sha for edit in reversed(later) if is_gone_at(edit.sha)), tip)
    found = history.commit(clone, sha)
    return None if sha in above or landing.pull in message.dependencies(found.message) else found


class ClaimedReverts:
    """What the commits of one trunk say that they revert, held against what they do."""

    def __init__(self, clone: Clone, repo: Repo, tip: str, oldest_first: Sequence[Commit]) -> None:
        self._clone, self._repo, self._tip = clone, repo, tip
        self._claims: dict[str | int, list[tuple[RevertClaim, Commit]]] = {}
        for commit in reversed(oldest_first):
            for claim in reverts.claims(commit.message, repo):
                key = claim.target if isinstance(claim.target, int) else claim.target[:_SHORTEST_ID]
                self._claims.setdefault(key, []).append((claim, commit))

    def judge(self, landing: Landing) -> Landing:
        """Gives the landing its `revert`, or else its `doubt`."""
        revert, doubt = self._judge(landing.commit, [landing.pull])
        return replace(landing, revert=revert, doubt=doubt)

    def _judge(self, commit: Commit, numbers: Sequence[int]) -> tuple[Commit | None, Commit | None]:
        doubt = None
        for claim, claimant in self._against(commit, numbers):
            arrival = self._arrival(claimant)
            if self._is_reverted(claimant) or (arrival != claimant and self._is_reverted(arrival)):
                continue
            change = claimant.parents[0], claimant.sha
            if self._is_first_hand(claimant, commit):
                return arrival, None
            if claim.formal or touches(self._clone, commit, *change):
                if undoes(self._clone, commit, *change):
                    return arrival, None
                doubt = doubt or arrival
        return None, doubt

    def _is_reverted(self, commit: Commit) -> bool:
        numbers = [*message.landed_by(commit, self._repo), *message.numbered_in_subject(commit.message)]
        return self._judge(commit, numbers)[0] is not None

    def _against(self, commit: Commit, numbers: Sequence[int]) -> Iterator[tuple[RevertClaim, Commit]]:
        """Yields later commits' claims: first those by id, which cannot mean another landing of the pull request."""
        ids = [commit.sha]
        if len(commit.parents) == 2:  # people also revert the commits that a merge brought, one by one
            ids += [brought.sha for brought in history.log(self._clone, commit.parents[1], f"^{commit.parents[0]}")]
        found = [
            (claim, claimant)
            for sha in ids
            for claim, claimant in self._claims.get(sha[:_SHORTEST_ID], ())
            if sha.startswith(str(claim.target))
        ]
        found += [pair for number in dict.fromkeys(numbers) for pair in reversed(self._claims.get(number, ()))]
        for claim, claimant in found:
            if claimant.sha != commit.sha and history.contains(self._clone, claimant.sha, commit.sha):
                yield claim, claimant

    @staticmethod
    def _is_first_hand(claimant: Commit, commit: Commit) -> bool:
        """Says whether whoever pushed it wrote git's own line. GitHub's buttons copy anyone's description instead."""
        named = any(commit.sha.startswith(sha) for sha in message.reverted_commits(claimant.message))
        return named and not message.is_from_button(claimant)

    def _arrival(self, commit: Commit) -> Commit:
        """Gives the merge that brought a commit to trunk, or else the commit."""
        if provenance.asked_in(commit.message):
            return commit
        return history.commit(self._clone, history.arrival(self._clone, self._tip, commit.sha))
