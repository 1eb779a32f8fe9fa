"""The two guards of trunk that trunk_simulation.py compares: mergebot's real planner, and PyTorch's rule."""

from collections import Counter
from datetime import UTC, datetime
from itertools import islice, takewhile

from trunk_world import CUT_SHORT, DAY, Commit, Failure, JobRun, World

from mergebot.core.breakage import BreakageNote, Finding, signature_mark
from mergebot.core.config.settings import TrunkSettings
from mergebot.flows.trunk.breakages import Breakage
from mergebot.flows.trunk.plan import Probe, plan
from mergebot.flows.trunk.results import Again, JobHistory, Result, ResultState, TrunkHistory
from mergebot.triage.baselines import WholeJob

FLAKY_ISSUE_LASTS = 14 * DAY


class Mergebot:
    """Does what the bot does around its planner: reads results, keeps issues, and carries out the plan."""

    def __init__(self, world: World, probes: int, commits_read: int) -> None:
        self.world, self.commits_read = world, commits_read
        self.settings = TrunkSettings(on_break="revert", probes=probes)
        self._red_jobs: set[int] = set()  # the others are left unread, which only saves time
        self._searched: set[str | None] = set()
        self._extra: list[tuple[Commit, JobRun]] = []
        self._notes: list[BreakageNote] = []
        self._flaked_at: dict[str, int] = {}
        self._results: dict[tuple[JobRun, bool, bool], Result] = {}

    def job_ended(self, commit: Commit, run: JobRun) -> None:
        for earlier in commit.runs[run.job][:-1]:
            for failure in earlier.failures:
                if failure.test != CUT_SHORT and run.verdict(failure) is False:
                    self._flaked_at[failure.signature] = self.world.now
        if run.failures:
            self._red_jobs.add(run.job)
        may_free_a_run = not commit.jobs_going and (run.is_extra or commit.sha in self._searched)
        if run.job in self._red_jobs or (self._red_jobs and may_free_a_run):
            self._act()

    def _act(self) -> None:
        world = self.world
        planned = plan(self._read(), self.settings, notes=self._notes)
        found = [breakage for group in planned.found for breakage in group]
        self._searched = {sha for breakage in found for sha in (breakage.parent, breakage.newest, *breakage.suspects)}
        self._red_jobs = {int(breakage.job.name) for breakage in found}
        self._notes = [_note(breakage) for breakage in found if breakage.finding is not Finding.SEARCHING]
        if not found:
            self._results.clear()
        for step in planned.runs:
            commit = world.by_sha[step.sha]
            if isinstance(step, Probe):
                world.run_all_jobs(commit)
            else:
                world.run_one_job(commit, int(step.job.name))
            self._extra += [(commit, runs[-1]) for runs in commit.runs.values() if not runs[-1].is_done]
        for breakage in planned.reverts:
            world.blame(breakage.suspects[0], breakage.signatures)

    def _read(self) -> TrunkHistory:
        self._extra = [(commit, run) for commit, run in self._extra if run.is_extra and not run.is_done]
        commits = list(islice(self.world.newest_first(), self.commits_read))
        jobs = [self._read_job(job, commits) for job in sorted(self._red_jobs)]
        if going := {it.sha: [self._result(it, run)] for it, run in self._extra if run.job not in self._red_jobs}:
            jobs.append(JobHistory(job=WholeJob(1, "the green jobs"), results=going))
        flaky = frozenset(test for test, at in self._flaked_at.items() if self.world.now - at < FLAKY_ISSUE_LASTS)
        return TrunkHistory(commits=[commit.sha for commit in commits], jobs=jobs, flaky_tests=flaky)

    def _read_job(self, job: int, commits: list[Commit]) -> JobHistory:
        """Reads back to a commit on which the job never failed, and the extra runs that are going."""
        read = [commit for commit, run in self._extra if run.job == job]
        for commit in commits:
            if runs := commit.runs.get(job):
                read.append(commit)
                if runs[0].is_done and not any(run.failures for run in runs):
                    break
        results = {commit.sha: [self._result(commit, run) for run in commit.runs[job]] for commit in read}
        failures = {failure for commit in read for run in commit.runs[job] for failure in run.failures}
        tests = {failure.signature: failure.signature for failure in failures if failure.test != CUT_SHORT}
        return JobHistory(job=WholeJob(1, str(job)), results=results, tests=tests)

    def _result(self, commit: Commit, run: JobRun) -> Result:
        key = (run, run.is_done, not commit.jobs_going)
        if key not in self._results:
            failures = run.failures if run.is_done else frozenset()
            self._results[key] = Result(
                state=ResultState.DONE if run.is_done else ResultState.RUNNING,
                signatures=frozenset(failure.signature for failure in failures),
                got_through=Failure(run.job, CUT_SHORT) not in failures,
                started_at=datetime.fromtimestamp(run.started_at, UTC),
                finished_at=datetime.fromtimestamp(run.ends_at, UTC) if run.is_done else None,
                again=Again.LATER if commit.jobs_going else Again.NOW,
                is_extra=run.is_extra,
            )
        return self._results[key]


