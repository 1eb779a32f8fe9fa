"""Tells whether a new trigger would make something deploy or publish where it does not today.

No file says so outright, so this goes by signs. A wrong yes costs an edit by hand, and a wrong no may ship unreviewed
code, so a doubt counts as yes. No list knows every tool, but each needs a credential, so a job that holds one gets no
new `push` trigger.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from mergebot.core.text import code
from mergebot.core.workflows import JobDefinition, Occasion, PlannedJob, StepDefinition, Workflow
from mergebot.core.workflows.expressions import Partial, evaluate, render
from mergebot.setup import workflow as bot_workflow
from mergebot.setup.files import Files

_MAX_FOLLOWERS = 3  # GitHub's limit on a chain of `workflow_run`
_SHIPS = re.compile(
    r"\b(?:deploy\w*|publish\w*|releas(?:e|es|er|ing)|cd|delivery|ship|rollout|promote"
    r"|to (?:prod|production|staging)|push (?:\w+ )?images?)\b"
)
_TESTS = re.compile(r"\b(?:ci|tests?|testing|checks?|lint)\b")
# Where those words mean something else: a build profile, a test report, a rehearsal.
_INNOCENT = re.compile(
    r"\brelease (?:build|mode|profile|notes?)\b|\b(?:build|tests?|check|debug|in|with) release\b"
    r"|\bpublish\w* (?:\w+ ){0,3}(?:results?|reports?|coverage)\b|.*\bdry run\b.*"
)
_ACTION = re.compile(
    r"deploy|publish|releas|gh-pages|pages-action|netlify|vercel|wrangler|changesets/|heroku|flyctl|s3-sync"
    r"|github-push|git-auto-commit|add-and-commit|push-to-|github-tag|upload-\w+-binary|slsa-github-generator"
    r"|-dispatch|ssh-action|scp-action|terraform-apply",
    re.I,
)
_REPORTING_ACTION = re.compile(r"codecov/|codspeed|coveralls|test-result|test-report|junit", re.I)
_COMMAND = re.compile(
    r"(?<![\w-])(?<!dotnet )(?:publish(?!\w*MavenLocal|Local)|deploy(?!ment))|[\w:][:_-](?:publish|deploy)\b"
    r"|\b(?:twine|maturin|anaconda|make|setup\.py\s.{0,100}) ?upload\b|\s--push\b|\bpush=true\b|\btype=registry\b"
    r"|\b(?:git|docker|podman|helm|gem|nuget|buf|oras|trunk|crane|make) (?:image |compose |-C \S+ |\w+-)?push\b"
    r"|\bgh release (?:create|upload|edit)\b|\.createRelease\(|^\s*\./\S*release(?:\s|$)"
    r"|\b(?:semantic-release|release-it|goreleaser(?! (?:check|build))|ghp-import|shipit|npx (?:gh-pages|surge))\b"
    r"|\b(?:make|just|run|yarn|pnpm|rake|task|cargo|gradlew?) release\b|\brelease(?::perform|\.\w{2,3}\b)"
    r"|\b(?:kubectl|terraform|terragrunt|tofu)\s(?:.{0,100}\s)?(?:apply|set image)\b|\b(?:pulumi|railway|webapp) up\b"
    r"|\bhelm upgrade\b|\bs3 sync\b|\bs3 cp (?!s3:)|\baws \S+ update-|\bansible-playbook\b|^\s*ssh\s"
    r"|\b(?:scp|rsync)\s.{0,300}[\w}]:|\bvercel\s"
)
_BETWEEN_COMMANDS = re.compile(r"[|;&]|\$\(")
# A rehearsal, or a tool that only reads what its arguments name, such as a folder `deploy/`.
_HARMLESS_COMMAND = re.compile(
    r"^\s*(?:python3? -m )?(?:echo|pytest|pip install|go (?:test|vet)|shellcheck|docker build(?!.*(?:push|registry)))\s"
    r"|--dry-?run\b(?!=)"
)
_COMMAND_INPUTS = ("run", "command", "script", "arguments", "args", "outputs")
_SHIPPING_SECRET = re.compile(
    r"secrets\.\w*(?:deploy|publish|release|pypi|twine|crates|cargo_registry|sonatype|ossrh|nuget|rubygems)\w*", re.I
)
_EXPRESSION = re.compile(r"\$\{\{.{0,500}?\}\}", re.S)
_SECRET = re.compile(r"\bsecrets\b(?:\.[\w-]+)?", re.I)
# What the run's own token may do is read from `permissions`. The rest report results or reach a build cache.
_HARMLESS_SECRET = re.compile(
    r"\.GITHUB_TOKEN$|codecov|coveralls|codspeed|codacy|sonar|cypress|percy|slack|discord"
    r"|cache|turbo|nx_cloud|develocity|gradle_en|buildbuddy",
    re.I,
)
_WITH_SECRETS = ("push", "merge_group")
_SIGN_IN_ACTION = re.compile(r"configure-aws-credentials|google-github-actions/auth|azure/login", re.I)
_DRY_RUN = re.compile(r"dry[_-]?run", re.I)
_OFF = (False, "false", "0", None, "")
_SWITCH = re.compile(r"(?:(?:should|do)[_-])?(?:push|publish|deploy)(?:[_-](?:images?|docs|enabled))?", re.I)
_SHIPPING_RIGHTS = ("id-token", "pages", "deployments", "packages")
_PREPARING_ACTION = re.compile(r"actions/(?:checkout|cache|setup-|upload-artifact|download-artifact)|rust-cache")


@dataclass(frozen=True, kw_only=True)
class _RunEnded(Occasion):
    """The `workflow_run` event that follows a run on another occasion."""

    cause: str
    first_event: str  # of the chain of runs
    head: str

    def context(self) -> Partial:
        run = Partial(event=self.cause, head_branch=self.head, conclusion="success")
        event = Partial(workflow_run=run, repository=Partial(default_branch=self.branch))
        github = Partial(event_name=self.event, ref=f"refs/heads/{self.branch}", ref_name=self.branch, event=event)
        return Partial(github=github, inputs={})


def is_for_releases(workflow: Workflow) -> bool:
    """Whether its name or its file's name says that it releases or deploys, and neither says that it tests."""
    words = _title(workflow)
    return _says_shipping(words) and not _TESTS.search(words)


