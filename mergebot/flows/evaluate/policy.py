"""Reads a repository's policy into a snapshot. A policy that is not in use costs no request."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from mergebot.core.config import codeowners, loader, merge_rules
from mergebot.core.config.merge_rules import MergeRule
from mergebot.core.config.yamlfile import BadFile
from mergebot.core.freezes import Freeze
from mergebot.core.model import Pull, is_bot
from mergebot.core.stack import Change, Stack
from mergebot.flows.commits.protection import protection_of
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import freeze_history, replies
from mergebot.gate import links
from mergebot.gate.snapshot import Snapshot
from mergebot.git import build, history
from mergebot.git.clone import Missing
from mergebot.github import branches, people, policy


def rules_of(ctx: Reader) -> tuple[MergeRule, ...]:
    """Gives the default branch's merge rules. Raises BadFile."""
    return loader.rules_in(ctx.overview.files)


def read(ctx: Reader, snapshot: Snapshot) -> Snapshot:
    try:
        return _read(ctx, snapshot)
    except BadFile as error:
        return replace(snapshot, mistakes=tuple(error.problems))


def _read(ctx: Reader, snapshot: Snapshot) -> Snapshot:
    stack, protection = snapshot.stack, protection_of(ctx, snapshot.stack.trunk)
    snapshot = replace(snapshot, merge_rules=rules_of(ctx), protection=protection)
    if snapshot.merge_rules or protection.code_owners:
        stack = _with_landed_paths(ctx, stack)
        snapshot = replace(snapshot, stack=stack)
    if protection.code_owners:
        # GitHub goes by the trunk's own file, and the bot's rules come from the default branch. Both hold.
        texts = [_codeowners(ctx, tip) for tip in dict.fromkeys([ctx.overview.tip, stack.tip])]
        owners = {change.pull.number: codeowners.owned(texts, change.paths) for change in stack.changes}
        snapshot = replace(snapshot, owners=owners)
        snapshot = replace(snapshot, emails=_emails(ctx, snapshot))
    if protection.resolved_conversations:
        snapshot = replace(snapshot, unresolved=policy.unresolved(ctx.api, [pull.number for pull in stack.pulls]))
    if protection.last_push_approval:
        pushers = {change.pull.number: _last_pusher(ctx, change) for change in stack.changes}
        snapshot = replace(snapshot, last_pushers=pushers)
    may_stand_in = snapshot.tests_candidate and any(pull.base_branch != stack.trunk for pull in stack.pulls)
    if may_stand_in and any(check.app_id for check in protection.checks):
        snapshot = replace(snapshot, actions_app=_app_id(ctx, "github-actions[bot]"))
    found = _freezes(ctx, snapshot)
    return replace(snapshot, teams=_teams(ctx, snapshot), freezes=found, status_apps=_status_apps(ctx, snapshot))


def notes(ctx: Reader, pull: Pull) -> Iterator[str]:
    """Lines for the status comment."""
    for linked in policy.public_pulls(ctx.api, links.x_links(pull.body, ctx.repo.server)):
        by_a_bot = ctx.settings.labels.merged.casefold() in map(str.casefold, linked.labels)
        yield replies.x_link(
            linked.name, linked.url, "merged" if by_a_bot and linked.state == "closed" else linked.state
        )


def _with_landed_paths(ctx: Reader, stack: Stack) -> Stack:
    """Adds the paths that each change lands on, which its diff does not show if trunk has renamed a file."""
    changes = list(stack.changes)
    trees = build.apply_in_order(ctx.clone, [(change.base, change.head) for change in changes], stack.tip)
    for index, (was, tree) in enumerate(trees):
        change = changes[index]
        if isinstance(tree, build.Conflict):  # which is a refusal of its own
            break
        if was != build.tree_of(ctx.clone, change.base):
            landed = [edit.path for edit in history.edits(ctx.clone, was, tree)]
            changes[index] = replace(change, paths=tuple(dict.fromkeys([*change.paths, *landed])))
    return replace(stack, changes=tuple(changes))


