"""Finds the commits of a pull request's head that its landing does not hold."""

from collections.abc import Iterator

from mergebot.core.model import EventKind, Pull
from mergebot.core.stack import Commit
from mergebot.git import build, graph, history
from mergebot.git.clone import Clone, Missing

_MAX_HEADS = 30  # of each kind, that are tried as the one that landed


def commits(clone: Clone, pull: Pull, sha: str, landed_head: str | None = None) -> list[Commit]:
    """Gives them oldest first, for the landing `sha`. `landed_head` is the head that it was made from, if known."""
    if pull.merge_commit or pull.head == landed_head:
        return []
    try:
        clone.fetch([pull.head, pull.base, sha])
    except Missing:
        if pull.is_open:  # git's server has yet to hear of the push
            raise
        return []
    landing = history.commit(clone, sha)
    if not landing.parents or _made(clone, pull, pull.head, landing):
        return []
    own = history.log(clone, "--first-parent", pull.head, f"^{pull.base}", f"^{sha}")
    earlier = [landed_head] if landed_head else list(_earlier_heads(clone, pull, own, landing))
    source = landed_head or next((head for head in earlier if _made(clone, pull, head, landing)), None)
    # Once a head has taken in its own landing, or if that holds other work too, only what it adds can be asked.
    if (source is None or history.contains(clone, pull.head, sha)) and _holds(clone, pull, pull.head, landing):
        return []
    source = source or next((head for head in earlier if _holds(clone, pull, head, landing)), None)
    if source:
        return history.log(clone, "--first-parent", pull.head, f"^{pull.base}", f"^{sha}", f"^{source}")[::-1]
    return own[::-1] if _leaves_out_a_file(clone, pull, landing) else []


def _earlier_heads(clone: Clone, pull: Pull, own: list[Commit], landing: Commit) -> Iterator[str]:
    """Newest first: the commits under the head, what a merge commit merged, and what force-pushes replaced."""
    yield from (commit.sha for commit in own[1 : _MAX_HEADS + 1])
    yield from landing.parents[1:]
    for event in pull.events_of(EventKind.FORCE_PUSHED)[::-1][:_MAX_HEADS]:
        if event.before:
            try:
                clone.fetch([event.before])
            except Missing:
                continue
            yield event.before


def _start(clone: Clone, pull: Pull, head: str, landing: Commit) -> str:
    """Where the change of `head` starts: at the newest commit that it shares with its base or with trunk."""
    return next(iter(graph.merge_bases(clone, head, pull.base, landing.sha)), landing.parents[0])


def _made(clone: Clone, pull: Pull, head: str, landing: Commit) -> bool:
    """Whether the landing is exactly the change of `head`."""
    return build.same_change(clone, (_start(clone, pull, head, landing), head), (landing.parents[0], landing.sha))


def _holds(clone: Clone, pull: Pull, head: str, landing: Commit) -> bool:
    """Whether the change of `head` would add nothing to the landing."""
    return build.apply(clone, _start(clone, pull, head, landing), head, landing.tree) == landing.tree


def _leaves_out_a_file(clone: Clone, pull: Pull, landing: Commit) -> bool:
    """For a landing that matches no head: another system may edit a change on its way in, and it has still landed."""

    def paths(base: str, head: str) -> set[str]:
        return {edit.path for edit in history.edits(clone, base, head)}

    changed = paths(_start(clone, pull, pull.head, landing), pull.head)
    return bool((changed & paths(landing.sha, pull.head)) - paths(landing.parents[0], landing.sha))
