"""Deletes the `gh/` branches that landed pull requests leave behind."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from mergebot.errors import MergebotError
from mergebot.flows.context import Reader, Writer
from mergebot.git import ledger, push
from mergebot.github import pulls
from mergebot.github.pulls import Closed

_BRANCH = re.compile(r"(gh/[^/]+/\d+)/(head|base|orig|next)")
_BATCH = 25  # pull requests to a push


@dataclass(frozen=True)
class Spent:
    """A landed pull request's branches."""

    number: int
    prefix: str
    landed_at: datetime
    tips: tuple[tuple[str, str], ...]  # each branch, and where it was seen


def find(ctx: Reader, age: timedelta) -> list[Spent]:
    """Oldest first. A closed state or a label is no evidence of a landing: trunk's history must show it."""
    tips: dict[str, dict[str, str]] = {}
    closed: dict[str, Closed] = {}
    for name, tip, pull in pulls.branches_under(ctx.api, "gh"):
        if match := _BRANCH.fullmatch(name):
            tips.setdefault(match[1], {})[name] = tip
            # ghstack reuses a number, so a head that has moved on may be someone's new work.
            if match[2] == "head" and pull and pull.head == tip and ctx.now() - pull.at >= age:
                closed[match[1]] = pull
    in_use = pulls.branches_in_use(ctx.api) if closed else set()
    closed = {
        prefix: pull
        for prefix, pull in closed.items()
        if not any(name in in_use or ctx.is_trunk(name) for name in tips[prefix])
    }
    if not closed:
        return []
    ctx.clone.fetch(trunk=ctx.overview.tip)
    landed = ctx.landed_on(ctx.overview.tip, list(closed.values()))
    spent = [
        Spent(pull.number, prefix, landing.commit.committed_at, tuple(tips[prefix].items()))
        for prefix, pull in closed.items()
        if (landing := ledger.standing(landed[pull.number]))
        and landing.doubt is None
        and ctx.now() - landing.commit.committed_at >= age
    ]
    return sorted(spent, key=lambda each: (each.landed_at, each.number))


def delete(ctx: Writer, spent: Sequence[Spent]) -> Iterator[tuple[Spent, str | None]]:
    """Each one, with the reason if its branches were kept. A pull request's branches go together or not at all."""
    for start in range(0, len(spent), _BATCH):
        batch = spent[start : start + _BATCH]
        if _delete(ctx, batch) is None:
            yield from ((each, None) for each in batch)
        else:
            yield from ((each, _delete(ctx, [each])) for each in batch)


def _delete(ctx: Writer, batch: Sequence[Spent]) -> str | None:
    try:
        push.push(ctx.clone, [push.Move(f"refs/heads/{name}", tip, None) for each in batch for name, tip in each.tips])
    except push.Moved:
        return "someone pushed to them meanwhile"
    except push.PushRejected as error:
        if error.lacks_access:
            raise MergebotError(f"GitHub said: {error} Pruning needs a token with write access.") from None
        return f"GitHub said: {error}"
    return None
