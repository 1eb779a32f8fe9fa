"""The queue's planner, driven the way a flow drives it, on a model in which a commit is the tuple of what it holds."""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import count, pairwise

import pytest

from mergebot.flows.queue.plan import Candidate, CandidateState, Held, Queued, Refusal, plan


def singles(*ids):
    return [Queued(id, id, (id,)) for id in ids]


def on_tip(result, *ids):
    return Candidate("-".join(map(str, ids)), "tip", ids, result)


def decide(requests, *candidates, conflicts=lambda ahead, request: False, parallel=5, batch=1, paused=False):
    return plan("tip", requests, candidates, conflicts, parallel=parallel, batch=batch, paused=paused)


@dataclass
class Branch:
    commit: tuple
    requests: tuple
    result: CandidateState = CandidateState.PENDING


class Repo:
    """Carries out plans, and checks each step against what is really so."""

    def __init__(self, parallel=5, batch=1):
        self.parallel, self.batch, self.paused = parallel, batch, False
        self.trunk, self.waiting, self.branches, self.finished, self.ends = (), {}, {}, [], {}
        self.breaks, self.hangs, self.clashes = [], set(), set()
        self.serial = count(1)

    def command(self, *pulls, priority=False):
        id = next(self.serial)
        self.waiting[id] = Queued(id, id, pulls, priority)
        return id

    def end(self, id, how):
        del self.waiting[id]
        self.ends[id] = how

    def outcome(self, commit):
        if self.hangs.intersection(commit):
            return CandidateState.TIMED_OUT
        return CandidateState.FAILED if any(pulls <= set(commit) for pulls in self.breaks) else CandidateState.PASSED

    def apply(self, ids):
        """The commit of these requests on trunk, or None on a conflict."""
        commit = self.trunk
        for pull in (pull for id in ids for pull in self.waiting[id].pulls):
            if pull not in commit:
                if any(frozenset((pull, other)) in self.clashes for other in commit):
                    return None
                commit += (pull,)
        return commit

    def conflicts(self, ahead, request):
        assert self.apply(ahead) is not None
        return self.apply((*ahead, request)) is None

    def live(self, branch):
        return tuple(id for id in branch.requests if id in self.waiting)

    def running(self):
        return [branch for branch in self.branches.values() if branch.result is CandidateState.PENDING]

    def finish(self, branch):
        branch.result = self.outcome(branch.commit)
        self.finished.append(branch)

    def read(self, order=list):
        for id, request in list(self.waiting.items()):
            if set(request.pulls) <= set(self.trunk):
                self.end(id, "landed")
        requests = [
            Queued(id, id, tuple(pull for pull in each.pulls if pull not in self.trunk), each.priority)
            for id, each in self.waiting.items()
        ]
        candidates = [
            Candidate(name, "tip" if self.apply(self.live(each)) == each.commit else None, self.live(each), each.result)
            for name, each in self.branches.items()
        ]
        # A stale commit can come back, as when a cancelled stack is commanded again. It may be tested anew.
        self.finished = [each for each in self.finished if self.apply(self.live(each)) == each.commit]
        settings = {"parallel": self.parallel, "batch": self.batch, "paused": self.paused}
        return decide(order(requests), *order(candidates), conflicts=self.conflicts, **settings)

    def wake(self, killed=lambda: False):
        while True:
            steps = self.read()
            assert not self.paused or not (steps.refuse or steps.land or steps.build)
            todo = [(self.refuse, each) for each in steps.refuse]
            todo += [(self.land, steps)] if steps.land else []
            todo += [(self.branches.pop, each.branch) for each in steps.drop]
            todo += [(self.build, ids) for ids in steps.build]
            for act, subject in todo:
                if killed():
                    return
                act(subject)
            if not (steps.land or steps.refuse):
                break
        again = self.read(order=reversed)
        assert not (again.refuse or again.land or again.drop or again.build)
        assert self.paused or not self.waiting or self.running()

    def refuse(self, refusal):
        alone = self.apply((refusal.request,))
        if refusal.candidate is None:
            assert alone is None
            self.end(refusal.request, "conflict")
        else:
            assert self.branches[refusal.candidate.branch].commit == alone
            assert self.outcome(self.trunk) is CandidateState.PASSED
            assert self.outcome(alone) is refusal.candidate.result is not CandidateState.PASSED
            self.end(refusal.request, refusal.candidate.result.value)

    def land(self, steps):
        branch, ids = self.branches[steps.land.branch], steps.land.requests
        assert branch.result is CandidateState.PASSED and branch.commit == self.apply(ids)
        queue = sorted(self.waiting, key=lambda id: (not self.waiting[id].priority, id))
        ahead = ()
        for id in queue[: queue.index(ids[-1]) + 1]:
            if id in ids:
                ahead += (id,)
            else:
                assert self.apply((*ahead, id)) in (None, self.apply(ahead)), "overtaken for no reason"
        assert ahead == ids
        self.trunk = branch.commit

    def build(self, ids):
        commit = self.apply(ids)
        assert commit is not None and commit != self.apply(ids[:-1])
        known = [*self.finished, *self.branches.values()]
        assert not any(each.commit == commit and self.live(each) == ids for each in known), "tested again"
        shorter = [self.live(each) for each in self.branches.values()]
        assert len(ids) - max(len(run) for run in [(), *shorter] if ids[: len(run)] == run) <= self.batch
        self.branches[f"queue/{next(self.serial)}"] = Branch(commit, ids)
        assert len(self.running()) <= self.parallel

    def drain(self):
        """Finish CI round by round until no request is left, and return the number of rounds."""
        for rounds in range(200):
            self.wake()
            if not self.waiting:
                assert not self.branches
                return rounds
            for branch in self.running():
                self.finish(branch)
        raise AssertionError("the queue never emptied")


