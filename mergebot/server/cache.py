"""Keeps the cache of clones and log readings bounded. All of it can be fetched again."""

import contextlib
import logging
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from mergebot.core.model import Repo
from mergebot.environment import Environment
from mergebot.errors import Unavailable

log = logging.getLogger(__name__)
UNUSED = 7 * 86400  # seconds after which anything goes
RECENT = 600  # seconds for which a clone may be in use by a page, or by another process
MOST_FILES = 10_000  # in a clone. Each fetch adds a pack and nothing collects them, so git gets slower
_CHECK_EVERY = 50  # jobs of one repository
ROOM = 100 * 10**6  # bytes; a disk with less counts as full


class Cache:
    def __init__(self, environment: Environment, limit: int) -> None:
        self._environment, self._limit = environment, limit
        self._lock = threading.Lock()
        self._in_use: list[Path] = []
        self._jobs: dict[Path, int] = {}
        self._spare: tempfile.TemporaryDirectory[str] | None = None
        self._spared: set[Repo] = set()  # those whose last job could not use the cache

    @property
    def is_unusable(self) -> bool:
        """Whether a repository's last job had to do without it."""
        return bool(self._spared)

    def has_room(self) -> bool:
        """Whether a job could keep a clone anywhere."""
        return not self._spared or _takes_files(self._environment.cache / "git") or _takes_temporary_files()

    @contextlib.contextmanager
    def using(self, repo: Repo) -> Iterator[Environment]:
        """Gives the environment for one job. A busy repository's clone is always recent, so it is judged here."""
        environment = self._environment_for(repo)
        clone = _clone_in(environment, repo)
        with self._lock:
            self._in_use.append(clone)
            self._jobs[clone] = jobs = self._jobs.get(clone, 0) + 1
        try:
            yield environment
        finally:
            with self._lock:
                self._in_use.remove(clone)
            if jobs % _CHECK_EVERY == 0:
                sizes = _sizes(clone)
                if len(sizes) > MOST_FILES or sum(sizes) > self._limit:
                    self._remove(clone)

    def _environment_for(self, repo: Repo) -> Environment:
        """Makes room in a cache that is full. If it still cannot be written, a temporary folder stands in."""
        folder = _clone_in(self._environment, repo).parent
        is_usable = _takes_files(folder)
        if not is_usable:
            _prune(self._environment.cache, self._limit, self._remove)
            is_usable = _takes_files(folder)
        with self._lock:
            if is_usable:
                self._spared.discard(repo)
                return self._environment
            if repo not in self._spared:
                log.warning("%s is full or cannot be written, so a temporary folder is used.", folder)
            self._spared.add(repo)
            try:
                self._spare = self._spare or tempfile.TemporaryDirectory(prefix="mergebot-", ignore_cleanup_errors=True)
            except OSError as error:
                raise Unavailable(f"Cannot write the cache or a temporary folder ({error}).") from None
            return replace(self._environment, cache=Path(self._spare.name))

    def prune(self) -> None:
        _prune(self._environment.cache, self._limit, self._remove)
        if self._spare:
            _prune(Path(self._spare.name), self._limit if self._spared else 0, self._remove)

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


def _clone_in(environment: Environment, repo: Repo) -> Path:
    return environment.cache_for("git", repo.owner, f"{repo.name}.git")


def _prune(root: Path, limit: int, remove: Callable[[Path], bool]) -> None:
    """Removes what is old, and then what was used longest ago until the rest fits and the disk has room."""
    found = []
    for path in [*root.glob("git/*/*/*"), *root.glob("logs/*/*/*/*")]:
        with contextlib.suppress(OSError):
            found.append((path.stat().st_mtime, sum(_sizes(path)), path))
    total = sum(size for _, size, _ in found)
    limit = min(limit, total + shutil.disk_usage(root).free - 2 * ROOM) if found else limit
    for used_at, size, path in sorted(found):
        age = time.time() - used_at
        if (age > UNUSED or (total > limit and age > RECENT)) and remove(path):
            total -= size


def _takes_files(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"x")
        return shutil.disk_usage(folder).free >= ROOM
    except OSError:
        return False


def _takes_temporary_files() -> bool:
    try:
        return _takes_files(Path(tempfile.gettempdir()))
    except OSError:
        return False


def _sizes(path: Path) -> list[int]:
    sizes = []
    for each in [path] if path.is_file() else path.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # git is at work there
            sizes.append(each.stat().st_size)
    return sizes
