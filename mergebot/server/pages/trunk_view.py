"""Trunk's breakages for the pages, which must not show green when they could not read them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mergebot.core.breakage import Finding
from mergebot.errors import MergebotError
from mergebot.flows.context import Reader
from mergebot.flows.trunk import culprits, health
from mergebot.flows.trunk.shown import Broken, Suspect
from mergebot.github.client import RateLimited
from mergebot.github.metered import Metered

log = logging.getLogger(__name__)
MOST_REQUESTS = 60  # for one read. Logs that were read stay on disk, so the next read gets further


@dataclass(frozen=True)
class TrunkView:
    breakages: Sequence[Broken] = ()  # newest first
    has_results: bool = False
    is_whole: bool = False  # if not, there may be more breakages
    classes: Mapping[str, str] = field(default_factory=dict)  # of a revert, by the commit of each lone suspect

    def suspecting(self, number: int) -> list[Broken]:
        return [broken for broken in self.breakages if any(it.pull == number for it in standing_suspects(broken))]


def read(ctx: Reader) -> TrunkView:
    client = ctx.client
    assert isinstance(client, Metered)
    lost = client.lost_requests
    try:
        with client.at_most(MOST_REQUESTS):
            found = health.read(ctx)
            classes = _classes(ctx, found.breakages)
    except RateLimited:
        raise
    except Exception as error:  # the rest of the page is still of use
        log.warning("Could not read trunk of %s: %s", ctx.repo, error, exc_info=not isinstance(error, MergebotError))
        return TrunkView()
    # A job whose log did not come counts as still running, which would hide its failure.
    return TrunkView(found.breakages[::-1], found.has_results, client.lost_requests == lost, classes)


def _classes(ctx: Reader, breakages: Sequence[Broken]) -> dict[str, str]:
    lone = [
        (broken, suspect) for broken in breakages if len(broken.suspects) == 1 for suspect in standing_suspects(broken)
    ]
    ctx.threads([suspect.pull for _, suspect in lone if suspect.pull])
    return {
        suspect.commit.sha: culprits.classify(ctx, broken, ctx.pull(suspect.pull), suspect.commit)
        for broken, suspect in lone
        if suspect.pull
    }


def standing_suspects(broken: Broken) -> list[Suspect]:
    """Lists the commits whose revert may mend it."""
    if broken.breakage.parent is None or broken.breakage.finding is Finding.OUTSIDE:
        return []
    return [suspect for suspect in broken.suspects if not suspect.reverted_by]
