"""Rendered pages, bounded in number and in size."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from mergebot.flows.trunk.grid import Column

MOST_PAGES = 2000
MOST_BYTES = 64_000_000
_CELL_BYTES = 350


class Part(Enum):
    """A repository's pages, other than those of its pull requests."""

    HOME = auto()
    FLAKY = auto()
    SUMMARY = auto()  # its line in the index


class PageKey(NamedTuple):
    repo: int  # its id, since a name can pass to another repository
    part: Part | int = Part.HOME  # a number is a pull request's


@dataclass(frozen=True)
class Page:
    title: str
    html: bytes
    started: float  # on the monotonic clock: it shows everything that happened before this
    read_at: datetime  # by GitHub's clock
    is_private: bool
    found: bool = True
    cost: int = 0  # of the read, in the budget's units
    columns: Sequence[Column] = ()  # kept to make the next read cheaper

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self.html).hexdigest()[:16]

    @cached_property
    def size(self) -> int:
        return len(self.html) + _CELL_BYTES * sum(len(column.cells) for column in self.columns)


class PageCache:
    """Safe to share between threads. The page used least recently goes first."""

    def __init__(self) -> None:
        self._pages: OrderedDict[PageKey, Page] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: PageKey) -> Page | None:
        with self._lock:
            if key in self._pages:
                self._pages.move_to_end(key)
            return self._pages.get(key)

    def put(self, key: PageKey, page: Page) -> None:
        with self._lock:
            old = self._pages.get(key)
            if old and old.started > page.started:  # a slow read was overtaken
                return
            self._pages[key] = page
            self._pages.move_to_end(key)
            self._size += page.size - (old.size if old else 0)
            while len(self._pages) > MOST_PAGES or (self._size > MOST_BYTES and len(self._pages) > 1):
                self._size -= self._pages.popitem(last=False)[1].size

    def drop(self, repo: int) -> None:
        with self._lock:
            for key in [key for key in self._pages if key.repo == repo]:
                self._size -= self._pages.pop(key).size
