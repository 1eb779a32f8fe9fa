import re
import textwrap
from pathlib import Path

import pytest

from mergebot.triage import format, steps
from mergebot.triage.cues import Cues
from mergebot.triage.reading import Failure
from tests.triage.joblogs import RUNS, job, log_of, pytest_output, read, signatures, stamped, step, verdict

CHANGED = [(tool, variant) for tool, runs in RUNS.items() for variant in runs if variant not in ("base", "same")]


def test_gradle_gives_no_message_so_a_failure_on_another_line_may_be_another_assertion():
    base, moved = (log_of(RUNS["gradle"][variant]) for variant in ("base", "same"))
    assert signatures(moved) == signatures(base)
    assert [verdict(base, base), verdict(moved, base)] == ["broken_trunk", "unknown"]


@pytest.mark.parametrize("tool", [tool for tool in RUNS if tool != "gradle"])
def test_the_same_failures_are_excused(tool):
    head, base = (stamped(log_of(RUNS[tool][variant])) for variant in ("same", "base"))
    assert verdict(head, base) == verdict(base, head) == "broken_trunk"


@pytest.mark.parametrize(("tool", "variant"), CHANGED)
def test_any_other_failure_blocks(tool, variant):
    head, base = log_of(RUNS[tool][variant]), log_of(RUNS[tool]["base"])
    assert verdict(head, base) == ("unknown" if (tool, variant) in UNNAMED else "new")


# The process dies before the tool has said what failed.
UNNAMED = {(tool, "crash") for tool in ("junit4", "minitest", "rspec", "unittest", "gradle", "maven")}
UNNAMED |= {("pytest-abort", "new"), ("pytest-q-abort", "new"), ("make-pytest", "new")}


@pytest.mark.parametrize("tool", [tool for tool, runs in RUNS.items() if {"new", "kind"} <= runs.keys()])
def test_fixing_one_failure_keeps_the_excuse(tool):
    assert verdict(log_of(RUNS[tool]["base"]), log_of(RUNS[tool]["new"])) == "broken_trunk"


@pytest.mark.parametrize("tool", RUNS)
def test_bare_output_reads_like_a_job_log(tool):
    run = RUNS[tool]["base"]
    if tool != "eslint-warnings":  # only the command says that warnings fail it
        assert signatures(run.output) == signatures(log_of(run))
    assert read(run.output).doubt is None


@pytest.mark.parametrize(
    ("tool", "signature", "test", "line"),
    [
        (
            "pytest",
            "pytest: tests/test_cart.py::test_total: assert (3 * 7) == 22",
            "tests/test_cart.py::test_total",
            "FAILED",
        ),
        (
            "unittest",
            "unittest: test_total (test_cart.Cart.test_total): AssertionError: 21 != 22",
            "test_total (test_cart.Cart.test_total)",
            "FAIL:",
        ),
        ("mypy", 'mypy: widgets/cart.py: Name "discount" is not defined [name-defined]', None, "widgets/cart.py:4"),
        ("ruff", "ruff: widgets/cart.py: F821 Undefined name `discount`", None, "F821"),
        ("clang-ninja", "cc: cart.c: use of undeclared identifier 'discount'", None, "cart.c:2"),
        ("ld", "cc: cart.c: undefined reference to `discount'", None, "cart.c:(.text"),
        ("ctest", "ctest: cart_total: Failed got 21, want 22", "cart_total", "2/5 Test"),
        (
            "go-test",
            "go test: example.com/widgets/cart TestTotal/small: calc_test.go: got 21, want 22",
            "TestTotal/small",
            "    --- FAIL",
        ),
        ("eslint", "eslint: src/cart.js: 'discount' is not defined no-undef", None, "  2:27"),
        (
            "minitest",
            "minitest: test/cart_test.rb CartTest#test_total: Expected: 22 Actual: 21",
            "CartTest#test_total",
            "CartTest#",
        ),
        ("gradle", "gradle: :test CartTest > total: java.lang.AssertionError", "CartTest > total", "CartTest >"),
    ],
)
def test_a_failure_has_its_place_kind_test_and_line(tool, signature, test, line):
    log = log_of(RUNS[tool]["base"])
    [failure] = [failure for failure in read(stamped(log)).failures if failure.signature == signature]
    assert failure.test == test
    assert log.split("\n")[failure.line - 1].startswith(line)


