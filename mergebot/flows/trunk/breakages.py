"""Finds trunk's breakages in its results, with their suspects and what the evidence says so far. No I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from mergebot.core.breakage import BreakageNote, Finding
from mergebot.flows.trunk.results import JobHistory, Result, ResultState, TrunkHistory
from mergebot.triage.baselines import WholeJob

SHOWINGS, SHOWINGS_IF_FLAKY = 2, 4  # on the culprit itself


@dataclass(frozen=True, kw_only=True)
class Breakage:
    """Signatures that a job shows on trunk now, and that first appeared together."""

    job: WholeJob
    signatures: tuple[str, ...]
    suspects: tuple[str, ...]  # oldest first; none if the commit that fails had passed before
    parent: str | None  # the last commit that got through without them; None if there is none in sight
    newest: str  # the newest commit that shows them
    first_seen: datetime | None
    showings: int  # in how many runs, on any commit
    finding: Finding = Finding.SEARCHING
    is_settled: bool = False  # its issue has the finding, so the results behind that were not read again

    @property
    def culprit(self) -> str | None:
        return self.suspects[0] if self.finding is Finding.CULPRIT else None

    def may_be_from(self, suspects: Sequence[str]) -> bool:
        """Whether the culprit may be one of these commits, as far as either side knows."""
        return not suspects or not self.suspects or self.parent is None or not set(suspects).isdisjoint(self.suspects)


def find(trunk: TrunkHistory, notes: Sequence[BreakageNote] = ()) -> list[Breakage]:
    """Lists every job's breakages, oldest first. `notes` are what their issues hold."""
    found = [_recalled(breakage, notes) for history in trunk.jobs for breakage in _of_job(trunk, history, notes)]
    age = {sha: index for index, sha in enumerate(trunk.commits)}
    return sorted(found, key=lambda it: (-age.get(it.parent or "", len(age)), it.job.name, it.signatures))


def grouped(breakages: Sequence[Breakage]) -> list[list[Breakage]]:
    """Groups the jobs that fail alike since the same commits. The first of each group is the one to follow up."""
    groups: list[list[Breakage]] = []
    best_known_first = sorted(breakages, key=lambda it: (not it.is_settled, it.parent is None, len(it.suspects)))
    for breakage in best_known_first:
        for group in groups:
            fails_alike = not set(group[0].signatures).isdisjoint(breakage.signatures)
            if fails_alike and breakage.may_be_from(group[0].suspects) and all(breakage.job != it.job for it in group):
                group.append(breakage)
                break
        else:
            groups.append([breakage])
    return sorted(groups, key=lambda group: breakages.index(group[0]))


def is_over(trunk: TrunkHistory, history: JobHistory, signature: str) -> bool:
    """Whether the newest result that knows of the signature lacks it."""
    words = (history.last_word(sha, signature) for sha in trunk.commits)
    return next((word for word in words if word is not None), None) is False


def showings_on(history: JobHistory, sha: str, breakage: Breakage) -> list[Result]:
    """Lists the runs on one commit that show the breakage's most constant signature."""
    return max(([result for result in history.on(sha) if result.shows(it)] for it in breakage.signatures), key=len)


def showings_needed(trunk: TrunkHistory, history: JobHistory, breakage: Breakage) -> int:
    is_flaky = all(history.tests.get(signature) in trunk.flaky_tests for signature in breakage.signatures)
    return SHOWINGS_IF_FLAKY if is_flaky else SHOWINGS


def is_constant(trunk: TrunkHistory, history: JobHistory, breakage: Breakage) -> bool:
    """Whether one suspect is left, and it has shown the breakage too often for a flake."""
    if len(breakage.suspects) != 1:
        return False
    return len(showings_on(history, breakage.suspects[0], breakage)) >= showings_needed(trunk, history, breakage)


def fresh_passes(history: JobHistory, breakage: Breakage) -> list[Result]:
    """Lists the parent's runs that got through without the breakage, and started after it was first seen."""
    return [
        result
        for result in history.on(breakage.parent or "")
        if all(map(result.clears, breakage.signatures))
        and (started_at := result.oldest_shard_at or result.started_at)
        and breakage.first_seen
        and started_at > breakage.first_seen
    ]


