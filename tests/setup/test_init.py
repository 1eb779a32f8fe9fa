"""`mergebot init`, in real checkouts."""

import codecs
import importlib.metadata
import io
import json
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from mergebot.core import workflows
from mergebot.core.config import settings
from mergebot.core.model import Job, State
from mergebot.core.runs import listed
from mergebot.sandbox.scenario import WORKFLOW
from mergebot.setup import workflow

ROOT = Path(__file__).parents[2]
SETTINGS, OWN = Path(".github/mergebot.yml"), Path(".github/workflows/mergebot.yml")
RELAY = Path(".github/workflows/mergebot-relay.yml")


def git(*args):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *args]
    subprocess.run(command, check=True, capture_output=True)


@pytest.fixture
def init(world, tmp_path, monkeypatch):
    """Runs it in a new checkout, after adding the workflows that are given by name."""
    git("init", "--initial-branch=main", tmp_path / "checkout")
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    git("remote", "add", "origin", f"{world.repo.url}.git")
    OWN.parent.mkdir(parents=True)

    def run(*args, by=None, **files):
        for name, text in files.items():
            (OWN.parent / f"{name}.yml").write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return world.cli("init", *args, by=by)

    return run


def required():
    return settings.load(SETTINGS.read_text()).checks.required


def triggers():
    return yaml.safe_load(OWN.read_text())[True]


def heard():
    *names, relay = triggers()["workflow_run"]["workflows"]
    assert relay == yaml.safe_load(RELAY.read_text())["name"]
    return names


def ci(jobs, on="[pull_request, push]", name="CI"):
    """`{}` stands for an ordinary job."""
    return f"name: {name}\non: {on}\njobs: {jobs.replace('{}', '{steps: [run: make]}')}\n"


def test_it_writes_its_files_offline_and_lists_what_is_left(world, init):
    with world.requests() as sent:
        done = init(ci=WORKFLOW)
    assert (done.code, done.err, sent) == (0, "", [])
    assert required() == ["CI / test"]
    assert heard() == ["CI", "CodeQL"] and triggers()["push"] == {"branches": ["main"]}
    for step in ("placeholder", "init --labels", "app create --org acme", "gh secret set", "bypass", "mergebot doctor"):
        assert step in done.out.partition("Left to do:")[2]
    assert OWN.read_text().count("CHANGE") == 1 and "uses: OWNER/mergebot@main # CHANGE" in OWN.read_text()
    assert init().out.count("is up to date") == 3


