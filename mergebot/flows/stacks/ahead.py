"""Fetches together what the work on many pull requests would fetch one by one."""

import contextlib
from collections.abc import Sequence

from mergebot.core.model import Pull
from mergebot.core.stack import ghstack_prefix, is_ghstack
from mergebot.flows.context import Reader
from mergebot.flows.stacks.cache import StackCache
from mergebot.git import build, history
from mergebot.git.clone import Clone, Missing


def fetch_for(ctx: Reader, pulls: Sequence[Pull]) -> None:
    """Makes one exchange for their commits and one for the blobs that merging them needs, and none for what is here."""
    clone, tip = ctx.clone, ctx.overview.tip
    pulls = [pull for pull in pulls if pull.is_open]
    _fetch_commits(clone, tip, pulls, ctx.cache(StackCache))
    pulls = [pull for pull in pulls if not clone.absent([pull.head, pull.base])]
    history.beyond(clone, [sha for pull in pulls for sha in (pull.head, pull.base)], [tip])  # read with one process
    changes = [(start, pull.head) for pull in pulls if (start := history.merge_base(clone, pull.base, pull.head))]
    clone.fetch_blobs([blob for change in changes for blob in build.blobs_to_merge(clone, [change], tip)])


def start_for(ctx: Reader, pulls: Sequence[Pull]) -> None:
    """Starts the fetch of their commits in the background. If it fails, whatever needs them fetches them."""
    clone, tip, cache = ctx.clone, ctx.overview.tip, ctx.cache(StackCache)
    still_open = [pull for pull in pulls if pull.is_open]
    clone.start(lambda: _fetch_commits(clone, tip, still_open, cache))


def _fetch_commits(clone: Clone, tip: str, pulls: Sequence[Pull], cache: StackCache) -> None:
    keys = [(str(ghstack_prefix(pull)), pull.head) for pull in pulls if is_ghstack(pull)]
    unread = [key for key in keys if key not in cache.origs]
    ids = [sha for pull in pulls for sha in (pull.head, pull.base)]
    ids += [cache.origs[key] for key in keys if key not in unread]
    with contextlib.suppress(Missing):
        cache.origs.update(zip(unread, clone.fetch(ids, [f"{prefix}/orig" for prefix, _ in unread], tip), strict=True))
    clone.fetch_surviving(ids, tip)
