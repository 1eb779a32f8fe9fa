"""What the page of a repository shows, and its line in the index. Nothing here writes to GitHub."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergebot.core.freezes import Freeze
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import freeze_history, read_ahead
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.queue.state import QueuePosition
from mergebot.flows.queue.view import concerns_queue, view_queue
from mergebot.flows.trunk import grid
from mergebot.git import history
from mergebot.server.pages import pull_view, trunk_events, trunk_view
from mergebot.server.pages.pull_view import PullView
from mergebot.server.pages.trunk_events import TrunkEvent
from mergebot.server.pages.trunk_view import TrunkView

COMMITS = 50


@dataclass(frozen=True)
class Summary:
    trunk: str
    health: TrunkView
    is_frozen: bool
    has_bad_settings: bool


@dataclass(frozen=True)
class RepoView:
    trunk: str
    health: TrunkView
    settings_problems: Sequence[str]
    freezes: Sequence[Freeze]
    queued: Sequence[QueuePosition]  # front first
    waiting: Sequence[PullView]  # for their own checks, or a freeze; oldest first
    records: Sequence[TrunkEvent]  # newest first
    grid: grid.Grid

    @property
    def summary(self) -> Summary:
        return Summary(self.trunk, self.health, bool(self.freezes), bool(self.settings_problems))


def read(ctx: Reader, earlier: Sequence[grid.Column] = ()) -> RepoView:
    requests = pull_view.waiting_requests(ctx)
    pulls = {request.issued.number: ctx.pull(request.issued.number) for request in requests}
    read_ahead.for_pulls(ctx, list(pulls))
    spots = view_queue(ctx) if any(concerns_queue(ctx, pull) for pull in pulls.values()) else []
    decided = {spot.entry.number: spot.entry.decision for spot in spots}
    queued = [spot for spot in spots if pull_view.is_queued(spot)]
    waiting = []
    for request in sorted(requests, key=lambda request: request.issued.at):
        number = request.issued.number
        if all(spot.entry.number != number for spot in queued):
            waiting.append(PullView(decided.get(number) or evaluate(ctx, pulls[number], request), request))
    ctx.clone.fetch(trunk=ctx.overview.tip)
    commits = history.log(ctx.clone, "--first-parent", f"--max-count={COMMITS}", ctx.overview.tip)
    ctx.recognise(commit.message for commit in commits)
    return RepoView(
        trunk=ctx.overview.default_branch,
        health=trunk_view.read(ctx),
        settings_problems=ctx.settings_error.problems if ctx.settings_error else (),
        freezes=freeze_history.in_force(ctx),
        queued=queued,
        waiting=waiting,
        records=list(trunk_events.among(commits, ctx.repo)),
        grid=grid.read(ctx, commits, earlier),
    )


def read_summary(ctx: Reader) -> Summary:
    is_frozen = bool(freeze_history.in_force(ctx))
    return Summary(ctx.overview.default_branch, trunk_view.read(ctx), is_frozen, ctx.settings_error is not None)