@pytest.mark.parametrize(
    ("jobs", "globs", "reported"),
    [
        ("{a: {name: Unit tests}}", ["Unit tests"], ["Unit tests"]),
        ("{a: {strategy: {matrix: {v: [1, 2]}}}}", ["a*"], ["a (1)", "a", "a (a long value that is cu..."]),
        ("{a: {strategy: {matrix: {v: [1]}}}, a-docs: {if: x}}", ["a (*"], ["a (1)"]),
        (
            "{a: {name: 'py ${{ matrix.v }}-${{ matrix.os }} [x]', strategy: {matrix: {v: [1]}}}}",
            ["py * [x]"],
            ["py 1-mac [x]", "py ${{ matrix.v }}-${{ matrix.os }} [x]"],
        ),
        ("{a: {name: '${{ matrix.v }}', strategy: {matrix: {v: [1]}}}, b: {}}", ["*"], ["1", "b"]),
        ("{a: {}, b: {if: \"github.ref == 'refs/heads/main'\"}, c: {needs: b}, d: {needs: [a, c]}}", ["a"], ["a"]),
        ("{b: {if: x}, all: {needs: b, if: '${{ always() }}'}, no-run: {if: false}}", ["all"], ["all"]),
        # A list that left out a test which a failure can skip would let that one pass.
        ("{a: {}, b: {needs: a, strategy: {matrix: '${{ fromJSON(needs.a.outputs.m) }}'}}}", [], []),
        ("{a: {}, b: {needs: a, uses: acme/shared/.github/workflows/x.yml@v1}}", [], []),
        ("{a: {}, b: {needs: a, if: needs.a.outputs.go}, c: {needs: b, steps: [run: echo]}}", ["a", "b"], ["b"]),
        ("{a: {}, b: {continue-on-error: true}}", ["a"], ["a"]),
        ("{a: {continue-on-error: '${{ matrix.v }}', strategy: {matrix: {v: [true, false]}}}}", ["a*"], ["a (false)"]),
        ("{a: {if: \"github.repository == 'acme/widgets'\"}, b: {if: github.base_ref == 'main'}}", ["a"], ["a"]),
        ("{a: {}, b: {name: 'on ${{ github.event_name }}'}}", ["a"], ["a"]),
        ("{a: {uses: acme/shared/.github/workflows/x.yml@v1}}", ["a / *"], ["a / build"]),
        ("{a: {uses: ./.github/workflows/called.yml, with: {os: linux}}}", ["a / Build linux"], ["a / Build linux"]),
        (
            "{a: {uses: ./.github/workflows/called.yml, strategy: {matrix: {v: [1, 2]}}, with: {os: '${{matrix.v}}'}}}",
            ["a* / Build 1", "a* / Build 2"],
            ["a (1) / Build 1"],
        ),
        ("{a: {uses: ./.github/workflows/called.yml, if: \"github.event_name == 'pull_request'\"}}", [], []),
        ("{a: {uses: ./.github/workflows/gone.yml}, b: {uses: ./.github/workflows/ci.yml}}", [], []),
    ],
)
def test_required_globs_match_the_names_that_github_reports(init, jobs, globs, reported):
    called = ci("{x: {name: 'Build ${{ inputs.os }}'}, y: {if: inputs.deploy}}", on="workflow_call", name="Called")
    assert init(ci=ci(jobs), called=called).code == 0
    assert required() == [f"CI / {glob}" for glob in globs]
    assert all(listed(Job("1", name, State.PASSED, "CI"), required()) for name in reported)
    assert heard() == ["CI", "CodeQL"]


@pytest.mark.parametrize(
    ("on", "why"),
    [
        ("{pull_request: {paths: [docs/**]}}", "path filter"),
        ("{pull_request: {paths-ignore: ['*.md']}}", "path filter"),
        ("{pull_request: {branches: [release/*]}}", ""),
        ("{pull_request: {types: [labeled]}}", ""),
        ("pull_request", "no candidate"),
        ("{pull_request: null, push: {paths: [docs/**]}}", "path filter"),
        ("{pull_request: {types: [synchronize]}}", "`types`"),
        ("push", "no `pull_request` trigger"),
        ("pull_request_target", "no `pull_request` trigger"),
    ],
)
def test_a_workflow_that_some_pull_requests_miss_wakes_the_bot_but_is_not_required(init, on, why):
    init(ci=WORKFLOW, docs=ci("{a: {}}", on, "Docs"))
    assert required() == ["CI / test"] and why in SETTINGS.read_text().partition("Docs / *:")[2]
    assert heard() == ["CI", "Docs", "CodeQL"]


def test_nothing_is_required_if_that_would_let_skipped_tests_pass(init):
    init(lint=ci("{a: {}}", name="Lint"), ci=ci("{build: {}, test: {needs: build}}", "{pull_request: {paths: [a]}}"))
    assert required() == [] and "CI / test cannot be listed" in SETTINGS.read_text()


def test_filters_that_would_starve_stacks_trunk_and_the_queue_are_listed(init):
    out = init(ci=ci("{a: {}}", "{pull_request: {branches: [main]}, push: {tags: [v*]}}")).out
    assert "Add `gh/**`" in out and "Add `mergebot/queue/**`" in out and "Add a `push` trigger for `main`" in out
    out = init(ci=ci("{a: {}}", "{pull_request: null, push: {branches: [main, mergebot/queue/**]}}")).out
    assert "Add `" not in out and "`push` trigger" not in out


