"""Tells the shards of one job from the legs of a matrix."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_SHARD = re.compile(
    r"(?P<name>.*?(?:\(|, ))(?P<index>\d{1,3})(?:, |/| of )(?P<total>\d{1,3})(?P<more>, [^()]*)?\)(?P<rest>.*)"
)


class _Shard(NamedTuple):
    name: str
    number: int
    total: int
    more: str  # what follows the numbers, usually a runner


def wholes(names: Iterable[str]) -> dict[str, str]:
    """Gives, for the jobs of one run, the job that each shard is a part of. Other jobs are left out.

    `test (linux, 2, 3, runner)` is a part of `test (linux)`, but only if the run has shards 1, 2 and 3 and no others.
    Otherwise `test (1, 14)` and `test (2, 14)`, a library's versions on one database, would excuse each other.
    """
    alike: dict[str, list[_Shard]] = defaultdict(list)
    for name in set(names):
        if match := _SHARD.fullmatch(name[:500]):
            whole = f"{match['name'].removesuffix(', ')}){match['rest']}".replace(" ()", "")
            alike[whole].append(_Shard(name, int(match["index"]), int(match["total"]), match["more"] or ""))
    found: dict[str, str] = {}
    for whole, shards in alike.items():
        if _are_all(shards):
            found |= {shard.name: whole for shard in shards}
            continue
        # With `test (1, 2, linux)` beside `test (1, 2, mac)`, what follows the numbers is no runner.
        for more in {shard.more for shard in shards}:
            if _are_all(part := [shard for shard in shards if shard.more == more]):
                found |= {shard.name: whole + more for shard in part}
    return found


def _are_all(shards: list[_Shard]) -> bool:
    numbers, total = sorted(shard.number for shard in shards), len(shards)
    counted = numbers in (list(range(total)), list(range(1, total + 1)))
    return counted and all(shard.total == total for shard in shards)
