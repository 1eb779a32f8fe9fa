"""A branch's protection. The bot pushes past it, so every flow that writes to a trunk must ask here first."""

from dataclasses import replace

from mergebot.core import published
from mergebot.core.decision import Blocker
from mergebot.core.protection import Protection
from mergebot.core.text import code
from mergebot.flows.commits import signing
from mergebot.flows.context import Reader
from mergebot.github import protection


def protection_of(ctx: Reader, branch: str) -> Protection:
    def read() -> Protection:
        is_default = branch == ctx.overview.default_branch
        shown = ctx.overview.protection if is_default else protection.read(ctx.api, branch)
        found = shown.protection
        if shown.classic_unknown and not ctx.api.observer:
            found |= Protection(unreadable=protection.has_classic(ctx.api, branch))
        found |= protection.not_shown(ctx.api, branch, shown)
        others = tuple(check for check in found.checks if check.name.casefold() != published.NAME)
        if ctx.settings.checks.publish and others != found.checks:
            return replace(found, checks=others, needs_published_check=True)
        return found

    return ctx.remember(("protection", branch), read)


def signature_blocker(ctx: Reader, branch: str) -> Blocker | None:
    """Why `signing.trunk_commit` cannot make a commit that `branch` would accept. Ask before building one."""
    if ctx.api.observer:  # the key is the bot's, and not on this machine
        return None
    if problem := signing.problem(ctx):
        return Blocker(None, f"I cannot sign commits: {code(problem)}", "Whoever runs the bot must correct that.")
    environment = ctx.client.environment
    if protection_of(ctx, branch).signatures and not (environment.signing_key and environment.committer):
        lack = "no account to sign as" if environment.signing_key else "no key"
        remedy = "Give the bot `MERGEBOT_SIGNING_KEY`, and `MERGEBOT_COMMITTER` for the account that holds the key."
        return Blocker(None, f"{code(branch)} requires signed commits, and I have {lack}.", remedy)
    return None
