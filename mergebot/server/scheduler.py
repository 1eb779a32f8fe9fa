"""Runs jobs through DBOS: one at a time for each subject, on any server, and again if that server dies.

DBOS decides where a job runs, and the inbox decides when. DBOS has its own means for "when", but they do not fit:

- Arguments. A job's only argument is its subject. DBOS turns away a second job for a subject, and would drop an event
  that came mid-job with it. In the inbox that event is still due when the first job has ended.
- Priorities. A queued job's priority cannot be raised, and at start-up every repository would have a sweep queued.
  A command would wait for that sweep's turn.
- Retries. A job that waits to retry keeps its subject, so a new command would wait with it, for up to 15 minutes.
- Delays. DBOS looks for delayed jobs once a second, and the last check must be acted on sooner than that.
- Schedules. They are cron lines, which cannot say "500 s after this repository's last sweep". They also run on any one
  server, while dispatching, taking over and pruning the cache must run on each.
"""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from dbos import DBOS, SetEnqueueOptions

from mergebot.server import chores, presence
from mergebot.server.health import OVERDUE
from mergebot.server.inbox import Inbox

log = logging.getLogger(__name__)
_QUEUE = "jobs"
_GRACE_SECONDS = 20  # for running jobs to finish at a stop
_STALLED = 120  # seconds in which a free worker takes up no job
_KEEP_ENDED_JOBS = timedelta(minutes=10)


class Scheduler:
    """A process can have only one, since DBOS is global."""

    def __init__(self, engine: sa.Engine, inbox: Inbox, run: Callable[[str], None], workers: int) -> None:
        self._inbox, self._workers = inbox, workers
        self._presence = presence.announce(engine)
        self.stopping = threading.Event()
        self._running: set[object] = set()  # kept here, because a stop must not wait for a database that is down
        self._kept_up_at = time.monotonic()  # when it last began or ended a job, or found that none was waiting
        DBOS(
            config={
                "name": "mergebot",
                "system_database_url": engine.url.render_as_string(hide_password=False),
                "application_version": "format-1",  # of the jobs' arguments; another would strand queued jobs
                "executor_id": self._presence.id,
                "sys_db_pool_size": 8,
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )

        # It has no steps: recovery must read GitHub again, not replay what was read before.
        @DBOS.workflow(name="job")
        def job(subject: str) -> None:
            self._running.add(ticket := object())
            self._kept_up_at = time.monotonic()
            try:
                if not self.stopping.is_set():
                    run(subject)
            finally:
                self._kept_up_at = time.monotonic()
                self._running.discard(ticket)

        self._job = job

    def start(self) -> None:
        DBOS.launch()
        DBOS.register_queue(
            _QUEUE,
            worker_concurrency=self._workers,
            partition_concurrency=1,
            polling_interval_sec=0.5,  # for what other servers queue; `_dispatch` wakes it sooner
            on_conflict="always_update",
        )
        chores.repeat("Dispatching jobs", 0.1, self._dispatch, until=self.stopping)
        chores.repeat("Taking over jobs", 1, self._take_over, until=self.stopping)
        chores.repeat("Deleting ended jobs", 60, _delete_ended_jobs, until=self.stopping)

    def stop(self) -> bool:
        """Returns whether every running job has finished. The others are taken over once this process has ended."""
        self.stopping.set()
        DBOS.destroy(workflow_completion_timeout_sec=_GRACE_SECONDS if self._running else 0)
        return not self._running

    def is_stalled(self) -> bool:
        """Whether its dispatching or its workers have died or are stuck."""
        limit = _STALLED if len(self._running) < self._workers else OVERDUE
        return time.monotonic() - self._kept_up_at > limit

    def _dispatch(self) -> None:
        """Queues a job for the first due subjects. Few wait in DBOS, so that a command has few to wait behind."""
        if not (due := self._inbox.due_subjects()):
            self._kept_up_at = time.monotonic()
            return
        jobs = DBOS.list_queued_workflows(queue_name=_QUEUE, load_input=False, load_output=False)
        busy = {job.queue_partition_key for job in jobs}
        if {job.queue_partition_key for job in jobs if job.status == "PENDING"} >= set(due):
            self._kept_up_at = time.monotonic()
        room = max(0, self._workers - sum(job.status == "ENQUEUED" for job in jobs))
        for subject in [subject for subject in due if subject not in busy][:room]:
            # If another server was first, DBOS keeps that job and queues none.
            with SetEnqueueOptions(
                queue_partition_key=subject, deduplication_id=subject, duplication_policy="return-existing"
            ):
                DBOS.enqueue_workflow(_QUEUE, self._job, subject)
        DBOS.wake_queue(_QUEUE)

    def _take_over(self) -> None:
        """Has DBOS queue again the jobs of servers that have died."""
        self._presence.renew()
        running = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        servers = {job.executor_id for job in running if job.executor_id}
        if dead := [server for server in servers if self._presence.is_dead(server)]:
            log.warning("Taking over %d jobs from a server that has stopped.", len(DBOS.recover_workflows(dead)))


def _delete_ended_jobs() -> None:
    """Keeps the database small. By itself, DBOS keeps every job for ever."""
    ended = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
    before = (datetime.now(UTC) - _KEEP_ENDED_JOBS).isoformat()
    while old := DBOS.list_workflows(status=ended, end_time=before, limit=500, load_input=False, load_output=False):
        DBOS.delete_workflows([job.workflow_id for job in old])
