"""A pull request's last request, if that failed. The gate alone cannot tell: it never sees a candidate or a push."""

from dataclasses import dataclass

from mergebot.core import record
from mergebot.core.model import Comment, Pull


@dataclass(frozen=True)
class FailedRequest:
    reply: Comment  # the bot's `Merge failed`
    by: str
    stands: bool  # it is about this head, and a gate that passes does not show that its cause is gone


def last_on(pull: Pull) -> FailedRequest | None:
    """Gives None once a later request has started, or the pull request has landed."""
    found, started = None, None
    for reply, said in record.records(pull, "request", "end", "landed"):
        if said.failure:
            stands = said.failure.head == pull.head and not said.failure.is_from_gate
            if stands or not (found and found.stands):
                found = FailedRequest(reply, said.to or "", stands)
        elif said.kind != "end" or said.ends == started:
            found, started = None, said.command
    return found
