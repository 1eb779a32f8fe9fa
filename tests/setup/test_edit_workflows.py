"""`mergebot init --edit-workflows`: what it adds, what it leaves alone, and what it leaves to a person."""

import io
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mergebot.cli.commands import app
from mergebot.core import workflows
from mergebot.core.config.settings import Settings
from mergebot.setup import gaps
from mergebot.setup.files import Files
from tests.setup.test_init import git, init, required  # noqa: F401

CI = Path(".github/workflows/ci.yml")
QUEUE = "mergebot/queue/**"
TEST = "test: {runs-on: ubuntu-latest, steps: [run: make]}"
JOBS = f"jobs:\n  {TEST}\n"
MAIN_ONLY = "on: {pull_request: {branches: [main]}, push: {branches: [main]}}\n"


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Runs it in a new checkout, with this text as ci.yml and other workflows by name. Gives what it prints."""
    git("init", "--initial-branch=main", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    CI.parent.mkdir(parents=True)

    def run(text, *args, **others):
        for name, content in {"ci": text, **others}.items():
            CI.with_stem(name).write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        done = CliRunner().invoke(app, ["init", "--edit-workflows", *args], catch_exceptions=False)
        assert done.exit_code == 0
        return done.output

    return run


def events():
    return yaml.safe_load(CI.read_text())[True]


def test_it_changes_only_what_it_must_and_only_once(edit, tool):
    marked = """\
        name: Tests  # a comment
        on:
          # why
          pull_request:
            branches:
            - 'main'  # trunk
    +       - 'gh/**'
            paths-ignore: ['docs/**']
          push:
    -       branches: [ "main", "v*", "!v0" ]
    +       branches: [ "main", "v*", "!v0", "mergebot/queue/**" ]
            paths-ignore: ['docs/**']

        jobs:
          test:
            runs-on: ubuntu-latest
            strategy: # every version
    +         fail-fast: false
              matrix:
                python: [3.10, '3.11']
            steps:
              - run: make
          other:
            runs-on: ubuntu-latest
    -       strategy: {matrix: {v: [1, 2]}, fail-fast: true}
    +       strategy: {matrix: {v: [1, 2]}, fail-fast: false}
            steps: [run: make]
    """
    lines = dedent(marked).splitlines(keepends=True)
    before, after = ("".join(line[4:] for line in lines if line[0] != sign) for sign in "+-")
    assert "+      fail-fast: false" in edit(before, "--dry-run") and CI.read_text() == before
    out = edit(before)
    assert CI.read_text() == after and f"git add {CI} " in out and "Add `" not in out
    assert subprocess.run([tool("actionlint"), CI], capture_output=True).returncode == 0
    assert "no edit to make" in edit(after) and CI.read_text() == after


PUSH = f"  push:\n    branches: [main, {QUEUE}]\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("on: push\n", "on: push\n"),
        ("on: [push, pull_request]\n", "on: [push, pull_request]\n"),
        ("on: pull_request # why\n", f"on: # why\n{PUSH}  pull_request:\n"),
        ("'on': [pull_request, \"merge_group\"]\n", f"'on':\n{PUSH}  pull_request:\n  \"merge_group\":\n"),
        ("on:\n- pull_request # why\n- merge_group\n", f"on:\n{PUSH}  pull_request: # why\n  merge_group:\n"),
        (
            "on:\n  pull_request:\n    branches: main\t# why\n  push:\n    tags: [v*]\n",
            f"on:\n  pull_request:\n    branches: [main, gh/**]\t# why\n{PUSH}    tags: [v*]\n",
        ),
        (
            "on:\n  pull_request: {paths: ['**.c']}\n",
            f"on:\n{PUSH}    paths: [\"**.c\"]\n  pull_request: {{paths: ['**.c']}}\n",
        ),
        ("on: {pull_request}\n", f"on: {{push: {{branches: [main, {QUEUE}]}}, pull_request}}\n"),
        ("on: {pull_request: {branches-ignore: [x]}, push: {branches-ignore: [x]}}\n",) * 2,
    ],
)
def test_each_way_to_write_triggers(edit, before, after):
    edit(before + JOBS)
    assert CI.read_text() == after + JOBS
    assert required() or "paths" in before or before == "on: push\n"


def test_bytes_as_people_save_them_are_kept(edit):
    text = b"\xef\xbb\xbf# \xf0\x9f\x9a\x80 Jos\xe9\r\n" + JOBS.encode().replace(b"\n", b"\r\n")
    text += b"on:\r\n  pull_request:\r\n  push:\r\n    branches:\r\n      - main"
    edit(text)
    assert CI.read_bytes() == text + b"\r\n      - mergebot/queue/**"


def test_an_anchor_is_edited_only_if_all_who_share_it_need_the_edit(edit):
    text = """\
        on:
          pull_request: {branches: &trunk [main]}
          push: {branches: *trunk}
        jobs:
          a:
            strategy: &legs
              matrix: {v: [1, 2]}
          b:
            strategy: *legs
    """
    out = edit(text)
    assert CI.read_text() == dedent(text).replace("&legs\n", "&legs\n      fail-fast: false\n")
    assert out.count("leaves that to you: an anchor") == 2 and "Set `fail-fast" not in out


@pytest.mark.parametrize("filter_", ["branches-ignore: ['gh/**']", "branches: ['**', '!gh/**']"])
def test_a_branch_that_is_excluded_on_purpose_is_left_to_a_person(edit, filter_):
    out = edit(text := f"on: {{pull_request: {{{filter_}}}, push: null}}\n{JOBS}")
    assert CI.read_text() == text and "Narrow the pattern" in out


ON_PUSH = "if: github.event_name == 'push'"
DOCKER = "uses: docker/build-push-action@v6, with: {push: \"${{ github.event_name != 'pull_request' }}\"}"


@pytest.mark.parametrize(
    ("job", "on_stacks", "on_candidates"),
    [
        (f"x: {{{ON_PUSH}, steps: [run: ./go.sh]}}", True, False),
        (f"x: {{steps: [{{{ON_PUSH}, run: ./go.sh}}]}}", True, False),
        (f"x: {{steps: [{{{DOCKER}}}]}}", True, False),
        (f"x: {{{ON_PUSH}}}, y: {{needs: x, environment: live}}", True, False),
        ("x: {env: {DEPLOY: \"${{ github.event_name == 'push' }}\"}, steps: [run: ./go.sh]}", True, False),
        ("x: {environment: preview}", False, False),
        ("x: {permissions: {id-token: write}}", False, False),
        ("deploy-docs: {if: needs.test.outputs.go, needs: test}", False, False),
        ("x: {steps: [run: npm publish]}", False, False),
        ("x: {steps: [run: ./gradlew publishToSonatype]}", False, False),
        ("x: {steps: [uses: peaceiris/actions-gh-pages@v4]}", False, False),
        ("x: {env: {T: '${{ secrets.PYPI_TOKEN }}'}, steps: [run: make]}", False, False),
        ("x: {uses: ./.github/workflows/called.yml, with: {go: true}}", False, False),
        ("x: {uses: acme/shared/.github/workflows/ci.yml@v1, secrets: inherit}", True, False),
        ("x: {if: \"contains(github.ref, 'main')\", environment: live}", True, False),
        ("x: {steps: [run: 'curl -X POST ${{ secrets.HOOK }}']}", True, False),
        ("x: {steps: [{uses: ./.github/actions/finish, with: {key: '${{ secrets.NPM_TOKEN }}'}}]}", True, False),
        ("x: {env: {ALL: '${{ toJSON(secrets) }}'}, steps: [run: ./go.sh]}", True, False),
        ("x: {permissions: {contents: write}, steps: [run: ./go.sh]}", True, False),
        ("x: {permissions: write-all, steps: [run: ./go.sh]}", True, False),
        ("x: {permissions: {id-token: write}, steps: [uses: codecov/a@v5, uses: azure/login@v2]}", True, False),
        ("x: {uses: ./.github/workflows/keyed.yml, secrets: inherit}", True, False),
        ("x: {steps: [{uses: a/b@v1, with: {dry-run: \"${{ github.event_name != 'push' }}\"}}]}", True, False),
        ("x: {steps: [run: npm publish --dry-run && npm publish]}", False, False),
        ("x: {steps: [run: kubectl -n live apply -f .]}", False, False),
        ("x: {steps: [{uses: nick-fields/retry@v3, with: {command: npm publish}}]}", False, False),
        ("x: {steps: [uses: acme/actions/setup-and-deploy@v1]}", False, False),
        ("x: {strategy: {matrix: {t: [deploy]}}, steps: [run: 'make ${{ matrix.t }}']}", False, False),
        ("x: {env: {A: '${{ secrets.GITHUB_TOKEN }}', B: '${{ secrets.TURBO_TOKEN }}'}, steps: [run: a]}", True, True),
        ("x: {steps: [{if: github.ref == 'refs/heads/main', run: 'a ${{ secrets.HOOK }}'}]}", True, True),
        ("x: {steps: [run: pytest tests/deploy secrets.py, run: docker build -f deploy/Dockerfile .]}", True, True),
        ("x: {uses: ./.github/workflows/called.yml, with: {go: false}}", True, True),
        ("x: {uses: acme/shared/.github/workflows/ci.yml@v1, permissions: {contents: read}}", True, True),
        ("deploy: {if: github.ref == 'refs/heads/main', environment: live}", True, True),
        ("x: {steps: [{if: \"startsWith(github.ref, 'refs/tags/')\", run: twine upload dist}]}", True, True),
        ("x: {permissions: {id-token: write}, steps: [uses: codecov/codecov-action@v5]}", True, True),
        ("x: {name: Release build, steps: [run: cargo build --release, run: cargo publish --dry-run]}", True, True),
        (f"x: {{steps: [{{{ON_PUSH}, uses: actions/cache/save@v4}}]}}", True, True),
        ("x: {steps: [run: dotnet publish -c Release]}", True, True),
        ("x: {steps: [{name: Publish test results, run: ./report.sh}]}", True, True),
    ],
)  # fmt: skip
def test_it_never_widens_what_deploys_or_publishes(edit, job, on_stacks, on_candidates):
    called = "on: workflow_call\njobs: {x: {if: inputs.go, steps: [run: kubectl apply -f .]}}"
    keyed = "on: workflow_call\nenv: {KEY: '${{ secrets.KEY }}'}\njobs: {x: {steps: [run: ./go.sh]}}"
    out = edit(f"{MAIN_ONLY}jobs: {{{TEST}, {job}}}", called=called, keyed=keyed)
    assert ("gh/**" in events()["pull_request"]["branches"]) == on_stacks
    assert (QUEUE in events()["push"]["branches"]) == on_candidates
    assert ("`init` leaves that to you" not in out) == on_candidates


def test_a_job_that_waits_for_trunk_or_a_tag_is_not_started_by_a_new_push_trigger(edit):
    for condition in ("github.event_name == 'push'", "github.ref == 'refs/heads/main'"):
        text = f"on: {{pull_request: null, push: {{tags: [v*]}}}}\n{JOBS}  up: {{if: {condition}, steps: [run: a]}}"
        assert "the job `up` would run there too" in edit(text) and CI.read_text() == text


def test_a_workflow_that_says_it_deploys_too_gets_a_push_only_if_that_job_is_known(edit):
    text = f"name: Test and deploy\n{MAIN_ONLY}{JOBS}"
    assert "no job shows" in edit(text) and QUEUE not in events()["push"]["branches"]
    edit(text + "  live: {if: github.ref == 'refs/heads/main', environment: live}")
    assert QUEUE in events()["push"]["branches"]


def test_a_release_workflow_gets_nothing(edit):
    text = f"name: Release\n{MAIN_ONLY}jobs: {{a: {{strategy: {{matrix: {{v: [1, 2]}}}}}}}}"
    assert "list `Release` under `checks.ignored`" in edit("", wheels=text)
    assert CI.with_name("wheels.yml").read_text() == text and required() == []


@pytest.mark.parametrize(
    ("filter_", "condition", "is_safe"),
    [
        ("", "github.event.workflow_run.event == 'push'", False),
        ("", "github.event.workflow_run.head_branch == 'main'", True),
        ("branches: [main]", "true", True),
    ],
)
def test_a_deployment_that_follows_the_workflow_counts_too(edit, filter_, condition, is_safe):
    after = f"on: {{workflow_run: {{workflows: [CI], {filter_}}}}}\njobs: {{x: {{if: {condition}, environment: live}}}}"
    out = edit(f"name: CI\n{MAIN_ONLY}{JOBS}", after=after)
    assert (QUEUE in events()["push"]["branches"]) == is_safe == ("after.yml" not in out)


@pytest.mark.parametrize(
    "step",
    ["uses: actions/labeler@v5", "uses: actions/dependency-review-action@v4", "run: 'a ${{ github.base_ref }}'"],
)
def test_a_workflow_about_the_pull_request_gets_no_push_and_is_not_required(edit, step):
    out = edit(
        f"on: {{pull_request: {{branches: [main]}}}}\njobs: {{a: {{steps: [uses: actions/checkout@v4, {step}]}}}}"
    )
    assert events() == {"pull_request": {"branches": ["main", "gh/**"]}} and required() == []
    assert "`push` trigger" not in out


def test_only_matrices_that_test_stop_failing_fast(edit):
    legs = "strategy: {matrix: {v: [1, 2]}}"
    text = f"""\
        on: [push, pull_request]
        jobs:
          chosen: {{strategy: {{matrix: {{v: [1, 2]}}, fail-fast: "${{{{ github.event_name == 'push' }}}}"}}}}
          single: {{strategy: {{matrix: {{v: [1]}}}}}}
          regions: {{{legs}, environment: live}}
          call: {{uses: ./.github/workflows/called.yml}}
    """
    assert "the job `regions` may deploy" in edit(text, called=f"on: workflow_call\njobs: {{a: {{{legs}}}}}")
    assert CI.read_text() == dedent(text) and "{fail-fast: false, matrix" in CI.with_name("called.yml").read_text()


@pytest.mark.parametrize(
    ("group", "is_added", "costs_baseline"),
    [
        ("${{ github.workflow }}-${{ github.event.number }}", False, True),
        ("${{ github.workflow }}-${{ github.head_ref }}", False, True),
        ("${{ github.workflow }}-${{ github.ref }}", True, True),
        ("${{ github.workflow }}-${{ github.head_ref || github.run_id }}", True, False),
    ],
)
def test_concurrency_groups(edit, group, is_added, costs_baseline):
    out = edit(f"{MAIN_ONLY}concurrency: {{group: '{group}', cancel-in-progress: true}}\n{JOBS}")
    assert (QUEUE in events()["push"]["branches"]) == is_added == ("to the name of the group" not in out)
    assert ("costs it a baseline" in out) == costs_baseline


@pytest.mark.parametrize(
    ("more", "condition", "restarts"),
    [
        ("", "true", True),
        ("", "github.event.label.name != 'merging'", False),
        ("concurrency: {group: a, cancel-in-progress: true}", "github.event.label.name != 'merging'", True),
    ],
)
def test_it_names_a_workflow_that_the_bots_label_restarts(edit, more, condition, restarts):
    out = edit(f"on: {{pull_request: {{types: [labeled, synchronize]}}}}\n{more}\njobs: {{a: {{if: {condition}}}}}")
    assert (f"label `merging` starts `{CI}`" in out) == restarts


def test_it_edits_only_when_told_to(world, init, monkeypatch):  # noqa: F811
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    assert "`mergebot init --edit-workflows` does it" in init(ci=MAIN_ONLY + JOBS).out
    monkeypatch.setattr("tests.world.io", type("io", (), {"StringIO": Terminal}))
    assert "Make these edits?" not in init("--no-labels", "--no-edit-workflows").out
    assert "+on: " in world.cli("init", "--no-labels", stdin="n\n").out and CI.read_text() == MAIN_ONLY + JOBS
    world.cli("init", "--no-labels", stdin="y\n")
    assert QUEUE in events()["push"]["branches"]


FILTERS = st.sampled_from([None, {"branches": "main"}, {"branches": ["main", "v*", "!v0"], "paths": ["a", "*.c"]}])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    on=st.fixed_dictionaries({"pull_request": FILTERS}, optional={"push": FILTERS | st.just({"tags": ["v*"]})})
    | st.sampled_from(["pull_request", ["merge_group", "pull_request"]]),
    flow=st.sampled_from([None, True, False]),
    quotes=st.sampled_from([None, "'", '"']),
    indent=st.integers(2, 6),
    width=st.sampled_from([20, 200]),
    line_break=st.sampled_from(["\n", "\r\n"]),
)
def test_any_layout_is_edited_to_run_everywhere(on, flow, quotes, indent, width, line_break):
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data):
            return True

    document = {"on": on, "jobs": {"a": {"strategy": {"matrix": {"v": ["a", "b"]}}, "steps": [{"run": "make"}]}}}
    layout = {"default_flow_style": flow, "default_style": quotes, "indent": indent, "width": width}
    text = yaml.dump(document, Dumper=Dumper, line_break=line_break, **layout)
    files = Files({str(CI): text}, Settings(), "main")
    edited = gaps.survey(files).edited
    result = workflows.parse(str(CI), edited[str(CI)])
    assert all(way.starts(result) for way in (files.pull, files.stacked_pull, files.trunk_push, files.candidate))
    assert result.jobs["a"].fail_fast is False and gaps.survey(files.with_texts(edited)).gaps == []
    assert "\n" not in edited[str(CI)].replace(line_break, "")
