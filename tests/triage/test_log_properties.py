import random
import re
import uuid
from itertools import pairwise

import pytest

from mergebot.triage import lines, steps
from mergebot.triage.reading import judge
from mergebot.triage.scan import read_log
from tests.triage.joblogs import RUNS, job, log_of, pytest_output, read, stamped, step, verdict

STRAYS = [
    "./ci.sh: line 4:   512 Segmentation fault      (core dumped) ./smoke\n",
    "error: 3 links are dead\n",
    "lib/tax.c:3:1: error: unknown type name 'rate'\n",
]


def another_failure(rng, tool):
    other = RUNS[rng.choice([name for name in RUNS if name not in (tool, "eslint-warnings")])]
    return rng.choice([rng.choice(STRAYS), other.get("new", other["base"]).output.replace("cart", "tax")])


@pytest.mark.parametrize("tool", RUNS)
def test_adding_a_failure_never_turns_a_block_into_an_excuse(tool):
    rng, base = random.Random(tool), read(log_of(RUNS[tool]["base"]))
    blocked = [run for variant, run in RUNS[tool].items() if variant not in ("base", "same")]
    for _ in range(8):
        run = rng.choice(blocked)
        rows = run.output.splitlines(keepends=True)
        rows.insert(rng.randint(0, len(rows)), another_failure(rng, tool))
        head = job(step("".join(rows), rng.choice([run.command, "./ci.sh"]), run.code))
        assert judge(read(head), base) != "broken_trunk", head


@pytest.mark.parametrize("tool", RUNS)
def test_a_second_tool_failing_ends_an_excuse(tool):
    rng, run = random.Random(tool), RUNS[tool]["base"]
    base = read(job(step(run.output, code=run.code)))
    for _ in range(4):
        outputs = rng.sample([run.output, another_failure(rng, tool)], 2)
        head = job(step("".join(outputs), code=run.code)) if rng.random() < 0.7 else job(*map(step, outputs))
        assert judge(read(head), base) != "broken_trunk", head


@pytest.mark.parametrize("tool", RUNS)
def test_a_log_cut_off_in_its_failing_step_is_never_excused(tool):
    rng, log = random.Random(tool), log_of(RUNS[tool]["base"])
    for _ in range(4):
        cut = rng.randrange(log.index("##[error]Process"))
        assert verdict(log[:cut], log) != "broken_trunk", log[:cut]


def another_day(rng, log):
    workspace = rng.choice(
        ["/__w/widgets/widgets", "/Users/runner/work/widgets/widgets", "/srv/r2/_work/widgets/widgets"]
    )
    log = re.sub(r"/home/runner/work/widgets/widgets|/opt/ci/_work/widgets/widgets", workspace, log)
    log = re.sub(r"\b0x[0-9a-f]{9,}", lambda _: f"0x7f{rng.getrandbits(40):010x}", log)
    log = re.sub(r"\b\d+\.\d+(?= ?(?:s|ms|sec|seconds)\b)", lambda _: f"{rng.uniform(0, 99):.3f}", log)
    log = re.sub(r"(?<=\w\.(?:py|rs|js|go|rb|cc):)\d+", lambda _: str(rng.randrange(1, 999)), log)
    return stamped(
        log, f"20{rng.randrange(20, 40)}-0{rng.randrange(1, 9)}-11T10:00:0{rng.randrange(9)}.{rng.randrange(10**7):07}Z"
    )


@pytest.mark.parametrize("tool", RUNS)
def test_times_paths_and_addresses_never_change_a_verdict(tool):
    rng, base = random.Random(tool), log_of(RUNS[tool]["base"])
    for run in RUNS[tool].values():
        assert verdict(another_day(rng, log_of(run)), another_day(rng, base)) == verdict(log_of(run), base)


def test_what_varies_inside_a_message_never_changes_a_verdict():
    rng = random.Random(0)
    varying = [
        lambda: f"<Cart object at 0x{rng.getrandbits(47):012x}>",
        lambda: f"<tests.test_c...x7f{rng.getrandbits(40):010x}>",
        lambda: f"acme.Cart@{rng.getrandbits(31) | 1 << 24:x}",
        lambda: f"/tmp/pytest-of-ci/pytest-{rng.randrange(99)}/popen-gw{rng.randrange(9)}/test_a0/out.csv",
        lambda: f"/var/folders/{rng.randrange(99)}/x{rng.getrandbits(40):x}/T/tmp{rng.getrandbits(32):08x}/out.csv",
        lambda: rf"C:\Users\ci\AppData\Local\Temp\tmp{rng.getrandbits(32):08x}\out.csv",
        lambda: f"took {rng.uniform(0, 99):.2f}s",
        lambda: f"2026-03-0{rng.randrange(1, 9)} 10:{rng.randrange(10, 60)}:00.{rng.randrange(999)}",
        lambda: f"127.0.0.1:{rng.randrange(1024, 65536)} pid {rng.randrange(99999)}",
        lambda: str(uuid.UUID(int=rng.getrandbits(128))),
    ]
    for _ in range(100):
        parts = rng.sample(varying, 3)
        head, base = (pytest_output("test_a - OSError: " + " and ".join(part() for part in parts)) for _ in range(2))
        assert verdict(head, base) == "broken_trunk", (head, base)
        assert verdict(head.replace("OSError", "KeyError"), base) == "new"


def test_chunks_blocks_and_line_ends_change_nothing(monkeypatch):
    rng = random.Random(0)
    log = stamped(job(*(step(run.output, run.command, run.code) for runs in RUNS.values() for run in runs.values())))
    whole = read_log([log.encode()])
    monkeypatch.setattr(lines, "REACH", 1 << 16)
    assert len(log) > 4 * lines.REACH
    monkeypatch.setattr(lines, "BLOCK", lines.REACH + 1)
    for data in (log.encode(), log.replace("\n", "\r\n").encode()):
        cuts = sorted([0, 1, 2, *rng.sample(range(len(data)), 500), len(data)])
        assert read_log(data[start:end] for start, end in pairwise(cuts)) == whole


def test_the_cues_miss_no_line_that_a_rule_would_take(monkeypatch):
    logs = [log_of(run) for runs in RUNS.values() for run in runs.values()]
    cued = list(map(read, logs))

    def every_line(buffer, start, end):
        return [(found.start(), steps._RUNNER) for found in re.compile(rb".*\n").finditer(buffer, start, end)]

    monkeypatch.setattr(steps._CUES, "find", every_line)
    assert list(map(read, logs)) == cued


def test_scrambled_logs_never_raise():
    rng = random.Random(0)
    rows = [row for runs in RUNS.values() for run in runs.values() for row in log_of(run).split("\n")]
    for _ in range(300):
        pieces = [rows[at : at + rng.randrange(1, 9)] for at in rng.sample(range(len(rows)), 12)]
        log = "\n".join(row[: rng.randrange(60)] if rng.random() < 0.1 else row for piece in pieces for row in piece)
        reading = read(log)
        assert reading.failures or reading.doubt
        assert all(1 <= failure.line <= log.count("\n") + 1 for failure in reading.failures)
