"""Views of the root, accounts, repositories, branches and their protection."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from mergebot.sandbox.graph.views import connection, identity, ordered, view
from mergebot.sandbox.model import (
    Account,
    App,
    GitObject,
    Issue,
    Json,
    Label,
    Protection,
    Pull,
    Ref,
    Refusal,
    Repo,
    Unsupported,
    Viewer,
    iso,
    seconds,
)


def find_node(viewer: Viewer, id: str) -> object:
    kind, _, rest = id.partition("_")
    if kind == "Object":
        repo_id, sha = rest.split("_")
        return GitObject(viewer.hub.find(Repo, repo_id), sha)
    return viewer.hub.nodes.get(id) or Refusal(404, f"Could not resolve to a node with the global id of '{id}'.")


def query_root(viewer: Viewer) -> Json:
    hub = viewer.hub

    def account(login: str, kind: str) -> object:
        found = hub.accounts.get(login.lower())
        missing = Refusal(404, f"Could not resolve to a {kind} with the login of '{login}'.")
        return found if found and found.kind == kind else missing

    def nodes(ids: list[str]) -> list[object]:
        if len(ids) > 100:
            raise Unsupported(f"You may not provide more than 100 node ids; you provided {len(ids)}.")
        return [find_node(viewer, id) for id in ids]

    return {
        "__typename": "Query",
        "viewer": view(viewer.account, viewer) | {"__typename": "User", "login": viewer.account.login},
        "repository": lambda owner, name: hub.repo(f"{owner}/{name}", viewer),
        "organization": lambda login: account(login, "Organization"),
        "user": lambda login: account(login, "User"),
        "node": lambda id: find_node(viewer, id),
        "nodes": nodes,
        "rateLimit": {
            "__typename": "RateLimit",
            "limit": 5000,
            "remaining": hub.quota,
            "resetAt": iso(hub.clock.now() + 3600),
        },
    }


@view.register
def _account(it: Account, viewer: Viewer) -> Json:
    def team(slug: str) -> Json | None:
        viewer.need_permission("members")
        members = it.teams.get(slug.lower())
        if members is None:
            return None
        found = connection(lambda membership="ALL", query="": [it for it in members if query in it.login.lower()])
        return {"__typename": "Team", "slug": slug.lower(), "members": found}

    fields = identity(it.kind, it) | {"login": it.login.removesuffix("[bot]"), "url": f"{viewer.hub.url}/{it.login}"}
    return fields | {"name": it.name, "email": it.email or "", "team": team}


@view.register
def _app(it: App, viewer: Viewer) -> Json:
    return identity("App", it) | {"slug": it.slug, "name": "GitHub Actions" if it.slug == "github-actions" else it.slug}


@view.register
def _label(it: Label, viewer: Viewer) -> Json:
    return identity("Label", it) | {"name": it.name, "color": it.color, "description": it.description}


def _listed(value: Sequence[str] | str) -> Sequence[str]:
    return [value] if isinstance(value, str) else value


def select(
    among: Iterable[Issue],
    states: Sequence[str] = (),
    labels: Sequence[str] | None = None,
    orderBy: Json | None = None,
    headRefName: str | None = None,
    baseRefName: str | None = None,
    since: str | None = None,
    createdBy: str | None = None,
) -> list[Issue]:
    """GitHub's filters on lists of issues and pull requests. Any one of `labels` is enough."""
    wanted, after = {name.lower() for name in _listed(labels or ())}, seconds(since)
    found = (
        it
        for it in among
        if (not states or it.state in _listed(states))
        and (labels is None or any(label.name.lower() in wanted for label in it.labels))
        and headRefName in (None, getattr(it, "head_ref", None))
        and baseRefName in (None, getattr(it, "base_ref", None))
        and createdBy in (None, it.author.login)
        and it.updated_at >= after
    )
    return ordered(found, orderBy)


@view.register
def _repository(it: Repo, viewer: Viewer) -> Json:
    def numbered(number: int, kind: type[Issue] | None, name: str) -> object:
        found = it.issues.get(number)
        missing = Refusal(404, f"Could not resolve to {name} with the number of {number}.")
        return found if found and kind in (None, type(found)) else missing

    def ref(qualifiedName: str) -> Ref | None:
        names = (prefix + qualifiedName for prefix in ("", "refs/heads/", "refs/tags/"))
        return next((Ref(it, name) for name in names if name in it.refs), None)

    def refs(refPrefix: str, query: str = "") -> list[Ref]:
        return [Ref(it, name, refPrefix) for name in sorted(it.refs) if name.startswith(refPrefix) and query in name]

    def git_object(expression: str = "", oid: str = "") -> GitObject | None:
        if not expression and not re.fullmatch("[0-9a-f]{40}", oid):
            raise Unsupported(f"Expected type 'GitObjectID', found {oid!r}")
        sha = it.resolve(expression or oid)
        return GitObject(it, sha) if sha else None

    def issues(filterBy: Json | None = None, **filters: Any) -> list[Issue]:
        more = {name: value for name, value in (filterBy or {}).items() if value is not None}
        return select((each for each in it.issues.values() if not isinstance(each, Pull)), **filters | more)

    def collaborators(login: str | None = None, query: str = "", affiliation: str = "ALL") -> list[Account]:
        if not viewer.has("write", it):
            raise Refusal(403, "You do not have permission to view repository collaborators.")
        people = (each for each in it.roles if each.kind == "User" and query.lower() in each.login.lower())
        return [each for each in people if login is None or each.login.lower() == login.lower()]

    def labels(query: str = "", orderBy: Json | None = None) -> list[Label]:
        return ordered((label for name, label in it.labels.items() if query.lower() in name), orderBy)

    return identity("Repository", it) | {
        "name": it.name,
        "nameWithOwner": it.full_name,
        "owner": it.owner,
        "url": it.url,
        "isFork": it.parent is not None,
        "isPrivate": it.private,
        "isArchived": False,
        "visibility": "PRIVATE" if it.private else "PUBLIC",
        "parent": it.parent,
        "squashMergeAllowed": it.allow_squash,
        "viewerPermission": None if viewer.installation else it.role(viewer.account).upper(),
        "defaultBranchRef": lambda: ref(f"refs/heads/{it.default_branch}"),
        "ref": ref,
        "refs": connection(refs),
        "object": git_object,
        "pullRequest": lambda number: numbered(number, Pull, "a PullRequest"),
        "issue": lambda number: numbered(number, Issue, "an Issue"),
        "issueOrPullRequest": lambda number: numbered(number, None, "an issue or pull request"),
        "pullRequests": connection(lambda **filters: select(it.pulls, **filters)),
        "issues": connection(issues),
        "label": lambda name: it.labels.get(name.lower()),
        "labels": connection(labels),
        "collaborators": connection(collaborators, edge=lambda person: {"permission": it.role(person).upper()}),
    }


