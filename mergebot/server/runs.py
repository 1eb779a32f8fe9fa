"""A job's work on a repository: one run of the flows, with what the server knows and within what it allows."""

import contextlib
import copy
import itertools
import logging
import time
from collections.abc import Callable

from mergebot.core.wake import Wake
from mergebot.errors import Unavailable
from mergebot.flows.context import Writer
from mergebot.flows.dispatch.host import Host
from mergebot.flows.dispatch.pieces import Unfinished
from mergebot.flows.dispatch.recent import NEVER
from mergebot.flows.dispatch.run import catch_up, first_reads
from mergebot.github.app import App
from mergebot.github.client import Client
from mergebot.github.overview import NoCommits
from mergebot.server.allowance import JOBS, WRITES, Allowance
from mergebot.server.cache import Cache
from mergebot.server.directory import Directory, RepoEntry
from mergebot.server.inbox import SWEEP, Inbox, Taken, id_in, installation_subject
from mergebot.server.watch import Watch
from mergebot.server.watchdog import Watchdog

log = logging.getLogger(__name__)
_THOROUGH_EVERY = 1800  # seconds between sweeps that evaluate each waiting request, even if its checks are as they were
_BEFORE_GIVING_WAY = 2  # status comments; their pull requests have just been read, and would have to be read again
_WORTH_A_JOB = 10  # status comments that must be allowed before those that were put off are taken up
_LOW_QUOTA_PAUSE = 300  # seconds


class Runs:
    def __init__(
        self,
        app: App,
        inbox: Inbox,
        directory: Directory,
        cache: Cache,
        watch: Watch,
        allowance: Allowance,
        public_url: str | None,
    ) -> None:
        self._app, self._inbox, self._directory, self._cache = app, inbox, directory, cache
        self._watch, self._allowance, self._public_url = watch, allowance, public_url
        self._thorough_at: dict[str, float] = {}  # by subject
        self.callbacks: list[Callable[[Writer], None]] = []

    def run(self, subject: str, entry: RepoEntry, taken: Taken) -> None:
        if taken.can_wait:
            if wait := self._allowance.wait_for(subject, JOBS):
                return self._inbox.put_off_statuses(subject, taken.wake.threads, wait)
            self._allowance.spend(subject, JOBS)
        client = copy.copy(self._app.client_for(entry.installation))  # with the same connections and quota
        watchdog = Watchdog(client.token)
        client.token = watchdog.token

        def work() -> None:
            with self._cache.using(entry.repo), contextlib.suppress(NoCommits):
                self._catch_up(client, subject, entry, taken, watchdog)

        watchdog.run(work, lambda: taken.mixes_a_command or self._inbox.has_command_behind(taken))

    def _catch_up(self, client: Client, subject: str, entry: RepoEntry, taken: Taken, watchdog: Watchdog) -> None:
        began_at, known, wake = time.time(), self._watch.outlook(subject), taken.wake
        is_thorough = wake.sweep and (not known or began_at >= self._thorough_at.get(subject, 0))
        wake |= Wake(threads=known.requests_on(wake.threads) if known else frozenset(), all_waiting=is_thorough)
        ctx = self._open(client, subject, entry, wake)
        started, left = ctx.now(), None
        with contextlib.closing(ctx):
            try:
                swept_at = (entry.swept_at or NEVER) if wake.sweep else None
                catch_up(ctx, wake, swept_at, self._host(entry.installation, taken, knows_waiting=known is not None))
                left = frozenset[int]()
            except Unfinished as error:  # those threads are tried again by themselves, so a sweep counts as complete
                left = error.threads
                raise
            finally:
                if not watchdog.is_over:  # or newer jobs know better
                    self._note(ctx, subject, wake, began_at, left)
                    if wake.sweep and left is not None:
                        self._directory.note_sweep(subject, started)
                    self._put_off_statuses(ctx, subject, entry.installation)
                    self._tell_listeners(ctx)

    def _note(self, ctx: Writer, subject: str, wake: Wake, began_at: float, left: frozenset[int] | None) -> None:
        """`left`: the threads whose work failed. None if the whole run did."""
        if left is None:
            return self._watch.note(subject, ctx, began_at, settled=())
        saw_all = wake.sweep and wake.all_waiting
        self._watch.note(subject, ctx, began_at, settled=None if saw_all else wake.threads - left)
        self._inbox.drop_statuses(subject, ctx.report.decisions.keys(), began_at)
        if saw_all:
            self._thorough_at[subject] = began_at + _THOROUGH_EVERY

    def _open(self, client: Client, subject: str, entry: RepoEntry, wake: Wake) -> Writer:
        heads = self._watch.heads_of(subject, wake.threads)
        reads = [*first_reads(wake, wake.sweep), lambda ctx: ctx.suites(heads)]
        ctx = Writer(client, entry.repo, dashboard=self._public_url, first_reads=reads)
        if ctx.overview.id != id_in(subject):
            self._inbox.add(installation_subject(entry.installation), SWEEP)
            raise Unavailable(f"Another repository has taken the name {entry.repo}. Looking for this one's new name.")
        if ctx.overview.is_private:
            self._directory.note_private(subject)
        return ctx

    def _host(self, installation: int, taken: Taken, knows_waiting: bool) -> Host:
        asked, account = itertools.count(), installation_subject(installation)

        def may_go_on() -> bool:
            if next(asked) >= _BEFORE_GIVING_WAY and self._inbox.has_command_behind(taken):
                return False
            return not self._allowance.wait_for(account, WRITES)

        return Host(
            knows_waiting=knows_waiting,
            may_go_on=may_go_on,
            wrote_status=lambda: self._allowance.spend(account, WRITES),
        )

    def _put_off_statuses(self, ctx: Writer, subject: str, installation: int) -> None:
        if numbers := ctx.report.postponed:
            wait = self._allowance.wait_for(installation_subject(installation), WRITES, _WORTH_A_JOB)
            self._inbox.put_off_statuses(subject, numbers, max(wait, _LOW_QUOTA_PAUSE * ctx.client.quota_is_low))

    def _tell_listeners(self, ctx: Writer) -> None:
        for callback in self.callbacks:
            try:
                callback(ctx)
            except Exception:
                log.exception("A listener for finished jobs failed.")
