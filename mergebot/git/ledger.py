"""Reads from trunk's history what has landed and what was reverted. Labels and closed states are no evidence."""

from collections.abc import Collection, Sequence
from typing import Protocol

from mergebot.core import message, provenance, reverts
from mergebot.core.model import EventKind, Pull, Repo
from mergebot.core.stack import Commit, Landing, is_ghstack
from mergebot.git import graph, history, undoing
from mergebot.git.clone import Clone

_REVERTS = "--grep=^This reverts commit "
_NAMED_AT_MOST = 300  # past this, one pattern for every number is quicker than a list of them


class Mergeable(Protocol):
    @property
    def number(self) -> int: ...

    @property
    def merge_commit(self) -> str | None: ...


def naming(clone: Clone, tip: str, pulls: Sequence[Mergeable]) -> list[Commit]:
    """Commits that may land these numbers, and all reverts. History is searched back to before they were opened."""
    numbers = "|".join(str(pull.number) for pull in pulls) if len(pulls) <= _NAMED_AT_MOST else "[0-9]+"
    landing = f"--grep=^{message.RESOLVED}.*/pull/({numbers})[^0-9]*$"
    with clone.lock:
        _reach_before(clone, tip, pulls)
        return history.search(clone, tip, "-E", "-i", landing, f"--grep={reverts.GREP}", whole=False)[::-1]


def _reach_before(clone: Clone, tip: str, pulls: Sequence[Mergeable]) -> None:
    """Fetches history until all that is left out existed before these were opened, and so cannot land them.

    Dates alone prove nothing. But a pull request's first head existed when it was opened, with all that it descends
    from. Until a force-push, that head stays among the commits that the branch has and trunk lacks.
    """
    clone.fetch([tip])
    if not clone.boundary:
        return
    provable = [pull for pull in pulls if isinstance(pull, Pull) and _keeps_its_first_head(pull)]
    heads = [next((event.before for event in pull.events_of(EventKind.FORCE_PUSHED)), pull.head) for pull in provable]
    if len(provable) < len(pulls) or None in heads:
        return clone.deepen(whole=True)
    # This also covers a first head that reached trunk under another pull request.
    graph.reach_back_to(clone, min(pull.created_at for pull in provable))
    if clone.boundary:
        there = clone.fetch_surviving(filter(None, heads))
        own = {commit.sha for commit in history.beyond(clone, there, [tip])}  # each descends from all that is left out
        if not own.issuperset(heads):
            clone.deepen(whole=True)


def _keeps_its_first_head(pull: Pull) -> bool:
    """After a landing, a branch may have been fast-forwarded to trunk. A ghstack head never reaches trunk."""
    return is_ghstack(pull) or (pull.is_open and not pull.events_of(EventKind.REOPENED))


def landings(clone: Clone, repo: Repo, tip: str, pulls: Sequence[Mergeable]) -> dict[int, list[Landing]]:
    """Each pull request's landings, oldest first."""
    found = naming(clone, tip, pulls)
    landed: dict[int, list[Landing]] = {pull.number: [] for pull in pulls}
    for commit in found:
        for number in landed.keys() & message.landed_by(commit, repo):
            landed[number].append(Landing(number, commit, message.dependencies(commit.message)))
    for pull in pulls:
        known = [landing.commit.sha for landing in landed[pull.number]]
        if pull.merge_commit and pull.merge_commit not in known and history.contains(clone, tip, pull.merge_commit):
            landed[pull.number].append(Landing(pull.number, history.commit(clone, pull.merge_commit)))
    if not any(landed.values()):
        return landed
    claimed = undoing.ClaimedReverts(clone, repo, tip, found)
    return {number: [claimed.judge(landing) for landing in every] for number, every in landed.items()}


def revert_of_any(clone: Clone, repo: Repo, tip: str, pull: Mergeable, shas: Sequence[str]) -> Commit | None:
    """Finds a commit that reverts, or says that it reverts, one of these commits of a pull request."""
    claimed = undoing.ClaimedReverts(clone, repo, tip, naming(clone, tip, [pull]))
    judged = (claimed.judge(Landing(pull.number, history.commit(clone, sha))) for sha in shas)
    return next((part.revert or part.doubt for part in judged if part.revert or part.doubt), None)


def standing(landed: Sequence[Landing]) -> Landing | None:
    return next((each for each in reversed(landed) if each.revert is None), None)


def dependants(clone: Clone, repo: Repo, tip: str, numbers: Collection[int]) -> set[int]:
    """Gives the pull requests whose landings, reverted or not, name one of these as a dependency, or one another.

    A button's commit is left out, since its line may come from a description.
    """
    every = set(numbers)
    while True:
        listed = "|".join(map(str, sorted(every)))
        found = history.search(clone, tip, "-E", f"--grep=^ghstack dependencies: (.*, )?#({listed})([^0-9]|$)")
        above = {
            number
            for commit in found
            if every.intersection(message.dependencies(commit.message)) and not message.is_from_button(commit)
            for number in message.landed_by(commit, repo)
        }
        if above <= every:
            return every.difference(numbers)
        every |= above


def in_order(clone: Clone, every: Sequence[Landing]) -> list[Landing]:
    """As trunk holds them, oldest first."""
    shas = [each.commit.sha for each in every]
    if len(shas) < 2:
        return list(every)
    oldest = graph.merge_bases(clone, "--octopus", *shas)[0]
    order = [oldest, *graph.rev_list(clone, "--topo-order", "--reverse", *shas, f"^{oldest}")]
    place = {sha: n for n, sha in enumerate(order)}
    return sorted(every, key=lambda each: place[each.commit.sha])


def reverts_asked_in(clone: Clone, tip: str, url: str) -> list[Commit]:
    """The reverts that the comment at `url` asked for, newest first."""
    found = history.search(clone, tip, "--topo-order", "-F", f"--grep={url}")
    return [each for each in found if provenance.asked_in(each.message) == url]


def picked(clone: Clone, branch: str, trunk: str) -> Collection[str]:
    """The trunk commits that the commit `branch` holds a cherry-pick of, and has not reverted."""
    found = history.log(clone, "--grep=^(cherry picked from commit ", _REVERTS, branch, f"^{trunk}")[::-1]
    undone = Reverts(found)
    return {sha for commit in found if not undone.of(commit) for sha in provenance.picked_from(commit.message)}


class Reverts:
    """Takes `This reverts commit` at its word, which is enough for a listing. `landings` looks at the trees too."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._naming: dict[str, list[tuple[str, Commit]]] = {}
        for commit in commits:
            for target in message.reverted_commits(commit.message):
                self._naming.setdefault(target[:7], []).append((target, commit))

    def of(self, commit: Commit, seen: frozenset[str] = frozenset()) -> Commit | None:
        """The revert of `commit` that has not been reverted itself."""
        seen |= {commit.sha}
        naming = [each for target, each in self._naming.get(commit.sha[:7], []) if commit.sha.startswith(target)]
        return next((each for each in reversed(naming) if each.sha not in seen and not self.of(each, seen)), None)
