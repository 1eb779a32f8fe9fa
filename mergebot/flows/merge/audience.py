"""Fits a reply to its reader."""

from collections.abc import Sequence
from dataclasses import replace

from mergebot.core.decision import Blocker, Decision
from mergebot.core.model import Role
from mergebot.flows.context import Reader


def blockers_for(ctx: Reader, login: str, blockers: Sequence[Blocker]) -> tuple[Blocker, ...]:
    """Someone with no write access can do nothing with a setting's key."""
    if any(blocker.setting for blocker in blockers) and ctx.role(login) < Role.WRITE:
        return tuple(replace(blocker, setting=None) for blocker in blockers)
    return tuple(blockers)


def decision_for(ctx: Reader, login: str, decision: Decision) -> Decision:
    return replace(decision, blockers=blockers_for(ctx, login, decision.blockers))
