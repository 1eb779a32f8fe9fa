"""Stores deliveries in batches: those that come while one transaction commits share the next, and its one fsync."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from mergebot.server import database
from mergebot.server.deliveries import Delivery
from mergebot.server.intake import Intake

log = logging.getLogger(__name__)
_LARGEST_BATCH = 500
_DEADLOCK = "40P01"  # PostgreSQL broke a deadlock by ending this transaction


class Batcher:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._thread = ThreadPoolExecutor(1, "intake")
        self._waiting: list[tuple[Delivery, asyncio.Future[bool]]] = []
        self._task: asyncio.Task[None] | None = None

    async def store(self, delivery: Delivery) -> bool:
        """Waits for the delivery's batch. Returns whether it was committed."""
        stored: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, stored))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await stored

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:_LARGEST_BATCH], self._waiting[_LARGEST_BATCH:]
            deliveries = [delivery for delivery, _ in batch]
            committed = await asyncio.wrap_future(self._thread.submit(self._write, deliveries))
            for (_, stored), is_committed in zip(batch, committed, strict=True):
                if not stored.cancelled():
                    stored.set_result(is_committed)

    def _write(self, deliveries: list[Delivery], may_retry: bool = True) -> list[bool]:
        try:
            self._intake.store(deliveries)
        except Exception as error:
            is_outage = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)
            if may_retry and getattr(getattr(error, "orig", None), "sqlstate", "") == _DEADLOCK:
                return self._write(deliveries, may_retry=False)
            if len(deliveries) > 1 and not is_outage:  # one of them may be the cause
                return [self._write([delivery])[0] for delivery in deliveries]
            log.error("Cannot store deliveries: %s", database.error_text(error))
            return [False] * len(deliveries)
        return [True] * len(deliveries)
