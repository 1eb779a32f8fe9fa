"""Fetches together the blobs that the work on many pull requests would fetch one by one."""

from collections.abc import Iterable, Sequence

from mergebot.core.model import Pull
from mergebot.flows.context import Reader
from mergebot.git import build, history


def fetch_blobs(ctx: Reader, pulls: Sequence[Pull], also: Iterable[str] = ()) -> None:
    """Makes one exchange for what merging them with the default branch needs, and none if that is here."""
    clone, tip = ctx.clone, ctx.overview.tip
    history.load(clone, [tip, *(sha for pull in pulls for sha in (pull.head, pull.base))])
    changes = [(start, pull.head) for pull in pulls if (start := history.merge_base(clone, pull.base, pull.head))]
    clone.fetch_blobs([*also, *(blob for change in changes for blob in build.blobs_to_merge(clone, [change], tip))])
