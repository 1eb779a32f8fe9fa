"""What became of the pull requests of a stack, and of those that were once below them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core import message
from mergebot.core.model import EventKind, Pull
from mergebot.core.stack import Commit, Foreign, Landing, ghstack_prefix, is_ghstack
from mergebot.flows.context import Reader
from mergebot.flows.stacks import landed_commits, lower_pulls, relands, shared_commits
from mergebot.flows.stacks.lower_pulls import Lineage, Lower
from mergebot.git import build, history, ledger, own, undoing, unlanded


@dataclass(frozen=True)
class Members:
    """The pull requests of a stack, landed or not."""

    trunk: str
    pulls: Sequence[Pull]  # bottom first
    origs: Mapping[int, Commit]  # empty for a chain


@dataclass(frozen=True)
class SharedPast:
    """The landed pull requests whose commits one holds, though it never had them as its base."""

    lowers: Sequence[Pull] = ()  # their commits are not its own
    relanded: Sequence[Landing] = ()  # reverted, and it brings them back on purpose


def standing_for_merge(ctx: Reader, tip: str, pull: Pull, landings: Sequence[Landing]) -> Landing | None:
    """Gives the landing of a commanded pull request, unless it was reopened and trunk may no longer have its change."""
    landing = ledger.standing(landings)
    if landing and _is_reopened(pull) and (landing.doubt or undoing.unannounced(ctx.clone, tip, landing, above=())):
        return None
    return landing


def _is_reopened(pull: Pull) -> bool:
    return pull.is_open and bool(pull.events_of(EventKind.REOPENED))


class StackPast:
    """Reads one stack against one tip of trunk. It looks harder for reverts than the ledger, as more depends on it."""

    def __init__(self, ctx: Reader, members: Members, tip: str, landed: Mapping[int, list[Landing]]) -> None:
        self.ctx, self.members, self.tip = ctx, members, tip
        self._lineage = Lineage(ctx, tip, members.pulls)
        self._places = {pull.number: place for place, pull in enumerate(members.pulls)}
        self._landed: dict[int, list[Landing]] = {}
        self._on_trunk: set[str] = set()
        self._shared: dict[int, SharedPast] = {}
        self._note(members.pulls, landed)
        # Read at once, the stack's commits answer most questions about each member without another process.
        if not members.origs:
            history.beyond(ctx.clone, [pull.head for pull in members.pulls if pull.is_open], [tip])

    def present(self, pull: Pull) -> dict[int, Pull]:
        """Gives the members below it by number, bottom first."""
        return {lower.number: lower for lower in self.members.pulls[: self._places.get(pull.number, 0)]}

    def lowers(self, pull: Pull) -> list[Lower]:
        """Lists those that it is or was built on, each reverted one followed by its relands."""
        by_commits = [Lower(lower, stacked=False, by_commits=True) for lower in self.shared(pull).lowers]
        return self._with_relands(pull, [*by_commits, *self._by_bases(pull)])

    def shared(self, pull: Pull) -> SharedPast:
        if pull.number not in self._shared:
            self._shared[pull.number] = SharedPast() if ghstack_prefix(pull) else self._read_shared(pull)
        return self._shared[pull.number]

    def _read_shared(self, pull: Pull) -> SharedPast:
        ctx, below = self.ctx, self._with_relands(pull, self._by_bases(pull))
        every = history.beyond(ctx.clone, [pull.head], self.foreign(pull, below).tips)
        commits = [commit for commit in every if len(commit.parents) == 1]
        if len(commits) < 2:
            return SharedPast()
        selves = [*relands.originals(ctx, pull), pull]
        known = {other.number for other in [*selves, *(lower.pull for lower in below)]}
        holders = shared_commits.holders(ctx, self.tip, pull, commits, known)
        self.read([*holders, *selves])
        earlier = [landing for version in selves for landing in self.landings(version.number)]
        holders = [
            other for other in holders if self._came_before(other, earlier) and not self._was_above(other, selves)
        ]
        standing = [landing.commit.tree for other in holders if self.stands(other) and (landing := self.landing(other))]
        relanded = []
        for other in holders:
            last = self.landings(other.number)[-1]
            if self.stands(other) or not last.commit.parents:
                continue
            is_back = any(build.holds(ctx.clone, last.commit.parents[0], last.commit.sha, tree) for tree in standing)
            if not is_back and shared_commits.is_reland(ctx, pull, commits, other, last):
                relanded.append(replace(last, revert=last.revert or last.doubt))
        # A reland takes its original's place, also towards those that were built on the original.
        originals = {landing.pull for landing in relanded}
        lowers = [other for other in holders if other.number not in originals and self._came_before(other, relanded)]
        return SharedPast(lowers, relanded)

    def _came_before(self, pull: Pull, others: Sequence[Landing]) -> bool:
        """Says whether it landed before all of these. Shared commits belong to whichever landed them first."""
        landings = self.landings(pull.number)
        return bool(landings) and all(
            history.contains(self.ctx.clone, other.commit.sha, landings[0].commit.sha) for other in others
        )

    def _was_above(self, upper: Pull, pulls: Sequence[Pull]) -> bool:
        below = {lower.pull.number for lower in self._lineage.below(upper)}
        return any(pull.number in below for pull in pulls)

    def _by_bases(self, pull: Pull) -> list[Lower]:
        present = self.present(pull)
        # A chain's bases lead to its members, and on from there. ghstack's do not.
        uppers = [*present.values(), pull] if is_ghstack(pull) else [pull]
        every = {lower.pull.number: lower for upper in uppers for lower in self._lineage.below(upper)}
        every |= {number: Lower(member) for number, member in present.items()}
        every.pop(pull.number, None)
        return list(every.values())

    def _with_relands(self, pull: Pull, lowers: Sequence[Lower]) -> list[Lower]:
        present = self.present(pull)
        self.read([lower.pull for lower in lowers])
        found: dict[int, Lower] = {}
        for lower in lowers:
            found[lower.pull.number] = lower
            reland = None if lower.pull.number in present else self._reland_of(lower.pull)
            while reland and reland.number != pull.number:
                self.read([reland])
                found.setdefault(reland.number, replace(lower, pull=reland))
                reland = self._reland_of(reland)
        return list(found.values())

    def foreign(self, pull: Pull, below: Sequence[Lower]) -> Foreign:
        heads = self.ctx.clone.fetch_surviving(sha for lower in below for sha in lower_pulls.versions(lower.pull, pull))
        squashed = tuple(
            (head, landing.commit.sha)
            for lower in below
            if (landing := self.landing(lower.pull))
            for head in lower_pulls.versions(lower.pull, pull)
            if head in heads
        )
        waiting = [
            lower.head for lower in self.present(pull).values() if lower.head in heads and not self.landing(lower)
        ]
        return Foreign((self.tip, pull.base, *heads), squashed, [self.tip, *waiting][-1])

    def read(self, pulls: Sequence[Pull]) -> None:
        """Looks up the landings of pull requests that are neither members nor among a member's `lowers`."""
        unread = [pull for pull in pulls if pull.number not in self._landed]
        self._note(unread, self.ctx.landed_on(self.tip, unread))

    def landings(self, number: int) -> list[Landing]:
        return self._landed[number]

    def landing(self, pull: Pull) -> Landing | None:
        """Gives its landing that trunk has not undone."""
        return ledger.standing(self._landed[pull.number])

    def stands(self, pull: Pull) -> bool:
        """Says whether it has landed, and nothing so much as claims to revert it."""
        landing = self.landing(pull)
        return landing is not None and landing.doubt is None

    def has_landed_whole(self, pull: Pull, landing: Landing) -> bool:
        """Says whether its landing is of the change that it has now."""
        clone, commit = self.ctx.clone, landing.commit
        if commit.sha == pull.merge_commit or not commit.parents:  # GitHub freezes a merged pull request
            return True
        if set(clone.fetch_surviving([pull.head, pull.base])) != {pull.head, pull.base}:
            return True  # nothing shows that it changed, and nothing can hold commits that are gone

        def has_landed(base: str, head: str) -> bool:
            made = build.apply(clone, base, head, build.tree_of(clone, commit.parents[0]))
            if made == commit.tree:
                return True
            # A landing may hold more than the change, unless that is because a later push took a part back.
            return build.holds(clone, base, head, commit.tree) and not unlanded.commits(clone, pull, commit.sha)

        if orig := self.members.origs.get(pull.number):
            # The stack may stand on an earlier version of it, but not on work that it never showed.
            shown = {version.tree for version in history.beyond(clone, [pull.head], [self.tip])}
            if orig.tree not in shown and not has_landed(orig.parents[0], orig.sha):
                return False
        fork_point = history.merge_base(clone, pull.base, pull.head)
        if fork_point is None or has_landed(fork_point, pull.head):
            return fork_point is not None
        found = own.own_commits(clone, pull.head, self.foreign(pull, self.lowers(pull)))
        return isinstance(found, own.OwnCommits) and has_landed(found.base, pull.head)

    def _note(self, pulls: Sequence[Pull], landed: Mapping[int, list[Landing]]) -> None:
        self._on_trunk.update(landing.commit.sha for landings in landed.values() for landing in landings)
        for pull in pulls:
            landings = landed[pull.number]
            self._landed[pull.number] = [self._examined(pull, landing) for landing in landings]

    def _examined(self, pull: Pull, landing: Landing) -> Landing:
        if landing.revert:
            return landing
        above = () if _is_reopened(pull) else self._on_trunk
        revert = undoing.unannounced(self.ctx.clone, self.tip, landing, above)
        doubt = landing.doubt or self._revert_of_a_part(pull, landing)
        # Whoever reopened it takes the claim for true, and landing it again harms nothing if it is not.
        return replace(landing, revert=revert or (doubt if _is_reopened(pull) else None), doubt=doubt)

    def _revert_of_a_part(self, pull: Pull, landing: Landing) -> Commit | None:
        """Finds a revert of an earlier commit of a "Rebase and merge", of which GitHub names only the last."""
        commit = landing.commit
        if commit.sha != pull.merge_commit or len(commit.parents) != 1 or message.numbered_in_subject(commit.message):
            return None
        try:
            earlier = landed_commits.commits_of_landing(self.ctx, landing).shas[:-1]
        except landed_commits.CommandFailed:
            return None
        return ledger.revert_of_any(self.ctx.clone, self.ctx.repo, self.tip, pull, earlier)

    def _reland_of(self, pull: Pull) -> Pull | None:
        landings = self._landed[pull.number]
        revert = landings[-1].revert if landings and not pull.is_open else None
        return relands.find(self.ctx, pull, revert) if revert else None
