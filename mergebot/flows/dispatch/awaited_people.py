"""Tells, with no evaluation, whether anyone has acted on a stack whose `merge -w` waits for people."""

from collections.abc import Iterable

from mergebot.core import readiness
from mergebot.core.readiness import Readiness
from mergebot.core.record import Seen
from mergebot.flows.context import Reader
from mergebot.github import readiness as github_readiness


def have_acted(ctx: Reader, seen: Seen, waiting: Iterable[Seen]) -> bool:
    """One request reads the stacks of all that are `waiting`. If it fails, each is evaluated."""
    numbers = sorted({number for other in waiting if other.hold and other.hold.people for number in other.heads})
    found: list[Readiness] = []
    ctx.read_ahead(lambda: found.extend(ctx.remember("readiness", lambda: github_readiness.read(ctx.api, numbers))))
    now = readiness.digest(pull for pull in found if pull.number in seen.heads)
    return seen.hold is None or now != seen.hold.people
