"""A repository's workflow files, and the occasions on which the bot needs them to run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from mergebot.core import workflows
from mergebot.core.config import yamlfile
from mergebot.core.config.settings import Ciflow, Settings
from mergebot.core.published import MERGE_GROUPS
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.core.runs import covers_workflow
from mergebot.core.text import code
from mergebot.core.workflows import JobDefinition, Occasion, PlannedJob, Workflow, Workflows, candidates
from mergebot.core.workflows.expressions import Partial
from mergebot.core.workflows.occasions import PULL_EVENTS
from mergebot.setup import workflow as bot_workflow
from mergebot.setup.yaml_edits import readable

STACK_BASES = "gh/**"


@dataclass(frozen=True, kw_only=True)
class _MergeGroup(Occasion):
    """To conditions it looks like a push of its branch, but for the event's name."""

    def context(self) -> Partial:
        pushed = candidates.push_of(self, self.branch).context()
        github = pushed["github"]
        assert isinstance(github, Partial)
        return Partial({**pushed, "github": Partial({**github, "event_name": self.event})})


@dataclass(frozen=True)
class Files:
    """The workflows, with the settings that say which matter."""

    texts: Mapping[str, str]  # by path
    settings: Settings
    trunk: str
    repository: str | None = None

    def with_texts(self, texts: Mapping[str, str]) -> "Files":
        return replace(self, texts={**self.texts, **texts})

    @cached_property
    def workflows(self) -> Workflows:
        parsed = (workflows.parse(path, readable(text)) for path, text in sorted(self.texts.items()))
        return Workflows(found for found in parsed if found and found.triggers and found.jobs)

    @property
    def mistakes(self) -> list[str]:
        """What is wrong with each file that cannot be read as a workflow."""
        found = []
        for path in sorted(self.texts.keys() - self.workflows.by_path.keys()):
            try:
                yamlfile.parse(path, readable(self.texts[path]))
                found.append(f"{code(path)} is no workflow: it needs `on` and `jobs`.")
            except yamlfile.BadFile as error:
                found += error.problems
        return found

    @cached_property
    def own(self) -> Workflow | None:
        return bot_workflow.find(self.workflows)

    @property
    def advises(self) -> bool:
        """Whether the bot lands nothing."""
        return self.settings.landing.method == "none"

    @property
    def is_trial(self) -> bool:
        """Whether it advises, and does so with no App."""
        return self.advises and self.own is not None and bot_workflow.uses_own_token(self.own)

    @property
    def relay(self) -> Workflow | None:
        return self.workflows.by_path.get(RELAY_WORKFLOW)

    @cached_property
    def watched(self) -> list[Workflow]:
        others = [workflow for workflow in self.workflows if workflow not in (self.own, self.relay)]
        return [workflow for workflow in others if not covers_workflow(self.settings.checks.ignored, workflow.name)]

    @cached_property
    def reporting(self) -> list[Workflow]:
        """Those whose results can appear on a pull request, on trunk, on a candidate or on a merge group."""
        return [workflow for workflow in self.watched if _reports(workflow, self.settings.ciflow)]

    @cached_property
    def on_pulls(self) -> list[Workflow]:
        """Those that may run for a pull request against trunk, or for the push of its branch."""
        return [workflow for workflow in self.watched if self.occasion_of(workflow)]

    @cached_property
    def awaited(self) -> list[Workflow]:
        """Those of `on_pulls` that are not unstable as a whole."""
        unstable = self.settings.checks.unstable
        return [workflow for workflow in self.on_pulls if not covers_workflow(unstable, workflow.name)]

    def occasion_of(self, workflow: Workflow) -> Occasion | None:
        """Gives the way in which a pull request against trunk makes the workflow run."""
        ways = [*(replace(self.pull, event=event) for event in PULL_EVENTS), self.push("gh/alice/1/head")]
        return next((way for way in ways if self.workflows.is_due(workflow, way)), None)

    def jobs(self, workflow: Workflow, occasion: Occasion) -> list[PlannedJob]:
        """Lists the jobs that may run, if the occasion starts the workflow."""
        return [job for job in self.workflows.plan(workflow.path, occasion).jobs if job.runs is not False]

    def definitions(self, workflow: Workflow, job: PlannedJob) -> Iterator[tuple[Workflow, JobDefinition]]:
        """Lists the jobs that call this one, and then itself, each with its file."""
        for id_ in job.key:
            definition = workflow.jobs[id_]
            yield workflow, definition
            workflow = self.workflows.by_path.get(definition.uses.removeprefix("./"), workflow)

    @property
    def pull(self) -> Occasion:
        return Occasion(event="pull_request", branch=self.trunk, repository=self.repository, default_branch=self.trunk)

    @property
    def stacked_pull(self) -> Occasion:
        return replace(self.pull, branch="gh/alice/1/base")

    @property
    def trunk_push(self) -> Occasion:
        return self.push(self.trunk)

    @property
    def candidate(self) -> Occasion:
        return candidates.candidate_of(self.pull)

    @property
    def merge_group(self) -> Occasion:
        branch = f"{MERGE_GROUPS}{self.trunk}/pr-1"
        return _MergeGroup(event="merge_group", branch=branch, repository=self.repository, default_branch=self.trunk)

    def push(self, branch: str) -> Occasion:
        return candidates.push_of(self.pull, branch)


def _reports(workflow: Workflow, ciflow: Ciflow) -> bool:
    if any(event.startswith(("pull_request", "merge_group")) for event in workflow.triggers):
        return True
    push = workflow.triggers.get("push")
    if push is None:
        return False
    # With a filter on tags alone, it runs for no branch. But the tag of a label that starts CI is on a pull request.
    on_branches = "branches" in push.filters or "branches-ignore" in push.filters or push.allows_branch("")
    return on_branches or bool(ciflow.labels or ciflow.on_merge)
