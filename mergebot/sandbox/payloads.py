"""The sandbox's things as JSON, in the shapes of GitHub's REST API and webhooks."""

from mergebot.sandbox.model import (
    Account,
    Activity,
    App,
    Comment,
    Installation,
    Issue,
    Job,
    Json,
    Label,
    Node,
    Pull,
    Repo,
    Review,
    Suite,
    iso,
)
from mergebot.sandbox.objects import Commit


def _ids(it: Node) -> Json:
    return {"id": it.id, "node_id": it.node_id}


def api_url(it: Repo) -> str:
    return f"{it.hub.url}/api/v3/repos/{it.full_name}"


def association(author: Account, where: Repo) -> str:
    """As on GitHub, a collaborator who can only read looks the same as one who can write."""
    return "COLLABORATOR" if author in where.roles else "NONE"


def account(it: Account) -> Json:
    return _ids(it) | {"login": it.login, "type": it.kind}


def app(it: App) -> Json:
    return _ids(it) | {"slug": it.slug, "name": it.slug, "permissions": it.permissions}


def installation(it: Installation, of: App) -> Json:
    return {
        "id": it.id,
        "account": account(it.owner),
        "app_id": of.id,
        "app_slug": of.slug,
        "target_type": it.owner.kind,
        "permissions": of.permissions,
        "suspended_at": None,
    }


def repo(it: Repo) -> Json:
    return _ids(it) | {
        "name": it.name,
        "full_name": it.full_name,
        "owner": account(it.owner),
        "private": it.private,
        "anonymous_access_enabled": it.anonymous_git,
        "fork": it.parent is not None,
        "archived": False,
        "default_branch": it.default_branch,
        "allow_squash_merge": it.allow_squash,
        "html_url": it.url,
        "clone_url": f"{it.url}.git",
        "url": api_url(it),
    }


def label(it: Label) -> Json:
    return _ids(it) | {"name": it.name, "color": it.color, "description": it.description}


def issue(it: Issue) -> Json:
    found = _ids(it) | {
        "number": it.number,
        "title": it.title,
        "body": it.body or None,
        "user": account(it.author),
        "author_association": association(it.author, it.repo),
        "state": "open" if it.state == "OPEN" else "closed",
        "labels": [label(each) for each in it.labels],
        "comments": len(it.comments),
        "created_at": iso(it.created_at),
        "updated_at": iso(it.updated_at),
        "closed_at": iso(it.closed_at),
        "html_url": it.url,
        "url": f"{api_url(it.repo)}/issues/{it.number}",
    }
    if isinstance(it, Pull):
        found["pull_request"] = {"url": f"{api_url(it.repo)}/pulls/{it.number}", "html_url": it.url}
    return found


def _end(where: Repo, ref: str, sha: str) -> Json:
    return {"label": f"{where.owner.login}:{ref}", "ref": ref, "sha": sha, "repo": repo(where)}


def pull(it: Pull) -> Json:
    found = issue(it)
    links: Json = found.pop("pull_request")
    return found | {
        **links,
        "issue_url": found["url"],
        "draft": it.draft,
        "merged": it.state == "MERGED",
        "merged_at": iso(it.closed_at) if it.state == "MERGED" else None,
        "merge_commit_sha": it.merge_commit,
        "maintainer_can_modify": it.maintainer_can_modify,
        "head": _end(it.head_repo, it.head_ref, it.head),
        "base": _end(it.repo, it.base_ref, it.base),
    }


def comment(it: Comment) -> Json:
    return _ids(it) | {
        "body": it.body,
        "user": account(it.author),
        "author_association": association(it.author, it.issue.repo),
        "created_at": iso(it.created_at),
        "updated_at": iso(it.changed_at),
        "html_url": it.url,
        "url": f"{api_url(it.issue.repo)}/issues/comments/{it.id}",
        "issue_url": f"{api_url(it.issue.repo)}/issues/{it.issue.number}",
        "reactions": {"total_count": len(it.reactions)}
        | {
            name: sum(reaction.content == content for reaction in it.reactions)
            for name, content in {"+1": "THUMBS_UP", "-1": "THUMBS_DOWN"}.items()
            | {(name, name.upper()) for name in ("laugh", "hooray", "confused", "heart", "rocket", "eyes")}
        },
    }


def review(it: Review) -> Json:
    return _ids(it) | {
        "body": it.body or None,
        "user": account(it.author),
        "state": it.state.lower(),
        "commit_id": it.commit,
        "submitted_at": iso(it.created_at),
        "html_url": it.url,
    }


def pushed_commit(it: Commit) -> Json:
    return {
        "id": it.sha,
        "tree_id": it.tree,
        "message": it.message.rstrip("\n"),
        "timestamp": iso(it.committer.time),
        "author": {"name": it.author.name, "email": it.author.email},
        "committer": {"name": it.committer.name, "email": it.committer.email},
    }


def activity(it: Activity) -> Json:
    return _ids(it) | {
        "activity_type": it.kind,
        "ref": it.ref,
        "before": it.before,
        "after": it.after,
        "actor": account(it.actor),
        "timestamp": iso(it.created_at),
    }


def suite(it: Suite) -> Json:
    # GitHub names no pull request from a fork here.
    pulls = [each for each in it.repo.pulls if each.head == it.sha and each.head_repo is it.repo]
    return _ids(it) | {
        "head_sha": it.sha,
        "head_branch": it.branch,
        "status": it.status,
        "conclusion": it.conclusion,
        "app": app(it.app),
        "created_at": iso(it.created_at),
        "updated_at": iso(it.updated_at),
        "pull_requests": [
            {
                "id": each.id,
                "number": each.number,
                "head": {"ref": each.head_ref, "sha": each.head},
                "base": {"ref": each.base_ref, "sha": each.base},
            }
            for each in pulls
            if each.state == "OPEN"
        ],
    }


def run(it: Suite) -> Json:
    found = suite(it)
    del found["app"]
    return found | {
        "id": it.run_id,
        "node_id": f"Run_{it.run_id}",
        "check_suite_id": it.id,
        "check_suite_node_id": it.node_id,
        "name": it.workflow,
        "path": it.path,
        "workflow_id": it.repo.workflow_ids[it.path],
        "event": it.event,
        "head_repository": repo(it.head_repo or it.repo),
        "run_attempt": it.attempt,
        "run_started_at": iso(it.created_at),
        "html_url": it.url,
        "url": f"{api_url(it.repo)}/actions/runs/{it.run_id}",
    }


def job(it: Job) -> Json:
    return _ids(it) | {
        "name": it.name,
        "external_id": it.external_id,
        "head_sha": it.suite.sha,
        "status": it.status,
        "conclusion": it.conclusion,
        "started_at": iso(it.started_at),
        "completed_at": iso(it.completed_at),
        "html_url": it.url,
    }
