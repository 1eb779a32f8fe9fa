"""The two kinds of wildcard: ours for names, and GitHub's for workflow filters."""

import fnmatch
import functools
import re
from collections.abc import Iterable


def matches(name: str, globs: Iterable[str]) -> bool:
    """`*` and `?` only, ignoring case. Brackets are plain text, because job names hold them."""
    return any(fnmatch.fnmatchcase(name.casefold(), glob.casefold().replace("[", "[[]")) for glob in globs)


def passes_filter(name: str, patterns: Iterable[str]) -> bool:
    """A workflow's `branches:` or `paths:` list. The last pattern that matches decides; `!` negates."""
    passes = False
    for pattern in patterns:
        if _filter(pattern.removeprefix("!")).fullmatch(name):
            passes = not pattern.startswith("!")
    return passes


@functools.lru_cache(4096)
def _filter(pattern: str) -> re.Pattern[str]:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
    parts: list[str] = []
    for token in re.findall(r"\*\*/|\*\*|\\.|\[[A-Za-z0-9_.-]+\]|.", pattern, re.S):
        if token in ("?", "+") and parts:  # as in a regular expression, they apply to what comes before
            parts[-1] = f"(?:{parts[-1]}){token}"
        else:
            is_class = token[0] == "[" and len(token) > 1
            parts.append(wild.get(token) or (token if is_class else re.escape(token[-1])))
    try:
        return re.compile("".join(parts))
    except re.error:  # a range such as [z-a]: GitHub rejects that workflow too
        return re.compile(re.escape(pattern))
