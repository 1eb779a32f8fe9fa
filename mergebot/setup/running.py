"""Whether anything runs the bot: the Action with its environment, or the server with its webhook."""

import fnmatch
import re
from collections.abc import Iterator

from mergebot.core.text import code, codes
from mergebot.core.workflows import Workflow
from mergebot.flows.commits.protection import protection_of
from mergebot.github import manifest, setup_reads
from mergebot.setup import own_workflow, steps, workflow
from mergebot.setup.access import AS_ADMIN, Access
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, fault, ok, problem, unknown, warning

_INIT = "For the Action, run `mergebot init` and get its files onto the default branch."
_RUNS = 3  # one fails when GitHub has a bad minute, and the next makes up for it; this many in a row is no accident


def way(access: Access, files: Files) -> Iterator[Finding]:
    own, hook = files.own, setup_reads.webhook_url(access.app) if access.app else None
    events = access.installation.events if access.installation else frozenset()
    if own:
        yield from own_workflow.check(files, own, None if files.is_trial else access.slug)
        yield from _runs(access, own)
        if hook and events:
            yield warning(
                f"The App has a webhook, and {code(own.path)} runs the bot too. With a server, both would answer.",
                "Delete the workflow, or the webhook.",
            )
    elif hook is None:
        yield unknown(
            f"{code(files.trunk)} has no workflow for the bot, and only the App's key shows whether a server runs it.",
            f"{_INIT} For the server, run this with --app-id and --key.",
        )
    elif not hook:
        yield problem(
            f"Nothing runs the bot: {code(files.trunk)} has no workflow for it, and the App has no webhook.",
            f"{_INIT} For the server, set the App's webhook to https://YOUR-SERVER/webhook.",
        )
    else:
        yield from _server(access, hook)


def _server(access: Access, hook: str) -> Iterator[Finding]:
    if not hook.partition("?")[0].endswith("/webhook"):
        yield warning("The App's webhook address does not end in `/webhook`.", "Correct it in the App's settings.")
    events = access.installation.events if access.installation else None
    if events is not None and (absent := sorted(set(manifest.template()["default_events"]) - events)):
        yield warning(
            f"The App does not get the events {codes(absent, 20)}, so the server learns of those only at its sweep.",
            "Subscribe to them in the App's settings, under `Permissions & events`.",
        )
    delivery = setup_reads.last_delivery(access.app) if access.app else None
    if delivery is None:
        yield unknown("GitHub has sent the server no webhook lately.", "Comment `@mergebot help`, and run this again.")
    elif 200 <= delivery[0] < 300:
        yield ok("The server accepted the last webhook.")
    elif delivery[0] in (401, 403):
        yield warning(
            "The server turned the last webhook away, so it learns of commands only at its sweep.",
            "Give it the App's webhook secret in MERGEBOT_WEBHOOK_SECRET.",
        )
    else:
        yield problem(
            f"The last webhook did not reach the server: {code(delivery[1])}.",
            "Start `mergebot serve` at the App's webhook address. Then comment `@mergebot help`, and run this again.",
        )


def _runs(access: Access, own: Workflow) -> Iterator[Finding]:
    api, path = access.ctx.api, code(own.path)
    page = f"{api.repo.url}/actions/workflows/{own.path.rpartition('/')[2]}"
    state = setup_reads.workflow_state(api, own.path)
    if state is None:
        yield unknown(f"GitHub does not show {path} among the workflows.", f"See that Actions are on: {page}")
    elif state != "active":
        yield problem(f"GitHub does not run {path}: its state is {code(state)}.", f"Enable it at {page}")
    elif not (runs := setup_reads.last_runs(api, own.path)[:_RUNS]):
        yield unknown(f"{path} has not run lately.", "Comment `@mergebot help` on an issue, and run this again.")
    elif runs[0][0] == "success":
        yield ok("Its last run passed.")
    else:
        (end, url), none_passed = runs[0], all(each != "success" for each, _ in runs)
        yield fault(
            none_passed or end == "startup_failure",
            f"The last run of {path} ended as {code(end)}{', and none just before it passed' * none_passed}.",
            f"Its page says why: {url} Put that right, comment `@mergebot help`, and run this again.",
        )


