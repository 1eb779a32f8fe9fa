"""The general method: tools that have no format, and the lines beside those that have one."""

import random

import pytest

from mergebot.triage import outcome
from mergebot.triage.reading import Known, beyond
from mergebot.triage.scan import read_log, read_passing
from tests.triage.joblogs import UNPARSED, job, log_of, pytest_output, read, stamped, step, verdict

OLD = pytest_output("test_old - assert 1 == 2")
BASE = job(step(OLD))
GREEN = job(step("All is well", code=0))
LINT = "src/a.sql:3: keyword in lower case"


def verdicts(head, base, passing=GREEN):
    """The verdicts on two outputs, with a passing run and without."""
    return {verdict(job(step(head)), job(step(base)), passing=green) for green in (passing, None)}


@pytest.mark.parametrize(("tool", "variant"), [(tool, variant) for tool, runs in UNPARSED.items() for variant in runs])
def test_an_unknown_tool_is_excused_only_for_the_same_failures(tool, variant):
    head, base, green = (stamped(log_of(UNPARSED[tool][name])) for name in (variant, "base", "passing"))
    for passing in (green, None):
        assert (verdict(head, base, passing=passing) == "broken_trunk") == (variant in ("base", "same"))


@pytest.mark.parametrize("tool", ["prettier", "codespell", "own-script", "coverage", "rustfmt"])
def test_fixing_one_of_an_unknown_tools_failures_keeps_the_excuse(tool):
    head, base, green = (log_of(UNPARSED[tool][name]) for name in ("base", "new", "passing"))
    assert verdict(head.replace("in the above file", "in 2 files"), base, passing=green) == "broken_trunk"


@pytest.mark.parametrize("tool", UNPARSED)
def test_one_more_line_from_an_unknown_tool_ends_the_excuse(tool):
    rng, run, green = random.Random(tool), UNPARSED[tool]["base"], log_of(UNPARSED[tool]["passing"])
    for extra in ("docs/b.md: dead link", "src/zone.go", "FAILED", "3 problems"):
        rows = run.output.splitlines()
        rows.insert(rng.randint(0, len(rows)), extra)
        head = job(step("\n".join(rows), run.command, run.code))
        assert "broken_trunk" not in {verdict(head, log_of(run), passing=passing) for passing in (green, None)}, head


def test_the_failures_are_the_lines_that_the_passing_run_lacks():
    log, green = job(step(f"sqllint 4.2\n{LINT}\n{LINT}\nDone")), job(step(f"sqllint 4.2\n{LINT}", code=0))
    before = read_log([log.encode()])
    assert (before.failures, before.wants_passing, bool(before.doubt)) == ((), True, True)
    after = beyond(before, read_passing([green.encode()]))
    assert [line.signature for line in after.failures] == ["src/a.sql: keyword in lower case", "Done"]
    assert (after.printed, after.doubt, after.cut_short) == (after.failures, None, False)
    assert beyond(after, None) == after
    assert not read_log([BASE.encode()]).wants_passing


def test_what_another_step_of_the_passing_run_printed_hides_no_failure():
    green = job(step("b.go", "ls", code=0), step("", code=0))
    assert verdict(job(step("a.go\nb.go")), job(step("a.go")), passing=green) == "new"


@pytest.mark.parametrize(
    "output",
    [
        "",
        "error: 3 links are dead",
        "Found 12 problems in 3 files",
        "Formatting is wrong. Please run ./scripts/format.sh",
        "Lint failed, see CONTRIBUTING.md",
        "ERROR: run `make generate` and commit the result",
        "Tests failed: https://ci.example.com/widgets/results",
        "make: *** [Makefile:4: check_docs] Error 1",
        "error: Recipe `check_all` failed on line 3 with exit code 1",
        "npm error path /srv/widgets\nnpm error command failed\nnpm error command sh -c node scripts/lint.js",
        "FAILURE: Build failed with an exception.\n* What went wrong:\nExecution failed for task ':app:checkDocs'.\n"
        "* Try:\nBUILD FAILED in 3s",
        "[ERROR] Failed to execute goal org.acme:style-plugin:1.0:check (style) on project web_app: 3 errors",
        "subprocess.CalledProcessError: Command '['./lint.sh']' returned non-zero exit status 1.",
        "test_new ... ok\n..F.\n1 failed",
        "lib/a.py is deprecated\nChecks failed",
        "BUILD FAILED\n/srv/widgets/build.xml:52: One or more tests failed",
        "Checking a.py\nChecking b.py\nLint failed",
        "Patch coverage of 50% is below the target of 90%",
    ],
)
def test_a_step_that_names_nothing_is_never_excused(output):
    assert verdicts(output, output) == {"unknown"}


