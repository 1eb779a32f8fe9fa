"""A red trunk: the search for the culprit, the issue, the revert and the flaky tests."""

import json
import shutil

import pytest

from mergebot.sandbox import PASSING, RUNNING, Result, checks, failing, pytest_log
from mergebot.sandbox.model import Pull
from tests.workflows import USUAL, workflow

MERGE = "@mergebot merge"
WITH_PROBES = {"pull_request": None, "push": {"branches": ["main", "mergebot/queue/**"]}}
CUT_SHORT = Result(
    "failure",
    "##[group]Run pytest\npytest\n##[endgroup]\n=== short test summary info ===\n"
    "ERROR tests/test_a.py - ImportError: cannot import name 'spin'\n"
    "!!!!!!!! Interrupted: 1 error during collection !!!!!!!!\n1 error in 0.1s\n"
    "##[error]Process completed with exit code 2.",
)


class Trunk:
    """CI on which a commit's files decide the result."""

    def __init__(self, world):
        self.world, self.jobs_run, self._started = world, 0, set()

    def set_up(self, settings="trunk: {on_break: report}", on=WITH_PROBES, jobs=("test",), more=""):
        [(path, text)] = workflow({"test": {}}, on).items()
        self.jobs = jobs
        self.world.commit({path: text + more, ".github/mergebot.yml": settings}, ci=dict.fromkeys(jobs, PASSING))
        self._started.add(("main", self.world.sha()))
        return self

    def land(self, *names):
        pulls = self.world.stack({f"Add {name}": {name: "x\n"} for name in names})
        self.world.say(pulls[-1], MERGE)
        assert pulls[-1] in self.world.landed()
        return pulls

    def squash(self, name):
        """Lands by GitHub's button, which costs no run of the bot's."""
        pull = self.world.pull(f"Add {name}", {name: "x\n"})
        self.world.press_merge(pull)
        return pull

    def round(self, judge):
        """Starts CI on trunk's tip and on each probe, ends all that runs, and wakes the bot."""
        world = self.world
        for branch in ["main", *self.probes()]:
            if (branch, world.sha(branch)) not in self._started:
                self._started.add((branch, world.sha(branch)))
                world.ci(branch, dict.fromkeys(self.jobs, RUNNING))
        going = [run for runs in world.repo.suites.values() for run in runs if not run.conclusion]
        for run in going:
            ends = judge(set(world.files(run.sha)))
            self.jobs_run += sum(not job.conclusion for job in run.latest)
            world.finish(run, ends)
        if going:
            world.run(world.runner.take_events()[-1])  # as the concurrency group would have it
        return bool(going)

    def run(self, judge):
        assert not all(self.round(judge) for _ in range(12)), "CI never comes to rest"

    def probes(self):
        return [ref.removeprefix("refs/heads/") for ref in self.world.repo.refs if "mergebot/queue/" in ref]

    def issues(self, label="broken trunk"):
        every = self.world.repo.issues.values()
        return [issue for issue in every if not isinstance(issue, Pull) and label in issue.label_names]

    def blamed(self):
        return [pull for pull in self.world.repo.pulls if "broke trunk" in self.world.said(pull)]


@pytest.fixture
def trunk(world):
    return Trunk(world)


def broken_by(**tests):
    return lambda files: failing(*found) if (found := [tests[name] for name in tests if name in files]) else PASSING


def test_the_culprit_is_found_inside_a_stack_and_the_line_to_paste_reverts_it(world, trunk):
    pulls = trunk.set_up().land(*"abcdef")
    trunk.run(broken_by(d="test_spin"))
    [issue] = trunk.issues()
    assert trunk.blamed() == [pulls[3]] and not trunk.probes() and issue.state == "OPEN"
    assert "test_spin" in issue.title and f"#{pulls[3].number}" in issue.body and "confirmed" in issue.body
    other = world.pull(ci=failing("test_spin"))
    assert f"[issue {issue.number}]" in world.say(other, "@mergebot status")
    [line] = [line for line in world.said(pulls[3]).splitlines() if line.startswith("@mergebot revert")]
    assert line.endswith("-c landrace") and "Reverted" in world.say(pulls[3], line, by="bob")
    trunk.run(broken_by(d="test_spin"))
    assert issue.state == "CLOSED" and len(trunk.issues()) == 1