@pytest.mark.parametrize(
    ("tool", "variant", "cut_short"),
    [
        *((tool, "base", False) for tool in ("pytest", "mypy", "jest", "go-test", "cargo-all", "maven", "make-pytest")),
        *((tool, "base", True) for tool in ("pytest-x", "gcc-make", "cargo-build", "cargo-test", "javac", "traceback")),
        *(
            (tool, "broken", True)
            for tool in ("pytest", "unittest", "jest", "vitest", "mocha", "rspec", "maven", "prove")
        ),
        *((tool, "crash", True) for tool in ("pytest-xdist", "ctest", "googletest", "go-test", "node-tap", "gradle")),
    ],
)
def test_cut_short(tool, variant, cut_short):
    assert read(log_of(RUNS[tool][variant])).cut_short is cut_short


@pytest.mark.parametrize(
    ("tool", "count"),
    [
        ("pytest", r"2(?= failed, )"),
        ("unittest", r"(?<=failures=)2"),
        ("mypy", r"(?<=Found )2"),
        ("ruff", r"(?<=Found )2"),
        ("clang-ninja", r"1(?= error generated)"),
        ("nextest", r"1(?= failed, )"),
        ("ctest", r"2(?= tests failed)"),
        ("googletest", r"2(?= tests, listed)"),
        ("cargo-build", r"2(?= previous)"),
        ("cargo-test", r"2(?= failed;)"),
        ("jest", r"(?<=Tests:       )2"),
        ("jest", r"(?<=Suites: )2"),
        ("vitest", r"2(?= failed)"),
        ("mocha", r"2(?= failing)"),
        ("node-tap", r"(?<=# fail )2"),
        ("node-spec", r"(?<= fail )2"),
        ("tsc-pretty", r"(?<=Found )2"),
        ("eslint", r"2(?= errors)"),
        ("javac", r"2(?= errors)"),
        ("junit4", r"(?<=Failures: )2"),
        ("junit5", r"2(?= tests failed)"),
        ("maven", r"(?<=Failures: )2"),
        ("gradle", r"2(?= failed)"),
        ("rspec", r"2(?= failures)"),
        ("minitest", r"2(?= failures)"),
        ("prove", r"(?<=Failed: )1"),
        ("tap", r"(?<=you failed )1"),
    ],
)
def test_a_count_above_what_was_read_is_never_excused(tool, count):
    run = RUNS[tool]["base"]
    head = job(step(re.sub(count, "9", run.output), run.command))
    assert read(head).doubt
    assert verdict(head, log_of(run)) != "broken_trunk"


@pytest.mark.parametrize(
    ("output", "script", "stopped_by", "keep_going"),
    [
        (RUNS["pytest-x"]["base"].output, "pytest -x", "`pytest -x`", "leaving out `-x` and `--maxfail`"),
        (RUNS["cargo-test"]["base"].output, "cargo test", "a stop at the first failure", "`--no-fail-fast`"),
        (
            RUNS["nextest"]["base"].output.replace(" 2 tests run", " 2/9 tests run"),
            "x",
            "a stop at the first failure",
            "`--no-fail-fast`",
        ),
        (
            RUNS["mypy"]["base"].output + "make: *** [Makefile:2: lint] Error 1",
            "make lint test",
            "a stop at the first failure",
            "`make -k`",
        ),
        (RUNS["mypy"]["base"].output + "make: *** [Makefile:2: lint] Error 1", "make -k lint test", "", ""),
        (
            RUNS["turbo"]["base"].output.replace("successful, 2", "successful, 3"),
            "x",
            "a stop at the first failure",
            "`turbo run --continue`",
        ),
        (
            RUNS["gradle"]["base"].output.replace(":test", ":cart:test"),
            "gradle test",
            "a stop at the first failure",
            "`--continue`",
        ),
        (RUNS["gradle"]["base"].output.replace(":test", ":cart:test"), "gradle test --continue", "", ""),
        (RUNS["pip"]["base"].output, "pip wheel .", "a build error", ""),
    ],
    ids=["pytest", "cargo", "nextest", "make", "make -k", "turbo", "gradle", "gradle --continue", "pip"],
)
def test_a_reading_says_what_stopped_the_job_and_how_to_go_on(output, script, stopped_by, keep_going):
    reading = read(job(step(output, script)))
    assert (reading.cut_short, reading.stopped_by, reading.keep_going) == (bool(stopped_by), stopped_by, keep_going)


