"""How fast and in how much memory long job logs are read: `python benchmarks/logs.py [--megabytes 100]`.

Each log imitates one tool's real output and has 1,000 failures with their reports. That of a tool with no format is
only as long as the general method allows. It exits 1 if the slowest misses a target.
Speeds are CPU time, the best of three readings.
"""

import argparse
import random
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from mergebot.triage.reading import beyond
from mergebot.triage.scan import read_log, read_passing

MB = 1_000_000
FAILURES = 1_000
STAMP = "2026-01-05T10:00:00.0000000Z "
WORDS = ["add", "batch", "cache", "conv", "dense", "graph", "index", "linear", "norm", "pool", "reduce", "sparse"]
INCLUDES = " ".join(f"-I/opt/{word}/include" for word in WORDS)
WORKSPACE = "/home/runner/work/widgets/widgets"
JAVA_FRAMES = "\tat org.junit.platform.engine.support.NodeTestTask.execute(NodeTestTask.java:{r})\n" * 25


@dataclass(frozen=True)
class Tool:
    """Templates of a tool's output. `a`, `b` and `c` are words, `r` is a random number, and `n` numbers a failure."""

    name: str
    start: str
    ordinary: dict[str, int]  # with their weights
    failure: str  # printed as it happens
    end: str
    closing: tuple[tuple[str, str], ...] = ()  # for each list of the failures at the end, its heading and an entry


