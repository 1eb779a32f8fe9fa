"""Reads what a range of history landed. Git gives the commits, and GitHub a hundred pull requests to a request."""

import re

from mergebot.core import message
from mergebot.core.stack import Commit
from mergebot.errors import MergebotError
from mergebot.flows.context import Reader
from mergebot.flows.release import notes_format
from mergebot.flows.release.notes_format import Notes, NotesEntry
from mergebot.git import history, ledger
from mergebot.github import activity, releases


def parse_range(text: str) -> tuple[str, str]:
    """An empty TO stands for the default branch."""
    match = re.fullmatch(r"(\S+?)\.\.\.?(\S*)", text.strip())
    if not match:
        raise MergebotError(f"{text!r} is no range. Write FROM..TO, as in v1.2.0..main.")
    return match[1], match[2]


def read(ctx: Reader, start: str, end: str) -> Notes:
    if ctx.settings_error:
        raise ctx.settings_error
    first, last = releases.commits(ctx.api, [start, end or ctx.overview.tip])
    ctx.clone.fetch([first, last], trunk=ctx.overview.tip)
    if first != last and history.contains(ctx.clone, first, last):
        raise MergebotError(f"{start} comes after {end or ctx.overview.default_branch}. Put the older one first.")
    commits = history.log(ctx.clone, "--topo-order", last, f"^{first}")[::-1]
    ctx.recognise(commit.message for commit in commits)
    reverts = ledger.Reverts(commits)
    inside = {commit.sha[:7] for commit in commits}
    landed: list[Commit] = []
    undoing: list[Commit] = []
    for commit in commits:
        targets = message.reverted_commits(commit.message)
        if not reverts.of(commit) and not (targets and all(sha[:7] in inside for sha in targets)):
            (undoing if targets else landed).append(commit)
    named = {commit.sha: notes_format.pulls_of(commit.message, ctx.repo) for commit in [*landed, *undoing]}
    numbers = sorted({number for each in named.values() for number in each})
    briefs = {each.number: each for each in activity.briefs(ctx.api, numbers)}
    # The commits inside a pull request that was merged with a merge commit are no changes of their own.
    on_trunk = set(history.first_parents(ctx.clone, last, len(commits)))

    def entries(commit: Commit) -> list[NotesEntry]:
        pulls = [briefs[number] for number in named[commit.sha] if number in briefs]
        if pulls or commit.sha not in on_trunk:
            return [
                NotesEntry(each.title, each.author, each.url, commit.sha, each.number, each.labels) for each in pulls
            ]
        return [
            NotesEntry(
                commit.message.partition("\n")[0], commit.author.name, ctx.repo.commit_url(commit.sha), commit.sha
            )
        ]

    once = {entry.number or entry.commit: entry for commit in landed for entry in entries(commit)}
    undone = [entry for commit in undoing for entry in entries(commit)]
    shown = [entry for entry in undone if not any(map(ctx.settings.release_notes.is_exempt, entry.labels))]
    return notes_format.group(once.values(), shown, ctx.settings.release_notes)