@pytest.mark.parametrize("message", ["Lint failed", "  Lint failed"])
def test_a_fixed_message_is_not_about_the_file_that_happens_to_be_named_above_it(message):
    output = f"Using setup.cfg\n{message}"
    assert verdicts(output, output, job(step("Using setup.cfg", code=0))) == {"unknown"}


def test_a_message_that_the_script_itself_holds_names_nothing():
    log = job(step("error: api.json is stale", './check || { echo "error: api.json is stale"; exit 1; }'))
    assert verdict(log, log) == "unknown"


def test_a_file_that_is_only_listed_as_the_passing_run_lists_others_names_nothing():
    output = "lint src/old.py\nlint src/new.py\n1 problem"
    assert verdicts(output, output, job(step("lint src/old.py", code=0))) == {"unknown"}


def test_a_known_tools_failure_does_not_name_that_of_another_target():
    output = f"{OLD}make: *** [Makefile:3: test] Error 1\n%s\nmake: *** [Makefile:5: lint] Error 1"
    assert verdicts(output % "Lint failed", output % "Lint failed") == {"unknown"}
    assert verdicts(output % LINT, output % LINT) == {"broken_trunk"}


@pytest.mark.parametrize(
    "output",
    [
        "sh: 1: pnpm: not found",
        "Fatal error compiling: invalid target release: 17",
        "ERROR: No matching distribution found for left==9.1",
        "Please format these files:\nsrc/a.js",
        "TypeError: Cannot read properties of undefined\n    at go (src/a.js:1:1)",
        "bundle is 310 kB, which is over its limit",
        "dead link https://example.com/a",
    ],
)
def test_ways_to_name_a_failure(output):
    assert verdicts(output, output) == {"broken_trunk"}


@pytest.mark.parametrize(
    ("head", "base"),
    [
        ("a.sql has 9 long lines", "a.sql has 2 long lines"),
        (f"{LINT}\n{LINT}", LINT),
        ("a.css\n  ✖ empty\nb.css\n  ✖ hex\n  ✖ unit", "a.css\n  ✖ empty\n  ✖ unit\nb.css\n  ✖ hex"),
        (f"Checking a.py\nFAILED\nChecking b.py\n{LINT}", f"Checking a.py\nChecking b.py\nFAILED\n{LINT}"),
        (f"{LINT}\nExpected: 22\nReceived: 20", f"{LINT}\nExpected: 22\nReceived: 21"),
        (f"{LINT}\n3 problems found", f"{LINT}\n2 problems found"),
    ],
    ids=["number", "copy", "under another file", "after another file", "value", "count"],
)
def test_close_failures_of_an_unknown_tool_stay_apart(head, base):
    assert "broken_trunk" not in verdicts(head, base)


@pytest.mark.parametrize(
    "output",
    [
        pytest_output("test_sum - assert np.int64({}) == 22"),
        OLD + "lint: {} warnings (max 3)",
        OLD + "│ left{} │ CVE-2021-1 │ HIGH │",
        "test_sum: wrong sum: total={}, want 22",
        "test_sum: expected 0, got 1.{}34567e10",
        "src/a.py: mutation score ({}/50) is below the threshold",
        "src/a.py: coverage [{}%] is too low",
        "bench_sum is over budget, time: {}",
        "a.sql: protocol {} is not supported",
        "dead link https://example.com/a?page={}",
        LINT + "\nerror: only {} files were generated",
    ],
)
def test_a_value_that_looks_like_a_place_or_a_tally_is_kept(output):
    assert verdicts(output.format(5), output.format(5)) == {"broken_trunk"}
    assert "broken_trunk" not in verdicts(output.format(4), output.format(5)) | verdicts(
        output.format(5), output.format(4)
    )


