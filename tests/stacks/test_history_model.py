"""Random histories of stacks, played against a model in which a change is just the files that its author wrote.

After every step trunk must hold exactly the landed, unreverted changes, and every other change must still be in its
pull request. A merge of an ordinary history must land. To run it long, and see the counts:

    HISTORY_SEEDS=200 pytest -s tests/stacks/test_history_model.py

HISTORY_FIRST sets the first seed.
"""

import collections
import contextlib
import itertools
import os
import random
from dataclasses import dataclass, field

import pytest

from mergebot.sandbox import ghstack
from mergebot.sandbox.model import Pull
from mergebot.sandbox.objects import Conflict
from tests.history import merge_trunk_in, one_run_per_command  # noqa: F401

FIRST = int(os.environ.get("HISTORY_FIRST", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("HISTORY_SEEDS", "2")))
STEPS = 16


@pytest.fixture(scope="module")
def counts():
    counted = collections.Counter()
    yield counted
    print("".join(f"\n{name}: {count}" for name, count in sorted(counted.items())))


@dataclass(eq=False)
class Part:
    pull: Pull
    own: dict  # contents by path; None deletes
    below: list  # the parts that it stands on now, bottom first
    ever_below: set
    branches: dict = field(default_factory=dict)  # by head branch: its pull request, and then its relands
    replaced: dict | None = None  # while it is landed, what trunk had in its paths before
    commit: str | None = None
    amended_out: set = field(default_factory=set)
    reverts: list = field(default_factory=list)  # each reverted landing, with trunk just after the revert
    is_out_of_sync: bool = False  # a ghstack part below it was resubmitted without it
    was_rewritten: bool = False
    merged_trunk: bool = False

    @property
    def is_landed(self):
        return self.replaced is not None

    @property
    def is_open(self):
        return not self.is_landed and self.pull.state == "OPEN"

    @property
    def is_chained(self):
        return not ghstack.is_ghstack(self.pull)


def with_change(files, change):
    return {path: text for path, text in (files | change).items() if text is not None}


