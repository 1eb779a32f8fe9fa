"""Pushes, each a compare-and-swap."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from mergebot.core.text import one_line
from mergebot.errors import MergebotError
from mergebot.git import history
from mergebot.git.clone import Clone
from mergebot.git.process import GitError

# What git or GitHub says of objects that cannot be read. That is no refusal: it passes with a new clone.
_DAMAGED = "unpacker error|missing necessary objects|is corrupt|bad (tree )?object|object directory .* does not exist"


@dataclass(frozen=True)
class Move:
    ref: str  # in full, such as refs/heads/main
    old: str | None  # None if it must not exist yet
    new: str | None  # None deletes it


class Moved(MergebotError):
    """A ref was not where it was expected, and nothing was changed."""


class PushRejected(MergebotError):
    """GitHub refused the push. The text is its own words."""

    @property
    def lacks_access(self) -> bool:
        """Whether the token may not push at all, as opposed to a rule on this branch."""
        return "denied" in str(self)


def advance(clone: Clone, branch: str, old: str, new: str) -> None:
    """Fast-forwards `branch`, only if it is exactly at `old`: a plain push would also undo a rewind of trunk."""
    if not history.contains(clone, new, old):
        raise ValueError(f"{new} does not descend from {old}")
    push(clone, [Move(f"refs/heads/{branch}", old, new)])


def push(clone: Clone, moves: Sequence[Move], remote: str = "origin") -> None:
    """All or nothing. Raises Moved, PushRejected, or GitError, after which it may or may not have happened."""
    leases = [f"--force-with-lease={move.ref}:{move.old or ''}" for move in moves]
    specs = [f"{move.new or ''}:{move.ref}" for move in moves]
    atomic = ["--atomic"] if len(moves) > 1 else []
    # Told that it is shallow, git leaves out the blobs of every branch that GitHub has, and not only of the parents.
    # Otherwise it would download a pull request's blobs just to upload them again.
    with clone.lock:
        shallow = {} if clone.boundary else {"GIT_SHALLOW_FILE": os.devnull}
        done = clone.attempt("push", "--porcelain", "--no-verify", *atomic, *leases, remote, *specs, env=shallow)
    if done.returncode == 0:
        return
    if re.search(_DAMAGED, done.stdout + done.stderr):
        clone.discard()
        raise GitError("push", done.stderr)
    said = [line.strip() for line in re.findall(r"^remote: (.*\S.*)$", done.stderr, re.M)]
    reasons = re.findall(r"^!\t\S*\t\[(?:remote )?rejected\] \((.*)\)$", done.stdout, re.M)
    words = one_line(" ".join(dict.fromkeys(said + reasons)), 1500)
    raced = re.search("stale info|fetch first|cannot lock ref|failed to update ref|incorrect old value", words)
    if raced and "exists; cannot create" not in words:  # a branch `a` rules out `a/b`, however often it is tried
        raise Moved("The branch moved during the push.")
    denied = "returned error: 403" in done.stderr
    if (reasons or denied) and not re.search("Internal Server Error|fatal error in commit_refs|rate limit", words):
        raise PushRejected(words or one_line(done.stderr))
    raise GitError("push", done.stderr)