@pytest.mark.parametrize("old", [OLD, LINT + "\n"])
@pytest.mark.parametrize(
    "more",
    [
        "╷\n│ Error: Unsupported argument\n╵",
        "FAIL test_b: expected FAILED but got PASSED",
        "PASS 3 FAIL 1 zone_test",
        "✓ 3 ✗ 1 zone_test",
        "Checking b.sql KO",
    ],
)
def test_a_failure_that_looks_like_an_excerpt_or_a_success_ends_the_excuse(old, more):
    assert "broken_trunk" not in verdicts(old + more, old)


@pytest.mark.parametrize("start", ["Running {}", "Testing t/{}.sh", "==> {}", "##[group]{}"])
def test_a_helpers_message_belongs_to_the_test_that_was_announced(start):
    cart, tax, message = start.format("cart"), start.format("tax"), "lib/util.c:4: values differ"
    base, green = f"{cart}\n{tax}\n{message}", job(step(f"{cart}\n{tax}", code=0))
    assert verdicts(base, base, green) == {"broken_trunk"}
    for head in (f"{cart}\n{message}\n{tax}", f"{cart}\n{message}"):
        assert "broken_trunk" not in verdicts(head, base, green)


def test_an_annotation_that_hides_its_file_names_nothing():
    hidden, shown = "##[warning]H013 Img should have an alt", "##[warning]a.js:1:7: 'a' is never used"
    assert [verdicts(output, output) for output in (hidden, shown)] == [{"unknown"}, {"broken_trunk"}]


def test_a_test_that_fails_in_a_step_that_passes_on_trunk_is_not_excused():
    base = job(step("", "pytest --db sqlite", code=0), step(OLD, "pytest --db postgres"))
    assert [verdict(head, base) for head in (base, job(step(OLD, "pytest --db sqlite")))] == ["broken_trunk", "unknown"]


@pytest.mark.parametrize("old", [OLD, LINT + "\n"])
@pytest.mark.parametrize(
    ("each", "total"), [("Done processing {}.cc", "Total files scanned = {}"), ("{}.pl syntax OK", "Saw {} test cases")]
)
def test_a_new_file_that_is_reported_as_the_passing_run_reports_others_is_no_failure(old, each, total):
    def output(*names):
        return "\n".join([*map(each.format, names), total.format(len(names))])

    green = job(step(output("cart", "tax"), code=0))
    base = job(step(old + output("cart", "tax")))
    assert verdict(job(step(old + output("cart", "tax", "zone"))), base, passing=green) == "broken_trunk"
    assert verdict(job(step(old + output())), base, passing=green) != "broken_trunk"


@pytest.mark.parametrize(
    ("passing", "more"),
    [
        ("a.go\nb.go", "c.go"),
        ("Saved a.png", "Saved b.png"),
        ("a.py has 0 todos\nb.py has 0 todos", "c.py has 2 todos"),
    ],
)
def test_a_line_that_only_resembles_the_passing_runs_is_a_failure(passing, more):
    base = f"{passing}\n{LINT}"
    assert verdicts(f"{more}\n{base}", base, job(step(passing, code=0))).isdisjoint({"broken_trunk"})


@pytest.mark.parametrize(
    "line",
    [
        "   Compiling diff v0.1.13",
        "  - Downloading symfony/console (v6.4.0)",
        " 12/70 [====>------]  17%",
        "100 1234k  100 1234k    0     0  5123k      0 --:--:-- --:--:-- --:--:-- 5130k",
        "remote: Counting objects:  45% (9/20)",
        "Resolved 45 packages in 12ms\n + anyio==4.2.0",
        "➤ YN0013: │ left@npm:1.3.0 can't be found in the cache and will be fetched from the remote registry",
        "[INFO] Initializing environment for black.\n[INFO] Once installed this environment will be reused.",
        "Calculating task graph as no cached configuration is available for tasks: build",
        "1/5 files checked 20% done",
        "(pass) rejects a bad card",
    ],
)
def test_what_only_a_cold_cache_or_a_new_test_prints_is_no_failure(line):
    assert verdicts(f"{line}\n{LINT}", LINT) == {"broken_trunk"}


def test_the_same_line_from_another_step_or_with_another_exit_code_is_not_excused():
    base = job(step(LINT, "./lint"))
    assert verdict(job(step(LINT, "./migrate")), base) == verdict(job(step(LINT, "./lint", 2)), base) == "unknown"


