"""What one run did. Later steps of the run read it, and so do the server's metrics and pages."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from mergebot.core.decision import Decision


class Report:
    def __init__(self) -> None:
        self._finished: set[int] = set()
        self._decisions: dict[int, Decision] = {}
        self._notes: dict[int, list[str]] = {}
        self._waits: list[timedelta] = []
        self._postponed: list[int] = []
        self._queue_marks: Mapping[int, str] = {}
        self._statuses_written = 0

    def decided(self, decision: Decision) -> None:
        self._decisions[decision.pull.number] = decision

    def landed(self, waited: timedelta) -> None:
        """Records that a pull request has landed, this long after its command."""
        self._waits.append(waited)

    def ended(self, number: int) -> None:
        """Records that a waiting request is over, so that its status comment is due though nothing else woke it."""
        self._decisions.pop(number, None)
        self._notes[number] = []

    def cleaned_up(self, numbers: Iterable[int]) -> None:
        """Records that these pull requests are on trunk, and that nothing is left to do for them."""
        self._finished.update(numbers)

    def reverted(self, numbers: Iterable[int]) -> None:
        self._finished.difference_update(numbers)

    def note(self, number: int, line: str) -> None:
        """Adds a line of Markdown to the pull request's status comment."""
        if line not in self._notes.setdefault(number, []):
            self._notes[number].append(line)

    def queue_settled(self, marks: Mapping[int, str]) -> None:
        """Records that the queue has done all it can for these requests, and what each is to keep as `Hold.queue`."""
        self._queue_marks = marks

    def wrote_status(self) -> None:
        self._statuses_written += 1

    def postpone(self, numbers: Iterable[int]) -> None:
        """Records that the labels and status comments of these pull requests are left for a later run."""
        self._postponed += numbers

    def is_finished(self, number: int) -> bool:
        return number in self._finished

    @property
    def decisions(self) -> Mapping[int, Decision]:
        """Gives the last decision on each pull request."""
        return self._decisions

    @property
    def notes(self) -> Mapping[int, Sequence[str]]:
        return self._notes

    @property
    def queue_marks(self) -> Mapping[int, str]:
        return self._queue_marks

    @property
    def postponed(self) -> Sequence[int]:
        return self._postponed

    @property
    def statuses_written(self) -> int:
        return self._statuses_written

    @property
    def waits(self) -> Sequence[timedelta]:
        return self._waits
