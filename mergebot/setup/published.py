"""Whether the check that the bot posts decides merges, and whether anything else can stand in for it."""

from collections.abc import Iterator

from mergebot.core.config.globs import matches
from mergebot.core.published import NAME
from mergebot.core.text import code, codes
from mergebot.github import policy, protection
from mergebot.setup import workflow
from mergebot.setup.access import Access
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, ok, problem, warning


def namesakes(files: Files) -> Iterator[Finding]:
    """A rule knows a check by its name alone, and takes a skipped job for a pass."""
    if not files.settings.checks.publish:
        return
    for each in files.workflows:
        if any(job.name.strip().casefold() == NAME for job in each.jobs.values()):
            yield warning(
                f"A job in {code(each.path)} is named {code(NAME)}, so it can satisfy a rule that requires the check.",
                "Rename it." + " `mergebot init --replace workflow` does it." * (each is files.own),
            )


def rule(access: Access, files: Files) -> Iterator[Finding]:
    if not files.settings.checks.publish:
        return
    ctx, trunk = access.ctx, code(files.trunk)
    page = f"{ctx.repo.url}/settings/rules"
    required = protection.read(ctx.api, files.trunk).protection.checks
    ours = [check for check in required if check.name.casefold() == NAME]
    if not ours:
        yield ok(f"No rule of {trunk} is seen to require the check {code(NAME)}, so it only informs.")
        return
    poster = policy.app_id(ctx.api, workflow.ACTIONS_SLUG) if files.is_trial else access.app_id
    if poster and any(check.app_id not in (None, poster) for check in ours):
        source = "GitHub Actions" if files.is_trial else "the bot's App"
        yield problem(
            f"{trunk} requires the check {code(NAME)} from another App than the one that posts it.",
            f"Make {source} its source at {page}",
        )
    else:
        yield ok(f"{trunk} requires the check {code(NAME)}.")
    cla = files.settings.checks.cla
    others = [check.name for check in required if check not in ours and not matches(check.name, cla)]
    if others and files.advises:
        yield warning(
            f"{trunk} also requires {codes(others)}, so a failure there blocks even when the bot excuses it.",
            f"Take the CI jobs out of the rule at {page}, and list them under `checks.required`.",
        )
