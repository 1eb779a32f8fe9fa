"""Finds the stack under a pull request, from branches and git history. Descriptions are never trusted."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mergebot.core import description, message
from mergebot.core.decision import Blocker
from mergebot.core.model import Pull
from mergebot.core.stack import MAX_DEPTH, Change, Commit, Kind, Landing, Stack, ghstack_prefix, head_behind, is_ghstack
from mergebot.core.text import code, pulls
from mergebot.errors import Unavailable
from mergebot.flows import relands
from mergebot.flows.context import Context
from mergebot.git import build, history, ledger
from mergebot.git.clone import Missing
from mergebot.github import branches
from mergebot.github.branches import Link

_TOO_DEEP = f"The stack has more than {MAX_DEPTH} pull requests."


@dataclass(frozen=True)
class _Found:
    trunk: str
    pulls: Sequence[Pull]  # bottom first
    origs: Mapping[int, Commit]  # empty for a chain


def discover(ctx: Context, pull: Pull) -> Stack | Landing | Blocker:
    """The stack; or the pull request's landing, if trunk holds it already; or why there is no stack."""
    found = _ghstack(ctx, pull) if is_ghstack(pull) else _chain(ctx, pull)
    trunk = ctx.overview.default_branch if isinstance(found, Blocker) else found.trunk
    tip = ctx.tip(trunk)
    if tip is None:
        return Blocker(pull.number, f"The branch {code(trunk)} is gone.", "Give the pull request another base.")
    members = [pull] if isinstance(found, Blocker) else found.pulls
    try:
        ctx.clone.fetch([sha for each in members if each.is_open for sha in (each.head, each.base)], trunk=tip)
    except Missing:
        raise Unavailable("GitHub's git server does not have a commit that its API shows.") from None
    history.load(ctx.clone, [sha for each in members if each.is_open for sha in (each.head, each.base)])
    landed = ctx.landed_on(tip, members)
    if landing := ledger.standing(landed[pull.number]):
        return landing
    # A landing since trunk was read, this run's own included, would look like a pull request closed without one.
    if any(not each.is_open and not ledger.standing(landed[each.number]) for each in members) and ctx.has_moved(trunk):
        return discover(ctx, pull)
    return found if isinstance(found, Blocker) else _stack(ctx, found, tip, landed)


def _stack(ctx: Context, found: _Found, tip: str, landed: Mapping[int, list[Landing]]) -> Stack | Blocker:
    changes, skipped = [], []
    for index, pull in enumerate(found.pulls):
        if landing := ledger.standing(landed[pull.number]):
            skipped.append(landing)
            continue
        change = _change(ctx, pull, found, tip)
        if isinstance(change, Blocker):
            return change
        below = tuple(each.number for each in found.pulls[:index])
        reverted = (*relands.earlier_landings(ctx, pull, tip), *landed[pull.number])
        changes.append(replace(change, below=below, reverted=reverted))
    return Stack(Kind.GHSTACK if found.origs else Kind.CHAIN, found.trunk, tip, tuple(changes), tuple(skipped))


def _change(ctx: Context, pull: Pull, found: _Found, tip: str) -> Change | Blocker:
    clone, orig = ctx.clone, found.origs.get(pull.number)
    try:
        clone.fetch([pull.head, pull.base])
    except Missing:
        return Blocker(pull.number, "It is closed and has not landed, and its commits are gone.", "Rebase without it.")
    fork_point = history.merge_base(clone, pull.base, pull.head)
    merge_base = history.merge_base(clone, tip, next(iter(found.origs.values())).sha if orig else pull.head)
    if fork_point is None or merge_base is None:
        return Blocker(pull.number, "It shares no history with its base.", f"Rebase it onto {code(found.trunk)}.")
    base, head = (orig.parents[0], orig.sha) if orig else (fork_point, pull.head)
    if orig and not build.same_change(clone, (fork_point, pull.head), (base, head)):
        return _out_of_sync(pull, "its `orig` commit makes another change than the pull request shows")
    commits = [orig] if orig else history.log(clone, "--no-merges", "--topo-order", head, f"^{base}", f"^{tip}")[::-1]
    edits = history.edits(clone, base, head)
    return Change(
        pull=pull,
        base=base,
        head=head,
        fork_point=fork_point,
        merge_base=merge_base,
        commits=tuple(commits or [history.commit(clone, head)]),
        paths=tuple(edit.path for edit in edits),
        submodules=tuple(edit.path for edit in edits if history.SUBMODULE in edit.modes),
        reverts=tuple(_undone(ctx, commits, (base, head), tip)),
    )


def _undone(ctx: Context, commits: Sequence[Commit], change: tuple[str, str], tip: str) -> list[str]:
    """A revert that lands as a pull request keeps its record line, but only if it is what it claims."""
    claimed = [sha for commit in commits for sha in message.reverted_commits(commit.message) if len(sha) == len(tip)]
    on_trunk = [history.commit(ctx.clone, sha) for sha in claimed[:20] if history.contains(ctx.clone, tip, sha)]
    tree: str | build.Conflict = build.tree_of(ctx.clone, change[0])
    for commit in on_trunk:
        if commit.parents and isinstance(tree, str):
            tree = build.apply(ctx.clone, commit.sha, commit.parents[0], tree)
    return [commit.sha for commit in on_trunk] if tree == build.tree_of(ctx.clone, change[1]) else []