@pytest.mark.parametrize("prefix", ["tests-1  | ", "@acme/web:test: ", "packages/web test: ", "[0] ", "#12 3.141 "])
@pytest.mark.parametrize("tool", ["pytest", "jest", "go-test"])
def test_a_known_tool_is_read_behind_a_prefix_and_between_anothers_lines(tool, prefix):
    def log(variant):
        rows = RUNS[tool][variant].output.splitlines()
        return job(step("".join(f"{prefix}{row}\ndb-1  | Waiting for connections\n" for row in rows)))

    tests = [failure.test for failure in read(log_of(RUNS[tool]["base"])).failures]
    assert [failure.test for failure in read(log("base")).failures] == tests
    assert [verdict(log(variant), log("base")) for variant in ("same", "new", "kind")] == ["broken_trunk", "new", "new"]


def test_the_same_failure_in_another_package_is_new():
    base = log_of(RUNS["turbo"]["base"])
    assert verdict(base.replace("a:test: ", "c:test: "), base) == "new"


@pytest.mark.parametrize(
    ("tool", "file", "other"),
    [
        ("mocha", "cart.test.js", "tax.test.js"),
        ("minitest", "cart_test.rb", "tax_test.rb"),
        ("googletest", ".cc", "2.cc"),
        ("gradle", ":test", ":slowTest"),
    ],
)
def test_namesake_tests_in_two_places_stay_apart(tool, file, other):
    base = log_of(RUNS[tool]["base"])
    assert verdict(base.replace(file, other), base) == "new"


def test_ctest_without_its_tests_output_is_never_excused():
    log = job(step("1/1 Test #1: cart ....***Failed 0.1 sec\n0% tests passed, 1 tests failed out of 1", "ctest"))
    assert verdict(log, log) == "unknown"


def test_pytest_without_its_tests_names_is_never_excused():
    log = job(step("=== FAILURES ===\nlib/case.py:8: AssertionError: 21 != 22\n=== 1 failed in 0.1s ===", "pytest"))
    assert verdict(log, log) == "unknown"


def test_a_go_test_binary_has_no_package_line():
    log = job(step("=== RUN   TestSum\n    sum_test.go:3: got 1\n--- FAIL: TestSum (0.00s)\nFAIL"))
    assert (signatures(log), read(log).cut_short) == (["go test: TestSum: sum_test.go: got 1"], False)


def test_another_statement_that_fails_in_the_same_words_is_not_excused():
    def report(source):
        return f"=== FAILURES ===\n___ test_a ___\n>   {source}\nE   assert 404 == 200\n" + pytest_output("test_a")

    base = report("assert paid.status == 200")
    assert [verdict(base, base), verdict(report("assert login.status == 200"), base)] == ["broken_trunk", "unknown"]


def test_msvc():
    """Written from Microsoft's documented format for diagnostics, not recorded."""

    def build(folder, line, name):
        return (
            f"{folder}\\src\\cart.cpp({line},5): error C2065: '{name}': undeclared identifier [{folder}\\w.vcxproj]\n"
            f"{folder}\\src\\cart.cpp({line}): warning C4101: 'rate': unreferenced local variable\n"
            "2>cart.obj : error LNK2019: unresolved external symbol tax referenced in function total\n"
            "LINK : fatal error LNK1120: 1 unresolved externals\n"
        )

    base = build(r"D:\a\widgets\widgets", 7, "discount")
    assert signatures(base)[0] == "msvc: src/cart.cpp: C2065: 'discount': undeclared identifier"
    assert len(signatures(base)) == 3
    assert verdict(build(r"C:\runner\_work\widgets\widgets", 9, "discount"), base) == "broken_trunk"
    assert verdict(build(r"D:\a\widgets\widgets", 7, "shipping"), base) == "new"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("test_a[2 items - no tax] - assert 1 == 2", "test_a[2 items - taxed] - assert 1 == 2"),
        ("test_wait[5s] - assert 1 == 2", "test_wait[9s] - assert 1 == 2"),
        ("test_a - assert 21 == 22", "test_a - assert 20 == 22"),
        ("test_a - assert 0x10 == 0x11", "test_a - assert 0x12 == 0x11"),
        (f"test_a[{'x' * 900}1] - assert 1 == 2", f"test_a[{'x' * 900}2] - assert 1 == 2"),
    ],
    ids=["dash", "duration in a name", "value", "hex value", "long name"],
)
def test_close_failures_stay_apart(one, other):
    assert verdict(pytest_output(one), pytest_output(other)) == "new"


