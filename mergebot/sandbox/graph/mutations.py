"""The mutations that the sandbox serves."""

import itertools
from collections.abc import Callable
from typing import TypeVar

from mergebot.sandbox import issues, pulls
from mergebot.sandbox.model import Comment, Issue, Json, Label, Node, Pull, Refusal, Repo, Text, Viewer

N = TypeVar("N", bound=Node)


def mutation_root(viewer: Viewer) -> Json:
    me, served = viewer.account, itertools.count()

    def find(kind: type[N], id: str) -> N:
        node = viewer.hub.nodes.get(id)
        if not isinstance(node, kind):
            raise Refusal(404, f"Could not resolve to a node with the global id of '{id}'.")
        return node

    def own_or(role: str, text: Text, repo: Repo) -> None:
        if text.author is not me:
            viewer.need(role, repo)

    def add_comment(subjectId: str, body: str) -> Json:
        issue = find(Issue, subjectId)
        edge = {"__typename": "IssueCommentEdge", "node": issues.add_comment(issue, me, body)}
        return {"commentEdge": edge, "subject": issue}

    def update_comment(id: str, body: str) -> Json:
        comment = find(Comment, id)
        own_or("write", comment, comment.issue.repo)
        issues.edit_comment(comment, me, body)
        return {"issueComment": comment}

    def delete_comment(id: str) -> Json:
        comment = find(Comment, id)
        own_or("write", comment, comment.issue.repo)
        issues.delete_comment(comment, me)
        return {}

    def add_reaction(subjectId: str, content: str) -> Json:
        text = find(Text, subjectId)
        return {"reaction": issues.react(text, me, content, viewer.hub.clock.now()), "subject": text}

    def remove_reaction(subjectId: str, content: str) -> Json:
        text = find(Text, subjectId)
        text.reactions = [each for each in text.reactions if (each.user, each.content) != (me, content)]
        return {"subject": text}

    def lock(lockableId: str, lockReason: str | None = None) -> Json:
        issue = find(Issue, lockableId)
        viewer.need("write", issue.repo)
        issues.lock(issue, me, lockReason)
        return {"lockedRecord": issue}

    def unlock(lockableId: str) -> Json:
        issue = find(Issue, lockableId)
        viewer.need("write", issue.repo)
        issues.unlock(issue, me)
        return {"unlockedRecord": issue}

    def labelling(add: bool) -> Callable[..., Json]:
        def change(labelableId: str, labelIds: list[str]) -> Json:
            issue = find(Issue, labelableId)
            viewer.need("triage", issue.repo)
            for label in [find(Label, id) for id in labelIds]:
                (issues.add_label if add else issues.remove_label)(issue, me, label)
            return {"labelable": issue}

        return change

    def create_label(repositoryId: str, name: str, color: str, description: str | None = None) -> Json:
        repo = find(Repo, repositoryId)
        viewer.need("write", repo)
        return {"label": issues.create_label(repo, name, color, description or "")}

    def close_pull(pullRequestId: str) -> Json:
        pull = find(Pull, pullRequestId)
        own_or("triage", pull, pull.repo)
        if pull.state != "OPEN":
            raise Refusal(422, "Could not close the pull request.")
        issues.close(pull, me)
        return {"pullRequest": pull}

    def reopen_pull(pullRequestId: str) -> Json:
        pull = find(Pull, pullRequestId)
        own_or("triage", pull, pull.repo)
        pulls.reopen(pull, me)
        return {"pullRequest": pull}

    def update_pull(
        pullRequestId: str, title: str | None = None, body: str | None = None, baseRefName: str | None = None
    ) -> Json:
        pull = find(Pull, pullRequestId)
        own_or("write", pull, pull.repo)
        pulls.retarget(pull, me, baseRefName or pull.base_ref)
        issues.edit_issue(pull, me, title, body)
        return {"pullRequest": pull}

    def create_pull(
        repositoryId: str, baseRefName: str, headRefName: str, title: str, body: str = "", draft: bool = False
    ) -> Json:
        repo = find(Repo, repositoryId)
        return {"pullRequest": pulls.open_pull(repo, me, title, body, repo, headRefName, baseRefName, draft)}

    def field(mutation: Callable[..., Json]) -> Callable[[Json], Json]:
        def run(input: Json) -> Json:
            most = viewer.hub.mutations_at_once
            if most is not None and next(served) >= most:
                raise Refusal(413, "Resource limits for this query exceeded.")
            given = dict(input)
            return {"__typename": "Payload", "clientMutationId": given.pop("clientMutationId", None)} | mutation(
                **given
            )

        return run

    mutations: dict[str, Callable[..., Json]] = {
        "addComment": add_comment,
        "updateIssueComment": update_comment,
        "deleteIssueComment": delete_comment,
        "addReaction": add_reaction,
        "removeReaction": remove_reaction,
        "lockLockable": lock,
        "unlockLockable": unlock,
        "addLabelsToLabelable": labelling(add=True),
        "removeLabelsFromLabelable": labelling(add=False),
        "createLabel": create_label,
        "closePullRequest": close_pull,
        "reopenPullRequest": reopen_pull,
        "updatePullRequest": update_pull,
        "createPullRequest": create_pull,
    }
    return {"__typename": "Mutation"} | {name: field(mutation) for name, mutation in mutations.items()}
