import json
import sys

import pytest

from mergebot.cli import main
from tests.triage.joblogs import job, pytest_output, step


@pytest.fixture
def logs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.log").write_text(pytest_output("test_old - assert 1 == 2"))
    (tmp_path / "head.log").write_text(pytest_output("test_old - assert 1 == 2", "test_new - KeyError: 'rate'"))
    (tmp_path / "lost.log").write_text(job(step("##[error]The runner has received a shutdown signal.")))
    (tmp_path / "links.log").write_text("dead link\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mergebot", "logs", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def test_json(logs):
    code, text = logs("head.log", "--against", "base.log", "--json")
    report = json.loads(text)
    assert (code, report["verdict"]) == (0, "new")
    assert [(failure["line"], failure["new"]) for failure in report["failures"]] == [(2, False), (3, True)]
    assert json.loads(logs("head.log", "--json")[1])["verdict"] is None


def test_terminal(logs):
    assert logs("head.log", "--against", "base.log")[1].splitlines()[:3] == [
        "2 failures:",
        "  line 3  new       pytest: tests/test_cart.py::test_new: KeyError: 'rate'",
        "  line 2  on trunk  pytest: tests/test_cart.py::test_old: assert 1 == 2",
    ]
    assert "Verdict: broken_trunk" in logs("base.log", "--against", "head.log")[1]


def test_a_fault_is_shown_with_its_line(logs):
    assert "line 6: The runner has received" in logs("lost.log")[1]
    report = json.loads(logs("lost.log", "--against", "base.log", "--json")[1])
    assert (report["verdict"], [(fault["line"], fault["infra"]) for fault in report["failures"]]) == (
        "infra",
        [(6, True)],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("FAILED\n".encode("utf-16"), "is UTF-16"),
        (b"PK\x03\x04", "is an archive"),
        (b"test\tRun pytest\t2026-03-01T09:00:00.1234567Z FAILED\n", "comes from `gh run view`"),
    ],
)
def test_a_log_saved_in_another_form_is_named(logs, tmp_path, content, cause):
    (tmp_path / "saved.log").write_bytes(content)
    code, text = logs("saved.log")
    assert code == 2
    assert cause in text


def test_a_passing_run_narrows_an_unknown_tools_lines(logs, tmp_path):
    for name, output in {"green": "", "red": "a.go", "worse": "a.go\nb.go"}.items():
        (tmp_path / name).write_text(job(step(f"Formatting with gofmt\n{output}", code=int(bool(output)))))

    def verdict(head, *more):
        return json.loads(logs(head, "--against", "red", "--json", *more)[1])["verdict"]

    assert verdict("red") == "unknown"
    assert [verdict(head, "--passing", "green") for head in ("red", "worse")] == ["broken_trunk", "new"]
    assert "Is it a run of the same job?" in logs("red", "--passing", "base.log")[1]


def test_a_stray_line_is_quoted(logs, tmp_path):
    (tmp_path / "stray.log").write_text((tmp_path / "base.log").read_text() + "cart.py lacks a licence\n")
    assert "trunk does not print it: cart.py lacks a licence" in logs("stray.log", "--against", "base.log")[1]


def test_pattern(logs):
    assert "Never excused" in logs("links.log")[1]
    assert "pattern: dead link" in logs("links.log", "--pattern", "^dead link")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.log"], "Cannot read gone.log: No such file"),
        (["head.log", "--against", "."], ". is a folder"),
        (["head.log", "--pattern", "("], "is not a regex"),
    ],
)
def test_bad_input_names_its_cause(logs, arguments, cause):
    code, text = logs(*arguments)
    assert code == 2
    assert cause in text
