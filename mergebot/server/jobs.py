"""One job: takes a subject's due wake-ups, and runs the flows on them."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable

from mergebot.core.decision import Decision, Verdict
from mergebot.core.model import State
from mergebot.core.request import COMMAND_LIFETIME
from mergebot.core.wake import Wake
from mergebot.errors import ApiRefused, BadToken, MergebotError, Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.recent import NEVER
from mergebot.flows.dispatch.run import Unfinished, catch_up
from mergebot.github.app import App
from mergebot.github.overview import NoCommits
from mergebot.server import logs
from mergebot.server.cache import Cache
from mergebot.server.config import Config
from mergebot.server.deliveries import check_key
from mergebot.server.directory import Directory, RepoEntry
from mergebot.server.inbox import APP, SWEEP, Inbox, Taken, id_in, installation_subject
from mergebot.server.metrics import Metrics

log = logging.getLogger(__name__)
_QUIET_PER_ROUND = 15  # of one installation; by default 180 sweeps an hour, about a fifth of its quota
_RAREST_SWEEP = COMMAND_LIFETIME.total_seconds() / 2


class Jobs:
    def __init__(
        self, config: Config, app: App, inbox: Inbox, directory: Directory, cache: Cache, metrics: Metrics
    ) -> None:
        self._app, self._inbox, self._directory, self._cache, self._metrics = app, inbox, directory, cache, metrics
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
                wait = error.retry_after if isinstance(error, Unavailable) else 0
                if entry and wait:
                    self._directory.note_rate_limit(entry.installation, wait)
                self._inbox.postpone(taken, wait, self._next_sweep(entry))
            else:
                self._inbox.finish(taken, self._next_sweep(entry))
            seconds = time.monotonic() - started
            self._metrics.job(outcome, seconds)
            log.info("job %s", outcome, extra={"fields": {"seconds": round(seconds, 3), "sweep": taken.wake.sweep}})

    def _work(self, subject: str, entry: RepoEntry | None, taken: Taken) -> None:
        now = time.time()
        if subject == APP:
            return self._directory.set_installations(self._app.installations(), now)
        installation = entry.installation if entry else id_in(subject)
        try:
            if entry:
                with self._cache.using(entry.repo), contextlib.suppress(NoCommits):
                    self._catch_up(subject, entry, taken.wake)
                return
            if taken.deliveries:  # its repositories or permissions changed
                self._app.forget_token(installation)
            self._directory.set_repositories(installation, self._app.repositories(installation), now)
        except (BadToken, ApiRefused) as error:
            if isinstance(error, BadToken) or error.status == 404:
                self._app.forget_token(installation)
            raise

    def _catch_up(self, subject: str, entry: RepoEntry, wake: Wake) -> None:
        client = self._app.client_for(entry.installation)
        ctx = Writer(client, entry.repo, dashboard=self._public_url)
        if ctx.overview.id != id_in(subject):
            self._inbox.add(installation_subject(entry.installation), SWEEP)
            raise Unavailable(f"Another repository has taken the name {entry.repo}. Looking for this one's new name.")
        if ctx.overview.is_private:
            self._directory.note_private(subject)
        started = ctx.now()
        try:
            if wake.sweep:
                try:
                    catch_up(ctx, wake | Wake(all_waiting=True), entry.swept_at or NEVER)
                except Unfinished as left:  # they back off by themselves, so that the next sweep need not look as far
                    self._inbox.add(subject, Wake(threads=left.threads))
                self._directory.note_sweep(subject, started)
            else:
                catch_up(ctx, wake)
        finally:
            if ctx.report.decisions:
                self._inbox.await_checks(subject, _running_checks(ctx.report.decisions.values()))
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


def _running_checks(decisions: Iterable[Decision]) -> dict[str, set[str]]:
    running: dict[str, set[str]] = {}
    for decision in decisions:
        for pull in decision.stack.pulls if decision.stack else ():
            jobs = [each.job for each in decision.jobs if each.pull == pull.number and each.verdict is Verdict.PENDING]
            running[pull.head] = {check_key(job.short_name) for job in jobs if job.state is State.PENDING}
    return running
