"""Whether the App may do its work: its permissions, and its way past the rules of the branches that it pushes to."""

from collections.abc import Iterator
from dataclasses import dataclass

from mergebot.core.text import code, codes
from mergebot.core.workflows.candidates import PREFIX
from mergebot.flows.commits.protection import protection_of
from mergebot.flows.context import Reader
from mergebot.github import manifest, protection, setup_reads
from mergebot.github.api import Api
from mergebot.github.client import Client
from mergebot.github.setup_reads import Installation, Summary
from mergebot.setup.findings import Finding, fault, ok, problem, unknown, warning
from mergebot.setup.keys import Saved

GIVE_KEY = "Run this with --app-id and --key."
AS_ADMIN = "Run this with an admin's token in GITHUB_TOKEN, or after `gh auth login` as one."
_RANKS = {"read": 1, "write": 2, "admin": 3}
# Without any other of the manifest's permissions, no merge works.
_NEEDED_ONLY_TO = {
    "administration": "read classic branch protection",
    "members": "count the approvals of teams",
    "workflows": "land changes to workflow files",
}
_WRITTEN_ONLY_TO = {"actions": "re-run jobs", "checks": "post the check `mergebot`"}
_PASSED_BY_A_LANDING = {"creation", "deletion", "non_fast_forward", "required_linear_history", "copilot_code_review"}
_STOP_A_PUSH = {"pull_request", "required_status_checks", "update", "merge_queue", "required_deployments", "workflows"}
_STOP_A_CANDIDATE = _STOP_A_PUSH | {"creation", "deletion"}


@dataclass(frozen=True)
class Access:
    """The eyes that `doctor` has."""

    ctx: Reader  # as the App if it can be, and else as the person
    summary: Summary
    person: Api | None = None
    app: Client | None = None  # as the App itself, for its webhook
    app_id: int | None = None
    installation: Installation | None = None
    saved: Saved | None = None

    @property
    def is_bot(self) -> bool:
        return not self.ctx.api.observer

    @property
    def slug(self) -> str | None:
        return self.ctx.me.removesuffix("[bot]") if self.is_bot else None


def permissions(installation: Installation, publishes: bool) -> Iterator[Finding]:
    fix = f"Grant it in the App's settings, under `Permissions & events`; then accept that at {installation.url}"
    wanted = manifest.template()["default_permissions"] | ({} if publishes else {"checks": "read"})
    lacking = {
        name: level
        for name, level in wanted.items()
        if _RANKS.get(installation.permissions.get(name, ""), 0) < _RANKS[level]
        and (name != "members" or installation.in_organisation)
    }
    for name, level in lacking.items():
        loss = (_WRITTEN_ONLY_TO if name in installation.permissions else {}).get(name) or _NEEDED_ONLY_TO.get(name)
        yield fault(not loss, f"The App lacks `{name}: {level}`, so it cannot {loss or 'merge'}.", fix)
    if not lacking:
        yield ok(f"The App {code(installation.slug)} is installed, with every permission that it needs.")


def rules(access: Access) -> Iterator[Finding]:
    """Those that the bot reads and will not merge under."""
    ctx, trunk = access.ctx, access.ctx.overview.default_branch
    found = protection_of(ctx, trunk)
    if found.unreadable:
        yield problem(
            f"{code(trunk)} has classic protection that the App may not read, so merges are refused.",
            "Give the App `administration: read`, or use rulesets.",
        )
    if found.unsupported:
        yield problem(
            f"{code(trunk)} has rules that the bot cannot honour, so merges are refused: {codes(found.unsupported)}.",
            f"Remove them at {ctx.repo.url}/settings/rules",
        )
    if "squash" not in found.merge_methods:
        yield problem(
            f"The bot lands a pull request as one commit, and {code(trunk)} does not allow the `squash` method.",
            f"Allow it at {ctx.repo.url}/settings/rules",
        )


