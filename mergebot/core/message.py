"""Commit messages: the lines that record a landing on trunk, written and read."""

import re
from collections.abc import Iterable, Iterator, Sequence

from mergebot.core.description import describe, inline, subject
from mergebot.core.model import Repo
from mergebot.core.reverts import UNVERIFIED
from mergebot.core.stack import Change, Commit, Person
from mergebot.core.text import count, one_line, pulls

RESOLVED = "Pull Request resolved:"
EXCUSED, WAIVED = "Excused jobs:", "Waived jobs:"
_JOBS_NAMED, _LONGEST_NAME = 10, 100
_JOBS = re.compile(rf'^({EXCUSED}|{WAIVED}) ((?:"[^"\n]*", )*"[^"\n]*")(?: and \d{{1,9}} more)?\n', re.M)
_APPROVERS = re.compile(r"^Approved by: (.*)\n", re.M)
# The number at the end comes first: GitHub adds it to a title, which may start with anything.
_BUTTONS_NUMBER = re.compile(r".* \(#(\d{1,9})\)[ \t\r]*$|Merge pull request #(\d{1,9}) from ", re.M)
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
    if change.dependencies:
        record.append(f"ghstack dependencies: {pulls(change.dependencies)}")
    record += [f"This reverts commit {sha}." for sha in change.reverts]
    record += [f"{UNVERIFIED} {sha}" for sha in change.claims]
    record += [inline(note) for note in notes]
    body = describe(_SIGN_OFF.sub("", _CO_AUTHOR.sub("", body)))  # closes the gaps, except in code
    paragraphs = [f"{subject(pull.title)} (#{pull.number})", body, "\n".join(record), "\n".join(trailers)]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def waiver_line(by: str, jobs: int) -> str:
    return f"Failures waived by: {by} ({count(jobs, 'job')})"


def jobs_line(key: str, names: Iterable[str]) -> str:
    """Names the first jobs that a change landed past, after EXCUSED or WAIVED."""
    every = sorted(set(names))
    listed = ", ".join(f'"{_job_name(name)}"' for name in every[:_JOBS_NAMED])
    return f"{key} {listed} and {len(every) - _JOBS_NAMED} more" if len(every) > _JOBS_NAMED else f"{key} {listed}"


def _job_name(name: str) -> str:
    """Makes plain text of a name that a pull request may have chosen. Doing so twice changes nothing more."""
    unlinked = re.sub(r"(?i)(#|\bGH-|/issues/|/pull/)(?=\d)", r"\1 ", inline(name).replace('"', "'"))
    return one_line(unlinked, _LONGEST_NAME)


def still_true(old: str, new: str, waiver: str | None = None) -> bool:
    """Says whether a candidate's message can land where `new` would be written now.

    One more approval changes nothing, and neither do verdicts that changed while it queued. `waiver` is the address of
    whoever asked with `-i`.
    """
    was, now = ({who for row in _APPROVERS.findall(text) for who in row.split(", ")} for text in (old, new))
    return was <= now and _lasting(old, waiver) == _lasting(new, waiver)


def _lasting(text: str, waiver: str | None) -> str:
    """Drops the lines that may change. Anyone can push a candidate, so only what the bot could have written goes."""
    before, resolved, record = text.rpartition(f"\n{RESOLVED}")
    for key, listed in dict(_JOBS.findall(record)).items():
        names = re.findall('"([^"]*)"', listed)
        if len(names) <= _JOBS_NAMED and all(name == _job_name(name) for name in names) and (key == EXCUSED or waiver):
            record = re.sub(rf"(?m)^{key} {re.escape(listed)}( and \d{{1,9}} more)?\n", "", record, count=1)
    if waiver:
        record = re.sub(rf"(?m)^Failures waived by: {re.escape(waiver)} \(\d{{1,9}} jobs?\)\n", "", record, count=1)
    return before + resolved + _APPROVERS.sub("", record)


def _same(one: Person, other: Person) -> bool:
    return one.email.lower() == other.email.lower()


def resolved_pulls(message: str, repo: Repo) -> list[int]:
    """The pull requests of `repo` that a trunk commit says it lands."""
    return [int(number) for name, number in _RESOLVES.findall(message) if repo.is_named(name)]


def landed_by(commit: Commit, repo: Repo) -> list[int]:
    """Gives the pull requests that a trunk commit lands. A button's commit lands only its own, whatever it says."""
    named = resolved_pulls(commit.message, repo)
    if is_from_button(commit):
        return [number for number in numbered_in_subject(commit.message) if number in named]
    return named


def is_from_button(commit: Commit) -> bool:
    """Says whether GitHub made the commit, so that its message may be a description that nobody cleaned."""
    who = commit.committer
    by_github = who.name in ("GitHub", "GitHub Enterprise") and who.email.startswith(("noreply@", "no-reply@"))
    return by_github or (len(commit.parents) > 1 and commit.message.startswith("Merge pull request #"))


def numbered_in_subject(message: str) -> list[int]:
    """Gives the pull request that a subject names in the way of GitHub's buttons, if it does."""
    match = _BUTTONS_NUMBER.match(message)
    return [int(match[1] or match[2])] if match else []


def dependencies(message: str) -> tuple[int, ...]:
    return tuple(int(number) for row in _DEPENDENCIES.findall(message) for number in re.findall(r"\d+", row))


def reverted_commits(message: str) -> Sequence[str]:
    """Whole or abbreviated ids."""
    return _REVERTS.findall(message)


def says_it_reverts(commit: Commit) -> bool:
    """Says whether a commit claims to undo something, in whatever words."""
    titles = "\n".join(commit.message.split("\n")[: 3 if len(commit.parents) > 1 else 1])  # a merge's is its third line
    return bool(reverted_commits(commit.message) or re.search(r"\brevert|\bback(?:ed)? ?out\b", titles, re.I))


def was_overridden(message: str) -> bool:
    """Says whether a person forced the landing, or waived its failures."""
    return re.search(r"^(Forced by|Failures waived by): ", message, re.M) is not None


def named_pulls(message: str) -> Iterator[tuple[str, int]]:
    """The repositories and pull requests that the trailers of a ghstack `orig` commit name."""
    for groups in _NAMED.findall(message):
        owner, name, number = filter(None, groups)
        yield f"{owner}/{name}".lower(), int(number)
