"""From trunk's results to the next steps: probe, re-run, report, revert. No I/O, and nothing is remembered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from mergebot.core.breakage import BreakageNote, Finding
from mergebot.core.config.settings import TrunkSettings
from mergebot.flows.trunk import breakages
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.results import ResultState, TrunkHistory
from mergebot.flows.trunk.search import Probe, Rerun, Search

__all__ = ["Plan", "Probe", "Rerun", "plan"]


@dataclass(frozen=True)
class Plan:
    found: Sequence[Sequence[Breakage]]  # jobs that fail alike are one group, whose first is followed up
    runs: Sequence[Probe | Rerun]
    reports: Sequence[Sequence[Breakage]]  # those groups that are not likely to be a flake
    reverts: Sequence[Breakage]  # each has a culprit; whether that may be reverted is for `culprits` to say
    spent_probes: Sequence[str]


def plan(
    trunk: TrunkHistory, settings: TrunkSettings, probes: Collection[str] = (), notes: Sequence[BreakageNote] = ()
) -> Plan:
    """`probes` are the commits that have a probe's branch, and `notes` what the issues of breakages hold."""
    histories = {history.job: history for history in trunk.jobs}
    groups = breakages.grouped(breakages.find(trunk, notes))
    searches: list[Search] = []
    for group in groups:
        if group[0].finding is Finding.SEARCHING:
            search = Search(trunk, histories[group[0].job], group[0])
            if search.is_stuck():
                group[0] = replace(group[0], finding=Finding.UNCLEAR)
            else:
                searches.append(search)
    runs = _next_runs(searches, room=settings.probes - _extra_runs_going(trunk))
    of_use = {sha for search in searches for sha in (search.breakage.parent, *search.breakage.suspects)}
    reports = [group for group in groups if group[0].finding is not Finding.SEARCHING or group[0].showings > 1]
    confirmed = [group[0] for group in groups if group[0].culprit and not group[0].is_settled]
    acts = settings.on_break != "ignore"
    return Plan(
        found=groups,
        runs=runs if acts else (),
        reports=reports if acts else (),
        reverts=confirmed if settings.on_break == "revert" else (),
        spent_probes=[sha for sha in probes if sha not in of_use or not acts],
    )


def _next_runs(searches: Sequence[Search], room: int) -> list[Probe | Rerun]:
    """Serves first the search that is nearest to its end, and last a failure that may be a flake."""
    runs: list[Probe | Rerun] = []
    for search in sorted(searches, key=lambda it: (it.is_lone(), len(it.breakage.suspects))):
        for step in search.steps():
            if len(runs) < room and not any(_overlap(step, other) for other in runs):
                runs.append(step)
    return runs


def _extra_runs_going(trunk: TrunkHistory) -> int:
    """A commit counts once, since a probe runs all its workflows."""
    every = ((sha, result) for history in trunk.jobs for sha, results in history.results.items() for result in results)
    return len({sha for sha, result in every if result.is_extra and result.state is ResultState.RUNNING})


def _overlap(one: Probe | Rerun, other: Probe | Rerun) -> bool:
    """A probe runs every job, and GitHub re-runs one job of a run at a time."""
    if isinstance(one, Rerun) and isinstance(other, Rerun) and one.job.workflow_id != other.job.workflow_id:
        return False
    return one.sha == other.sha
