"""Release notes: what a range of trunk holds, grouped by release-notes label."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mergebot.core import message
from mergebot.core.config.settings import ReleaseNotes
from mergebot.core.model import Repo
from mergebot.core.text import code, link, one_line

_GITHUBS_OWN = re.compile(r"\AMerge pull request #([0-9]{1,9}) from |\A[^\n]*\(#([0-9]{1,9})\) *$", re.M)
_SPANS = re.compile(r"(?<!`)`([^`]+)`(?!`)|(?<!\w)(@[\w/-]+)")


@dataclass(frozen=True)
class NotesEntry:
    title: str
    author: str  # a login; or, for a commit without a pull request, a name
    url: str
    commit: str
    number: int | None = None
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Notes:
    categories: dict[str, list[NotesEntry]]
    unlabelled: list[NotesEntry]
    reverts: list[NotesEntry]  # of changes from before the range, which users may already have
    commits: list[NotesEntry]  # that came without a pull request


def pulls_of(text: str, repo: Repo) -> list[int]:
    """The pull requests that a commit message says it lands: by the record line, else as GitHub's button words it."""
    match = _GITHUBS_OWN.match(text)
    return message.resolved_pulls(text, repo) or ([int(match[1] or match[2])] if match else [])


def group(landed: Iterable[NotesEntry], reverts: Sequence[NotesEntry], settings: ReleaseNotes) -> Notes:
    """An exempt label wins over a category. A change with two categories is listed under both."""
    notes = Notes({}, [], list(reverts), [])
    for entry in landed:
        categories = [label for label in entry.labels if settings.is_category(label)]
        if entry.number is None:
            notes.commits.append(entry)
        elif not any(map(settings.is_exempt, entry.labels)):
            for label in categories:
                notes.categories.setdefault(label[len(settings.prefix) :].strip() or label, []).append(entry)
            notes.unlabelled.extend([] if categories else [entry])
    return Notes(
        dict(sorted(notes.categories.items(), key=lambda it: it[0].casefold())),
        notes.unlabelled,
        notes.reverts,
        notes.commits,
    )


def markdown(notes: Notes, repo: Repo) -> str:
    rest = {
        "Reverted since the last release": notes.reverts,
        "Needs attention: no release-notes label": notes.unlabelled,
        "Needs attention: no pull request": notes.commits,
    }
    sections = [
        "\n".join([f"## {_text(title)}", "", *(_line(entry, repo) for entry in entries)])
        for title, entries in [*notes.categories.items(), *rest.items()]
        if entries
    ]
    return "\n\n".join(sections or ["No changes to note."]) + "\n"


def _line(entry: NotesEntry, repo: Repo) -> str:
    if entry.number is None:
        return f"- {_text(entry.title)} ({link(entry.commit[:7], entry.url)}) by {_text(entry.author)}"
    profile = f"apps/{entry.author.removesuffix('[bot]')}" if entry.author.endswith("[bot]") else entry.author
    author = link(_escaped(entry.author), f"{repo.server}/{profile}")
    return f"- {_text(entry.title)} ({link(f'#{entry.number}', entry.url)}) by {author}"


def _text(title: str) -> str:
    """A title keeps its code spans, as on GitHub. Nothing else in it becomes markup or a mention."""

    def pieces(line: str) -> Iterator[str]:
        start = 0
        for match in _SPANS.finditer(line):
            before = _escaped(line[start : match.start()])
            yield (before or " " * bool(start)) + code(match[1] or match[2])  # two spans that touch would read as one
            start = match.end()
        yield _escaped(line[start:])

    return re.sub(r"^(\d*)([-+.)#])(?=[\s#-])", r"\1\\\2", "".join(pieces(one_line(title))))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
