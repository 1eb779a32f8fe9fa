"""What the bot says once a change has landed, or turns out to need no landing."""

from collections.abc import Iterable, Sequence

from mergebot.core.commands.parser import quote
from mergebot.core.config.settings import Settings
from mergebot.core.decision import Decision, Verdict
from mergebot.core.model import Pull, Repo
from mergebot.core.stack import Commit
from mergebot.core.text import code, codes, count, pulls
from mergebot.flows.merge.last_instant import LateChanges
from mergebot.replies.common import already_landed, commit_link, mention

MAX_COMMITS = 20  # that a reply names


def _had_already(numbers: Iterable[int]) -> str:
    return f"Trunk already has the change of {pulls(numbers)}, so I made no commit for it. You can close it."


def nothing_to_land(decision: Decision) -> str:
    return _had_already(each.pull for each in decision.built)


def landed_before(sha: str, repo: Repo, unlanded: Sequence[Commit]) -> str:
    return f"{already_landed(sha, repo)}\n\n{left_over(unlanded, repo)}".strip()


def left_over(unlanded: Sequence[Commit], repo: Repo) -> str:
    """Gives nothing if there are none."""
    if not unlanded:
        return ""
    lines = []
    for commit in unlanded[:MAX_COMMITS]:
        title = commit.message.partition("\n")[0]
        lines.append(f"- {commit_link(commit.sha, repo)} {code(title, 100)}")
    if len(unlanded) > MAX_COMMITS:
        lines.append(f"- and {count(len(unlanded) - MAX_COMMITS, 'later commit')}")
    return "\n\n".join(
        [
            "**Its head holds more than what landed**, so it stays open. Trunk lacks the work of:",
            "\n".join(lines),
            "Move that work to a new pull request, then close this one.",
        ]
    )


def changed_late(late: LateChanges, handle: str) -> str:
    """Gives nothing if nothing changed."""
    if not late:
        return ""
    changes = []
    if late.new_base:
        changes.append(f"its base became {code(late.new_base)}")
    if late.objectors:
        changes.append(f"{codes(late.objectors)} requested changes")
    if late.withdrawn:
        changes.append(f"the approval by {codes(late.withdrawn)} was dismissed")
    return f"**It changed too late to stop the landing:** {'; '.join(changes)}. {_way_back(handle)}"


def merged_elsewhere(pull: Pull, sha: str, is_trunk: bool, repo: Repo, handle: str) -> str:
    base = code(pull.base_branch)
    way_back = _way_back(handle) if is_trunk else f"To undo that, run {code(f'git revert {sha}')} on {base}."
    return (
        f"## Merged into another branch\n\nIts base became {base} after the command, and GitHub merged it there as "
        f"{commit_link(sha, repo)}. The branch that it was meant for does not have it, and needs a new pull request. "
        f"{way_back}"
    )


def _way_back(handle: str) -> str:
    line = f'@{handle} revert -m "it changed as it was landing" -c landrace'
    return f"To undo the merge, comment {code(line)}."


def landed(
    pull: Pull,
    sha: str | None,
    below: Sequence[tuple[int, str | None]],
    decision: Decision | None,
    settings: Settings,
    repo: Repo,
    handle: str,
) -> str:
    parts = [f"Landed as {commit_link(sha, repo)}."] if sha else []
    if made := [f"#{number} as {commit_link(commit, repo)}" for number, commit in below if commit]:
        parts.append(f"Below it: {', '.join(made)}.")
    if empty := [number for number, commit in [*below, (pull.number, sha)] if commit is None]:
        parts.append(_had_already(empty))
    jobs = [each for each in decision.jobs if each.pull == pull.number] if decision else []
    for verdict, title in (
        (Verdict.BROKEN_TRUNK, "Excused, as trunk fails in the same way"),
        (Verdict.FLAKY, "Excused as flaky"),
        (Verdict.WAIVED, "Waived"),
    ):
        if names := [each.job.name for each in jobs if each.verdict is verdict]:
            parts.append(f"{title}: {codes(names)}.")
    notes = settings.release_notes
    if sha and notes.required and not settings.landing.lists(pull.author) and not any(map(notes.accepts, pull.labels)):
        way_out = (
            f", or comment {code(f'@{handle} label {quote(notes.exempt[0], always=True)}')}" if notes.exempt else ""
        )
        parts.append(
            f"{mention(pull.author)}, it still needs a label that starts with {code(notes.prefix)}. Add one{way_out}."
        )
    return "\n\n".join(parts)
