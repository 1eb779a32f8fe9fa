"""The REST routes that the sandbox serves, under /api/v3."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote, urlencode

import jwt

from mergebot.sandbox import checks, issues, payloads, pulls
from mergebot.sandbox.hub import Hub, app_key
from mergebot.sandbox.model import (
    Account,
    Comment,
    Installation,
    Issue,
    Job,
    Json,
    Pull,
    Refusal,
    Repo,
    Suite,
    Unsupported,
    Viewer,
    iso,
    seconds,
)
from mergebot.sandbox.wire import Reply, Request, json_reply

T = TypeVar("T")
Handler = Callable[..., Reply | Json]
ROUTES: list[tuple[str, re.Pattern[str], Handler]] = []
PERIODS = {"day": 1, "week": 7, "month": 30, "quarter": 90, "year": 365}


def route(method: str, path: str) -> Callable[[Handler], Handler]:
    """A path that starts with `~` is inside a repository. `{n}` is a number and `{name}` the rest, slashes and all."""
    pattern = path.replace("~", "/repos/[^/]+/[^/]+").replace("{n}", r"(\d+)").replace("{name}", "(.+)")

    def add(handler: Handler) -> Handler:
        ROUTES.append((method, re.compile(f"/api/v3{pattern}"), handler))
        return handler

    return add


@dataclass
class Call:
    hub: Hub
    request: Request

    @property
    def viewer(self) -> Viewer:
        return self.hub.viewer(self.request.token)

    @property
    def me(self) -> Account:
        return self.viewer.account

    @property
    def repo_name(self) -> str:
        return "/".join(self.request.path.split("/")[4:6])

    @property
    def repo(self) -> Repo:
        return self.hub.repo(self.repo_name, self.viewer)

    def issue(self, number: str) -> Issue:
        return _found(self.repo.issues.get(int(number)))

    def pull(self, number: str) -> Pull:
        issue = self.issue(number)
        return _found(issue if isinstance(issue, Pull) else None)

    def run(self, id: str) -> Suite:
        return _found(self.repo.runs.get(int(id)))

    def as_app(self) -> None:
        try:
            claims = jwt.decode(self.request.token, app_key().public_key(), ["RS256"], options={"verify_iss": False})
        except jwt.InvalidTokenError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if str(claims.get("iss")) != str(self.hub.app.id):
            raise Refusal(401, "Integration not found")

    def filters(self, *known: str) -> dict[str, str]:
        if unknown := self.request.query.keys() - {*known, "page", "per_page"}:
            raise Unsupported(f"The sandbox has no filter {sorted(unknown)} on {self.request.path}")
        return self.request.query

    def page(self, items: Sequence[T], shape: Callable[[T], Json], key: str | None = None) -> Reply:
        query = self.request.query
        size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        shown = [shape(item) for item in items[(number - 1) * size : number * size]]
        following = f"{self.hub.url}{self.request.path}?{urlencode(query | {'page': str(number + 1)})}"
        link = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return json_reply({"total_count": len(items), key: shown} if key else shown, headers=link)


def _found(thing: T | None) -> T:
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def serve(hub: Hub, request: Request) -> Reply:
    for method, pattern, handler in ROUTES:
        if method == request.method and (match := pattern.fullmatch(request.path)):
            result = handler(Call(hub, request), *map(unquote, match.groups()))
            reply = result if isinstance(result, Reply) else json_reply(result, 201 if method == "POST" else 200)
            if method == "GET" and reply.status == 200:
                reply.headers["ETag"] = f'"{hashlib.sha256(reply.body).hexdigest()}"'
                if request.headers.get("if-none-match") == reply.headers["ETag"]:
                    reply.status, reply.body = 304, b""
            return reply
    raise Unsupported(f"The sandbox has no route {request.method} {request.path}")


def serve_log(hub: Hub, request: Request) -> Reply:
    """The storage host that a log's redirect leads to."""
    if "authorization" in request.headers:
        raise Unsupported("The token was sent on to the log's host")
    job = hub.find(Job, request.path.removeprefix("/_logs/"))
    return Reply(200, checks.served_log(job), {"Content-Type": "text/plain"})


