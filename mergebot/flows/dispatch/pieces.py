"""Runs each piece of work apart, so that one pull request's trouble does not hold up the others."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from mergebot.errors import MergebotError, Unavailable
from mergebot.flows.context import Reader

log = logging.getLogger(__name__)


class Unfinished(Unavailable):
    """All is done but the work on these pull requests and issues."""

    def __init__(self, message: str, threads: Iterable[int]) -> None:
        super().__init__(message)
        self.threads = frozenset(threads)


@dataclass
class Pieces:
    ctx: Reader
    left: dict[int | str, str] = field(default_factory=dict)  # why, by a thread's number or another piece's name

    def do(self, what: int | str, piece: Callable[[], object]) -> None:
        name = f"#{what}" if isinstance(what, int) else what
        try:
            try:
                piece()
            except Unavailable as error:
                if error.retry_after:
                    raise
                # A write may have happened though its reply was lost. Reading again shows what is left to do.
                log.warning("%s: %s Reading again.", name, error)
                self.ctx.refresh()
                piece()
        except Exception as error:
            if isinstance(error, Unavailable) and error.retry_after:
                raise  # a rate limit holds for every piece
            log.error("%s: %s", name, error, exc_info=not isinstance(error, MergebotError))
            self.left[what] = f"{name}: {error}"

    def raise_if_any_left(self) -> None:
        if self.left:
            message = f"Some work is left for the next run. {' '.join(list(dict.fromkeys(self.left.values()))[:5])}"
            numbers = [what for what in self.left if isinstance(what, int)]
            raise Unfinished(message, numbers) if len(numbers) == len(self.left) else Unavailable(message)