TOOLS = [
    Tool(
        "C++ build",
        "-- Build files have been written to: build",
        {
            "[{r}/9000] Building CXX object src/CMakeFiles/core.dir/{a}/{b}_{c}.cpp.o": 55,
            f"-- Installing: {WORKSPACE}/build/include/{{a}}/{{b}}/{{c}}.h": 30,
            f"/usr/bin/c++ -O2 -Wall -Werror=format {INCLUDES} -c {{a}}.cpp": 3,
            "src/{a}/{b}.cpp:{r}:7: warning: unused variable '{c}' [-Wunused-variable]\n  {r} |   int {c};\n  |  ^": 3,
            "+ cp build/lib{a}.so dist/{b}": 6,
        },
        f"FAILED: src/{{a}}_{{n}}.cpp.o\n/usr/bin/c++ -O2 {INCLUDES} -c {{a}}.cpp\n"
        f"{WORKSPACE}/src/{{a}}_{{n}}.cpp:{{r}}:9: error: '{{b}}' was not declared in this scope\n"
        "  {r} |   return {b}({c});\n      |          ^~~~",
        "ninja: build stopped: cannot make progress due to previous errors.",
    ),
    Tool(
        "pytest -v",
        "============================= test session starts ==============================",
        {
            "tests/test_{a}.py::TestOps::test_{b}_{c}_float32 \x1b[32mPASSED\x1b[0m\x1b[32m [ 42%]\x1b[0m": 20,
            "tests/test_{a}.py::TestOps::test_{b}_{c}_int64 PASSED [0.0{r}s] [ 42%]": 70,
            "tests/test_{a}.py::TestOps::test_{b}_raises_error PASSED [ 42%]": 3,
            "tests/test_{a}.py::TestOps::test_{b}_{c}_half XFAIL [ 42%]": 2,
            "2026-01-05 10:00:00,123 INFO {a}.{b}: loaded {r} rows from the {c} table": 5,
        },
        "tests/test_ops.py::test_{n} FAILED [ 42%]",
        f"=================== {FAILURES} failed, 900000 passed in 812.10s ===================",
        (
            (
                "=================================== FAILURES ===================================",
                "___________________ test_{n} ___________________\n\nself = <Ops object at 0x7f3a5c{r:06}>\n\n"
                "    def test_{n}(self):\n" + "        {a} = self.{b}({c}, rows={r})\n" * 20 + ">       assert {a}\n"
                "E       AssertionError: Tensors differ at index ({r}, 3): 0.{r} is not 0.5\n\n"
                "tests/test_ops.py:{r}: AssertionError",
            ),
            (
                "=========================== short test summary info ============================",
                "FAILED tests/test_ops.py::test_{n} - AssertionError: Tensors differ",
            ),
        ),
    ),
    Tool(
        "Maven",
        "[INFO] Scanning for projects...\n[INFO]  T E S T S",
        {
            "10:00:00.{r} [main] INFO  com.acme.{a}.{b}.Service - opened the {c} store with {r} entries in it": 90,
            "[INFO] Running com.acme.{a}.{b}.ServiceTest\n[INFO] Tests run: {r}, Failures: 0, Errors: 0, Skipped: 0, "
            "Time elapsed: 0.{r} s -- in com.acme.{a}.{b}.ServiceTest": 3,
            "10:00:00.{r} [pool-1] ERROR com.acme.{a}.Client - request failed\njava.io.IOException: closed\n"
            + JAVA_FRAMES.rstrip(): 1,
        },
        "[ERROR] com.acme.{a}.ServiceTest.test{n} -- Time elapsed: 0.{r} s <<< FAILURE!\n"
        "org.opentest4j.AssertionFailedError: expected: <{r}> but was: <0>\n" + JAVA_FRAMES + "\n[INFO] ",
        f"[ERROR] Tests run: 90000, Failures: {FAILURES}, Errors: 0, Skipped: 0\n[INFO] BUILD FAILURE\n"
        "[ERROR] Failed to execute goal maven-surefire-plugin:3.2.5:test on project widgets: There are test failures.",
    ),
    Tool(
        "go test -v",
        "go: downloading example.com/left v1.2.3",
        {
            "=== RUN   TestStore/{a}_{b}_{c}\n--- PASS: TestStore/{a}_{b}_{c} (0.00s)": 700,
            "    store_test.go:{r}: wrote {r} rows of {a} to the {b} table": 100,
            "2026/01/05 10:00:00 [DEBUG] {a}: walking the {b} graph from {c}": 200,
            "PASS\nok  \texample.com/widgets/{a}/{b}\t0.{r}s": 1,
        },
        "=== RUN   TestSum{n}\n    sum_test.go:{r}: got {r}, want 22\n--- FAIL: TestSum{n} (0.00s)\nFAIL\n"
        "FAIL\texample.com/widgets/{a}\t0.{r}s",
        "FAIL",
    ),
    Tool(
        "jest --verbose",
        "> widgets@1.0.0 test\n> jest --verbose",
        {
            "    ✓ renders the {a} {b} with a {c} in it ({r} ms)": 90,
            "    ✓ shows an error if the {a} is missing": 3,
            "PASS packages/{a}/src/__tests__/{b}.test.tsx (5.{r} s)\n  The {c}": 4,
            "  console.log\n    loaded {r} rows\n\n      at load (packages/{a}/src/{b}.ts:{r}:9)\n": 3,
        },
        "FAIL src/{a}{n}.test.ts\n  ● {b} adds up\n\n    expect(received).toBe(expected)\n\n    Expected: 22\n"
        "    Received: {r}\n\n      11 | test('adds up', () => {{\n    > 12 |   expect({b}()).toBe(22);\n"
        "         |                 ^\n\n      at Object.toBe (src/{a}{n}.test.ts:12:17)\n\nPASS src/{c}.test.ts",
        f"Test Suites: {FAILURES} failed, 9000 passed, 10000 total\nTests: {FAILURES} failed, 900000 passed",
    ),
    Tool(
        "Gradle",
        "Starting a Gradle Daemon",
        {
            "> Task :{a}:{b}:compileJava": 1,
            "com.acme.{a}.ServiceTest > {b}With{c}() PASSED\n": 40,
            "    10:00:00.{r} [Test worker] INFO com.acme.{a}.{b}.Service - opened the {c} store with {r} entries": 56,
            "    10:00:00.{r} [Test worker] ERROR com.acme.{a}.Client - request failed, and will be tried again": 1,
        },
        "com.acme.{a}.ServiceTest > test{n}() FAILED\n    java.lang.AssertionError: expected <{r}> but was <0>\n"
        + JAVA_FRAMES.replace("\t", " " * 8)
        + "\n> Task :{a}:test",
        f"90000 tests completed, {FAILURES} failed\n> Task :test FAILED\n* What went wrong:\n"
        "Execution failed for task ':test'.\n> There were failing tests.\n* Try:\nBUILD FAILED in 41m 2s",
    ),
]
JEST = next(tool for tool in TOOLS if tool.name.startswith("jest"))
COLOURED = {
    text.replace("✓ ", "\x1b[32m✓\x1b[39m \x1b[2m") + "\x1b[22m": weight for text, weight in JEST.ordinary.items()
}
TOOLS.append(replace(JEST, name="jest --verbose --colors", ordinary=COLOURED))
UNKNOWN_TOOL = {
    "Checking src/{a}/{b}_{c}.sql": 90,
    "[{a}] planned {r} statements for {b} in 0.{r}s": 8,
    "src/{a}/{b}_{c}.sql:{r}:3: keyword '{c}' must be in upper case": 2,
}


