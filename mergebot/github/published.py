"""Reads and writes the check that the bot publishes."""

from collections.abc import Sequence

from mergebot.core.model import State
from mergebot.core.published import ID_PREFIX, NAME, Check, Posted, is_published
from mergebot.github.api import Api
from mergebot.github.client import Json
from mergebot.github.suites import state_of

_MOST_BYTES = 65535  # of a summary
_CHECKS = f"""object(oid: $it) {{ ... on Commit {{
    checkSuites(last: 20, filterBy: {{checkName: "{NAME}"}}) {{ nodes {{ app {{ slug }}
        checkRuns(last: 5, filterBy: {{checkName: "{NAME}", checkType: LATEST}}) {{
            nodes {{ databaseId name externalId status conclusion }} }} }} }} }} }}"""


def read(api: Api, shas: Sequence[str], login: str) -> dict[str, Posted | None]:
    """Gives the newest check of that name from the bot's App, in whichever suite GitHub has filed it."""
    commits = api.each(_CHECKS, "GitObjectID!", shas)
    return {sha: _newest(commit, login) if commit else None for sha, commit in zip(shas, commits, strict=True)}


def _newest(commit: Json, login: str) -> Posted | None:
    suites = [suite for suite in commit["checkSuites"]["nodes"] if f"{(suite['app'] or {}).get('slug')}[bot]" == login]
    named = [node for suite in suites for node in suite["checkRuns"]["nodes"] if node["name"] == NAME]
    if not named:
        return None
    node = max(named, key=lambda node: node["databaseId"])
    if not is_published(node["name"], node["externalId"]):  # a workflow's job, which the bot's check must supersede
        return Posted(0, state_of(node), "", "")
    text, _, ci = node["externalId"].removeprefix(ID_PREFIX).partition(":")
    return Posted(node["databaseId"], state_of(node), text, ci)


def write(api: Api, sha: str, check: Check, text: str, ci: str, old: Posted | None) -> int:
    """Gives the check's id. One that has ended cannot be put back in progress, so a new one takes its place."""
    summary = check.summary.encode()[:_MOST_BYTES].decode(errors="ignore")
    body: Json = {"external_id": f"{ID_PREFIX}{text}:{ci}", "output": {"title": check.title, "summary": summary}}
    if check.state is State.PENDING:
        body["status"] = "in_progress"
    else:
        body |= {"status": "completed", "conclusion": "success" if check.state is State.PASSED else "failure"}
    if old and old.id and old.state in (State.PENDING, check.state):
        return int(api.client.once("PATCH", f"{api.path}/check-runs/{old.id}", body)["id"])
    return int(api.client.once("POST", f"{api.path}/check-runs", {"name": NAME, "head_sha": sha, **body})["id"])


def latest_heads(api: Api, most: int) -> dict[int, str]:
    """Gives the heads of the open pull requests that were updated last."""
    order = "orderBy: {field: UPDATED_AT, direction: DESC}"
    data = api.query(f"latest: pullRequests(states: OPEN, first: {most}, {order}) {{ nodes {{ number headRefOid }} }}")
    return {node["number"]: node["headRefOid"] for node in data["latest"]["nodes"]}
