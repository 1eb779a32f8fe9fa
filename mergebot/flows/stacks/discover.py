"""Finds the stack under a pull request, from branches and git history. Descriptions are never trusted."""

import itertools
from collections.abc import Mapping, Sequence

from mergebot.core import bases, description, message
from mergebot.core.decision import Blocker
from mergebot.core.model import Pull
from mergebot.core.stack import MAX_DEPTH, Commit, Kind, Landing, Stack, ghstack_prefix, head_behind, is_ghstack
from mergebot.core.text import code, pulls
from mergebot.errors import Unavailable
from mergebot.flows.context import Reader
from mergebot.flows.stacks import landed_commits, lower_pulls, own_change, replies
from mergebot.flows.stacks.cache import StackCache, forget_stacks
from mergebot.flows.stacks.lower_landings import Members, StackPast, standing_for_merge
from mergebot.git import history, ledger
from mergebot.git.clone import Missing
from mergebot.github import branches
from mergebot.github.branches import Link

_BRANCHES_SEARCHED = 50  # for the one that a ghstack stack was made on
_TOO_DEEP = f"The stack has more than {MAX_DEPTH} pull requests."


def discover(ctx: Reader, pull: Pull) -> Stack | Landing | Blocker:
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
    if landing := standing_for_merge(ctx, tip, pull, landed[pull.number]):
        return landing
    # A landing since trunk was read, this run's own included, would look like a pull request closed without one.
    if any(not each.is_open and not ledger.standing(landed[each.number]) for each in members) and ctx.has_moved(trunk):
        return discover(ctx, pull)
    return found if isinstance(found, Blocker) else _stack(ctx, found, tip, landed)


def fetch_ahead(ctx: Reader, tops: Sequence[Pull], members: Sequence[Pull]) -> None:
    """Fetches in one exchange what finding the stacks under `tops` will need, if `members` are all that they hold."""
    known = ctx.cache(StackCache).origs
    keys = [(str(ghstack_prefix(top)), top.head) for top in tops if is_ghstack(top)]
    keys = [key for key in keys if key not in known]
    commits = [sha for pull in members for sha in (pull.head, pull.base)]
    origs = ctx.clone.fetch(commits, [f"{prefix}/orig" for prefix, _ in keys], ctx.overview.tip)
    known.update(zip(keys, origs, strict=True))


def _stack(ctx: Reader, members: Members, tip: str, landed: Mapping[int, list[Landing]]) -> Stack | Landing | Blocker:
    past = StackPast(ctx, members, tip, landed)
    unlanded, skipped = [], []
    for pull in members.pulls:
        if landing := past.landing(pull):
            if pull is members.pulls[-1]:
                return landing
            if not past.has_landed_whole(pull, landing):
                return replies.changed_since_landing(landing, members.pulls[-1].number, members.trunk)
            skipped.append(landing)
            continue
        change = own_change.change_of(past, pull)
        if isinstance(change, Blocker):
            return change
        unlanded.append(change)
    return Stack(Kind.GHSTACK if members.origs else Kind.CHAIN, members.trunk, tip, tuple(unlanded), tuple(skipped))


def _ghstack(ctx: Reader, top: Pull) -> Members | Blocker:
    prefix, tip = str(ghstack_prefix(top)), str(ctx.tip(ctx.overview.default_branch))
    known = ctx.cache(StackCache).origs
    if (prefix, top.head) not in known:
        # The description's list decides nothing, but if it is right, one fetch brings the whole stack.
        likely = [
            each for each in ctx.threads(description.listed_below(top.body)[:MAX_DEPTH]) if isinstance(each, Pull)
        ]
        wanted = [sha for each in likely if each.is_open and is_ghstack(each) for sha in (each.head, each.base)]
        try:
            [known[prefix, top.head]] = ctx.clone.fetch([top.head, top.base, *wanted], [f"{prefix}/orig"], tip)
        except Missing as error:
            if top.is_open and prefix not in error.stderr:  # a commit that git's server has yet to hear of
                raise
            return replies.out_of_sync(top.number, f"the branch {code(f'{prefix}/orig')} is gone")
    ctx.clone.fetch(trunk=tip)
    commits = history.log(ctx.clone, f"--max-count={MAX_DEPTH + 1}", known[prefix, top.head], f"^{tip}")
    if footing := _footing_off_trunk(ctx, top, commits, tip):
        return replies.made_elsewhere(top.number, _branch_with(ctx, footing), footing, ctx.overview.default_branch)
    ctx.recognise(commit.message for commit in commits)
    origs: dict[int, Commit] = {}
    for commit in commits:
        named = set(message.named_pulls(commit.message))
        repo, number = min(named, default=("", 0))
        if len(named) != 1 or len(commit.parents) != 1 or not ctx.repo.is_named(repo) or number in origs:
            return replies.out_of_sync(
                top.number, f"the commit {commit.sha[:7]} does not belong to exactly one pull request"
            )
        origs[number] = commit
    if len(origs) > MAX_DEPTH:
        return Blocker(top.number, _TOO_DEEP, "Merge a lower one first.")
    if next(iter(origs), None) != top.number:
        return replies.out_of_sync(top.number, "its `orig` branch does not end in a commit of its own that trunk lacks")
    numbers = list(origs)[::-1]
    members = [each for each in ctx.threads(numbers) if isinstance(each, Pull) and is_ghstack(each)]
    if strays := set(numbers) - {each.number for each in members}:
        return replies.out_of_sync(top.number, f"{pulls(sorted(strays))} is no ghstack pull request")
    return Members(ctx.overview.default_branch, members, origs)