def test_two_bare_assertions_in_one_test_stay_apart():
    def report(source):
        return f"=== FAILURES ===\n___ test_a ___\n>   {source}\nE   assert False\n" + pytest_output(
            "test_a - assert False"
        )

    assert verdict(report("assert paid()"), report("assert paid()")) == "broken_trunk"
    assert verdict(report("assert paid()"), report("assert sent()")) == "new"


def test_a_second_copy_of_a_bare_assertion_is_another_failure():
    def report(earlier):
        return (
            f"=== FAILURES ===\n___ test_a ___\n    {earlier}\n>   assert paid()\nE   assert False\n"
            + pytest_output("test_a - assert False")
        )

    assert verdict(report("pay()"), report("order()")) == "broken_trunk"
    assert verdict(report("assert paid()"), report("order()")) == "new"


def test_only_its_line_tells_one_bare_perl_test_from_another():
    def run(line):
        return (
            f"t/a.t .. 1/?\n#   Failed test at t/a.t line {line}.\nt/a.t (Wstat: 256 (exited 1) Tests: 2 Failed: 1)\n"
            "Files=1, Tests=2,  0 wallclock secs\nResult: FAIL\n"
        )

    assert [verdict(run(line), run(2)) for line in (2, 3)] == ["broken_trunk", "new"]


@pytest.mark.parametrize("tool", ["rspec", "mocha", "unittest-cause"])
def test_a_passing_tests_noise_is_known_under_any_script(tool):
    noisy, base = (RUNS[tool][variant].output for variant in ("same", "base"))
    assert verdict(job(step(noisy)), job(step(base))) == "broken_trunk"
    assert verdict(job(step("......\nerror: no licence\n" + noisy)), job(step(base))) == "unknown"


def test_an_exception_group_is_known_by_its_members():
    def group(member):
        return (
            '  + Exception Group Traceback (most recent call last):\n  |   File "a.py", line 1, in run\n'
            f"  | ExceptionGroup: jobs (1 sub-exception)\n  +-+------ 1 ------\n    | {member}\n    +------\n"
        )

    def report(member):
        return f"=== FAILURES ===\n___ test_a ___\n{group(member)}" + pytest_output("test_a - ExceptionGroup: jobs")

    base = report("KeyError: 1")
    assert [verdict(report(member), base) for member in ("KeyError: 1", "OSError: 1")] == ["broken_trunk", "new"]
    assert verdict(group("KeyError: 1") + base, base) == "unknown"


def test_a_traceback_is_read_through_interleaved_output():
    log = (
        'Traceback (most recent call last):\nSaved 3 rows\n  File "run.py", line 3, in load\n    load()\nKeyError: 1\n'
    )
    assert signatures(log) == ["python: run.py load: KeyError: 1"]


def test_the_same_crash_in_googletest_is_excused_but_not_in_another_test():
    base = log_of(RUNS["googletest"]["crash"])
    assert verdict(base, base) == "broken_trunk"
    assert verdict(base.replace("Stock.Restock", "Stock.Count"), base) == "new"


@pytest.mark.parametrize(("example", "failure"), [(0, "BROKEN /a: gone\n"), (1, "BROKEN /a\n  gone\n")])
def test_the_manuals_examples_work(example, failure, monkeypatch):
    manual = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(encoding="utf-8").partition("a log format\n")[2]
    code, names = textwrap.dedent(re.findall(r"(?s)```python\n(.*?)```", manual)[example]), dict(vars(format))
    exec(code if example else f"Links = {code}", names)
    rules = [(names["Links"], rule) for rule in names["Links"].rules()]
    monkeypatch.setattr(steps, "_CUES", Cues([rule.cues for _, rule in rules]))
    monkeypatch.setattr(steps, "_chosen", lambda *_: rules)
    reading = read(failure + "Checked 9 links, 1 broken\n")
    assert (reading.failures, reading.doubt) == ((Failure("links: /a: gone", 1),), None)
    assert read(failure + "Checked 9 links, 2 broken\n").doubt
