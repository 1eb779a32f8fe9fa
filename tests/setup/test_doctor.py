"""`mergebot doctor`, and a newcomer's whole way to a first merge."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from benchmarks.server_rig import Server, take_events, until
from mergebot.core import workflows
from mergebot.core.relay import RELAY_WORKFLOW
from mergebot.github import manifest
from mergebot.sandbox import PASSING, RUNNING, Result, failing
from mergebot.sandbox.hub import app_key_pem
from mergebot.sandbox.scenario import WORKFLOW
from mergebot.setup import replay, starts, workflow
from tests.administration import Administration, Environment, browser

OWN = ".github/workflows/mergebot.yml"
TEXT = workflow.render(["CI"], ["main"], ["mergebot", "bot"], "acme/mergebot@v1")
RELAY = workflow.render_relay(["mergebot", "bot"])
OLD = WORKFLOW.replace("name: CI", "name: Old")
REQUIRED = "checks: {required: ['CI / test']}\n"


@pytest.fixture
def github(world, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return Administration(world)


def environment(world):
    return Environment({"MERGEBOT_PRIVATE_KEY": "…"}, {"MERGEBOT_APP_ID": str(world.hub.app.id)}, ["main"])


@pytest.fixture
def doctor(world, github):
    """A repository with nothing wrong. Gives what is not `ok`, as lines of "level: text fix"."""
    world.commit({OWN: TEXT, RELAY_WORKFLOW: RELAY, ".github/mergebot.yml": REQUIRED})
    world.label(world.pull(), "merge blocking", "skipped", "unstable", "release tracker")
    github.environments["mergebot"], github.workflow_runs = environment(world), ["skipped", "success"]

    def run(*args, by="ada", key=True, env=None):
        app = {"MERGEBOT_APP_ID": str(world.hub.app.id), "MERGEBOT_PRIVATE_KEY": app_key_pem()} if key else {}
        with world.requests() as sent:
            done = world.cli("doctor", "--repo", "acme/widgets", "--json", *args, by=by, env=app | (env or {}))
        assert done.err == "" and not any(each.is_write for each in sent)
        found = [each for each in json.loads(done.out)["findings"] if each["level"] != "ok"]
        assert all(each["fix"] for each in found) and done.code == any(each["level"] == "problem" for each in found)
        return [f"{each['level']}: {each['text']} {each['fix']}" for each in found]

    return run


def expect(found, *wanted):
    """Exactly these findings, in any order, each as its level and some of its words."""
    rest = list(found)
    for level, *words in wanted:
        matching = [each for each in rest if each.startswith(level) and all(word in each for word in words)]
        assert matching, f"no {level} with {words} in {found}"
        rest.remove(matching[0])
    assert rest == []


def test_each_token_says_what_it_cannot_see(world, github, doctor):
    rules = world.protect(approvals=1)
    github.bypass[rules] = {world.hub.app.id: "always"}
    no_key, no_secrets = ("unknown", "Without the App's key"), [("unknown", "is set")] * 2
    assert doctor() == []
    expect(doctor(by=None), *no_secrets)
    expect(doctor(key=False), no_key, ("unknown", "can bypass"))
    expect(doctor("--app-id", world.hub.app.id, key=False), no_key)
    expect(doctor(by="alice", key=False), no_key, ("unknown", "can bypass"), *no_secrets)
    token = world.hub.installation_token(world.hub.installation(world.repo))
    expect(doctor(key=False, env={"GITHUB_TOKEN": token}), no_key, *no_secrets)


def test_the_app(world, github, doctor):
    world.hub.app.permissions |= {"contents": "read", "actions": "read"}
    del world.hub.app.permissions["workflows"]
    expect(doctor(), ("problem", "`contents: write`"), ("warning", "re-run"), ("warning", "workflow files"))
    expect(doctor("--app-id", "7", by=None), ("problem", "does not accept"), ("unknown", "Nothing else"))
    github.suspended = True
    expect(doctor(by=None), ("problem", "suspended"), ("unknown", "Nothing else"))
    world.hub.installations.clear()
    expect(doctor(), ("problem", "not installed", "/mergebot/installations/new"))


def test_an_app_needs_to_write_checks_only_to_publish_one(world, doctor):
    world.hub.app.permissions["checks"] = "read"
    assert doctor() == []
    namesake = TEXT.replace("  bot:", "  mergebot:")
    world.commit({".github/mergebot.yml": "checks: {required: ['CI / test'], publish: true}", OWN: namesake})
    expect(
        doctor(),
        ("warning", "`checks: write`", "post the check"),
        ("warning", "is named `mergebot`"),
        ("warning", "hear CI start"),
    )


def test_a_trial(world, github, doctor):
    trial = workflow.render(["CI"], ["main"], ["mergebot", "bot"], "acme/mergebot@v1", trial=True, publishes=True)
    advice = "checks: {required: ['CI / test'], publish: true}\nlanding: {method: none}\n"
    world.commit({OWN: trial, ".github/mergebot.yml": advice})
    github.environments.clear(), world.hub.installations.clear()
    assert doctor(key=False) == doctor() == []
    world.protect(checks=("mergebot", "test"), other_rules=("MERGE_QUEUE",))
    world.commit(
        {OWN: trial.replace("checks: write", "checks: read"), ".github/mergebot.yml": advice + "stable_branch: ok"}
    )
    expect(
        doctor(key=False),
        ("problem", "`checks: write`"),
        ("warning", "cannot push", "`stable_branch`"),
        ("warning", "also requires `test`"),
        ("warning", "`merge_group` trigger"),
    )


def test_rulesets(world, github, doctor):
    world.protect(name="History", other_rules=("NON_FAST_FORWARD", "DELETION", "REQUIRED_LINEAR_HISTORY"))
    world.protect("mergebot/**", name="Everything", other_rules=("DELETION",))
    reviews = world.protect(name="Reviews", approvals=1)
    github.bypass[reviews] = {world.hub.app.id: "pull_request"}
    faults = ("problem", "cannot bypass `Reviews`", "Always allow"), ("warning", "`Everything` on `mergebot/queue/**`")
    expect(doctor(by="alice"), *faults, *[("unknown", "is set")] * 2)
    expect(doctor(key=False), *faults, ("unknown", "App's key"))
    world.repo.protections.clear()
    rules = world.protect(other_rules=("MERGE_QUEUE", "REQUIRED_SIGNATURES"))
    github.bypass[rules] = {world.hub.app.id: "always"}
    expect(doctor(), ("problem", "cannot honour", "merge_queue"), ("problem", "signed", "`signing-key`"))


def test_classic_protection(world, github, doctor):
    rule = world.protect(classic=True, approvals=1, checks=("test",))
    expect(doctor(), ("problem", "No App can bypass", "ruleset"), ("problem", "Allow specified actors"))
    rule.checks, github.bypass[rule] = (), {world.hub.app.id: "always"}
    assert doctor() == []
    del world.hub.app.permissions["administration"]
    expect(doctor(), ("warning", "`administration: read`"), ("problem", "may not read"))


def test_filters_stop_merges_only_where_stacks_or_the_queue_are_in_use(world, doctor):
    filtered = WORKFLOW.replace("pull_request:\n  push:", "pull_request: {branches: [main]}")
    world.commit({".github/workflows/ci.yml": filtered, ".github/workflows/bad.yml": "on: [push"})
    always = ("warning", "baseline"), ("warning", "bad.yml")
    expect(doctor(), *always, ("warning", "`gh/**`"), ("warning", "`mergebot/queue/**`"))
    world.stack(1)
    expect(doctor(), *always, ("problem", "`gh/**`"), ("warning", "`mergebot/queue/**`"))
    world.settings(REQUIRED + "queue: {always: true}")
    expect(doctor(), *always, ("problem", "`gh/**`"), ("problem", "`mergebot/queue/**`"))
    world.commit({".github/workflows/ci.yml": filtered.replace("[main]}", "[main]}\n  push:")})
    expect(doctor(), always[1], ("warning", "first tested in the queue"))


@pytest.mark.parametrize(
    ("on", "condition", "findings"),
    [
        ("{pull_request: null, push: null}", "true", []),
        ("{pull_request: {paths: [a]}, push: {branches: [main], paths: [a]}}", "true", [("problem", "nothing leaves")]),
        ("[pull_request, push]", "github.ref == 'refs/heads/main' || github.base_ref", [("problem", "keeps `a`")]),
        ("[pull_request, push]", "github.event_name == 'pull_request'", [("warning", "do not run `Old / a`")]),
        ("pull_request", "true", [("warning", "baseline"), ("warning", "without those tests")]),
        ("{pull_request: null, push: {paths: [a]}}", "true", [("warning", "filters paths differently")]),
    ],
)  # fmt: skip
def test_a_candidate_that_would_not_run_the_tests_is_never_ok(world, doctor, on, condition, findings):
    tests = f"name: Old\non: {on}\njobs: {{a: {{if: {condition}, steps: [run: make]}}}}"
    files = {".github/workflows/old.yml": tests, OWN: TEXT.replace("- CI", "- CI\n      - Old")}
    world.commit(files | {".github/mergebot.yml": REQUIRED + "queue: {always: true}"})
    expect(doctor(), *findings)


def test_a_condition_on_the_base_stops_stacks(world, doctor):
    job = "  slow: {if: github.base_ref == 'main' || github.event_name == 'push', steps: [run: make]}\n"
    world.commit({".github/workflows/ci.yml": WORKFLOW + job})
    [pull] = world.stack(1, ci={"test": PASSING, "slow": "skipped"})
    expect(doctor(), ("problem", "keeps `CI / slow` from ghstack's"))
    assert "Merge failed" in world.say(pull, "@mergebot merge")


def test_it_never_advises_to_deploy_from_a_candidate(world, doctor):
    job = "  site: {if: github.base_ref || github.ref == 'refs/heads/main', environment: live}\n"
    world.commit({".github/workflows/ci.yml": WORKFLOW + job})
    expect(doctor(), ("warning", "`merge -l`", "a workflow of its own"))
    assert "`site`" in world.say(world.pull(ci={"test": PASSING, "site": PASSING}), "@mergebot merge -l")
    world.settings("checks: {unstable: [CI]}")
    assert doctor() == []


def test_a_test_that_a_failure_can_skip_must_be_required_if_any_job_is(world, doctor):
    world.commit({".github/workflows/ci.yml": WORKFLOW + "  slow: {needs: test, steps: [run: make]}\n"})
    expect(doctor(), ("warning", "leaves out `CI / slow`"))


def test_red_commits_are_replayed_and_what_blocks_is_grouped_by_remedy(world, doctor):
    more = """\
  legs: {strategy: {matrix: {v: [a, b, c]}}, steps: [run: make]}
  live: {if: github.ref == 'refs/heads/main', environment: live}
