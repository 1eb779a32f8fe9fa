"""A pull request or a push, as far as a workflow's filters and conditions can see it."""

from dataclasses import dataclass, replace

from mergebot.core.workflows.expressions import UNKNOWN, Partial
from mergebot.core.workflows.files import Workflow

PULL_EVENTS = ("pull_request", "pull_request_target")


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """A fact that is None is not known, so no filter or condition can rule anything out by it."""

    event: str  # little is known about any but push and PULL_EVENTS
    branch: str  # the branch that was pushed, or the pull request's base
    paths: tuple[str, ...] | None = None
    repository: str | None = None  # owner/name
    default_branch: str | None = None
    # The rest is about a pull request.
    head_branch: str | None = None
    head_repository: str | None = None
    author: str | None = None
    title: str | None = None
    labels: tuple[str, ...] | None = None
    is_draft: bool | None = None

    def seen_by(self, event: str | None) -> "Occasion":
        """Gives the same occasion as a run for another event sees it. A pull request's push is of its head branch."""
        if event == "push" and self.event != "push":
            return replace(self, event="push", branch=self.head_branch or "")
        return replace(self, event=event or "")

    def starts(self, workflow: Workflow) -> bool:
        """Whether the workflow's trigger and filters match. Its jobs' own conditions may still skip them all."""
        trigger = workflow.triggers.get(self.event)
        if trigger is None or not trigger.allows_branch(self.branch):
            return False
        if self.event in PULL_EVENTS and not trigger.on_new_code:
            return False
        return self.paths is None or trigger.allows_paths(self.paths)

    def context(self) -> Partial:
        """Gives what expressions can read."""
        github = _known(
            event_name=self.event,
            repository=self.repository,
            repository_owner=self.repository and self.repository.partition("/")[0],
        )
        event = Partial(repository=_known(full_name=self.repository, default_branch=self.default_branch), inputs=None)
        if self.event == "push":
            ref = f"refs/heads/{self.branch}"
            github |= {"ref": ref, "ref_name": self.branch, "ref_type": "branch", "base_ref": "", "head_ref": ""}
            event |= {"ref": ref, "pull_request": None, "action": None, "label": None}
        elif self.event in PULL_EVENTS:
            github |= _known(base_ref=self.branch, head_ref=self.head_branch, ref_type="branch", actor=self.author)
            event |= {"pull_request": self._pull(), "head_commit": None}
        if self.event == "pull_request":  # conditions ask what kind of ref it is, never for the number
            github |= {"ref": "refs/pull/0/merge", "ref_name": "0/merge"}
        return Partial(github=Partial({**github, "event": event}), inputs={})

    def _pull(self) -> Partial:
        labels = UNKNOWN if self.labels is None else [Partial(name=name) for name in self.labels]
        head = _known(ref=self.head_branch, repo=_known(full_name=self.head_repository))
        base = Partial(ref=self.branch, repo=_known(full_name=self.repository))
        return _known(
            draft=self.is_draft, title=self.title, labels=labels, user=_known(login=self.author), head=head, base=base
        )


def _known(**facts: object) -> Partial:
    return Partial({name: value for name, value in facts.items() if value is not None})
