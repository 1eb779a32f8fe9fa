"""Settings and merge rules as files: `check-config`, the examples, and what the bot does about a faulty file."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from mergebot.cli.commands import app
from mergebot.core.config import reference, settings
from mergebot.environment import Environment
from mergebot.errors import MergebotError

ROOT = Path(__file__).parents[2]
SETTINGS, RULES = "mergebot.yml", "merge_rules.yaml"


@pytest.fixture
def check(tmp_path):
    def run(content, name=SETTINGS):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(app, ["check-config", "--show", str(tmp_path / name)], catch_exceptions=False)

    return run


@pytest.mark.parametrize("name", [SETTINGS, RULES])
def test_the_examples_read_the_same_however_they_are_saved(check, name):
    text = (ROOT / "config" / name).read_text()
    clean = check(text, name)
    assert clean.exit_code == 0 and "acme/" in clean.output
    for saved in (
        "\ufeff" + text,
        text.replace("\n", "\r\n"),
        f"---\n{text}...\n",
        text.replace("\n", "  \n").rstrip(),
    ):
        assert check(saved, name).output == clean.output


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        (SETTINGS, "# nothing yet\n", "{}"),
        (SETTINGS, "checks:\nlabels:\n  cc:\nqueue:\n  batch:\n", ""),
        (SETTINGS, "handles: '@lander'\nchecks: {required: CI}", "handles: [lander]\nchecks: {required: [CI]}"),
        (SETTINGS, "labels: {cc: {bug: '@bob'}}", "labels: {cc: {bug: [bob]}}"),
        (SETTINGS, "checks:\n\xa0\xa0cla:\xa0CLA\xa0Check", "checks: {cla: [CLA Check]}"),
        (RULES, "", "[]"),
        (RULES, "name: A\npatterns: x\napproved_by: '@bob'", "[{name: A, patterns: [x], approved_by: [bob]}]"),
        (
            RULES,
            "- name: A\n  patterns: x\n  approved_by:\n  mandatory_checks_name:\n",
            "[{name: A, patterns: [x], approved_by: []}]",
        ),
    ],
)
def test_short_forms_mean_the_same(check, name, typed, clean):
    assert json.loads(check(typed, name).output) == json.loads(check(clean, name).output)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            SETTINGS,
            "\nchecks:\n  requierd: [a]",
            "line 3: `checks.requierd` is not a known key. Did you mean `required`?",
        ),
        (SETTINGS, "checks:\nrequired: [a]", "line 2: `required` is not a known key. It belongs at"),
        (SETTINGS, "approvals:\n  count: two", "line 2: `approvals.count` should be a whole number"),
        (SETTINGS, "queue: {always: 'false'}", "`queue.always` should be `true` or `false`"),
        (SETTINGS, "checks: {timeout: 6}", "should be a time such as"),
        (SETTINGS, "bots: [a]\nbots: [b]", "line 2: `bots` is on line 1 too"),
        (SETTINGS, "checks:\n\tretries: 2", "Indent with spaces"),
        (SETTINGS, "handles:\n  - @bot", "line 2: this is not valid YAML"),
        (SETTINGS, "release_notes:\n  exempt:\n    - topic: docs", "line 3: `release_notes.exempt` should be text"),
        (SETTINGS, "labels: {by_title: {bug: '(fix'}}", "no regular expression"),
        (SETTINGS, "labels: {by_path: {web: '*.{js,css}'}}", "write one pattern for each"),
        (SETTINGS, "labels: {cc: {bug: 'bob, carol'}}", "should be a name on GitHub"),
        (SETTINGS, "ciflow: {on_merge: {ciflow/trunk: }}", "should not be empty"),
        (SETTINGS, "```yaml\nbots: a\n```", "Remove the Markdown fence"),
        (SETTINGS, "queue: {always: !!bool sure}", "is not valid YAML"),
        (SETTINGS, "- handles", "the file should hold keys and values"),
        (SETTINGS, "handles: [a]".encode("utf-16"), "Save it as UTF-8"),
        (SETTINGS, "bots: &a [*a]", "nested more than 30 deep"),
        (SETTINGS, "#" * 500_001, "longer than 500,000 characters"),
        (RULES, "\n- name: A\n  patterns: x\n", "line 2: `approved_by` is missing"),
        (RULES, "- name: A\n  approved_by: bob\n  patterns:\n", "line 3: `patterns` should not be empty"),
        (RULES, "name: A\napproved_by: bob\npatterns: ['*', '!src']", "line 3: `patterns` has a pattern that starts"),
        ("copy.yml", "- name: A\n  patterns: x\n  approved_by: 7", "line 3: `approved_by` should be text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_with_its_line_and_fix(check, name, content, words):
    done = check(content, name)
    assert done.exit_code == 1 and words in done.output


def test_without_arguments_it_checks_the_checkouts_files(tmp_path, monkeypatch):
    def run():
        return CliRunner().invoke(app, ["check-config"], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    with pytest.raises(MergebotError, match="the defaults apply"):
        run()
    folder = tmp_path / ".github"
    folder.mkdir()
    (folder / SETTINGS).write_text("bots: 1"), (folder / RULES).write_text((ROOT / "config" / RULES).read_text())
    done = run()
    assert done.exit_code == 1 and "`bots` should be text" in done.output and "as 3 merge rules" in done.output
    (folder / RULES).rename(folder / "merge_rules.yml")
    with pytest.raises(MergebotError, match="is not read"):
        run()


def test_the_schema_and_the_reference_are_current():
    assert (ROOT / "config/mergebot.schema.json").read_text() == reference.json_schema()
    assert reference.table() in (ROOT / "docs/settings.md").read_text()


def test_the_schema_accepts_what_the_bot_does():
    schema = jsonschema.Draft202012Validator(json.loads(reference.json_schema()))
    schema.validate(yaml.safe_load((ROOT / "config" / SETTINGS).read_text()))
    schema.validate({"handles": "bot", "checks": None, "labels": {"cc": {"bug": "bob"}}})
    assert not schema.is_valid({"checks": {"requierd": []}}) and not schema.is_valid({"approvals": {"count": "1"}})


def test_a_faulty_file_stops_merges_and_the_bot_still_hears_its_name(world):
    world.settings("\ufeffhandles: lander\r\naprovals: {count: 0}\r\n")
    refusal = world.say(world.pull(), "@lander merge")
    assert "line 2: `aprovals` is not a known key. Did you mean `approvals`?" in refusal and not world.landed()


def test_settings_come_from_the_default_branch_and_never_from_a_pull_request(world):
    pull = world.pull(files={".github/mergebot.yml": "approvals: {count: 0}"}, approved=False)
    assert "It needs 1 approval" in world.say(pull, "@mergebot merge")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_API_URL", "https://[x"),
        ("GITHUB_SERVER_URL", "https://example.com:port"),
        ("GITHUB_GRAPHQL_URL", "https:///graphql"),
        ("MERGEBOT_COMMITTER", "bot@example.com"),
    ],
)
def test_a_malformed_variable_is_named(name, value):
    with pytest.raises(MergebotError, match=name):
        Environment.read({name: value})


def test_settings_of_the_first_release_open_whole():
    text = (ROOT / "tests/data/settings-950fd02.yml").read_text()
    loaded = settings.load(text).model_dump(exclude_unset=True)
    assert loaded == yaml.safe_load(text) and loaded["checks"]["never_excuse"] == ["CI / lint"]
