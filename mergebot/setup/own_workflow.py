"""Whether the bot's own workflow hears of all that it should, and runs only where it may have the key."""

from collections.abc import Iterator, Sequence

from mergebot.core.config.settings import Settings
from mergebot.core.relay import RELAY_NAME, relayed_pull
from mergebot.core.text import code, codes
from mergebot.core.workflows import Workflow
from mergebot.setup import starts, workflow
from mergebot.setup.files import Files
from mergebot.setup.findings import Finding, ok, problem, unknown, warning

_REWRITE = "`mergebot init --replace workflow` does it."
_OFF_THE_DEFAULT_BRANCH = {
    "create",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "release",
}


def check(files: Files, own: Workflow, slug: str | None) -> Iterator[Finding]:
    handles = [*files.settings.handles, *filter(None, [slug])]
    yield from _step(own)
    yield from _token(files, own)
    yield from _triggers(files, own)
    yield from _concurrency(own)
    yield from _ci(files, own)
    yield from _relay(files, own, handles)
    yield from _condition(files, own, handles)


def _step(own: Workflow) -> Iterator[Finding]:
    path, step = code(own.path), workflow.step(own)
    if not step:
        yield unknown(f"No step of {path} is known to run the bot.", f"Add the action. {_REWRITE}")
    elif step.get("uses") == workflow.PLACEHOLDER:
        yield problem(
            f"{path} still has the placeholder {code(workflow.PLACEHOLDER)}.",
            "Name your copy of mergebot there: `mergebot init --replace workflow --uses OWNER/REPO@REF`.",
        )


def _token(files: Files, own: Workflow) -> Iterator[Finding]:
    path = code(own.path)
    if files.is_trial:
        given = workflow.job(own).get("permissions", own.document.get("permissions"))
        levels = given if isinstance(given, dict) else {}
        lacking = [
            f"{name}: {level}"
            for name, (level, _) in workflow.TRIAL_PERMISSIONS.items()
            if given != "write-all" and levels.get(name) not in (level, "write")
        ]
        if lacking:
            yield problem(f"{path} does not give its token {codes(lacking)}.", f"Add to its `permissions`. {_REWRITE}")
        else:
            yield ok("This is a trial: the bot runs on the workflow's own token, and needs no App.")
        yield from _pushes(files.settings)
    elif workflow.uses_own_token(own):
        yield problem(
            f"{path} gives the bot `GITHUB_TOKEN`, which passes no protection and whose pushes start no CI.",
            "Give it the App's token: `mergebot init --full` does it. For a trial, set `landing.method: none`.",
        )


def _pushes(settings: Settings) -> Iterator[Finding]:
    pushing = {
        "trunk.on_break": settings.trunk.on_break != "ignore",
        "stable_branch": settings.stable_branch,
        "queue.always": settings.queue.always,
        "ciflow": settings.ciflow.labels or settings.ciflow.on_merge,
    }
    if keys := [key for key, is_on in pushing.items() if is_on]:
        yield warning(f"A trial cannot push, which {codes(keys)} needs.", "Take that out of the settings for now.")


def _triggers(files: Files, own: Workflow) -> Iterator[Finding]:
    path = code(own.path)
    if "issue_comment" not in own.triggers:
        yield problem(f"{path} does not run on comments.", f"Add the `issue_comment` trigger. {_REWRITE}")
    if "schedule" not in own.triggers:
        yield warning(f"{path} has no sweep, so a lost event is not made up for.", f"Add a `schedule`. {_REWRITE}")
    runs = own.triggers.get("workflow_run")
    if files.settings.checks.publish and runs and "in_progress" not in runs.filters.get("types", ["in_progress"]):
        yield warning(
            f"{path} does not hear CI start, so the check `mergebot` stays green while a job runs again.",
            f"Add `in_progress` to `types` under `workflow_run`. {_REWRITE}",
        )
    elsewhere = sorted(own.triggers.keys() & _OFF_THE_DEFAULT_BRANCH)
    if push := own.triggers.get("push"):
        branches = set(push.filters.get("branches", ["**"]))
        if branches - {workflow.literal(files.trunk)} or push.filters.keys() & {"tags", "tags-ignore"}:
            elsewhere.append("push")
    if elsewhere and files.is_trial:
        yield warning(
            f"On {codes(elsewhere)}, {path} runs off {code(files.trunk)}, so a file that was never merged can post "
            "the check.",
            f"Keep to triggers that run on {code(files.trunk)}. {_REWRITE}",
        )
    elif elsewhere:
        yield warning(
            f"On {codes(elsewhere)}, {path} runs off {code(files.trunk)}. Either its environment refuses the run, or "
            "a file that was never merged gets the App's key.",
            f"Keep to triggers that run on {code(files.trunk)}. {_REWRITE}",
        )


