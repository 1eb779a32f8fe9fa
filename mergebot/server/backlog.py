"""Counts what is in the inbox, on all servers, for /healthz and /metrics."""

import time
from typing import Any

import sqlalchemy as sa

from mergebot.server.database import repos, wakes
from mergebot.server.inbox import APP

_PENDING_WITHIN = 30  # seconds


class Backlog:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def pending(self) -> int:
        """Counts the wake-ups that are in work or due soon."""
        soon = time.time() + _PENDING_WITHIN
        rate_limited = sa.select(repos.c.subject).where(repos.c.limited_until > soon)
        return self._count(wakes, wakes.c.due_at <= soon, wakes.c.subject.not_in(rate_limited))

    def failing(self) -> int:
        """Counts the wake-ups whose last job failed."""
        return self._count(wakes, wakes.c.failures > 0)

    def overdue_seconds(self) -> float:
        oldest = self._scalar(sa.select(sa.func.min(wakes.c.due_at)))
        return 0.0 if oldest is None else max(0.0, time.time() - float(oldest))

    def app_failures(self) -> int:
        """Counts the failures in a row to list the App's installations."""
        return int(self._scalar(sa.select(wakes.c.failures).where(wakes.c.subject == APP)) or 0)

    def repositories(self) -> int:
        return self._count(repos)

    def rate_limited(self) -> int:
        return self._count(repos, repos.c.limited_until > time.time())

    def failing_repositories(self) -> int:
        return self._count(repos, _has_wake(wakes.c.failures > 0))

    def unswept(self, failures: int) -> int:
        """Counts the repositories whose sweep has failed that often in a row, other than for a rate limit."""
        failing = _has_wake(wakes.c.kind == "sweep", wakes.c.failures >= failures)
        return self._count(repos, failing, repos.c.limited_until < time.time())

    def overdue(self, before: float) -> int:
        """Counts the repositories with an event that could have been worked on before then."""
        late = _has_wake(wakes.c.kind != "sweep", wakes.c.due_at < before)
        return self._count(repos, late, repos.c.limited_until < before)

    def _count(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> int:
        return int(self._scalar(sa.select(sa.func.count()).select_from(table).where(*conditions)))

    def _scalar(self, query: sa.Select[Any]) -> Any:
        with self._engine.connect() as db:
            return db.scalar(query)


def _has_wake(*conditions: sa.ColumnElement[bool]) -> sa.Exists:
    return sa.exists().where(wakes.c.subject == repos.c.subject, *conditions)