def test_speculation_starts_every_candidate_at_once():
    steps = decide(singles(1, 2, 3, 4, 5, 6))
    assert steps.build == ((1,), (1, 2), (1, 2, 3), (1, 2, 3, 4), (1, 2, 3, 4, 5))
    assert [place.candidate for place in steps.places] == [*steps.build, None]
    assert [place.position for place in steps.places] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("waiting", "lengths"), [(2, [1, 2]), (7, [1, 3, 7]), (50, [4, 8, 12])])
def test_batches_grow_only_as_the_backlog_needs(waiting, lengths):
    assert [len(ids) for ids in decide(singles(*range(waiting)), parallel=3, batch=4).build] == lengths


@pytest.mark.parametrize(("parallel", "batch", "rounds"), [(5, 1, 2), (5, 4, 2), (2, 4, 3), (1, 4, 4), (1, 1, 4)])
def test_of_two_changes_that_fail_together_the_later_is_refused(parallel, batch, rounds):
    repo = Repo(parallel, batch)
    repo.breaks = [{"a", "c"}]
    ids = {name: repo.command(name) for name in "abcd"}
    assert repo.drain() <= rounds
    assert repo.trunk == ("a", "b", "d") and repo.ends[ids["c"]] == "failed"


@pytest.mark.parametrize("culprit", range(16))
def test_one_slot_bisects_by_halves(culprit):
    repo = Repo(parallel=1, batch=16)
    repo.breaks = [{culprit}]
    for pull in range(16):
        repo.command(pull)
    assert repo.drain() <= 1 + 4 + 1
    assert repo.trunk == tuple(pull for pull in range(16) if pull != culprit)


def test_a_failure_is_kept_and_blames_nobody_while_the_request_ahead_is_untested():
    failed, doomed = on_tip(CandidateState.FAILED, 1, 2), on_tip(CandidateState.PENDING, 1, 2, 3)
    steps = decide(singles(1, 2, 3), on_tip(CandidateState.PENDING, 1), failed, doomed)
    assert (steps.refuse, steps.drop, steps.build) == ((), (doomed,), ((1, 3),))


def test_spare_slots_test_the_line_without_each_suspect():
    steps = decide(singles(1, 2, 3), on_tip(CandidateState.FAILED, 1, 2), parallel=3, batch=2)
    assert set(steps.build) == {(1,), (1, 3), (2, 3)}


def test_a_passing_guess_waits_for_the_request_that_it_left_out():
    steps = decide(singles(1, 2, 3), on_tip(CandidateState.FAILED, 1, 2), on_tip(CandidateState.PASSED, 2, 3), batch=2)
    assert not steps.land and not steps.drop


@pytest.mark.parametrize("shorter", CandidateState)
def test_a_passing_longer_candidate_lands_everything_in_it(shorter):
    longer = on_tip(CandidateState.PASSED, 1, 2)
    steps = decide(singles(1, 2), on_tip(shorter, 1), longer)
    assert steps.land == longer and not steps.refuse


def test_a_time_out_frees_the_queue():
    stuck = on_tip(CandidateState.TIMED_OUT, 1)
    steps = decide(singles(1, 2), stuck, parallel=1)
    assert (steps.refuse, steps.drop) == ((Refusal(1, stuck),), ())
    steps = decide(singles(2), stuck, parallel=1)
    assert (steps.drop, steps.build) == ((stuck,), ((2,),))


@pytest.mark.parametrize("result", [CandidateState.PASSED, CandidateState.FAILED])
@pytest.mark.parametrize(("base", "ids"), [(None, (1,)), ("older", (1,)), ("tip", (1, 9)), ("tip", ())])
def test_a_stale_candidate_is_no_evidence(base, ids, result):
    stale = Candidate("stale", base, ids, result)
    steps = decide(singles(1), stale)
    assert (steps.refuse, steps.land, steps.drop, steps.build) == ((), None, (stale,), ((1,),))