def test_jobs_that_fail_alike_share_one_issue_and_one_search(world, trunk):
    pull = trunk.set_up(jobs=("test (linux)", "test (mac)", "test (windows)")).squash("a")
    trunk.run(broken_by(a="test_spin"))
    [issue] = trunk.issues()
    assert trunk.blamed() == [pull] and "test (windows)" in issue.body and trunk.jobs_run <= 3 + 3


def test_only_the_shard_that_failed_runs_again_and_the_parent_runs_whole(world, trunk):
    parent_runs = trunk.set_up(jobs=("test (1, 2)", "test (2, 2)")).world.repo.suites[world.sha()]
    pull = trunk.squash("a")
    trunk.run(lambda files: {"test (2, 2)": broken_by(a="test_spin")(files)})
    assert trunk.blamed() == [pull] and len(parent_runs[0].jobs) == 4
    assert [job.name for job in world.repo.suites[world.sha()][0].jobs].count("test (1, 2)") == 1


def test_a_failure_that_github_copied_into_a_new_attempt_has_not_shown_twice(world, trunk):
    trunk.set_up().squash("a")
    run = world.ci("main", {"test": failing("test_spin"), "lint": PASSING})
    first = run.jobs[0]
    checks.rerun(run, whole=True)
    world.finish(run, {"test": failing("test_spin")})
    run.latest[0].started_at, run.latest[0].completed_at = first.started_at, first.completed_at
    world.sweep()
    assert not trunk.issues() and run.attempt == 3


def test_a_commit_that_was_cut_short_is_no_alibi_for_those_before_it(world, trunk):
    trunk.set_up("trunk: {on_break: revert}").land("a", "typo", "fix")

    def judge(files):
        return CUT_SHORT if "typo" in files and "fix" not in files else broken_by(typo="test_spin")(files)

    trunk.run(judge)
    [issue] = trunk.issues()
    assert not trunk.blamed() and "2 suspects" in issue.body and "fix" in world.files() and not trunk.probes()


def test_an_outside_cause_blames_nobody_and_its_issue_stays_closed_if_a_person_closes_it(world, trunk):
    trunk.set_up("trunk: {on_break: revert}").squash("a")
    trunk.run(lambda files: failing("test_download"))
    [issue] = trunk.issues()
    assert "outside the repository" in issue.body and not trunk.blamed() and "a" in world.files()
    world.close(issue), world.commit(ci=None)
    trunk.run(lambda files: failing("test_download"))
    assert [each.state for each in trunk.issues()] == ["CLOSED"]


def test_settled_breakages_cost_no_old_logs_and_hide_neither_a_second_one_nor_their_own_return(world, trunk):
    trunk.set_up()
    for name in "ab":
        world.commit({name: "x\n"}, f"Add {name}", ci=None)
        trunk.run(broken_by(a="test_one", b="test_two"))
    for _ in range(3):
        world.commit(ci=failing("test_one", "test_two"))
    with world.requests() as sent:
        world.sweep()
    assert sum(request.kind == "log" for request in sent) == 1
    assert [issue.state for issue in trunk.issues()] == ["OPEN", "OPEN"] and "Add b" in trunk.issues()[1].body
    world.commit(), world.commit(message="Again", ci=failing("test_one"))
    assert breakages(world) == [("CI / test", ["Again"])]