def _environment_name(own: Workflow) -> str | None:
    given = workflow.job(own).get("environment")
    name = given.get("name") if isinstance(given, dict) else given
    return str(name) if name else None


def environment(access: Access, files: Files) -> Iterator[Finding]:
    if not (own := files.own):
        return
    repo, trunk, name = access.ctx.repo, files.trunk, _environment_name(own)
    fix = steps.environment(repo, trunk, name or workflow.ENVIRONMENT)
    if name is None:
        yield warning(
            f"{code(own.path)} uses no environment, so a workflow on any branch can read the App's key.",
            f"{fix} Keep the key there, and name the environment in the job.",
        )
        return
    found = setup_reads.environment(access.ctx.api, name)
    if found is None:
        yield warning(f"There is no environment {code(name)} to keep the App's key from other branches.", fix)
    elif found.holds_runs:
        yield problem(f"The environment {code(name)} holds each run for a reviewer or a timer.", "Remove that rule.")
    elif found.branches is None:
        which = "any protected branch, or any at all if none is," if found.protected_only else "any branch"
        yield warning(f"A workflow on {which} can use the environment {code(name)}, and so the App's key.", fix)
    elif not any(fnmatch.fnmatchcase(trunk, pattern) for pattern in found.branches):
        yield problem(f"The environment {code(name)} does not admit {code(trunk)}, so no run starts.", fix)
    elif others := [pattern for pattern in found.branches if pattern != trunk]:
        yield warning(f"A workflow on {codes(others)} can use the environment {code(name)}, and so the App's key.", fix)
    else:
        yield ok(f"Only {code(trunk)} can use the environment {code(name)}.")


def credentials(access: Access, files: Files) -> Iterator[Finding]:
    """An App of mergebot's may not list secrets, so this takes the person's token."""
    if not (own := files.own):
        return
    repo, name, text = access.ctx.repo, _environment_name(own), str(own.document)
    place = name or workflow.ENVIRONMENT
    commands = {
        ("variables", workflow.APP_ID): steps.set_app_id(repo, str(access.app_id or ""), place),
        ("secrets", workflow.PRIVATE_KEY): steps.set_key(repo, access.saved, place),
    }
    for (kind, key), command in commands.items():
        if not re.search(rf"\b{'vars' if kind == 'variables' else kind}\.{key}\b", text):
            continue
        person = access.person
        shared = setup_reads.stored(person, kind, None, access.summary.in_organisation) if person else None
        exists = person and name and setup_reads.environment(access.ctx.api, name)
        kept = setup_reads.stored(person, kind, name) if person and exists else {}
        value = (kept or {}).get(key, (shared or {}).get(key))
        if value is None and (shared is None or kept is None):
            yield unknown(f"This token cannot tell whether {code(key)} is set.", AS_ADMIN)
        elif value is None:
            yield problem(f"{code(key)} is not set, so the workflow gets no token.", f"Run: {command}")
        elif kind == "secrets" and name and key in (shared or {}):
            yield warning(
                f"{code(key)} is a secret of the repository or the organisation, so any branch can read it.",
                f"Delete it there, and run: {command}",
            )
        elif value.strip().isdigit() and access.app_id not in (None, int(value)):
            yield warning(
                f"{code(key)} is {int(value)}, but the App checked here is {access.app_id}.",
                f"Check the other App, or run: {command}",
            )
        else:
            yield ok(f"{code(key)} is set.")


def signing(access: Access, files: Files) -> Iterator[Finding]:
    if not protection_of(access.ctx, files.trunk).signatures:
        return
    text = f"{code(files.trunk)} requires signed commits"
    given = access.ctx.client.environment
    if own := files.own:
        has_key = all(re.search(word, str(own.document), re.I) for word in ("signing.key", "committer"))
        fix = f"Give the action's inputs `signing-key` and `committer` in {code(own.path)}."
        yield ok(f"{text}, and the workflow gives a key.") if has_key else problem(f"{text}, and no key is given.", fix)
    elif given.signing_key and given.committer:
        yield ok(f"{text}, and the variables here give a key.")
    else:
        fix = "Give it MERGEBOT_SIGNING_KEY, and MERGEBOT_COMMITTER for the account that holds the key."
        yield unknown(f"{text}, and the server's variables cannot be seen from here.", fix)