def _codeowners(ctx: Reader, tip: str) -> str:
    """From git, because GraphQL cuts a long file short."""
    ctx.clone.fetch([tip])
    for path in codeowners.PLACES:
        if blob := history.files_in(ctx.clone, tip, path.rpartition("/")[0] or ".").get(path):
            [text] = history.texts(ctx.clone, [blob])
            if len(text) > codeowners.MAX_BYTES:
                raise BadFile(path, [" is over 3 MB, which GitHub does not load either."])
            return text
    return ""


def _teams(ctx: Reader, snapshot: Snapshot) -> dict[str, frozenset[str]]:
    rules = [rule for each in snapshot.stack.changes for rule in merge_rules.covering(snapshot.merge_rules, each.paths)]
    names = [name for rule in rules for name in rule.named]
    names += [name for groups in snapshot.owners.values() for owners in groups for name in owners]
    teams = frozenset(name for name in names if name.count("/") == 1 and "@" not in name)
    reviewers = frozenset(review.author for pull in snapshot.stack.pulls for review in pull.reviews)
    return ctx.remember(("teams", teams, reviewers), lambda: people.teams(ctx.api, teams, reviewers))


def _emails(ctx: Reader, snapshot: Snapshot) -> dict[str, frozenset[str]]:
    if not any("@" in name for groups in snapshot.owners.values() for owners in groups for name in owners):
        return {}
    reviewers = {review.author for pull in snapshot.stack.pulls for review in pull.reviews}
    writers = tuple(sorted(filter(snapshot.is_writer, reviewers)))
    return ctx.remember(("emails", writers), lambda: people.emails(ctx.api, writers))


def _last_pusher(ctx: Reader, change: Change) -> str | None:
    """Who made the change what it is. A pure rebase, or a merge of the base, does not hide the push before it."""
    pull, actor = change.pull, None
    pushes = branches.pushes(ctx.api, pull.head_repo, pull.head_branch) if pull.head_repo else iter(())
    for push in itertools.islice(pushes, 100):
        if actor is None and push.after != pull.head:  # the record lags, and would name an earlier pusher
            return None
        actor = push.actor
        if actor != ctx.me and not _had_this_change(ctx, change, push.before):
            break
    return actor


def _had_this_change(ctx: Reader, change: Change, head: str) -> bool:
    if not head.strip("0"):  # the branch was new
        return False
    try:
        ctx.clone.fetch([head])
    except Missing:
        return False
    start = history.merge_base(ctx.clone, change.pull.base, head)
    return start is not None and build.same_change(ctx.clone, (start, head), (change.fork_point, change.pull.head))


def _app_id(ctx: Reader, bot: str) -> int | None:
    return ctx.remember(("app", bot), lambda: policy.app_id(ctx.api, bot))


def _status_apps(ctx: Reader, snapshot: Snapshot) -> dict[str, int]:
    """Any writer can set a commit status, so one counts for a check that names its App only if that App set it."""
    pinned = [check for check in snapshot.protection.checks if check.app_id is not None]
    heads = {
        job.id: pull.head
        for pull in snapshot.stack.pulls
        for run in snapshot.runs[pull.number]
        for job in run.jobs
        if run.app is None and any(check.names(job) for check in pinned)
    }
    creators = policy.status_creators(ctx.api, sorted(set(heads.values())))
    bots = {id_: who for id_, who in creators.items() if id_ in heads and is_bot(who)}
    return {id_: app for id_, who in bots.items() if (app := _app_id(ctx, who))}


def _freezes(ctx: Reader, snapshot: Snapshot) -> tuple[Freeze, ...]:
    """Reads the freezes. Those that have ended matter only to a request that would otherwise be out of time."""
    start = (snapshot.request.timed_from if snapshot.request else None) or snapshot.now
    is_overdue = snapshot.now - start > snapshot.settings.checks.patience
    return freeze_history.read(ctx, since=start if is_overdue else None)
