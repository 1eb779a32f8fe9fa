"""What the bot says once a change has landed, or turns out to need no landing."""

from collections.abc import Iterable, Sequence

from mergebot.core.commands import quote
from mergebot.core.decision import Decision, Verdict
from mergebot.core.model import Pull, Repo
from mergebot.core.settings import Settings
from mergebot.core.text import code, codes, pulls
from mergebot.replies.merge import commit_link, mention


def _had_already(numbers: Iterable[int]) -> str:
    return f"Trunk already has the change of {pulls(numbers)}, so I made no commit for it. You can close it."


def nothing_to_land(decision: Decision) -> str:
    return _had_already(each.pull for each in decision.built)


def already_landed(sha: str, repo: Repo) -> str:
    return f"This has already landed, as {commit_link(sha, repo)}."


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
    if sha and notes.required and not any(map(notes.accepts, pull.labels)):
        way_out = (
            f", or comment {code(f'@{handle} label {quote(notes.exempt[0], always=True)}')}" if notes.exempt else ""
        )
        parts.append(
            f"{mention(pull.author)}, it still needs a label that starts with {code(notes.prefix)}. Add one{way_out}."
        )
    return "\n\n".join(parts)
