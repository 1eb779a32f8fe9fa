"""Reads what a commit message or a description says that it reverts. Whether that is true is for git to show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.model import Repo

UNVERIFIED = "Claims to revert:"
# For `git log -E -i --grep`: it matches every message in which `claims` finds something.
GREP = 'reverts?:? +(commits? |pull |pr |`?[0-9a-f]{7}|[^ ]*#[0-9]|https?:|")'

_TARGET = r"(?:[\w.-]+/[\w.-]+)?#\d{1,9}\b|https?://\S+/(?:pull/\d{1,9}|commit/[0-9a-f]{7,64})\b|`?[0-9a-f]{4,64}\b`?"
_STATEMENT = re.compile(
    rf"^[ \t*>-]*(?P<words>(?:this +(?:\w+ +)?|partially +|claims to )?reverts?:?(?: +(?:commits?|pr|pull request))?) +"
    rf"(?P<targets>(?:{_TARGET})(?:(?:,? and |, ?| )(?:{_TARGET})){{0,100}})",
    re.M | re.I,
)
_PULL = re.compile(r"([\w.-]+/[\w.-]+)?(?:#|/pull/)(\d+)$")
_SUBJECT = re.compile(r'Revert ".* \(#(\d{1,9})\)"(?: \(#\d+\))?[ \t\r]*$', re.M)


@dataclass(frozen=True)
class RevertClaim:
    target: str | int  # a commit's whole or short id, or a pull request
    formal: bool  # in the words of git, GitHub or the bot; others may be a turn of phrase


def claims(text: str, repo: Repo) -> list[RevertClaim]:
    found = [claim for statement in _STATEMENT.finditer(text) for claim in _claims_in(statement, repo)]
    if not found and (subject := _SUBJECT.match(text)):
        return [RevertClaim(int(subject[1]), formal=False)]
    return found


def _claims_in(statement: re.Match[str], repo: Repo) -> Iterator[RevertClaim]:
    words = statement["words"].lower()
    for target in re.findall(_TARGET, statement["targets"], re.I):
        if pull := _PULL.search(target):
            # Another name may be one that the repository once had.
            yield RevertClaim(int(pull[2]), formal=bool(pull[1]) and repo.is_named(pull[1]))
        else:
            formal = words.startswith(("this reverts commit", UNVERIFIED.lower()))
            sha = target.rpartition("/")[2].strip("`").lower()
            if formal or len(sha) >= 7:  # "added" is a word
                yield RevertClaim(sha, formal)
