"""Matches a release branch to the title of its tracker, however each spells the version."""

import re
from collections.abc import Mapping

_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)+|[0-9]+(?:[_-][0-9]+(?![0-9.]))*")


def of_branch(branch: str) -> str | None:
    """Gives `2.5` for `release/2.5`, `v2.5.x` or `2-5-stable`."""
    found = max(_VERSION.findall(branch), key=lambda version: (len(_parts(version)), len(version)), default=None)
    return found and re.sub("[_-]", ".", found)


def tracker_for(version: str, titles: Mapping[int, str]) -> int | None:
    """Gives the newest issue whose title has the version or a patch of it. One that leads with it comes first."""
    wanted, ranked = _parts(version), []
    for number, title in titles.items():
        fits = [(_parts(named) + [0] * len(wanted))[: len(wanted)] == wanted for named in _VERSION.findall(title)]
        if any(fits):
            ranked.append((fits[0], number))
    return max(ranked)[1] if ranked else None


def _parts(version: str) -> list[int]:
    return [int(part) for part in re.split("[._-]", version)]