@route("GET", "/user")
def _user(call: Call) -> Json:
    if call.viewer.installation:
        raise Refusal(403, "Resource not accessible by integration")
    return payloads.account(call.me)


@route("GET", "/app")
def _app(call: Call) -> Json:
    call.as_app()
    return payloads.app(call.hub.app)


@route("GET", "/apps/{name}")
def _app_by_slug(call: Call, slug: str) -> Json:
    return payloads.app(_found(call.viewer.hub.apps.get(slug)))


@route("GET", "/app/installations")
def _installations(call: Call) -> Reply:
    call.as_app()
    return call.page(list(call.hub.installations.values()), lambda each: payloads.installation(each, call.hub.app))


@route("POST", "/app/installations/{n}/access_tokens")
def _access_token(call: Call, id: str) -> Json:
    call.as_app()
    token = call.hub.installation_token(call.hub.find(Installation, id))
    expiry = iso(call.hub.tokens[token].expires_at)
    return {"token": token, "expires_at": expiry, "permissions": call.hub.app.permissions}


@route("GET", "~/installation")
def _repo_installation(call: Call) -> Json:
    call.as_app()
    repo = _found(call.hub.repos.get(call.repo_name.lower()))
    return payloads.installation(_found(call.hub.installation(repo)), call.hub.app)


@route("GET", "/installation/repositories")
def _installation_repositories(call: Call) -> Reply:
    return call.page(_found(call.viewer.installation).repos, payloads.repo, "repositories")


@route("GET", "~")
def _repository(call: Call) -> Json:
    return payloads.repo(call.repo)


@route("GET", "~/collaborators/{name}/permission")
def _permission(call: Call, login: str) -> Json:
    person = _found(call.hub.accounts.get(login.lower()))
    role = call.repo.role(person)
    folded = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": folded, "role_name": role, "user": payloads.account(person)}


@route("GET", "~/rules/branches/{name}")
def _rules(call: Call, name: str) -> Reply:
    """Only what GraphQL does not show: the newer parameters of pull request rules, and the rules it cannot name."""
    usual = {"allowed_merge_methods": ["merge", "squash", "rebase"], "required_reviewers": []}
    rulesets = call.repo.protecting(name, classic=False)
    rules = [{"type": "pull_request", "parameters": usual | each.newer} for each in rulesets if each.newer]
    return json_reply([*rules, *({"type": kind} for each in rulesets for kind in each.unnamed_rules)])


@route("GET", "~/branches/{name}")
def _branch(call: Call, name: str) -> Json:
    repo = call.repo
    sha, classic = _found(repo.refs.get(f"refs/heads/{name}")), repo.protecting(name, classic=True)
    required = {"contexts": [check for rule in classic for check in rule.checks]}
    return {
        "name": name,
        "commit": {"sha": sha},
        "protected": bool(classic or repo.protecting(name, classic=False)),
        "protection": {"enabled": bool(classic), "required_status_checks": required},
    }


@route("GET", "~/activity")
def _activity(call: Call) -> Reply:
    by = call.filters("ref", "direction", "activity_type", "time_period")
    since = call.hub.clock.now() - PERIODS[by["time_period"]] * 86400 if "time_period" in by else 0
    found = [
        each
        for each in call.repo.activity
        if by.get("ref") in (None, each.ref, each.ref.removeprefix("refs/heads/"))
        and by.get("activity_type") in (None, each.kind)
        and each.created_at >= since
    ]
    return call.page(found if by.get("direction") == "asc" else found[::-1], payloads.activity)


@route("POST", "~/issues")
def _open_issue(call: Call) -> Json:
    given = call.request.json
    issue = issues.open_issue(call.repo, call.me, given["title"], given["body"])
    for name in given.get("labels", ()):
        issues.add_label(issue, call.me, issues.label_named(call.repo, name))
    return payloads.issue(issue)


