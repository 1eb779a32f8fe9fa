"""Limits how often something is done for status comments, on all servers together."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from mergebot.server.database import allowances, insert


@dataclass(frozen=True)
class Rate:
    every: float  # seconds in which one is earned
    saved: int  # at most


# Of an installation: at most 55 a minute and 350 an hour. GitHub allows 80 and 500, and then stops landings too.
WRITES = Rate(every=12, saved=50)
# Of a repository. A job costs much the same for one pull request as for twenty, so a busy repository gathers them.
JOBS = Rate(every=120, saved=20)


class Allowance:
    """Each use moves a subject's time forward. The further that is ahead of now, the less is left."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def wait_for(self, subject: str, rate: Rate, uses: int = 1) -> float:
        """Gives the seconds until that many are allowed."""
        with self._engine.connect() as db:
            full_at = db.scalar(sa.select(allowances.c.full_at).where(allowances.c.subject == subject))
        return max(0.0, float(full_at or 0) - max(0, rate.saved - uses) * rate.every - time.time())

    def spend(self, subject: str, rate: Rate) -> None:
        now = time.time()
        later = sa.case((allowances.c.full_at > now, allowances.c.full_at), else_=now) + rate.every
        with self._engine.begin() as db:
            add = insert(db.dialect.name, allowances).values(subject=subject, full_at=now + rate.every)
            db.execute(add.on_conflict_do_update(index_elements=[allowances.c.subject], set_={"full_at": later}))
