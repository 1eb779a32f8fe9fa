"""Views of git objects and the checks on commits."""

from collections.abc import Sequence
from typing import Any

from mergebot.sandbox.graph.repositories import select
from mergebot.sandbox.graph.views import connection, identity, view
from mergebot.sandbox.model import GitObject, Job, Json, Repo, Status, Suite, Viewer, iso, seconds
from mergebot.sandbox.objects import FOLDER, Commit, Signature

MAX_TEXT = 512_000


@view.register
def _object(it: GitObject, viewer: Viewer) -> Json:
    repo = it.repo
    kind, content = repo.objects.read(it.sha)
    fields = {
        "__typename": kind.capitalize(),
        "id": f"Object_{repo.id}_{it.sha}",
        "oid": it.sha,
        "abbreviatedOid": it.sha[:7],
        "repository": repo,
    }
    if kind == "commit":
        return fields | _commit(repo, repo.objects.commit(it.sha))
    if kind == "tag":
        return fields | {"target": GitObject(repo, content.split()[1].decode())}
    if kind == "tree":
        return fields | {"entries": [_entry(repo, name, *each) for name, each in repo.objects.entries(it.sha).items()]}
    binary = b"\0" in content
    return fields | {
        "byteSize": len(content),
        "isBinary": binary,
        "isTruncated": len(content) > MAX_TEXT,
        "text": None if binary else content[:MAX_TEXT].decode(errors="replace"),
    }


def _entry(repo: Repo, name: str, mode: str, sha: str) -> Json:
    kind = {FOLDER: "tree", "160000": "commit"}.get(mode, "blob")
    inside = None if kind == "commit" else GitObject(repo, sha)
    return {"__typename": "TreeEntry", "name": name, "mode": int(mode, 8), "type": kind, "oid": sha, "object": inside}


def _person(repo: Repo, who: Signature) -> Json:
    user = repo.hub.accounts.get(who.email.removesuffix("@example.com"))
    return {"__typename": "GitActor", "name": who.name, "email": who.email, "date": iso(who.time), "user": user}


def _commit(repo: Repo, it: Commit) -> Json:
    def history(since: str | None = None) -> list[str]:
        shas = repo.objects.history(it.sha)
        return [sha for sha in shas if repo.objects.commit(sha).committer.time >= seconds(since)] if since else shas

    def suites(filterBy: Json | None = None) -> list[Suite]:
        app_id, name = (filterBy or {}).get("appId"), (filterBy or {}).get("checkName")
        found = [suite for suite in repo.suites.get(it.sha, []) if app_id in (None, suite.app.id)]
        return [suite for suite in found if name is None or any(job.name == name for job in suite.jobs)]

    def status() -> Json | None:
        contexts = list(repo.statuses.get(it.sha, {}).values())
        if not contexts:
            return None
        states = {each.state for each in contexts}
        state = "FAILURE" if states & {"failure", "error"} else "PENDING" if "pending" in states else "SUCCESS"
        return {"__typename": "Status", "state": state, "contexts": contexts}

    def pulls(**filters: Any) -> Sequence[object]:
        mine = (pull for pull in repo.pulls if (pull.head if pull.state == "OPEN" else pull.merge_commit) == it.sha)
        return select(mine, **filters)

    def file(path: str) -> Json | None:
        sha = repo.objects.find(f"{it.sha}:{path}")
        return {"__typename": "TreeEntry", "path": path, "oid": sha, "object": GitObject(repo, sha)} if sha else None

    return {
        "url": f"{repo.url}/commit/{it.sha}",
        "message": it.message.rstrip("\n"),
        "messageHeadline": it.title,
        "author": lambda: _person(repo, it.author),
        "committer": lambda: _person(repo, it.committer),
        "authoredDate": iso(it.author.time),
        "committedDate": iso(it.committer.time),
        "tree": GitObject(repo, it.tree),
        "file": file,
        "parents": connection(lambda: it.parents, lambda sha: GitObject(repo, sha)),
        "history": connection(history, lambda sha: GitObject(repo, sha)),
        "checkSuites": connection(suites),
        "status": status,
        "associatedPullRequests": connection(pulls),
    }


def _upper(word: str | None) -> str | None:
    return word and word.upper()


@view.register
def _suite(it: Suite, viewer: Viewer) -> Json:
    def runs(filterBy: Json | None = None) -> list[Job]:
        by = filterBy or {}
        return [
            job
            for job in (it.latest if by.get("checkType") == "LATEST" else it.jobs)
            if by.get("checkName") in (None, job.name)
            and by.get("appId") in (None, it.app.id)
            and by.get("status") in (None, job.status.upper())
            and job.status.upper() in by.get("statuses", [job.status.upper()])
            and _upper(job.conclusion) in by.get("conclusions", [_upper(job.conclusion)])
        ]

    # GitHub's docs do not say whether a check from the API holds a workflow's suite open, so assume the worse.
    is_held_open = any(job.external_id and not job.conclusion for job in it.latest)
    times = {"createdAt": iso(it.created_at), "updatedAt": iso(it.updated_at)}
    run = it.workflow and {
        "__typename": "WorkflowRun",
        "id": f"Run_{it.run_id}",
        "databaseId": it.run_id,
        "runNumber": it.number,
        "runAttempt": it.attempt,
        "event": it.event,
        "url": it.url,
        "checkSuite": it,
        "file": {"__typename": "WorkflowRunFile", "path": it.path},
        "workflow": {
            "__typename": "Workflow",
            "id": f"Workflow_{it.repo.workflow_ids[it.path]}",
            "databaseId": it.repo.workflow_ids[it.path],
            "name": it.workflow,
            "resourcePath": f"/{it.repo.full_name}/actions/workflows/{it.path.rpartition('/')[2]}",
        },
        **times,
    }
    return identity("CheckSuite", it) | {
        "app": it.app,
        "status": "IN_PROGRESS" if is_held_open else it.status.upper(),
        "conclusion": None if is_held_open else _upper(it.conclusion),
        "url": f"{it.repo.url}/commit/{it.sha}/checks?check_suite_id={it.id}",
        "commit": GitObject(it.repo, it.sha),
        "branch": {"__typename": "Ref", "name": it.branch} if it.branch and it.repo.has_branch(it.branch) else None,
        "workflowRun": run,
        "checkRuns": connection(runs),
        **times,
    }


@view.register
def _job(it: Job, viewer: Viewer) -> Json:
    steps = [{"__typename": "CheckStep", "name": name, "conclusion": _upper(end)} for name, end in it.steps.items()]
    annotations = [
        {"__typename": "CheckAnnotation", "annotationLevel": "FAILURE", "path": path, "message": message}
        for path, message in it.annotations
    ]
    return identity("CheckRun", it) | {
        "name": it.name,
        "status": it.status.upper(),
        "conclusion": _upper(it.conclusion),
        "startedAt": lambda: iso(it.started_at),
        "completedAt": lambda: iso(it.completed_at),
        **dict.fromkeys(("url", "detailsUrl", "permalink"), it.url),
        "checkSuite": it.suite,
        "steps": connection(lambda: steps),
        "annotations": connection(lambda: annotations),
        "externalId": it.external_id,
        "title": it.output.get("title"),
        "summary": it.output.get("summary"),
        "text": it.log if isinstance(it.log, str) and not it.suite.workflow else None,
    }


@view.register
def _status(it: Status, viewer: Viewer) -> Json:
    return identity("StatusContext", it) | {
        "context": it.context,
        "state": it.state.upper(),
        "description": it.description,
        "targetUrl": it.target_url,
        "creator": it.creator,
        "createdAt": iso(it.created_at),
    }
