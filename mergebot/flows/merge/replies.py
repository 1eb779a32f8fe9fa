"""What the bot says about a merge."""

import math
from collections.abc import Sequence
from datetime import timedelta

from mergebot.core.decision import Blocker, Decision, Effect, Verdict
from mergebot.core.request import Ended, IssuedCommand, Request
from mergebot.core.text import code, codes, count, link, pulls
from mergebot.replies.common import blocker_list, mention, run_links


def failed(blockers: Sequence[Blocker], issued: IssuedCommand, handle: str, standing: IssuedCommand | None) -> str:
    refusing = [each for each in blockers if each.effect is Effect.REFUSE]
    parts = ["## Merge failed", blocker_list(refusing)]
    if later := [each for each in blockers if each.effect is not Effect.REFUSE]:
        parts += ["A merge would also wait for this:", blocker_list(later)]
    if standing:
        parts.append(f"The {link('earlier request', standing.comment.url)} still stands, and may yet land this.")
    else:
        parts.append(f"Nothing has landed. {mention(issued.by)}, comment {code(f'@{handle} merge')} when it is ready.")
    return "\n\n".join(parts)


def started(decision: Decision, request: Request, handle: str, wait: timedelta | None) -> str:
    stack = decision.stack
    what = pulls(pull.number for pull in stack.pulls) if stack else "It"
    where = f" on {code(stack.trunk)}" if stack else ""
    parts = ["## Merge started"]
    if request.options.rebase is not None:
        parts.append(f"{what} will land{where} after the rebase, once checks pass on the new heads.")
    elif decision.blockers:
        parts += [f"{what} will land{where} when this is settled:", blocker_list(decision.blockers)]
        if running := run_links(each for each in decision.jobs if each.verdict is Verdict.PENDING):
            parts.append(f"Follow it: {running}.{f' By recent runs, that takes {_about(wait)}.' if wait else ''}")
        elif any(blocker.effect is Effect.WAIT for blocker in decision.blockers):
            parts.append(f"Follow it: {link('checks', f'{decision.pull.url}/checks')}.")
    if decision.queued:
        parts.append(f"{what} will be tested on a candidate first. The status comment shows its place in the queue.")
    if waived := [each.job.name for each in decision.jobs if each.verdict is Verdict.WAIVED]:
        parts.append(f"Waived by `-i`: {codes(waived)}.")
    parts.append(f"A new push ends this request, and so does {code(f'@{handle} cancel')}.")
    return "\n\n".join(parts)


def _about(wait: timedelta) -> str:
    minutes = math.ceil(wait.total_seconds() / 60)
    return f"about {count(minutes, 'more minute') if minutes < 120 else count(round(minutes / 60), 'more hour')}"


def ended(why: Ended, handle: str) -> str:
    heading = "Merge cancelled" if why.on_purpose else "Merge failed"
    again = f"To merge it as it is now, comment {code(f'@{handle} merge')}."
    return f"## {heading}\n\n{why.reason} Nothing has landed. {again}"


def cannot_read(error: Exception) -> Blocker:
    return Blocker(None, f"I could not read all that I need. {code(str(error))}", "Check the App's permissions.")


def rejected(trunk: str, words: str) -> Blocker:
    reason = f"GitHub would not take the change on {code(trunk)}: {code(words, 1500)}"
    return Blocker(None, reason, "If that is a rule, the App needs to be on its bypass list.")
