"""Shared by the tests of the history commands.

With HISTORY_DEPTH=2, each command starts from an empty cache, and fetches history two commits at a time.
"""

import os
import shutil

import pytest

from mergebot.git import fetcher
from mergebot.sandbox import pulls
from mergebot.sandbox.objects import Conflict, run_git


@pytest.fixture(autouse=True)
def one_run_per_command(world, monkeypatch):
    """`say` leaves the events that the bot's own pushes cause for `settle`, which halves the time of a scenario."""
    if depth := int(os.environ.get("HISTORY_DEPTH", "0")):
        monkeypatch.setattr(fetcher, "DEPTHS", (depth,) * 10)

    def say(issue, body, by="alice"):
        if depth:
            shutil.rmtree(world.runner.folder / "cache", ignore_errors=True)
        before = world.bot_comments(issue)
        world.comment(issue, body, by)
        world.run(world.runner.take_events()[-1])
        return "\n\n".join(comment.body for comment in world.bot_comments(issue) if comment not in before)

    monkeypatch.setattr(world, "say", say)


def merge_trunk_in(world, pull, edits=None):
    """The author's `git merge main`, with `edits` made in the merge. Without edits, a conflict raises Conflict."""
    objects, trunk = world.objects, world.sha()
    merged = run_git(objects.path, "merge-tree", "--write-tree", pull.head, trunk)
    if merged.returncode and not edits:
        raise Conflict(merged.stdout.decode())
    tree = merged.stdout.decode().split()[0]
    who = pull.author.signature(world.clock.now())
    merge = objects.write_commit(objects.edit(tree, edits or {}), [pull.head, trunk], "Merge main", who)
    pulls.move(world.repo, pull.author, {pull.head_ref: merge})
    return merge


def rebase_and_merge(world, pull):
    """GitHub's third button: copies of the commits, of which the pull request names only the last."""
    objects, tip = world.objects, world.sha()
    for commit in objects.between(pull.base, pull.head):
        tree = objects.apply(commit.parents[0], commit.sha, tip)
        tip = objects.write_commit(tree, [tip], commit.message, commit.author, commit.author._replace(name="GitHub"))
    pull.state, pull.merge_commit = "MERGED", tip
    pulls.move(world.repo, pull.author, {"main": tip})


def shown(world, pull):
    """The paths in the diff that GitHub shows."""
    return world.objects.git("diff", "--name-only", f"{world.sha(pull.base_ref)}...{pull.head}").split()
