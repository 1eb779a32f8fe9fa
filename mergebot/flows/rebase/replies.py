"""What the bot says about a rebase."""

import shlex
from collections.abc import Sequence

from mergebot.core.decision import Blocker
from mergebot.core.model import Pull, Repo
from mergebot.core.stack import Stack, ghstack_prefix
from mergebot.core.text import code, pulls
from mergebot.flows.stacks import replies as stacks_replies
from mergebot.replies import common


def blocker(why: str) -> Blocker:
    return Blocker(None, f"I could not rebase it. {why}")


def _by_hand(pull: Pull, branch: str, repo: Repo) -> str:
    fetch = f"git pull --rebase {repo.url}.git {shlex.quote(f'refs/heads/{branch}' if branch[0] in '-+' else branch)}"
    publish = "ghstack" if ghstack_prefix(pull) else "git push --force-with-lease"
    where = "the stack" if ghstack_prefix(pull) else code(pull.head_branch)
    return f"In a checkout of {where}, run {code(fetch, 600)} and then `{publish}`."


def conflicts(pull: Pull, branch: str, paths: Sequence[str], repo: Repo) -> str:
    return f"{common.conflicts(pull.number, branch, paths)} {_by_hand(pull, branch, repo)}"


def fork(pull: Pull, branch: str, repo: Repo) -> str:
    return f"#{pull.number} is from a fork, where I cannot push. {_by_hand(pull, branch, repo)}"


def empty(number: int, branch: str) -> str:
    return f"{common.has_already(branch, [number])} A rebase would leave it empty, and you can close it."


def off_trunk(branch: str, trunk: str) -> str:
    return f"{code(branch)} has commits that {code(trunk)} lacks, and they would become part of the stack."


def lacks(branch: str, what: str, number: int, trunk: str) -> str:
    return f"{code(branch)} does not have {what} of #{number} yet. Rebase onto {code(trunk)}."


def is_closed(number: int) -> str:
    return f"#{number} is closed. Reopen it first."


def not_theirs(login: str, number: int) -> str:
    return f"It would push to #{number} too, and {code(login)} is not its author and has no write access."


def not_their_branch(login: str, branch: str) -> str:
    return f"{code(login)} did not push {code(branch)} and has no write access. Ask someone who has."


def protected(branch: str) -> str:
    return f"{code(branch)} is a trunk or a protected branch, and I never rewrite those."


def too_long(number: int, most: int) -> str:
    return f"#{number} has more than {most} commits, or an unrelated history. Rebase it yourself."


def out_of_sync(number: int) -> str:
    return f"The stack is out of sync: the branches of #{number} disagree. Run `ghstack` on the whole stack."


def newer_push() -> str:
    return "Someone pushed while I was rebasing, and I kept their push. Ask again."


def pushed_by(login: str, number: int) -> str:
    return f"{code(login)} pushed to #{number} after your command. To rebase that too, ask again."


def up_to_date(branch: str) -> str:
    return f"It is up to date with {code(branch)}, so I pushed nothing."


def rebased(stack: Stack, branch: str, retargeted: Pull | None, has_more: bool, handle: str) -> str:
    top = stack.top.pull
    parts = [f"Rebased {pulls(pull.number for pull in stack.pulls)} onto {code(branch)}."]
    if retargeted:
        parts.append(f"The one below #{retargeted.number} has landed, so its base is now {code(stack.trunk)}.")
    for change in stack.changes:
        if change.dropped:
            parts.append(
                f"#{change.pull.number} keeps as its own what no longer lands below it, so it needs a new approval: "
                f"{stacks_replies.named(change.dropped)}."
            )
    # Without the fetch, ghstack would take trunk's newer commits for the author's, and open pull requests for them.
    fetch = f"git fetch && ghstack checkout {top.url}" if ghstack_prefix(top) else "git pull --rebase"
    parts.append(f"To bring your checkout along, run `{fetch}`.")
    if has_more and not ghstack_prefix(top):
        parts.append(f"Those stacked above still hold the old commits: comment `@{handle} rebase` on the top one.")
    return " ".join(parts)
