"""What the bot says about a cherry-pick."""

from collections.abc import Sequence

from mergebot.core import provenance
from mergebot.core.commands.grammar import CherryPick
from mergebot.core.model import Pull
from mergebot.core.provenance import LandedCommits
from mergebot.core.request import IssuedCommand
from mergebot.core.text import code, link, pulls
from mergebot.replies.common import conflicts, github_said


def was_reverted(number: int) -> str:
    return f"#{number} has been reverted on trunk. Land it again first."


def pick_conflicts(
    landed_change: LandedCommits, every: Sequence[LandedCommits], paths: Sequence[str], command: CherryPick
) -> str:
    flag = "-m 1 " * any(len(each.landing.commit.parents) > 1 for each in every)
    shas = " ".join(sha for each in every for sha in each.shas)
    text = conflicts(landed_change.pull.number, command.onto, paths)
    if landed_change.landing.dependencies and not command.stack:
        text += (
            f" It landed on top of {pulls(landed_change.landing.dependencies)}: add `--stack` to take the whole stack."
        )
    return f"{text} To resolve it yourself, on a branch of your own: {code(f'git cherry-pick -x {flag}{shas}', 9000)}"


def _why(command: CherryPick) -> str:
    fixes = command.fixes and link(code(command.fixes), command.fixes)
    parts = [command.classification and f"Class: `{command.classification}`.", fixes and f"Issue: {fixes}"]
    return " ".join(filter(None, parts))


def pick_description(
    original: Pull, taken: Sequence[LandedCommits], issued: IssuedCommand, command: CherryPick
) -> tuple[str, str]:
    numbers = pulls(landed_change.pull.number for landed_change in taken)
    intro = f"Takes {numbers} to {code(command.onto)}, as {code(issued.by)} asked in {issued.comment.url}"
    paragraphs = filter(None, [intro, _why(command), provenance.source_lines(taken)])
    return f"[{command.onto}] {original.title}", "\n\n".join(paragraphs)


def picked(pick: Pull, is_new: bool, tracking: str) -> str:
    where = code(pick.base_branch)
    if is_new:
        return f"I opened #{pick.number} to take this to {where}. {tracking}".strip()
    return f"#{pick.number} already takes this to {where}. For a fresh one, close it and ask again. {tracking}".strip()


def tracked(original: Pull, pick: Pull, command: CherryPick) -> str:
    takes = f"#{pick.number} takes #{original.number} {code(original.title)} to {code(command.onto)}."
    return f"{takes} {_why(command)}".rstrip()


def tracked_on(number: int) -> str:
    return f"It is listed on #{number}."


def not_tracked(number: int, error: str) -> str:
    return f"I could not list it on #{number}. {github_said(error)}"


def no_tracker(label: str, version: str | None) -> str:
    return f"No open issue labelled {code(label)} has {code(version)} in its title." if version else ""
