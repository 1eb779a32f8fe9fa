"""What the bot says about a broken trunk and about flaky tests."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import assert_never

from mergebot.core.breakage import NO_AUTOREVERT_LABEL, Finding, FlakyNote
from mergebot.core.model import Pull, Repo
from mergebot.core.text import code, codes, count, link, one_line
from mergebot.flows.trunk.results import Result
from mergebot.flows.trunk.shown import Broken, Suspect
from mergebot.replies.common import commit_link, mention

_FAILURES, _SUSPECTS, _COMMITS = 10, 30, 8  # that are shown
_TITLE = 250  # characters; GitHub allows 256
TITLE = "Trunk is broken: "
REVERTING = "I am about to revert it, unless trunk recovers first."
REVERTED = "I have reverted it."
NEEDS_AN_ISSUE = "A revert of mine needs an issue with its evidence, and I cannot open one."
FAILED_BEFORE = "The same tests failed on its parent too, in other words, so a revert would not mend them."
OVER = "**This is over:** trunk no longer shows these failures."
MAY_BE_MENDED = "Another failure now cuts the job short, so trunk may have recovered from this one."


def breakage_title(broken: Broken) -> str:
    tests = broken.tests
    what = f"{tests[0]}{f' and {len(tests) - 1} more' if tests[1:] else ''} in " if tests else ""
    return one_line(f"{TITLE}{what}{broken.jobs[0]}", _TITLE)


def breakage_issue(broken: Broken, outcome: str, repo: Repo) -> str:
    parts = [_failures(broken), "### Cause", finding(broken)]
    rows = [f"- {_suspect(suspect, repo)}" for suspect in broken.suspects[:_SUSPECTS]]
    if more := broken.suspects[_SUSPECTS:]:
        rows.append(f"- and {len(more)} more")
    if broken.breakage.finding is not Finding.OUTSIDE:
        parts.append("\n".join(rows))
    parts += [outcome, "### Evidence", "\n".join(_evidence(broken, repo)), "I close this issue when trunk passes."]
    return "\n\n".join(filter(None, parts))


def finding(broken: Broken) -> str:
    """Says in a sentence what is known of the cause."""
    breakage, suspects = broken.breakage, count(len(broken.suspects), "suspect")
    match breakage.finding:
        case Finding.CULPRIT:
            return "The culprit is confirmed: it failed again, and its parent passed after the breakage began."
        case Finding.OUTSIDE:
            return "A commit that had passed now fails too, so the cause is outside the repository. Nobody is blamed."
        case Finding.SEARCHING | Finding.UNCLEAR if breakage.parent is None:
            return "No earlier commit in sight got through without it. This is the oldest that shows it."
        case Finding.SEARCHING:
            return f"There {'is' if len(broken.suspects) == 1 else 'are'} {suspects}, and no culprit is confirmed."
        case Finding.UNCLEAR:
            why = "" if broken.history.can_probe else " A probe cannot run this job; `mergebot doctor` says why."
            return f"No run that I can start would confirm a culprit, so it stays at {suspects}.{why}"
        case _:
            assert_never(breakage.finding)


def _failures(broken: Broken) -> str:
    alike = f" So {'does' if len(broken.others) == 1 else 'do'} {codes(broken.jobs[1:], 5)}." if broken.others else ""
    signatures = broken.breakage.signatures
    rows = [f"- {code(signature)}" for signature in signatures[:_FAILURES]]
    if more := signatures[_FAILURES:]:
        rows.append(f"- and {len(more)} more")
    return "\n".join([f"{link(code(broken.jobs[0]), broken.log_url)} fails on trunk.{alike}", "", *rows])


def _suspect(suspect: Suspect, repo: Repo) -> str:
    """A mere suspect's author is not mentioned, and a reference to the pull request would notify nobody."""
    pull = f" from #{suspect.pull}" if suspect.pull else ""
    return (
        f"{commit_link(suspect.commit.sha, repo)} {code(suspect.commit.subject, 100)}{pull}, by {code(suspect.author)}"
    )


