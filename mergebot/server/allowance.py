"""Keeps an installation's status comments under GitHub's limits on creating content, on all servers together.

Those are 80 a minute and 500 an hour, and passing one stops landings too. Status comments get at most 55 and 350.
"""

import time

import sqlalchemy as sa

from mergebot.server.database import allowances, insert

AT_ONCE = 50  # comments that can be saved up
_EVERY = 12.0  # seconds in which it earns one


class Allowance:
    """Each comment moves a time forward. The further that is ahead of now, the less is left."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def wait_for(self, installation: int, comments: int) -> float:
        """Gives the seconds until that many may be written, of at most AT_ONCE."""
        with self._engine.connect() as db:
            full_at = db.scalar(sa.select(allowances.c.full_at).where(allowances.c.installation == installation))
        return max(0.0, float(full_at or 0) - (AT_ONCE - comments) * _EVERY - time.time())

    def spend(self, installation: int) -> None:
        now = time.time()
        later = sa.case((allowances.c.full_at > now, allowances.c.full_at), else_=now) + _EVERY
        with self._engine.begin() as db:
            add = insert(db.dialect.name, allowances).values(installation=installation, full_at=now + _EVERY)
            db.execute(add.on_conflict_do_update(index_elements=[allowances.c.installation], set_={"full_at": later}))