@route("PATCH", "~/issues/{n}")
def _edit_issue(call: Call, number: str) -> Json:
    issue, given = call.issue(number), call.request.json
    call.viewer.need("read" if issue.author is call.me else "write", call.repo)
    issues.edit_issue(issue, call.me, given.get("title"), given.get("body"))
    if "state" in given:
        (issues.reopen if given["state"] == "open" else issues.close)(issue, call.me)
    return payloads.issue(issue)


@route("GET", "~/issues/comments")
def _all_comments(call: Call) -> Reply:
    by = call.filters("since", "sort", "direction")
    since = seconds(by.get("since"))
    found = [each for issue in call.repo.issues.values() for each in issue.comments if each.changed_at >= since]
    found.sort(key=lambda each: (each.changed_at if by.get("sort") == "updated" else 0, each.id))
    return call.page(found[::-1] if "sort" in by and by.get("direction") == "desc" else found, payloads.comment)


@route("GET", "~/issues/comments/{n}")
def _comment(call: Call, id: str) -> Json:
    call.viewer.need("read", call.repo)
    return payloads.comment(call.hub.find(Comment, id))


@route("PATCH", "~/issues/comments/{n}")
def _edit_comment(call: Call, id: str) -> Json:
    comment = call.hub.find(Comment, id)
    call.viewer.need("read" if comment.author is call.me else "write", call.repo)
    issues.edit_comment(comment, call.me, call.request.json["body"])
    return payloads.comment(comment)


@route("POST", "~/issues/{n}/comments")
def _add_comment(call: Call, number: str) -> Json:
    return payloads.comment(issues.add_comment(call.issue(number), call.me, call.request.json["body"]))


@route("GET", "~/labels")
def _labels(call: Call) -> Reply:
    return call.page(list(call.repo.labels.values()), payloads.label)


@route("POST", "~/labels")
def _create_label(call: Call) -> Json:
    call.viewer.need("write", call.repo)
    return payloads.label(issues.create_label(call.repo, **call.request.json))


@route("POST", "~/issues/{n}/labels")
def _add_labels(call: Call, number: str) -> Reply:
    issue, given = call.issue(number), call.request.json
    call.viewer.need("triage", issue.repo)
    for name in given.get("labels") or given["items"]:
        issues.add_label(issue, call.me, issues.label_named(issue.repo, name))
    return json_reply([payloads.label(label) for label in issue.labels])


@route("DELETE", "~/issues/{n}/labels/{name}")
def _remove_label(call: Call, number: str, name: str) -> Reply:
    issue = call.issue(number)
    call.viewer.need("triage", issue.repo)
    label = next((label for label in issue.labels if label.name.lower() == name.lower()), None)
    issues.remove_label(issue, call.me, _found(label))
    return json_reply([payloads.label(label) for label in issue.labels])


@route("GET", "~/pulls/{n}")
def _pull(call: Call, number: str) -> Json:
    return payloads.pull(call.pull(number))


@route("POST", "~/pulls")
def _open_pull(call: Call) -> Json:
    repo, given = call.repo, call.request.json
    owner, _, head = given["head"].rpartition(":")
    source = call.hub.repo(f"{owner}/{repo.name}", call.viewer) if owner else repo
    body, draft = given.get("body") or "", given.get("draft", False)
    return payloads.pull(pulls.open_pull(repo, call.me, given["title"], body, source, head, given["base"], draft))


@route("PATCH", "~/pulls/{n}")
def _edit_pull(call: Call, number: str) -> Json:
    pull, given = call.pull(number), call.request.json
    call.viewer.need("read" if pull.author is call.me else "write", pull.repo)
    pulls.retarget(pull, call.me, given.get("base", pull.base_ref))
    issues.edit_issue(pull, call.me, given.get("title"), given.get("body"))
    if "state" in given:
        (issues.close if given["state"] == "closed" else pulls.reopen)(pull, call.me)
    return payloads.pull(pull)


@route("PUT", "~/pulls/{n}/merge")
def _merge(call: Call, number: str) -> Json:
    pull, given = call.pull(number), call.request.json
    call.viewer.need("write", pull.repo)
    if given.get("sha", pull.head) != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    method = given.get("merge_method", "merge")
    if method == "rebase":
        raise Unsupported("The sandbox does not merge by rebasing")
    sha = pulls.merge(pull, call.me, method, given.get("commit_title"), given.get("commit_message"))
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