def _concurrency(own: Workflow) -> Iterator[Finding]:
    path, job = code(own.path), workflow.job(own)
    fix = f"Give the job alone a `concurrency` group. {_REWRITE}"
    if own.document.get("concurrency") and job.get("if"):
        yield warning(f"In {path}, a run whose job is skipped can displace a run that has work to do.", fix)
    elif not (job.get("concurrency") or own.document.get("concurrency")):
        yield warning(f"{path} can run twice at once, and reply twice.", fix)


def _ci(files: Files, own: Workflow) -> Iterator[Finding]:
    path = code(own.path)
    if broken := [name for name in workflow.heard(own) if "++" in name]:
        yield problem(
            f"{path} cannot start: GitHub reads {codes(broken)} under `workflow_run` as a faulty pattern.",
            f"Put a backslash before each `+`. {_REWRITE}",
        )
    elif unheard := [ci.name for ci in files.reporting if not workflow.wakes_for(own, ci.name)]:
        yield warning(
            f"The end of {codes(unheard)} does not wake the bot, so a merge can wait for the hourly sweep.",
            f"List each under `workflow_run` in {path}. {_REWRITE}",
        )
    else:
        yield ok(f"{path} wakes when any CI workflow ends.")


def _relay(files: Files, own: Workflow, handles: Sequence[str]) -> Iterator[Finding]:
    if not (relay := files.relay) or not workflow.wakes_for(own, relay.name):
        yield warning(
            "Reviews and labels do not wake the bot, so they can wait for the hourly sweep.",
            f"Add the workflow {code(RELAY_NAME)}, and list it under `workflow_run` in {code(own.path)}. {_REWRITE}",
        )
        return

    def is_passed_on(name: str) -> bool:
        payload = {"review": {"state": "commented", "body": f"@{name} help"}, "pull_request": {"number": 1}}
        return relayed_pull(starts.title(relay, "pull_request_review", payload)) == 1

    if deaf := [f"@{name}" for name in handles if not is_passed_on(name)]:
        yield warning(
            f"A review that says {codes(deaf)} starts no run, so its answer waits for the next one.",
            f"Add the name to `run-name` in {code(relay.path)}. {_REWRITE}",
        )


def _condition(files: Files, own: Workflow, handles: Sequence[str]) -> Iterator[Finding]:
    def hears(name: str) -> bool:
        return starts.takes_a_runner(own, "issue_comment", {"action": "created", "comment": {"body": f"@{name} help"}})

    def sees(label: str) -> bool:
        return starts.takes_a_runner(own, "issues", {"action": "labeled", "label": {"name": label}})

    if "issue_comment" in own.triggers and (deaf := [f"@{name}" for name in handles if not hears(name)]):
        yield warning(
            f"A comment to {codes(deaf)} starts no run, so its answer waits for the next one.",
            f"Add the name to the job's `if:` in {code(own.path)}. {_REWRITE}",
        )
    if unseen := [label for label in files.settings.labels.cc if not sees(label)]:
        yield warning(
            f"Labelling an issue {codes(unseen)} starts no run, so the people under `labels.cc` are not told.",
            f"Add the label to the job's `if:` in {code(own.path)}. {_REWRITE}",
        )