def _of_job(trunk: TrunkHistory, history: JobHistory, notes: Sequence[BreakageNote]) -> Iterator[Breakage]:
    together: dict[object, list[Breakage]] = {}
    for signature, newest in _shown_now(trunk, history).items():
        traced = _trace(trunk, history, signature, newest)
        # Where the results do not reach back to their start, only their issues tell whether two began together.
        known = _recalled(traced, notes) if traced.parent is None else traced
        together.setdefault((known.suspects, known.parent, known.finding, known.is_settled), []).append(traced)
    for parts in together.values():
        breakage = replace(
            parts[0],
            signatures=tuple(sorted(part.signatures[0] for part in parts)),
            first_seen=max((part.first_seen for part in parts if part.first_seen), default=None),
            showings=max(part.showings for part in parts),
        )
        yield replace(breakage, finding=Finding.CULPRIT) if _is_confirmed(trunk, history, breakage) else breakage


def _shown_now(trunk: TrunkHistory, history: JobHistory) -> dict[str, str]:
    """Gives the signatures of the newest result, and those that a result which was cut short may hide."""
    shown: dict[str, str] = {}
    for sha in trunk.commits:
        for result in reversed(history.on(sha)):
            if result.state is ResultState.DONE:
                shown = dict.fromkeys(sorted(result.signatures | result.carried), sha) | shown
                if result.got_through:
                    return shown
    return shown


def _trace(trunk: TrunkHistory, history: JobHistory, signature: str, newest: str) -> Breakage:
    """Follows one signature back to the last commit that once got through without it."""
    commits = trunk.commits[trunk.commits.index(newest) :]
    end = next((n for n, sha in enumerate(commits) if any(it.clears(signature) for it in history.on(sha))), None)
    parent = None if end is None else commits[end]
    fails_now_too = parent is not None and history.last_word(parent, signature) is True
    bad = [n for n, sha in enumerate(commits[:end]) if history.last_word(sha, signature)]
    showings = [result for n in bad for result in history.on(commits[n]) if result.shows(signature)]
    if parent and fails_now_too:
        showings += [result for result in history.on(parent) if result.shows(signature)]
    # With no parent in sight, the oldest commit that shows it stands for all those before.
    suspects = commits[bad[-1] : bad[-1] + 1 if end is None else end] if bad else ()
    return Breakage(
        job=history.job,
        signatures=(signature,),
        suspects=tuple(reversed(suspects)),
        parent=parent,
        newest=newest,
        first_seen=min((result.finished_at for result in showings if result.finished_at), default=None),
        showings=len(showings),
        finding=Finding.OUTSIDE if fails_now_too and len(showings) > 1 else Finding.SEARCHING,
    )


def _is_confirmed(trunk: TrunkHistory, history: JobHistory, breakage: Breakage) -> bool:
    if breakage.finding is not Finding.SEARCHING or not is_constant(trunk, history, breakage):
        return False
    since_parent = takewhile(lambda sha: sha != breakage.parent, trunk.commits)
    showings = [it for sha in since_parent for it in history.on(sha) if any(map(it.shows, breakage.signatures))]
    # The parent may have passed only because a cause outside the repository had just ended.
    return any(_outlasts(showing, passed) for passed in fresh_passes(history, breakage) for showing in showings)


def _outlasts(one: Result, other: Result) -> bool:
    """Whether the one run started no earlier than the other and ended no earlier."""
    if not (one.started_at and one.finished_at and other.started_at and other.finished_at):
        return False
    return one.started_at >= other.started_at and one.finished_at >= other.finished_at


def _recalled(breakage: Breakage, notes: Sequence[BreakageNote]) -> Breakage:
    """Takes the finding from the issue of a breakage that is settled, unless trunk has passed since."""
    for note in notes:
        if note.finding is Finding.SEARCHING or note.is_over or not note.covers(breakage.job.name, breakage.signatures):
            continue
        if breakage.parent in (None, note.parent):
            return replace(
                breakage,
                suspects=tuple(note.suspects),
                parent=note.parent,
                first_seen=note.first_seen,
                finding=note.finding,
                is_settled=True,
            )
    return breakage
