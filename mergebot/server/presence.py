"""Which servers are alive. Each holds a lock that ends with its process, so no time-out has to guess.

DBOS can run a dead server's jobs again, but it must be told which server is dead.
"""

import contextlib
import fcntl
import secrets
import time
from typing import Protocol

import sqlalchemy as sa

from mergebot.errors import MergebotError
from mergebot.server.database import LOCK_NAMESPACE

# With these PostgreSQL notices within 25 s that a machine lost its power or its network.
_KEEPALIVES = {"tcp_keepalives_idle": 10, "tcp_keepalives_interval": 5, "tcp_keepalives_count": 3}
_RECONNECT_SECONDS = 6  # seconds that the others get to take their locks again after PostgreSQL restarts


class Presence(Protocol):
    id: str

    def renew(self) -> None: ...

    def is_dead(self, other: str) -> bool: ...


def announce(engine: sa.Engine) -> Presence:
    """Takes this server's lock."""
    if engine.dialect.name == "sqlite":
        return _FileLock(f"{engine.url.database}.lock")
    return _AdvisoryLock(engine)


def _new_id() -> str:
    return str(1 + secrets.randbelow(2**31 - 1))


class _FileLock:
    """SQLite has one server at a time, so every other is dead."""

    def __init__(self, path: str) -> None:
        self.id = _new_id()
        self._file = open(path, "a")  # noqa: SIM115 (held until the process ends)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MergebotError(
                "Another server is using this SQLite file. To run several, set MERGEBOT_DATABASE_URL to PostgreSQL."
            ) from None

    def renew(self) -> None:
        """Does nothing, since a lock on a file cannot be lost."""

    def is_dead(self, other: str) -> bool:
        return other != self.id


class _AdvisoryLock:
    """On PostgreSQL, a server is dead if another can take the advisory lock that bears its id."""

    def __init__(self, engine: sa.Engine) -> None:
        self.id, self._engine = _new_id(), engine
        self._db = self._lock()
        self._judge_from = 0.0

    def _lock(self) -> sa.Connection:
        db = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        try:
            for name, value in _KEEPALIVES.items():
                db.execute(sa.select(sa.func.set_config(name, str(value), False)))
            # Shared, so that it need not wait for a lost connection of ours that PostgreSQL still believes in.
            db.execute(sa.select(sa.func.pg_advisory_lock_shared(LOCK_NAMESPACE, int(self.id))))
        except sa.exc.DBAPIError:
            db.close()
            raise
        return db

    def renew(self) -> None:
        """Takes the lock again if its connection was lost."""
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            self._db.execute(sa.select(1))
            return
        self._db.close()
        self._db = self._lock()
        self._judge_from = time.monotonic() + _RECONNECT_SECONDS

    def is_dead(self, other: str) -> bool:
        if other == self.id or time.monotonic() < self._judge_from:
            return False
        return bool(self._db.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(LOCK_NAMESPACE, int(other)))))
