"""Candidates: branches under mergebot/queue/, and what they hold."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from mergebot.core import message
from mergebot.core.decision import Blocker, Decision, Effect
from mergebot.core.request import Request
from mergebot.core.stack import Change, Commit, Person, Stack
from mergebot.core.workflows.candidates import PREFIX, PROBES
from mergebot.errors import ApiRefused
from mergebot.flows.commits.build import build_stack
from mergebot.flows.context import Reader, Writer
from mergebot.git import build, history, push
from mergebot.github import branches, checks

log = logging.getLogger(__name__)
_NAME = re.compile(r"(?P<trunk>.+)/pr-\d+-(?P<made>\d{1,11})-(?:[0-9a-f]+|check-(?P<request>\w+\.\d+))")
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class QueueEntry:
    """A waiting request that needs a candidate."""

    request: Request
    decision: Decision
    stack: Stack

    @property
    def number(self) -> int:
        return self.request.issued.number

    @property
    def passes_gate(self) -> bool:
        return all(blocker.effect is Effect.HOLD for blocker in self.decision.blockers)

    def changes_beyond(self, ahead: Iterable["QueueEntry"]) -> list[Change]:
        brought = {pull.number for entry in ahead for pull in entry.stack.pulls}
        return [change for change in self.stack.changes if change.pull.number not in brought]

    def message_of(self, change: Change) -> str:
        return next(each.message for each in self.decision.built if each.pull == change.pull.number)


@dataclass(frozen=True)
class CandidateBranch:
    name: str
    sha: str
    trunk: str = ""  # empty if the bot did not name this branch
    made_at: datetime = _LONG_AGO
    request: str | None = None  # the key of the `merge -l` that it tests alone


def existing(ctx: Reader) -> list[CandidateBranch]:
    found = []
    for name, sha in branches.under(ctx.api, PREFIX).items():
        branch, match = CandidateBranch(name, sha), _NAME.fullmatch(name.removeprefix(PREFIX))
        if name.startswith(PROBES) and not match:
            continue
        if match:
            branch = CandidateBranch(
                name, sha, match["trunk"], datetime.fromtimestamp(int(match["made"]), UTC), match["request"]
            )
        found.append(branch)
    return found


def name_for(ctx: Reader, last: QueueEntry, sha: str, alone: bool = False) -> CandidateBranch:
    """The name holds the time, since a commit can be older than its branch and the time-out counts from the branch."""
    now, key = ctx.now(), last.request.issued.key if alone else None
    name = f"{PREFIX}{last.stack.trunk}/pr-{last.number}-{int(now.timestamp())}-{f'check-{key}' if key else sha[:7]}"
    return CandidateBranch(name, sha, last.stack.trunk, now, key)


def extend(ctx: Reader, onto: str, ahead: Sequence[QueueEntry], entry: QueueEntry) -> str | None:
    """The commit for `entry` on top of `ahead`. None if it conflicts with them, or adds nothing to them."""
    messages = {change.pull.number: entry.message_of(change) for change in entry.changes_beyond(ahead)}
    built = build_stack(ctx, entry.stack, messages, onto) if messages else ()
    return None if isinstance(built, Blocker) else next((each.commit for each in built[::-1] if each.commit), None)


def commits_of(ctx: Reader, branch: CandidateBranch, tip: str, most: int) -> list[Commit]:
    """Its commits that trunk lacks, oldest first; none if they are more than could be ours."""
    found = history.log(ctx.clone, f"--max-count={most + 1}", branch.sha, f"^{tip}")[::-1]
    return found if len(found) <= most and all(len(commit.parents) == 1 for commit in found) else []


def rebuilds(ctx: Reader, rest: Sequence[Commit], ahead: Sequence[QueueEntry], entry: QueueEntry) -> int:
    """Counts how many of `rest` are just what the bot would build for `entry`; 0 if they do not start with that.

    Anyone who can push can move a candidate's branch, so each tree, author and message is made again and compared.
    """
    changes, used = entry.changes_beyond(ahead), 0
    if not {change.pull.number for change in changes} & set(message.resolved_pulls(rest[0].message, ctx.repo)):
        return 0
    waiver = f"{ctx.repo.server}/{entry.request.issued.by}" if entry.request.options.ignore_current else None
    trees = build.apply_in_order(ctx.clone, [(change.base, change.head) for change in changes], rest[0].parents[0])
    for change, (was, tree) in zip(changes, trees, strict=True):
        if tree == was:
            continue
        commit = rest[used] if used < len(rest) else None
        if commit is None or commit.tree != tree or _letters(commit.author) != _letters(change.commits[0].author):
            return 0
        if not message.still_true(commit.message, entry.message_of(change), waiver):
            return 0
        used += 1
    return used


def _letters(person: Person) -> str:
    """git trims punctuation from a name and an address, and a name without letters is written as "unknown"."""
    return re.sub(r"\W", "", person.name.removeprefix("unknown") + person.email)


def publish(ctx: Writer, new: Sequence[CandidateBranch]) -> None:
    """Raises push.PushRejected."""
    if new:
        push.push(ctx.clone, [push.Move(f"refs/heads/{branch.name}", None, branch.sha) for branch in new])
        log.info("testing %s", ", ".join(branch.name for branch in new))


def drop(ctx: Writer, spent: Sequence[CandidateBranch], keep: Iterable[str]) -> None:
    """Cancels CI before deleting, as the branch is what leads a later run here. `keep`: commits still of use."""
    wanted = set(keep)
    ctx.clone.fetch([branch.sha for branch in spent])
    tips = {branch: ctx.tip(branch.trunk or ctx.overview.default_branch) for branch in spent}
    ctx.clone.fetch(filter(None, tips.values()))
    idle = [
        branch
        for branch, tip in tips.items()
        if branch.sha not in wanted and not (tip and history.contains(ctx.clone, tip, branch.sha))
    ]
    running = [run for runs in ctx.runs([branch.sha for branch in idle]) for run in runs if not run.is_over]
    try:
        for run in (run for run in running if run.workflow and run.event == "push"):
            checks.cancel(ctx.api, run)
    except ApiRefused as error:  # it only wastes CI, so the queue goes on
        log.warning("Cannot cancel a dropped candidate's CI: %s", error)
    _delete(ctx, spent)


def _delete(ctx: Writer, spent: Sequence[CandidateBranch]) -> None:
    try:
        if spent:
            push.push(ctx.clone, [push.Move(f"refs/heads/{branch.name}", branch.sha, None) for branch in spent])
    except push.PushRejected as error:
        if len(spent) == 1:
            return log.warning("Cannot delete %s: %s", spent[0].name, error)
        for branch in spent:
            _delete(ctx, [branch])
