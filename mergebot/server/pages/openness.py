"""Which repositories a stranger may see. Webhooks get lost, so only a recent answer from GitHub opens one."""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic

from mergebot.errors import MergebotError, Unavailable
from mergebot.github import visibility
from mergebot.github.metered import Metered
from mergebot.server.pages.budget import Budget
from mergebot.server.services import Installed, Services

log = logging.getLogger(__name__)
TRUSTED = 10  # seconds from when GitHub was asked
PATIENCE = 5.0  # seconds that a visitor waits for its answer
_RENEW_AFTER = 9
_PAUSE = 5  # seconds before an installation whose question failed is asked again
_HOURLY = 900  # requests, for each installation and kind of page. Watching a hundred repositories takes 400 to 800
_AT_ONCE = 8


@dataclass(frozen=True)
class _Answer:
    is_open: bool = False
    asked_at: float = -math.inf


class Openness:
    """Safe to share between threads. Visitors share a question, and one question covers a hundred repositories."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._answers: dict[int, _Answer] = {}  # by repository id
        self._asking: dict[int, threading.Event] = {}
        self._paused: dict[int, float] = {}  # by installation: until when
        # The index has its own, since it asks about everything and must not starve the other pages.
        self._budgets: dict[tuple[int, bool], Budget] = defaultdict(lambda: Budget(_HOURLY))
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(_AT_ONCE)

    def is_open(self, installed: Installed) -> bool:
        answer = self._answer(installed)
        return answer.is_open and monotonic() - answer.asked_at <= TRUSTED

    def was_open(self, installed: Installed) -> bool:
        """Gives GitHub's last answer, however old."""
        return self._answer(installed).is_open

    def renew(self, wanted: Sequence[Installed], public: Sequence[Installed], for_index: bool) -> None:
        """Asks about those of `wanted` whose answer is old, and waits. Others of `public` fill the requests up."""
        with self._lock:
            due = [installed for installed in wanted if monotonic() - self._answer(installed).asked_at > _RENEW_AFTER]
            for installed in due:
                if installed.id not in self._asking:
                    self._start(installed, public, for_index)
            questions = {self._asking[installed.id] for installed in due if installed.id in self._asking}
        deadline = monotonic() + PATIENCE
        for question in questions:
            question.wait(max(0, deadline - monotonic()))

    def _answer(self, installed: Installed) -> _Answer:
        return self._answers.get(installed.id, _Answer())

    def _start(self, first: Installed, public: Sequence[Installed], for_index: bool) -> None:
        budget = self._budgets[first.installation, for_index]
        if budget.is_spent or monotonic() < self._paused.get(first.installation, -math.inf):
            return
        near = [other for other in public if other.installation == first.installation and other.id not in self._asking]
        near.sort(key=lambda other: (other.id != first.id, self._answer(other).asked_at))
        batch, done = near[: visibility.BATCH], threading.Event()
        self._asking |= {installed.id: done for installed in batch}
        threading.Thread(target=self._ask, args=(batch, budget, done), daemon=True).start()

    def _ask(self, batch: Sequence[Installed], budget: Budget, done: threading.Event) -> None:
        installation = batch[0].installation
        try:
            with self._turns, closing(Metered(self._services.client_for(installation), budget.charge)) as client:
                asked_at = monotonic()
                ids = visibility.open_to_anyone(client, {installed.id: installed.repo for installed in batch})
            self._answers.update({installed.id: _Answer(installed.id in ids, asked_at) for installed in batch})
        except Exception as error:
            log.warning("Could not check what is public: %s", error, exc_info=not isinstance(error, MergebotError))
            wait = error.retry_after if isinstance(error, Unavailable) else 0
            self._paused[installation] = monotonic() + max(_PAUSE, wait)
        finally:
            with self._lock:
                for installed in batch:
                    del self._asking[installed.id]
            done.set()