def _evidence(broken: Broken, repo: Repo) -> Iterator[str]:
    breakage = broken.breakage
    shas = dict.fromkeys(filter(None, [breakage.parent, *breakage.suspects, breakage.newest]))
    words = {sha: [word for result in broken.history.on(sha) if (word := _word(result, broken))] for sha in shas}
    for sha in [sha for sha in shas if words[sha]][:_COMMITS]:
        role = ", the last without it" if sha == breakage.parent and breakage.finding is not Finding.OUTSIDE else ""
        yield f"- {commit_link(sha, repo)}{role}: {', '.join(words[sha])}"


def _word(result: Result, broken: Broken) -> str:
    signatures = broken.breakage.signatures
    if shown := next((signature for signature in signatures if result.shows(signature)), None):
        return link("failed", result.urls.get(shown))
    return link("passed", result.urls.get("")) if all(map(result.clears, signatures)) else ""


def broke_trunk(broken: Broken, pull: Pull, issue_url: str | None, outcome: str, repo: Repo) -> str:
    landed = commit_link(broken.suspects[0].commit.sha, repo)
    lead = f"{mention(pull.author)}, this landed as {landed}, and {link('the evidence', issue_url)} points to it."
    return "\n\n".join(["## This broke trunk", lead, _failures(broken), outcome])


def reason(broken: Broken) -> str:
    """Any name is cut down to what is safe in a quoted argument, a commit message and a shell."""
    what = broken.tests[0] if broken.tests else broken.jobs[0]
    return f"it broke {re.sub(r'[^A-Za-z0-9_./:() -]+', ' ', what)[:150].strip()} on trunk"


def revert_line(broken: Broken, classification: str, handle: str) -> str:
    return f'@{handle} revert -m "{reason(broken)}" -c {classification}'


def to_revert(number: int, line: str) -> str:
    return f"To take it off trunk, comment on #{number}:\n\n```\n{line}\n```"


def not_reverted(why: str, number: int, line: str) -> str:
    return f"I have not reverted it. {why}\n\n{to_revert(number, line)}"


def reverted_already(sha: str, repo: Repo) -> str:
    return f"{commit_link(sha, repo)} has reverted it already."


def no_pull_request(culprit: Suspect) -> str:
    return f"It came from no pull request, so I leave it. To undo it: `git revert {culprit.commit.sha}`"


def has_the_label(number: int) -> str:
    return f"#{number} has the label {code(NO_AUTOREVERT_LABEL)}."


def is_a_revert(number: int) -> str:
    return f"#{number} is itself a revert."


def reverted_before(number: int) -> str:
    return f"I have reverted #{number} once before, and a person has landed it again since."


def too_many_reverts(most: int) -> str:
    return f"`trunk.max_reverts` allows me {count(most, 'revert')} in a day."


def cannot_probe(words: str) -> str:
    return f"GitHub would not let me push a probe: {code(words)}"


def cannot_rerun(words: str) -> str:
    return f"GitHub would not let me run the job again: {code(words)}"


def flaky_title(test: str) -> str:
    return one_line(f"FLAKY {test}", _TITLE)


def flaky_issue(note: FlakyNote, quiet: timedelta, repo: Repo) -> str:
    rows = [
        f"- {flake.at:%Y-%m-%d %H:%M} UTC, {link(code(flake.job), flake.url)} on {commit_link(flake.sha, repo)}"
        for flake in reversed(note.flakes)
    ]
    return "\n\n".join(
        [
            f"{code(note.test)} has failed and then passed on the same trunk commit {count(note.count, 'time')}.",
            "\n".join(rows),
            "While this issue is open, a waiting merge runs a job again if this test is all that fails in it. "
            f"I close the issue after {quiet.days} days without a flake.",
        ]
    )
