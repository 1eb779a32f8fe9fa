"""After each job, writes down what it saw waiting and running, so that `intake` can tell which events matter."""

import time
from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa

from mergebot.core.decision import Verdict
from mergebot.core.model import State
from mergebot.core.wake import Wake
from mergebot.flows.context import Writer
from mergebot.server import inbox, outlook, running_checks
from mergebot.server.database import repos
from mergebot.server.deliveries import status_key
from mergebot.server.outlook import Outlook, WaitingStack
from mergebot.server.running_checks import Seen

_LAG = 3  # seconds for which GitHub may still show a check as running after its event
_LOOK_AGAIN = 1  # seconds


class Watch:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def outlook(self, subject: str) -> Outlook | None:
        """None before the first complete sweep."""
        with self._engine.connect() as db:
            return outlook.read(db, [subject]).get(subject)

    def requests_in(self, ids: Collection[int]) -> dict[int, int]:
        with self._engine.connect() as db:
            known = outlook.read(db, [inbox.repo_subject(id_) for id_ in ids])
        return {inbox.id_in(subject): len(found.waiting) for subject, found in known.items()}

    def heads_of(self, subject: str, pulls: Collection[int]) -> list[str]:
        with self._engine.connect() as db:
            return running_checks.heads_of(db, subject, pulls)

    def note(self, subject: str, ctx: Writer, began_at: float, settled: Collection[int] | None) -> None:
        """`settled`: the threads that wait only if the job says so. None is for all of them, after a sweep.

        An event that came during the job was judged by the old facts, so this wakes whoever needed it by the new.
        """
        seen, since = _seen(ctx), began_at - _LAG
        waiting = {
            number: WaitingStack(pulls, any(seen[pull].checks for pull in pulls if pull in seen))
            for number, pulls in _waiting(ctx).items()
        }
        publishes = ctx.settings.checks.publish
        follows_trunk = publishes or bool(ctx.settings.stable_branch) or ctx.settings.trunk.on_break != "ignore"
        new = Outlook(ctx.overview.default_branch, tuple(ctx.settings.branches), follows_trunk, waiting, publishes)
        with self._engine.begin() as db:
            # Intake takes this lock too. SQLite takes its own only for a write.
            db.execute(repos.update().where(repos.c.subject == subject).values(heard_at=repos.c.heard_at))
            old = outlook.read(db, [subject]).get(subject)
            if old is None and settled is not None:
                return
            again = {pull for pull in sorted(seen) if running_checks.note(db, subject, pull, seen[pull], since)}
            newly_awaited = {pull for top in waiting if not (old and top in old.waiting) for pull in waiting[top].pulls}
            again |= inbox.heard_without_hurry(db, subject, newly_awaited, began_at)
            if outlook.had_trunk_news(db, subject, since):
                again |= new.may_await_trunk - (old.may_await_trunk if old else set())
            if old and settled is not None:
                kept = {number: stack for number, stack in old.waiting.items() if number not in settled}
                new = replace(new, waiting=kept | waiting)
            outlook.write(db, subject, new)
            inbox.put(db, inbox.rows_for(subject, Wake(threads=frozenset(again)), time.time() + _LOOK_AGAIN))


def _waiting(ctx: Writer) -> dict[int, frozenset[int]]:
    """A decision with no status comment to go with it was made for a request, which may only just have begun."""
    waiting = {}
    for number, decision in ctx.report.decisions.items():
        if (ctx.request_on(decision.pull) or number in ctx.report.postponed) and not ctx.report.is_finished(number):
            waiting[number] = frozenset(
                pull.number for pull in (decision.stack.pulls if decision.stack else [decision.pull])
            )
    return waiting


def _seen(ctx: Writer) -> dict[int, Seen]:
    seen = {}
    for decision in ctx.report.decisions.values():
        for pull in decision.stack.pulls if decision.stack else ():
            verdicts = [each for each in decision.jobs if each.pull == pull.number]
            # A lost job is started again as soon as its own run is over.
            retrying = {each.run.id for each in verdicts if each.retry and not each.run.is_over}
            checks = {
                each.job.id if each.job.node_id else status_key(each.job.short_name): each.run.id
                for each in verdicts
                if each.verdict is Verdict.PENDING and each.job.state is State.PENDING
                if each.run.id in retrying or not retrying
            }
            seen[pull.number] = Seen(pull.head, checks)
    return seen
