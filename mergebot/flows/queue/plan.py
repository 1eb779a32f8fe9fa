"""The merge queue's planner: one pure function from what GitHub shows to the next steps.

The **line** is the order in which requests land. A **candidate** is trunk plus a run of requests. Only a candidate
that passed and is a prefix of the line lands. A request is refused only once it is first in line and fails there
alone, on trunk, so bisection is just testing shorter prefixes and landing those that pass.

`plan` remembers nothing. `Request` and `Candidate` say what the caller must read; `Plan` says what it must do.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import pairwise

Ids = tuple[int, ...]
"""The ids of the requests in a candidate, in the order that they are applied."""

Conflicts = Callable[[Ids, int], bool]
"""`conflicts(ahead, request)`: does `request` fail to apply on the tip plus `ahead`? Empty `ahead` is the tip itself.

`ahead` is always known to apply. It is not asked where an existing candidate proves the answer, nor about requests too
far back to be built now. The answer must depend on the arguments alone; a question may be repeated, so cache it.
"""


class CandidateState(Enum):
    """A candidate's CI after triage."""

    PENDING = "pending"
    """Not started, running, being re-run, or waiting for a baseline. It takes one of the `parallel` slots."""
    PASSED = "passed"
    """Every required check finished, and passed or was excused."""
    FAILED = "failed"
    """Some check blocks, and no re-run is left."""
    TIMED_OUT = "timed out"
    """Pending for longer than `checks.timeout`. It frees its slot and is bisected like a failure."""


class Held(Enum):
    """Why a request stands aside until one ahead of it has landed or left. Those behind it go on."""

    CONFLICT = "conflict"
    """It applies on trunk, but not on the requests ahead."""
    INCLUDED = "included"
    """The stacks ahead hold all of its pull requests. If they land, it has landed too."""


@dataclass(frozen=True, slots=True)
class Queued:
    """A waiting request whose stack passes the gate now. Leave out all others: their code must reach no branch."""

    id: int
    """Unique to the command, so that commanding again is a new request with none of the old one's results."""
    arrival: float
    """Its order of arrival, which must read the same on every run. Ties go to the lower id."""
    pulls: tuple[int, ...]
    """Its stack's pull requests that are not on trunk yet, bottom first. With none left, finish it instead."""
    priority: bool = False


@dataclass(frozen=True, slots=True)
class Candidate:
    """A branch under `mergebot/queue/`. Supply every one, or it is never deleted.

    Commits are built deterministically, so once trunk is fast-forwarded to [A], the branch built as [A, B] is [B] on
    the new tip. Supply it so, with its result: it may be the evidence against B, and it must not be tested again.
    """

    branch: str
    base: str | None
    """The tip, if building `requests` on the tip gives exactly the branch's commit. Anything else marks it stale."""
    requests: Ids
    """Its requests, less those that have landed or ended. It is stale too if none is left, or one is not supplied."""
    result: CandidateState


@dataclass(frozen=True, slots=True)
class Refusal:
    """A request to end with `Merge failed`."""

    request: int
    candidate: Candidate | None
    """The candidate of this request alone on trunk, which failed or timed out. None means a conflict with trunk."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a request stands, for display."""

    request: int
    position: int
    """1 is the front."""
    candidate: Ids | None
    """The shortest candidate with this request, existing or in `Plan.build`; one on the line if there is one."""
    held: Held | None


@dataclass(frozen=True, slots=True)
class Plan:
    """The next steps: `land`, or `refuse`, or `drop` and then `build`. A plan holds only one of the three.

    Landing and refusing change what the branches mean, so after either, read and plan again at once. After dropping
    and building there is nothing to do until something changes. If a step fails, stop there. A kill between any two
    steps is safe, as the next plan starts from what is left.
    """

    places: tuple[Place, ...]
    """Every request, front first. Show those of the last plan of a wake-up."""
    land: Candidate | None = None
    """Read the gate of each request in it again, then fast-forward trunk to its commit."""
    refuse: tuple[Refusal, ...] = ()
    """End each request on GitHub. Leave its branch: a later plan drops it, once the refusal is on record."""
    drop: tuple[Candidate, ...] = ()
    """Cancel their CI and delete their branches. Delete no others: a failed branch is all that bisection remembers,
    so a finished candidate is dropped only when it is stale, or another branch stands for it."""
    build: tuple[Ids, ...] = ()
    """Apply each one's requests on the tip, in order, skipping pull requests that an earlier request brought, and push
    it to a branch of its own. Each is known to apply."""


