"""Stored wake-ups. Events about one thing share a row, so a burst takes no room and makes few jobs.

A subject is what a job works on: a repository, an installation (to list its repositories) or the App (to list its
installations). Each has one lasting row for its next sweep.
"""

import dataclasses
import functools
import json
import random
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.server.database import checks, insert, repos, wakes
from mergebot.server.deliveries import Delivery, Progress
from mergebot.server.pace import Awaited, Pace

APP = "app"
SWEEP = Wake(sweep=True)
SOON = 30  # seconds within which work counts as pending
RETRIES = (1, 4, 16, 64, 256, 900)  # seconds; the last is repeated
_AT_ONCE = 100  # rows for one job
_KEY = (wakes.c.subject, wakes.c.kind, wakes.c.value)


def _due_subjects() -> sa.Select[Any]:
    """Asked ten times a second, so it goes by the subjects' sweep rows and costs the same at any backlog."""
    now, other = sa.bindparam("now", type_=sa.Double), wakes.alias()
    limited = sa.select(repos.c.subject).where(repos.c.limited_until > now)
    had_event = sa.exists().where(other.c.subject == wakes.c.subject, other.c.due_at <= now, other.c.kind != "sweep")
    return (
        sa.select(wakes.c.subject)
        .where(wakes.c.kind == "sweep", had_event | (wakes.c.due_at <= now), wakes.c.subject.not_in(limited))
        .order_by(had_event.desc(), sa.func.random())  # people wait on events, and nobody on a sweep
        .limit(500)
    )


_DUE_SUBJECTS = _due_subjects()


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
        fields: dict[str, Any] = {}
        for row in self.rows:
            value = json.loads(row.value)
            member = tuple(value) if isinstance(value, list) else value
            fields[row.kind] = value is True or fields.get(row.kind, frozenset()) | {member}
        return Wake(**fields)

    @property
    def deliveries(self) -> list[str]:
        return sorted({row.delivery for row in self.rows if row.delivery})


def _rows(subject: str, wake: Wake, due_at: float, delivery: str | None = None) -> Iterator[dict[str, Any]]:
    shared = {"subject": subject, "due_at": due_at, "delivery": delivery, "heard_at": time.time()}
    for field in dataclasses.fields(wake):
        held = getattr(wake, field.name)
        for member in [True] if held is True else held or ():
            yield shared | {"kind": field.name, "value": json.dumps(member), "stamp": f"{random.getrandbits(64):x}"}


def _put(db: sa.Connection, rows: Iterable[dict[str, Any]]) -> None:
    merged: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in rows:
        key = row["subject"], row["kind"], row["value"]
        merged[key] = row | {"due_at": min(row["due_at"], merged.get(key, row)["due_at"])}
    if merged:
        # In one order, or two servers could deadlock.
        db.execute(_upsert(db.dialect.name), [merged[key] for key in sorted(merged)])


@functools.cache
def _upsert(dialect: str) -> Any:
    add = insert(dialect, wakes)
    news = {name: add.excluded[name] for name in ("stamp", "delivery", "heard_at")}
    for column in (wakes.c.due_at, wakes.c.again_at):
        news[column.name] = sa.case((column < add.excluded.due_at, column), else_=add.excluded.due_at)
    # RETURNING makes SQLAlchemy send all the rows in one statement.
    return add.on_conflict_do_update(index_elements=_KEY, set_=news).returning(wakes.c.kind)


def enrol(db: sa.Connection, subjects: Iterable[str]) -> None:
    """Those that are new are swept now."""
    if rows := [row for subject in sorted(subjects) for row in _rows(subject, SWEEP, time.time())]:
        db.execute(insert(db.dialect.name, wakes).on_conflict_do_nothing(), rows)


