"""What the page of a pull request shows. Nothing here writes to GitHub."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mergebot.core import failed_request, provenance
from mergebot.core.decision import Decision
from mergebot.core.failed_request import FailedRequest
from mergebot.core.model import Pull
from mergebot.core.request import Request, needs_candidate
from mergebot.core.stack import Commit, Landing
from mergebot.flows.context import Reader, Writer
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.queue.plan import CandidateState
from mergebot.flows.queue.state import QueuePosition
from mergebot.flows.queue.view import LastStep, describe_position, view_queue
from mergebot.flows.stacks import relands
from mergebot.github import activity
from mergebot.server.pages import trunk_events, trunk_view
from mergebot.server.pages.trunk_events import Override
from mergebot.server.pages.trunk_view import TrunkView


@dataclass(frozen=True)
class Reverted:
    commit: Commit
    deeds: Sequence[Override]
    asked_in: str | None
    reland: Pull | None


@dataclass(frozen=True)
class PullView:
    decision: Decision
    request: Request | None  # its own, or else that of a pull request above it
    notes: Sequence[str] = ()  # Markdown, as in the status comment
    candidates: Sequence[QueuePosition] = ()  # its own, and a longer one that is being bisected
    failed: FailedRequest | None = None
    reverted: Reverted | None = None
    health: TrunkView | None = None  # read once it has landed


def read(ctx: Reader, number: int) -> PullView | None:
    [pull] = ctx.threads([number])
    if not isinstance(pull, Pull):
        return None
    decision = evaluate(ctx, pull, ctx.request_on(pull))
    if decision.landing:
        return PullView(decision, None, decision.notes, health=trunk_view.read(ctx))
    request = ctx.request_on(pull) or (_covering(number, waiting_requests(ctx)) if pull.is_open else None)
    spots = view_queue(ctx) if request and needs_candidate(request.options, ctx.settings) else []
    landings = decision.stack.top.reverted if decision.stack else ctx.landed_on(ctx.overview.tip, [pull])[number]
    return replace(_view(ctx, decision, request, spots), reverted=_reverted(ctx, pull, landings))


class JobViews:
    """Makes views of what one repository's jobs have decided, with no request."""

    def __init__(self) -> None:
        self._stacks: dict[int, frozenset[int]] = {}  # what each waiting request covers

    def of(self, ctx: Writer) -> list[PullView]:
        """Leaves out a pull request that may land with a request that this job did not read."""
        report = ctx.report
        decisions = [decision for number, decision in report.decisions.items() if not report.is_finished(number)]
        requests = [request for decision in decisions if (request := ctx.request_on(decision.pull))]
        seen = {*report.decisions, *report.notes, *filter(report.is_finished, self._stacks)}
        unseen = {top: pulls for top, pulls in self._stacks.items() if top not in seen}
        self._stacks = unseen | {request.issued.number: frozenset(request.pins or ()) for request in requests}
        sure = [decision for decision in decisions if all(decision.pull.number not in it for it in unseen.values())]
        return [view for decision in sure if (view := _from_job(ctx, decision, requests))]


def _from_job(ctx: Writer, decision: Decision, requests: Iterable[Request]) -> PullView | None:
    """Gives None if the job has not read all that the page shows."""
    pull = decision.pull
    request = ctx.request_on(pull) or _covering(pull.number, requests)
    spots = ctx.cache(LastStep).positions
    if (
        not pull.is_open
        or decision.landing
        or (spots is None and request and needs_candidate(request.options, ctx.settings))
    ):
        return None
    landings = decision.stack.top.reverted if decision.stack else ()
    view = _view(ctx, decision, request, spots or ())
    notes = dict.fromkeys([*view.notes, *ctx.report.notes.get(pull.number, ())])
    return replace(view, notes=list(notes), reverted=_reverted(ctx, pull, landings))


def waiting_requests(ctx: Reader) -> list[Request]:
    threads = ctx.threads(activity.labelled_pulls(ctx.api, ctx.settings.labels.merging))
    return [request for pull in threads if isinstance(pull, Pull) and (request := ctx.request_on(pull))]


def is_queued(spot: QueuePosition) -> bool:
    return bool(spot.position or spot.branch)


def _covering(number: int, requests: Iterable[Request]) -> Request | None:
    covering = [request for request in requests if number in (request.pins or ())]
    return min(covering, key=lambda request: request.issued.at, default=None)


def _view(ctx: Reader, decision: Decision, request: Request | None, spots: Sequence[QueuePosition]) -> PullView:
    if request is None:
        return PullView(decision, None, decision.notes, failed=failed_request.last_on(decision.pull))
    own = next((spot for spot in spots if spot.entry.number == request.issued.number and is_queued(spot)), None)
    if own is None:
        return PullView(decision, request, decision.notes)
    return PullView(decision, request, [*decision.notes, describe_position(ctx, own)], _candidates(own, spots))


def _candidates(own: QueuePosition, spots: Sequence[QueuePosition]) -> list[QueuePosition]:
    """Once its own candidate has a result, that says more about it than a longer one's."""
    if own.tested and own.tested.result is not CandidateState.PENDING:
        return [own]
    behind = [
        spot
        for spot in spots
        if own.position and not own.held and spot.position and spot.position > own.position
        if spot.entry.stack.trunk == own.entry.stack.trunk and spot.tested and spot.tested.requests >= own.position
        if spot.tested.result in (CandidateState.FAILED, CandidateState.TIMED_OUT)
    ]
    return [spot for spot in [own, *behind[:1]] if spot.tested]


def _reverted(ctx: Reader, pull: Pull, landings: Sequence[Landing]) -> Reverted | None:
    reverts = [landing.revert for landing in landings if landing.pull == pull.number and landing.revert]
    if not reverts:
        return None
    revert = reverts[-1]
    reland = None if pull.is_open else relands.find(ctx, pull, revert)
    return Reverted(revert, trunk_events.deeds_of(revert), provenance.asked_in(revert.message), reland)
