"""Takes out of a description what Dependabot and Renovate say about themselves, and keeps what they updated."""

import re

# Each tool's own part runs from one of these lines to the end.
_FOOTER = re.compile(
    r"^(?:\[!\[Dependabot compatibility score\]"
    r"|Dependabot will resolve any conflicts with this PR "
    r"|### Configuration\n{1,3}[^\n]{0,20}\*\*Schedule\*\*:)",
    re.M,
)
_BADGE = re.compile(r"\[!\[[^\]\n]{0,40}\]\([^)\s]{0,500}\)\]\([^)\s]{0,500}\)|!\[[^\]\n]{0,40}\]\([^)\s]{0,500}\)")
_LEFTOVERS = ("---", "<br />", "### Release Notes")  # they stood around the <details> blocks


def without_notices(prose: str) -> str:
    footer = _FOOTER.search(prose)
    if footer is None:
        return prose
    lines = _BADGE.sub("", prose[: footer.start()]).split("\n")
    return "\n".join(line for line in lines if line.strip() not in _LEFTOVERS)
