"""Tells whether a new trigger would make something deploy or publish where it does not today.

No file says so outright, so this goes by signs. A wrong yes costs an edit by hand, and a wrong no may ship unreviewed
code, so a doubt counts as yes.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from mergebot.core.text import code
from mergebot.core.workflows import JobDefinition, Occasion, PlannedJob, StepDefinition, Workflow
from mergebot.core.workflows.expressions import Partial, evaluate
from mergebot.setup import workflow as bot_workflow
from mergebot.setup.files import Files

_MAX_FOLLOWERS = 3  # GitHub's limit on a chain of `workflow_run`
_SHIPS = re.compile(r"\b(?:deploy\w*|publish\w*|releas(?:e|es|er|ing)|cd|ship|rollout|promote)\b")
_TESTS = re.compile(r"\b(?:ci|tests?|testing|checks?|lint)\b")
# Where those words mean something else: a build profile, a test report, a rehearsal.
_INNOCENT = re.compile(
    r"\brelease (?:build|mode|profile|notes?)\b|\b(?:build|tests?|check|debug|in|with) release\b"
    r"|\bpublish\w* (?:\w+ ){0,3}(?:results?|reports?|coverage)\b|.*\bdry run\b.*"
)
_ACTION = re.compile(
    r"deploy|publish|releas|gh-pages|pages-action|netlify|vercel|wrangler|changesets/|heroku|flyctl|s3-sync"
    r"|github-push|git-auto-commit|add-and-commit|push-to-|github-tag|upload-\w+-binary|slsa-github-generator"
    r"|-dispatch",
    re.I,
)
_REPORTING_ACTION = re.compile(r"codecov/|codspeed|coveralls|test-result|test-report|junit", re.I)
_COMMAND = re.compile(
    r"(?<![\w-])(?<!dotnet )(?:publish(?!\w*MavenLocal|Local)|deploy(?!ment))|[\w:][:_-](?:publish|deploy)\b"
    r"|\b(?:twine|maturin|anaconda) upload\b|\b(?:git|docker|podman|helm|gem|nuget|buf|oras|trunk) push\b|\s--push\b"
    r"|\bgh release (?:create|upload|edit)\b"
    r"|\b(?:semantic-release|release-it|goreleaser(?! (?:check|build))|ghp-import)\b"
    r"|\b(?:make|just|run|yarn|pnpm|rake|task|cargo|gradlew?) release\b|\brelease(?::perform|\.\w{2,3}\b)"
    r"|\b(?:kubectl|terraform|tofu) apply\b|\bpulumi up\b|\bhelm upgrade\b|\bs3 sync\b|\bansible-playbook\b"
    r"|\b(?:scp|rsync)\s.{0,300}[\w}]:|\bvercel\s"
)
_REHEARSAL = re.compile(r"^\s*(?:#|echo\b[^|;&]*$)|--dry-?run\b(?!=)")
_SHIPPING_SECRET = re.compile(
    r"secrets\.\w*(?:deploy|publish|release|pypi|twine|crates|cargo_registry|sonatype|ossrh|nuget|rubygems)\w*", re.I
)
_SWITCH = re.compile(r"(?:(?:should|do)[_-])?(?:push|publish|deploy)(?:[_-](?:images?|docs|enabled))?", re.I)
_SHIPPING_RIGHTS = ("id-token", "pages", "deployments", "packages")
_PREPARING_ACTION = re.compile(r"actions/(?:checkout|cache|setup-|upload-artifact|download-artifact)|rust-cache")


@dataclass(frozen=True, kw_only=True)
class _RunEnded(Occasion):
    """The `workflow_run` event that follows a run on another occasion."""

    cause: str
    head: str

    def context(self) -> Partial:
        run = Partial(event=self.cause, head_branch=self.head, conclusion="success")
        event = Partial(workflow_run=run, repository=Partial(default_branch=self.branch))
        github = Partial(event_name=self.event, ref=f"refs/heads/{self.branch}", ref_name=self.branch, event=event)
        return Partial(github=github, inputs={})


def is_for_releases(workflow: Workflow) -> bool:
    """Whether its name or its file's name says that it releases or deploys, and neither says that it tests."""
    words = _words(f"{workflow.document.get('name') or ''}, {PurePosixPath(workflow.path).stem}")
    return _says_shipping(words) and not _TESTS.search(words)


def widened(files: Files, workflow: Workflow, occasion: Occasion) -> str | None:
    """Says what might deploy or publish if the occasion started this workflow, which pull requests start today."""
    if is_for_releases(workflow):
        return "it releases or deploys"
    return next(_risks(files, workflow, occasion, files.occasion_of(workflow) or files.pull, 0), None)


def ever_publishes(job: JobDefinition) -> bool:
    """Whether the job has a sign of it, whatever its conditions."""
    return bool(_job_sign(job)) or any(_publishes(step, Partial()) for step in job.steps)


