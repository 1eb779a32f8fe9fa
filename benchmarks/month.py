"""Counts the runs of the Action in one month of a mid-size repository, and what they cost on a private one.

    python benchmarks/month.py ../mergebot-0.2.0

Each event goes through the triggers and the `if:` of a checkout's workflow templates. The month has 300 pull requests,
from branches of the repository. Each is pushed three times and lands, and a quarter of the pushes are replaced before
their CI ends. Every commit gets four workflows and one outside status. A run is taken to last under a minute, and none
to be displaced while pending, which would be free.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from mergebot.core import workflows
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.core.runs import DEFAULT_WORKFLOW
from mergebot.sandbox.hub import Event
from mergebot.sandbox.relay import relayed
from mergebot.setup import starts

HERE = Path(__file__).resolve().parent.parent
PULLS, WORKFLOWS = 300, 4
PUSHES = 3 * PULLS
REPLACED = PUSHES // 4
DOLLARS_A_MINUTE = 0.006  # GitHub's Linux runner with 2 cores
REPOSITORY = {"id": 1}
PERSON, BOT = {"login": "alice", "type": "User"}, {"login": "mergebot[bot]", "type": "Bot"}
RECORD = 'Merged.\n<!-- mergebot {"v":1,"kind":"landed"} -->'


@dataclass(frozen=True)
class Kind:
    title: str
    count: int
    event: Event


def event(name: str, action: str | None, sender: dict[str, str] = PERSON, **payload: object) -> Event:
    return Event(name, {"action": action, "sender": sender, "repository": REPOSITORY, **payload})


def comment(action: str, body: str, by: dict[str, str] = PERSON) -> Event:
    return event("issue_comment", action, by, comment={"body": body, "user": by})


def ci_end(cause: str, branch: str, newest_head: str | None) -> Event:
    pulls = [{"head": {"sha": newest_head}}] if newest_head else []
    run = {"event": cause, "head_sha": "a", "head_branch": branch, "head_repository": REPOSITORY}
    return event("workflow_run", "completed", workflow={"name": "CI"}, workflow_run=run | {"pull_requests": pulls})


def on_pull(name: str, action: str, by: dict[str, str] = PERSON, **payload: object) -> Event:
    pull = {"number": 1, "state": "open", "head": {"sha": "a", "ref": "fix", "repo": REPOSITORY}}
    return event(name, action, by, pull_request=pull, **payload)


def issue(action: str, label: str) -> Event:
    return event("issues", action, label={"name": label}, issue={"labels": [{"name": label}]})


MONTH = [
    Kind("CI ends on a pull request", (PUSHES - REPLACED) * WORKFLOWS, ci_end("pull_request", "fix", "a")),
    Kind("CI ends on a replaced head", REPLACED * WORKFLOWS, ci_end("pull_request", "fix", "b")),
    Kind("CI ends on trunk", PULLS * WORKFLOWS, ci_end("push", "main", None)),
    Kind("An outside status ends", PUSHES + PULLS, event("status", None, state="success")),
    Kind("An outside status is pending", PUSHES + PULLS, event("status", None, state="pending")),
    Kind("The bot pushes to trunk", PULLS, event("push", None, BOT, ref="refs/heads/main")),
    Kind("The hourly sweep", 730, event("schedule", None)),
    Kind("A command", 420, comment("created", "@mergebot merge")),
    Kind("A command is edited", 10, comment("edited", "@mergebot cancel")),
    Kind("Another comment", 1500, comment("created", "Thanks, @bob")),
    Kind("The bot comments", 3 * PULLS, comment("created", RECORD, BOT)),
    Kind("The bot edits a status comment", PUSHES * WORKFLOWS, comment("edited", RECORD, BOT)),
    Kind(
        "An approval or a request for changes",
        360,
        on_pull("pull_request_review", "submitted", review={"state": "approved"}),
    ),
    Kind(
        "A review that only comments", 600, on_pull("pull_request_review", "submitted", review={"state": "commented"})
    ),
    Kind("A person labels a pull request", PULLS, on_pull("pull_request", "labeled")),
    Kind("The bot labels a pull request", 3 * PULLS, on_pull("pull_request", "labeled", BOT)),
    Kind("An ordinary issue changes", 300, issue("closed", "bug")),
    Kind("A test is disabled", 10, issue("labeled", "skipped")),
]


def runs(checkout: Path) -> list[int]:
    """For each kind of event, the jobs that take a runner. The relay's never does."""
    templates = checkout / "mergebot/setup"
    own = workflows.parse(DEFAULT_WORKFLOW, (templates / "mergebot.yml").read_text())
    file = templates / "mergebot-relay.yml"
    relay = workflows.parse(RELAY_WORKFLOW, file.read_text()) if file.exists() else None
    assert own
    heard = [relayed(relay, kind.event) if relay else kind.event for kind in MONTH]
    return [
        kind.count * starts.takes_a_runner(own, each.name, each.payload)
        for kind, each in zip(MONTH, heard, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, nargs="?", metavar="CHECKOUT", help="another checkout, to compare with")
    other = parser.parse_args().other
    if other and not (other / "mergebot/setup/mergebot.yml").is_file():
        parser.error(f"{other} is no checkout of mergebot")
    columns = {"events": [kind.count for kind in MONTH], "runs": runs(HERE)} | ({"other": runs(other)} if other else {})

    print(f"{'':<40}" + "".join(f"{title:>8}" for title in columns))
    for kind, *counts in zip(MONTH, *columns.values(), strict=True):
        print(f"{kind.title:<40}" + "".join(f"{count:>8}" for count in counts))
    totals = [sum(counts) for counts in columns.values()]
    print(f"{'In all; each run is billed a minute':<40}" + "".join(f"{total:>8}" for total in totals))
    print(f"{'Dollars':<48}" + "".join(f"{total * DOLLARS_A_MINUTE:>8.2f}" for total in totals[1:]))


if __name__ == "__main__":
    main()
