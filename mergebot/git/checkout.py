"""The checkout that a person runs a command in. It is only read."""

import subprocess
from pathlib import Path

from mergebot.errors import MergebotError
from mergebot.git.clone import version


def _git(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *args], capture_output=True, text=True, errors="surrogateescape")


def top() -> Path:
    version()
    done = _git("rev-parse", "--show-toplevel")
    if done.returncode:
        raise MergebotError(f"Run this in a checkout of your repository. git said: {done.stderr.strip()}")
    return Path(done.stdout.removesuffix("\n"))


def remote_branches() -> list[str]:
    """As of the last fetch. In a fork's checkout, they are the upstream's."""
    for remote in ("upstream", "origin"):
        if names := _git("for-each-ref", "--format=%(refname:lstrip=3)", f"refs/remotes/{remote}").stdout.split():
            return names
    return []


def default_branch() -> str | None:
    """The remote's, as of the clone. Without one, `main` or `master`, or the only branch that there is."""
    for remote in ("upstream", "origin"):
        prefix = f"refs/remotes/{remote}/"
        if head := _git("symbolic-ref", "--quiet", f"{prefix}HEAD").stdout.strip():
            return head.removeprefix(prefix)
    names = _git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").stdout.split()
    names = names or _git("branch", "--show-current").stdout.split()
    likely = [name for name in names if name in ("main", "master")] or names
    return likely[0] if len(likely) == 1 else None