def filled(rng: random.Random, template: str, number: int = 0) -> str:
    a, b, c = rng.choices(WORDS, k=3)
    return template.format(a=a, b=b, c=c, r=rng.randrange(900), n=number)


def stamped(texts: Iterable[str]) -> bytes:
    return "".join(f"{STAMP}{line}\n" for text in texts for line in text.split("\n")).encode()


def ordinary(rng: random.Random, templates: dict[str, int], count: int) -> bytes:
    return stamped(
        filled(rng, template) for template in rng.choices(list(templates), list(templates.values()), k=count)
    )


def in_a_step(pages: Iterable[bytes]) -> list[bytes]:
    header = stamped(["##[group]Run ./ci.sh", "./ci.sh", "shell: /usr/bin/bash -e {0}", "##[endgroup]"])
    checkout = stamped(["[command]/usr/bin/git log -1 --format=%H", "3f9c0e1d" * 5])
    return [checkout, header, *pages, stamped(["##[error]Process completed with exit code 1.", "Post job cleanup."])]


def output_of(tool: Tool, megabytes: int) -> Iterator[bytes]:
    """Yields ordinary output, which is made once and repeated, with the failures spread through it."""
    rng = random.Random(0)
    lines = megabytes * MB // FAILURES * 1000 // len(ordinary(rng, tool.ordinary, 1000))
    pages = [ordinary(rng, tool.ordinary, lines) for _ in range(10)]
    yield stamped([tool.start])
    for number in range(FAILURES):
        yield rng.choice(pages)
        yield stamped([filled(rng, tool.failure, number)])
    for heading, entry in tool.closing:
        yield stamped([heading, *(filled(rng, entry, number) for number in range(FAILURES))])
    yield stamped([tool.end])


def read(name: str, pages: list[bytes]) -> None:
    reading = beyond(read_log(pages), None)
    if len(reading.failures) < FAILURES or reading.doubt:
        sys.exit(f"The log of {name} was misread: {len(reading.failures)} failures; {reading.doubt}")


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    megabytes = parser.parse_args().megabytes
    speeds = {}
    for tool in TOOLS:
        pages = in_a_step(output_of(tool, megabytes))
        speeds[tool.name] = sum(map(len, pages)) / MB / seconds(partial(read, tool.name, pages))
        print(f"{tool.name}: {speeds[tool.name]:.0f} MB/s")

    # The general method masks every line, and takes a step of 50,000 lines at most.
    rng = random.Random(0)
    pages = in_a_step([ordinary(rng, UNKNOWN_TOOL, 49_000), stamped(["src/a.sql:1:1: keyword 'a' is wrong"] * 100)])
    size = sum(map(len, pages)) / MB
    for name, work in (("failing", partial(read, "no format")), ("passing", read_passing)):
        case = f"a tool with no format, {name}"
        speeds[case] = size / seconds(partial(work, pages))
        print(f"{case}: {speeds[case]:.0f} MB/s, or {size / speeds[case]:.2f} s for 49,000 lines")

    texts = ("x", "error: FAILED ", "/a", " ", "\x1b[0m1")
    long_lines = (in_a_step([STAMP.encode(), *[text.encode() * (MB // len(text))] * 5, b"\n"]) for text in texts)
    long = max(seconds(partial(read_log, pages)) for pages in long_lines)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB
    slowest = min(speeds, key=speeds.__getitem__)
    rows = [
        (f"slowest: {slowest}, at {speeds[slowest]:.0f} MB/s", speeds[slowest] >= 100),
        (f"peak memory of this process: {peak:.0f} MB", peak < 150),
        (f"a 5 MB line, the worst of five kinds: {long:.2f} s", long <= 0.25),
    ]
    for text, met in rows:
        print(text if met else f"{text}  TARGET MISSED")
    sys.exit(not all(met for _, met in rows))


if __name__ == "__main__":
    main()
