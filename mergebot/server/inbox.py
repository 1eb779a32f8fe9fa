"""Keeps wake-ups until their work is done, and says when each is due and which goes first.

A subject is what a job works on: a repository, an installation (to list its repositories) or the App (to list its
installations). Each has one lasting row for its next sweep. Events about one thing share a row, so a burst takes no
room and makes few jobs. `scheduler` says why DBOS does not keep these times.
"""

import dataclasses
import functools
import json
import random
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.server.database import insert, repos, wakes

APP = "app"
SWEEP = Wake(sweep=True)
_RETRY_PAUSES = (1, 4, 16, 64, 256, 900)  # seconds; the last is repeated
_ROWS_PER_JOB = 100
_STATUSES_PER_JOB = 30
_STATUSES = "statuses"  # the kind of a row for a pull request that can wait: see `relevance.Call`
_KEY = (wakes.c.subject, wakes.c.kind, wakes.c.value)


def repo_subject(id_: int) -> str:
    return f"repo:{id_}"


def installation_subject(id_: int) -> str:
    return f"installation:{id_}"


def id_in(subject: str) -> int:
    return int(subject.partition(":")[2])


@dataclass(frozen=True)
class Taken:
    """The rows that one job works on. They stay stored until it has finished."""

    rows: Sequence[sa.Row[Any]]

    @property
    def wake(self) -> Wake:
        """Puts the rows together again; the reverse of `rows_for`."""
        fields: dict[str, Any] = {}
        for row in self.rows:
            value, kind = json.loads(row.value), "threads" if row.kind == _STATUSES else row.kind
            if value is True:
                fields[kind] = True
            else:
                member = tuple(value) if isinstance(value, list) else value
                fields[kind] = fields.get(kind, frozenset()) | {member}
        return Wake(**fields)

    @property
    def mixes_a_command(self) -> bool:
        """Whether a command may be waiting behind other work of the same job."""
        return len(self.rows) > 1 and self.rows[0].kind == "threads"

    @property
    def can_wait(self) -> bool:
        return bool(self.rows[0].kind == _STATUSES)

    @property
    def is_sweep(self) -> bool:
        return any(row.kind == "sweep" for row in self.rows)

    @property
    def deliveries(self) -> list[str]:
        return sorted({row.delivery for row in self.rows if row.delivery})


