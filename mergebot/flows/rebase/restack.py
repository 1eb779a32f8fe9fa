"""Plans the rebase of a stack, and pushes it. A plan writes nothing, and the same inputs give the same plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mergebot.core import record
from mergebot.core.model import Pull, Role
from mergebot.core.record import Pin
from mergebot.core.request import IssuedCommand, same_person
from mergebot.core.stack import Change, Commit, Kind, Stack, ghstack_prefix, is_ghstack
from mergebot.flows.context import Reader, Writer
from mergebot.flows.rebase import replies
from mergebot.flows.stacks.cache import forget_stacks
from mergebot.flows.stacks.landed_commits import CommandFailed
from mergebot.git import build, history, push, undoing
from mergebot.git.replay import Replayer
from mergebot.github import branches, pulls
from mergebot.github.pulls import Ref
from mergebot.replies import common

MAX_COMMITS = 250  # of one pull request, which is also all that GitHub lists


@dataclass(frozen=True)
class Target:
    branch: str
    commit: str


@dataclass
class RestackPlan:
    tips: dict[str, str] = field(default_factory=dict)  # by branch
    pins: dict[int, Pin] = field(default_factory=dict)
    moves: list[push.Move] = field(default_factory=list)


def target(ctx: Reader, stack: Stack, named: str | None, forward_only: bool = False) -> Target:
    """The named branch; else the stable branch, unless it is too old for this stack; else trunk."""
    stable = ctx.settings.stable_branch if stack.trunk == ctx.overview.default_branch else None
    branch = named or stable or stack.trunk
    commit = stack.tip if branch == stack.trunk else ctx.tip(branch)
    if commit:
        ctx.clone.fetch([commit])
    if commit is None:
        problem = common.no_branch(branch)
    elif not history.contains(ctx.clone, stack.tip, commit) and (not named or _is_ghstack(stack)):
        problem = replies.off_trunk(branch, stack.trunk)
    else:
        problem = _too_old(ctx, stack, branch, commit)
    if problem and named:
        raise CommandFailed(problem)
    if problem or commit is None:
        return Target(stack.trunk, stack.tip)
    now = stack.changes[0].merge_base
    # A `--direct` head keeps every trunk commit that it ever merged, so it cannot go back.
    stays = forward_only or (stack.kind is Kind.CHAIN and _is_ghstack(stack))
    return Target(branch, now if stays and history.contains(ctx.clone, now, commit) else commit)


def _is_ghstack(stack: Stack) -> bool:
    return any(ghstack_prefix(pull) for pull in stack.pulls)


def _too_old(ctx: Reader, stack: Stack, branch: str, commit: str) -> str:
    for landing in (*stack.landed, *(landing for change in stack.changes for landing in change.landed_below)):
        if not history.contains(ctx.clone, commit, landing.commit.sha):
            return replies.lacks(branch, "the landing", landing.pull, stack.trunk)
    for landing in (landing for change in stack.changes for landing in (*change.reverted, *change.reverted_below)):
        if undoing.is_held_without_revert(ctx.clone, commit, landing):
            return replies.lacks(branch, "the revert", landing.pull, stack.trunk)
    if history.contains(ctx.clone, stack.tip, commit):
        for change in stack.changes:
            if _loses_an_edit(ctx, change, commit):
                return replies.lacks(branch, "the starting point", change.pull.number, stack.trunk)
    return ""


def _loses_an_edit(ctx: Reader, change: Change, commit: str) -> bool:
    """Says whether a move back to an older commit of trunk would drop an edit that undoes trunk's newer work.

    If so, taking that work out of the head and putting it back gives other files.
    """
    clone, now = ctx.clone, change.merge_base
    if not history.contains(clone, now, commit) or history.paths(clone, commit, now).isdisjoint(change.paths):
        return False
    tree = build.tree_of(clone, change.head)
    back = build.as_text(clone, now, commit, tree)
    return not back.conflicts and build.as_text(clone, commit, now, back.tree).tree != tree


def plan(ctx: Reader, stack: Stack, onto: Target, issued: IssuedCommand) -> RestackPlan:
    """Raises CommandFailed, or push.Moved if a head is no longer the one that was read."""
    for pull in stack.pulls:
        if not pull.is_open:
            raise CommandFailed(replies.is_closed(pull.number))
        if not same_person(issued.by, pull.author) and ctx.role(issued.by) < Role.WRITE:
            raise CommandFailed(replies.not_theirs(issued.by, pull.number))
    refs = pulls.refs(ctx.api, [name for pull in stack.pulls for name in _branches(stack, pull)])
    for pull in stack.pulls:
        if not pull.from_fork and (pull.head_branch not in refs or refs[pull.head_branch].tip != pull.head):
            raise push.Moved(pull.head_branch)
    ctx.clone.fetch([onto.commit, *(ref.tip for ref in refs.values())])
    history.load(ctx.clone, [onto.commit, *(ref.tip for ref in refs.values())])
    # Made together they take two processes, and the planner then finds them made.
    steps = [(commit.parents[0], commit.sha) for change in stack.changes for commit in change.commits if commit.parents]
    list(build.apply_in_order(ctx.clone, steps[:MAX_COMMITS], onto.commit))
    planner = _Planner(ctx, stack, onto, refs, Replayer(ctx.clone, ctx.overview.committer, issued.at))
    for change in stack.changes:
        planner.add(change)
    made = planner.plan
    for pull in stack.pulls:
        if pull.from_fork and made.pins[pull.number].head != pull.head:
            raise CommandFailed(replies.fork(pull, onto.branch, ctx.repo))
        moving = [name for name in _branches(stack, pull) if name in made.tips and made.tips[name] != refs[name].tip]
        for name in moving:
            _check_branch(ctx, name, refs[name], made.tips[name])
            made.moves.append(push.Move(f"refs/heads/{name}", refs[name].tip, made.tips[name]))
        if moving and ctx.role(issued.by) < Role.WRITE and not _owns(ctx, pull, issued.by):
            raise CommandFailed(replies.not_their_branch(issued.by, pull.head_branch))
    return made


def _branches(stack: Stack, pull: Pull) -> list[str]:
    if prefix := ghstack_prefix(pull):
        return [f"{prefix}/{part}" for part in ("head", "orig", "base" if stack.kind is Kind.GHSTACK else "next")]
    return [] if pull.from_fork else [pull.head_branch]


def _check_branch(ctx: Reader, name: str, ref: Ref, new: str) -> None:
    """The bot may be on every bypass list, so it holds itself to the branch's rules."""
    barred = not ref.may_force and not history.contains(ctx.clone, new, ref.tip)
    is_the_bots = name == ctx.settings.stable_branch or name.startswith("mergebot/queue/")
    if ctx.is_trunk(name) or is_the_bots or ref.protected or barred:
        raise CommandFailed(replies.protected(name))


