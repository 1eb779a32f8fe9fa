"""What a description says about work that is shared with another repository."""

import re

from mergebot.core.description import visible

MAX_X_LINKS = 5


def has_internal_review(body: str) -> bool:
    """A template's HTML comment does not count."""
    return re.search(r"^[ \t*_]*Differential Revision[*_]*:", visible(body), re.M | re.I) is not None


def x_links(body: str, server: str) -> list[tuple[str, str, int]]:
    """Owner, repository and number, from `X-link: owner/repo#N` or the pull request's address."""
    line = rf"^X-link: *(?:{re.escape(server)}/)?([\w.-]+)/([\w.-]+)(?:#|/pull/)([0-9]{{1,9}})\b"
    found = re.findall(line, visible(body), re.M | re.I)
    return list(dict.fromkeys((owner, name, int(number)) for owner, name, number in found))[:MAX_X_LINKS]
