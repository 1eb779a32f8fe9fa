"""What the page of flaky tests shows. Nothing here writes to GitHub."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from mergebot.flows.context import Reader
from mergebot.flows.trunk import flakes
from mergebot.flows.trunk.flakes import FlakyTest
from mergebot.git import graph


@dataclass(frozen=True)
class FlakyRow:
    flaky: FlakyTest
    commits: int  # of those in the period, how many it flaked on
    is_cut: bool  # its issue no longer lists all of the period's flakes
    by_day: Sequence[tuple[date, int]]  # oldest first


@dataclass(frozen=True)
class FlakyView:
    trunk: str
    is_tracked: bool
    days: int
    commits: int  # that trunk gained in the period
    rows: Sequence[FlakyRow]  # the highest rate first


def read(ctx: Reader) -> FlakyView:
    """The period is today and the days before it, in UTC."""
    today = ctx.now().astimezone(UTC).date()
    days = [today - timedelta(days=back) for back in reversed(range(flakes.QUIET.days))]
    tests = flakes.read(ctx)
    shas = _commits_since(ctx, datetime.combine(days[0], time(), UTC)) if tests else frozenset()
    rows = sorted((_row(flaky, days, shas) for flaky in tests), key=lambda row: -row.commits)
    return FlakyView(ctx.overview.default_branch, ctx.settings.trunk.on_break != "ignore", len(days), len(shas), rows)


def _commits_since(ctx: Reader, start: datetime) -> frozenset[str]:
    ctx.clone.fetch(trunk=ctx.overview.tip)
    graph.reach_back_to(ctx.clone, start)
    return frozenset(
        graph.rev_list(ctx.clone, "--first-parent", f"--max-age={start.timestamp():.0f}", ctx.overview.tip)
    )


def _row(flaky: FlakyTest, days: Sequence[date], shas: frozenset[str]) -> FlakyRow:
    listed = flaky.note.flakes
    on_day = Counter(flake.at.astimezone(UTC).date() for flake in listed)
    return FlakyRow(
        flaky,
        commits=len(shas.intersection(flake.sha for flake in listed)),
        is_cut=flaky.note.count > len(listed) and all(day >= days[0] for day in on_day),
        by_day=[(day, on_day[day]) for day in days],
    )
