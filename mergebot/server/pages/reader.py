"""Fills the cache: for nothing from the bot's own jobs, and within a budget from GitHub when someone looks."""

import logging
import math
import threading
from collections import defaultdict
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum, auto
from time import monotonic
from typing import NamedTuple

from mergebot.errors import MergebotError, Unavailable
from mergebot.flows.context import Reader, Writer
from mergebot.github.client import Client, RateLimited
from mergebot.github.metered import Metered
from mergebot.server.pages import flaky_view, pull_view, repo_view
from mergebot.server.pages.budget import Budget
from mergebot.server.pages.cache import Page, PageCache, PageKey, Part
from mergebot.server.pages.pull_view import JobViews
from mergebot.server.pages.render import Renderer
from mergebot.server.services import Installed, Services

log = logging.getLogger(__name__)
FRESH = 120  # seconds, unless a job has run on the repository since
PAUSE = 20  # seconds before a read that failed is tried again
_INDEX_PAUSE = 600  # or a few empty repositories would use up all that the index may spend
_AT_ONCE = 2
_USUAL_COST = 8  # of reading a page that a job filled for nothing
_MOST_WAITING = 16  # reads, for each installation and kind of page


class Delay(Enum):
    """Why a page is not up to date."""

    READING = auto()
    PACED = auto()
    BUDGET = auto()
    QUOTA = auto()
    FAILED = auto()
    UNCONFIRMED = auto()


class _Line(NamedTuple):
    """Reads that wait behind one another."""

    installation: int
    is_for_pulls: bool
    is_for_index: bool


@dataclass(frozen=True)
class _Read:
    line: _Line
    done: Future[None]


