"""The search for the culprit of one breakage: which runs would tell more. No I/O."""

from dataclasses import dataclass
from itertools import groupby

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
class Search:
    trunk: TrunkHistory
    history: JobHistory
    breakage: Breakage

    def is_lone(self) -> bool:
        return self.breakage.showings < 2

    def is_stuck(self) -> bool:
        """Whether no run, going or still to start, can tell more."""
        if self._waits_for_newer_push():
            return False
        wanted = self._wanted()
        is_possible = [self._is_running(sha) or self._can_run(sha) for sha in wanted]
        return not (any(is_possible) if self._is_narrowing() else wanted and all(is_possible))

    def steps(self) -> list[Probe | Rerun]:
        """Lists the runs that would help now, the most useful first."""
        if self._waits_for_newer_push():
            return []
        shas = self._halving_order() if self._is_narrowing() else self._wanted()
        steps = [step for sha in shas if not self._is_running(sha) and (step := self._step(sha))]
        if self.history.reruns_collide and not self.history.can_probe:  # so they must take turns with all others
            return [] if any(map(self._is_running, self.history.results)) else steps[:1]
        return steps

    def _is_narrowing(self) -> bool:
        return not self.is_lone() and len(self.breakage.suspects) > 1

    def _wanted(self) -> list[str]:
        """Lists the commits of which another result would help now."""
        breakage = self.breakage
        if self.is_lone():  # most failures that come once are flakes, and one re-run shows that
            return [breakage.newest]
        if breakage.parent is None:
            return []
        if self._is_narrowing():
            return list(breakage.suspects[:-1])
        [suspect] = breakage.suspects
        if breakages.fresh_passes(self.history, breakage):
            return [suspect]
        # The parent goes first, so that the suspect's run may outlast it.
        return [breakage.parent] if self._is_constant() else [breakage.parent, suspect]

    def _is_constant(self) -> bool:
        return breakages.is_constant(self.trunk, self.history, self.breakage)

    def _waits_for_newer_push(self) -> bool:
        """Whether all that lacks is one more showing on any commit, which trunk's own CI is about to give or deny."""
        if self.is_lone():
            any_commit_will_do = len(self.breakage.suspects) > 1  # a sole suspect must run again anyway
        else:
            any_commit_will_do = self._is_constant() and bool(breakages.fresh_passes(self.history, self.breakage))
        newer = self.trunk.commits[: self.trunk.commits.index(self.breakage.newest)]
        # A newer run that ended without a word was cancelled or cut short, and so may the next be.
        states = {result.state for sha in newer for result in self.history.on(sha)}
        return any_commit_will_do and states == {ResultState.RUNNING}

    def _halving_order(self) -> list[str]:
        """Orders the suspects to run so that each halves the longest stretch in which nothing runs yet."""
        open_shas = [sha for sha in self.breakage.suspects[:-1] if self._is_running(sha) or self._can_run(sha)]
        stretches = [list(shas) for is_running, shas in groupby(open_shas, self._is_running) if not is_running]
        order: list[str] = []
        while longest := max(stretches, key=len, default=None):
            middle = len(longest) // 2
            order.append(longest[middle])
            stretches.remove(longest)
            stretches += [longest[:middle], longest[middle + 1 :]]
        return order

    def _is_running(self, sha: str) -> bool:
        return any(result.state is ResultState.RUNNING for result in self.history.on(sha))

    def _can_run(self, sha: str) -> bool:
        results = self.history.on(sha)
        if not results:
            return self.history.can_probe and not self._is_among_cut_short(sha)
        if results[-1].state is ResultState.NOT_RUN or self._was_cut_short(sha):
            return False  # it would be skipped, or cut short, again
        return len(results) < _MOST_RUNS and results[-1].again is not Again.NEVER

    def _was_cut_short(self, sha: str) -> bool:
        """Whether the job ended on this commit, and never with a word on the breakage."""
        has_ended = any(result.state is ResultState.DONE for result in self.history.on(sha))
        return has_ended and all(self.history.last_word(sha, it) is None for it in self.breakage.signatures)

    def _is_among_cut_short(self, sha: str) -> bool:
        """Whether the nearest suspects that ran, on both sides, were cut short, as during a broken build."""
        suspects = self.breakage.suspects
        index = suspects.index(sha)
        sides = (reversed(suspects[:index]), suspects[index + 1 :])
        nearest = (next(filter(self.history.on, side), None) for side in sides)
        return all(neighbour and self._was_cut_short(neighbour) for neighbour in nearest)

    def _step(self, sha: str) -> Probe | Rerun | None:
        results = self.history.on(sha)
        if not results or (self.history.reruns_collide and self.history.can_probe):
            return Probe(sha)
        return Rerun(self.history.job, sha, self.breakage.signatures) if results[-1].again is Again.NOW else None
