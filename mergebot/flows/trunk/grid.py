"""Recent trunk commits by job, and where each failure began. It writes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from mergebot.core.model import Run, State
from mergebot.core.runs import current
from mergebot.core.stack import Commit
from mergebot.flows.context import Reader
from mergebot.triage import verdicts
from mergebot.triage.baselines import TRUNK_EVENTS

_ALWAYS_READ = 3  # of the newest commits
_TRUSTED_PER_STEP = timedelta(minutes=2)  # the further back a finished commit is, the less likely a re-run
_WORST_FIRST = (State.FAILED, State.NOT_STARTED, State.NEEDS_APPROVAL, State.CANCELLED, State.PENDING, State.PASSED)
_RANK = {state: rank for rank, state in enumerate((*_WORST_FIRST, State.SKIPPED))}


class Cell(NamedTuple):
    state: State
    url: str | None


@dataclass(frozen=True)
class Column:
    commit: Commit
    cells: Mapping[str, Cell]  # by job name
    is_over: bool
    read_at: datetime


@dataclass(frozen=True)
class Streak:
    """Failures with no pass between them. The numbers are columns, which go back in time."""

    first: int  # the oldest failure
    suspects: int | None  # commits since the pass before it, itself included; None if that pass is out of sight


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[Cell | None]
    streaks: Sequence[Streak]  # newest first

    @property
    def failing(self) -> Streak | None:
        """Set if the newest result is a failure."""
        results = (cell.state for cell in self.cells if cell and cell.state in (State.PASSED, State.FAILED))
        return self.streaks[0] if next(results, None) is State.FAILED else None

    @property
    def beginnings(self) -> set[int]:
        return {streak.first for streak in self.streaks if streak.suspects}


@dataclass(frozen=True)
class Grid:
    columns: Sequence[Column]  # newest first
    rows: Sequence[Row]  # failing now, then those that have failed, then the rest


def read(ctx: Reader, commits: Sequence[Commit], earlier: Sequence[Column] = ()) -> Grid:
    """`earlier` saves asking again about old commits whose CI is over."""
    now, known = ctx.now(), {column.commit.sha: column for column in earlier}
    columns = {
        commit.sha: column
        for steps, commit in enumerate(commits)
        if steps >= _ALWAYS_READ
        and (column := known.get(commit.sha))
        and column.is_over
        and now - column.read_at < steps * _TRUSTED_PER_STEP
    }
    unread = [commit for commit in commits if commit.sha not in columns]
    for commit, runs in zip(unread, ctx.runs([commit.sha for commit in unread]), strict=True):
        columns[commit.sha] = _column(ctx, commit, runs)
    ordered = [columns[commit.sha] for commit in commits]
    rows = []
    for name in {name for column in ordered for name in column.cells}:
        cells = [column.cells.get(name) for column in ordered]
        rows.append(Row(name, cells, list(_streaks(cells))))
    return Grid(ordered, sorted(rows, key=lambda row: (not row.failing, not row.streaks, row.name.casefold())))


def _column(ctx: Reader, commit: Commit, every: Sequence[Run]) -> Column:
    runs = current((run for run in every if run.event in TRUNK_EVENTS), ctx.own)
    jobs = [job for run in runs for job in run.jobs if verdicts.counts(job, ctx.settings.checks)]
    jobs.sort(key=lambda job: _RANK[job.state], reverse=True)  # of two with one name, the worse is shown
    is_over = all(run.is_over for run in runs) and all(job.state is not State.PENDING for job in jobs)
    return Column(commit, {job.name: Cell(job.state, job.url) for job in jobs}, is_over, ctx.now())


def _streaks(cells: Sequence[Cell | None]) -> Iterator[Streak]:
    first = None
    for index, cell in enumerate(cells):
        if cell and cell.state is State.FAILED:
            first = index
        elif cell and cell.state is State.PASSED and first is not None:
            yield Streak(first, index - first)
            first = None
    if first is not None:
        yield Streak(first, None)