def test_a_report_that_a_later_step_prints_must_match_too():
    def log(test):
        return job(step("Suite acme.CartTest failed"), step(f"{test}() FAILED", "cat reports/*", code=0))

    assert [verdict(log(test), log("testSum")) for test in ("testSum", "testTax")] == ["broken_trunk", "unknown"]


def test_what_varies_between_runs_never_makes_a_line_new():
    rng = random.Random(0)

    def number(low=10, high=60):
        return rng.randrange(low, high)

    varying = [
        lambda: f"  py: FAIL code 1 ({number()}.1=setup[{number()}.2]+cmd[{number()}.3] seconds)",
        lambda: f"nox > * tests: failed{rng.choice(['', ', took a second', ', took 4 seconds'])}",
        lambda: f"Build failed: https://scans.example.com/s/{''.join(rng.choices('abcxyz234', k=13))}",
        lambda: (
            f"error in build a{number()}f{rng.getrandbits(16):04x} of widgets-1.2+g{number()}{rng.getrandbits(20):05x}"
        ),
        lambda: f"BUILD FAILED after {number()}m {number()}s, at {number()}.5 MB/s",
        lambda: f"failed on Mon Mar {number(10, 29)} 10:{number()}:00 on 10.1.0.{number()} fv-az{number()}-{number()}",
        lambda: (
            f"error log: /home/ci/.npm/_logs/2026-03-{number(10, 29)}T10_{number()}_22_{number(100, 999)}Z-debug.log"
        ),
        lambda: f"{number()}) failed with seed {number()}: {number()} specs, {number()} passed",
        lambda: f"(node:{number()}) failed, load avg: 4.{number()} [1/{number()}/1] Memory: {number()}M/679M",
        lambda: f"error: Found 1 not formatted file in {number()} files",
        lambda: "".join(rng.sample("F" + "." * 5, 6)) + "." * number(),
        lambda: f"Downloading left-{number()}.whl\n[{number()}%] Building src/new{number()}.o\nnew{number()} ... ok",
    ]
    for _ in range(10):
        for make in varying:
            head, base = make(), make()
            assert verdicts(f"{LINT}\n{head}", f"{LINT}\n{base}") == {"broken_trunk"}, (head, base)
            assert verdicts(OLD + head, OLD + base) == {"broken_trunk"}, (head, base)


def test_the_commit_that_was_checked_out_is_masked_even_if_it_looks_like_a_number():
    def log(commit):
        checkout = step(f"[command]/usr/bin/git log -1 --format=%H\n{commit * 5}", "checkout", code=0)
        return job(checkout, step(pytest_output(f"test_tag[{commit[:7]}] - assert 1 == 2")))

    assert verdict(log("12345678"), log("87654321")) == "broken_trunk"


@pytest.mark.parametrize(
    "line",
    [
        "FAIL Required test coverage of 98% not reached. Total coverage: {}%",
        "Coverage failure: total of {} is less than fail-under=98",
        'Jest: "global" coverage threshold for lines (98%) not met: {}%',
        "ERROR: Coverage for lines ({}%) does not meet global threshold (98%)",
        "Line coverage ({}%) is below the expected minimum coverage (98.00%).",
    ],
)
@pytest.mark.parametrize("before", ["", OLD])
def test_coverage_is_excused_only_if_it_is_no_worse(line, before):
    found = [verdicts(before + line.format(figure), before + line.format(94)) for figure in (94, 95.5, 66)]
    assert found == [{"broken_trunk"}, {"broken_trunk"}, {"new"}]


@pytest.mark.parametrize("stray", ["error: no cache", "curl: (6) Could not resolve host: example.com", "src/a1.go"])
def test_a_stray_line_raises_doubt_unless_trunk_or_the_passing_run_prints_it(stray):
    for output in (f"{stray}\n{OLD}", OLD + stray):
        log = job(step(output))
        assert [verdict(log, log), verdict(log, BASE)] == ["broken_trunk", "unknown"]
        assert verdict(log, BASE, passing=job(step(stray, code=0))) == "broken_trunk"
        assert verdict(job(step(f"{stray}\n{output}")), log) == "unknown"


def test_a_number_in_a_strays_name_counts():
    assert verdicts(OLD + "rule2 is off", OLD + "rule1 is off") == {"unknown"}


