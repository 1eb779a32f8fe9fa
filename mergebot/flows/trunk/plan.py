"""From trunk's results to the next steps: probe, re-run, report, revert. No I/O, and nothing is remembered."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from mergebot.core.breakage import BreakageNote, Finding
from mergebot.core.config.settings import TrunkSettings
from mergebot.flows.trunk import breakages
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.results import Again, JobHistory, ResultState, TrunkHistory
from mergebot.triage.baselines import WholeJob

_MOST_RUNS = 6  # of one job on one commit, the lost ones too


@dataclass(frozen=True)
class Probe:
    """Starts CI on a commit, through a branch of its own."""

    sha: str


@dataclass(frozen=True)
class Rerun:
    job: WholeJob
    sha: str
    signatures: tuple[str, ...]  # of a job with shards, only those that showed them need to run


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
    runs: list[Probe | Rerun] = []
    room = settings.probes - _extra_runs_going(trunk)
    of_use: set[str | None] = set()
    for group in groups:
        first = group[0]
        if first.finding is not Finding.SEARCHING:
            continue
        search = _Search(trunk, histories[first.job], first)
        if search.is_stuck():
            group[0] = replace(first, finding=Finding.UNCLEAR)
            continue
        of_use |= {first.parent, *first.suspects}
        for step in search.steps(settings.probes):
            if len(runs) < room and not any(_overlap(step, other) for other in runs):
                runs.append(step)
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


def _extra_runs_going(trunk: TrunkHistory) -> int:
    """A commit counts once, since a probe runs all its workflows."""
    every = ((sha, result) for history in trunk.jobs for sha, results in history.results.items() for result in results)
    return len({sha for sha, result in every if result.is_extra and result.state is ResultState.RUNNING})


def _overlap(one: Probe | Rerun, other: Probe | Rerun) -> bool:
    """A probe runs every job, and GitHub re-runs one job of a run at a time."""
    if isinstance(one, Rerun) and isinstance(other, Rerun) and one.job.workflow_id != other.job.workflow_id:
        return False
    return one.sha == other.sha


@dataclass(frozen=True)
class _Search:
    """The search for the culprit of one breakage."""

    trunk: TrunkHistory
    history: JobHistory
    breakage: Breakage

    def is_stuck(self) -> bool:
        """Whether no run, going or still to start, can tell more."""
        wanted = self._wanted()
        is_possible = [self._is_running(sha) or self._can_run(sha) for sha in wanted]
        return not (any(is_possible) if self._is_narrowing() else wanted and all(is_possible))

    def steps(self, most: int) -> Iterator[Probe | Rerun]:
        wanted = self._wanted()
        if self._is_narrowing():
            if any(map(self._is_running, wanted)):
                return
            wanted = _spread([sha for sha in wanted if self._can_run(sha)], most)
        steps = [step for sha in wanted if not self._is_running(sha) and (step := self._step(sha))]
        if self.history.reruns_collide and not self.history.can_probe:  # so they must take turns with all others
            steps = [] if any(map(self._is_running, self.history.results)) else steps[:1]
        yield from steps

    def _is_narrowing(self) -> bool:
        return self.breakage.showings > 1 and len(self.breakage.suspects) > 1

    def _wanted(self) -> list[str]:
        """Lists the commits of which another result would help now."""
        breakage = self.breakage
        if breakage.showings < 2:  # most failures that come once are flakes, and one re-run shows that
            return [breakage.newest]
        if breakage.parent is None:
            return []
        if self._is_narrowing():
            return list(breakage.suspects[:-1])
        [suspect] = breakage.suspects
        shown = len(breakages.showings_on(self.history, suspect, breakage))
        again = [suspect] if shown < breakages.showings_needed(self.trunk, self.history, breakage) else []
        return again if breakages.fresh_passes(self.history, breakage) else [*again, breakage.parent]

    def _is_running(self, sha: str) -> bool:
        return any(result.state is ResultState.RUNNING for result in self.history.on(sha))

    def _can_run(self, sha: str) -> bool:
        results = self.history.on(sha)
        if not results:
            return self.history.can_probe
        last = results[-1]
        says_nothing = not any(last.shows(it) or last.clears(it) for it in self.breakage.signatures)
        if last.state is ResultState.NOT_RUN or (last.state is ResultState.DONE and says_nothing):
            return False  # it would be skipped, or cut short, again
        return len(results) < _MOST_RUNS and last.again is not Again.NEVER

    def _step(self, sha: str) -> Probe | Rerun | None:
        results = self.history.on(sha)
        if not results or (self.history.reruns_collide and self.history.can_probe):
            return Probe(sha)
        return Rerun(self.history.job, sha, self.breakage.signatures) if results[-1].again is Again.NOW else None


def _spread(shas: Sequence[str], most: int) -> list[str]:
    """Picks commits that cut the suspects into parts of about one size."""
    count = min(most, len(shas))
    return [shas[(n + 1) * (len(shas) + 1) // (count + 1) - 1] for n in range(count)]
