"""Landings and reverts, as trunk's commit messages record them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergebot.core import message, provenance
from mergebot.core.model import Repo
from mergebot.core.stack import Commit
from mergebot.git import ledger

_DEED = re.compile(
    r"^(Forced by|Failures waived by|Reverted by): https?://[^/\s]+/(\S+)(?: in \S+)?(?: \((.*)\))?$", re.M
)
_WAIVED = re.compile(rf"^{message.WAIVED} (.*)$", re.M)


@dataclass(frozen=True)
class Override:
    what: str  # the record line's own words, such as "Forced by"
    who: str
    why: str


@dataclass(frozen=True)
class TrunkEvent:
    commit: Commit
    title: str
    pull: int | None
    is_revert: bool
    is_from_button: bool
    deeds: Sequence[Override]
    undone_by: Commit | None


def among(commits: Sequence[Commit], repo: Repo) -> Iterator[TrunkEvent]:
    """`commits` come newest first, and so do the events."""
    reverts = ledger.Reverts(commits[::-1])
    for commit in commits:
        is_revert, recorded = bool(message.reverted_commits(commit.message)), message.landed_by(commit, repo)
        by_button = message.is_from_button(commit) and not recorded  # GitHub also makes the bot's squash commits
        pulls = message.numbered_in_subject(commit.message) if by_button else recorded
        if pulls or is_revert:
            pull = pulls[0] if pulls else provenance.reverted_pull(commit.message)
            title = commit.subject.replace(f" (#{pull})", "")
            deeds = [] if by_button else deeds_of(commit)  # its message may be a description that anyone wrote
            yield TrunkEvent(commit, title, pull, is_revert, by_button, deeds, reverts.of(commit))


def deeds_of(commit: Commit) -> list[Override]:
    text, deeds = commit.message, []
    for what, who, why in _DEED.findall(text):
        if provenance.asked_in(text):
            why = f"{provenance.reason(text)} ({why})" if why else provenance.reason(text)
        elif what == "Failures waived by" and (jobs := _WAIVED.search(text)):
            why = jobs[1]
        deeds.append(Override(what, who, why))
    return deeds
