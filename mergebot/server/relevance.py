"""What one event calls for, by what the last jobs saw. An event that can change no decision calls for nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mergebot.core.published import MERGE_GROUPS
from mergebot.core.wake import Wake
from mergebot.core.workflows.candidates import PREFIX as QUEUE_BRANCHES
from mergebot.server.deliveries import CheckEvent, Delivery, Progress
from mergebot.server.outlook import Outlook
from mergebot.server.pace import SHORTEST_WAIT, UNHURRIED_WAIT, Pace
from mergebot.server.running_checks import Standing


@dataclass(frozen=True)
class Call:
    wake: Wake
    due_at: float
    is_urgent: bool = True  # if not, it names threads whose status comments can wait, as no landing depends on it


class Relevance:
    """Use it from one thread."""

    def __init__(self) -> None:
        self._pace = Pace()

    def calls(self, now: float, delivery: Delivery, known: Outlook | None, pulls: Sequence[Standing]) -> Iterator[Call]:
        """`pulls` are those that are known to have the head that a check event is about."""
        wake, check = delivery.wake, delivery.check
        if known is None:
            yield Call(wake, self._pace.due(now, check) if check else now + SHORTEST_WAIT)
        elif check is None:
            # A push to a pull request has an event of its own.
            wake = replace(wake, branches=frozenset(filter(known.is_trunk, wake.branches)))
            yield Call(wake, now + SHORTEST_WAIT, not delivery.is_plain or bool(known.requests_on(wake.threads)))
        else:
            yield from self._of_pulls(now, check, pulls, known)
            if is_on_trunk(delivery, known):
                yield from self._of_trunk(now, check, wake, known)
            elif not pulls or any(branch.startswith((QUEUE_BRANCHES, MERGE_GROUPS)) for _, branch in wake.heads):
                yield Call(wake, self._pace.due(now, check))

    def _of_pulls(self, now: float, check: CheckEvent, pulls: Sequence[Standing], known: Outlook) -> Iterator[Call]:
        """While other checks run, only a failure is news: any for a request, which it may end, and else the first."""
        is_first = not self._pace.has_failed(check.head)
        for pull in pulls:
            wake, is_awaited = Wake(threads=frozenset([pull.number])), bool(known.requests_on([pull.number]))
            if not pull.was_running and known.publishes:  # its check may be a success that this takes back
                yield Call(wake, min(self._pace.due(now, check), now + UNHURRIED_WAIT))
            elif not pull.was_running:  # nothing shows whether this is the last
                yield Call(wake, self._pace.due(now, check), is_awaited)
            elif not pull.is_running:
                # A run ends a moment after its last job, and its own event then brings the time forward.
                is_final = is_awaited and _may_be_last(check)
                yield Call(wake, now + (SHORTEST_WAIT if is_final else UNHURRIED_WAIT), is_awaited)
            elif check.progress is Progress.FAILED and (is_first or is_awaited):
                yield Call(wake, self._pace.due(now, check), is_urgent=False)

    def _of_trunk(self, now: float, check: CheckEvent, wake: Wake, known: Outlook) -> Iterator[Call]:
        """A result on trunk matters to the stable branch, to trunk's health, and to requests that may await it."""
        wake = Wake(threads=known.may_await_trunk) | (wake if known.follows_trunk and _may_be_last(check) else Wake())
        if wake and check.progress is not Progress.STARTED:
            yield Call(wake, self._pace.due(now, check))


def _may_be_last(check: CheckEvent) -> bool:
    """The end of its suite follows a check, but nothing follows a commit status."""
    return check.progress is Progress.SUITE_OVER or not check.run


def is_on_trunk(delivery: Delivery, known: Outlook) -> bool:
    """Whether it is news of a check there."""
    check, heads = delivery.check, delivery.wake.heads
    return check is not None and not check.is_of_a_pull and all(known.is_trunk(branch) for _, branch in heads)
