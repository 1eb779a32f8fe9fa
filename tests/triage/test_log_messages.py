import pytest

from tests.triage.joblogs import job, read, signatures, step, verdict

PYTEST = "=== short test summary info ===\nFAILED t.py::test_a - KeyError: no stop\nnear depot\n1 failed in 0.1s"
CARGO = (
    "running 1 test\n---- a stdout ----\nthread 'a' panicked at src/lib.rs:2:1:\nno stop\n\nnear depot\n\n"
    "failures:\n    a\n\ntest result: FAILED. 0 passed; 1 failed"
)
MOCHA = "not ok 1 a\n  no stop\n  near depot\n      at Context.<anonymous> (t.js:4:2)\n1..1"
RSPEC = "Failures:\n\n  1) a\n     no stop\n\nTop 1 slowest examples (0.1 seconds):\n  a\n\n1 example, 1 failure"
BRIEF = (
    "bus.cc:2: Failure\nno stop\n[  FAILED  ] Bus.Fare (16 ms)\n"
    "[==========] 2 tests from 1 test suite ran. (16 ms total)\n[  PASSED  ] 1 test."
)
QUNIT = "not ok 1 a\n  ---\n  message: failed\n  actual  : 21\n  expected: 22\n  stack: |\n    at t.js\n  ...\n1..1"
GO = (
    "--- FAIL: TestA (0.00s)\n    a_test.go:3: no stop\n        \n        near depot\n"
    "    --- FAIL: TestA/sub (0.00s)\n        a_test.go:4: no fare\n    a_test.go:5: late\n"
    "FAIL\nFAIL\tbus\t0.004s\nFAIL"
)
ANYHOW = CARGO.replace("thread 'a' panicked at src/lib.rs:2:1:\n", "Error: ").replace("near", "Caused by:\n    near")
GOLD = "a.o:bus.c:function go: error: undefined reference to 'zone'\ncollect2: error: ld returned 1 exit status"


@pytest.mark.parametrize(
    ("output", "signature"),
    [
        (PYTEST, "pytest: t.py::test_a: KeyError: no stop near depot"),
        (CARGO, "cargo test: a: src/lib.rs: no stop near depot"),
        (ANYHOW, "cargo test: a: Error: no stop Caused by: near depot"),
        (MOCHA, "tap: a: no stop near depot"),
        (QUNIT, "tap: a: message: failed actual : 21 expected: 22"),
        (RSPEC, "rspec: a: no stop"),
        (BRIEF, "googletest: Bus.Fare: bus.cc: Failure no stop"),
        (GOLD, "cc: bus.c: undefined reference to 'zone'"),
        ("bus.py:\n  2:24 F821 Undefined name `zone`\n\nFound 1 error.", "ruff: bus.py: F821 Undefined name `zone`"),
        ("bus.py:2: [F821] Undefined name `zone`", "ruff: bus.py: [F821] Undefined name `zone`"),
    ],
)
def test_a_signature_has_the_whole_message_and_no_more(output, signature):
    assert signatures(job(step(output))) == [signature]


def test_a_go_test_keeps_what_it_says_after_a_blank_line_and_after_a_subtest():
    assert signatures(job(step(GO))) == [
        "go test: bus TestA: a_test.go: no stop near depot a_test.go: late",
        "go test: bus TestA/sub: a_test.go: no fare",
    ]


