"""What carries over from `.github/pytorch-probot.yml`, the settings of PyTorch's bot."""

from collections.abc import Sequence
from dataclasses import dataclass

from mergebot.core.text import code
from mergebot.errors import MergebotError
from mergebot.setup.init import Checkout

PATH = ".github/pytorch-probot.yml"
_INSTEAD = {
    "tracking_issue": "Copy that issue's subscriptions to `labels.cc`.",
    "retryable_workflows": "`checks.retries` covers every workflow, but only for failures of the infrastructure.",
}
_NEEDS_NOTHING = ("mergebot", "ciflow_tracking_issue")


@dataclass(frozen=True)
class Probot:
    ciflow: Sequence[str] = ()  # the labels that start CI
    labeler: str | None = None  # the path of its labels by path
    left_out: Sequence[str] = ()


def read(checkout: Checkout) -> Probot:
    try:
        given = checkout.mapping(PATH)
    except MergebotError as error:
        return Probot(left_out=[f"Not carried over: {error}"])
    ciflow: list[str] = []
    labeler, left_out = None, []
    for key, value in given.items():
        if key == "ciflow_push_tags" and isinstance(value, list):
            ciflow = [tag.strip() for tag in value if isinstance(tag, str) and tag.strip()]
        elif key == "labeler_config" and isinstance(value, str) and ".." not in value:
            labeler = f".github/{value}"
        elif key not in _NEEDS_NOTHING and value is not None:
            left_out.append(f"Not carried over from {PATH}: {code(key)}. {_INSTEAD.get(key, '')}".strip())
    return Probot(ciflow, labeler, left_out)
