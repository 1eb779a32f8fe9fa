"""What the bot says when a pull request's history keeps it from landing."""

from collections.abc import Sequence

from mergebot.core.decision import Blocker
from mergebot.core.model import Pull
from mergebot.core.stack import Commit, Flaw, Landing
from mergebot.core.text import code, codes


def named(commits: Sequence[Commit]) -> str:
    return codes(f"{commit.sha[:7]} {commit.subject[:72]}" for commit in commits)


def out_of_sync(number: int, why: str) -> Blocker:
    return Blocker(number, f"The stack is out of sync: {why}.", "Run `ghstack` on the whole stack.")


def commits_gone(number: int) -> Blocker:
    return Blocker(number, "It is closed and has not landed, and its commits are gone.", "Rebase without it.")


def unrelated(number: int, trunk: str) -> Blocker:
    return Blocker(number, "It shares no history with its base.", f"Rebase it onto {code(trunk)}.")


def made_elsewhere(number: int, branch: str | None, commit: Commit, default: str) -> Blocker:
    where = code(branch) if branch else "another branch"
    reason = (
        f"The stack was made on {where}: it stands on {named([commit])}, which {code(default)} lacks. "
        "A ghstack stack lands only on the default branch."
    )
    remedy = f"Rebase it onto {code(default)} and run `ghstack`, or for that branch use `ghstack --direct`."
    return Blocker(number, reason, remedy)


def base_is_no_stack(pull: Pull, other: int) -> Blocker:
    reason = (
        f"Its base {code(pull.base_branch)} is no trunk. It is the head of #{other}, which was not open when this one "
        "took that base, so the two are no stack."
    )
    remedy = "Give it trunk as its base, or list that branch in the setting. To stack it, set its base anew."
    return Blocker(pull.number, reason, remedy, "branches")


def changed_since_landing(landing: Landing, upper: int, trunk: str) -> Blocker:
    reason = f"It landed as {code(landing.commit.sha[:7])}, but its change is now another, so I cannot skip it."
    remedy = f"Put what has not landed into a new pull request, and rebase #{upper} onto that or onto {code(trunk)}."
    return Blocker(landing.pull, reason, remedy)


def tangled(pull: Pull, merge: Commit, paths: Sequence[str], lost_edit: bool, trunk: str) -> Blocker:
    if lost_edit:
        reason = f"The merge {named([merge])} cost it its edit to {codes(paths, 20)}, with no conflict to show that."
        remedy = "Make that edit again. If the files have it, rebase its own commits by hand, without the merge."
        return Blocker(pull.number, reason, remedy)
    reason = (
        f"I cannot tell its own change from what it merged: in {named([merge])}, "
        f"commits that are not its own conflict in {codes(paths, 20)}."
    )
    remedy = f"Rebase its own commits onto {code(pull.base_branch)}"
    if pull.base_branch != trunk:
        remedy += f", or onto {code(trunk)} and make that its base"
    return Blocker(pull.number, reason, f"{remedy}.")


def holds_unlanded(pull: Pull, lower: int, commits: Sequence[Commit], was_reverted: bool, trunk: str) -> Blocker:
    fate = "was reverted" if was_reverted else "has not landed"
    reason = f"It holds commits of #{lower}, which was below it and {fate}: {named(commits)}."
    remedy = (
        f"Land #{lower} first, or drop them with `git rebase -i` onto {code(trunk)}. "
        "To make them its own, rewrite them with `git rebase --force-rebase`, and get a new approval."
    )
    return Blocker(pull.number, reason, remedy)


def holds_reverted(number: int, other: int, commits: Sequence[Commit], trunk: str) -> Blocker:
    reason = f"It holds commits of #{other}, which was reverted: {named(commits)}."
    remedy = (
        f"Drop those that were reverted with `git rebase -i` onto {code(trunk)}. "
        f"To bring them back on purpose, write {code(f'Relands #{other}')} in the description."
    )
    return Blocker(number, reason, remedy)


def commits_in_trunk(number: int, commits: Sequence[Commit], trunk: str) -> Blocker:
    reason = f"Its diff no longer shows {named(commits)}: a merge took that to {code(trunk)}, where it was reverted."
    return Blocker(number, reason, f"Cherry-pick all of its commits onto {code(trunk)}, and force-push that.")


def holds_dropped(lower: int, commits: Sequence[Commit], handle: str) -> Flaw:
    reason = f"It holds commits that came from #{lower} and do not land with that one: {named(commits)}."
    remedy = (
        "If they were dropped, take them out with `git rebase -i`. "
        f"If they belong here, comment {code(f'@{handle} rebase')} and get a new approval."
    )
    return Flaw(reason, remedy)


def head_is_trunk(branch: str) -> Flaw:
    return Flaw(f"Its head {code(branch)} is itself a trunk, and a squash would lose that history.", _MERGE_IT)


def adds_subtree(commits: Sequence[Commit]) -> Flaw:
    reason = f"It adds a `git subtree` or an unrelated history, which a squash would lose: {named(commits)}."
    return Flaw(reason, _MERGE_IT)


_MERGE_IT = "Merge it with a merge commit, by GitHub's button or by hand."


def merged_its_landing(landing: Landing, handle: str) -> Flaw:
    reason = (
        f"It has merged its own landing {named([landing.commit])}, which was then reverted, "
        "so its diff no longer shows its change."
    )
    return Flaw(reason, f"Comment {code(f'@{handle} rebase')} to get the change back.")


def revert_claimed(lower: int, claimant: Commit, handle: str) -> Flaw:
    reason = f"It stands on #{lower}, which {named([claimant])} says that it reverts. I cannot verify that."
    remedy = (
        f"If it was reverted, reopen #{lower}. If this works on trunk as it is, comment {code(f'@{handle} rebase')}."
    )
    return Flaw(reason, remedy)
