"""How a repository and its App are set up. Most of it needs special rights, so None means: not shown to this token."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

from mergebot.core.model import Repo
from mergebot.core.workflows import FOLDER
from mergebot.errors import ApiRefused
from mergebot.github.api import Api
from mergebot.github.client import Client, Json

T = TypeVar("T")


@dataclass(frozen=True)
class Installation:
    id: int
    slug: str
    url: str
    permissions: Mapping[str, str]
    events: frozenset[str]
    in_organisation: bool
    is_suspended: bool


@dataclass(frozen=True)
class Ruleset:
    name: str
    url: str
    bypassing_apps: Mapping[int, str] | None  # App id: mode. Shown only to those who may edit the ruleset.
    my_bypass: str | None


@dataclass(frozen=True)
class Classic:
    """Classic protection, as it bears on an App's push. Each set holds the ids of the Apps that are let through."""

    past_pull_requests: frozenset[int] | None  # None if no pull request is required
    may_push: frozenset[int] | None  # None if pushes are not restricted
    has_checks: bool


@dataclass(frozen=True)
class Summary:
    is_archived: bool
    in_organisation: bool
    has_issues: bool


def _if_shown(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ApiRefused as error:
        if error.status not in (403, 404):
            raise
        return None


def _or_absent(client: Client, path: str) -> Json:
    """None for a thing that does not exist."""
    try:
        return client.rest("GET", path)
    except ApiRefused as error:
        if error.status != 404:
            raise
        return None


def summary(api: Api) -> Summary:
    found = api.client.rest("GET", api.path)
    return Summary(found["archived"], found["owner"]["type"] == "Organization", found.get("has_issues", True))


def installation(app: Client, repo: Repo) -> Installation | None:
    found = _or_absent(app, f"/repos/{repo}/installation")
    return found and Installation(
        id=found["id"],
        slug=found["app_slug"],
        url=found["html_url"],
        permissions=found["permissions"],
        events=frozenset(found["events"]),
        in_organisation=found["target_type"] == "Organization",
        is_suspended=bool(found["suspended_at"]),
    )


def app_slug(app: Client) -> str:
    return str(app.rest("GET", "/app")["slug"])


def webhook_url(app: Client) -> str:
    """Empty if the App has no webhook."""
    return str((_or_absent(app, "/app/hook/config") or {}).get("url") or "")


def last_delivery(app: Client) -> tuple[int, str] | None:
    """The status code that the newest webhook got, 0 if no answer came, and GitHub's words for it."""
    found = _if_shown(lambda: app.rest("GET", "/app/hook/deliveries", per_page=1))
    return (found[0]["status_code"], found[0]["status"]) if found else None


def rules(api: Api, branch: str) -> dict[int, set[str]]:
    """The active rules' types, by ruleset. The branch need not exist."""
    found: dict[int, set[str]] = {}
    # A private repository on a plan without rulesets answers 403.
    for rule in _if_shown(lambda: list(api.client.pages(f"{api.path}/rules/branches/{quote(branch)}"))) or ():
        found.setdefault(rule["ruleset_id"], set()).add(rule["type"])
    return found


def ruleset(api: Api, id_: int) -> Ruleset | None:
    found = _if_shown(lambda: api.client.rest("GET", f"{api.path}/rulesets/{id_}"))
    if not found:
        return None
    actors = found.get("bypass_actors")
    apps = {e["actor_id"]: e.get("bypass_mode", "always") for e in actors or () if e["actor_type"] == "Integration"}
    url = (found.get("_links", {}).get("html") or {}).get("href") or f"{api.repo.url}/rules/{id_}"
    return Ruleset(found["name"], url, None if actors is None else apps, found.get("current_user_can_bypass"))


def classic(api: Api, branch: str) -> Classic | None:
    found = _if_shown(lambda: api.client.rest("GET", f"{api.path}/branches/{quote(branch)}/protection"))
    if not found:
        return None

    def apps(holder: Json) -> frozenset[int]:
        return frozenset(app["id"] for app in (holder or {}).get("apps") or ())

    reviews, restrictions = found.get("required_pull_request_reviews"), found.get("restrictions")
    return Classic(
        past_pull_requests=None if reviews is None else apps(reviews.get("bypass_pull_request_allowances")),
        may_push=None if restrictions is None else apps(restrictions),
        has_checks=bool((found.get("required_status_checks") or {}).get("contexts")),
    )


@dataclass(frozen=True)
class Deployments:
    """An environment's protection."""

    branches: tuple[str, ...] | None  # the patterns that may use it; None if any branch may
    protected_only: bool
    holds_runs: bool  # for a reviewer or a timer


def environment(api: Api, name: str) -> Deployments | None:
    """None if there is none. Raises ApiRefused if the token may not ask."""
    path = f"{api.path}/environments/{quote(name, safe='')}"
    if not (found := _or_absent(api.client, path)):
        return None
    policy, patterns = found.get("deployment_branch_policy") or {}, None
    if policy.get("custom_branch_policies"):
        every = api.client.pages(f"{path}/deployment-branch-policies", "branch_policies")
        patterns = tuple(("tag " if each.get("type") == "tag" else "") + each["name"] for each in every)
    holds = any(rule["type"] in ("required_reviewers", "wait_timer") for rule in found.get("protection_rules", ()))
    return Deployments(patterns, bool(policy.get("protected_branches")), holds)


def stored(api: Api, kind: str, environment: str | None, in_organisation: bool = False) -> dict[str, str] | None:
    """The `secrets` or `variables` of an environment, or else those that every workflow has. A secret has no value."""
    shared = [*[f"actions/organization-{kind}"] * in_organisation, f"actions/{kind}"]
    places = [f"environments/{quote(environment, safe='')}/{kind}"] if environment else shared
    found = _if_shown(lambda: [each for place in places for each in api.client.pages(f"{api.path}/{place}", kind)])
    return None if found is None else {each["name"].upper(): each.get("value", "") for each in found}


def workflow_state(api: Api, path: str) -> str | None:
    found = _if_shown(lambda: api.client.rest("GET", _workflow(api, path)))
    return found["state"] if found else None


def last_runs(api: Api, path: str) -> list[tuple[str, str]]:
    """The conclusion and address of recent runs that neither were skipped nor gave way to another, newest first."""
    found = _if_shown(lambda: api.client.rest("GET", f"{_workflow(api, path)}/runs", status="completed", per_page=50))
    runs = [run for run in found["workflow_runs"] if run["conclusion"] not in ("skipped", "cancelled")] if found else []
    return [(run["conclusion"], run["html_url"]) for run in runs]


def _workflow(api: Api, path: str) -> str:
    return f"{api.path}/actions/workflows/{quote(path.rpartition('/')[2])}"


def workflow_files(api: Api) -> dict[str, str]:
    """The text of each, by path, on the default branch. This spares a clone."""
    field = "object(expression: $it) { ... on Tree { entries { name object { ... on Blob { text } } } } }"
    [tree] = api.each(field, "String!", [f"HEAD:{FOLDER}"])
    files = [each for each in (tree or {}).get("entries") or () if each["name"].endswith((".yml", ".yaml"))]
    return {f"{FOLDER}/{file['name']}": (file["object"] or {}).get("text") or "" for file in files}


def first_text(api: Api, paths: Sequence[str]) -> str:
    """Of the first of these files that the default branch has. GitHub cuts a long one short."""
    blobs = api.each("object(expression: $it) { ... on Blob { text } }", "String!", [f"HEAD:{path}" for path in paths])
    return next((blob.get("text") or "" for blob in blobs if blob), "")


def recent_commits(api: Api, most: int) -> tuple[dict[int, str], list[str]]:
    """The heads of the newest pull requests by number, and the default branch's newest commits."""
    data = api.query(
        """pullRequests(first: $most, orderBy: {field: CREATED_AT, direction: DESC}) { nodes { number headRefOid } }
        defaultBranchRef { target { ... on Commit { history(first: $most) { nodes { oid } } } } }""",
        {"most": ("Int!", most)},
    )
    heads = {each["number"]: each["headRefOid"] for each in data["pullRequests"]["nodes"]}
    return heads, [each["oid"] for each in data["defaultBranchRef"]["target"]["history"]["nodes"]]


def has_branches_under(api: Api, prefix: str) -> bool:
    field = "refs(refPrefix: $it, first: 1) { totalCount }"
    return bool(api.each(field, "String!", [f"refs/heads/{prefix}"])[0]["totalCount"])


def create_label(api: Api, name: str, colour: str, description: str) -> None:
    api.client.rest("POST", f"{api.path}/labels", {"name": name, "color": colour, "description": description})