def test_two_culprits_are_reverted_in_one_run_and_each_issue_is_titled_for_its_own(world, trunk):
    trunk.set_up("trunk: {on_break: revert}")
    pulls = [world.pull(f"Add {name}", {name: "x\n"}) for name in "ab"]
    world.press_merge(pulls[0], "merge"), world.press_merge(pulls[1], "squash")
    while not trunk.blamed():
        assert trunk.round(broken_by(a="test_one", b="test_two"))
    assert trunk.blamed() == pulls and not {"a", "b"} & set(world.files()) and not trunk.probes()
    assert [issue.title.split("::")[1] for issue in trunk.issues()] == [
        "test_one in CI / test",
        "test_two in CI / test",
    ]


def test_a_change_that_only_rewords_a_failure_is_not_reverted(world, trunk):
    trunk.set_up("trunk: {on_break: revert}")
    world.commit(ci=failing("test_spin"))
    pull = trunk.squash("a")
    trunk.run(lambda files: failing("test_spin", error="KeyError: 'x'") if "a" in files else failing("test_spin"))
    assert "a" in world.files() and "failed on its parent too" in world.said(pull)


def test_a_refused_re_run_is_tried_again_and_a_rewritten_issue_is_not_opened_twice(world, trunk):
    trunk.set_up()
    world.commit({"a": "x\n"}, ci=None)
    world.sandbox.fail("POST .*/rerun", 403)
    trunk.run(broken_by(a="test_spin"))
    [issue] = trunk.issues()
    assert "would not let me" in issue.body
    world.sweep()
    world.edit(issue, "I am on it.", by="bob")
    trunk.run(broken_by(a="test_spin"))
    assert trunk.issues() == [issue] and "is confirmed:" in issue.body


def test_with_issues_off_the_culprit_is_told_and_a_probe_that_starts_nothing_is_not_repeated(world, trunk):
    trunk.set_up("trunk: {on_break: revert}")
    world.sandbox.fail("POST .*/issues$", 410, times=None)
    pull = trunk.squash("a")
    trunk.run(broken_by(a="test_one"))
    assert trunk.blamed() == [pull] and "a" in world.files()
    world.commit(ci=None)
    for _ in range(2):
        world.commit(ci=failing("test_one", "test_two"))
    world.sweep()
    [probe] = trunk.probes()
    world.clock.advance(16 * 60), world.sweep(), world.sweep()
    assert trunk.probes() == [probe]


def test_a_pass_that_skipped_the_failing_step_is_no_alibi(world):
    for title, end in {"Break": "failure", "Edit docs": "skipped", "Innocent": "failure"}.items():
        sha = world.commit(message=title, ci=failing() if end == "failure" else PASSING)
        world.repo.suites[sha][0].jobs[0].steps = {"Filter paths": "success", "Test": end}
    assert breakages(world) == [("CI / test", ["Break"])]


def test_a_pass_is_as_old_as_its_oldest_shard(world, trunk):
    trunk.set_up(jobs=("test (1, 2)", "test (2, 2)"))
    old = {"test (1, 2)": failing("test_old"), "test (2, 2)": PASSING}
    parent_run = world.ci(world.commit(ci=None), old)
    world.commit(ci=None)
    for _ in range(2):
        run = world.ci("main", old | {"test (2, 2)": failing("test_new")})
        world.rerun(parent_run), world.finish(parent_run, old)
    world.rerun(run), world.finish(run, failing("test_old", "test_new"))
    found = json.loads(world.cli("trunk", "--repo", "acme/widgets", "--json").out)["breakages"]
    assert [row["finding"] for row in found if "test_new" in row["signatures"][0]] == ["searching"]


def test_trunk_stays_red_under_a_lost_runner_and_under_a_long_stack_that_is_still_running(world):
    world.commit(message="Break", ci=failing())
    world.commit(ci=Result("failure", "##[error]The runner has received a shutdown signal."))
    for _ in range(25):
        world.commit(ci=None)
    world.ci("main", RUNNING), world.ci("main", workflow="Lint")
    assert breakages(world) == [("CI / test", ["Break"])]


