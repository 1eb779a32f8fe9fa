"""What the pages show of a pull request and of a repository. Nothing here writes to GitHub."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergebot.core import message, provenance
from mergebot.core.decision import Decision
from mergebot.core.freezes import Freeze
from mergebot.core.model import Pull
from mergebot.core.request import Request
from mergebot.core.stack import Commit
from mergebot.flows.context import Reader, Report
from mergebot.flows.evaluate import freeze_history
from mergebot.flows.evaluate.decide import evaluate
from mergebot.flows.queue.state import QueuePosition
from mergebot.flows.queue.view import concerns_queue, describe_position, view_queue
from mergebot.flows.trunk import grid
from mergebot.git import history, ledger
from mergebot.github import activity

COMMITS = 50
_DEED = re.compile(r"^(Forced by|Failures waived by|Reverted by): https?://[^/\s]+/(\S+)(?: in \S+)? \((.*)\)$", re.M)


@dataclass(frozen=True)
class PullView:
    decision: Decision
    request: Request | None
    notes: Sequence[str]  # Markdown, as in the status comment


@dataclass(frozen=True)
class Override:
    what: str  # the record line's own words, such as "Forced by"
    who: str
    why: str


@dataclass(frozen=True)
class TrunkEvent:
    """A landing or a revert on trunk."""

    commit: Commit
    pull: int | None
    is_revert: bool
    deeds: Sequence[Override]
    undone_by: Commit | None


@dataclass(frozen=True)
class RepoView:
    trunk: str
    settings_problems: Sequence[str]
    freezes: Sequence[Freeze]
    queued: Sequence[QueuePosition]  # front first
    waiting: Sequence[PullView]  # for their own checks, or a freeze; oldest first
    records: Sequence[TrunkEvent]  # newest first
    grid: grid.Grid


def of_decision(ctx: Reader, decision: Decision, report: Report) -> PullView:
    """Makes no request."""
    notes = [*decision.notes, *report.notes.get(decision.pull.number, ())]
    return PullView(decision, ctx.request_on(decision.pull), notes)


def of_pull(ctx: Reader, number: int) -> PullView | None:
    [pull] = ctx.threads([number])
    if not isinstance(pull, Pull):
        return None
    request = ctx.request_on(pull)
    decision = evaluate(ctx, pull, request)
    spots = view_queue(ctx) if request and decision.queued else []
    places = [describe_position(ctx, spot) for spot in spots if spot.entry.number == number and _is_queued(spot)]
    return PullView(decision, request, [*decision.notes, *places])


def of_repository(ctx: Reader, earlier: Sequence[grid.Column] = ()) -> RepoView:
    threads = ctx.threads(activity.labelled_pulls(ctx.api, ctx.settings.labels.merging))
    requests = [request for pull in threads if isinstance(pull, Pull) and (request := ctx.request_on(pull))]
    pulls = {request.issued.number: ctx.pull(request.issued.number) for request in requests}
    ctx.runs([pull.head for pull in pulls.values()])
    spots = view_queue(ctx) if any(concerns_queue(ctx, pull) for pull in pulls.values()) else []
    decided = {spot.entry.number: spot.entry.decision for spot in spots}
    queued = [spot for spot in spots if _is_queued(spot)]
    waiting = []
    for request in sorted(requests, key=lambda request: request.issued.at):
        number = request.issued.number
        if all(spot.entry.number != number for spot in queued):
            waiting.append(PullView(decided.get(number) or evaluate(ctx, pulls[number], request), request, ()))
    ctx.clone.fetch(trunk=ctx.overview.tip)
    commits = history.log(ctx.clone, "--first-parent", f"--max-count={COMMITS}", ctx.overview.tip)
    return RepoView(
        trunk=ctx.overview.default_branch,
        settings_problems=ctx.settings_error.problems if ctx.settings_error else (),
        freezes=freeze_history.in_force(ctx),
        queued=queued,
        waiting=waiting,
        records=list(_records(ctx, commits)),
        grid=grid.read(ctx, commits, earlier),
    )


def _is_queued(spot: QueuePosition) -> bool:
    return bool(spot.position or spot.branch)


def _records(ctx: Reader, commits: Sequence[Commit]) -> Iterator[TrunkEvent]:
    ctx.recognise(commit.message for commit in commits)
    reverts = ledger.Reverts(commits[::-1])
    for commit in commits:
        text = commit.message
        pulls, is_revert = message.resolved_pulls(text, ctx.repo), bool(message.reverted_commits(text))
        if pulls or is_revert:
            reason = provenance.reason(text) if provenance.asked_in(text) else ""
            deeds = [
                Override(what, who, f"{reason} ({why})" if reason else why) for what, who, why in _DEED.findall(text)
            ]
            pull = pulls[0] if pulls else provenance.reverted_pull(text)
            yield TrunkEvent(commit, pull, is_revert, deeds, reverts.of(commit))
