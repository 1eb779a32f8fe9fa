"""Picks the waiting requests and status comments that need an evaluation, by what changed since their last one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from mergebot.core import progress, record
from mergebot.core.commands.edits import changed_at
from mergebot.core.model import Suite
from mergebot.core.progress import Progress
from mergebot.core.record import Seen
from mergebot.flows.context import Reader
from mergebot.flows.dispatch import awaited_people
from mergebot.flows.dispatch.recent import Recent, StatusComment
from mergebot.flows.evidence import kept
from mergebot.flows.merge import status
from mergebot.flows.queue import rest
from mergebot.github import activity
from mergebot.github.activity import Glance, UpdatedPull

_OWN_UPDATE = timedelta(seconds=2)  # writing the status comment updates its pull request too
_LONG_RUN = timedelta(minutes=5)  # from reading a pull request to writing its status comment


@dataclass(frozen=True)
class Waiting:
    """A pull request with the label `merging`, as far as a glance shows it."""

    glance: Glance
    stack: frozenset[int] | None  # None if its request is not among the comments that were read
    status: StatusComment | None  # set only if it was written for that request

    @property
    def number(self) -> int:
        return self.glance.number

    @property
    def watched(self) -> list[str]:
        return list(self.status.seen.digests) if self.status and self.status.seen else []

    @property
    def queue_mark(self) -> str | None:
        seen = self.status and self.status.seen
        return seen.hold.queue if seen and seen.hold else None

    def is_touched_by(self, numbers: frozenset[int], shas: frozenset[str]) -> bool:
        in_stack = self.stack is None or not numbers.isdisjoint({self.number, *self.stack})
        return (bool(numbers) and in_stack) or not shas.isdisjoint(self.watched)


def glances(ctx: Reader, label: str) -> list[Glance]:
    return ctx.remember(("glances", label), lambda: activity.glances_at(ctx.api, label))


def waiting(ctx: Reader) -> list[Waiting]:
    label = ctx.settings.labels.merging
    ctx.read_ahead(lambda: glances(ctx, label))
    # If one of them cannot be read, the others must still be found.
    found = ctx.remember(("glances", label), lambda: list(map(Glance, activity.labelled_pulls(ctx.api, label))))
    return [_waiting(ctx, glance) for glance in found]


def _waiting(ctx: Reader, glance: Glance) -> Waiting:
    requests = [found for _, found in record.among(glance.comments, "request")]
    shown = next(record.among(glance.comments, "status"), None)
    if not requests or not shown:
        return Waiting(glance, frozenset(requests[-1].pins) if requests else None, None)
    comment, found = shown
    kept.recall(ctx, [found])  # its readings of trunk's logs serve other pull requests too
    is_current = found.seen and found.seen.hold and found.seen.hold.request == requests[-1].command
    written = StatusComment(changed_at(comment), found.pending, found.seen)
    return Waiting(glance, frozenset(requests[-1].pins), written if is_current else None)


def must_still_wait(ctx: Reader, request: Waiting, news: Recent) -> bool:
    """True only if what held the request at its last evaluation still does."""
    glance, written = request.glance, request.status
    seen = written and written.seen
    if not (written and seen and seen.hold and glance.is_open and glance.updated_at):
        return False
    if ctx.now() >= seen.hold.until or seen.hold.policy != status.policy_digest(ctx):
        return False
    if _has_a_new_head(seen, news.heads | {glance.number: glance.head}):
        return False
    if seen.hold.people:
        held = (other.status.seen for other in waiting(ctx) if other.status and other.status.seen)
        if awaited_people.have_acted(ctx, seen, held):
            return False
    elif not news.is_busy and glance.updated_at > written.at + _OWN_UPDATE:
        return False
    return not _is_due(ctx, seen, glance.number, news)


def to_move_the_queue(ctx: Reader, requests: Sequence[Waiting], reported: Collection[str]) -> list[int]:
    """Gives one request of the queue, unless the queue is at rest. Attending to any of them takes a step."""
    marks = {request.number: request.queue_mark for request in requests if request.queue_mark is not None}
    if not marks or rest.is_at_rest(ctx, [request.number for request in requests], marks.values(), reported):
        return []
    return list(marks)[:1]


def watched_for_status(news: Recent, is_sweep: bool) -> list[str]:
    """Lists the commits whose runs `outdated_statuses` looks at."""
    shas = [sha for number in _in_flight(news, is_sweep) for sha in _watched(number, news)]
    return list(dict.fromkeys(shas))


def outdated_statuses(ctx: Reader, news: Recent, is_sweep: bool) -> list[int]:
    """Finds the pull requests whose CI has moved on, though the run that its event started may have been dropped."""
    found: list[int] = []
    if is_sweep and not news.is_busy:
        found = [*(number for number, written in news.statuses.items() if written.pending), *news.updated]
        news = news.without(found)
    ctx.read_ahead(partial(ctx.suites, watched_for_status(news, is_sweep)))
    found += [number for number in _in_flight(news, is_sweep) if _is_outdated(ctx, number, news, is_sweep)]
    if is_sweep:
        found += [number for number, pull in news.updated.items() if _was_changed(pull, news.statuses.get(number))]
    return list(dict.fromkeys(found))


def _was_changed(pull: UpdatedPull, written: StatusComment | None) -> bool:
    if written is None or pull.at > written.at + _OWN_UPDATE:
        return True
    # The run that wrote it may not have seen a review. If it awaits a result, that brings another evaluation anyway.
    return not written.pending and any(review.at >= written.at - _LONG_RUN for review in pull.reviews)


def _in_flight(news: Recent, is_sweep: bool) -> list[int]:
    """Lists the pull requests whose status comment may have a result to come. A sweep looks for re-runs too."""
    numbers = [number for number, written in news.statuses.items() if written.pending or (is_sweep and written.seen)]
    numbers += [number for number in news.heads if not _seen_on_its_head(number, news) or number in news.reported]
    return [number for number in dict.fromkeys(numbers) if _may_get_a_status(number, news)]


def _may_get_a_status(number: int, news: Recent) -> bool:
    """A locked conversation gets no new status comment, but one that it has is kept true."""
    pull = news.updated.get(number)
    return pull is None or (pull.is_open and (not pull.is_locked or number in news.statuses or number in news.reported))


def _seen_on_its_head(number: int, news: Recent) -> Seen | None:
    seen = news.statuses[number].seen if number in news.statuses else None
    return seen if seen and seen.heads.get(number) == news.heads.get(number, seen.heads.get(number)) else None


def _watched(number: int, news: Recent) -> Sequence[str]:
    if seen := _seen_on_its_head(number, news):
        return list(seen.digests)
    return [news.heads[number]] if number in news.heads else []


def _is_outdated(ctx: Reader, number: int, news: Recent, is_sweep: bool) -> bool:
    if seen := _seen_on_its_head(number, news):
        # What it waits for may be something that no list of runs shows, such as a log.
        is_unexplained = news.statuses[number].pending and not seen.awaited and not seen.baselines
        return (is_sweep and is_unexplained) or _is_due(ctx, seen, number, news)
    if number not in news.heads or number in news.reported:
        return is_sweep or number in news.reported
    suites = _suites(ctx, [news.heads[number]]).get(news.heads[number])
    return suites is None or any(suite.outline.is_over and suite.changed_at >= news.since for suite in suites)


def _is_due(ctx: Reader, seen: Seen, number: int, news: Recent) -> bool:
    suites = _suites(ctx, seen.heads.values(), seen.baselines)
    found = progress.since(seen, number, suites) if suites else Progress.NEWS
    return found is Progress.NEWS or (found is Progress.SOME and not news.is_busy)


def _suites(ctx: Reader, heads: Collection[str], baselines: Collection[str] = ()) -> progress.Suites:
    """Gives nothing if they cannot be read. The pull request is then evaluated, and fails by itself."""
    found: dict[str, Sequence[Suite]] = {}
    ctx.read_ahead(lambda: found.update(status.watched_suites(ctx, heads, baselines)))
    return found


def _has_a_new_head(seen: Seen, heads: Mapping[int, str]) -> bool:
    return any(heads.get(number, head) != head for number, head in seen.heads.items())
