from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import TypeAdapter

from mergebot.triage import patterns, scan
from mergebot.triage.reading import Reading
from mergebot.triage.scan import read_log
from tests.triage.joblogs import RUNS, job, log_of, pytest_output, read, signatures, stamped, step, verdict

OLD = pytest_output("test_old - assert 1 == 2")
BASE = job(step(OLD))
SHUTDOWN = "##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.\n"
TIME_LIMIT = "##[error]The job running on runner {} has exceeded the maximum execution time of 30 minutes.\n"


def test_the_echoed_script_is_not_output():
    script = 'pytest || echo "error: tests failed"\nFAILED tests/test_cart.py::test_echo - no'
    assert verdict(job(step(OLD, script)), BASE) == "broken_trunk"


def test_a_group_of_the_scripts_own_is_output():
    new = pytest_output("test_new - assert 1 == 2")
    assert verdict(job(step(f"##[group]Run new tests\n{new}##[endgroup]\n{OLD}")), BASE) == "new"


def test_errors_of_a_passing_step_neither_block_nor_excuse():
    probe = "probe.c:1:1: error: no such feature"
    with_probe = job(step(probe, "./configure", code=0), step(OLD))
    assert verdict(with_probe, BASE) == "broken_trunk"
    assert verdict(job(step(probe)), with_probe) == "new"


def test_a_problem_matchers_mark_changes_nothing():
    output = RUNS["tsc"]["base"].output
    assert signatures(job(step(output.replace("src/", "##[error]src/")))) == signatures(output)


def test_a_second_copy_of_a_failure_is_new():
    assert verdict(job(step(OLD + OLD)), BASE) == "new"


@pytest.mark.parametrize(
    "head",
    [
        job(step(OLD), step("3 links are dead", "./links.sh")),
        job(step(OLD, code=139)),
        job(step(OLD + "=== test session starts ===\ntests/test_price.py .F")),
        job(step(OLD.partition("=== 1 failed")[0])),
        step(OLD, code=0),
        job(step(OLD + SHUTDOWN, code=0)),
        job(step("curl: (6) Could not resolve host: example.com\n" + OLD)),
    ],
    ids=["silent step", "signal", "second run", "no summary", "log ends", "runner lost", "download"],
)
def test_the_old_failure_does_not_excuse_what_is_unaccounted_for(head):
    assert verdict(head, BASE) == "unknown"
    assert signatures(head) == signatures(BASE)


def test_what_a_script_prints_after_the_summary_must_match_trunk():
    assert verdict(job(step(OLD + "cart.py lacks a licence")), BASE) == "unknown"
    head, base = (job(step(f"{OLD}Sent {n} reports\nCache hits      {n}\n")) for n in (7, 12))
    assert verdict(head, base) == "broken_trunk"


@pytest.mark.parametrize(("head", "base"), [("dead links: 4", "dead links: 0"), ("WARNING: a link is dead", "")])
def test_a_later_check_may_fail_in_mild_words(head, base):
    assert verdict(job(step(OLD + head)), job(step(OLD + base))) == "unknown"


@pytest.mark.parametrize(
    ("script", "cut_short"),
    [("mypy . && pytest", True), ("mypy .\npytest", True), ("pytest && mypy .", False), ("cd src\nmypy .", False)],
)
def test_a_failure_that_keeps_later_commands_from_running_cuts_the_job_short(script, cut_short):
    assert read(job(step(RUNS["mypy"]["base"].output, script))).cut_short is cut_short


def test_noise_before_the_first_result_is_told_from_an_earlier_tool_only_by_the_script():
    noisy, base = "error: no licence\n" + RUNS["rspec"]["base"].output, log_of(RUNS["rspec"]["base"])
    assert verdict(job(step(noisy, "bundle install\nbundle exec rspec")), base) == "broken_trunk"
    assert verdict(job(step(noisy, "./lint || status=1\nbundle exec rspec")), base) == "unknown"