def _owns(ctx: Reader, pull: Pull, login: str) -> bool:
    """Anyone can open a pull request from someone else's branch, and so be its author."""
    if any(record.records(pull, "origin")):
        return True
    pushers = (each.actor for each in branches.pushes(ctx.api, str(ctx.repo), pull.head_branch) if each.actor != ctx.me)
    return same_person(next(pushers, ""), login)


@dataclass
class _Planner:
    """Takes the stack's changes bottom first."""

    ctx: Reader
    stack: Stack
    onto: Target
    refs: Mapping[str, Ref]
    replayer: Replayer

    def __post_init__(self) -> None:
        self.plan, self.clone = RestackPlan(), self.ctx.clone
        self.head = self.orig = self.onto.commit  # what the next change goes on

    def add(self, change: Change) -> None:
        pull, prefix = change.pull, ghstack_prefix(change.pull)
        below = self.head
        if prefix:
            below, self.head = self._ghstack(change, prefix)
        else:
            self.head = self.orig = self._ordinary(change)
        if build.tree_of(self.clone, self.head) == build.tree_of(self.clone, below):
            raise CommandFailed(replies.empty(pull.number, self.onto.branch))
        if not pull.from_fork:
            self.plan.tips[pull.head_branch] = self.head
        base = self.stack.trunk if pull is to_retarget(self.stack) else pull.base_branch
        self.plan.pins[pull.number] = Pin(
            head=self.head, base=base, fork_point=None if base == self.stack.trunk else below
        )

    def _clean(self, change: Change, result: str | build.Conflict) -> str:
        if isinstance(result, build.Conflict):
            raise CommandFailed(replies.conflicts(change.pull, self.onto.branch, result.paths, self.ctx.repo))
        return result

    def _ordinary(self, change: Change) -> str:
        pull = change.pull
        every = history.beyond(self.clone, [pull.head], [*change.foreign.tips, self.onto.commit])
        if len(every) + len(change.dropped) > MAX_COMMITS or not all(commit.parents for commit in every):
            raise CommandFailed(replies.too_long(pull.number, MAX_COMMITS))
        # What a lower one dropped would be on no branch after the rebase. As copies, they are this one's own.
        start = self._clean(change, self.replayer.commits(change.dropped, self.head, renew=True))
        merges = [commit for commit in every if len(commit.parents) > 1]
        replayed = self.replayer.commits([commit for commit in every if commit not in merges], start)
        if isinstance(replayed, build.Conflict) and merges and change.base == start:
            return pull.head  # its author merged the target in, and resolved that conflict there
        tip = self._clean(change, replayed)
        # With its own landing merged in, its diff no longer shows its change.
        if not merges or any(undoing.is_held_without_revert(self.clone, pull.head, old) for old in change.reverted):
            return tip
        whole = build.apply(self.clone, change.base, pull.head, build.tree_of(self.clone, start))
        return self.replayer.with_merges_kept(tip, self._clean(change, whole), merges[-1])

    def _ghstack(self, change: Change, prefix: str) -> tuple[str, str]:
        """Where its diff now starts, and its head."""
        pull, direct = change.pull, self.stack.kind is Kind.CHAIN
        orig = self._orig(change, prefix)
        was = build.tree_of(self.clone, self.orig)
        tree = self._clean(change, build.apply(self.clone, orig.parents[0], orig.sha, was))
        below = self.head
        if not direct:
            below = self.replayer.grown(pull.base, was, self.onto.commit, "Rebase (base update)", orig.author)
            self.plan.tips[pull.base_branch] = below
        head = self.replayer.grown(pull.head, tree, below, "Rebase", orig.author)
        # With the id kept, the author's next `ghstack` works from the checkout as it is. That is harmless except
        # with `--direct`, where submitting from an older trunk would show trunk's newer commits as undone.
        self.orig = self.plan.tips[f"{prefix}/orig"] = self.replayer.orig(orig, tree, self.orig, renew_id=direct)
        if f"{prefix}/next" in self.refs:
            self.plan.tips[f"{prefix}/next"] = head
        return below, head

    def _orig(self, change: Change, prefix: str) -> Commit:
        """Its own `orig`, which may be newer than the copy under a higher pull request."""
        pull, ref, ahead = change.pull, self.refs.get(f"{prefix}/orig"), self.refs.get(f"{prefix}/next")
        orig = history.commit(self.clone, ref.tip) if ref else None
        if orig and len(orig.parents) == 1 and (ahead is None or ahead.tip == pull.head):
            shown = (change.fork_point, pull.head) if is_ghstack(pull) else (change.base, change.head)
            half_done = pull is to_retarget(self.stack) and orig.tree == build.tree_of(self.clone, pull.head)
            if half_done or build.same_change(self.clone, shown, (orig.parents[0], orig.sha)):
                return orig
        raise CommandFailed(replies.out_of_sync(pull.number))


def to_retarget(stack: Stack) -> Pull | None:
    """The lowest of a chain, if it targets the branch of one that has landed. That branch stays behind."""
    lowest = stack.changes[0].pull
    return lowest if stack.kind is Kind.CHAIN and lowest.base_branch != stack.trunk else None


def carry_out(ctx: Writer, stack: Stack, moves: Sequence[push.Move]) -> None:
    """One atomic push, leased on every branch. Raises push.Moved, or CommandFailed with GitHub's refusal."""
    try:
        if moves:
            push.push(ctx.clone, moves)
    except push.PushRejected as error:
        raise CommandFailed(common.rejected(stack.top.pull.head_branch, str(error))) from None
    finally:
        ctx.forget(*(pull.number for pull in stack.pulls))
        forget_stacks(ctx)
    # After the push: with the new base first, a run that was killed would take the lower one's commits for its own.
    if pull := to_retarget(stack):
        ctx.send(pulls.retarget(pull, stack.trunk))
