"""CODEOWNERS, by GitHub's rules.

The `codeowners` package differs from them: it takes names in a trailing comment for owners, and obeys `[a-z]`.
"""

import functools
import re
from collections.abc import Iterable

from mergebot.core.config.paths import translate

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")  # the first that exists is the one
MAX_BYTES = 3_000_000  # GitHub's own limit
Owners = tuple[str, ...]  # logins, `org/team` and email addresses, none with a leading @
_OWNER = re.compile(r"@[\w.-]+(/[\w.-]+)?|[^@\s]+@[^@\s]+")


def owned(texts: Iterable[str], paths: Iterable[str]) -> dict[Owners, list[str]]:
    """The paths that have owners, grouped by them. A file's last matching line decides, even if it names nobody."""
    files, groups = [_entries(text) for text in dict.fromkeys(texts)], dict[Owners, list[str]]()
    for path in paths:
        found = (next((owners for pattern, owners in entries if pattern.match(path)), ()) for entries in files)
        for owners in dict.fromkeys(filter(None, found)):
            groups.setdefault(owners, []).append(path)
    return groups


@functools.lru_cache(8)
def _entries(text: str) -> list[tuple[re.Pattern[str], Owners]]:
    """Last line first. A line with a mistake is skipped, as GitHub skips it."""
    entries = []
    for line in text.removeprefix("\ufeff").splitlines()[::-1]:
        words = re.findall(r"(?:\\.|\S)+", re.split(r"(?:^|\s)#", line)[0])
        if not words or re.search(r"^!|^\\#|(?<!\\)\[.*\]", words[0]) or not all(map(_OWNER.fullmatch, words[1:])):
            continue
        owners = tuple(word.removeprefix("@") for word in words[1:])
        entries.append((_pattern(re.sub(r"\\(.)", r"\1", words[0])), owners))
    return entries


def _pattern(given: str) -> re.Pattern[str]:
    anchored = "/" in given.rstrip("/")
    pattern = "/".join(part if part == "**" else re.sub(r"\*+", "*", part) for part in given.lstrip("/").split("/"))
    # Unlike in .gitignore, `docs/*` stops short of the folders inside.
    ending = "" if given.endswith("/") else r"\Z" if given.endswith("/*") else "(?![^/])"
    return re.compile(translate(pattern if anchored else f"**/{pattern}", ending), re.S)