@pytest.mark.parametrize(
    "output",
    [
        SHUTDOWN,
        "=== test session starts ===\n!!! KeyboardInterrupt !!!\n##[error]The operation was canceled.",
        "##[error]Failed to download archive 'https://example.com/a.tar.gz' after 3 attempts.",
        "fatal: unable to access 'https://example.com/w.git/': Could not resolve host: example.com",
        "npm error code ECONNRESET\nnpm error network aborted",
        "ERROR: Could not install packages due to an OSError: [Errno 28] No space left on device",
    ],
)
def test_infrastructure_faults(output):
    log = job(step(output))
    assert verdict(log, log) == "infra"
    assert read(log).infra in log.split("\n")[read(log).infra_line - 1]


def test_a_fault_hides_no_failure():
    assert verdict(job(step(pytest_output("test_new - assert 1 == 2") + SHUTDOWN)), BASE) == "new"


def test_a_tests_own_network_error_is_no_fault():
    reading = read(job(step(pytest_output("test_get - ConnectionResetError: Connection reset by peer"))))
    assert (len(reading.failures), reading.infra, reading.doubt) == (1, None, None)


def test_the_time_limit_is_a_failure_and_no_fault():
    def hung(runner, doing):
        return job(step(f"{doing}\n{TIME_LIMIT.format(runner)}##[error]The operation was canceled.", code=0))

    reading = read(hung("a", "Linking"))
    assert (reading.infra, reading.cut_short) == (None, True)
    assert verdict(hung("a", "Linking"), hung("b", "Linking")) == "broken_trunk"
    assert verdict(hung("a", "Compiling"), hung("b", "Linking")) == "new"


def test_a_pattern_names_the_failures_of_an_unknown_tool():
    head, base, other = (job(step(f"error: dead link {text}")) for text in ("/a (3ms)", "/a (41ms)", "/b (3ms)"))
    assert verdict(head, base, ["^error: dead link"]) == "broken_trunk"
    assert verdict(other, base, ["^error: dead link"]) == "new"


def test_a_pattern_that_runs_away_or_is_wrong_gives_the_reason(monkeypatch):
    monkeypatch.setattr(patterns, "LINE_SECONDS", 0.05)
    assert "`(a|aa)+$` took over" in read(OLD + "a" * 80 + "!\n", ["(a|aa)+$"]).doubt
    assert "`(` is not a regex" in read(OLD, ["("]).doubt


def test_an_endless_log_is_given_up(monkeypatch):
    monkeypatch.setattr(scan, "MAX_BYTES", 2 << 20)
    assert read_log(iter(lambda: b"y\n" * 50_000, None)) == Reading(doubt="the log is larger than 2 MiB")


def test_too_many_failures_are_given_up_but_noise_is_not(monkeypatch):
    monkeypatch.setattr("mergebot.triage.step.MAX_FAILURES", 1000)
    assert "more than 1,000 failures" in read("a.c:1:1: error: x\n" * 1001).doubt
    assert verdict(job(step("ERROR x\n" * 1001, code=0), step(OLD)), BASE) == "broken_trunk"


def test_line_numbers_hold_across_blocks_and_a_huge_line():
    log = "compiling\n" * 150_000 + "x" * 3_000_000 + "\n" + OLD
    assert [failure.line for failure in read(log).failures] == [150_003]


def test_signatures_are_printable():
    [failure] = read_log([pytest_output("test_a[\x07\x1b[31m?] - no").encode().replace(b"?", b"\xff")]).failures
    assert failure.signature.isprintable()
    assert failure.test.isprintable()


def test_readings_survive_json():
    reading = read(job(step(OLD + SHUTDOWN)))
    adapter = TypeAdapter(Reading)
    assert adapter.validate_json(adapter.dump_json(reading)) == reading


def test_logs_are_read_side_by_side():
    logs = [stamped(log_of(runs["base"])) for runs in RUNS.values()]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, logs)) == list(map(read, logs))
