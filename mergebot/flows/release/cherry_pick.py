"""`cherry-pick`: opens a pull request that takes a landed change to another branch."""

import itertools
import logging
from collections.abc import Sequence

from mergebot.core import provenance, record
from mergebot.core.commands.grammar import CherryPick
from mergebot.core.model import EventKind, Pull, Role
from mergebot.core.provenance import LandedCommits
from mergebot.core.record import Record
from mergebot.core.request import IssuedCommand
from mergebot.core.stack import Landing
from mergebot.errors import ApiRefused
from mergebot.flows.commits import bot_pulls
from mergebot.flows.context import Reader, Writer
from mergebot.flows.release import replies, versions
from mergebot.flows.stacks import landed_commits, relands
from mergebot.flows.stacks.landed_commits import CommandFailed, Trunk
from mergebot.git import build, ledger
from mergebot.github import activity
from mergebot.replies import commands, common

log = logging.getLogger(__name__)
TRACKER = "release tracker"


def run(ctx: Writer, issued: IssuedCommand, command: CherryPick) -> None:
    if ctx.role(issued.by) < Role.WRITE:
        return ctx.reply(issued, commands.not_allowed("cherry-pick"))
    original = ctx.pull(issued.number)
    branch, pick = _earlier(ctx, issued, command.onto)
    try:
        pick = pick or _open(ctx, issued, command, branch)
    except CommandFailed as error:
        return ctx.reply(issued, common.failed("Cherry-pick", issued.by, str(error)))
    bot_pulls.adopt(ctx, [(pick, original)])
    is_new = issued.comment.url in pick.body.split()
    text = replies.picked(pick, is_new, _track(ctx, original, pick, command))
    ctx.post(original, text, Record(kind="done", command=issued.key, to=issued.by))


def _earlier(ctx: Reader, issued: IssuedCommand, onto: str) -> tuple[str, Pull | None]:
    """The branch to use, and the pull request from it that already answers the command. A closed one keeps its own."""
    for attempt in itertools.count(1):
        branch = f"mergebot/cherry-pick/{issued.number}{f'-{attempt}' * (attempt > 1)}/{onto}"
        pick = relands.find_bot_pull(ctx, branch)
        if pick is None or pick.is_open or any(event.at > issued.at for event in pick.events_of(EventKind.CLOSED)):
            break
    return branch, pick


def _open(ctx: Writer, issued: IssuedCommand, command: CherryPick, branch: str) -> Pull:
    original, onto = ctx.pull(issued.number), ctx.tip(command.onto)
    if onto is None:
        raise CommandFailed(common.no_branch(command.onto))
    trunk, landed = landed_commits.locate(ctx, original)
    landing = ledger.standing(landed)
    if landing is None:
        raise CommandFailed(replies.was_reverted(original.number) if landed else common.not_landed(trunk.name))
    ctx.clone.fetch([onto])
    wanted = [*_below(ctx, landing, trunk), landing] if command.stack else [landing]
    inherited = ctx.landed_on(onto, [ctx.pull(each.pull) for each in wanted]).values()
    there = {each.commit.sha for landings in inherited for each in landings if not each.revert}
    there.update(ledger.picked(ctx.clone, onto, trunk.tip))
    missing = [each for each in wanted if each.commit.sha not in there]
    head, taken = _build(ctx, issued, command, onto, [landed_commits.commits_of_landing(ctx, each) for each in missing])
    if not taken:
        raise CommandFailed(common.has_already(command.onto, [each.pull for each in wanted]))
    pick = bot_pulls.create(
        ctx, branch, head, command.onto, *replies.pick_description(original, taken, issued, command)
    )
    log.info("#%d: cherry-picked onto %s as #%d", original.number, command.onto, pick.number)
    return pick


def _below(ctx: Reader, landing: Landing, trunk: Trunk) -> list[Landing]:
    below = [each for each in ctx.threads(landing.dependencies) if isinstance(each, Pull)]
    landed = ctx.landed_on(trunk.tip, below)
    standing = {number: ledger.standing(each) for number, each in landed.items()}
    if gone := [number for number, each in standing.items() if landed[number] and each is None]:
        raise CommandFailed(replies.was_reverted(gone[0]))
    return list(filter(None, standing.values()))  # one with no landing made no commit, as trunk had its change


def _build(
    ctx: Reader, issued: IssuedCommand, command: CherryPick, onto: str, every: Sequence[LandedCommits]
) -> tuple[str, list[LandedCommits]]:
    """Builds the copies. Gives the last commit, and the landings that needed one."""
    head, taken = onto, []
    trees = build.apply_in_order(ctx.clone, [(landed_change.base, landed_change.head) for landed_change in every], onto)
    for landed_change, (was, tree) in zip(every, trees, strict=True):
        if isinstance(tree, build.Conflict):
            raise CommandFailed(replies.pick_conflicts(landed_change, every, tree.paths, command))
        if tree != was:
            text, first = provenance.pick_message(landed_change), landed_change.written[0]
            head = build.commit(
                ctx.clone, tree, [head], text, ctx.overview.committer, issued.at, first.author, first.authored_at
            )
            taken.append(landed_change)
    return head, taken


def _track(ctx: Writer, original: Pull, pick: Pull, command: CherryPick) -> str:
    """Links it on the release's tracker, once. Returns what to say about that."""
    version = versions.of_branch(command.onto)
    issues = activity.labelled_issues(ctx.api, TRACKER) if version else []
    number = versions.tracker_for(version, {issue.number: issue.title for issue in issues}) if version else None
    if number is None:
        return replies.no_tracker(TRACKER, version)
    tracker = ctx.thread(number)
    try:
        if not any(each.names == [str(pick.number)] for _, each in record.records(tracker, "tracked")):
            ctx.post(
                tracker, replies.tracked(original, pick, command), Record(kind="tracked", names=[str(pick.number)])
            )
    except ApiRefused as error:
        return replies.not_tracked(tracker.number, str(error))
    return replies.tracked_on(tracker.number)