def test_only_a_long_set_up_may_differ_in_mild_lines():
    def log(line, count, script="./ci.sh"):
        return job(step("module loaded\n" * count + f"{line}\n{OLD}", script))

    assert verdict(log("licence is GPL", 3), log("", 3)) == "unknown"
    assert verdict(log("on branch pull-7", 3000), log("on branch main", 3000)) == "broken_trunk"
    assert verdict(log("cart.py lacks a licence", 3000), log("", 3000)) == "unknown"
    carries_on = "./licences || status=1\n./tests"
    assert verdict(log("licence is GPL", 300, carries_on), log("", 300, carries_on)) == "unknown"


def test_an_alarming_line_counts_however_early_it_comes():
    filler = "module loaded\n" * (outcome.MAX_STRAYS + 1)
    assert verdicts(f"error: no licence\n{filler}{OLD}", filler + OLD) == {"unknown"}


def test_warnings_count_where_they_fail_the_build():
    output = OLD + "a.rst:1: warning: no label %s\nbuild failed, with warnings treated as errors"
    assert verdicts(output % "'a'", output % "'b'") == {"unknown"}


def test_a_tool_that_runs_beside_the_tests_is_not_taken_for_their_output():
    def log(line):
        return job(step(f"=== test session starts ===\n{line}\n{OLD}", "./lint &\npytest\nwait $!"))

    assert [verdict(log(line), log(LINT)) for line in (LINT, "b.sql:1: no")] == ["broken_trunk", "unknown"]


def test_a_run_without_its_summary_must_have_stopped_where_trunks_did():
    def log(last):
        return job(step(f"FAIL a.test.js\n  ● adds\n\n    no\n\nPASS b.test.js\nPASS {last}.test.js"))

    assert [verdict(log(last), log("c")) for last in "cd"] == ["broken_trunk", "unknown"]
    assert read(log("c")).cut_short


def test_a_missing_module_is_no_network_fault():
    reading = read(job(step("ModuleNotFoundError: No module named 'left'")))
    assert (reading.infra, len(reading.failures), reading.cut_short) == (None, 1, True)


@pytest.mark.parametrize(
    "output",
    [
        "WARNING: Retrying (Retry(total=0, connect=None)) after a broken connection\nERROR: No version of left==9.1",
        "[ERROR] Failed to execute goal on project a: Could not transfer artifact org.acme:left:jar:1.0",
        'Traceback (most recent call last):\n  File "a.py", line 1, in get\nTimeoutError\n'
        'Traceback (most recent call last):\n  File "a.py", line 3, in go\nOSError: Read timed out.',
    ],
)
def test_a_failed_download_is_not_excused_though_it_names_something(output):
    assert verdicts(output, output) == {"infra"}


def test_a_builds_warning_is_no_stray_but_one_after_the_tests_is():
    warning = "a.c:1:1: warning: unused variable 'x'\n"
    assert [verdict(job(step(output)), BASE) for output in (warning + OLD, OLD + warning)] == [
        "broken_trunk",
        "unknown",
    ]


def test_a_network_error_long_before_the_end_is_no_fault():
    assert read(job(step("error: connection reset by peer\n" + f"{LINT}\n" * 200))).infra is None


@pytest.mark.parametrize(("script", "cut_short"), [("cd db\n./lint", False), ("./lint\npytest", True)])
def test_an_unknown_tool_cuts_the_job_short_if_other_commands_may_follow(script, cut_short):
    assert read(job(step(LINT, script))).cut_short is cut_short


@pytest.mark.parametrize("limit", ["outcome.MAX_UNPARSED", "output.MAX_KEPT", "scan.MAX_PRINTED"])
def test_an_unknown_tool_that_prints_too_much_is_never_excused(monkeypatch, limit):
    monkeypatch.setattr(f"mergebot.triage.{limit}", 100)
    log = job(step(f"{LINT}\n" * 101))
    assert verdict(log, log) == "unknown"


def test_one_failure_on_trunk_excuses_one_over_several_jobs_but_its_strays_excuse_all():
    base = read(job(step(pytest_output("test_a - no", "test_b - no") + "error: no cache")))
    shards = [read(job(step(pytest_output(f"test_{name} - no") + "error: no cache"))) for name in "aba"]
    known = Known([base])
    found = [(len(comparison.unexplained), comparison.doubt) for comparison in map(known.take, shards)]
    assert found == [(0, None), (0, None), (1, None)]
