"""What the server knows, and a single run cannot."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Host:
    """The defaults suit the Action, which remembers nothing."""

    knows_waiting: bool = False  # a wake-up's threads include every waiting request that they concern
    may_go_on: Callable[[], bool] = lambda: True  # asked before each status comment, which a command goes ahead of
    wrote_status: Callable[[], None] = lambda: None