def _note(breakage: Breakage) -> BreakageNote:
    return BreakageNote(
        jobs=[breakage.job.name],
        marks=[signature_mark(signature) for signature in breakage.signatures],
        suspects=list(breakage.suspects),
        parent=breakage.parent,
        first_seen=breakage.first_seen,
        finding=breakage.finding,
    )


class PyTorchRule:
    """Three failures and two passes, with every commit in the gap run. docs/trunk-simulation.md has the reading."""

    FAILURES, PASSES, RESTARTS, WINDOW = 3, 2, 2, DAY

    def __init__(self, world: World) -> None:
        self.world = world
        self._followed: dict[int, set[Failure]] = {job: set() for job in range(world.scenario.jobs)}
        self._mixed_at: dict[Failure, int] = {}  # when a commit landed that both failed and passed it
        self._restarts: Counter[tuple[str, int]] = Counter()

    def job_ended(self, commit: Commit, run: JobRun) -> None:
        runs = commit.runs[run.job]
        if len(runs) > 1:
            for failure in {failure for it in runs for failure in it.failures}:
                if {True, False} <= {it.verdict(failure) for it in runs}:
                    self._mixed_at[failure] = max(commit.landed_at, self._mixed_at.get(failure, 0))
        if followed := self._followed[run.job] | run.failures:
            self._followed[run.job] = {failure for failure in sorted(followed) if self._follow(failure)}

    def _follow(self, failure: Failure) -> bool:
        """Takes the next step, and says whether trunk still shows the failure."""
        red, gap, green = self._sides(failure)
        if not red:
            return False
        if not green or self.world.now - self._mixed_at.get(failure, -self.WINDOW) < self.WINDOW:
            return True
        job, suspect, parent = failure.job, red[-1], green[0]
        failed, may_fail = _starts(red, failure, True)
        passed, may_pass = _starts(green, failure, False)
        own_failures, _ = _starts([suspect], failure, True)
        lacks_own = failure.test == CUT_SHORT and len(own_failures) < 2
        wanted = list(gap)
        if len(failed) < self.FAILURES or (lacks_own and not gap) or max(may_fail) <= min(may_pass):
            wanted.append(suspect)
        if len(passed) < self.PASSES or max(may_pass) <= min(may_fail):
            wanted.append(parent)
        for commit in wanted:
            if all(run.is_done for run in commit.runs.get(job, ())) and self._restarts[commit.sha, job] < self.RESTARTS:
                self._restarts[commit.sha, job] += 1
                self.world.run_one_job(commit, job)
        is_enough = len(failed) >= self.FAILURES and len(passed) >= self.PASSES and not lacks_own
        if is_enough and not gap and any(min(passed) < start < max(passed) for start in failed):
            self.world.blame(suspect.sha, (failure.signature,))
        return True

    def _sides(self, failure: Failure) -> tuple[list[Commit], list[Commit], list[Commit]]:
        """Cuts trunk, newest first, into the commits from the first failure on, the gap, and the passes before it."""
        red: list[Commit] = []
        gap: list[Commit] = []
        green: list[Commit] = []
        oldest = self.world.now - self.WINDOW
        for commit in takewhile(lambda it: it.landed_at > oldest, self.world.newest_first()):
            verdicts = {run.verdict(failure) for run in commit.runs.get(failure.job, ())}
            if False in verdicts and not red:
                break
            if green and (True in verdicts or len(green) > 40):  # passes further back change nothing
                break
            if True in verdicts:
                red, gap = [*red, *gap, commit], []
            elif green or False in verdicts:
                green.append(commit)
            else:
                gap.append(commit)
        return red, gap, green


def _starts(commits: list[Commit], failure: Failure, verdict: bool) -> tuple[list[int], list[int]]:
    """Gives the starts of the runs with this verdict, and those together with the starts of the runs still going."""
    runs = [run for commit in commits for run in commit.runs.get(failure.job, ())]
    known = [run.started_at for run in runs if run.verdict(failure) is verdict]
    return known, known + [run.started_at for run in runs if not run.is_done]
