"""Turns deliveries into wake-ups, and stores them in the inbox."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from mergebot.server import inbox, outlook, running_checks
from mergebot.server.database import insert, repos
from mergebot.server.deliveries import Delivery, EventRepo
from mergebot.server.inbox import APP, SWEEP, installation_subject, repo_subject
from mergebot.server.outlook import Outlook
from mergebot.server.relevance import Relevance, is_on_trunk
from mergebot.server.running_checks import Head, Standing


class Intake:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._relevance = engine, Relevance()

    def store(self, deliveries: Sequence[Delivery]) -> None:
        """Stores all of them or none. Call it from one thread."""
        now = time.time()
        about_repos = [(repo_subject(delivery.repo.id), delivery) for delivery in deliveries if delivery.repo]
        rows: list[dict[str, Any]] = []
        with self._engine.begin() as db:
            for subject in _note_repositories(db, deliveries, now):
                rows += inbox.rows_for(subject, SWEEP, now)
            for delivery in deliveries:
                if delivery.changes_access:
                    rows += inbox.rows_for(APP, SWEEP, now, delivery.id)
                    rows += inbox.rows_for(installation_subject(delivery.installation), SWEEP, now, delivery.id)
            outlooks = outlook.read(db, {subject for subject, _ in about_repos})
            standings = _note_checks(db, [pair for pair in about_repos if pair[0] in outlooks], outlooks)
            with_trunk_news = set()
            for subject, delivery in about_repos:
                known = outlooks.get(subject)
                pulls = standings.get((subject, delivery.check.head), []) if delivery.check else []
                for call in self._relevance.calls(now, delivery, known, pulls):
                    rows += inbox.rows_for(subject, call.wake, call.due_at, delivery.id, call.is_urgent)
                if known and is_on_trunk(delivery, known):
                    with_trunk_news.add(subject)
            outlook.note_trunk_news(db, with_trunk_news, now)
            inbox.put(db, rows)


def _note_checks(
    db: sa.Connection, deliveries: Sequence[tuple[str, Delivery]], outlooks: Mapping[str, Outlook]
) -> dict[Head, list[Standing]]:
    for subject, delivery in deliveries:
        if delivery.new_head:
            running_checks.note_head(db, subject, min(delivery.wake.threads), delivery.new_head)
    events = [(subject, delivery.check) for subject, delivery in deliveries if delivery.check]
    return running_checks.tick_off(db, events, lambda subject, pull: bool(outlooks[subject].requests_on([pull])))


def _note_repositories(db: sa.Connection, deliveries: Sequence[Delivery], now: float) -> list[str]:
    """Locks and updates the repositories that were heard from. Returns what to sweep because some of them are new.

    An event may be old, so it can make a repository private but never public: only a listing does that.
    """
    heard: dict[str, tuple[EventRepo, int]] = {}
    private: set[str] = set()
    for delivery in deliveries:
        if delivery.repo:
            subject = repo_subject(delivery.repo.id)
            heard[subject] = delivery.repo, delivery.installation
            if delivery.repo.is_private:
                private.add(subject)
    lock_in_order = sa.select(repos.c.subject).order_by(repos.c.subject).with_for_update()
    known = set(db.scalars(lock_in_order.where(repos.c.subject.in_(heard))))
    to_sweep = []
    for subject in sorted(heard.keys() - known):
        repo, installation = heard[subject]
        row = {"subject": subject, "owner": repo.owner, "name": repo.name, "installation": installation}
        db.execute(insert(db.dialect.name, repos).on_conflict_do_nothing(), row | {"private_at": 0})
        to_sweep += [subject, installation_subject(installation)]
    db.execute(repos.update().where(repos.c.subject.in_(heard)), {"heard_at": now})
    if private:
        db.execute(repos.update().where(repos.c.subject.in_(private)), {"private_at": now})
    return to_sweep