@pytest.mark.parametrize(
    ("output", "tool"),
    [
        ("INTERNALERROR> KeyError: 'zone'", "pytest"),
        ("ERROR: file or directory not found: tests/zone", "pytest"),
        ("ImportError while loading conftest 'conftest.py'.\nE   ImportError: zone", "pytest"),
        ('  File "zone.py", line 3\n    def\n       ^\nSyntaxError: invalid syntax', "python"),
        ('zone.cu(3): error: identifier "a" is undefined', "cc"),
        ("make: *** No rule to make target 'zone.o'.  Stop.\nmake: *** Waiting for unfinished jobs....", "make"),
        ("ninja: error: unknown target 'zone'", "ninja"),
        ("src/zone.rs:3:1: error[E0425]: cannot find value `a`", "rustc"),
        ("1..2\nBail out! no zone", "tap"),
        ("Zone.java:3: warning: [cast] redundant\nerror: warnings found and -Werror specified", "javac"),
        ("e: file:///src/Zone.kt:3:1 Unresolved reference: a", "kotlin"),
        ("Segmentation fault (core dumped)", "crash"),
        ("Windows fatal exception: access violation", "crash"),
        ("SUMMARY: AddressSanitizer: heap-use-after-free zone.c:3 in go", "crash"),
        ("FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory", "crash"),
        ("#  SIGSEGV (0xb) at pc=0x00007f3a5c000000, pid=12, tid=13", "crash"),
        ("zone: zone.c:3: go: Assertion `a' failed.", "crash"),
        ("double free or corruption (out)", "crash"),
        ("terminate called after throwing an instance of 'std::out_of_range'\n  what():  zone", "crash"),
        ("zone.c:3:1: runtime error: division by zero", "crash"),
        ("timeout: sending signal TERM to command 'zone'", "time-out"),
        ("Command took >30min, returning 124", "time-out"),
        ("Timeout (0:05:00)!", "time-out"),
    ],
)
def test_a_crash_or_a_build_error_is_read_and_cuts_the_job_short(output, tool):
    reading = read(job(step(output)))
    assert any(failure.signature.startswith(f"{tool}: ") for failure in reading.failures)
    assert reading.cut_short


def test_a_compiler_that_stops_listing_errors_is_never_excused():
    log = job(step("zone.c:3:1: error: no type\nfatal error: too many errors emitted, stopping now"))
    assert verdict(log, log) == "unknown"


@pytest.mark.parametrize(("result", "cut_short"), [("SKIPPED", True), ("SUCCESS [  1.2 s]", False)])
def test_a_maven_module_that_was_skipped_cuts_the_job_short(result, cut_short):
    assert read(job(step(f"{PYTEST}\n[INFO] Reactor Summary:\n[INFO] web ..... {result}"))).cut_short is cut_short


def test_an_error_annotation_of_an_unknown_tool_is_never_passed_over():
    assert verdict(job(step(f"::error file=a.sh::unused\n{PYTEST}")), job(step(PYTEST))) == "unknown"


@pytest.mark.parametrize("output", [PYTEST, CARGO, MOCHA, RSPEC, BRIEF])
@pytest.mark.parametrize(
    "filler", ["\n     and so on, for a long while" * 700, " and so on" * 700], ids=["lines", "a line"]
)
def test_failures_that_differ_late_in_a_long_message_stay_apart(output, filler):
    head, base = (job(step(output.replace("no stop", f"no stop{filler} {word}"))) for word in ("north", "south"))
    assert [verdict(base, base), verdict(head, base)] == ["broken_trunk", "new"]


def test_a_report_too_long_to_reach_its_end_is_not_excused_by_its_start():
    filler = "\n  and so on, for a long while" * 10_000
    head, base = (job(step(PYTEST.replace("no stop", f"no stop{filler}\n  {word}"))) for word in ("north", "south"))
    assert verdict(head, base) == "unknown"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert '5 seconds' == '1 second'", "assert '9 seconds' == '1 second'"),
        ("got 2s, want 1s", "got 9s, want 1s"),
        ("assert 'ab12cd3' == 'x'", "assert 'ab12cd4' == 'x'"),
    ],
)
def test_a_compared_value_is_kept_though_it_looks_like_a_time_or_an_id(one, other):
    assert verdict(PYTEST.replace("no stop", one), PYTEST.replace("no stop", other)) == "new"


@pytest.mark.parametrize(
    "link", ["The above exception was the direct cause of", "During handling of the above exception,"]
)
def test_the_message_of_a_cause_counts(link):
    def report(key):
        return f"=== FAILURES ===\n___ test_a ___\nE   KeyError: {key}\n\n{link} x:\n\nE   OSError: no\n{PYTEST}"

    assert [verdict(report(key), report("'a'")) for key in ("'a'", "'b'")] == ["broken_trunk", "new"]