@pytest.mark.parametrize(
    ("names", "way"), [([], "--trial"), (["C++ [x]", "yes", "a: b # c", "né 🚀", "!*", None], "--full")]
)
def test_actionlint_accepts_what_it_writes(init, tool, names, way):
    files = {f"w{n}": WORKFLOW.replace("name: CI", f"name: {json.dumps(name, ensure_ascii=False)}" if name else "")
             for n, name in enumerate(names)}  # fmt: skip
    init(way, "--uses", "acme/lander@v1", "--trunk", "2.0", release=ci("{a: {}}", "{push: {tags: [v*]}}"), **files)
    done = subprocess.run([tool("actionlint"), OWN, RELAY], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "") and "CHANGE" not in OWN.read_text() + RELAY.read_text()
    escaped = [r"C\+\+ \[x\]", "yes", "a: b # c", "né 🚀", r"\!\*", ".github/workflows/w5.yml"]
    assert heard() == [*escaped[: len(names)], "CodeQL"]
    assert triggers()["push"] == {"branches": ["2.0"]} and len(required()) == len(names)


@hypothesis_settings(max_examples=25, derandomize=True, deadline=None)
@given(st.text("*+?![]\\#:'\" -a1.é🚀\t\n\x85\u2028", min_size=1, max_size=10))
def test_any_workflow_name_stays_text_and_wakes_the_bot(name):
    own = workflows.parse(str(OWN), workflow.render([name], ["main"], ["mergebot"], "acme/mergebot@v1"))
    assert workflow.wakes_for(own, name) and not workflow.wakes_for(own, f"{name}x")
    assert workflow.step(own)["uses"] == "acme/mergebot@v1"


def test_nothing_is_overwritten_unasked(init):
    init("--uses", "acme/lander@v1", ci=WORKFLOW)
    SETTINGS.write_text(mine := "handles: [lander]\nbranches: [release/*]\n")
    key = "          signing-key: ${{ secrets.KEY }}\n"
    OWN.write_text(before := OWN.read_text().replace("ubuntu-latest", "self-hosted") + key)
    out = init(lint=ci("{a: {}}", name="Lint")).out
    assert (SETTINGS.read_text(), OWN.read_text()) == (mine, before)
    assert "The end of `Lint` does not wake the bot" in out and out.count("`@lander` starts no run") == 2

    assert "does not wake" not in init("--replace", "workflow").out
    assert SETTINGS.read_text() == mine and "uses: acme/lander@v1" in OWN.read_text()
    assert "    runs-on: self-hosted\n" in OWN.read_text() and OWN.read_text().endswith(key)
    assert "'@lander'" in OWN.read_text() and "'@bot'" not in OWN.read_text()
    assert heard() == ["CI", "Lint", "CodeQL"]
    assert triggers()["push"]["branches"] == ["main"]


def test_the_workflow_of_an_earlier_version_stays_until_it_is_replaced(init):
    """The replacement keeps a workflow that has no file, and hears the CI that a label starts by a tag."""
    old = (ROOT / "tests/data/workflow-0.2.0.yml").read_text().replace("[CI]", "[CI, Copilot]")
    SETTINGS.write_text("ciflow: {labels: [ciflow/*]}\nlabels: {cc: {gpu: [bob]}}\n")
    out = init(ci=WORKFLOW, mergebot=old, slow=ci("{a: {}}", "{push: {tags: [ciflow/slow/*]}}", "Slow")).out
    assert OWN.read_text() == old and not RELAY.exists()
    for words in ("Reviews and labels do not wake", "`Slow` does not wake", "issue `gpu` starts no run"):
        assert words in out
    out = init("--replace", "workflow").out
    assert heard() == ["CI", "Slow", "CodeQL", "Copilot"] and "not wake" not in out and "starts no run" not in out
    assert f"git add {OWN} {RELAY}" in out and "up to date" in init().out.split(str(OWN))[1]