class Inbox:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._pace = engine, Pace()

    def store(self, deliveries: Sequence[Delivery]) -> None:
        """All or none of them. Call it from one thread."""
        now = time.time()
        with self._engine.begin() as db:
            rows = list(self._meet_repositories(db, deliveries, now))
            awaited = self._count_down(db, deliveries)
            for each in deliveries:
                if each.changes_access:
                    rows += _rows(APP, SWEEP, now, each.id)
                    rows += _rows(installation_subject(each.installation), SWEEP, now, each.id)
                if each.source:
                    subject = repo_subject(each.source.id)
                    left = awaited.get((subject, each.check.head if each.check else ""), Awaited.NONE)
                    rows += _rows(subject, each.wake, self._pace.due(now, each.check, left), each.id)
            _put(db, rows)

    def _meet_repositories(
        self, db: sa.Connection, deliveries: Sequence[Delivery], now: float
    ) -> Iterator[dict[str, Any]]:
        """An event may be old, so it can make a repository private but never public: only a listing does that."""
        sources = {repo_subject(each.source.id): (each, each.source) for each in deliveries if each.source}
        private = {repo_subject(each.source.id) for each in deliveries if each.source and each.source.is_private}
        in_order = sa.select(repos.c.subject).order_by(repos.c.subject).with_for_update()
        known = set(db.scalars(in_order.where(repos.c.subject.in_(sources))))
        for subject in sorted(sources.keys() - known):
            each, source = sources[subject]
            row = {"subject": subject, "owner": source.owner, "name": source.name, "installation": each.installation}
            db.execute(insert(db.dialect.name, repos).on_conflict_do_nothing(), row | {"private_at": 0})
            yield from _rows(subject, SWEEP, now)
            yield from _rows(installation_subject(each.installation), SWEEP, now)
        db.execute(repos.update().where(repos.c.subject.in_(sources)), {"heard_at": now})
        if private:
            db.execute(repos.update().where(repos.c.subject.in_(private)), {"private_at": now})

    def _count_down(self, db: sa.Connection, deliveries: Sequence[Delivery]) -> dict[tuple[str, str], Awaited]:
        """Ticks off the checks that ended. By subject and head."""
        heard = [(repo_subject(each.source.id), each.check) for each in deliveries if each.source and each.check]
        if not heard:
            return {}
        subjects, heads = {subject for subject, _ in heard}, {check.head for _, check in heard}
        running = sa.select(checks.c.subject, checks.c.head).distinct()
        running = running.where(checks.c.subject.in_(subjects), checks.c.head.in_(heads), ~checks.c.is_over)
        before = [(subject, head) for subject, head in db.execute(running)]
        for subject, head in before:
            here = [check for each, check in heard if (each, check.head) == (subject, head)]
            ended = [check.name for check in here if check.name and check.progress is not Progress.STARTED]
            which = checks.c.subject == subject, checks.c.head == head, checks.c.name.in_(ended)
            db.execute(checks.update().where(*which).values(is_over=True))
        after = {(subject, head) for subject, head in db.execute(running)} if before else set()
        return {each: Awaited.SOME if each in after else Awaited.JUST_ENDED for each in before}

    def await_checks(self, subject: str, running: Mapping[str, set[str]]) -> None:
        """Notes, by head, the checks that a job saw running. One that ended during the job stays ticked off."""
        with self._engine.begin() as db:
            db.execute(sa.select(repos.c.subject).where(repos.c.subject == subject).with_for_update())  # as `store`
            for head, names in sorted(running.items()):
                which = checks.c.subject == subject, checks.c.head == head
                db.execute(checks.delete().where(*which, checks.c.name.not_in(names)))
                rows = [{"subject": subject, "head": head, "name": name, "seen_at": time.time()} for name in names]
                if rows:
                    db.execute(insert(db.dialect.name, checks).on_conflict_do_nothing(), rows)

    def add(self, subject: str, wake: Wake) -> None:
        with self._engine.begin() as db:
            _put(db, _rows(subject, wake, time.time() + RETRIES[0]))

    def sweep_everything(self) -> None:
        with self._engine.begin() as db:
            known = db.scalars(sa.select(wakes.c.subject).where(wakes.c.kind == "sweep")).all()
            _put(db, (row for subject in [APP, *known] for row in _rows(subject, SWEEP, time.time())))

    def due_subjects(self) -> list[str]:
        with self._engine.connect() as db:
            return list(db.scalars(_DUE_SUBJECTS, {"now": time.time()}))

    def take(self, subject: str) -> Taken:
        due = sa.select(wakes).where(wakes.c.subject == subject, wakes.c.due_at <= time.time())
        commands_first = sa.case((wakes.c.kind == "threads", 0), else_=1)
        with self._engine.begin() as db:
            rows = db.execute(due.order_by(commands_first, wakes.c.due_at).limit(_AT_ONCE)).all()
            for row in sorted(row for row in rows if row.again_at is not None):
                db.execute(wakes.update().where(*_unchanged(row)).values(again_at=None))
        return Taken(rows)

    def finish(self, taken: Taken, next_sweep: float) -> None:
        with self._engine.begin() as db:
            for row in _without_news(db, taken):
                if row.kind == "sweep":
                    again = {"due_at": time.time() + next_sweep, "failures": 0, "delivery": None}
                    db.execute(wakes.update().where(*_unchanged(row)).values(again))
                else:
                    db.execute(wakes.delete().where(*_unchanged(row)))
            # A repository that was quiet until now may have a far turn.
            sweep, latest = (
                (wakes.c.subject == taken.rows[0].subject, wakes.c.kind == "sweep"),
                time.time() + next_sweep,
            )
            db.execute(wakes.update().where(*sweep, wakes.c.due_at > latest).values(due_at=latest))

    def postpone(self, taken: Taken, at_least: float, next_sweep: float) -> None:
        """After a failure. Gives up only what a sweep finds by itself, or a command that has lapsed."""
        now = time.time()
        with self._engine.begin() as db:
            for row in _without_news(db, taken):
                lapsed = now - row.heard_at > COMMAND_LIFETIME.total_seconds()
                if row.kind != "sweep" and row.failures >= len(RETRIES) and (lapsed or row.kind != "threads"):
                    db.execute(wakes.delete().where(*_unchanged(row)))
                    continue
                pause: float = RETRIES[min(row.failures, len(RETRIES) - 1)]
                pause = min(pause, next_sweep) if row.kind == "sweep" else pause
                later = {"due_at": now + max(pause, at_least), "failures": row.failures + 1}
                db.execute(wakes.update().where(*_unchanged(row)).values(later))

    def pending(self) -> int:
        limited = sa.select(repos.c.subject).where(repos.c.limited_until > time.time() + SOON)
        return self._count(wakes.c.due_at <= time.time() + SOON, wakes.c.subject.not_in(limited))

    def failing(self) -> int:
        return self._count(wakes.c.failures > 0)

    def overdue_seconds(self) -> float:
        with self._engine.connect() as db:
            oldest = db.scalar(sa.select(sa.func.min(wakes.c.due_at)))
        return max(0.0, time.time() - float(oldest or "inf"))

    def _count(self, *conditions: sa.ColumnElement[bool]) -> int:
        with self._engine.connect() as db:
            return db.scalar(sa.select(sa.func.count()).select_from(wakes).where(*conditions)) or 0

    def forget_old_checks(self) -> None:
        with self._engine.begin() as db:
            db.execute(checks.delete().where(checks.c.seen_at < time.time() - COMMAND_LIFETIME.total_seconds()))


def _without_news(db: sa.Connection, taken: Taken) -> Iterator[sa.Row[Any]]:
    """A row that got an event during the job stays for the next, and is due when that event is."""
    for row in sorted(taken.rows):
        *same_row, same_stamp = _unchanged(row)
        again = wakes.update().where(*same_row, ~same_stamp, wakes.c.again_at.is_not(None))
        if not db.execute(again.values(due_at=wakes.c.again_at)).rowcount:
            yield row


def _unchanged(row: sa.Row[Any]) -> list[sa.ColumnElement[bool]]:
    return [column == getattr(row, column.name) for column in (*_KEY, wakes.c.stamp)]
