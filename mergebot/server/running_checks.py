"""The checks that are known to be running on each pull request's head. They tell which event is the last of many."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.server.database import insert, running
from mergebot.server.deliveries import CheckEvent, Progress

Head = tuple[str, str]  # a subject, and a commit


@dataclass(frozen=True)
class Seen:
    """What a job saw of one pull request."""

    head: str
    checks: Mapping[str, int]  # those that it awaits, by `CheckEvent.key`, each with its run


@dataclass(frozen=True)
class Standing:
    """Whether any check of a pull request was known to be running before some events, and is after them."""

    number: int
    was_running: bool
    is_running: bool


def note_head(db: sa.Connection, subject: str, pull: int, head: str) -> None:
    """Notes whose head this is, with a row that stands for no check."""
    row = {"subject": subject, "head": head, "pull": pull, "key": "", "run": -1, "seen_at": time.time(), "ended_at": 0}
    db.execute(insert(db.dialect.name, running).on_conflict_do_nothing(), row)


def heads_of(db: sa.Connection, subject: str, pulls: Collection[int]) -> list[str]:
    """Gives the head that each was last known to have."""
    query = sa.select(running.c.pull, running.c.head).where(running.c.subject == subject, running.c.key == "")
    rows = db.execute(query.where(running.c.pull.in_(pulls)).order_by(running.c.seen_at))
    return list({row.pull: row.head for row in rows}.values())


def note(db: sa.Connection, subject: str, pull: int, seen: Seen, since: float) -> bool:
    """Replaces the pull request's running checks. Those that an event has ended since `since` stay ticked off.

    Returns whether that leaves none, so that no event is left to come.
    """
    of_pull = running.c.subject == subject, running.c.pull == pull
    just_ended = (running.c.head == seen.head) & (sa.func.coalesce(running.c.ended_at, 0) >= since)
    db.execute(running.delete().where(*of_pull, ~just_ended))
    ended = set(db.scalars(sa.select(running.c.key).where(*of_pull)))
    note_head(db, subject, pull, seen.head)
    now = time.time()
    shared = {"subject": subject, "head": seen.head, "pull": pull, "seen_at": now}
    if rows := [shared | {"key": key, "run": run} for key, run in seen.checks.items() if key not in ended]:
        db.execute(running.insert(), rows)
    return bool(seen.checks) and not rows


def tick_off(
    db: sa.Connection, events: Sequence[tuple[str, CheckEvent]], is_awaited: Callable[[str, int], bool]
) -> dict[Head, list[Standing]]:
    """Notes the checks that began and ended, each given with its subject.

    Returns the pull requests that are known to have each head.
    A new check is not added where a request waits: it may be one that the request need not wait for.
    """
    by_head: dict[Head, list[CheckEvent]] = {}
    for subject, check in events:
        by_head.setdefault((subject, check.head), []).append(check)
    before = _runs_checks(db, by_head)
    for subject, head, pull in sorted(before):
        adds_new = not is_awaited(subject, pull)
        _apply(db, {"subject": subject, "head": head, "pull": pull}, by_head[subject, head], adds_new)
    after = _runs_checks(db, {place[:2] for place in before})
    found: dict[Head, list[Standing]] = {}
    for place, was_running in before.items():
        found.setdefault(place[:2], []).append(Standing(place[2], was_running, after.get(place, False)))
    return found


def forget_old(engine: sa.Engine) -> None:
    with engine.begin() as db:
        db.execute(running.delete().where(running.c.seen_at < time.time() - COMMAND_LIFETIME.total_seconds()))


def _runs_checks(db: sa.Connection, heads: Collection[Head]) -> dict[tuple[str, str, int], bool]:
    """Says for each pull request that is known on these heads whether any of its checks is running."""
    if not heads:
        return {}
    place = running.c.subject, running.c.head, running.c.pull
    query = sa.select(*place, sa.func.count() > sa.func.count(running.c.ended_at)).group_by(*place)
    query = query.where(running.c.subject.in_({subject for subject, _ in heads}))
    rows = db.execute(query.where(running.c.head.in_({head for _, head in heads})))
    return {(subject, head, pull): bool(runs) for subject, head, pull, runs in rows if (subject, head) in heads}


def _apply(db: sa.Connection, place: Mapping[str, object], checks: Sequence[CheckEvent], adds_new: bool) -> None:
    """An unknown check that ends gets a row too, since a job may have just seen it running."""
    now, add = time.time(), insert(db.dialect.name, running)
    started: dict[str, dict[str, object]] = {}
    ended: dict[str, dict[str, object]] = {}
    for check in checks:
        if check.key:
            rows = started if check.progress is Progress.STARTED else ended
            rows[check.key] = {**place, "key": check.key, "run": check.run, "seen_at": now}
    if started and adds_new:
        db.execute(add.on_conflict_do_nothing(), list(started.values()))
    if ended:
        upsert = add.on_conflict_do_update(index_elements=list(running.primary_key), set_={"ended_at": now})
        db.execute(upsert.values(ended_at=now), list(ended.values()))
    # This makes up for the lost events of single checks.
    if runs := {check.run for check in checks if check.progress is Progress.SUITE_OVER}:
        here = [running.c[name] == value for name, value in place.items()]
        db.execute(running.update().where(*here, running.c.run.in_(runs)).values(ended_at=now))