def test_at_a_terminal_it_shows_the_difference_and_asks(world, init, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("tests.world.io", type("io", (), {"StringIO": Terminal}))
    init("--no-input", ci=WORKFLOW)
    SETTINGS.write_text("handles: [mergebot, bot]\n")
    assert "-handles" in world.cli("init", stdin="\nn\n").out
    assert required() == [] and "merging" not in world.repo.labels
    world.cli("init", stdin="y\n\n")
    assert required() == ["CI / test"] and "merging" in world.repo.labels


def test_a_workflow_for_the_bot_under_another_name_is_not_doubled(init):
    init("--uses", "acme/mergebot@v1", ci=WORKFLOW)
    OWN.rename(OWN.with_name("land.yml"))
    assert "land.yml is up to date" in init().out and not OWN.exists()
    assert f"Delete `.github/workflows/land.yml`, `{RELAY}`" in init("--server").out


def test_the_server_gets_no_workflow_and_a_dry_run_nothing(world, init):
    assert "CI / test" in init("--dry-run", "--labels", by="ada", ci=WORKFLOW).out
    assert not SETTINGS.exists() and not OWN.exists() and "merging" not in world.repo.labels
    out = init("--server").out
    assert SETTINGS.exists() and not OWN.exists() and "mergebot serve" in out and "gh secret" not in out


def test_labels_are_created_once_and_those_that_exist_are_left(world, init):
    del world.repo.labels["release notes: core"], world.repo.labels["release notes: docs"]
    assert init("--labels", "--release-notes", by="ada", ci=WORKFLOW).code == 0
    assert {"merge blocking", "merged", "release notes: fixes", "unstable"} <= world.repo.labels.keys()
    with world.requests() as sent:
        assert "The labels exist." in init("--labels", by="ada").out
    assert not any(each.is_write for each in sent)


@pytest.mark.parametrize(("by", "cause"), [(None, "no GitHub token"), ("dave", "permissions")])
def test_the_files_stand_when_the_labels_fail(init, by, cause):
    done = init("--labels", by=by, ci=WORKFLOW)
    assert done.code == 2 and cause in done.err and "Left to do" in done.out and required() == ["CI / test"]


@pytest.mark.parametrize(
    ("url", "uses"),
    [
        ("https://github.com/acme/mergebot.git", "acme/mergebot@" + "a" * 40),
        ("ssh://git@github.com/acme/mergebot", "acme/mergebot@" + "a" * 40),
        ("https://example.com/acme/mergebot", workflow.PLACEHOLDER),
    ],
)
def test_uses_comes_from_the_installation(init, tmp_path, monkeypatch, url, uses):
    info = tmp_path / "site" / "mergebot-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: mergebot\nVersion: 1.0\n")
    (info / "direct_url.json").write_text(json.dumps({"url": url, "vcs_info": {"vcs": "git", "commit_id": "a" * 40}}))
    monkeypatch.syspath_prepend(info.parent)
    assert importlib.metadata.version("mergebot") == "1.0"
    init(ci=WORKFLOW)
    assert f"- uses: {uses}" in OWN.read_text()


def test_files_as_people_save_them(init):
    init(ci=WORKFLOW)
    clean = SETTINGS.read_text(), OWN.read_text()
    OWN.write_bytes(codecs.BOM_UTF8 + OWN.read_bytes().replace(b"\n", b"\r\n"))
    out = init(ci=codecs.BOM_UTF8 + WORKFLOW.replace("\n", "\r\n").encode()).out
    assert out.count("is up to date") == 3 and SETTINGS.read_text() == clean[0]
    out = init(tabs="on: push\njobs:\n\ta: {}", wide=WORKFLOW.encode("utf-16"), empty="").out
    assert "tabs.yml`, line 3" in out and "wide.yml` is not UTF-8" in out and "empty.yml` is no workflow" in out


def test_the_default_branch_is_the_remotes_whatever_is_checked_out(init, monkeypatch):
    git("commit", "--allow-empty", "-m", "Start")
    git("branch", "--move", "develop")
    git("switch", "--create", "feature")
    assert "--trunk" in init().err
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    top = Path.cwd()
    monkeypatch.chdir(OWN.parent)
    init()
    monkeypatch.chdir(top)
    assert triggers()["push"] == {"branches": ["develop"]}


def test_bad_input_writes_nothing(init, tmp_path):
    assert "OWNER/REPO@REF" in init("--uses", "acme/mergebot@v1\nrun: x").err
    assert "writes no workflow" in init("--server", "--uses", "a/b@c").err
    SETTINGS.with_suffix(".yaml").write_text("")
    assert "name it .github/mergebot.yml" in init().err
    assert not SETTINGS.exists() and not OWN.exists()
    shutil.rmtree(".github")
    (tmp_path / "elsewhere").mkdir()
    Path(".github").symlink_to(tmp_path / "elsewhere")
    assert "out of the checkout" in init().err and not list((tmp_path / "elsewhere").iterdir())
    shutil.rmtree(".git")
    assert "Run this in a checkout" in init().err