def _may_write_checks(call: Call) -> None:
    if not call.viewer.installation or call.hub.app.permissions.get("checks") != "write":
        raise Refusal(403, "Resource not accessible by integration")


@route("POST", "~/check-runs")
def _create_check(call: Call) -> Json:
    _may_write_checks(call)
    given = call.request.json
    job = checks.add_check(call.repo, given["head_sha"], call.hub.app.slug, given["name"])
    checks.update_check(job, given)
    return payloads.job(job)


@route("PATCH", "~/check-runs/{n}")
def _update_check(call: Call, id: str) -> Json:
    _may_write_checks(call)
    job = call.hub.find(Job, id)
    checks.update_check(job, call.request.json)
    return payloads.job(job)


@route("GET", "~/actions/runs")
def _runs(call: Call) -> Reply:
    by = call.filters("branch", "event", "status", "head_sha", "created", "exclude_pull_requests")
    since = seconds(by.get("created", "").removeprefix(">="))
    found = [
        run
        for run in reversed(call.repo.runs.values())
        if by.get("branch") in (None, run.branch)
        and by.get("event") in (None, run.event)
        and by.get("head_sha") in (None, run.sha)
        and by.get("status", run.status) in (run.status, run.conclusion)
        and run.created_at >= since
    ]
    return call.page(found, payloads.run, "workflow_runs")


@route("GET", "~/actions/runs/{n}")
def _run(call: Call, id: str) -> Json:
    return payloads.run(call.run(id))


@route("GET", "~/actions/runs/{n}/jobs")
def _jobs(call: Call, id: str) -> Reply:
    run = call.run(id)
    jobs = run.jobs if call.filters("filter").get("filter") == "all" else run.latest
    return call.page(jobs, lambda job: payloads.job(job) | {"run_id": run.run_id, "run_attempt": job.attempt}, "jobs")


@route("POST", "~/actions/runs/{n}/rerun-failed-jobs")
def _rerun(call: Call, id: str) -> Json:
    call.viewer.need("write", call.repo)
    call.viewer.need_permission("actions")
    checks.rerun(call.run(id))
    return {}


@route("POST", "~/actions/runs/{n}/rerun")
def _rerun_whole(call: Call, id: str) -> Json:
    call.viewer.need("write", call.repo)
    call.viewer.need_permission("actions")
    checks.rerun(call.run(id), whole=True)
    return {}


@route("POST", "~/actions/jobs/{n}/rerun")
def _rerun_job(call: Call, id: str) -> Json:
    call.viewer.need("write", call.repo)
    call.viewer.need_permission("actions")
    job = call.hub.find(Job, id)
    checks.rerun(job.suite, job)
    return {}


@route("POST", "~/actions/runs/{n}/cancel")
def _cancel(call: Call, id: str) -> Reply:
    call.viewer.need("write", call.repo)
    call.viewer.need_permission("actions")
    checks.cancel(call.run(id))
    return json_reply({}, 202)


@route("GET", "~/actions/workflows/([^/]+)")
def _workflow(call: Call, file: str) -> Json:
    call.viewer.need("read", call.repo)
    path = f".github/workflows/{file}"
    _found(call.repo.objects.find(f"{call.repo.tip(call.repo.default_branch)}:{path}"))
    return {"path": path, "state": "disabled_manually" if path in call.repo.disabled_workflows else "active"}


@route("GET", "~/actions/jobs/{n}/logs")
def _log(call: Call, id: str) -> Reply:
    call.viewer.need("read", call.repo)
    call.viewer.need_permission("actions")
    job = call.hub.find(Job, id)
    if not job.suite.workflow or not job.conclusion:
        raise Refusal(404, "Not Found")
    if job.log is None:
        raise Refusal(410, "Gone")
    return Reply(302, headers={"Location": f"{call.hub.logs_url}/_logs/{job.id}"})