def plan(
    tip: str,
    requests: Iterable[Queued],
    candidates: Iterable[Candidate],
    conflicts: Conflicts,
    *,
    parallel: int,
    batch: int,
    paused: bool = False,
) -> Plan:
    """Decide the next steps of one trunk's queue. The order of `requests` and `candidates` does not matter.

    At most `parallel` candidates run at once, each adding at most `batch` requests to a shorter one. While `paused`
    (a freeze), running candidates go on and stale ones are dropped, but nothing is refused, landed or built.

    Raises ValueError if `parallel` or `batch` is below 1.
    """
    if parallel < 1 or batch < 1:
        raise ValueError(f"parallel and batch must be at least 1, not {parallel} and {batch}")
    waiting = sorted(requests, key=lambda request: (not request.priority, request.arrival, request.id))
    branches = sorted(candidates, key=lambda candidate: candidate.branch)
    keep = _live(tip, waiting, branches)
    line = _Line(waiting, keep, conflicts)
    build: list[Ids] = []
    if not paused:
        if passed := [each for each in line.candidates if each.result is CandidateState.PASSED]:
            return Plan(_places(line, keep), land=passed[-1])
        if line.failed_at == 1:
            return Plan(_places(line, keep), refuse=(Refusal(line.ids[0], line.candidates[0]),))
        keep, build = _speculate(line, parallel, batch)
        if refuse := [Refusal(id, None) for id, why in line.held.items() if why is Held.CONFLICT and conflicts((), id)]:
            return Plan(_places(line, line.live), refuse=tuple(refuse))
    drop = tuple(each for each in branches if keep.get(each.requests) is not each)
    return Plan(_places(line, [*keep, *build]), drop=drop, build=tuple(build))


# Two branches can hold one commit. Where they disagree, holding a merge is safer than landing it.
_TRUST = (CandidateState.FAILED, CandidateState.PASSED, CandidateState.TIMED_OUT, CandidateState.PENDING)


def _live(tip: str, waiting: Sequence[Queued], branches: Iterable[Candidate]) -> dict[Ids, Candidate]:
    """The candidates that are not stale, one for each run of requests."""
    ids = {request.id for request in waiting}
    live: dict[Ids, Candidate] = {}
    for each in sorted(branches, key=lambda candidate: _TRUST.index(candidate.result)):
        if each.base == tip and each.requests and ids.issuperset(each.requests):
            live.setdefault(each.requests, each)
    return live