def written():
    return settings.load(SETTINGS.read_text())


def test_a_trial_has_no_key_and_cannot_push(init):
    done = init("--trial", "--uses", "acme/mergebot@v1", ci=WORKFLOW, queued=ci("{a: {}}", "merge_group", "Queued"))
    given = written()
    assert (given.landing.method, given.checks.publish, given.trunk.on_break) == ("none", True, "ignore")
    [(name, job)] = yaml.safe_load(OWN.read_text())["jobs"].items()
    assert name != "mergebot" and "environment" not in job and job["permissions"]["contents"] == "read"
    assert job["steps"] == [{"uses": "acme/mergebot@v1", "with": {"token": "${{ github.token }}"}}]
    assert "Queued" in heard() and "github-actions[bot]" in job["if"] and "synchronize" not in RELAY.read_text()
    assert triggers()["workflow_run"]["types"] == ["in_progress", "completed"]
    assert "App" not in done.out and "--labels" not in done.out
    assert init("--replace", "workflow", "--replace", "settings").out.count("is up to date") == 3
    assert "takes no --server" in init("--trial", "--server").err


def test_a_trial_gives_only_suitable_ci_to_merge_groups(init):
    deploy = "d: {if: \"github.ref == 'refs/heads/main'\", environment: live, steps: [run: make]}"
    files = {
        "ci": ci(f"{{a: {{}}, {deploy}}}", "{pull_request: {branches: [main]}, push: {branches: [main]}}"),
        "docs": ci("{a: {}}", "{pull_request: {paths: [docs/**]}}", "Docs"),
        "keyed": ci("{a: {steps: [run: 'make ${{ secrets.KEY }}']}}", name="Keyed"),
        "title": ci("{a: {steps: [run: 'lint ${{ github.event.pull_request.title }}']}}", "pull_request", "Title"),
    }

    def having(word):
        return [name for name in files if word in (OWN.parent / f"{name}.yml").read_text()]

    init("--trial", "--dry-run", "--edit-workflows", **files), init("--trial")
    assert having("merge_group") == []
    init("--edit-workflows")
    assert (having("merge_group"), having("mergebot/queue"), having("gh/")) == (["ci"], [], [])


def test_a_head_that_may_start_no_ci_wakes_a_trial(init):
    init("--trial", ci=ci("{a: {}}", "{pull_request: {paths: [src/**]}}"))
    assert {"opened", "synchronize"} <= set(yaml.safe_load(RELAY.read_text())[True]["pull_request"]["types"])


def test_going_to_a_trial_and_back_changes_only_their_keys(init):
    mine = "\ufeff# ours\r\nchecks:\r\n  retries: 3 # slow\r\n"
    SETTINGS.write_bytes(mine.encode())
    Path(".github/pytorch-probot.yml").write_text("ciflow_push_tags: [ciflow/slow]")
    init("--trial", ci=WORKFLOW)
    trial = mine.replace("checks:", "checks:\r\n  publish: true") + "landing:\r\n  method: none\r\n"
    assert SETTINGS.read_bytes().decode() == trial
    assert "make the App its source" in init("--full").out and "environment: mergebot" in OWN.read_text()
    gained = "trunk:\r\n  on_break: report\r\nciflow:\r\n  labels: [ciflow/slow]\r\n"
    assert SETTINGS.read_bytes().decode() == trial.replace("none", "auto") + gained
    for bare in ("", "# later", "checks:\nlanding: # later\n", "{queue: {batch: 2}, landing: {}, checks: {}}"):
        SETTINGS.write_text(bare)
        assert init("--trial").code == 0 and (written().landing.method, written().checks.publish) == ("none", True)
    SETTINGS.write_text("checks: {retrys: 3}")
    assert "retrys" in init("--trial").err and SETTINGS.read_text() == "checks: {retrys: 3}"


