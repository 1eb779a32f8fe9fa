"""What was read of a stack's branches. A landing reads the stack twice, and these need not be fetched again."""

from dataclasses import dataclass, field

from mergebot.flows.context import Reader
from mergebot.github.branches import Branch


@dataclass
class StackCache:
    origs: dict[tuple[str, str], str] = field(default_factory=dict)  # by ghstack prefix and head
    chains: dict[str, Branch] = field(default_factory=dict)  # by name


def forget_stacks(ctx: Reader) -> None:
    """Call it after a stack's branches have moved."""
    cache = ctx.cache(StackCache)
    cache.origs.clear()
    cache.chains.clear()
