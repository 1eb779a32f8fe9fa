"""Reads pull requests' reviews, labels and drafts, without their discussions."""

from collections.abc import Sequence

from mergebot.core.model import ReviewState
from mergebot.core.readiness import Readiness
from mergebot.github.api import Api, moment
from mergebot.github.client import Json

_FIELD = """pullRequest(number: $it) { number headRefOid baseRefName closed isDraft
    labels(first: 100) { nodes { name } } reviews(last: 100) { nodes { state submittedAt } } }"""


def read(api: Api, numbers: Sequence[int]) -> list[Readiness]:
    return [_readiness(node) for node in api.each(_FIELD, "Int!", numbers, tolerate=["NOT_FOUND"]) if node]


def _readiness(node: Json) -> Readiness:
    submitted = [review for review in node["reviews"]["nodes"] if review["submittedAt"]]
    return Readiness(
        number=node["number"],
        head=node["headRefOid"],
        base_branch=node["baseRefName"],
        is_open=not node["closed"],
        is_draft=node["isDraft"],
        labels=tuple(label["name"] for label in node["labels"]["nodes"]),
        reviews=tuple((moment(review["submittedAt"]), ReviewState(review["state"])) for review in submitted),
    )
