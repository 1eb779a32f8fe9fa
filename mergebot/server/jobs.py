"""One job: takes a subject's due wake-ups, has their work done, and says when to try again if that fails."""

import logging
import time

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.errors import ApiRefused, BadToken, MergebotError, Unavailable
from mergebot.flows.dispatch.pieces import Unfinished
from mergebot.github.app import App
from mergebot.server import logs
from mergebot.server.directory import Directory, RepoEntry
from mergebot.server.health import Health
from mergebot.server.inbox import APP, Inbox, Taken, id_in
from mergebot.server.metrics import Metrics
from mergebot.server.runs import Runs

log = logging.getLogger(__name__)
_QUIET_PER_ROUND = 15  # of one installation; by default 180 sweeps an hour, about a fifth of its quota
_RAREST_SWEEP = COMMAND_LIFETIME.total_seconds() / 2


class Jobs:
    def __init__(
        self,
        app: App,
        inbox: Inbox,
        directory: Directory,
        runs: Runs,
        metrics: Metrics,
        health: Health,
        sweep_seconds: int,
    ) -> None:
        self._app, self._inbox, self._directory, self._runs = app, inbox, directory, runs
        self._metrics, self._health, self._sweep_seconds = metrics, health, sweep_seconds

    def run(self, subject: str) -> None:
        """It may be killed anywhere: the wake-ups stay stored until all their work is done."""
        taken = self._inbox.take(subject)
        if not taken.rows:
            return
        entry = self._directory.entry(subject)
        if entry is None and subject.startswith("repo:"):
            return self._directory.drop_wakes(subject)
        about = {"repo": str(entry.repo)} if entry else {"subject": subject}
        with logs.about(**about, deliveries=taken.deliveries):
            started, outcome = time.monotonic(), "done"
            try:
                self._work(subject, entry, taken)
            except Exception as error:
                outcome = "failed"
                log.error("%s", error, exc_info=not isinstance(error, MergebotError))
                self._after_failure(entry, taken, error)
            else:
                self._inbox.finish(taken, self._next_sweep(entry))
            seconds = time.monotonic() - started
            self._metrics.job(outcome, seconds)
            log.info("job %s", outcome, extra={"fields": {"seconds": round(seconds, 3), "sweep": taken.is_sweep}})

    def _after_failure(self, entry: RepoEntry | None, taken: Taken, error: Exception) -> None:
        if isinstance(error, Unfinished):
            return self._inbox.finish_all_but(taken, error.threads, self._next_sweep(entry))
        if isinstance(error, BadToken):
            self._health.doubt_key()
        wait = error.retry_after if isinstance(error, Unavailable) else 0
        if entry and wait:
            self._directory.note_rate_limit(entry.installation, wait)
        self._inbox.postpone(taken, wait, self._next_sweep(entry))

    def _work(self, subject: str, entry: RepoEntry | None, taken: Taken) -> None:
        now = time.time()
        if subject == APP:
            return self._directory.set_installations(self._app.installations(), now)
        installation = entry.installation if entry else id_in(subject)
        try:
            if entry:
                return self._runs.run(subject, entry, taken)
            if taken.deliveries:  # its repositories or permissions changed
                self._app.forget_token(installation)
            self._directory.set_repositories(installation, self._app.repositories(installation), now)
        except (BadToken, ApiRefused) as error:
            if isinstance(error, BadToken) or error.status == 404:
                self._app.forget_token(installation)
            raise

    def _next_sweep(self, entry: RepoEntry | None) -> float:
        """In a large installation, repositories with no event for a day take turns, or sweeps would eat the quota."""
        if entry is None or time.time() - entry.heard_at < COMMAND_LIFETIME.total_seconds():
            return self._sweep_seconds
        rounds = max(1, self._directory.size(entry.installation) / _QUIET_PER_ROUND)
        return min(self._sweep_seconds * rounds, _RAREST_SWEEP)