def test_it_learns_branches_the_cla_and_labels(world, init):
    git("commit", "--allow-empty", "-m", "Start")
    for name in ("release/2.0", "release/2.1", "release-1.9", "release-please--branches--main", "1.x", "fix-1.2"):
        git("update-ref", f"refs/remotes/origin/{name}", "HEAD")
    del world.repo.labels["release notes: core"], world.repo.labels["release notes: docs"]
    assert "No release-notes label" in init(by="ada", ci=WORKFLOW).out and not written().release_notes.required
    assert written().branches == ["release/*", "1.x", "release-1.9"] and not written().checks.cla

    pull = world.pull(labels=["changelog/added", "changelog/fixed", "changelog/needed", "skip-changelog"])
    world.status(pull, "license/cla"), world.status(pull, "clang")
    restarted = ci("{a: {if: \"github.event.label.name != 'merging'\"}}", "{pull_request: {types: [labeled]}}", "GPU")
    out = init("--replace", "settings", "--labels", by="ada", gpu=restarted).out
    notes = written().release_notes
    assert (notes.required, notes.prefix) == (True, "changelog/") and "skip-changelog" in notes.exempt
    assert (written().checks.cla, written().labels.by_check) == (["license/cla"], {"CLA Signed": "license/cla"})
    assert "cla signed" in world.repo.labels and "`CLA Signed` starts `.github/workflows/gpu.yml` again" in out
    init("--replace", "settings", "--no-release-notes", by="ada")
    assert not written().release_notes.required


def test_it_learns_from_the_files_when_github_fails(world, init):
    Path(".github/pytorch-probot.yml").write_text(
        "tracking_issue: 7\nciflow_push_tags: [ciflow/slow]\nlabeler_config: paths.yml\nmergebot: True\n"
    )
    Path(".github/paths.yml").write_text("'release notes: gpu': [gpu/**]")
    cla = ci("{sign: {steps: [uses: contributor-assistant/github-action@v2]}}", "pull_request_target", "Legal")
    world.sandbox.fail(".", 503, times=100)
    done = init(by="ada", ci=ci("{a: {}}", "{pull_request: {branches: [main, 'release/**']}}"), cla=cla)
    assert done.code == 0 and "were not read" in done.out and "`tracking_issue`" in done.out
    given = written()
    assert (given.branches, given.checks.cla, given.ciflow.labels) == (["release/*"], ["Legal / sign"], ["ciflow/slow"])
    assert given.labels.by_path == {"release notes: gpu": ["gpu/**"]} and given.release_notes.required
    Path(".github/paths.yml").write_text("- [")
    assert "paths.yml`, line" in init("--trial", "--replace", "settings").out and not written().ciflow.labels


LABELER = """
plain: ['docs/*', 'docs/**/*', './*.{md,rst}']
on: src/*
old: [{any: ['src/**', '!src/gen/**']}]
old and more: [{any: ['src/**', '!src/gen/**']}, lib/**, {all: [a/**]}]
new:
  - changed-files: [any-glob-to-any-file: [a/**, 'b[0-9]/**'], any-glob-to-all-files: c/**]
  - head-branch: ['^fix']
new but: [{all: [changed-files: [all-globs-to-any-file: ['src/**', '!**/*.md']]]}]
new and: [{all: [changed-files: [any-glob-to-any-file: a/**], base-branch: main]}]
max-files-changed: 100
"""


def test_it_carries_over_both_formats_of_the_labeler(init):
    Path(".github/labeler.yml").write_bytes(codecs.BOM_UTF8 + LABELER.replace("\n", "\r\n").encode())
    out = init(ci=WORKFLOW).out
    assert written().labels.by_path == {
        "plain": ["docs/**/*", "*.md", "*.rst"],
        "on": ["src/*", "-src/*/*"],
        "old": ["src/**", "-src/gen/**"],
        "old and more": ["lib/**"],
        "new": ["a/**"],
        "new but": ["src/**", "-**/*.md"],
    }
    lost = [line.rpartition("label ")[2] for line in out.splitlines() if "Not carried over" in line]
    assert lost == ["`old and more`.", "`new`.", "`new and`.", "`max-files-changed`."]