class _Line:
    """Waiting requests in the order that they would land. It is worked out lazily, since `conflicts` runs git."""

    def __init__(self, waiting: Sequence[Queued], live: Mapping[Ids, Candidate], conflicts: Conflicts) -> None:
        self.waiting, self.live, self.conflicts = waiting, live, conflicts
        self.ids: Ids = ()
        self.held: dict[int, Held] = {}
        self._pulls: set[int] = set()
        self._rest = iter(waiting)
        self._built_on = _proper_prefixes(live)
        self.candidates: list[Candidate] = []
        """The existing candidates that are prefixes of this line, shortest first."""
        while self.ids in self._built_on and self._advance():
            if self.ids in live:
                self.candidates.append(live[self.ids])
        failures = (
            each for each in self.candidates if each.result in (CandidateState.FAILED, CandidateState.TIMED_OUT)
        )
        self.failed_at = next((len(each.requests) for each in failures), None)
        """The length of the shortest of them that failed. One of its requests will be refused."""
        self.useful = [each for each in self.candidates if not self.failed_at or len(each.requests) <= self.failed_at]
        """Those that do not build on that failure."""

    def _advance(self) -> bool:
        for request in self._rest:
            longer = (*self.ids, request.id)
            if self._pulls.issuperset(request.pulls):
                self.held[request.id] = Held.INCLUDED
            elif longer not in self._built_on and longer not in self.live and self.conflicts(self.ids, request.id):
                self.held[request.id] = Held.CONFLICT
            else:
                self.ids = longer
                self._pulls.update(request.pulls)
                return True
        return False

    def without(self, suspect: int) -> "_Line":
        """A stack that includes the suspect would bring it back."""
        pulls = next(set(request.pulls) for request in self.waiting if request.id == suspect)
        return _Line(
            [request for request in self.waiting if not pulls <= set(request.pulls)], self.live, self.conflicts
        )

    def next_candidates(self, slots: int, batch: int, planned: Iterable[Ids] = ()) -> list[Ids]:
        """At most `slots` new prefixes: inside the failed candidate if there is one, or else past the longest."""
        cuts = {0, *(len(each.requests) for each in self.useful)}
        cuts.update(len(ids) for ids in planned if ids == self.ids[: len(ids)])
        if self.failed_at:
            return [self.ids[:cut] for cut in _bisect(sorted(cuts), slots, batch)]
        while len(self.ids) < max(cuts) + slots * batch and self._advance():
            pass
        return [self.ids[:cut] for cut in _extend(max(cuts), len(self.ids), slots, batch)]


def _proper_prefixes(runs: Iterable[Ids]) -> set[Ids]:
    found: set[Ids] = set()
    for ids in runs:
        while (ids := ids[:-1]) not in found:
            found.add(ids)
    return found


def _speculate(line: _Line, parallel: int, batch: int) -> tuple[dict[Ids, Candidate], list[Ids]]:
    """The candidates to keep, and those to build.

    Bisection comes first. Slots that it leaves go to the lines that would remain without each suspect of the failed
    batch, so that the requests behind are already under test when the culprit is known.
    """
    suspects = line.ids[: line.failed_at][-batch:] if line.failed_at else ()
    guesses = [line.without(suspect) for suspect in suspects]
    useful = {each.requests for way in (line, *guesses) for each in way.useful}
    keep = {ids: each for ids, each in line.live.items() if each.result is not CandidateState.PENDING or ids in useful}
    free = max(0, parallel - sum(each.result is CandidateState.PENDING for each in keep.values()))
    build = line.next_candidates(free, batch)
    share = (free - len(build)) // max(1, len(guesses))
    # Equal shares first. The rest goes to the last suspect first: its guess has the fewest requests to cover.
    for most in (share, free):
        for guess in reversed(guesses):
            build += guess.next_candidates(min(most, free - len(build)), batch, build)
    return keep, build


def _extend(start: int, end: int, slots: int, batch: int) -> Iterator[int]:
    """Lengths that reach as far toward `end` as the slots allow.

    Batches are no larger than that needs, and the small ones come first: a failure is likeliest to be met there, and
    a batch of one needs no bisection.
    """
    for later in reversed(range(slots)):
        if start < end:
            start += min(batch, max(1, end - start - later * batch))
            yield start


def _bisect(cuts: Sequence[int], slots: int, batch: int) -> Iterator[int]:
    """Lengths that split the gaps between `cuts` evenly, front first."""
    for start, end in pairwise(cuts):
        while slots and end - start > 1:
            start += min(batch, max(1, (end - start) // (slots + 1)))
            slots -= 1
            yield start


def _places(line: _Line, runs: Iterable[Ids]) -> tuple[Place, ...]:
    shortest: dict[int, Ids] = {}
    for ids in sorted(runs, key=lambda ids: (ids == line.ids[: len(ids)], -len(ids), ids)):
        shortest.update(dict.fromkeys(ids, ids))
    return tuple(
        Place(request.id, position, shortest.get(request.id), line.held.get(request.id))
        for position, request in enumerate(line.waiting, 1)
    )