def _title(workflow: Workflow) -> str:
    return _words(f"{workflow.document.get('name') or ''}, {PurePosixPath(workflow.path).stem}")


def widened(files: Files, workflow: Workflow, occasion: Occasion) -> str | None:
    """Says what might deploy or publish if the occasion started this workflow, which pull requests start today."""
    if is_for_releases(workflow):
        return "it releases or deploys"
    if occasion.event in _WITH_SECRETS and _says_shipping(_title(workflow)) and not _has_publisher(workflow):
        return "its name says that it releases or deploys, and no job shows that it is the one"
    return next(_risks(files, workflow, occasion, files.occasion_of(workflow) or files.pull), None)


def ever_publishes(job: JobDefinition) -> bool:
    """Whether the job has a sign of it, whatever its conditions."""
    return bool(_job_sign(job)) or any(_publishes(step, Partial()) for step in job.steps)


def _risks(files: Files, workflow: Workflow, new: Occasion, usual: Occasion, depth: int = 0) -> Iterator[str]:
    if not files.workflows.plan(workflow.path, new).jobs:
        yield "its jobs cannot be worked out"
    on_pulls = files.jobs(workflow, usual)
    for job in files.jobs(workflow, new):
        namesakes = [other for other in on_pulls if other.key == job.key]
        sign = _sign(files, workflow, job, namesakes, new.event != "pull_request")
        if not sign and _first_event(new) in _WITH_SECRETS and (credential := _credential(files, workflow, job)):
            sign = f"with {code(credential)} it could deploy or publish"
        if sign:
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
    return _RunEnded(
        event="workflow_run",
        branch=trunk,
        default_branch=trunk,
        cause=occasion.event,
        first_event=_first_event(occasion),
        head=head,
    )