@pytest.mark.parametrize("writes", [2, 5, 6, 9])
def test_it_reverts_once_wherever_it_is_killed(world, trunk, writes):
    low, top = trunk.set_up("trunk: {on_break: revert}").land("a", "b")
    world.die_after(writes)
    for _ in range(2):
        trunk.run(broken_by(a="test_spin"))
        world.sweep()
    assert world.died and sum(commit.title.startswith("Revert") for commit in world.log()) == 2
    assert [issue.state for issue in trunk.issues()] == ["CLOSED"] and not trunk.probes()
    assert trunk.blamed() == [low]
    assert all("Reverted" in pull.label_names and pull.state == "OPEN" for pull in (low, top))


@pytest.mark.parametrize("guard", ["a dependant's label", "the limit", "a revert", "a conflict", "cut short since"])
def test_it_only_reports(world, trunk, guard):
    trunk.set_up(f"trunk: {{on_break: revert, max_reverts: {0 if guard == 'the limit' else 1}}}")
    titles = {'Revert "Tidy up"' if guard == "a revert" else "Add a": {"a": "x\n"}, "Add b": {"b": "x\n"}}
    low, top = world.stack(titles)
    world.say(top, MERGE)
    if guard == "a dependant's label":
        world.label(top, "no autorevert")
    if guard == "a conflict":
        world.commit({"a": "y\n"}, ci=None)
    trunk.round(broken_by(a="test_spin"))
    if guard == "cut short since":
        world.commit({"typo": "x\n"}, ci=None)
    trunk.run(lambda files: CUT_SHORT if "typo" in files else broken_by(a="test_spin")(files))
    assert "a" in world.files() and low in trunk.blamed() and "I have not reverted it" in world.said(low)


def test_a_change_is_not_reverted_a_second_time(world, trunk):
    [pull] = trunk.set_up("trunk: {on_break: revert}").land("a")
    trunk.run(broken_by(a="test_spin"))
    assert "a" not in world.files()
    world.approve(pull), world.ci(pull), world.say(pull, MERGE)
    trunk.run(broken_by(a="test_spin"))
    assert "a" in world.files() and "once before" in world.said(pull)
    assert [issue.state for issue in trunk.issues()] == ["CLOSED", "OPEN"]


def test_where_a_re_run_would_cancel_trunks_newest_run_it_probes_instead(world, trunk):
    more = "concurrency: {group: 'ci-${{ github.ref }}', cancel-in-progress: true}\n"
    pull = trunk.set_up(more=more).squash("a")
    trunk.run(broken_by(a="test_spin"))
    assert trunk.blamed() == [pull] and not trunk.probes()
    assert all(run.attempt == 1 for runs in world.repo.suites.values() for run in runs)


@pytest.mark.parametrize("why", ["no trigger", "a rule"])
def test_without_probes_it_names_the_suspects_and_says_why(world, trunk, why):
    trunk.set_up(on=USUAL if why == "no trigger" else WITH_PROBES).land("a", "b")
    if why == "a rule":
        world.repo.rejected_branches = ["mergebot/queue/*"]
    trunk.run(broken_by(a="test_spin"))
    [issue] = trunk.issues()
    assert "2 suspects" in issue.body and "probe" in issue.body and not trunk.blamed() and not trunk.probes()


def test_the_queue_leaves_probes_alone_and_others_land_while_trunk_runs_again(world, trunk):
    trunk.set_up().land("a", "b", "c")
    while not trunk.probes():
        assert trunk.round(broken_by(b="test_spin"))
    before = trunk.probes()
    if (on_the_tip := world.repo.suites[world.sha()][0]).conclusion:
        world.rerun(on_the_tip)
    other = world.pull(ci=failing("test_spin"))
    world.say(other, MERGE), world.sweep()
    assert other in world.landed() and set(before) <= set(trunk.probes())


