"""Reads a repository's freezes, for the gate and for the pages."""

from datetime import datetime

from mergebot.core import freezes
from mergebot.core.freezes import Freeze
from mergebot.core.model import Role, is_bot
from mergebot.core.request import commands_on
from mergebot.flows.context import Reader
from mergebot.github import freezes as freeze_issues


def in_force(ctx: Reader) -> list[Freeze]:
    return [freeze for freeze in read(ctx) if freeze.end is None]


def read(ctx: Reader, since: datetime | None = None) -> tuple[Freeze, ...]:
    """Gives the freezes of the open, labelled issues. `since` adds all that ended after it, and costs a request."""
    issues = {issue.number: issue for issue in ctx.overview.freezes}
    if since:
        earlier = ctx.remember(("freezes", since), lambda: freeze_issues.since(ctx.api, since))
        issues = {issue.number: issue for issue in earlier} | issues
    if not issues:
        return ()
    ctx.roles([ctx.me, *(login for issue in issues.values() for login in issue.labellers)])
    blind = ctx.api.observer and ctx.role(ctx.me) < Role.WRITE  # only writers may ask for roles

    def is_writer(login: str) -> bool:
        return blind or ctx.role(login) >= Role.WRITE

    for number, issue in issues.items():
        if any(is_bot(who) if ctx.api.observer else who == ctx.me for who in issue.labellers):
            commands = list(commands_on(ctx.thread(number), ctx.settings, ctx.me))
            issues[number] = freezes.credited(issue, commands, is_writer)
    return tuple(freeze for issue in issues.values() for freeze in freezes.of(issue, is_writer))
