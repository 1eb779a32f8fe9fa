"""What a repository's last jobs saw that tells which events matter. Each sweep replaces it.

It is only a guide to where to look: if it is wrong, an event waits for the next sweep.
"""

import dataclasses
import fnmatch
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import TypeAdapter

from mergebot.server.database import insert, outlooks


@dataclass(frozen=True)
class WaitingStack:
    pulls: frozenset[int]
    runs_ci: bool  # if not, it waits for something else, such as a baseline, the queue or the end of a freeze


@dataclass(frozen=True)
class Outlook:
    default_branch: str
    other_trunks: tuple[str, ...]  # globs
    follows_trunk: bool  # it has a stable branch, looks for culprits, or publishes a check
    waiting: Mapping[int, WaitingStack] = dataclasses.field(default_factory=dict)  # by the commanded pull request
    publishes: bool = False

    def is_trunk(self, branch: str) -> bool:
        return branch == self.default_branch or any(fnmatch.fnmatchcase(branch, glob) for glob in self.other_trunks)

    def requests_on(self, pulls: Collection[int]) -> frozenset[int]:
        """Gives the waiting requests whose stacks hold any of these."""
        return frozenset(number for number, stack in self.waiting.items() if not stack.pulls.isdisjoint(pulls))

    @property
    def may_await_trunk(self) -> frozenset[int]:
        """Gives the requests that a result on trunk may let land. The others are read again when their own CI ends."""
        return frozenset(number for number, stack in self.waiting.items() if not stack.runs_ci)


_JSON = TypeAdapter(Outlook)


def read(db: sa.Connection, subjects: Iterable[str]) -> dict[str, Outlook]:
    rows = db.execute(sa.select(outlooks).where(outlooks.c.subject.in_(subjects)))
    return {row.subject: _JSON.validate_json(row.facts) for row in rows}


def write(db: sa.Connection, subject: str, outlook: Outlook) -> None:
    facts = {"facts": _JSON.dump_json(outlook).decode()}
    add = insert(db.dialect.name, outlooks).values(subject=subject, **facts)
    db.execute(add.on_conflict_do_update(index_elements=[outlooks.c.subject], set_=facts))


def note_trunk_news(db: sa.Connection, subjects: Collection[str], now: float) -> None:
    """Notes that trunk had a result, in case a job is just now finding that a request awaits it."""
    if subjects:
        db.execute(outlooks.update().where(outlooks.c.subject.in_(subjects)).values(trunk_news_at=now))


def had_trunk_news(db: sa.Connection, subject: str, since: float) -> bool:
    return bool(db.scalar(sa.select(outlooks.c.trunk_news_at >= since).where(outlooks.c.subject == subject)))
