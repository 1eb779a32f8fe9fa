"""Finds the pull requests that were ever below one: a rebase or a new base takes it off them, but not their past."""

import itertools
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from mergebot.core import bases, message
from mergebot.core.bases import Tenure
from mergebot.core.model import EventKind, Pull
from mergebot.core.stack import MAX_DEPTH, Commit, ghstack_prefix, head_behind, is_ghstack
from mergebot.flows.context import Reader
from mergebot.flows.stacks import relands
from mergebot.git import history
from mergebot.github import branches

_PUSHES_READ = 100
_CLOSED_READ = 10  # of one branch's pull requests; a long-lived branch has one for every release
# By head. These outlast a refresh, because the past of a head does not change.
_once_under = weakref.WeakKeyDictionary[Reader, dict[str, list[int]]]()


@dataclass(frozen=True)
class Lower:
    pull: Pull
    stacked: bool = True  # False if it was not open when its branch became the base, so that they made no stack
    by_commits: bool = False  # no base links the two: it has landed, and the upper one holds commits of it


def behind(ctx: Reader, tenure: Tenure) -> Lower | None:
    """Finds the pull request whose head a base was: the one that was open when the base was taken, else the last."""
    name = head_behind(tenure.branch)
    links = ctx.remember(("pulls from", name), lambda: branches.pulls_from(ctx.api, name))
    links = [link for link in links if link.is_open or link in links[-_CLOSED_READ:]]
    ctx.threads([link.number for link in links])
    pulls = [ctx.pull(link.number) for link in reversed(links)]
    if lower := next((pull for pull in pulls if bases.was_open(pull, tenure.since)), None):
        return Lower(lower)
    lower = next((pull for pull in pulls if tenure.until is None or pull.created_at <= tenure.until), None)
    return Lower(lower, stacked=False) if lower else None


def versions(lower: Pull, upper: Pull) -> list[str]:
    """Lists the heads that a lower pull request has had, except from a time when the two were the other way round."""

    def is_above(base: str) -> bool:
        return not upper.from_fork and head_behind(base) == upper.head_branch

    forced = lower.events_of(EventKind.FORCE_PUSHED)
    former = [event.before for event in forced if event.before and not is_above(bases.base_at(lower, event.at))]
    return former if is_above(lower.base_branch) else [*former, lower.head]


class Lineage:
    """The past of the pull requests of one stack, given bottom first. It asks GitHub only about others."""

    def __init__(self, ctx: Reader, tip: str, known: Sequence[Pull]) -> None:
        self._ctx, self._tip, self._known = ctx, tip, known
        self._places = {pull.number: place for place, pull in enumerate(known)}
        self._by_head = {pull.head_branch: pull for pull in known if not pull.from_fork}
        self._ghstack_commits: dict[str, Commit] | None = None

    def below(self, pull: Pull) -> list[Lower]:
        """Lists those that it was ever above, bottom first. A reland was above all that its original was."""
        found: dict[int, Lower] = {}
        uppers = [*relands.originals(self._ctx, pull), pull]
        seen = {upper.number for upper in uppers}
        for upper in uppers:
            self._walk(upper, Tenure("", upper.created_at, None), found, seen, stacked=True)
        return list(found.values())

    def _walk(self, upper: Pull, during: Tenure, found: dict[int, Lower], seen: set[int], stacked: bool) -> None:
        for lower, tenure in self._under(upper, during):
            number = lower.pull.number
            if number not in seen and len(seen) < 2 * MAX_DEPTH:
                seen.add(number)
                # What the lower one had left by then, or took later, was never in one stack with the upper.
                until = min(filter(None, [during.until, tenure.until]), default=None)
                shared = Tenure(tenure.branch, max(during.since, tenure.since), until)
                self._walk(lower.pull, shared, found, seen, stacked and lower.stacked)
                found[number] = Lower(lower.pull, stacked and lower.stacked)

    def _under(self, upper: Pull, during: Tenure) -> Iterator[tuple[Lower, Tenure]]:
        if is_ghstack(upper):
            threads = self._ctx.threads(self._once_under_ghstack(upper) if upper.number in self._places else [])
            yield from ((Lower(thread), during) for thread in threads if isinstance(thread, Pull))
            return
        for tenure in reversed(bases.tenures(upper)):
            if _is_before(tenure.until, during.since) or _is_before(during.until, tenure.since):
                continue
            if not self._ctx.is_trunk(tenure.branch) and (lower := self._behind(tenure)):
                yield lower, tenure

    def _behind(self, tenure: Tenure) -> Lower | None:
        known = self._by_head.get(head_behind(tenure.branch))
        return Lower(known) if known and bases.was_open(known, tenure.since) else behind(self._ctx, tenure)

    def _once_under_ghstack(self, pull: Pull) -> list[int]:
        known = _once_under.setdefault(self._ctx, {})
        if pull.head not in known:
            known[pull.head] = (
                _named_in_earlier_origs(self._ctx, self._tip, pull) if self._stood_elsewhere(pull) else []
            )
        return known[pull.head]

    def _stood_elsewhere(self, pull: Pull) -> bool:
        """Says whether its `base`, which only gains commits, ever had a tree that is neither trunk's nor a lower one's.

        This spares a request for each pull request of a stack that only ever moved as a whole.
        """
        clone = self._ctx.clone
        if self._ghstack_commits is None:
            tips = clone.fetch_surviving(sha for known in self._known for sha in (known.head, known.base))
            self._ghstack_commits = {commit.sha: commit for commit in history.beyond(clone, tips, [self._tip])}
        commits = self._ghstack_commits
        lower_heads = [known.head for known in self._known[: self._places[pull.number]]]
        explained = {commit.tree for commit in _reachable(commits, lower_heads)}
        return any(
            commit.tree not in explained
            and not any(history.commit(clone, sha).tree == commit.tree for sha in commit.parents if sha not in commits)
            for commit in _reachable(commits, [pull.base])
        )


def _named_in_earlier_origs(ctx: Reader, tip: str, pull: Pull) -> list[int]:
    """Reads the earlier versions of a ghstack `orig` branch, whose commits name what was below it then."""
    pushes = itertools.islice(branches.pushes(ctx.api, str(ctx.repo), f"{ghstack_prefix(pull)}/orig"), _PUSHES_READ)
    # ghstack uses a branch's name again once it has been deleted.
    replaced = [push.before for push in pushes if push.at >= pull.created_at and push.before.strip("0")]
    texts = [commit.message for commit in history.beyond(ctx.clone, ctx.clone.fetch_surviving(replaced), [tip])]
    ctx.recognise(texts)
    named = [number for text in texts for name, number in message.named_pulls(text) if ctx.repo.is_named(name)]
    return list(dict.fromkeys(named))


def _is_before(one: datetime | None, other: datetime) -> bool:
    return one is not None and one < other


def _reachable(commits: Mapping[str, Commit], tips: Iterable[str]) -> Iterator[Commit]:
    todo, seen = list(tips), set()
    while todo:
        sha = todo.pop()
        if sha in commits and sha not in seen:
            seen.add(sha)
            todo += commits[sha].parents
            yield commits[sha]
