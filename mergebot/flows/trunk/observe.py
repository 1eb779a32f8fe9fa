"""Reads trunk's results for the planner: of the jobs that are red, and only as far back as their breakages go."""

from collections.abc import Sequence

from mergebot.core.breakage import BreakageNote, Finding
from mergebot.core.model import State
from mergebot.flows.context import Reader
from mergebot.flows.evidence import gather
from mergebot.flows.trunk import breakages, red_jobs
from mergebot.flows.trunk.histories import Histories
from mergebot.flows.trunk.listing import Listing, has_ended
from mergebot.flows.trunk.results import ResultState, TrunkHistory
from mergebot.triage.baselines import WholeJob


class Observation:
    """`trunk` is what the planner needs. `with_running` also looks into the runs still going of a green workflow."""

    def __init__(self, ctx: Reader, notes: Sequence[BreakageNote] = (), with_running: bool = False) -> None:
        self._ctx = ctx
        self._settled = [note for note in notes if note.finding is not Finding.SEARCHING]
        self.listing = Listing(ctx)
        self.histories = Histories(ctx, self.listing)
        noted = [WholeJob(id_, name) for note in notes for name, id_ in note.workflow_ids.items()]
        if not self._lists_enough(noted):
            self.listing.list_all()
        jobs = red_jobs.find(ctx, self.listing, noted, with_running)
        self.gone = jobs.gone
        self.trunk = self._read_back(jobs.followed)

    def _lists_enough(self, noted: Sequence[WholeJob]) -> bool:
        """After a long stack, or many cancelled runs, a workflow's last result may be older than those listed."""
        runs = self.listing.outlines
        started = {run.workflow_id for run in runs if run.workflow and run.state in (State.PENDING, State.CANCELLED)}
        ended = {run.workflow_id for run in runs if has_ended(run)}
        return self.listing.has_results and started | {job.workflow_id for job in noted} <= ended

    def _read_back(self, jobs: Sequence[WholeJob]) -> TrunkHistory:
        """Doubles how many of its commits are read for a job, until older ones would tell nothing."""
        listing, depths = self.listing, {job: self._first_depth(job) for job in jobs}
        flaky = frozenset(notice.subject for notice in gather.flaky(self._ctx)) if jobs else frozenset()
        while True:
            wanted = {job: listing.tested(job.workflow_id)[:depth] for job, depth in depths.items()}
            trunk = TrunkHistory(commits=listing.commits, jobs=self.histories.read(wanted), flaky_tests=flaky)
            open_ended = self._open_ended(trunk)
            if any(depths[job] >= len(listing.tested(job.workflow_id)) for job in open_ended):
                listing.list_all()
            deeper = [job for job in open_ended if depths[job] < len(listing.tested(job.workflow_id))]
            if not deeper:
                return trunk
            depths |= {job: 2 * max(1, depths[job]) for job in deeper}

    def _first_depth(self, job: WholeJob) -> int:
        """Reaches the job's newest result, and any pass since a settled breakage began: it may have come back."""
        listing, depth = self.listing, len(self.listing.newest_tested(job.workflow_id))
        starts = {note.parent for note in self._settled if job.name in note.jobs}
        if not starts or job.workflow_id is None:
            return depth
        for count, sha in enumerate(listing.tested(job.workflow_id), 1):
            if sha in starts:
                break
            if any(suite.outline.state is State.PASSED for suite in listing.on(sha, job.workflow_id)):
                return max(depth, count)
        return depth

    def _open_ended(self, trunk: TrunkHistory) -> set[WholeJob]:
        """Gives the jobs with no result yet, as after a lost runner, and those with a breakage of unknown start."""
        without_a_result = {
            history.job
            for history in trunk.jobs
            if not any(result.state is ResultState.DONE for results in history.results.values() for result in results)
        }
        found = breakages.find(trunk, self._settled)
        untraced = {breakage.job for breakage in found if breakage.parent is None and not breakage.is_settled}
        return without_a_result | untraced
