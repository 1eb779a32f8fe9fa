"""What the bot says about reverts, relands and cherry-picks."""

import re
from collections.abc import Mapping, Sequence

from mergebot.core import description, provenance
from mergebot.core.model import Pull, Repo
from mergebot.core.protection import CommitPattern
from mergebot.core.provenance import LandedCommits
from mergebot.core.stack import Commit
from mergebot.core.text import code, codes, link, pulls
from mergebot.replies.common import (
    commit_link,
    mention,
)

_CODE_OR_MENTION = re.compile(
    r"^(`{3,20})[^`\n]*\n(?s:.*?)(?:^\1|\Z)|(?<![`\\])(`{1,2})[^`\n]+\2(?!`)|(?<![\w/`])(@\w[\w-]*(?:/[\w-]+)?)", re.M
)


def too_old(number: int, most: int) -> str:
    return (
        f"More than {most:,} pull requests have changed since #{number} landed, which is too many to search for those "
        "that depend on it. Revert it with a pull request."
    )


def needs_maintainer(trunk: str, numbers: Sequence[int]) -> str:
    return (
        f"{code(trunk)} requires review, and a revert skips that. You neither wrote nor approved {pulls(numbers)}, "
        "so it needs the maintain role. Ask a maintainer, or a writer who wrote or approved all that it undoes."
    )


def locked(trunk: str) -> str:
    return f"{code(trunk)} is read-only by the rule `lock_branch`. Have an admin unlock it, and ask again."


def breaks_pattern(trunk: str, rule: CommitPattern, text: str, landed_changes: Sequence[LandedCommits]) -> str:
    test = f"{'must not match' if rule.negate else 'must match'} {code(f'{rule.operator}: {rule.pattern}')}"
    remedy = "Reword the reason if that helps" if rule.part == "message" else "Set the bot's `MERGEBOT_COMMITTER`"
    return (
        f"On {code(trunk)}, a commit's {rule.part} {test}, and the revert's would be {code(text)}. "
        f"{remedy}, have an admin change the rule, or revert it yourself: {_revert_by_hand(landed_changes)}"
    )


def _revert_by_hand(top_first: Sequence[LandedCommits]) -> str:
    flag = "-m 1 " * any(len(each.landing.commit.parents) > 1 for each in top_first)
    return code(f"git revert {flag}{' '.join(sha for each in top_first for sha in each.shas[::-1])}", 9000)


def landed_since(numbers: Sequence[int]) -> str:
    return f"{pulls(numbers)} landed after your command, and would be reverted. If you want that, ask again."


def revert_conflicts(
    landed_change: LandedCommits,
    every: Sequence[LandedCommits],
    paths: Sequence[str],
    later: Sequence[Commit],
    most: int,
    repo: Repo,
) -> str:
    parts = [f"The revert of #{landed_change.pull.number} conflicts in {codes(paths, 20)}."]
    if later:
        rows = [f"- {commit_link(each.sha, repo)} {code(each.message.partition(chr(10))[0], 120)}" for each in later]
        more = [f"- and {len(rows) - most} more"] if len(rows) > most else []
        parts += ["These later commits are in the way:", "\n".join(rows[:most] + more)]
    by_hand = _revert_by_hand(every)
    parts.append(f"Revert {'them' if later else 'what changed those files'} first, or resolve it yourself: {by_hand}")
    return "\n\n".join(parts)


def already_reverted(sha: str, standing: Sequence[int], repo: Repo) -> str:
    text = f"This has already been reverted, by {commit_link(sha, repo)}."
    if standing:
        text += f" Trunk still has {pulls(standing)}, which landed on top of it. To revert that too, ask there."
    return text


def reverted(pull: Pull, commits: Mapping[int, Commit], url: str, news: str, repo: Repo) -> str:
    revert = commits[pull.number]
    asked = link("asked", url)
    parts = ["## Reverted", f"{mention(pull.author)}, {commit_link(revert.sha, repo)} reverts this, as {asked}."]
    parts.append(f"Reason: {code(provenance.reason(revert.message), 2000)}")
    if others := [f"#{n} by {commit_link(each.sha, repo)}" for n, each in commits.items() if n != pull.number]:
        parts.append(f"Reverted with it, as one stack: {', '.join(others)}.")
    return "\n\n".join([*parts, news])


def reopened(relands: Sequence[int], is_ghstack: bool, handle: str) -> str:
    parts = ["It is open again."]
    if relands:
        parts.append(f"Rebase it onto {pulls(relands[-1:])}, which replaces the one below it.")
    if is_ghstack:
        parts.append(
            "A plain `git rebase` drops its commit, which trunk once had: "
            f"add `--reapply-cherry-picks`, or comment `@{handle} rebase`."
        )
    parts.append(f"To land it once it is fixed, get a new approval and comment `@{handle} merge`.")
    return " ".join(parts)


def relanded_in(number: int, from_fork: bool) -> str:
    otherwise = ", or without write access, open a new pull request" * from_fork
    return f"GitHub cannot reopen it, so I opened #{number} with the same change. Push the fix there{otherwise}."


def no_reland(why: str, revert: str) -> str:
    return (
        f"GitHub cannot reopen it, and I could not open a reland. {why} "
        f"To get the change back on a branch of your own: `git revert {revert}`"
    )


def reland_description(landed_change: LandedCommits, revert: str) -> tuple[str, str]:
    original = landed_change.pull
    intro = f"Relands #{original.number}, which {revert} reverted."
    # In the bot's name, a mention would notify people again, and teams that its writer could not reach.
    text = _CODE_OR_MENTION.sub(
        lambda match: code(match[3]) if match[3] else match[0], description.describe(original.body)
    )
    return f"Reland: {original.title.removeprefix('Reland: ')}", f"{intro}\n\n{text}".strip()
