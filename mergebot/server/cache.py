"""Keeps the cache of clones and log readings bounded. All of it can be fetched again."""

import contextlib
import logging
import shutil
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from mergebot.core.model import Repo
from mergebot.environment import Environment

log = logging.getLogger(__name__)
UNUSED = 7 * 86400  # seconds after which anything goes
RECENT = 600  # seconds for which a clone may be in use by a page, or by another process
MOST_FILES = 10_000  # in a clone. Each fetch adds a pack and nothing collects them, so git gets slower
_CHECK_EVERY = 50  # jobs of one repository
ROOM = 200 * 10**6  # bytes that pruning keeps free on the disk, which the database may share


class Cache:
    def __init__(self, environment: Environment, limit: int) -> None:
        self._environment, self._limit = environment, limit
        self._lock = threading.Lock()
        self._in_use: list[Path] = []
        self._jobs: dict[Path, int] = {}

    @contextlib.contextmanager
    def using(self, repo: Repo) -> Iterator[None]:
        """A busy repository's clone is always recent, so it is judged here, between two of its jobs."""
        clone = self._environment.cache_for("git", repo.owner, f"{repo.name}.git")
        with self._lock:
            self._in_use.append(clone)
            self._jobs[clone] = jobs = self._jobs.get(clone, 0) + 1
        try:
            yield
        finally:
            with self._lock:
                self._in_use.remove(clone)
            if jobs % _CHECK_EVERY == 0:
                sizes = _sizes(clone)
                if len(sizes) > MOST_FILES or sum(sizes) > self._limit:
                    self._remove(clone)

    def prune(self) -> None:
        """Removes what is old, and then what was used longest ago until the rest fits and the disk has room."""
        root, found = self._environment.cache, []
        for path in [*root.glob("git/*/*/*"), *root.glob("logs/*/*/*/*")]:
            with contextlib.suppress(OSError):
                found.append((path.stat().st_mtime, sum(_sizes(path)), path))
        total = sum(size for _, size, _ in found)
        limit = min(self._limit, total + shutil.disk_usage(root).free - ROOM) if found else 0
        for used_at, size, path in sorted(found):
            age = time.time() - used_at
            if (age > UNUSED or (total > limit and age > RECENT)) and self._remove(path):
                total -= size

    def _remove(self, path: Path) -> bool:
        # Moved aside first: a kill half-way must not leave half a clone under its own name.
        aside = path.with_name(f".old-{uuid.uuid4().hex}")
        with self._lock:
            if path in self._in_use:
                return False
            try:
                path.rename(aside)
            except OSError:  # it is gone, or the cache is read-only
                return not path.exists()
        if aside.is_dir():
            shutil.rmtree(aside, ignore_errors=True)
            log.info("removed the cached clone %s", path)
        else:
            aside.unlink(missing_ok=True)
        return True


def _sizes(path: Path) -> list[int]:
    sizes = []
    for each in [path] if path.is_file() else path.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # git is at work there
            sizes.append(each.stat().st_size)
    return sizes
