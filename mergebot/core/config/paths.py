"""Path patterns, as merge rules and `labels.by_path` write them."""

import functools
import re
from collections.abc import Iterable, Sequence

_NOTHING = "(?!)"


def translate(pattern: str, ending: str) -> str:
    """A regular expression for `pattern` followed by the expression `ending`.

    Anyone can choose a path, so it must not backtrack far. Each wildcard but the last takes the earliest place where
    what follows it fits, and keeps it: the next wildcard can absorb whatever that leaves.
    """
    first, *rest = re.split(r"((?:^|(?<=/))\*{2,}/|\*{2,})", pattern)
    steps = [("", first), *zip(rest[::2], rest[1::2], strict=True)]
    parts = []
    for index, (wild, stretch) in enumerate(steps):
        if index == len(steps) - 1:
            parts.append({"": "", "*": ".*", "/": "(?:.*/)?"}[wild[-1:]] + _stretch(stretch, ending))
        elif wild:
            parts.append(f"(?>{'(?:.*?/)??' if wild.endswith('/') else '.*?'}{_stretch(stretch, '')})")
        else:
            parts.append(_stretch(stretch, ""))
    return "".join(parts)


def _stretch(text: str, ending: str) -> str:
    """Of a part without `**`."""
    pieces = [re.escape(piece).replace(r"\?", "[^/]") for piece in text.split("*")]
    pieces[-1] += ending
    return pieces[0] + "".join(f"(?>[^/]*?{piece})" for piece in pieces[1:])


def check(pattern: str) -> str:
    """Raises ValueError for what other tools' patterns allow, and would here silently match nothing."""
    if pattern.startswith("!"):
        raise ValueError("has a pattern that starts with `!`; write `-` to exclude")
    if re.search(r"\{[^}]*,[^}]*\}", pattern):
        raise ValueError("has a pattern with `{a,b}`; write one pattern for each")
    if "\\" in pattern:
        raise ValueError("has a pattern with a backslash; write `/` between folders")
    return pattern


def _any_of(patterns: Iterable[str]) -> str:
    plain = (re.sub(r"^\.?/", "", pattern.strip()) for pattern in patterns)
    return "|".join(translate(each, "" if each.endswith("/") else "(?![^/])") for each in plain) or _NOTHING


@functools.lru_cache(1024)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    excluded = _any_of(pattern[1:] for pattern in patterns if pattern.startswith("-"))
    included = _any_of(pattern for pattern in patterns if not pattern.startswith("-"))
    return re.compile(f"(?!{excluded})(?:{included})", re.S)


def covered(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """A pattern covers a path if it matches all of it, or a leading run of its folders. `-` excludes, in any order."""
    return list(filter(_compiled(tuple(patterns)).match, paths))


def covers_all(patterns: Sequence[str], paths: Iterable[str]) -> bool:
    return all(map(_compiled(tuple(patterns)).match, paths))