class Inbox:
    """A job calls `take`, and then `finish` or `postpone`."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def add(self, subject: str, wake: Wake) -> None:
        """Leaves work for a later job."""
        with self._engine.begin() as db:
            put(db, rows_for(subject, wake, time.time() + _RETRY_PAUSES[0]))

    def put_off_statuses(self, subject: str, numbers: Collection[int], seconds: float) -> None:
        """Has these status comments written after that long. It delays all that were put off before, too."""
        due_at = time.time() + seconds
        with self._engine.begin() as db:
            put(db, rows_for(subject, Wake(threads=frozenset(numbers)), due_at, is_urgent=False))
            put_off = wakes.c.subject == subject, wakes.c.kind == _STATUSES, wakes.c.due_at < due_at
            db.execute(wakes.update().where(*put_off).values(due_at=due_at, again_at=due_at))

    def drop_statuses(self, subject: str, numbers: Collection[int], heard_before: float) -> None:
        """For status comments that another job has brought up to date."""
        with self._engine.begin() as db:
            db.execute(wakes.delete().where(*_statuses_of(subject, numbers), wakes.c.heard_at < heard_before))

    def sweep_everything(self) -> None:
        with self._engine.begin() as db:
            known = db.scalars(sa.select(wakes.c.subject).where(wakes.c.kind == "sweep")).all()
            put(db, (row for subject in [APP, *known] for row in rows_for(subject, SWEEP, time.time())))

    def due_subjects(self) -> list[str]:
        """Lists who needs a job now. Subjects with an event come first: people wait on those, and nobody on a sweep."""
        with self._engine.connect() as db:
            return list(db.scalars(_due_subjects_query(), {"now": time.time()}))

    def take(self, subject: str) -> Taken:
        """Reads the subject's due rows for one job, those that may hold a command first.

        Rows that have failed come after those and apart, and threads one by one, so that one bad row cannot fail the
        others. Those that can wait come last.
        """
        due = sa.select(wakes).where(wakes.c.subject == subject, wakes.c.due_at <= time.time())
        order = wakes.c.kind == _STATUSES, wakes.c.failures, wakes.c.kind != "threads", wakes.c.due_at
        with self._engine.begin() as db:
            rows = db.execute(due.order_by(*order).limit(_ROWS_PER_JOB)).all()
            rows = [row for row in rows if _go_together(rows[0], row)]
            if rows and rows[0].kind == _STATUSES:
                del rows[_STATUSES_PER_JOB:]
            for row in sorted(row for row in rows if row.again_at is not None):
                db.execute(wakes.update().where(*_unchanged(row)).values(again_at=None))
        return Taken(rows)

    def has_command_behind(self, taken: Taken) -> bool:
        """Whether a thread that may hold a command has become due since these rows were taken, or was left out."""
        first = taken.rows[0]
        due = wakes.c.subject == first.subject, wakes.c.kind == "threads", wakes.c.due_at <= time.time()
        other = wakes.c.stamp.not_in([row.stamp for row in taken.rows]), wakes.c.failures <= first.failures
        with self._engine.connect() as db:
            return bool(db.scalar(sa.select(sa.exists().where(*due, *other))))

    def finish(self, taken: Taken, next_sweep: float) -> None:
        """Deletes the rows that are done, and has the subject swept within `next_sweep` seconds."""
        with self._engine.begin() as db:
            sweep_at = time.time() + next_sweep
            for row in sorted(taken.rows):
                if _keep_for_newer_event(db, row):
                    continue
                if row.kind == "sweep":
                    db.execute(
                        wakes.update().where(*_unchanged(row)).values(due_at=sweep_at, failures=0, delivery=None)
                    )
                else:
                    db.execute(wakes.delete().where(*_unchanged(row)))
            # A repository that was quiet until now may have its next sweep hours away.
            sweep_row = wakes.c.subject == taken.rows[0].subject, wakes.c.kind == "sweep"
            db.execute(wakes.update().where(*sweep_row, wakes.c.due_at > sweep_at).values(due_at=sweep_at))

    def finish_all_but(self, taken: Taken, threads: Collection[int], next_sweep: float) -> None:
        """For a job that did all but the work on these threads. They back off by themselves."""
        subject, values = taken.rows[0].subject, {json.dumps(number) for number in threads}
        left = [row for row in taken.rows if row.kind == "threads" and row.value in values]
        if rows := list(rows_for(subject, Wake(threads=frozenset(threads)), time.time() + _RETRY_PAUSES[0])):
            with self._engine.begin() as db:
                add = insert(db.dialect.name, wakes).values(failures=1).on_conflict_do_nothing()
                db.execute(add, sorted(rows, key=lambda row: row["value"]))
        self.postpone(Taken(left), 0, next_sweep)
        if done := [row for row in taken.rows if row not in left]:
            self.finish(Taken(done), next_sweep)

    def postpone(self, taken: Taken, at_least: float, next_sweep: float) -> None:
        """Makes the rows of a failed job due again, after a pause that grows with each failure."""
        now = time.time()
        with self._engine.begin() as db:
            for row in sorted(taken.rows):
                if _keep_for_newer_event(db, row):
                    continue
                if not _is_worth_retrying(row, now):
                    db.execute(wakes.delete().where(*_unchanged(row)))
                    continue
                pause: float = _RETRY_PAUSES[min(row.failures, len(_RETRY_PAUSES) - 1)]
                if row.kind == "sweep":
                    pause = min(pause, next_sweep)
                retry_at = now + max(pause, at_least)
                db.execute(wakes.update().where(*_unchanged(row)).values(due_at=retry_at, failures=row.failures + 1))


def rows_for(
    subject: str, wake: Wake, due_at: float, delivery: str | None = None, is_urgent: bool = True
) -> Iterator[dict[str, Any]]:
    """Makes one row for each flag that is set in `wake`, and one for each member of its sets."""
    shared = {"subject": subject, "due_at": due_at, "delivery": delivery, "heard_at": time.time()}
    for field in dataclasses.fields(wake):
        value = getattr(wake, field.name)
        if not value:
            continue
        for member in [True] if value is True else value:
            kind = field.name if is_urgent else _STATUSES
            yield shared | {"kind": kind, "value": json.dumps(member), "stamp": f"{random.getrandbits(64):x}"}


def put(db: sa.Connection, rows: Iterable[dict[str, Any]]) -> None:
    """Stores the rows. Two about the same thing become one, which is due at the earlier time."""
    merged: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in rows:
        key = row["subject"], row["kind"], row["value"]
        merged[key] = row | {"due_at": min(row["due_at"], merged.get(key, row)["due_at"])}
    if merged:
        # In one order, or two servers could deadlock.
        db.execute(_upsert(db.dialect.name), [merged[key] for key in sorted(merged)])


def heard_without_hurry(db: sa.Connection, subject: str, numbers: Collection[int], since: float) -> set[int]:
    """Gives those of these pull requests that have had an event since then that was left to wait."""
    values = db.scalars(sa.select(wakes.c.value).where(*_statuses_of(subject, numbers), wakes.c.heard_at >= since))
    return {json.loads(value) for value in values}


def _statuses_of(subject: str, numbers: Collection[int]) -> list[sa.ColumnElement[bool]]:
    return [wakes.c.subject == subject, wakes.c.kind == _STATUSES, wakes.c.value.in_(map(json.dumps, numbers))]


def start_sweeping(db: sa.Connection, subjects: Iterable[str]) -> None:
    """Gives each new subject its sweep row, due now. The others keep their turn."""
    if rows := [row for subject in sorted(subjects) for row in rows_for(subject, SWEEP, time.time())]:
        db.execute(insert(db.dialect.name, wakes).on_conflict_do_nothing(), rows)


@functools.cache
def _upsert(dialect: str) -> Any:
    add = insert(dialect, wakes)
    changes = {name: add.excluded[name] for name in ("stamp", "delivery", "heard_at")}
    for column in (wakes.c.due_at, wakes.c.again_at):
        changes[column.name] = sa.case((column < add.excluded.due_at, column), else_=add.excluded.due_at)
    # RETURNING makes SQLAlchemy send all the rows in one statement.
    return add.on_conflict_do_update(index_elements=_KEY, set_=changes).returning(wakes.c.kind)


@functools.cache
def _due_subjects_query() -> sa.Select[Any]:
    """Goes by the subjects' sweep rows, so that it costs the same at any backlog. It runs ten times a second."""
    now, event = sa.bindparam("now", type_=sa.Double), wakes.alias()
    rate_limited = sa.select(repos.c.subject).where(repos.c.limited_until > now)
    has_event = sa.exists().where(event.c.subject == wakes.c.subject, event.c.due_at <= now, event.c.kind != "sweep")
    return (
        sa.select(wakes.c.subject)
        .where(wakes.c.kind == "sweep", has_event | (wakes.c.due_at <= now), wakes.c.subject.not_in(rate_limited))
        .order_by(has_event.desc(), sa.func.random())
        .limit(500)
    )