def _out_of_sync(pull: Pull, why: str) -> Blocker:
    return Blocker(pull.number, f"The stack is out of sync: {why}.", "Run `ghstack` on the whole stack.")


def _ghstack(ctx: Context, top: Pull) -> _Found | Blocker:
    prefix, tip = str(ghstack_prefix(top)), str(ctx.tip(ctx.overview.default_branch))
    if (prefix, top.head) not in ctx.origs:
        # The description's list decides nothing, but if it is right, one fetch brings the whole stack.
        likely = [
            each for each in ctx.threads(description.listed_below(top.body)[:MAX_DEPTH]) if isinstance(each, Pull)
        ]
        wanted = [sha for each in likely if each.is_open and is_ghstack(each) for sha in (each.head, each.base)]
        try:
            [ctx.origs[prefix, top.head]] = ctx.clone.fetch([top.head, top.base, *wanted], [f"{prefix}/orig"], tip)
        except Missing as error:
            if top.is_open and prefix not in error.stderr:  # a commit that git's server has yet to hear of
                raise
            return _out_of_sync(top, f"the branch {code(f'{prefix}/orig')} is gone")
    ctx.clone.fetch(trunk=tip)
    commits = history.log(ctx.clone, f"--max-count={MAX_DEPTH + 1}", ctx.origs[prefix, top.head], f"^{tip}")
    ctx.recognise(commit.message for commit in commits)
    origs: dict[int, Commit] = {}
    for commit in commits:
        named = set(message.named_pulls(commit.message))
        repo, number = min(named, default=("", 0))
        if len(named) != 1 or len(commit.parents) != 1 or not ctx.repo.is_named(repo) or number in origs:
            return _out_of_sync(top, f"the commit {commit.sha[:7]} does not belong to exactly one pull request")
        origs[number] = commit
    if len(origs) > MAX_DEPTH:
        return Blocker(top.number, _TOO_DEEP, "Merge a lower one first.")
    if next(iter(origs), None) != top.number:
        return _out_of_sync(top, "its `orig` branch does not end in a commit of its own that trunk lacks")
    numbers = list(origs)[::-1]
    members = [each for each in ctx.threads(numbers) if isinstance(each, Pull) and is_ghstack(each)]
    if strays := set(numbers) - {each.number for each in members}:
        return _out_of_sync(top, f"{pulls(sorted(strays))} is no ghstack pull request")
    return _Found(ctx.overview.default_branch, members, origs)


def _chain(ctx: Context, top: Pull) -> _Found | Blocker:
    links = [Link(top.number, top.is_open, top.base_branch)]
    while not ctx.is_trunk(links[-1].base_branch):
        link = _below(ctx, links[-1])
        if isinstance(link, Blocker):
            if links[-1].is_open or len(links) == 1:
                return link
            break  # the branches under a landed one are often deleted; one that has not landed is refused anyway
        if link.number in (each.number for each in links):
            return Blocker(top.number, "Its base branches form a loop.", "Give the lowest one trunk as its base.")
        if len(links) == MAX_DEPTH:
            return Blocker(top.number, _TOO_DEEP, "Merge a lower one first.")
        links.append(link)
    ctx.threads([link.number for link in links])
    members = [ctx.pull(link.number) for link in links]
    if [each.base_branch for each in members] != [link.base_branch for link in links]:
        ctx.chains.clear()
        ctx.forget(*(link.number for link in links))
        raise Unavailable("A pull request of the stack got a new base while I was reading it.")
    trunk = links[-1].base_branch if ctx.is_trunk(links[-1].base_branch) else ctx.overview.default_branch
    for upper, lower in itertools.pairwise(members):
        if upper.is_open and not lower.is_open and upper.base_branch == lower.head_branch and upper.base != lower.head:
            reason = f"Its base branch has commits that were pushed after #{lower.number} closed."
            return Blocker(upper.number, reason, f"Rebase it onto {code(trunk)}, and make that its base.")
    return _Found(trunk, members[::-1], {})


def _below(ctx: Context, upper: Link) -> Link | Blocker:
    base = upper.base_branch
    name = head_behind(base)
    if name not in ctx.chains:
        ctx.chains |= branches.chain_from(ctx.api, name)
    branch = ctx.chains.get(name)
    remedy = "Give it trunk as its base, or list that branch in the setting."
    if branch and branch.protected:
        return Blocker(upper.number, f"Its base {code(base)} is a protected branch, but no trunk.", remedy, "branches")
    if branch and branch.link:
        return branch.link
    every = branches.pulls_from(ctx.api, name)
    if len(still_open := [each.number for each in every if each.is_open]) > 1:
        reason = f"Its base {code(base)} is the head of several pull requests: {pulls(still_open)}."
        return Blocker(upper.number, reason, "Close all but one.")
    if not every:
        return Blocker(
            upper.number, f"Its base {code(base)} is no trunk and no pull request's head.", remedy, "branches"
        )
    return max(every, key=lambda each: (each.is_open, each.number))
