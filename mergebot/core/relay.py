"""The relay: a workflow with no key, whose end tells the Action of a review or a label."""

import re

RELAY_WORKFLOW = ".github/workflows/mergebot-relay.yml"
RELAY_NAME = "mergebot relay"


def relayed_pull(title: str) -> int | None:
    """The pull request that a run's title names. A pull request can forge that, so it only says where to look."""
    match = re.fullmatch(r"Look at #([1-9][0-9]{0,8})", title.strip())
    return int(match[1]) if match else None
