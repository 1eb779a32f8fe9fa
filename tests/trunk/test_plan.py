"""The planner of trunk health, against a small CI that runs in rounds."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from mergebot.core.breakage import BreakageNote, Finding, signature_mark
from mergebot.core.config.settings import TrunkSettings
from mergebot.flows.trunk.plan import Probe, Rerun, plan
from mergebot.flows.trunk.results import Again, JobHistory, Result, ResultState, TrunkHistory
from mergebot.triage.baselines import WholeJob

JOB = WholeJob(1, "CI / test")
CRASH = "crash"  # a signature that cuts the job short
START = datetime(2026, 1, 1, tzinfo=UTC)


def hour(number):
    return START + timedelta(hours=number)


class Trunk:
    """Commits are "0", "1" and so on. `judge(commit, round)` gives the signatures of a run. Commit 0 has passed."""

    def __init__(self, judge, probes=4, flaky=(), **traits):
        self.judge, self.flaky, self.traits = judge, frozenset(flaky), traits
        self.settings = TrunkSettings(on_break="revert", probes=probes)
        self.round = self.extra_runs = 0
        self.results = {"0": [Result(state=ResultState.DONE, started_at=hour(-1), finished_at=hour(-0.5))]}
        self.blamed = {}

    def push(self, size=1, cancelled=False):
        for _ in range(size):
            self.results[sha := str(len(self.results))] = []
        state = ResultState.LOST if cancelled else ResultState.RUNNING
        self.results[sha].append(Result(state=state, started_at=hour(self.round)))
        return self

    def running(self):
        return [sha for sha, results in self.results.items() if results and results[-1].state is ResultState.RUNNING]

    def finish(self, *shas):
        for sha in shas or self.running():
            shown = frozenset(self.judge(int(sha), self.round))
            self.results[sha][-1] = replace(
                self.results[sha][-1],
                state=ResultState.DONE,
                signatures=frozenset({CRASH}) if CRASH in shown else shown,
                got_through=CRASH not in shown,
                finished_at=hour(self.round + 0.5),
            )
        self.round += 1
        return self

    def plan(self, **given):
        history = JobHistory(job=JOB, results=self.results, tests={it: it for it in self.flaky}, **self.traits)
        trunk = TrunkHistory(commits=list(reversed(self.results)), jobs=[history], flaky_tests=self.flaky)
        return plan(trunk, self.settings, **given)

    def step(self):
        planned = self.plan()
        self.blamed |= {signature: it.culprit for it in planned.reverts for signature in it.signatures}
        for run in planned.runs:
            assert run.sha not in self.running()
            self.results[run.sha].append(Result(state=ResultState.RUNNING, started_at=hour(self.round), is_extra=True))
        self.extra_runs += len(planned.runs)
        assert sum(self.results[sha][-1].is_extra for sha in self.running()) <= self.settings.probes
        return planned

    def settle(self):
        """Runs CI until it rests, and gives the findings."""
        for _ in range(60):
            planned = self.step()
            if not self.running():
                return [group[0].finding for group in planned.found]
            self.finish()
        raise AssertionError("CI never comes to rest")


def broken(**since):
    return lambda commit, _: {signature for signature, culprit in since.items() if commit >= culprit}


def random_pushes(dice, trunk):
    """Lands some stacks, of which a few have their run cancelled, while the search goes on."""
    for _ in range(dice.randint(1, 5)):
        trunk.push(dice.randint(1, 8), cancelled=dice.random() < 0.3)
        if running := [sha for sha in trunk.running() if dice.random() < 0.5]:
            trunk.finish(*running).step()
    while len(trunk.results) < 10:
        trunk.push(3)
    return trunk.push()


@pytest.mark.parametrize("culprit", range(1, 9))
def test_a_stack_of_eight_takes_few_runs(culprit):
    trunk = Trunk(broken(spin=culprit)).push(8)
    assert trunk.settle() == [Finding.CULPRIT] and trunk.blamed == {"spin": str(culprit)}
    assert trunk.extra_runs <= 8 and trunk.round <= 6


def test_a_lone_failure_on_a_quiet_trunk_is_run_again_and_not_reported():
    trunk = Trunk(lambda _, round: {"timing"} if round == 0 else ()).push(3).finish()
    planned = trunk.step()
    assert planned.runs == [Rerun(JOB, "3", ("timing",))] and not planned.reports
    assert trunk.settle() == [] and trunk.extra_runs == 1


def test_a_newer_push_tells_for_free_whether_a_stack_needs_probes():
    trunk = Trunk(broken(spin=1)).push(2).push().finish("2")
    assert not trunk.step().runs
    assert trunk.finish().step().runs == [Probe("1")]


def test_newer_pushes_are_not_waited_for_while_they_cancel_each_other():
    trunk = Trunk(broken(spin=1)).push(2).finish().push(cancelled=True).push()
    assert trunk.plan().runs == [Rerun(JOB, "2", ("spin",))]


def test_a_newer_push_may_be_the_failure_that_outlasts_the_parents_pass():
    trunk = Trunk(broken(spin=1)).push().finish()
    trunk.step()
    assert [run.sha for run in trunk.finish().step().runs] == ["0"]
    planned = trunk.finish().push().step()
    assert not planned.runs and not planned.reverts
    assert trunk.settle() == [Finding.CULPRIT] and trunk.extra_runs == 2


@pytest.mark.parametrize(("flaky", "blamed"), [((), {"timing": "1"}), (["timing"], {})])
def test_a_test_that_is_known_to_flake_must_fail_more_often(flaky, blamed):
    failures = iter([{"timing"}] * 3)
    trunk = Trunk(lambda commit, _: next(failures, ()) if commit else (), flaky=flaky).push()
    trunk.settle()
    assert trunk.blamed == blamed


def test_a_rerun_of_another_shard_does_not_end_the_search():
    trunk = Trunk(broken(spin=1)).push().finish()
    trunk.results["1"].append(replace(trunk.results["1"][0], signatures=frozenset(), carried=frozenset({"spin"})))
    assert trunk.settle() == [Finding.CULPRIT]


def test_a_stack_that_cannot_be_probed_is_reported_whole():
    trunk = Trunk(broken(spin=2), can_probe=False).push(3)
    assert trunk.settle() == [Finding.UNCLEAR] and not trunk.blamed
    assert trunk.plan().reports[0][0].suspects == ("1", "2", "3")


def test_commits_in_the_midst_of_a_broken_build_are_not_probed():
    trunk = Trunk(lambda commit, _: {CRASH} if commit <= 9 else {"spin"}).push().push(8).push().finish()
    assert trunk.settle() == [Finding.UNCLEAR] and trunk.extra_runs == 1


def test_probes_are_spent_and_a_settled_breakage_is_not_reverted_again():
    trunk = Trunk(broken(spin=2)).push(3).push().finish()
    trunk.step()
    assert not trunk.plan(probes=["1", "2"]).spent_probes
    trunk.settle()
    note = BreakageNote(
        jobs=[JOB.name], marks=[signature_mark("spin")], suspects=["2"], parent="1", finding=Finding.CULPRIT
    )
    assert trunk.plan().reverts and not trunk.plan(notes=[note]).reverts
    assert trunk.plan(probes=["1", "2"]).spent_probes == ["1", "2"]


def test_each_of_two_breakages_is_pinned_on_its_commit():
    for seed in range(150):
        dice = random.Random(seed)
        culprits = {"one": dice.randint(1, 10), "two": dice.randint(1, 10)}
        trunk = Trunk(broken(**culprits), probes=dice.randint(1, 5), reruns_collide=dice.random() < 0.3)
        random_pushes(dice, trunk).settle()
        assert trunk.blamed == {signature: str(culprit) for signature, culprit in culprits.items()}, seed


def test_a_commit_that_was_cut_short_is_never_taken_as_a_pass():
    for seed in range(150):
        dice = random.Random(seed)
        culprit, first = dice.randint(1, 10), dice.randint(1, 8)
        cut = range(first, first + dice.randint(1, 2))
        judge = broken(spin=culprit)
        trunk = Trunk(lambda commit, round, cut=cut, judge=judge: {CRASH} if commit in cut else judge(commit, round))
        random_pushes(dice, trunk).settle()
        is_hidden = culprit in cut or culprit - 1 in cut
        assert trunk.blamed.get("spin") == (None if is_hidden else str(culprit)), seed


@pytest.mark.parametrize("rounds", [1, 2, 3, 4, 5, 1000])
def test_an_outside_cause_blames_nobody_whenever_it_ends(rounds):
    for seed in range(40):
        dice = random.Random(seed)
        trunk = Trunk(lambda _, round: {"network"} if round < rounds else (), probes=dice.randint(1, 5))
        findings = (random_pushes(dice, trunk) if seed % 2 else trunk.push(dice.randint(1, 4))).settle()
        assert not trunk.blamed and (rounds < 1000 or findings == [Finding.OUTSIDE]), seed


def test_it_comes_to_rest_whatever_ci_says():
    for seed in range(150):
        dice = random.Random(seed)
        trunk = Trunk(lambda *_, dice=dice: [it for it in ("a", "b", "a", CRASH) if dice.random() < 0.4])
        random_pushes(dice, trunk).settle()


def random_result(dice):
    state = dice.choice([*ResultState, *[ResultState.DONE] * 5])
    signatures = frozenset(it for it in "ab" if state is ResultState.DONE and dice.random() < 0.6)
    return Result(
        state=state,
        signatures=signatures,
        carried=frozenset(it for it in "ab" if dice.random() < 0.1) - signatures,
        got_through=dice.random() < 0.8,
        started_at=dice.choice([None, *map(hour, range(5))]),
        finished_at=dice.choice([None, *map(hour, range(5))]),
        again=dice.choice([*Again, Again.NOW, Again.NOW]),
        is_extra=dice.random() < 0.3,
    )


def test_any_history_gives_one_plan_within_the_limit_in_whatever_order_it_was_read():
    for seed in range(1000):
        dice = random.Random(seed)
        commits = [str(number) for number in range(dice.randint(0, 7))]
        jobs = [
            JobHistory(
                job=WholeJob(dice.choice([None, 1, 2]), name),
                results={sha: [random_result(dice) for _ in range(dice.randint(0, 3))] for sha in commits},
                can_probe=dice.random() < 0.8,
                reruns_collide=dice.random() < 0.3,
            )
            for name in "xyz"[: dice.randint(0, 3)]
        ]
        settings = TrunkSettings(on_break="revert", probes=dice.randint(1, 4))
        planned = plan(TrunkHistory(commits=commits, jobs=jobs), settings)
        assert len(set(planned.runs)) == len(planned.runs) <= settings.probes, seed
        assert planned == plan(TrunkHistory(commits=commits, jobs=jobs[::-1]), settings), seed
