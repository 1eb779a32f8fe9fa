"""Turns deliveries into wake-ups, and stores them in the inbox. An event that can change no decision makes none."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from mergebot.core.wake import Wake
from mergebot.server import inbox, outlook, running_checks
from mergebot.server.database import insert, repos
from mergebot.server.deliveries import CheckEvent, Delivery, EventRepo, Progress
from mergebot.server.inbox import APP, SWEEP, installation_subject, repo_subject
from mergebot.server.outlook import Outlook
from mergebot.server.pace import SHORTEST_WAIT, UNHURRIED_WAIT, Pace


class Intake:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._pace = engine, Pace()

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
            watched = _tick_off(db, about_repos, outlooks)
            with_trunk_news = set()
            for subject, delivery in about_repos:
                known, check = outlooks.get(subject), delivery.check
                if check is None:
                    due = [(_without_topic_branches(delivery.wake, known), now + SHORTEST_WAIT)]
                elif known and (pulls := watched.get((subject, check.head))):
                    due = list(self._of_a_known_head(now, check, pulls, known))
                elif known and _is_on_trunk(check, delivery.wake, known):
                    with_trunk_news.add(subject)
                    due = list(self._of_trunk(now, check, delivery.wake, known))
                else:
                    due = [(delivery.wake, self._pace.due(now, check))]
                rows += (row for wake, at in due for row in inbox.rows_for(subject, wake, at, delivery.id))
            outlook.note_trunk_news(db, with_trunk_news, now)
            inbox.put(db, rows)

    def _of_a_known_head(
        self, now: float, check: CheckEvent, still_running: Mapping[int, bool], known: Outlook
    ) -> Iterator[tuple[Wake, float]]:
        """While other checks run, only a failure is news: any for a request, which it may end, and else the first."""
        is_first = not self._pace.has_failed(check.head)
        for pull, others_run in still_running.items():
            wake, is_awaited = Wake(threads=frozenset([pull])), bool(known.requests_on([pull]))
            if not others_run:  # a status comment can wait for the run's own event, which follows its last job's
                yield wake, now + (SHORTEST_WAIT if is_awaited else UNHURRIED_WAIT)
            elif check.progress is Progress.FAILED and (is_first or is_awaited):
                yield wake, self._pace.due(now, check)

    def _of_trunk(self, now: float, check: CheckEvent, wake: Wake, known: Outlook) -> Iterator[tuple[Wake, float]]:
        """A result on trunk matters to the stable branch, and to requests that may await it as a baseline."""
        may_be_last = check.progress is Progress.SUITE_OVER or not check.run  # no suite's end follows a commit status
        wake = Wake(threads=known.may_await_trunk) | (wake if known.has_stable_branch and may_be_last else Wake())
        if wake and check.progress is not Progress.STARTED:
            yield wake, self._pace.due(now, check)


def _tick_off(
    db: sa.Connection, deliveries: Sequence[tuple[str, Delivery]], outlooks: Mapping[str, Outlook]
) -> dict[running_checks.Head, dict[int, bool]]:
    events = [(subject, delivery.check) for subject, delivery in deliveries if delivery.check and subject in outlooks]
    return running_checks.tick_off(db, events, lambda subject, pull: bool(outlooks[subject].requests_on([pull])))


def _without_topic_branches(wake: Wake, known: Outlook | None) -> Wake:
    """A push to a pull request has an event of its own."""
    return replace(wake, branches=frozenset(filter(known.is_trunk, wake.branches))) if known else wake


def _is_on_trunk(check: CheckEvent, wake: Wake, known: Outlook) -> bool:
    return not check.is_of_a_pull and all(known.is_trunk(branch) for _, branch in wake.heads)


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
