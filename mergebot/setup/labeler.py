"""Turns the rules of actions/labeler, in the formats before and since its version 5, into `labels.by_path`.

A rule that cannot be said in path patterns is left out, so a label may be added less often, and not by mistake.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from mergebot.core.text import code, codes

PATH = ".github/labeler.yml"
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_EXPANDED = 64
_NO_EQUAL = re.compile(r"^[-/!#]|[\[\](){}\\]")


@dataclass(frozen=True)
class _Way:
    """One way to earn a label: a changed file that matches all the globs. With none, a rule of another kind."""

    shown: str
    globs: Sequence[str] = ()


def convert(rules: Mapping[str, object], path: str) -> tuple[dict[str, list[str]], list[str]]:
    """Gives the patterns by label, and a line for each label that lost a rule."""
    by_path, left_out = {}, []
    for label, entries in rules.items():
        ways = list(_ways(_listed(entries)))
        ways = [way for way in ways if not _is_within_another(way, ways)]
        converted = [(way, _patterns(way, is_alone=len(ways) == 1)) for way in ways]
        if label.strip() and (patterns := [pattern for _, found in converted for pattern in found]):
            by_path[label] = list(dict.fromkeys(patterns))
        if lost := list(dict.fromkeys(way.shown for way, found in converted if not found)):
            left_out.append(f"Not carried over from {path}: {codes(lost)} of the label {code(label)}.")
    return by_path, left_out


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _ways(entries: Sequence[object]) -> Iterator[_Way]:
    groups = [entry for entry in entries if isinstance(entry, dict) and _is_group(entry)]
    if groups and len(entries) > 1:  # version 5 wants each group to hold, beside the rest
        yield _Way("any / all")
        return
    for entry in entries:
        if not isinstance(entry, dict):
            yield _Way(str(entry), [entry] if isinstance(entry, str) else [])
        elif "all" in entry and len(entry) > 1:
            yield _Way("all")
        else:
            yield from (way for key, value in entry.items() for way in _ways_under(str(key), _listed(value)))


def _is_group(entry: Mapping[object, object]) -> bool:
    """Version 5's `any` and `all` hold rules. Before it, they held globs."""
    return any(isinstance(item, dict) for key in ("any", "all") for item in _listed(entry.get(key)))


def _ways_under(key: str, items: Sequence[object]) -> Iterator[_Way]:
    globs = [item for item in items if isinstance(item, str)]
    if key == "any-glob-to-any-file" or (key in ("any", "changed-files") and not globs):
        yield from _ways(items)
    elif key in ("any", "all-globs-to-any-file"):
        yield _Way(" and ".join(globs) or key, globs)
    elif key == "all" and not globs and _is_one_rule(items):
        yield from _ways(items)
    else:
        yield _Way(key)


def _is_one_rule(items: Sequence[object]) -> bool:
    if len(items) != 1 or not isinstance(rule := items[0], dict) or len(rule) != 1:
        return False
    return "changed-files" not in rule or _is_one_rule(_listed(rule["changed-files"]))


def _is_within_another(way: _Way, ways: Sequence[_Way]) -> bool:
    """Such as `docs/*` beside `docs/**/*`."""
    wider = ([f"{way.shown}*"], [f"{way.shown}*/*"])
    return way.shown.endswith("/*") and any(other.globs in wider for other in ways)


def _patterns(way: _Way, is_alone: bool) -> list[str]:
    """An exclusion holds for all of a label's patterns, so only a label's one rule can have any."""
    wanted = [glob for glob in way.globs if not glob.startswith("!")]
    if len(wanted) != 1:
        return []
    included = _expanded(wanted[0])
    excluded = [pattern for glob in way.globs if glob.startswith("!") for pattern in _expanded(glob[1:])]
    # A last `*` stops at a folder there, and here covers all below it.
    excluded += [f"{pattern}/*" for pattern in included if re.search(r"(?:^|(?<!\*\*)/)\*$", pattern)]
    if any(not pattern or _NO_EQUAL.search(pattern) for pattern in [*included, *excluded]):
        return []
    return [*included, *(f"-{pattern}" for pattern in excluded)] if is_alone or not excluded else []


def _expanded(glob: str) -> list[str]:
    """`*.{c,h}` gives `*.c` and `*.h`. Braces are left where there would be too many."""
    patterns = [glob.strip().removeprefix("./")]
    while len(patterns) < _MOST_EXPANDED and (pending := next(filter(_BRACES.search, patterns), None)):
        before, choices, after = _BRACES.split(pending, maxsplit=1)
        at = patterns.index(pending)
        patterns[at : at + 1] = [before + choice + after for choice in choices.split(",")]
    return patterns