def test_two_branches_that_disagree_about_one_commit_land_nothing():
    assert not decide(
        singles(1), on_tip(CandidateState.PASSED, 1), Candidate("twin", "tip", (1,), CandidateState.FAILED)
    ).land


def test_priority_goes_to_the_front_and_takes_the_slot():
    running = on_tip(CandidateState.PENDING, 1)
    steps = decide([*singles(1), Queued(2, 2, (2,), priority=True)], running, parallel=1)
    assert (steps.drop, steps.build) == ((running,), ((2,),))
    assert [place.request for place in steps.places] == [2, 1]


@pytest.mark.parametrize("result", CandidateState)
def test_a_freeze_keeps_results_and_acts_on_none(result):
    steps = decide(singles(1, 2), on_tip(result, 1), paused=True)
    assert (steps.refuse, steps.land, steps.drop, steps.build) == ((), None, (), ())
    assert steps.places[0].candidate == (1,)


@pytest.mark.parametrize(("breaks", "trunk", "end"), [([], ("a", "c"), "conflict"), ([{"a"}], ("b", "c"), "landed")])
def test_a_conflict_with_a_request_ahead_waits_for_its_outcome(breaks, trunk, end):
    repo = Repo()
    repo.breaks, repo.clashes = breaks, {frozenset("ab")}
    _, b, _ = (repo.command(name) for name in "abc")
    repo.wake()
    assert [place.held for place in repo.read().places] == [None, Held.CONFLICT, None]
    repo.drain()
    assert (repo.trunk, repo.ends[b]) == (trunk, end)


def test_the_lower_part_of_a_refused_stack_still_gets_its_turn():
    repo = Repo()
    repo.breaks = [{3}]
    top, lower = repo.command(1, 2, 3), repo.command(1, 2)
    assert repo.read().places[1].held is Held.INCLUDED
    repo.drain()
    assert repo.trunk == (1, 2) and repo.ends == {top: "failed", lower: "landed"}


def test_conflicts_are_asked_only_about_what_can_be_built_now():
    asked = []
    running = on_tip(CandidateState.PENDING, 0, 1)
    decide(singles(*range(500)), running, conflicts=lambda ahead, id: bool(asked.append(id)), parallel=2, batch=2)
    assert asked == [2, 3]


@pytest.mark.parametrize("settings", [{"parallel": 0}, {"batch": 0}])
def test_settings_that_would_stall_the_queue_are_an_error(settings):
    with pytest.raises(ValueError, match="at least 1"):
        decide(singles(1), **settings)


def random_history(seed):
    chance = random.Random(seed)
    repo = Repo(chance.choice([1, 2, 3, 5, 8]), chance.choice([1, 2, 4, 8]))
    stacks = [tuple(range(10 * n, 10 * n + chance.randint(1, 3))) for n in range(20)]
    pulls = [pull for stack in stacks for pull in stack]
    pushes = [f"push {n}" for n in range(4)]
    repo.breaks = [set(chance.sample(pulls, chance.randint(1, 2))) for _ in range(5)]
    repo.hangs = {chance.choice(pulls)}
    repo.clashes = {frozenset(chance.sample(pulls + pushes, 2)) for _ in range(12)}
    commanded = {}
    for _ in range(70):
        event = chance.random()
        if event < 0.5:
            stack = chance.choice(stacks)
            stack = stack[: chance.randint(1, len(stack))]
            commanded[repo.command(*stack, priority=chance.random() < 0.1)] = stack
        elif event < 0.85:
            for branch in repo.running():
                if chance.random() < 0.5:
                    repo.finish(branch)
        elif event < 0.9 and repo.waiting:
            repo.end(chance.choice(list(repo.waiting)), "cancelled")
        elif event < 0.94 and pushes:
            repo.trunk += (pushes.pop(),)
        else:
            repo.paused = chance.random() < 0.4
        if chance.random() < 0.6:
            repo.wake(killed=lambda: chance.random() < 0.1)
    repo.paused = False
    repo.drain()
    return repo, commanded


def test_random_histories_keep_every_promise():
    ends = Counter()
    for seed in range(150):
        try:
            repo, commanded = random_history(seed)
            assert repo.ends.keys() == commanded.keys()
            for id, stack in commanded.items():
                if repo.ends[id] == "landed":
                    assert all(repo.trunk.index(lower) < repo.trunk.index(upper) for lower, upper in pairwise(stack))
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        ends.update(repo.ends.values())
    assert all(ends[how] >= 50 for how in ("landed", "failed", "timed out", "conflict", "cancelled")), ends
