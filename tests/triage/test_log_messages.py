import pytest

from tests.triage.joblogs import job, signatures, step, verdict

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
GOLD = "a.o:bus.c:function go: error: undefined reference to 'zone'\ncollect2: error: ld returned 1 exit status"


@pytest.mark.parametrize(
    ("output", "signature"),
    [
        (PYTEST, "pytest: t.py::test_a: KeyError: no stop near depot"),
        (CARGO, "cargo test: a: src/lib.rs: no stop near depot"),
        (MOCHA, "tap: a: no stop near depot"),
        (RSPEC, "rspec: a: no stop"),
        (BRIEF, "googletest: Bus.Fare: bus.cc: Failure no stop"),
        (GOLD, "cc: bus.c: undefined reference to 'zone'"),
        ("bus.py:\n  2:24 F821 Undefined name `zone`\n\nFound 1 error.", "ruff: bus.py: F821 Undefined name `zone`"),
        ("bus.py:2: [F821] Undefined name `zone`", "ruff: bus.py: [F821] Undefined name `zone`"),
    ],
)
def test_a_signature_has_the_whole_message_and_no_more(output, signature):
    assert signatures(job(step(output))) == [signature]


def test_an_error_annotation_of_an_unknown_tool_is_never_passed_over():
    assert verdict(job(step(f"::error file=a.sh::unused\n{PYTEST}")), job(step(PYTEST))) == "unknown"
