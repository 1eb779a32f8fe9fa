"""`mergebot doctor`: signs in as well as it can, and runs every check that it then can. It changes nothing."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from mergebot.core.config import settings
from mergebot.core.config.merge_rules import MergeRule
from mergebot.core.config.yamlfile import BadFile
from mergebot.core.model import Repo
from mergebot.core.text import code, count
from mergebot.environment import Environment
from mergebot.errors import ApiRefused, BadToken, MergebotError
from mergebot.flows.context import Reader
from mergebot.flows.evaluate import policy
from mergebot.git import clone
from mergebot.github import setup_reads
from mergebot.github.api import Api
from mergebot.github.app import App
from mergebot.github.client import Client
from mergebot.github.setup_reads import Installation
from mergebot.setup import access as rights
from mergebot.setup import labels, names, published, replay, running, steps, triggers
from mergebot.setup.access import GIVE_KEY, Access
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, ok, problem, unknown, warning
from mergebot.setup.keys import Saved

Check = Callable[[], Iterable[Finding]]
Report = Iterator[tuple[str, Finding]]  # each with its topic


@dataclass(frozen=True)
class Credentials:
    token: str | None  # a person's, or an installation's
    app_id: int | None
    pem: str | None
    saved: Saved | None = None


def examine(environment: Environment, repo: Repo, given: Credentials) -> Report:
    """Raises MergebotError if GitHub cannot be reached, or the repository cannot be seen."""
    app = App(environment, str(given.app_id), given.pem) if given.pem else None
    installation, finding = _installation(app, repo) if app else (None, None)
    if finding and not given.token:
        yield "App", finding
        yield "App", unknown("Nothing else can be checked without a token.", "Put the above right, or set one.")
        return
    if not app:
        text = "Without the App's key, nothing shows that it is installed, with the right permissions."
        finding = unknown(text, f"{GIVE_KEY} If there is no App yet: mergebot app create")
    person = Client(environment, partial(str, given.token)) if given.token else None
    client = app.client_for(installation.id) if app and installation else person
    assert client
    try:
        ctx = Reader(client, repo, observer=not installation)
    except ApiRefused as error:
        if not installation or error.status != 403:
            raise
        yield from (("App", each) for each in rights.permissions(installation, publishes=False))
        yield "App", problem(f"The App cannot read {repo}. {error}", f"See its permissions at {installation.url}")
        return
    if not installation and ctx.me.endswith("[bot]") and ctx.me != "github-actions[bot]":
        ctx = Reader(client, repo)  # the token is an App's, as in a step of the bot's workflow
    files = Files(setup_reads.workflow_files(ctx.api), ctx.settings, ctx.overview.default_branch, str(ctx.repo))
    if finding and not files.is_trial:
        yield "App", finding
    if installation and not files.is_trial:
        yield from (("App", each) for each in rights.permissions(installation, ctx.settings.checks.publish))
    as_person = Api(person, ctx.repo, observer=True) if person else None
    summary = setup_reads.summary(ctx.api)
    as_app = app.client if app and installation else None
    yield from _checks(Access(ctx, summary, as_person, as_app, given.app_id, installation, given.saved), files)


def _installation(app: App, repo: Repo) -> tuple[Installation | None, Finding | None]:
    try:
        found = setup_reads.installation(app.client, repo)
        slug = found.slug if found else setup_reads.app_slug(app.client)
    except (BadToken, ApiRefused) as error:
        fix = "Check that the id and the key are of one App, that the key was not deleted, and this machine's clock."
        return None, problem(f"GitHub does not accept the App's id and key: {error.message}", fix)
    if found is None:
        fix = f"Install it: {steps.install_url(repo.server, slug)}"
        return None, problem(f"The App {code(slug)} is not installed on {repo}.", fix)
    if found.is_suspended:
        return None, problem(f"The App {code(slug)} is suspended.", f"Unsuspend it at {found.url}")
    return found, None


def _checks(access: Access, files: Files) -> Report:
    ctx = access.ctx
    rules: tuple[MergeRule, ...] = ()
    with contextlib.suppress(BadFile):  # _settings reports it
        rules = policy.rules_of(ctx)
    for_the_key: list[Check] = [partial(each, access, files) for each in (running.environment, running.credentials)]
    for_landing: list[Check] = [
        partial(rights.rules, access),
        partial(rights.bypass, access),
        partial(running.signing, access, files),
    ]
    topics: dict[str, list[Check]] = {
        "Repository": [partial(rights.repository, access), partial(_git, ctx), partial(_settings, ctx)],
        "Running": [partial(running.way, access, files), *([] if files.is_trial else for_the_key)],
        "Rules": [
            *([] if files.advises else for_landing),
            partial(published.namesakes, files),
            partial(published.rule, access, files),
            partial(names.teams, access, rules),
        ],
        "CI": [
            lambda: (warning(each, "Correct it: GitHub does not run it either.") for each in files.mistakes),
            partial(_triggers, ctx, files),
            partial(names.checks, ctx, files, rules),
        ],
        "Red trunk": [partial(replay.red_commits, ctx, files)],
        "Labels": [lambda: labels.check(ctx.settings, ctx.label_names())],
    }
    for topic, checks in topics.items():
        for check in checks:
            try:
                yield from ((topic, finding) for finding in check())
            except ApiRefused as error:
                yield topic, unknown(f"A check could not be finished. {error}", "Use a token with more access.")


def _triggers(ctx: Reader, files: Files) -> Iterator[Finding]:
    rulesets = setup_reads.rules(ctx.api, files.trunk) if files.advises else {}
    uses_merge_queue = any("merge_queue" in kinds for kinds in rulesets.values())
    return triggers.of_ci(files, setup_reads.has_branches_under(ctx.api, "gh/"), uses_merge_queue)


def _git(ctx: Reader) -> Iterator[Finding]:
    try:
        major, minor = clone.version()
    except MergebotError as error:
        yield problem(str(error), "Install a newer git wherever the bot runs.")
        return
    try:
        ctx.clone.run("ls-remote", "origin", "HEAD")
    except MergebotError as error:
        yield problem(f"git cannot reach {ctx.repo.url}. {error}", "Check GITHUB_SERVER_URL, proxies and the token.")
    else:
        yield ok(f"git {major}.{minor} on this machine is new enough, and reaches the repository.")


def _settings(ctx: Reader) -> Iterator[Finding]:
    trunk = code(ctx.overview.default_branch)
    fix = f"Correct it on {trunk}. Nothing merges until then."
    if ctx.settings_error:
        yield from (problem(each, fix) for each in ctx.settings_error.problems)
    elif settings.PATH in ctx.overview.files:
        yield ok(f"{code(settings.PATH)} is valid.")
    else:
        yield warning(
            f"{trunk} has no {code(settings.PATH)}, so the defaults apply.",
            f"Run `mergebot init`, and get what it writes onto {trunk}.",
        )
    try:
        if rules := policy.rules_of(ctx):
            yield ok(f"The merge rules are valid: {count(len(rules), 'rule')}.")
    except BadFile as error:
        yield from (problem(each, fix) for each in error.problems)
    for issue in ctx.overview.freezes:
        yield warning(
            f"Issue #{issue.number} has the label `merge blocking`, which freezes merges if a writer gave it.",
            "Close it once trunk is well.",
        )
