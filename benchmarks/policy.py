"""What policy costs at scale: `python benchmarks/policy.py`. It exits 1 if a target is missed.

Matching is CPU time, beside `fnmatch` on the same input in the same run. Release notes are counted in API requests.
"""

import fnmatch
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from mergebot.core.config import merge_rules
from mergebot.sandbox import Sandbox, Scenario

WORDS = ["api", "cache", "codec", "core", "cuda", "graph", "index", "io", "jit", "net", "ops", "sparse", "text", "ui"]
PULLS = 1_000


def a_path(rng: random.Random, serial: int) -> str:
    folders = [rng.choice(["src", "test", "docs", "tools"]), *rng.choices(WORDS, k=rng.randint(1, 4))]
    return f"{'/'.join(folders)}/{rng.choice(WORDS)}_{serial}.{rng.choice(['py', 'cpp', 'h', 'md'])}"


def a_pattern(rng: random.Random) -> str:
    top, (a, b, c) = rng.choice(["src", "test", "docs", "tools"]), rng.choices(WORDS, k=3)
    shapes = {
        f"{top}/{a}/{b}/**": 10,
        f"{top}/{a}/{b}/{c}_{rng.randrange(10_000)}.py": 10,
        f"{top}/{a}/{b}*.cpp": 4,
        f"{top}/**{a}_*.h": 3,
        f"**/{a}/{b}/*.md": 1,
        f"-{top}/{a}/{b}/{c}": 2,
    }
    return rng.choices(list(shapes), list(shapes.values()))[0]


def matching() -> bool:
    """No rule covers the change, which is the costly case: every path meets every rule, to find the closest."""
    rng = random.Random(0)
    paths = [a_path(rng, serial) for serial in range(10_000)]
    given = [
        {"name": f"Rule {n}", "patterns": [a_pattern(rng) for _ in range(30)], "approved_by": ["alice"]}
        for n in range(30)
    ]
    text = yaml.safe_dump(given)
    start = time.process_time()
    rules = merge_rules.load(text)
    covering = merge_rules.covering(rules, paths)
    _, left_out = merge_rules.closest(rules, paths)
    ours = time.process_time() - start
    assert not covering and 0 < len(left_out) < len(paths)
    start = time.process_time()
    for rule in rules:
        for pattern in rule.patterns:
            fnmatch.filter(paths, pattern.removeprefix("-"))
    plain = time.process_time() - start
    print(f"10,000 paths, 30 rules of 30 patterns: {ours:.2f} s with loading (target: under 1)")
    print(f"  fnmatch.filter, pattern by pattern: {plain:.2f} s, {plain / ours:.1f} times as long")
    return ours < 1


def notes(folder: Path) -> bool:
    with Sandbox(folder / "github") as sandbox:
        scene = Scenario(sandbox)
        for n in range(PULLS):
            pull = scene.pull(f"Change {n}", {"a.txt": f"{n}\n"}, approved=False, ci=None)
            scene.close(pull)
            scene.commit({"a.txt": f"{n}\n"}, f"Change {n}\n\nPull Request resolved: {pull.url}\n", ci=None)
        environment = os.environ | sandbox.environment()
        environment |= {"GITHUB_TOKEN": scene.hub.user_token("alice"), "MERGEBOT_CACHE_DIR": str(folder / "cache")}
        command = [Path(sys.executable).with_name("mergebot"), "notes", f"{scene.first_commit}..main", "--json"]
        printed = subprocess.check_output([*command, "--repo", scene.repo.full_name], env=environment)
        requests = sum(request.is_api for request in sandbox.requests)
    listed = len(json.loads(printed)["categories"]["core"])
    print(f"notes over {PULLS:,} pull requests: {listed:,} listed, {requests} API requests (target: at most 30)")
    return listed == PULLS and requests <= 30


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not all([matching(), notes(Path(scratch))]))