def _first_event(occasion: Occasion) -> str:
    return occasion.first_event if isinstance(occasion, _RunEnded) else occasion.event


def _credential(files: Files, workflow: Workflow, job: PlannedJob) -> str | None:
    """Names a secret or a right with which any script in the job could ship something."""
    steps = [step for step in job.definition.steps if job.runs_step(step) is not False]
    if signs_in := next((step.uses for step in steps if _SIGN_IN_ACTION.search(step.uses)), None):
        return signs_in
    shared = None if _has_publisher(workflow) else workflow.document.get("permissions")
    rights = workflow.jobs[job.key[0]].source.get("permissions", shared)  # a called workflow can only narrow them
    if rights == "write-all" or _named(rights).get("contents") == "write":
        return "contents: write"
    sources = [job.definition.source, *(step.source for step in steps if not _is_routine(step))]
    sources += [home.document for home, _ in files.definitions(workflow, job)]
    given = " ".join(str(source.get(key)) for source in sources for key in ("env", "with", "run"))
    secrets = _SECRET.findall(" ".join(_EXPRESSION.findall(given)))
    return next((name for name in secrets if _SHIPPING_SECRET.search(name) or not _HARMLESS_SECRET.search(name)), None)


def _has_publisher(workflow: Workflow) -> bool:
    """Whether one of its jobs publishes. A right that all jobs get is then taken to be for that one."""
    return any(map(ever_publishes, workflow.jobs.values()))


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
    if (right := _shipping_right(rights)) and not _has_publisher(workflow):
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
    return bool(
        _ACTION.search(step.uses.partition("@")[0])
        or any(map(_COMMAND.search, _commands(step, context)))
        or _says_shipping(_words(str(step.source.get("name") or "")))
        or _SHIPPING_SECRET.search(f"{inputs} {variables} {step.run}")
    )


def _commands(step: StepDefinition, context: Partial) -> Iterator[str]:
    """Lists what the step runs or has an action run, both as written and with its expressions filled in."""
    inputs = _named(step.source.get("with"))
    written = "\n".join([step.run, *(str(inputs[name]) for name in _COMMAND_INPUTS if name in inputs)])
    for line in f"{written}\n{render(written, context)}".replace("\\\n", " ").splitlines():
        if not line.lstrip().startswith("#"):
            yield from (command for command in _BETWEEN_COMMANDS.split(line) if not _HARMLESS_COMMAND.search(command))


def _is_switched_on(values: object, context: Partial) -> bool:
    """Whether an input or a variable such as `push: true` or `dry-run: false` asks for it."""
    return any(
        (_SWITCH.fullmatch(str(name)) and evaluate(value, context) not in _OFF)
        or (_DRY_RUN.fullmatch(str(name)) and evaluate(value, context) in _OFF)
        for name, value in _named(values).items()
    )


def _named(values: object) -> Mapping[object, object]:
    return values if isinstance(values, dict) else {}


def _is_routine(step: StepDefinition) -> bool:
    action = step.uses.partition("@")[0]
    return bool((_PREPARING_ACTION.search(action) and not _ACTION.search(action)) or _REPORTING_ACTION.search(action))


def _shipping_right(permissions: object) -> str | None:
    return next((right for right in _SHIPPING_RIGHTS if _named(permissions).get(right) == "write"), None)


def _only_reads(permissions: object) -> bool:
    return permissions == "read-all" or (isinstance(permissions, dict) and "write" not in permissions.values())


def _words(name: str) -> str:
    """Gives `Build_andDeploy (${{ matrix.os }})` as `build and deploy`."""
    plain = re.sub(r"\$\{\{.{0,500}?\}\}|\(\s*release\s*\)", " ", name[:1000], flags=re.I | re.S)
    return " ".join(re.findall(r"[a-z]+|,", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


def _says_shipping(words: str) -> bool:
    return _SHIPS.search(_INNOCENT.sub("", words)) is not None
