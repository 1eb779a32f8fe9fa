"""Commit messages: the lines that record a landing on trunk, written and read."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mergebot.core.description import describe, inline, subject
from mergebot.core.model import Repo
from mergebot.core.stack import Change, Person
from mergebot.core.text import pulls

RESOLVED = "Pull Request resolved:"
_SIGN_OFF = re.compile(r"^Signed-off-by: *(\S.*)$", re.M | re.I)
_CO_AUTHOR = re.compile(r"^Co-authored-by:([^<\n]+)<([^<>\s]+)>[ \t]*$", re.M | re.I)
_RESOLVES = re.compile(rf"^{RESOLVED} *https?://[^/\s]+/([^/\s]+/[^/\s]+)/pull/(\d{{1,9}})/?[ \t\r]*$", re.M)
_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})\b", re.M)
_DEPENDENCIES = re.compile(r"^ghstack dependencies: (#\d{1,9}(?:, #\d{1,9})*)\s*$", re.M)
_NAMED = re.compile(
    r"^(?:(?:Pull-Request|Pull-Request-resolved|Pull Request resolved): *https?://[^/\s]+/([^/\s]+)/([^/\s]+)/pull/(\d{1,9})/?"
    r"|gh-metadata: (\S+) (\S+) (\d{1,9})(?: \S+)?)[ \t\r]*$",
    re.M,
)


def compose(
    repo: Repo, change: Change, approvers: Iterable[str], notes: Iterable[str] = (), author: Person | None = None
) -> str:
    """`notes` are further record lines, such as who forced it. `author` is left out of the co-authors."""
    pull = change.pull
    body = describe(pull.body)
    texts = [body, *(commit.message.replace("\r", "") for commit in change.commits)]
    people = [commit.author for commit in change.commits]
    people += [Person(name.strip(), email) for text in texts for name, email in _CO_AUTHOR.findall(text)]
    co_authors = {person.email.lower(): person for person in people if not author or not _same(person, author)}
    trailers = [f"Co-authored-by: {inline(str(person))}" for person in co_authors.values()]
    trailers += dict.fromkeys(f"Signed-off-by: {inline(who)}" for text in texts for who in _SIGN_OFF.findall(text))
    record = [f"{RESOLVED} {repo.pull_url(pull.number)}"]
    if links := [f"{repo.server}/{login}" for login in approvers]:
        record.append(f"Approved by: {', '.join(links)}")
    if change.below:
        record.append(f"ghstack dependencies: {pulls(change.below)}")
    record += [f"This reverts commit {sha}." for sha in change.reverts]
    record += [inline(note) for note in notes]
    body = re.sub(r"\n{3,}", "\n\n", _SIGN_OFF.sub("", _CO_AUTHOR.sub("", body))).strip("\n")
    paragraphs = [f"{subject(pull.title)} (#{pull.number})", body, "\n".join(record), "\n".join(trailers)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def still_true(old: str, new: str) -> bool:
    """Whether a candidate's message can land where `new` would be written now. One more approval changes nothing."""
    line = re.compile(r"^Approved by: (.*)\n", re.M)
    was, now = ({who for row in line.findall(text) for who in row.split(", ")} for text in (old, new))
    return was <= now and line.sub("", old) == line.sub("", new)


def _same(one: Person, other: Person) -> bool:
    return one.email.lower() == other.email.lower()


def resolved_pulls(message: str, repo: Repo) -> list[int]:
    """The pull requests of `repo` that a trunk commit says it lands."""
    return [int(number) for name, number in _RESOLVES.findall(message) if repo.is_named(name)]


def dependencies(message: str) -> tuple[int, ...]:
    return tuple(int(number) for row in _DEPENDENCIES.findall(message) for number in re.findall(r"\d+", row))


def reverted_commits(message: str) -> Sequence[str]:
    """Whole or abbreviated ids."""
    return _REVERTS.findall(message)


def named_pulls(message: str) -> Iterator[tuple[str, int]]:
    """The repositories and pull requests that the trailers of a ghstack `orig` commit name."""
    for groups in _NAMED.findall(message):
        owner, name, number = filter(None, groups)
        yield f"{owner}/{name}".lower(), int(number)