def test_a_flaky_test_gets_one_issue_that_counts_earns_re_runs_and_closes_when_quiet(world, trunk):
    trunk.set_up()
    for _ in range(2):
        world.commit(ci=None)
        ends = iter([failing("test_timing")])
        trunk.run(lambda files, ends=ends: next(ends, PASSING))
    [issue] = trunk.issues("flaky")
    assert issue.title == "FLAKY tests/test_widgets.py::test_timing" and "2 times" in issue.body and not trunk.issues()
    for _ in range(10):  # until the flakes are no longer among the recent commits
        world.commit()
    pull = world.pull(ci=failing("test_timing"))
    assert "Merge started" in world.say(pull, MERGE) and world.repo.suites[pull.head][0].attempt == 2
    world.close(pull), world.clock.advance(15 * 86400), world.sweep()
    assert issue.state == "CLOSED"


def test_more_flakes_in_one_job_than_a_run_reports_are_all_counted(world, trunk):
    trunk.set_up()
    run = world.ci(world.commit(ci=None), failing(*(f"test_{name}" for name in "abcdef")))
    world.rerun(run), world.finish(run), world.sweep(), world.sweep()
    assert len(trunk.issues("flaky")) == 6


def test_a_hostile_test_name_stays_text(world, trunk):
    pull = trunk.set_up().squash("a")
    log = pytest_log('test_x[@carol " -c ghfirst $(id) `x`]')
    trunk.run(lambda files: Result("failure", log) if "a" in files else PASSING)
    [line] = [line for line in world.said(pull).splitlines() if line.startswith("@mergebot revert")]
    assert line.count('"') == 2 and not set("$`@") & set(line[1:])


def breakages(world):
    done = world.cli("trunk", "--repo", "acme/widgets", "--json")
    found = json.loads(done.out)["breakages"]
    assert done.code == bool(found)
    return [(row["job"], [suspect["title"] for suspect in row["suspects"]]) for row in found]


def test_the_command_follows_each_signature_and_writes_nothing(world):
    assert world.cli("trunk", "--repo", "acme/widgets").out == "main of acme/widgets is green.\n"
    world.commit(message="Break one", ci=failing("test_one"))
    low, top = world.stack(2)
    world.say(top, MERGE)
    world.ci("main", failing("test_one", "test_two"))
    with world.requests() as sent:
        found, text = breakages(world), world.cli("trunk", "--repo", "acme/widgets").out
    parts = [f"Part 1 (#{low.number})", f"Part 2 (#{top.number})"]
    assert found == [("CI / test", ["Break one"]), ("CI / test", parts)] and not any(each.is_write for each in sent)
    assert "is red: 2 breakages" in text and "test_two" in text and "mergebot revert acme/widgets#" in text


def test_a_time_out_and_a_workflow_that_cannot_start_are_red_and_what_was_removed_is_not(world):
    late = Result("cancelled", "##[error]The job has exceeded the maximum execution time of 1h0m0s")
    world.commit(workflow({"old": {}}, name="Old"), "Add", ci={"test": PASSING, "lint": PASSING})
    world.ci("main", workflow="Old"), world.ci("main", workflow="Docs")
    world.commit(message="Break all", ci={"test": late, "lint": failing()})
    world.ci("main", failing(), workflow="Old"), world.ci("main", workflow="Docs", stopped="startup_failure")
    assert dict(breakages(world)) == {job: ["Break all"] for job in ("CI / test", "CI / lint", "Old / test", "Docs")}
    world.commit({".github/workflows/old.yml": None}, ci={"test": PASSING})
    assert dict(breakages(world)).keys() == {"Docs"}


def test_a_log_that_github_does_not_give_neither_reads_as_green_nor_closes_the_issue(world, trunk):
    trunk.set_up().squash("a")
    trunk.run(broken_by(a="test_spin"))
    shutil.rmtree(world.runner.folder / "cache" / "logs")
    world.sandbox.fail("GET .*/logs", times=None)
    world.sweep()
    assert [issue.state for issue in trunk.issues()] == ["OPEN"]
    assert world.cli("trunk", "--repo", "acme/widgets").code == 2