class PageLoader:
    """Pull request pages have half of the budget, so that walking through their numbers leaves the other half.

    The index uses only what the repositories' own pages have to spare.
    """

    def __init__(self, services: Services, renderer: Renderer, hourly: int) -> None:
        self.cache = PageCache()
        self._services, self._renderer, self._hourly = services, renderer, hourly
        self._budgets: dict[tuple[int, bool], Budget] = {}  # by installation, and whether it is for pull request pages
        self._reads: dict[PageKey, _Read] = {}
        self._failed: dict[PageKey, float] = {}
        self._changed: dict[int, float] = {}  # by repository: when its last job ended
        self._private: dict[int, float] = {}  # when GitHub last said so, which may be ahead of the server's list
        self._limited: dict[int, float] = {}  # by installation: until when GitHub asked us to wait
        self._job_views: dict[int, JobViews] = defaultdict(JobViews)  # by repository
        self._lock = threading.Lock()
        self._turns = {is_for_index: threading.Semaphore(_AT_ONCE) for is_for_index in (False, True)}
        services.on_job(self._take_from)

    def is_private(self, installed: Installed) -> bool:
        return installed.is_private or installed.id in self._private

    def is_fresh(self, key: PageKey, page: Page) -> bool:
        return page.started >= max(monotonic() - FRESH, self._changed.get(key.repo, page.started))

    def has_failed(self, key: PageKey) -> bool:
        pause = _INDEX_PAUSE if key.part is Part.SUMMARY else PAUSE
        return self._failed.get(key, -math.inf) > monotonic() - pause

    def refresh(self, installed: Installed, key: PageKey) -> Future[None] | Delay | None:
        """Starts a read if one is needed and allowed. None means that the cache is up to date."""
        if (page := self.cache.get(key)) and self.is_fresh(key, page):
            return None
        client = self._services.client_for(installed.installation)
        line = _Line(installed.installation, isinstance(key.part, int), key.part is Part.SUMMARY)
        with self._lock:
            if key in self._reads:
                return self._reads[key].done
            if self.has_failed(key):
                return Delay.FAILED
            if client.quota_is_low or self._is_limited(installed.installation):
                return Delay.QUOTA
            budget = self._budgets.setdefault((line.installation, line.is_for_pulls), Budget(self._hourly / 2))
            if not _can_pay(budget, key) or sum(read.line == line for read in self._reads.values()) >= _MOST_WAITING:
                return Delay.BUDGET
            if page and monotonic() - page.started < budget.rest_after(page.cost or _USUAL_COST):
                return Delay.PACED
            self._reads[key] = _Read(line, Future())
            self._reads[key].done.set_running_or_notify_cancel()  # one visitor's leaving must not cancel it
            # Not a pool, whose threads would hold up the server's exit.
            threading.Thread(target=self._read, args=(installed, key, client, budget), daemon=True).start()
            return self._reads[key].done

    def _is_limited(self, installation: int) -> bool:
        return monotonic() < self._limited.get(installation, -math.inf)

    def _read(self, installed: Installed, key: PageKey, lender: Client, budget: Budget) -> None:
        repo, turns, costs = installed.repo, self._turns[key.part is Part.SUMMARY], list[int]()

        def charge(cost: int) -> None:
            costs.append(cost)
            budget.charge(cost)

        turns.acquire()
        try:
            if _can_pay(budget, key) and not self._is_limited(installed.installation):  # those ahead may have spent it
                started = monotonic()
                with closing(Metered(lender, charge)) as client:
                    ctx = self._open(client, installed)
                    self._note_privacy(ctx, key, started)
                    with closing(ctx):
                        page = self._page(ctx, key, started)
                    self.cache.put(key, replace(page, cost=sum(costs)))
        except Exception as error:
            if isinstance(error, RateLimited):  # GitHub bans an App that keeps trying
                self._limited[installed.installation] = monotonic() + error.retry_after
            log.warning("Could not read a page of %s: %s", repo, error, exc_info=not isinstance(error, MergebotError))
            with self._lock:
                self._failed = {each: at for each, at in self._failed.items() if self.has_failed(each)}
                self._failed[key] = monotonic()
        finally:
            turns.release()
            with self._lock:
                read = self._reads.pop(key)
            read.done.set_result(None)

    def _open(self, client: Client, installed: Installed) -> Reader:
        try:
            ctx = Reader(client, installed.repo)
            if ctx.overview.id != installed.id:
                raise MergebotError("Another repository has taken its name.")
            return ctx
        except MergebotError as error:
            if not isinstance(error, Unavailable):  # the App has lost it, and so cannot tell whether it is still public
                self.cache.drop(installed.id)
            raise

    def _page(self, ctx: Reader, key: PageKey, started: float) -> Page:
        match key.part:
            case Part.HOME:
                old = self.cache.get(key)
                view = repo_view.read(ctx, old.columns if old else ())
                self.cache.put(PageKey(key.repo, Part.SUMMARY), self._renderer.summary(ctx, view.summary, started))
                return self._renderer.repository(ctx, view, started)
            case Part.SUMMARY:
                return self._renderer.summary(ctx, repo_view.read_summary(ctx), started)
            case Part.FLAKY:
                return self._renderer.flaky(ctx, flaky_view.read(ctx), started)
            case number:
                if found := pull_view.read(ctx, number):
                    return self._renderer.pull(ctx, found, started)
                return Page("", b"", started, ctx.now(), ctx.overview.is_private, found=False)

    def _take_from(self, ctx: Writer) -> None:
        key = PageKey(ctx.overview.id)
        self._note_privacy(ctx, key, self._changed.get(key.repo, -math.inf))  # a repository's jobs take turns
        ended = self._changed[key.repo] = monotonic()
        for view in self._job_views[key.repo].of(ctx):
            self.cache.put(PageKey(key.repo, view.decision.pull.number), self._renderer.pull(ctx, view, ended))

    def _note_privacy(self, ctx: Reader, key: PageKey, since: float) -> None:
        """`ctx` was read after `since`. One that may be older than the news that it is private cannot undo that."""
        with self._lock:
            if ctx.overview.is_private:
                if key.repo not in self._private:
                    self.cache.drop(key.repo)
                self._private[key.repo] = monotonic()
            elif self._private.get(key.repo, math.inf) <= since:
                self.cache.drop(key.repo)
                del self._private[key.repo]


def _can_pay(budget: Budget, key: PageKey) -> bool:
    return not budget.is_spent and (key.part is not Part.SUMMARY or budget.has_plenty)
