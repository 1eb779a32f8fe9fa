"""Whether this server can do its work. Anyone may ask, so the answer names no repository.

A fault is trouble of the whole server. One repository's trouble is only a warning: a restart would not mend it, and
would interrupt all the others.
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from mergebot.errors import BadToken, Unavailable
from mergebot.github.app import App
from mergebot.server import database
from mergebot.server.backlog import Backlog

OVERDUE = 1200  # seconds; longer than a job may hang
_FAILURES = 6  # in a row, which takes about six minutes


@dataclass(frozen=True)
class Report:
    pending: int | None  # None if the database does not answer
    faults: list[str]
    warnings: list[str]


class Health:
    """Call `probe` every few seconds, for what `report` must not do at a stranger's request."""

    def __init__(self, engine: sa.Engine, app: App, cache: Path) -> None:
        self._engine, self._backlog, self._app, self._cache = engine, Backlog(engine), app, cache
        self._started_at = time.time()
        self._key_in_doubt = self._key_refused = self._cannot_store = False
        self._has_cache = self._has_temporary_folder = True

    def doubt_key(self) -> None:
        """GitHub has refused a token. That may be one installation's trouble, so `probe` tries the key itself."""
        self._key_in_doubt = True

    def probe(self) -> None:
        self._has_cache, self._has_temporary_folder = _takes_files(self._cache / "git"), _takes_files(None)
        try:
            database.try_writing(self._engine)
            self._cannot_store = False
        except sa.exc.SQLAlchemyError:
            self._cannot_store = True
            raise
        if self._key_in_doubt:
            try:
                self._app.installations()
                self._key_in_doubt = self._key_refused = False
            except BadToken:
                self._key_refused = True
            except Unavailable:
                pass  # which says nothing of the key

    def report(self, is_stalled: bool) -> Report:
        """`is_stalled`: this server has stopped taking up work."""
        try:
            pending, faults, warnings = self._backlog.pending(), *self._of_backlog()
        except sa.exc.SQLAlchemyError:
            return Report(None, ["The database is not answering."], [])
        if not self._has_cache:
            warnings.append("The cache cannot be written, so each job fetches anew. Check MERGEBOT_CACHE_DIR.")
        return Report(pending, [*self._own_faults(is_stalled), *faults], warnings)

    def _own_faults(self, is_stalled: bool) -> Iterator[str]:
        if self._cannot_store:
            yield "The database cannot be written."
        if self._key_refused:
            yield "GitHub refuses the App's key. Check MERGEBOT_APP_ID, MERGEBOT_PRIVATE_KEY and this machine's clock."
        if not self._has_temporary_folder:
            yield "The folder for temporary files, which git needs, cannot be written. Check TMPDIR, and its disk."
        if is_stalled:
            yield "Work is waiting, and this server starts no job."

    def _of_backlog(self) -> tuple[list[str], list[str]]:
        backlog, faults, warnings = self._backlog, list[str](), list[str]()
        if backlog.app_failures() >= _FAILURES and not self._key_refused:
            faults.append("GitHub has not answered for several minutes.")
        if (stopped := backlog.unswept(_FAILURES)) > 1 and stopped == backlog.repositories():
            faults.append("The sweeps of all repositories keep failing.")
        # After an outage everything is overdue, and the server needs time to catch up.
        before = time.time() - OVERDUE
        if overdue := backlog.overdue(before) if self._started_at < before else 0:
            (faults if overdue > 1 else warnings).append(f"Events are overdue in {_repositories(overdue)}.")
        if failing := backlog.failing_repositories():
            warnings.append(f"Work has failed in {_repositories(failing)}, and will be tried again. See the log.")
        if paused := backlog.rate_limited():
            warnings.append(f"GitHub's rate limit has paused {_repositories(paused)}.")
        return faults, warnings


def _takes_files(folder: Path | None) -> bool:
    """None is the folder for temporary files."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"x")
    except OSError:
        return False
    return True


def _repositories(number: int) -> str:
    return "1 repository" if number == 1 else f"{number} repositories"