class History:
    def __init__(self, world, rng, counts):
        self.world, self.rng, self.counts = world, rng, counts
        self.trunk, self.parts, self.story = world.files(), [], []
        self.direct = []  # commits pushed straight to trunk, with their files
        self.dropped = set()  # files of whole commits that a force-push took out
        self.unclear = set()  # files amended out before a squash, which hides what took the place of what
        self.written_with = {}  # for each file, those of the same commit
        self.serial = 0
        kind = rng.choice(["chain", "chain", "stack"])
        changes = [self.new_files() for _ in range(rng.randint(2, 4))]
        for lower, upper in itertools.pairwise(changes):
            if rng.random() < 0.4:  # the upper one deletes a stopgap of the lower one's
                [(path, text), _] = self.new_files().items()
                lower[path], upper[path] = text, None
        made = getattr(world, kind)({f"Part {place}": change for place, change in enumerate(changes)})
        for pull, change in zip(made, changes, strict=True):
            self.parts.append(Part(pull, change, list(self.parts), set(self.parts), {pull.head_ref: pull}))

    def new_files(self):
        self.serial += 1
        files = {f"f{self.serial}{end}": f"{self.rng.random()}\n" for end in "ab"}
        self.written_with |= dict.fromkeys(files, frozenset(files))
        return files

    def play(self):
        moves = {
            self.merge: 5, self.rebase: 2, self.revert: 3, self.revert_by_hand: 1, self.press_button: 3,
            self.amend: 1, self.rewrite: 2, self.drop_commit: 2, self.merge_trunk: 4, self.retarget: 3,
            self.restack: 2, self.squash: 1, self.push_to_trunk: 1, self.revert_on_trunk: 1,
        }  # fmt: skip
        played = 0
        self.push_to_trunk(None)
        for _ in range(20 * STEPS):
            [move], part = self.rng.choices(list(moves), list(moves.values())), self.rng.choice(self.parts)
            self.story.append(f"{move.__name__} #{part.pull.number}")
            if move(part) is False:
                self.story.pop()
                continue
            self.counts[f"step: {move.__name__}"] += 1
            self.follow_bases()
            self.check()
            if (played := played + 1) == STEPS:
                break

    def check(self):
        assert self.world.files() == self.trunk
        for part in self.parts:
            assert part.is_landed != (part.pull.state == "OPEN") or part.reverts
            if not part.is_landed:
                head = self.world.files(part.pull)
                assert all(head.get(path) == text for path, text in part.own.items() if text is not None)

    def follow_bases(self):
        for part in filter(lambda part: part.is_chained, self.parts):
            lower = next((other for other in self.parts if part.pull.base_ref in other.branches), None)
            part.below = [*lower.below, lower] if lower else []
            part.ever_below.update(part.below)

    def say(self, part, command):
        reply = self.world.say(part.pull, f"@mergebot {command}")
        self.story[-1] += f": {reply.rpartition('<!--')[0][:700]!r}"
        return reply

    def stack_of(self, part):
        return [member for member in [*part.below, part] if not member.is_landed]

    def is_ordinary(self, part):
        """Whether nothing in the past of its stack gives a reason to refuse."""
        for member in self.stack_of(part):
            past = member.ever_below
            base = next((lower.branches.get(member.pull.base_ref) for lower in member.below[-1:]), None)
            if not member.is_open or (base and base is not member.below[-1].pull):
                return False  # it is closed, or still stands on a pull request that a reland has replaced
            if any(not lower.is_landed and lower not in member.below for lower in past):
                return False
            extra = self.world.files(member.pull).keys() - member.own.keys() - self.trunk.keys()
            if extra & (self.dropped | self.unclear) or self.is_partly_in_trunk(member):
                return False
            if member.is_out_of_sync or self.stands_on_reverted_code(member):
                return False
            is_mixed = None in member.own.values() or any(lower.was_rewritten or lower.reverts for lower in past)
            if member.merged_trunk and is_mixed:
                return False
        return all(lower.pull.state == "OPEN" or lower.pull is lower.branches[base] for lower, base in self.links(part))

    def stands_on_reverted_code(self, part):
        """Whether its CI ran on a trunk that still had a lower part which has been reverted since."""
        holds = self.world.objects.is_ancestor
        head = self.world.sha(part.pull if part.is_chained else ghstack.orig_branch(part.pull))
        pairs = [pair for lower in part.ever_below for pair in lower.reverts]
        return any(holds(landing, head) and not holds(after, head) for landing, after in pairs)

    def is_partly_in_trunk(self, part):
        """Whether another's merge commit took some of its commits to trunk."""
        fork = self.world.objects.merge_base(self.world.sha(), part.pull.head)
        return bool(part.reverts) and fork not in [commit.sha for commit in self.world.log()]

    def links(self, part):
        chain = [*part.below, part] if part.is_chained else []
        return [(lower, upper.pull.base_ref) for lower, upper in itertools.pairwise(chain)]

    def landed(self, part, commit):
        part.replaced = {path: self.trunk.get(path) for path in part.own if self.trunk.get(path) != part.own[path]}
        part.commit = commit
        self.trunk = with_change(self.trunk, part.own)

    def reverted(self, part):
        self.trunk = with_change(self.trunk, part.replaced)
        part.replaced = None
        part.reverts.append((part.commit, self.world.sha()))

    # What the bot is asked to do

    def merge(self, part):
        if not part.is_open:
            return False
        stack, ordinary, before = self.stack_of(part), self.is_ordinary(part), len(self.world.log())
        for member in filter(lambda member: member.is_open, stack):
            self.world.approve(member.pull), self.world.ci(member.pull)
        self.say(part, "merge")
        commits = self.world.log()[::-1][before:]
        self.counts.update({"merges": 1, "merges landed": bool(commits)})
        self.counts.update({"ordinary merges": ordinary, "ordinary merges landed": ordinary and bool(commits)})
        assert commits or not ordinary
        for member, commit in zip(stack if commits else (), commits, strict=True):
            assert commit.title.endswith(f"(#{member.pull.number})")
            self.landed(member, commit.sha)

    def revert(self, part):
        if not part.is_landed:
            return False
        going = {part}
        for other in self.parts:
            if other.is_landed and other.ever_below & going:
                going.add(other)
        order = [commit.sha for commit in self.world.log()]
        before = len(order)
        self.say(part, 'revert -m "it broke trunk" -c weird')
        titles = [commit.title for commit in self.world.log()[::-1][before:]]
        taken = [other for other in self.parts if any(f'(#{other.pull.number})"' in title for title in titles)]
        # One that left the stack and landed first is no dependant, so the bot may leave it, and those above it.
        independent = [other for other in going if order.index(other.commit) > order.index(part.commit)]
        assert {part} <= set(taken) <= going if independent else set(taken) == going
        for other in sorted(taken, key=lambda other: order.index(other.commit)):
            other.own = {path: other.own[path] for path in other.replaced} if other.pull.merge_commit else other.own
            self.reverted(other)
            for pull in self.world.repo.pulls:
                if pull.head_ref.startswith(f"mergebot/reland/{other.pull.number}-"):
                    other.pull = other.branches[pull.head_ref] = pull
                    other.merged_trunk = False
            self.counts["reverted with no open pull request"] += not other.is_open

    def rebase(self, part):
        if not part.is_open:
            return False
        stack = self.stack_of(part)
        held = {member: self.dropped & self.world.files(member.pull).keys() for member in stack}
        reply = self.say(part, "rebase")
        self.counts.update({"rebases": 1, "rebases done": "failed" not in reply})
        if "Rebased" not in reply:
            return None
        under = self.trunk
        for place, member in enumerate(stack):
            head = self.world.files(member.pull)
            kept = {path: head[path] for path in head.keys() - under.keys() - member.own.keys()}
            assert kept.keys() <= self.dropped | self.unclear and held[member] <= head.keys()
            member.own = {path: text for path, text in member.own.items() if text or path in under} | kept
            assert head == with_change(under, member.own)
            member.below, member.was_rewritten, member.merged_trunk, under = stack[:place], True, False, head

    # What people do

    def press_button(self, part):
        """Only where GitHub's diff is the change: what else the button lands is not the bot's doing."""
        if not part.is_open or part.pull.base_ref != "main":
            return False
        objects, tip, head = self.world.objects, self.world.sha(), part.pull.head
        try:
            tree = objects.apply(objects.merge_base(tip, head), head, tip)
        except Conflict:
            return False
        if {path: text.decode() for path, text in objects.files(tree)} != with_change(self.trunk, part.own):
            return False
        alone = not any(other.pull.base_ref == "main" and other.is_open for other in part.ever_below)
        self.landed(
            part, self.world.press_merge(part.pull, self.rng.choice(["squash", "merge"]) if alone else "squash")
        )

    def revert_by_hand(self, part):
        if not part.is_landed:
            return False
        undo = {path: text for path, text in part.replaced.items() if self.trunk.get(path) != text}
        way = self.rng.choice(["whole id", "short id", "button"])
        if way == "button":
            body = f"Reverts acme/widgets#{part.pull.number}"
            self.world.press_merge(self.world.pull("Take it out", undo, body=body))
        else:
            self.world.commit(undo, f"Undo\n\nThis reverts commit {part.commit[: 8 if way == 'short id' else 40]}.")
        self.reverted(part)
        if not part.pull.merge_commit:
            self.world.reopen(part.pull)

    def amend(self, part):
        if not part.is_open:
            return False
        files = self.new_files()
        above = {other: other.pull.head for other in self.parts if part in other.below and not part.is_chained}
        self.world.amend(part.pull, files, message=f"More {self.serial}")
        for other, head in above.items():
            other.is_out_of_sync |= other.pull.head == head
        part.own |= files

    def added_last(self, part):
        """The files that a chained pull request's last commit adds, other than stopgaps."""
        commit = self.world.objects.commit(part.pull.head)
        if not part.is_open or not part.is_chained or len(commit.parents) > 1:
            return []
        added = self.world.files(commit.sha).keys() - self.world.files(commit.parents[0]).keys()
        return sorted(path for path in added if not any(other.own.get(path, "") is None for other in self.parts))

    def rewrite(self, part):
        added = self.added_last(part)
        if len(added) < 2:
            return False
        self.world.amend(part.pull, {added[0]: None}, force=True)
        del part.own[added[0]]
        part.amended_out.add(added[0])
        part.was_rewritten = True

    def drop_commit(self, part):
        if not self.added_last(part):
            return False
        commit = self.world.objects.commit(part.pull.head)
        if not commit.title.startswith("More"):
            return self.amend(part)
        for path in self.added_last(part):
            del part.own[path]
            self.dropped |= self.written_with[path]
        self.world.branch(part.pull.head_ref, commit.parents[0], by="alice")
        part.was_rewritten = True

    def squash(self, part):
        """The author writes the change anew, as one commit on the base branch."""
        if not part.is_open or not part.is_chained:
            return False
        objects, base = self.world.objects, self.world.sha(part.pull.base_ref)
        under = self.world.files(base)
        part.own = {path: text for path, text in part.own.items() if text or path in under}
        tree, who = (
            objects.edit(objects.commit(base).tree, part.own),
            part.pull.author.signature(self.world.clock.now()),
        )
        self.world.branch(part.pull.head_ref, objects.write_commit(tree, [base], "Squash", who), by="alice")
        self.unclear |= part.amended_out
        part.was_rewritten, part.merged_trunk = True, False

    def merge_trunk(self, part):
        if not part.is_open or not part.is_chained or self.world.objects.is_ancestor(self.world.sha(), part.pull.head):
            return False
        with contextlib.suppress(Conflict):
            merge_trunk_in(self.world, part.pull)
            part.merged_trunk = True

    def retarget(self, part):
        if not part.is_open or not part.is_chained or part.pull.base_ref == "main":
            return False
        self.world.retarget(part.pull, "main")

    def restack(self, part):
        """The author's `git rebase main` and `ghstack`, for the lowest part that has not landed."""
        if part.is_chained or self.stack_of(part) != [part] or not part.is_open:
            return False
        if any(text is None and path not in self.trunk for path, text in part.own.items()):
            return False
        if any(other.is_landed and part in other.below for other in self.parts):
            return False  # ghstack would refuse to update a closed pull request
        moved = ghstack.resubmit(part.pull, part.pull.author, {}, self.world.sha())
        stack = [member for member in self.parts if member.pull in moved]
        for place, member in enumerate(stack):
            member.below = stack[:place]

    def push_to_trunk(self, part):
        files = self.new_files()
        self.direct.append((self.world.commit(files), files))
        self.trunk |= files

    def revert_on_trunk(self, part):
        if not self.direct:
            return False
        commit, files = self.direct.pop()
        self.world.commit(dict.fromkeys(files), f"Undo\n\nThis reverts commit {commit}.")
        self.trunk = with_change(self.trunk, dict.fromkeys(files))


@pytest.mark.parametrize("seed", SEEDS)
def test_trunk_holds_what_landed_and_nothing_is_lost(world, counts, seed):
    rng = random.Random(seed)
    if rng.random() < 0.3:
        world.settings("landing: {method: push}")
    history = History(world, rng, counts)
    try:
        history.play()
    except Exception as error:
        error.add_note(
            "\n".join(
                [*(f"#{part.pull.number} {part.pull.head_ref} {part.own}" for part in history.parts), *history.story]
            )
        )
        raise
    counts["histories"] += 1
