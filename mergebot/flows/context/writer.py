"""Adds to a `Reader` the ways to write to GitHub."""

import itertools
from collections.abc import Callable, Hashable, Sequence

from mergebot.core.labels import OWN_COLOURS
from mergebot.core.model import Repo, Thread, is_bot
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.flows.context.reader import Reader
from mergebot.flows.context.report import Report
from mergebot.github import writes
from mergebot.github.client import Client
from mergebot.github.locks import ConversationLock
from mergebot.github.together import Read
from mergebot.github.writes import RepoLabels, Write
from mergebot.replies.body import body


class Writer(Reader):
    """Only a function that takes one of these can reply, label or push. `dashboard` is where the server's pages are."""

    def __init__(
        self,
        client: Client,
        repo: Repo,
        *,
        observer: bool = False,
        workflow: str = DEFAULT_WORKFLOW,
        dashboard: str | None = None,
        first_reads: Sequence[Callable[[Reader], object]] = (),
    ) -> None:
        self.dashboard = dashboard and dashboard.rstrip("/")
        self.report = Report()
        super().__init__(client, repo, observer=observer, workflow=workflow, first_reads=first_reads)

    def refresh(self, *reads: Read) -> None:
        super().refresh(*reads)
        self._done: set[Hashable] = set()

    @property
    def labels(self) -> RepoLabels:
        return self._labels

    def first_time(self, action: Hashable) -> bool:
        """Keeps one run from doing a thing twice on the strength of one read."""
        known = action in self._done
        self._done.add(action)
        return not known

    def send(self, *changes: Write) -> None:
        self.forget(*(change.number for change in changes))
        for lock, group in itertools.groupby(changes, self._lock_in_the_way):
            writes.send(self.api, list(group), lock)

    def _lock_in_the_way(self, change: Write) -> ConversationLock | None:
        lock = self._locks.get(change.number) if change.number and change.needs_unlock else None
        return lock if lock and lock.is_locked else None

    def restore_lock(self, number: int) -> None:
        """Locks a conversation that the bot unlocked, if GitHub cut that request off before its end."""
        lock = self._locks[number]
        if lock.lifted_by == self.me and is_bot(self.me):  # with a person's token, it may be their own doing
            self.send(writes.lock(lock))
            self.forget(number)
            self.thread(number)

    def post(self, thread: Thread, text: str, record: Record) -> None:
        self.send(writes.comment(thread, body(text, record)))

    def reply(self, issued: IssuedCommand, text: str) -> None:
        """Answers a command. Once this is posted the command never runs again, so do its work first."""
        self.post(
            self.thread(issued.number), text, Record(kind="reply", command=issued.key, words=issued.words, to=issued.by)
        )

    def own_label(self, name: str) -> list[str]:
        """The id of one of the bot's labels, which is created if need be."""
        colours = dict(zip(self.settings.labels.own, OWN_COLOURS, strict=True))
        return self.labels.ids([name], colours)