def _risks(files: Files, workflow: Workflow, new: Occasion, usual: Occasion, depth: int) -> Iterator[str]:
    if not files.workflows.plan(workflow.path, new).jobs:
        yield "its jobs cannot be worked out"
    on_pulls = files.jobs(workflow, usual)
    for job in files.jobs(workflow, new):
        namesakes = [other for other in on_pulls if other.key == job.key]
        if sign := _sign(files, workflow, job, namesakes, new.event != "pull_request"):
            yield f"the job {code(' / '.join(job.key))} would run there too, and {sign}"
    for follower in files.workflows if depth < _MAX_FOLLOWERS else ():
        ended = _ended(new)
        if follower is files.own or not bot_workflow.wakes_for(follower, workflow.name):
            continue
        if not follower.triggers["workflow_run"].allows_branch(ended.head) or not files.jobs(follower, ended):
            continue
        if is_for_releases(follower) or any(_risks(files, follower, ended, _ended(usual), depth + 1)):
            yield f"its end starts {code(follower.path)}, which may deploy or publish"


def _ended(occasion: Occasion) -> _RunEnded:
    trunk = str(occasion.default_branch)
    head = "gh/alice/1/head" if occasion.event.startswith("pull_request") else occasion.branch
    return _RunEnded(event="workflow_run", branch=trunk, default_branch=trunk, cause=occasion.event, head=head)


def _sign(files: Files, workflow: Workflow, job: PlannedJob, on_pulls: list[PlannedJob], is_push: bool) -> str | None:
    """Says why the job may deploy or publish. `on_pulls` are its legs that a pull request may run."""
    definition, outermost = job.definition, workflow.jobs[job.key[0]]
    if sign := _job_sign(definition) or _job_sign(outermost):
        return sign
    variables = definition.source.get("env"), workflow.document.get("env"), definition.inputs
    if any(_is_switched_on(values, job.context) for values in variables):
        return "a variable or an input tells it to deploy or publish"
    steps = [step for step in definition.steps if job.runs_step(step) is not False]
    for step in steps:
        if _publishes(step, job.context):
            return f"its step {code(step.name, 60)} may deploy or publish"
    rights = outermost.source.get("permissions", workflow.document.get("permissions"))
    # Rights that all jobs get are for the one that publishes, if there is one.
    if (right := _shipping_right(rights)) and not any(map(ever_publishes, workflow.jobs.values())):
        every_step = [step for other in files.jobs(workflow, files.pull) for step in other.definition.steps]
        if right != "id-token" or not any(_REPORTING_ACTION.search(step.uses) for step in every_step):
            return f"it has {code(f'{right}: write')}"
    if not is_push:
        return None
    if definition.uses and (definition.source.get("secrets") or not _only_reads(rights)):
        return f"it calls {code(definition.uses)}, which cannot be read from here"
    # What is kept from pull requests was kept for reviewed code, whatever it is called.
    if not on_pulls:
        return "pull requests do not run it"
    for step in steps:
        if all(leg.runs_step(step) is False for leg in on_pulls) and not _is_routine(step):
            return f"pull requests do not run its step {code(step.name, 60)}"
    return None


def _job_sign(job: JobDefinition) -> str | None:
    if job.source.get("environment"):
        return "it has an `environment`"
    if _says_shipping(_words(job.id)) or _says_shipping(_words(job.name)) or _ACTION.search(job.uses):
        return "its name says that it deploys or publishes"
    if secret := _SHIPPING_SECRET.search(f"{job.source.get('env')} {job.source.get('secrets')}"):
        return f"it reads {code(secret[0])}"
    right = _shipping_right(job.source.get("permissions"))
    if right and not (right == "id-token" and any(_REPORTING_ACTION.search(step.uses) for step in job.steps)):
        return f"it has {code(f'{right}: write')}"
    return None


def _publishes(step: StepDefinition, context: Partial) -> bool:
    if _is_routine(step):
        return False
    inputs, variables = step.source.get("with"), step.source.get("env")
    if _is_switched_on(inputs, context) or _is_switched_on(variables, context):
        return True
    commands = [line for line in step.run.replace("\\\n", " ").splitlines() if not _REHEARSAL.search(line)]
    return bool(
        _ACTION.search(step.uses.partition("@")[0])
        or any(map(_COMMAND.search, commands))
        or _says_shipping(_words(str(step.source.get("name") or "")))
        or _SHIPPING_SECRET.search(f"{inputs} {variables} {step.run}")
    )


def _is_switched_on(values: object, context: Partial) -> bool:
    """Whether an input or a variable such as `push: true` asks for it."""
    named: Mapping[object, object] = values if isinstance(values, dict) else {}
    switches = [value for name, value in named.items() if _SWITCH.fullmatch(str(name))]
    return any(evaluate(switch, context) not in (False, "false", "0", None, "") for switch in switches)


def _is_routine(step: StepDefinition) -> bool:
    return bool(_PREPARING_ACTION.search(step.uses) or _REPORTING_ACTION.search(step.uses))


def _shipping_right(permissions: object) -> str | None:
    granted: Mapping[object, object] = permissions if isinstance(permissions, dict) else {}
    return next((right for right in _SHIPPING_RIGHTS if granted.get(right) == "write"), None)


def _only_reads(permissions: object) -> bool:
    return permissions == "read-all" or (isinstance(permissions, dict) and "write" not in permissions.values())


def _words(name: str) -> str:
    """Gives `Build_andDeploy (${{ matrix.os }})` as `build and deploy`."""
    plain = re.sub(r"\$\{\{.{0,500}?\}\}|\(\s*release\s*\)", " ", name[:1000], flags=re.I | re.S)
    return " ".join(re.findall(r"[a-z]+|,", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


def _says_shipping(words: str) -> bool:
    return _SHIPS.search(_INNOCENT.sub("", words)) is not None
