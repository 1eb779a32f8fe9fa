"""One trunk's queue as GitHub shows it, put to the planner. Nothing here writes to GitHub."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from mergebot.core import message
from mergebot.core.decision import Effect
from mergebot.core.stack import MAX_DEPTH, Commit
from mergebot.flows.context import Reader
from mergebot.flows.queue import candidates, plan, results
from mergebot.flows.queue.candidates import CandidateBranch, QueueEntry
from mergebot.flows.queue.plan import Candidate, CandidateState, Ids
from mergebot.flows.queue.results import CandidateResult


@dataclass(frozen=True)
class QueuePosition:
    """Where a request stands."""

    entry: QueueEntry
    position: int | None  # None while it does not pass the gate, and for a lone `merge -l`
    branch: CandidateBranch | None = None
    tested: CandidateResult | None = None
    held: plan.Held | None = None


class QueueState:
    def __init__(
        self, ctx: Reader, tip: str, entries: Sequence[QueueEntry], branches: Sequence[CandidateBranch]
    ) -> None:
        self._ctx, self.tip = ctx, tip
        self.branches = {branch.name: branch for branch in branches}
        self.tested: dict[str, CandidateResult] = {}
        self._commits: dict[Ids, str | None] = {(): tip}
        self._verified: dict[tuple[str, int], int] = {}
        self._holding: dict[Ids, CandidateBranch] = {}
        ctx.clone.fetch([branch.sha for branch in branches], trunk=tip)
        ctx.runs([branch.sha for branch in branches])
        most = sum(len(entry.stack.changes) for entry in entries) + MAX_DEPTH
        oldest_first = sorted(branches, key=lambda branch: (branch.made_at, branch.name))
        chains = {branch: candidates.commits_of(ctx, branch, tip, most) for branch in oldest_first}
        chains = {branch: chain if chain and chain[0].parents == (tip,) else [] for branch, chain in chains.items()}
        self.entries = dict(enumerate(_in_order(ctx, entries, chains.values())))  # ids that last for this plan only
        held = sorted(
            ((self._requests_in(chains[branch]), branch) for branch in oldest_first), key=lambda pair: len(pair[0])
        )
        requests = [
            plan.Queued(id_, id_, tuple(pull.number for pull in entry.stack.pulls), entry.request.options.priority)
            for id_, entry in self.entries.items()
        ]
        self.paused = any(each.effect is Effect.HOLD for entry in entries for each in entry.decision.blockers)
        self.plan = plan.plan(
            tip,
            requests,
            [self._candidate(branch, ids) for ids, branch in held],
            lambda ahead, id_: self.commit_for((*ahead, id_)) is None,
            parallel=ctx.settings.queue.parallel,
            batch=ctx.settings.queue.batch,
            paused=self.paused,
        )

    def of(self, ids: Ids) -> list[QueueEntry]:
        return [self.entries[id_] for id_ in ids]

    def commit_for(self, ids: Ids) -> str | None:
        """Built on the commits of existing candidates, so that landing a short one keeps the long ones good."""
        for length in range(1, len(ids) + 1):
            if ids[:length] not in self._commits:
                ahead, onto = ids[: length - 1], self._commits[ids[: length - 1]]
                last = self.entries[ids[length - 1]]
                self._commits[ids[:length]] = onto and candidates.extend(self._ctx, onto, self.of(ahead), last)
        return self._commits[ids]

    def new_branch(self, ids: Ids) -> CandidateBranch:
        self._holding[ids] = candidates.name_for(self._ctx, self.entries[ids[-1]], str(self.commit_for(ids)))
        return self._holding[ids]

    @property
    def kept(self) -> list[str]:
        """Names the branches that the plan does not drop."""
        dropped = {candidate.branch for candidate in self.plan.drop}
        return [name for name in self.branches if name not in dropped]

    def positions(self) -> list[QueuePosition]:
        held = [(place, self._holding.get(place.candidate or ())) for place in self.plan.places]
        return [
            QueuePosition(
                self.entries[place.request],
                place.position,
                branch,
                self.tested.get(branch.name if branch else ""),
                place.held,
            )
            for place, branch in held
        ]

    def recognises(self, branch: CandidateBranch) -> bool:
        """One that would not be would be built again on every run."""
        most = sum(len(entry.stack.changes) for entry in self.entries.values())
        return bool(self._requests_in(candidates.commits_of(self._ctx, branch, self.tip, most)))

    def _candidate(self, branch: CandidateBranch, ids: Ids) -> Candidate:
        """Call it for short candidates first."""
        if not ids:
            return Candidate(branch.name, None, (), CandidateState.PENDING)
        under = [self._holding[ids[:length]] for length in range(1, len(ids)) if ids[:length] in self._holding]
        tested = results.judge_candidate(
            self._ctx, branch, self.tip, self.of(ids), [self.tested[each.name] for each in under]
        )
        self.tested[branch.name] = tested
        self._holding.setdefault(ids, branch)
        withheld = tested.result is CandidateState.PASSED and not all(entry.passes_gate for entry in self.of(ids))
        return Candidate(branch.name, self.tip, ids, CandidateState.PENDING if withheld else tested.result)

    def _requests_in(self, rest: list[Commit]) -> Ids:
        """Empty unless the commits on trunk's tip are exactly some of the requests, in the queue's order."""
        ids: Ids = ()
        for id_ in sorted(self.entries, key=lambda id_: not self.entries[id_].request.options.priority):
            if not rest:
                break
            last = rest[: len(self.entries[id_].stack.changes)][-1].sha  # it fixes all that the answer depends on
            if (last, id_) not in self._verified:
                self._verified[last, id_] = candidates.rebuilds(self._ctx, rest, self.of(ids), self.entries[id_])
            if used := self._verified[last, id_]:
                ids = (*ids, id_)
                self._commits.setdefault(ids, rest[used - 1].sha)
                rest = rest[used:]
        return () if rest else ids


def _in_order(ctx: Reader, entries: Sequence[QueueEntry], chains: Iterable[Sequence[Commit]]) -> list[QueueEntry]:
    """Those in a candidate keep their places, also while a late check runs. The others join once they pass the gate."""
    commits = {commit.sha: commit for chain in chains for commit in chain}
    seen = dict.fromkeys(pull for each in commits.values() for pull in message.resolved_pulls(each.message, ctx.repo))
    places = {pull: place for place, pull in enumerate(seen)}
    # A person may take days, and everyone behind would wait too.
    keeping = {entry.number for entry in entries if entry.number in places and not entry.decision.awaits_people}
    ready = [entry for entry in entries if entry.passes_gate or entry.number in keeping]

    def place(entry: QueueEntry) -> tuple[int, datetime, int]:
        ready_at = entry.request.timed_from or ctx.now()  # days spent on a review earn a `merge -w` no place
        return places.get(entry.number, len(places)), ready_at, entry.request.issued.comment.id

    return sorted(ready, key=place)
