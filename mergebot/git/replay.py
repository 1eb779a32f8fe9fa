"""Rebases without a work tree. The same arguments always give the same commits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from mergebot.core.stack import Commit, Person
from mergebot.git import build, history
from mergebot.git.build import Conflict
from mergebot.git.clone import Clone

_POISON = "\n\n[ghstack-poisoned]\n"  # keeps the ghstack client from taking `head` or `base` for someone's work
_SOURCE_ID = re.compile(r"^ghstack-source-id: .*$", re.M)


@dataclass(frozen=True)
class Replayer:
    clone: Clone
    committer: Person
    at: datetime

    def copy(self, commit: Commit, tree: str, parent: str, text: str | None = None) -> str:
        text = commit.message if text is None else text
        return build.commit(
            self.clone, tree, [parent], text, self.committer, self.at, commit.author, commit.authored_at
        )

    def commits(self, own: Sequence[Commit], onto: str, renew: bool = False) -> str | Conflict:
        """Like `git rebase`, it drops a commit that has become empty, and keeps one that always was.

        With `renew`, even a commit that is in place already is copied.
        """
        tip = onto
        trees = build.apply_in_order(self.clone, [(commit.parents[0], commit.sha) for commit in own], onto)
        for commit, (was, tree) in zip(own, trees, strict=True):
            if isinstance(tree, Conflict):
                return tree
            if commit.parents == (tip,) and not renew:
                tip = commit.sha
            elif tree != was or commit.tree == build.tree_of(self.clone, commit.parents[0]):
                tip = self.copy(commit, tree, tip)
        return tip

    def with_merges_kept(self, tip: str, whole: str, merge: Commit) -> str:
        """A merge commit can hold edits of its own, which `git rebase` would silently lose."""
        if whole == build.tree_of(self.clone, tip):
            return tip
        return self.copy(merge, whole, tip, "Keep the edits that were made in merge commits\n")

    def orig(self, orig: Commit, tree: str, parent: str, renew_id: bool) -> str:
        """The client refuses a checkout whose `ghstack-source-id` is not the one on GitHub."""
        if orig.parents == (parent,):
            return orig.sha
        text = _SOURCE_ID.sub(f"ghstack-source-id: {tree}", orig.message) if renew_id else orig.message
        return self.copy(orig, tree, parent, text)

    def grown(self, branch: str, tree: str, merged: str, title: str, author: Person) -> str:
        """A ghstack `head` or `base` that has this tree and holds the commit `merged`. It only gains a commit."""
        parents = [branch] if history.contains(self.clone, branch, merged) else [branch, merged]
        if parents == [branch] and build.tree_of(self.clone, branch) == tree:
            return branch
        return build.commit(self.clone, tree, parents, title + _POISON, self.committer, self.at, author)
