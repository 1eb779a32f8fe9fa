"""The words of the published check, and of advice that no command of the bot's can follow up."""

import re
from dataclasses import replace

from mergebot.core.decision import Blocker, Decision, Effect, Outcome, alike
from mergebot.core.model import State
from mergebot.core.published import Check
from mergebot.core.text import code, count
from mergebot.gate.checks import describe
from mergebot.replies.common import blocker_list

_SHOWN = 20  # causes
UNREAD = Check(State.PENDING, "Waiting for CI", "CI has changed, and I could not read it. I will try again.")
BAD_SETTINGS = Check(State.PENDING, "Waiting for the settings", "CI has changed, and my settings have a mistake.")


def check(decision: Decision) -> Check:
    """Running jobs are not named, or each that ends would mean a write."""
    blockers = [replace(blocker, pull=None, setting=None) for blocker in decision.blockers]
    if decision.outcome is Outcome.REFUSE:
        refusing = [blocker for blocker in blockers if blocker.effect is Effect.REFUSE]
        return Check(State.FAILED, "CI has not passed", blocker_list(refusing))
    if decision.outcome is Outcome.WAIT:
        others = blocker_list(blocker for blocker in blockers if not blocker.about_job)
        return Check(State.PENDING, "Waiting for CI", f"Not every job has a result yet.\n\n{others}".strip())
    excused = [each for each in decision.jobs if each.pull == decision.pull.number and each.excused]
    if not excused:
        return Check(State.PASSED, "CI has passed", "Every job that counts has passed.")
    lines = [f"- {describe(group)} {group[0].excuse}".rstrip() for group in alike(excused)[:_SHOWN]]
    title = f"CI has passed, apart from {count(len(excused), 'unrelated failure')}"
    return Check(State.PASSED, title, "\n".join(["These failures are not this change's doing:", "", *lines]))


def unrelated(trunk: str) -> Blocker:
    return Blocker(None, f"It shares no history with {code(trunk)}, so I cannot judge its CI.")


def ran_on_another_base(number: int, base: str) -> Blocker:
    return Blocker(number, f"CI ran before it got {code(base)} as its base.", "Push to it, which starts CI again.")


def all_skipped(number: int) -> Blocker:
    return Blocker(number, "Every job was skipped, so nothing tested it.")


def without_commands(decision: Decision, handle: str) -> Decision:
    """Replaces each remedy that offers a command which writes to a branch."""
    offer = re.compile(rf"`(@{re.escape(handle)} )?(merge|rebase)\b|`-i`")

    def by_hand(remedy: str) -> str:
        kept = [sentence for sentence in re.split(r"(?<=\.) (?=[A-Z])", remedy) if not offer.search(sentence)]
        return " ".join(kept) if kept else "Bring the branch up to date once trunk passes, which starts CI again."

    return replace(
        decision,
        blockers=tuple(replace(blocker, remedy=by_hand(blocker.remedy)) for blocker in decision.blockers),
        jobs=tuple(replace(each, remedy=by_hand(each.remedy)) for each in decision.jobs),
    )
