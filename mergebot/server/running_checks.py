"""The checks that the last job saw running on each head. They tell `pace` which event is the last of many."""

import time
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.server.database import checks, insert, repos
from mergebot.server.deliveries import CheckEvent, Progress
from mergebot.server.pace import Awaited


def note(db: sa.Connection, subject: str, names_by_head: Mapping[str, set[str]]) -> None:
    """Replaces each head's running checks. One that ended during the job stays ticked off."""
    # Intake takes this lock too, before it ticks off.
    db.execute(sa.select(repos.c.subject).where(repos.c.subject == subject).with_for_update())
    for head, names in sorted(names_by_head.items()):
        db.execute(checks.delete().where(*_on_head(subject, head), checks.c.name.not_in(names)))
        if rows := [{"subject": subject, "head": head, "name": name, "seen_at": time.time()} for name in names]:
            db.execute(insert(db.dialect.name, checks).on_conflict_do_nothing(), rows)


def tick_off(db: sa.Connection, events: Sequence[tuple[str, CheckEvent]]) -> dict[tuple[str, str], Awaited]:
    """Marks the checks that ended, each given with its subject.

    Returns what is still awaited, by subject and head. A head that awaited nothing is left out.
    """
    if not events:
        return {}
    subjects, heads = {subject for subject, _ in events}, {check.head for _, check in events}
    running = sa.select(checks.c.subject, checks.c.head).distinct()
    running = running.where(checks.c.subject.in_(subjects), checks.c.head.in_(heads), ~checks.c.is_over)
    before = [(subject, head) for subject, head in db.execute(running)]
    if not before:
        return {}
    for subject, head in before:
        on_head = [check for its_subject, check in events if (its_subject, check.head) == (subject, head)]
        ended = [check.name for check in on_head if check.name and check.progress is not Progress.STARTED]
        db.execute(checks.update().where(*_on_head(subject, head), checks.c.name.in_(ended)).values(is_over=True))
    after = {(subject, head) for subject, head in db.execute(running)}
    return {key: Awaited.SOME if key in after else Awaited.JUST_ENDED for key in before}


def forget_old(engine: sa.Engine) -> None:
    with engine.begin() as db:
        db.execute(checks.delete().where(checks.c.seen_at < time.time() - COMMAND_LIFETIME.total_seconds()))


def _on_head(subject: str, head: str) -> list[sa.ColumnElement[bool]]:
    return [checks.c.subject == subject, checks.c.head == head]
