"""A job's annotations, and the text of a check from outside Actions."""

import pytest
from pydantic import TypeAdapter

from mergebot.triage.reading import Annotation, Passing, Reading, beyond, judge
from mergebot.triage.scan import read_check, read_log, read_passing
from tests.triage.joblogs import job, pytest_output, step

OLD = pytest_output("test_old - assert 1 == 2")
CANCELLED = "The operation was canceled."
TIME_LIMIT = "The job has exceeded the maximum execution time of 30m0s"
LOST = (
    "The hosted runner lost communication with the server. Anything in your workflow that terminates it can cause this."
)
BILLING = "The job was not started because recent account payments have failed"


def read(log, *messages, path=".github"):
    return beyond(read_log([log.encode()], (), [Annotation(path, message) for message in messages]), None)


def test_annotations_that_repeat_the_log_change_nothing():
    log = job(step("##[error]src/a.c:1:1: error: no rate"))
    assert read(log, "Process completed with exit code 1.") == read(log, "no rate", path="src/a.c") == read(log)


def test_the_file_that_only_an_annotation_gives_tells_failures_apart():
    log = job(step(f"{OLD}##[error]unused variable"))
    a, b = (read(log, "unused variable", path=path) for path in ("a.sh", "b.sh"))
    assert [judge(a, a), judge(b, a)] == ["broken_trunk", "unknown"]


@pytest.mark.parametrize("message", [LOST, BILLING])
@pytest.mark.parametrize("log", ["", step("error: a.c is slow", code=0), job(step(f"##[error]{CANCELLED}", code=0))])
def test_a_fault_may_show_only_in_an_annotation(log, message):
    reading = read(log, CANCELLED, message)
    assert (reading.infra, reading.cancelled, reading.failures) == (message, False, ())


def test_a_lost_runner_hides_no_failure():
    reading = read(step(OLD) + step("", "./upload", code=0), LOST)
    assert (len(reading.failures), reading.infra, judge(reading, reading)) == (1, LOST, "unknown")


def test_a_cancellation_is_plain_only_if_nothing_had_failed():
    cancelled = step(f"##[error]{CANCELLED}", code=0)
    reading = read(job(cancelled), 'The job was canceled because "mac" failed.', CANCELLED)
    assert (reading.infra, reading.cancelled) == (CANCELLED, True)
    assert not read(job(step(OLD), cancelled)).cancelled
    assert not read(job(step("a.sql:1: bad keyword"), cancelled)).cancelled


def test_a_time_limit_in_an_annotation_is_a_failure_at_the_place_where_the_job_hung():
    def hung(doing):
        return read(job(step(f"{doing}\n##[error]{CANCELLED}", code=0)), TIME_LIMIT, CANCELLED)

    for reading in (hung("Linking"), read("", TIME_LIMIT)):
        assert (reading.timed_out, reading.infra, reading.stopped_by, len(reading.failures)) == (
            True,
            None,
            "a time-out",
            1,
        )
    assert [judge(hung(doing), hung("Linking")) for doing in ("Linking", "Compiling")] == ["broken_trunk", "new"]
    assert judge(read("", TIME_LIMIT), read("", TIME_LIMIT)) == "unknown"


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("88.10% (target 90.00%)", "broken_trunk"),
        ("89.00% (target 90.00%)", "broken_trunk"),
        ("88.09% (target 90.00%)", "new"),
        ("88.10% (target 95.00%)", "new"),
        ("88.10% (target 90.00%)\nThe upload failed", "unknown"),
    ],
)
def test_a_checks_figure_is_excused_only_if_it_is_no_worse(head, expected):
    assert judge(read_check(head), read_check("88.10% (target 90.00%)")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Your tests failed on CircleCI",
        "Not signed yet",
        "Deploy failed for widgets.example.com",
        "3 new issues",
        "0.00% of diff hit (target 90.00%)",
        "88.10% (-0.02%) compared to 1a2b3c4",
    ],
)
def test_a_checks_fixed_message_is_no_signature(text):
    reading = beyond(read_check(text), None)
    assert (reading.failures, judge(reading, reading)) == ((), "unknown")


def test_a_check_is_known_by_its_tools_output_and_its_annotations():
    assert judge(read_check(OLD), read_check(OLD)) == "broken_trunk"
    a, b = (read_check("1 issue", (), [Annotation(path, "unused import")]) for path in ("a.py", "b.py"))
    assert [judge(a, a), judge(b, a)] == ["broken_trunk", "new"]


def test_a_reading_with_lines_and_figures_and_a_passing_run_survive_json():
    log = job(step("a.sql:1: bad keyword\n2 problems")).encode()
    for kind, value in ((Reading, read_log([log])), (Passing, read_passing([log]))):
        assert TypeAdapter(kind).validate_json(TypeAdapter(kind).dump_json(value)) == value