def _footing_off_trunk(ctx: Reader, top: Pull, origs: Sequence[Commit], tip: str) -> Commit | None:
    """Finds the commit of another branch that a stack was made on, which ghstack does not record.

    `head` and `orig` both descend from the commit that the stack stands on, and share nothing above it.
    """
    under_head = {commit.sha for commit in history.beyond(ctx.clone, [top.head], [tip])}
    return next((commit for commit in origs[1:] if commit.sha in under_head), None)


def _branch_with(ctx: Reader, commit: Commit) -> str | None:
    """Names a branch that holds a commit, trying trunks first, and then short names, which last longer."""
    tips = {name: sha for name, sha in ctx.clone.branches().items() if not name.startswith(("gh/", "mergebot/"))}
    names = sorted(tips, key=lambda name: (not ctx.is_trunk(name), tips[name] != commit.sha, len(name)))
    likely = names[:_BRANCHES_SEARCHED]
    there = ctx.clone.fetch_surviving(tips[name] for name in likely)
    return next(
        (name for name in likely if tips[name] in there and history.contains(ctx.clone, tips[name], commit.sha)), None
    )


def _chain(ctx: Reader, top: Pull, corrected: Mapping[int, Link] = {}) -> Members | Blocker:
    """Follows the bases. `corrected` gives, by upper pull request, a lower one that is not the branch's newest."""
    if landed_commits.is_own_pick(top):
        return Members(top.base_branch, [top], {})
    links = [Link(top.number, top.is_open, top.base_branch)]
    while not ctx.is_trunk(links[-1].base_branch):
        link = corrected.get(links[-1].number) or _below(ctx, links[-1])
        if isinstance(link, Blocker):
            if len(links) == 1 or not _is_loose_end(ctx, links[-1]):
                return link
            break
        if link.number in (each.number for each in links):
            return Blocker(top.number, "Its base branches form a loop.", "Give the lowest one trunk as its base.")
        if len(links) == MAX_DEPTH:
            return Blocker(top.number, _TOO_DEEP, "Merge a lower one first.")
        links.append(link)
    ctx.threads([link.number for link in links])
    members = [ctx.pull(link.number) for link in links]
    if [each.base_branch for each in members] != [link.base_branch for link in links]:
        forget_stacks(ctx)
        ctx.forget(*(link.number for link in links))
        raise Unavailable("A pull request of the stack got a new base while I was reading it.")
    trunk = links[-1].base_branch if ctx.is_trunk(links[-1].base_branch) else ctx.overview.default_branch
    for upper, lower in itertools.pairwise(members):
        tenure = bases.tenures(upper)[-1]
        if not bases.was_open(lower, tenure.since):
            right = lower_pulls.behind(ctx, tenure)
            if right is None or not right.stacked:
                return replies.base_is_no_stack(upper, lower.number)
            link = Link(right.pull.number, right.pull.is_open, right.pull.base_branch)
            return _chain(ctx, top, {**corrected, upper.number: link})
        if upper.is_open and not lower.is_open and upper.base_branch == lower.head_branch and upper.base != lower.head:
            reason = f"Its base branch has commits that were pushed after #{lower.number} closed."
            return Blocker(upper.number, reason, f"Rebase it onto {code(trunk)}, and make that its base.")
    return Members(trunk, members[::-1], {})


def _is_loose_end(ctx: Reader, link: Link) -> bool:
    """Says whether it is closed and its base deleted, as is usual after a landing. Without one it is refused anyway."""
    return not link.is_open and ctx.tip(link.base_branch) is None


def _below(ctx: Reader, upper: Link) -> Link | Blocker:
    base = upper.base_branch
    name = head_behind(base)
    known = ctx.cache(StackCache).chains
    if name not in known:
        known |= branches.chain_from(ctx.api, name)
    branch = known.get(name)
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
