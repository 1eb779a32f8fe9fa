"""One job: takes a subject's due wake-ups, and runs the flows on them."""

import contextlib
import copy
import logging
import time
from collections.abc import Callable

from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.errors import ApiRefused, BadToken, MergebotError, Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.pieces import Unfinished
from mergebot.flows.dispatch.recent import NEVER
from mergebot.flows.dispatch.run import catch_up
from mergebot.github.app import App
from mergebot.github.client import Client
from mergebot.github.overview import NoCommits
from mergebot.server import logs
from mergebot.server.cache import Cache
from mergebot.server.config import Config
from mergebot.server.directory import Directory, RepoEntry
from mergebot.server.health import Health
from mergebot.server.inbox import APP, SWEEP, Inbox, Taken, id_in, installation_subject
from mergebot.server.metrics import Metrics
from mergebot.server.watch import Watch
from mergebot.server.watchdog import Watchdog

log = logging.getLogger(__name__)
_QUIET_PER_ROUND = 15  # of one installation; by default 180 sweeps an hour, about a fifth of its quota
_RAREST_SWEEP = COMMAND_LIFETIME.total_seconds() / 2


class Jobs:
    def __init__(
        self,
        config: Config,
        app: App,
        inbox: Inbox,
        directory: Directory,
        cache: Cache,
        metrics: Metrics,
        health: Health,
        watch: Watch,
    ) -> None:
        self._app, self._inbox, self._directory, self._cache, self._metrics = app, inbox, directory, cache, metrics
        self._health, self._watch = health, watch
        self._sweep_seconds, self._public_url = config.sweep_seconds, config.public_url
        self.callbacks: list[Callable[[Writer], None]] = [metrics.observe]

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
                return self._work_on_repository(subject, entry, taken)
            if taken.deliveries:  # its repositories or permissions changed
                self._app.forget_token(installation)
            self._directory.set_repositories(installation, self._app.repositories(installation), now)
        except (BadToken, ApiRefused) as error:
            if isinstance(error, BadToken) or error.status == 404:
                self._app.forget_token(installation)
            raise

    def _work_on_repository(self, subject: str, entry: RepoEntry, taken: Taken) -> None:
        client = copy.copy(self._app.client_for(entry.installation))  # with the same connections and quota
        watchdog = Watchdog(client.token)

        def work() -> None:
            with self._cache.using(entry.repo) as environment, contextlib.suppress(NoCommits):
                client.environment, client.token = environment, watchdog.token
                self._catch_up(client, subject, entry, taken.wake, watchdog)

        watchdog.run(work, lambda: taken.mixes_a_command or self._inbox.has_command_behind(taken))

    def _catch_up(self, client: Client, subject: str, entry: RepoEntry, wake: Wake, watchdog: Watchdog) -> None:
        began_at, known = time.time(), self._watch.outlook(subject)
        if known:
            wake |= Wake(threads=known.requests_on(wake.threads))
        ctx = Writer(client, entry.repo, dashboard=self._public_url)
        if ctx.overview.id != id_in(subject):
            self._inbox.add(installation_subject(entry.installation), SWEEP)
            raise Unavailable(f"Another repository has taken the name {entry.repo}. Looking for this one's new name.")
        if ctx.overview.is_private:
            self._directory.note_private(subject)
        started, left = ctx.now(), None
        try:
            if wake.sweep:
                catch_up(ctx, wake | Wake(all_waiting=True), entry.swept_at or NEVER)
            else:
                catch_up(ctx, wake)
            left = frozenset[int]()
        except Unfinished as error:  # those threads are tried again by themselves, so a sweep counts as complete
            left = error.threads
            raise
        finally:
            if not watchdog.is_over:  # or newer jobs know better
                is_swept = wake.sweep and left is not None
                settled = frozenset() if left is None else wake.threads - left
                self._watch.note(subject, ctx, began_at, None if is_swept else settled)
                if is_swept:
                    self._directory.note_sweep(subject, started)
                self._tell_listeners(ctx)

    def _tell_listeners(self, ctx: Writer) -> None:
        for callback in self.callbacks:
            try:
                callback(ctx)
            except Exception:
                log.exception("A listener for finished jobs failed.")

    def _next_sweep(self, entry: RepoEntry | None) -> float:
        """In a large installation, repositories with no event for a day take turns, or sweeps would eat the quota."""
        if entry is None or time.time() - entry.heard_at < COMMAND_LIFETIME.total_seconds():
            return self._sweep_seconds
        rounds = max(1, self._directory.size(entry.installation) / _QUIET_PER_ROUND)
        return min(self._sweep_seconds * rounds, _RAREST_SWEEP)