def bypass(access: Access) -> Iterator[Finding]:
    ctx, trunk = access.ctx, access.ctx.overview.default_branch
    found = [*_rulesets(access, trunk, code(trunk), stops_merges=True), *_classic(access, trunk)]
    yield from found or [ok(f"No rule keeps the App from pushing to {code(trunk)}.")]
    yield from _rulesets(access, f"{PREFIX}{trunk}/pr-1", code(f"{PREFIX}**"), ctx.settings.queue.always, True)
    if stable := ctx.settings.stable_branch:
        yield from _rulesets(access, stable, code(stable), stops_merges=False)
    if ctx.settings.branches:
        yield unknown(
            f"The rules of your other trunks are not checked: {codes(ctx.settings.branches)}.",
            f"See that the App is on their bypass lists too: {ctx.repo.url}/settings/rules",
        )


def _rulesets(
    access: Access, branch: str, shown: str, stops_merges: bool, transient: bool = False
) -> Iterator[Finding]:
    for id_, kinds in setup_reads.rules(access.ctx.api, branch).items():
        certain = kinds & (_STOP_A_CANDIDATE if transient else _STOP_A_PUSH)
        if not certain and kinds <= _PASSED_BY_A_LANDING:
            continue
        name, url, passes = _passes(access, id_)
        fix = f"Add the App to its bypass list, as `Always allow`: {url}"
        if passes:
            yield ok(f"The App can bypass the ruleset {name} on {shown}.")
        elif passes is None:
            yield unknown(
                f"This token cannot tell whether the App can bypass the ruleset {name} on {shown}.",
                f"{AS_ADMIN if access.is_bot else GIVE_KEY} Or look for the App on its bypass list: {url}",
            )
        else:
            effect = f"GitHub {'rejects' if certain else 'may reject'} its pushes ({codes(sorted(certain or kinds))})"
            yield fault(stops_merges and bool(certain), f"The App cannot bypass {name} on {shown}, so {effect}.", fix)


def _passes(access: Access, id_: int) -> tuple[str, str, bool | None]:
    """A bypass for pull requests only does not cover a push."""
    mine = setup_reads.ruleset(access.ctx.api, id_)
    whole = (setup_reads.ruleset(access.person, id_) if access.person and access.is_bot else None) or mine
    if whole is None:
        return f"number {id_}", f"{access.ctx.repo.url}/settings/rules", None
    passes = None
    if whole.bypassing_apps is not None:
        passing = [app for app, mode in whole.bypassing_apps.items() if mode in ("always", "exempt")]
        passes = access.app_id in passing if access.app_id or not passing else None
    if not passes and access.is_bot and mine and mine.my_bypass:
        passes = mine.my_bypass in ("always", "exempt")
    return code(whole.name), whole.url, passes


def _classic(access: Access, trunk: str) -> Iterator[Finding]:
    ctx, page = access.ctx, f"{access.ctx.repo.url}/settings/branches"
    if not protection.has_classic(ctx.api, trunk):
        return
    shown = (setup_reads.classic(api, trunk) for api in (ctx.api, access.person) if api)
    if not (rule := next(filter(None, shown), None)):
        yield unknown(f"This token cannot read the classic protection of {code(trunk)}.", AS_ADMIN)
        return
    found = []
    move = f"Move the protection from {page} to a ruleset, and put the App on its bypass list."
    if rule.has_checks:
        text = f"No App can bypass the required checks of the classic protection of {code(trunk)}, so GitHub rejects "
        queued = ctx.settings.queue.always  # a candidate has had its checks by the time it is pushed
        found.append(fault(not queued, text + ("reverts and excused failures." if queued else "stacks."), move))
    lists = {
        "Allow specified actors to bypass required pull requests": rule.past_pull_requests,
        "Restrict who can push to matching branches": rule.may_push,
    }
    for title, apps in lists.items():
        if apps and access.app_id is None:
            found.append(unknown(f"Some App is listed under `{title}`, but it may be another.", GIVE_KEY))
        elif apps is not None and access.app_id not in apps:
            fix = f"Add it under `{title}` at {page}" if access.summary.in_organisation else move
            found.append(problem(f"The classic protection of {code(trunk)} rejects the App's pushes.", fix))
    yield from found or [ok(f"The classic protection of {code(trunk)} lets the App push.")]


def repository(access: Access) -> Iterator[Finding]:
    url = access.ctx.repo.url
    if access.summary.is_archived:
        yield problem("The repository is archived.", f"Unarchive it at {url}/settings")
    if not access.summary.has_issues:
        yield warning(
            "Issues are off, so there are no freezes, disabled tests or unstable jobs, and no automatic reverts.",
            f"Turn them on at {url}/settings",
        )