"""
    fail_fast = ("warning", "cancels the other legs")
    silent = Result("failure", "##[group]Run make\n##[endgroup]\n##[error]Process completed with exit code 1.")
    cancelled = Result("cancelled", "##[error]The operation was canceled.")
    world.commit({".github/workflows/ci.yml": WORKFLOW + more}, ci={"test": PASSING, "live": silent})
    world.commit(ci={"test": failing("test_size"), "live": silent})
    expect(doctor(), fail_fast)
    world.commit(ci={"legs (a)": failing("test_size"), "legs (b)": cancelled, "legs (c)": cancelled})
    world.commit(ci=silent)
    world.commit(ci=Result("failure", None))
    world.clock.advance(3600)
    expect(
        doctor(),
        fail_fast,
        ("warning", "past 1 of 3 recent red commits"),
        ("warning", "`CI / legs (b)`", "1 more job", "In the workflow, set `fail-fast: false`"),
        ("warning", "`CI / test`", "`checks.patterns`"),
    )


def test_the_replay_downloads_a_bounded_number_of_logs(world, doctor, monkeypatch):
    monkeypatch.setattr(replay, "MAX_JOBS", 3)
    for _ in range(4):
        world.commit(ci=failing("test_size"))
    world.commit(ci=dict.fromkeys("abcd", failing("test_size")))
    with world.requests() as sent:
        assert doctor() == []
    assert sum(request.is_api and request.line.endswith("/logs") for request in sent) == 3


def test_only_checks_from_outside_actions_need_to_be_required(world, doctor):
    world.settings("")
    assert doctor() == []
    world.status(world.pull(), "buildkite")
    expect(doctor(), ("warning", "`buildkite` is due"))


def test_required_checks_are_held_against_recent_jobs(world, github, doctor):
    world.ci(world.pull(), {"spell": PASSING}, workflow="Docs")
    missed = world.pull()
    world.pull(ci={"test": PASSING, "slow": RUNNING})
    files = {".github/workflows/ci.yml": WORKFLOW + "  new: {runs-on: a}\n", ".github/workflows/old.yml": OLD}
    world.commit(files, ci={"test": PASSING, "deploy": PASSING})
    github.disabled.add("old.yml")
    world.settings("checks: {required: [CI / tset, Docs, CI / deploy, CI / new, ci / T*, Old], never_excuse: [audit]}")
    github.bypass[world.protect(checks=("test", "lint"))] = {world.hub.app.id: "always"}
    expect(
        doctor(),
        ("problem", "`CI / tset`", "Did you mean `CI / test`"),
        ("warning", "`Docs`", f"no job on #{missed.number},"),
        ("problem", "`CI / deploy`", "only on trunk"),
        ("unknown", "`CI / new`"),
        ("problem", "old.yml` is disabled"),
        ("warning", "`Old` does not wake"),
        ("warning", "`Docs`", "has no file"),
        ("problem", "`lint`, which `main` requires"),
        ("warning", "`audit`"),
    )


def test_teams_rules_settings_and_labels(world, github, doctor):
    world.team("core", "bob")
    rules = [
        {"name": "Core", "patterns": ["*"], "approved_by": ["acme/core", "acme/gone"]},
        {"name": "Docs", "patterns": ["docs"], "approved_by": ["acme/dcos"], "mandatory_checks_name": ["Lint"]},
    ]
    world.commit({".github/merge_rules.yaml": json.dumps(rules), ".github/CODEOWNERS": "* @acme/old # @acme/no\n"})
    github.bypass[world.protect(code_owners=True)] = {world.hub.app.id: "always"}
    world.settings(REQUIRED + "release_notes: {prefix: 'notes/', exempt: []}\nlabels: {cc: {gpu: [bob]}}\nqeue: {}")
    world.issue("Trunk is red", labels=["merge blocking"])
    expect(
        doctor(),
        ("problem", "`acme/dcos`, `acme/gone`, `acme/old`.", "Nobody can approve under `Docs`."),
        ("warning", "`Lint`"),
        ("problem", "line 4", "Did you mean `queue`"),
        ("problem", "`notes/`"),
        ("warning", "issue `gpu` starts no run"),
        ("warning", "`gpu`"),
        ("warning", "freezes merges"),
    )


def test_the_actions_workflow_and_environment(world, github, doctor):
    kept = github.environments["mergebot"]
    kept.branches, kept.secrets, github.disabled = ["release"], {}, {"mergebot.yml"}
    faulty = TEXT.replace("acme/mergebot@v1", workflow.PLACEHOLDER).replace("steps.app.outputs.token", "github.token")
    world.commit({OWN: faulty.replace("- CI", "- Old name")})
    expect(
        doctor(),
        ("problem", "placeholder"),
        ("problem", "`GITHUB_TOKEN`"),
        ("warning", "`CI` does not wake"),
        ("problem", "disabled_manually"),
        ("problem", "does not admit `main`"),
        ("problem", "gh secret set MERGEBOT_PRIVATE_KEY"),
    )
    world.commit({OWN: TEXT})
    kept.branches, github.shared.secrets["MERGEBOT_PRIVATE_KEY"], kept.variables["MERGEBOT_APP_ID"] = None, "…", "7"
    github.disabled, github.workflow_runs = set(), ["cancelled", "failure", "success"]
    expect(
        doctor(),
        ("warning", "`failure`", "/actions/runs/1"),
        ("warning", "any branch can use the environment"),
        ("warning", "secret of the repository"),
        ("warning", "is 7"),
    )


def test_a_workflow_that_misses_events_or_runs_where_the_key_must_not_go(world, doctor):
    world.ci(world.pull(), workflow="Code Quality")
    faulty = TEXT.replace("branches: [main]", "branches: [main, release/*]\n  pull_request_review:")
    world.commit({OWN: f"{faulty}concurrency: mergebot\n", RELAY_WORKFLOW: None})
    expect(
        doctor(),
        ("warning", "Reviews and labels do not wake", "mergebot init --replace workflow"),
        ("warning", "`pull_request_review`, `push`", "runs off `main`"),
        ("warning", "skipped can displace"),
        ("warning", "`Code Quality`", "has no file"),
    )


def test_the_servers_webhook(world, github, doctor):
    world.commit({OWN: None})
    expect(doctor(), ("problem", "Nothing runs the bot"))
    github.manifest, github.deliveries = manifest.template(), [401, 202]
    github.manifest["default_events"].remove("issue_comment")
    expect(doctor(), ("warning", "`issue_comment`"), ("warning", "MERGEBOT_WEBHOOK_SECRET"))
    github.manifest, github.deliveries = manifest.template(), [0]
    expect(doctor(), ("problem", "failed to connect"))
    world.commit({OWN: TEXT.replace("acme/mergebot@v1", "actions/checkout@v4")})
    github.workflow_runs = ["failure"] * 3 + ["success"]
    expect(doctor(), ("warning", "both would answer"), ("unknown", "No step"), ("problem", "none just before"))


def test_an_old_git_and_a_check_that_is_refused(github, doctor, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    (tmp_path / "git").chmod(0o755)
    github.fail("environments/mergebot", 403)
    found = doctor(env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"})
    expect(found, ("problem", "2.34.1"), ("unknown", "could not be finished"))


def test_bad_credentials_are_errors(world, github, tmp_path):
    (tmp_path / "key.pem").write_text("-----BEGIN nonsense")
    for args, cause in [
        ((), "--app-id and --key"),
        (("--key", tmp_path / "key.pem"), "App ID"),
        (("--app-id", "1", "--key", tmp_path / "gone.pem"), "No such file"),
        (("--app-id", "1", "--key", tmp_path / "key.pem"), "no RSA private key"),
    ]:
        done = world.cli("doctor", "--repo", "acme/widgets", *args, by=None)
        assert done.code == 2 and cause in done.err and "nonsense" not in done.text


@pytest.fixture
def checkout(world, github, tmp_path, monkeypatch):
    """Ada's clone of a protected repository that has never seen the bot. Gives a shell in it."""
    world.hub.installations.clear()
    world.protect(approvals=1, checks=("test",))
    header = f"http.extraHeader=Authorization: Bearer {world.hub.user_token('ada')}"
    options = ["-c", header, "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    subprocess.run(["git", "clone", "-q", *options, f"{world.repo.url}.git", tmp_path / "clone"], check=True)
    monkeypatch.chdir(tmp_path / "clone")
    return lambda line: subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout


def command(out, start):
    return next(line.strip() for line in out.splitlines() if line.strip().startswith(start))


def follow(world, github, shell, *init):
    """Does what `init` lists, with the commands that it prints. Returns its words."""
    done = world.cli("init", "--labels", *init, by="ada")
    before = world.cli("doctor", by="ada")
    assert (done.code, before.code) == (0, 1) and "is not installed" in before.out and "cannot bypass" in before.out
    world.hub.install(world.repo)
    github.bypass[world.repo.protections[0]] = {world.hub.app.id: "always"}
    shell(command(done.out, "git add") + " && git push")
    world.ci("main")
    return done.out


def test_from_nothing_to_a_first_merge_as_the_action(world, github, checkout):
    with browser():
        assert world.cli("app", "create", "--org", "acme", by=None).code == 0
    out = follow(world, github, checkout, "--uses", "acme/mergebot@v1")
    assert "`MERGEBOT_PRIVATE_KEY` is not set" in world.cli("doctor", by="ada").out
    key, id_ = (shlex.split(command(out, f"gh {kind} set"))[-1] for kind in ("secret", "variable"))
    assert (Path(key).read_text(), id_) == (app_key_pem(), str(world.hub.app.id))
    github.environments["mergebot"] = environment(world)
    stack = world.stack(2, ci=RUNNING, labels=["topic: not user facing"])
    after = world.cli("doctor", by="ada")
    assert after.code == 0 and "0 problems, 0 warnings" in after.out, after.text

    assert "Merge started" in world.say(stack[-1], "@mergebot merge")
    world.finish(stack[0]), world.finish(stack[1]), world.settle()
    assert world.landed() == stack


def from_the_readme(world, start):
    """Runs the README's command that starts so, as the admin."""
    line = command((Path(__file__).parents[2] / "README.md").read_text(), f"mergebot {start}")
    done = world.cli(*shlex.split(line.replace("ORG", "acme"), comments=True)[1:], by="ada")
    assert done.code == 0, done.text
    return done.out


def run_as_committed(world):
    """Delivers only the waiting events that the workflow on trunk takes."""
    own = workflows.parse(OWN, world.files()[OWN])
    for event in world.runner.take_events():
        if starts.takes_a_runner(own, event.name, event.payload):
            world.run(event)


def published(world, on, app):
    suites = [suite for suite in world.repo.suites[world.sha(on)] if suite.app is app]
    return [job.conclusion for suite in suites for job in suite.jobs if job.name == "mergebot"][-1]


def test_from_the_readme_through_a_trial_to_a_first_merge(world, github, checkout):
    hub, rules = world.hub, world.repo.protections[0]
    out = from_the_readme(world, "init --trial")
    checkout(command(out, "git add") + " && git push")
    assert "0 problems, 0 warnings" in from_the_readme(world, "doctor")

    # The workflow's own token is that of an App that every repository has, cut down to the job's permissions.
    ours, actions = hub.app, hub.app_named("github-actions")
    granted = yaml.safe_load(world.files()[OWN])["jobs"]["bot"]["permissions"]
    actions.permissions = {name.replace("-", "_"): level for name, level in granted.items()} | {"metadata": "read"}
    hub.app = actions
    hub.install(world.repo)
    world.ci("main", failing("test_upload"))
    unrelated, guilty = world.pull(ci=failing("test_upload")), world.pull(ci=failing("test_upload", "test_parse"))
    group = f"gh-readonly-queue/main/pr-{unrelated.number}-{world.sha()}"
    world.commit(branch=group, ci=None)
    world.ci(group, failing("test_upload")).event = "merge_group"
    with world.requests() as sent:
        run_as_committed(world)
        world.comment(unrelated, "@mergebot merge")
        run_as_committed(world)
    assert [published(world, on, actions) for on in (unrelated, group, guilty)] == ["success", "success", "failure"]
    assert "You can merge normally!" in world.said(unrelated) and not world.landed()
    assert "only advise" in world.said(unrelated) and not any(each.line.startswith("push") for each in sent)
    rules.checks, rules.checks_app = ("mergebot",), actions.id
    assert "requires the check `mergebot`." in from_the_readme(world, "doctor")

    hub.app = ours
    hub.installations.clear()
    with browser():
        from_the_readme(world, "app create")
    hub.install(world.repo)
    checkout("echo 'handles: [mergebot, lander]' >> .github/mergebot.yml")
    out = from_the_readme(world, "init --full")
    github.environments["mergebot"], github.bypass[rules] = environment(world), {ours.id: "always"}
    checkout(command(out, "git add") + " && git push")
    world.ci("main", failing("test_upload"))
    assert "Make the bot's App its source" in world.cli("doctor", by="ada").out
    rules.checks_app = ours.id
    assert "0 problems, 0 warnings" in from_the_readme(world, "doctor")
    world.comment(unrelated, "@lander merge")
    run_as_committed(world)
    assert world.landed() == [unrelated]


def test_from_nothing_to_a_first_merge_as_the_server(world, github, checkout, tmp_path):
    with browser():
        assert world.cli("app", "create", "--org", "acme", "--url", "https://bot.example.com", by=None).code == 0
    out = follow(world, github, checkout, "--server")
    printed = checkout(command(out, "set -a").replace("mergebot serve", "env")).splitlines()
    variables = dict(line.split("=", 1) for line in printed if line.startswith("MERGEBOT_"))
    assert OWN not in world.files()
    stack = world.stack(2)
    with Server(world.sandbox, tmp_path / "server", **variables) as server:

        def say(text):
            take_events(world.sandbox)
            world.comment(stack[-1], text)
            github.deliveries = [server.ready().post(*take_events(world.sandbox), github.webhook_secret)]
            until(lambda: server.pending() == 0, "the server to be idle")

        say("@mergebot status")
        [path] = re.findall(r"\]\(https://bot\.example\.com(/\S+)\)", world.bot_comments(stack[-1])[0].body)
        assert "You can merge normally!" in server.request(path)[1]
        say("@mergebot merge")
    assert world.landed() == stack
    after = world.cli("doctor", by="ada")
    assert after.code == 0 and "0 problems, 0 warnings, 0 unknown" in after.out, after.text


@pytest.mark.parametrize(
    "before, after, words",
    [
        ("", "", None),
        ("  push:", "  push:\n    branches: [main]", "Probes cannot run"),
        ("jobs:", "concurrency: ci\njobs:", "Probes cannot run"),
        ("  push:", "  push:\n    paths: [src/**]", "may keep it from starting"),
        ("- run: ./ci.sh", "- {run: ./ci.sh, if: \"github.ref == 'refs/heads/main'\"}", "keeps a probe from running"),
    ],
)
def test_it_says_when_probes_cannot_run(world, doctor, before, after, words):
    text = "name: CI\non:\n  pull_request:\n  push:\njobs:\n  test:\n    steps:\n      - run: ./ci.sh\n"
    settings = REQUIRED + "trunk: {on_break: report}\n"
    world.commit({".github/workflows/ci.yml": text.replace(before, after), ".github/mergebot.yml": settings})
    found = [finding for finding in doctor() if "probe" in finding.lower()]
    assert [words in finding for finding in found] == ([True] if words else [])