def _rules(it: Protection) -> list[Json]:
    rules: dict[str, Json | None] = dict.fromkeys(it.other_rules)
    for kind, given in it.patterns.items():
        rules[kind] = {"__typename": f"{kind.title().replace('_', '')}Parameters", "negate": False, **given}
    if it.checks:
        rules["REQUIRED_STATUS_CHECKS"] = {
            "__typename": "RequiredStatusChecksParameters",
            "strictRequiredStatusChecksPolicy": it.strict,
            "requiredStatusChecks": [
                {"__typename": "StatusCheckConfiguration", "context": name, "integrationId": it.checks_app}
                for name in it.checks
            ],
        }
    if _needs_pull_request(it):
        rules["PULL_REQUEST"] = {
            "__typename": "PullRequestParameters",
            "allowedMergeMethods": ["MERGE", "SQUASH", "REBASE"],
            "requiredApprovingReviewCount": it.approvals or 0,
            "dismissStaleReviewsOnPush": it.dismiss_stale,
            "requireCodeOwnerReview": it.code_owners,
            "requireLastPushApproval": it.last_push_approval,
            "requiredReviewThreadResolution": it.resolved_threads,
            "requiredReviewers": [],
        }
    ruleset = identity("RepositoryRuleset", it) | {"name": it.name, "enforcement": it.enforcement}
    return [
        {"__typename": "RepositoryRule", "type": kind, "parameters": parameters, "repositoryRuleset": ruleset}
        for kind, parameters in [*rules.items(), *[("UNKNOWN", None)] * len(it.unnamed_rules)]
    ]


def _needs_pull_request(it: Protection) -> bool:
    return (
        it.approvals is not None or it.dismiss_stale or it.code_owners or it.last_push_approval or it.resolved_threads
    )


def _update_rule(it: Protection) -> Json:
    """The part of classic protection that needs no Administration permission."""
    return {
        "__typename": "RefUpdateRule",
        "pattern": it.pattern,
        "requiredApprovingReviewCount": it.approvals,
        "requiredStatusCheckContexts": it.checks,
        "requiresCodeOwnerReviews": it.code_owners,
        "requiresConversationResolution": it.resolved_threads,
        "requiresLinearHistory": "REQUIRED_LINEAR_HISTORY" in it.other_rules,
        "requiresSignatures": "REQUIRED_SIGNATURES" in it.other_rules,
    }


@view.register
def _classic_protection(it: Protection, viewer: Viewer) -> Json:
    app = viewer.hub.find(App, it.checks_app) if it.checks_app else None
    return _update_rule(it) | {
        **identity("BranchProtectionRule", it),
        "requiresApprovingReviews": it.approvals is not None,
        "requiresStatusChecks": bool(it.checks),
        "requiresStrictStatusChecks": it.strict,
        "requiredStatusChecks": [
            {"__typename": "RequiredStatusCheckDescription", "context": name, "app": app} for name in it.checks
        ],
        "dismissesStaleReviews": it.dismiss_stale,
        "requireLastPushApproval": it.last_push_approval,
        "requiresCommitSignatures": "REQUIRED_SIGNATURES" in it.other_rules,
        "requiresDeployments": "REQUIRED_DEPLOYMENTS" in it.other_rules,
        "lockBranch": "LOCK_BRANCH" in it.other_rules,
        "restrictsPushes": "UPDATE" in it.other_rules,
    }


@view.register
def _ref(it: Ref, viewer: Viewer) -> Json:
    repo, branch = it.repo, it.name.removeprefix("refs/heads/")
    prefix = it.prefix or "/".join(it.name.split("/")[:2]) + "/"
    classic = next(iter(repo.protecting(branch, classic=True)), None)

    def protection() -> Protection | None:
        viewer.need_permission("administration")
        return classic

    def pulls(**filters: Any) -> list[Issue]:
        everywhere = [*repo.pulls, *(repo.parent.pulls if repo.parent else [])]
        return select((each for each in everywhere if (each.head_repo, each.head_ref) == (repo, branch)), **filters)

    return {
        "__typename": "Ref",
        "name": it.name.removeprefix(prefix),
        "prefix": prefix,
        "repository": repo,
        "target": GitObject(repo, repo.refs[it.name]),
        "rules": connection(lambda: [rule for each in repo.protecting(branch, classic=False) for rule in _rules(each)]),
        "branchProtectionRule": protection,
        "refUpdateRule": classic and _update_rule(classic),
        "associatedPullRequests": connection(pulls),
    }