def _go_together(first: sa.Row[Any], other: sa.Row[Any]) -> bool:
    if not first.failures and first.kind != _STATUSES:
        return not other.failures and other.kind != _STATUSES
    return other is first or bool(other.kind == first.kind != "threads")


def _is_worth_retrying(row: sa.Row[Any], now: float) -> bool:
    """Gives up only on what a sweep finds by itself, and on a command that is too old to obey."""
    if row.kind == "sweep" or row.failures < len(_RETRY_PAUSES):
        return True
    return bool(row.kind == "threads" and now - row.heard_at <= COMMAND_LIFETIME.total_seconds())


def _keep_for_newer_event(db: sa.Connection, row: sa.Row[Any]) -> bool:
    """Makes a row that got an event during the job due when that event is. Returns whether it got one."""
    *same_key, same_stamp = _unchanged(row)
    restamped = wakes.update().where(*same_key, ~same_stamp, wakes.c.again_at.is_not(None))
    return db.execute(restamped.values(due_at=wakes.c.again_at)).rowcount > 0


def _unchanged(row: sa.Row[Any]) -> list[sa.ColumnElement[bool]]:
    """Matches the row only while no event has come since it was read, because each event changes its stamp."""
    return [column == getattr(row, column.name) for column in (*_KEY, wakes.c.stamp)]
