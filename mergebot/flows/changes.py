"""Works out the change of each pull request of a stack, and which of them trunk has already."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core import reverts
from mergebot.core.decision import Blocker
from mergebot.core.model import EventKind, Pull
from mergebot.core.stack import Change, Commit, Flaw, Foreign, Landing, ghstack_prefix, is_ghstack
from mergebot.flows import lowers, relands, reviewed
from mergebot.flows.context import Context
from mergebot.flows.lowers import Lineage, Lower
from mergebot.git import build, history, ledger, own, replaced, undoing
from mergebot.git.clone import Missing
from mergebot.git.own import OwnCommits, Tangle
from mergebot.replies import changes as words

_SUBTREE = re.compile(r"^git-subtree-dir: ", re.M)
_CLAIMS_CHECKED = 200
_STRAYS_COMPARED = 250


@dataclass(frozen=True)
class Members:
    """The pull requests of a stack, landed or not."""

    trunk: str
    pulls: Sequence[Pull]  # bottom first
    origs: Mapping[int, Commit]  # empty for a chain


def reconsidered(ctx: Context, tip: str, pull: Pull, landings: Sequence[Landing]) -> list[Landing]:
    """Counts a landing as reverted if someone reopened the pull request, and trunk may no longer have its change."""
    landing = ledger.standing(landings)
    if landing is None or not pull.is_open or not pull.events_of(EventKind.REOPENED):
        return list(landings)
    revert = landing.doubt or undoing.unannounced(ctx.clone, tip, landing, above=())
    return [replace(other, revert=revert) if other is landing else other for other in landings]


class ChangeReader:
    """Reads one stack against one tip of trunk."""

    def __init__(self, ctx: Context, members: Members, tip: str, landed: Mapping[int, list[Landing]]) -> None:
        self._ctx, self._clone, self._members, self._tip = ctx, ctx.clone, members, tip
        self._lineage = Lineage(ctx, tip, members.pulls)
        self._landed: dict[int, list[Landing]] = {}
        self._on_trunk = {landing.commit.sha for landings in landed.values() for landing in landings}
        self._note(members.pulls, landed)

    def landing(self, pull: Pull) -> Landing | None:
        """Gives the landing of a pull request that trunk has not undone."""
        return ledger.standing(self._landed[pull.number])

    def has_landed_whole(self, pull: Pull) -> bool:
        """Says whether its standing landing is of the change that it has now."""
        landing = self.landing(pull)
        if landing is None:
            return False
        commit = landing.commit
        if commit.sha == pull.merge_commit or not commit.parents:  # GitHub freezes a merged pull request
            return True
        if len(self._clone.fetch_surviving([pull.head, pull.base])) < len({pull.head, pull.base}):
            return True  # nothing shows that it changed, and nothing can hold the commits that are gone

        def landed_from(base: str | None) -> bool:
            if base is None:
                return False
            made = build.apply(self._clone, base, pull.head, build.tree_of(self._clone, commit.parents[0]))
            return made == commit.tree or build.holds(self._clone, base, pull.head, commit.tree)

        if landed_from(history.merge_base(self._clone, pull.base, pull.head)):
            return True
        found = own.own_commits(self._clone, pull.head, self._foreign(pull, self._lowers(pull)))
        return isinstance(found, OwnCommits) and landed_from(found.base)

    def change(self, pull: Pull) -> Change | Blocker:
        """Gives the change of a member that has not landed."""
        clone, members, orig = self._clone, self._members, self._members.origs.get(pull.number)
        try:
            clone.fetch([pull.head, pull.base])
        except Missing:
            return words.commits_gone(pull.number)
        fork_point = history.merge_base(clone, pull.base, pull.head)
        merge_base = history.merge_base(
            clone, self._tip, members.origs[members.pulls[-1].number].sha if orig else pull.head
        )
        if fork_point is None or merge_base is None:
            return words.unrelated(pull.number, members.trunk)
        below = self._lowers(pull)
        shown = Change(pull, fork_point, pull.head, fork_point, merge_base, commits=(), foreign=Foreign((pull.base,)))
        change = self._of_orig(shown, orig) if orig else self._of_branch(shown, below)
        if isinstance(change, Blocker):
            return change
        edits = history.edits(clone, change.base, change.head)
        change = replace(
            change,
            commits=change.commits or (history.commit(clone, change.head),),
            paths=tuple(edit.path for edit in edits),
            submodules=tuple(edit.path for edit in edits if history.SUBMODULE in edit.modes),
            reverted=(*relands.earlier_landings(self._ctx, pull, self._tip), *self._landed[pull.number]),
        )
        change = self._with_reverts(self._with_past(change, below))
        outdated = () if orig else reviewed.outdated_by_new_base(self._ctx, change, self._tip, below)
        return replace(change, flaws=(*change.flaws, *self._flaws(change)), outdated_reviews=frozenset(outdated))

    def _note(self, pulls: Sequence[Pull], landed: Mapping[int, list[Landing]]) -> None:
        for pull in pulls:
            landings = reconsidered(self._ctx, self._tip, pull, landed[pull.number])
            if landing := ledger.standing(landings):
                revert = undoing.unannounced(self._clone, self._tip, landing, self._on_trunk)
                landings = [replace(other, revert=revert) if other is landing else other for other in landings]
            self._landed[pull.number] = landings

    def _read_landings(self, pulls: Sequence[Pull]) -> None:
        unread = [pull for pull in pulls if pull.number not in self._landed]
        landed = self._ctx.landed_on(self._tip, unread)
        self._on_trunk.update(landing.commit.sha for landings in landed.values() for landing in landings)
        self._note(unread, landed)

    def _present(self, pull: Pull) -> Sequence[Pull]:
        """Gives the members below it."""
        numbers = [member.number for member in self._members.pulls]
        return self._members.pulls[: numbers.index(pull.number)] if pull.number in numbers else ()

    def _lowers(self, pull: Pull) -> list[Lower]:
        """Lists those that are or were below it, each reverted one followed by its relands."""
        present = self._present(pull)
        # A chain's bases lead to its members, and on from there. ghstack's do not.
        uppers = [*present, pull] if is_ghstack(pull) else [pull]
        every = {lower.pull.number: lower for upper in uppers for lower in self._lineage.below(upper)}
        every |= {member.number: Lower(member) for member in present}
        every.pop(pull.number, None)
        self._read_landings([lower.pull for lower in every.values()])
        found: dict[int, Lower] = {}
        for lower in every.values():
            found[lower.pull.number] = lower
            successor = lower.pull
            while successor not in present and (reland := self._reland_of(successor)) and reland != pull:
                self._read_landings([successor := reland])
                found.setdefault(reland.number, Lower(reland, lower.stacked))
        return list(found.values())

    def _reland_of(self, pull: Pull) -> Pull | None:
        landings = self._landed[pull.number]
        revert = landings[-1].revert if landings and not pull.is_open else None
        return relands.find(self._ctx, pull, revert) if revert else None

    def _foreign(self, pull: Pull, below: Sequence[Lower]) -> Foreign:
        heads = self._clone.fetch_surviving(sha for lower in below for sha in lowers.versions(lower.pull, pull))
        landings = [(lower.pull.head, self.landing(lower.pull)) for lower in below]
        squashed = tuple((head, landing.commit.sha) for head, landing in landings if landing)
        return Foreign((self._tip, pull.base, *heads), squashed)

    def _of_orig(self, shown: Change, orig: Commit) -> Change | Blocker:
        if not build.same_change(self._clone, (shown.base, shown.head), (orig.parents[0], orig.sha)):
            return words.out_of_sync(
                shown.pull.number, "its `orig` commit makes another change than the pull request shows"
            )
        return replace(shown, base=orig.parents[0], head=orig.sha, commits=(orig,))

    def _of_branch(self, shown: Change, below: Sequence[Lower]) -> Change | Blocker:
        pull = shown.pull
        foreign = self._foreign(pull, below)
        found = own.own_commits(self._clone, pull.head, foreign)
        strays = self._strays(pull, below)
        if (isinstance(found, Tangle) or found.base != shown.base or strays) and (orig := self._direct_orig(shown)):
            return replace(shown, commits=(orig,))
        if isinstance(found, Tangle):
            return words.tangled(pull, found.merge, found.paths, found.lost_edit, self._members.trunk)
        dropped: list[Commit] = []
        flaws = list(self._history_flaws(pull, found.commits))
        for lower, commits in strays:
            if lower not in self._present(pull) and not self._stands(lower):
                was_reverted = bool(self._landed[lower.number])
                return words.holds_unlanded(pull, lower.number, commits, was_reverted, self._members.trunk)
            dropped += commits
            flaws.append(words.holds_dropped(lower.number, commits, self._ctx.handle))
        written = tuple(commit for commit in found.commits if len(commit.parents) < 2)
        return replace(
            shown, base=found.base, commits=written, foreign=foreign, dropped=tuple(dropped), flaws=tuple(flaws)
        )

    def _direct_orig(self, shown: Change) -> Commit | None:
        """Gives the `orig` of a `ghstack --direct` pull request, if it makes the change that GitHub shows.

        Such a head keeps every commit that it ever merged, also when its tree has long been rid of them.
        """
        prefix = ghstack_prefix(shown.pull)
        sha = self._ctx.tip(f"{prefix}/orig") if prefix else None
        if sha is None or not self._clone.fetch_surviving([sha]):
            return None
        orig = history.commit(self._clone, sha)
        same = orig.parents and build.same_change(self._clone, (shown.base, shown.head), (orig.parents[0], sha))
        return orig if same else None

    def _stands(self, lower: Pull) -> bool:
        landing = self.landing(lower)
        return landing is not None and landing.doubt is None

    def _strays(self, pull: Pull, below: Sequence[Lower]) -> list[tuple[Pull, list[Commit]]]:
        """Finds, for each lower pull request, its commits under this one that will not be on trunk in any form."""
        clone, present = self._clone, self._present(pull)
        former = [lower.pull for lower in below if lower.pull not in present]
        if not former and not any(lower.events_of(EventKind.FORCE_PUSHED) for lower in present):
            return []
        landed = [lower for lower in former if self._stands(lower)]
        heads = clone.fetch_surviving(lower.head for lower in [*present, *filter(self.has_landed_whole, landed)])
        sound = [self._tip, pull.base, *heads]
        held = [commit for commit in history.beyond(clone, [pull.head], sound) if len(commit.parents) == 1]
        landings = [landing.commit.sha for landing in map(self.landing, landed) if landing]
        found = []
        for lower in below:
            versions = clone.fetch_surviving(lowers.versions(lower.pull, pull))
            theirs = {commit.sha for commit in history.beyond(clone, versions, sound)}
            commits = [commit for commit in held if commit.sha in theirs]
            held = [commit for commit in held if commit.sha not in theirs]
            if 0 < len(commits) <= _STRAYS_COMPARED:
                new = history.beyond(clone, heads, [self._tip, pull.head])
                new = [commit for commit in new if len(commit.parents) == 1]
                commits = replaced.unreplaced(clone, commits, new, [*heads, *landings, self._tip])
            if commits:
                found.append((lower.pull, commits))
        return found

    def _with_past(self, change: Change, below: Sequence[Lower]) -> Change:
        present = [member.number for member in self._present(change.pull)]
        stacked = [lower.pull.number for lower in below if lower.stacked]
        # Its earlier landings name what they were built on, also where the branches that showed it are gone.
        named = [number for landing in change.reverted for number in landing.dependencies if number not in stacked]
        once = [thread for thread in self._ctx.threads(named) if isinstance(thread, Pull)]
        self._read_landings(once)
        numbers = dict.fromkeys([*(pull.number for pull in once), *stacked])
        landings = [landing for number in numbers for landing in self._landed[number]]
        undone = [replace(landing, revert=landing.revert or landing.doubt) for landing in landings]
        return replace(
            change,
            below=tuple(present),
            reverted_below=tuple(landing for landing in undone if landing.revert),
            landed_below=tuple(landing for landing in undone if not landing.revert and landing.pull not in present),
        )

    def _with_reverts(self, change: Change) -> Change:
        """Holds what it says that it reverts against what it does. A claim about files that it leaves alone is void."""
        ctx, clone = self._ctx, self._clone
        texts = [change.pull.title, change.pull.body, *(commit.message for commit in change.commits)]
        claims = [claim for text in texts for claim in reverts.claims(text.replace("\r", ""), ctx.repo)]
        targets = list(dict.fromkeys(claim.target for claim in claims))[:_CLAIMS_CHECKED]
        shas = [history.resolve(clone, self._tip, target) for target in targets if isinstance(target, str)]
        threads = ctx.threads([target for target in targets if isinstance(target, int)])
        landed = ctx.landed_on(self._tip, [thread for thread in threads if isinstance(thread, Pull)])
        shas += [landing.commit.sha for landing in map(ledger.standing, landed.values()) if landing]
        commits = [history.commit(clone, sha) for sha in dict.fromkeys(shas) if sha]
        touched = [commit for commit in commits if undoing.touches(clone, commit, change.base, change.head)]
        undone = [commit.sha for commit in touched if undoing.undoes(clone, commit, change.base, change.head)]
        unsure = [commit.sha for commit in touched if commit.sha not in undone]
        return replace(change, reverts=tuple(undone), claims=tuple(unsure))

    def _history_flaws(self, pull: Pull, commits: Sequence[Commit]) -> Iterator[Flaw]:
        if not pull.from_fork and self._ctx.is_trunk(pull.head_branch):
            yield words.head_is_trunk(pull.head_branch)
        elif grafted := [commit for commit in commits if not commit.parents or _SUBTREE.search(commit.message)]:
            yield words.adds_subtree(grafted)
        if any(len(commit.parents) > 1 for commit in commits):
            for landing in self._landed[pull.number]:
                if undoing.is_held_without_revert(self._clone, pull.head, landing):
                    yield words.merged_its_landing(landing, self._ctx.handle)

    def _flaws(self, change: Change) -> Iterator[Flaw]:
        """Yields a doubt about a landed member, on the lowest one above it that has not landed."""
        for lower in reversed(self._present(change.pull)):
            landing = self.landing(lower)
            if landing is None:
                return
            if landing.doubt:
                yield words.revert_claimed(lower.number, landing.doubt, self._ctx.handle)
