"""Recent trunk commits by job. It writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from mergebot.core.model import Run, State
from mergebot.core.runs import current
from mergebot.core.stack import Commit
from mergebot.flows.context import Reader
from mergebot.flows.evidence import trunk_results
from mergebot.flows.trunk.listing import FIRST_LISTED
from mergebot.triage import verdicts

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
class Row:
    name: str
    cells: Sequence[Cell | None]

    @property
    def last_failure(self) -> int | None:
        """Gives its column."""
        return next((index for index, cell in enumerate(self.cells) if cell and cell.state is State.FAILED), None)


@dataclass(frozen=True)
class Grid:
    columns: Sequence[Column]  # newest first
    rows: Sequence[Row]  # the one that failed last comes first


def read(ctx: Reader, commits: Sequence[Commit], earlier: Sequence[Column] = ()) -> Grid:
    """`earlier` saves asking again about old commits whose CI is over."""
    now, known = ctx.now(), {column.commit.sha: column for column in earlier}
    columns = {
        commit.sha: column
        for steps, commit in enumerate(commits)
        if steps >= FIRST_LISTED  # trunk's health lists the newer ones anyway
        and (column := known.get(commit.sha))
        and column.is_over
        and now - column.read_at < steps * _TRUSTED_PER_STEP
    }
    unread = [commit for commit in commits if commit.sha not in columns]
    runs = trunk_results.runs_on(ctx, [commit.sha for commit in unread])
    columns |= {commit.sha: _column(ctx, commit, runs[commit.sha]) for commit in unread}
    ordered = [columns[commit.sha] for commit in commits]
    names = sorted({name for column in ordered for name in column.cells}, key=str.casefold)
    rows = [Row(name, [column.cells.get(name) for column in ordered]) for name in names]
    return Grid(ordered, sorted(rows, key=lambda row: (row.last_failure is None, row.last_failure)))


def _column(ctx: Reader, commit: Commit, every: Sequence[Run]) -> Column:
    runs = current(every, ctx.own)
    jobs = [job for run in runs for job in run.jobs if verdicts.counts(job, ctx.settings.checks)]
    jobs.sort(key=lambda job: _RANK[job.state], reverse=True)  # of two with one name, the worse is shown
    is_over = all(run.is_over for run in runs) and all(job.state is not State.PENDING for job in jobs)
    return Column(commit, {job.name: Cell(job.state, job.url) for job in jobs}, is_over, ctx.now())
