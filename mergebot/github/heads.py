"""Light look-ups that tie commits to pull requests, for many at once."""

from collections.abc import Sequence

from mergebot.github.api import Api

_ASSOCIATED = "object(oid: $it) { ... on Commit { associatedPullRequests(first: 10) { nodes { number closed } } } }"
_HEADS = """pullRequest(number: $it) {
  headRefOid
  timelineItems(last: 100, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]) {
    nodes { ... on HeadRefForcePushedEvent { beforeCommit { oid } } }
  }
}"""


def closed_pulls_with(api: Api, shas: Sequence[str]) -> dict[str, list[int]]:
    """Gives the pull request that merged each commit. GitHub does not promise one that was closed in another way."""
    found = {}
    for sha, commit in zip(shas, api.each(_ASSOCIATED, "GitObjectID!", shas), strict=True):
        pulls = commit["associatedPullRequests"]["nodes"] if commit else []
        found[sha] = [pull["number"] for pull in pulls if pull["closed"]]
    return found


def of_pulls(api: Api, numbers: Sequence[int]) -> dict[int, list[str]]:
    """Gives each one's head and those that force-pushes replaced. A number that is no pull request has none."""
    found: dict[int, list[str]] = {number: [] for number in numbers}
    for number, pull in zip(numbers, api.each(_HEADS, "Int!", numbers, tolerate=["NOT_FOUND"]), strict=True):
        if pull:
            replaced = [event["beforeCommit"] for event in pull["timelineItems"]["nodes"]]
            found[number] = [*(commit["oid"] for commit in replaced if commit), pull["headRefOid"]]
    return found
