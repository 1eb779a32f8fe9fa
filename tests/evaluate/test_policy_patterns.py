"""Path patterns of merge rules and CODEOWNERS, and the arithmetic of freezes."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from mergebot.core.config import codeowners, paths
from mergebot.core.freezes import Freeze, time_frozen
from mergebot.core.protection import CommitPattern


@pytest.mark.parametrize(
    ("patterns", "yes", "no"),
    [
        ("*", ["a", "a/b/c", ".github/x", "odd\nname"], []),
        ("*.md", ["a.md", "a.md/b"], ["a.md.py", "docs/a.md", "a.md\n"]),
        ("**/*.md", ["a.md", "x/y/a.md"], ["a.mdx"]),
        ("docs", ["docs", "docs/a/b"], ["docs2/a", "x/docs", "Docs/a"]),
        ("/docs/", ["docs/a"], ["docs"]),
        ("torch/**sparse*", ["torch/a/b/csr_sparse.py", "torch/sparse/x"], ["test/sparse"]),
        ("-docs/conf.py docs/**", ["docs/a.rst"], ["docs/conf.py"]),
        ("* -.github", ["src/a"], [".github/mergebot.yml"]),
        ("-docs", [], ["docs/a", "src/a"]),
        ("app/[id]/c++(x).?s", ["app/[id]/c++(x).ts"], ["app/i/c++(x).ts"]),
    ],
)
def test_what_a_pattern_covers(patterns, yes, no):
    assert paths.covered(patterns.split(), yes + no) == yes


def by_trying_everything(tokens, path):
    if not tokens:
        return path[:1] in ("", "/")
    token, rest = tokens[0], tokens[1:]
    fits = {
        "**": lambda taken: True,
        "/**/": lambda taken: taken.startswith("/") and taken.endswith("/"),
        "*": lambda taken: "/" not in taken,
        "?": lambda taken: len(taken) == 1 and taken != "/",
    }.get(token, token.__eq__)
    return any(fits(path[:n]) and by_trying_everything(rest, path[n:]) for n in range(len(path) + 1))


def test_the_matcher_agrees_with_a_search_of_every_split():
    rng, agreed = random.Random(1), {True: 0, False: 0}
    for _ in range(600):
        tokens = rng.choices(["a", "b", "a/b", "?", "*", "**", "/**/"], [3, 3, 1, 1, 3, 2, 1], k=rng.randint(1, 6))
        touching = any("*" in one and "*" in other for one, other in itertools.pairwise(tokens))
        if touching or "/**/" in (tokens[0], tokens[-1]):
            continue
        for _ in range(15):
            path = "/".join("".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 4)))
            expected = by_trying_everything(tokens, path)
            assert paths.covers_all(["".join(tokens)], [path]) == expected, (tokens, path)
            agreed[expected] += 1
    assert min(agreed.values()) > 500


def test_a_long_path_does_not_make_many_wildcards_backtrack():
    assert paths.covered(["**a**a**a**a**a**a**b", "*a*a*a*a*a*a*a*b"], ["a" * 2000]) == []


OWNERS = """\
# The last line that matches decides.
*            @everyone
*.js         @web   # not @nobody
/build/logs/ @ops @acme/infra
docs/*       docs@example.com
apps/        @apps
**/tmp       @janitor
/apps/free
/my\\ files   @spaces
*.[ch]       @skipped
!*.py        @skipped
*.go         skipped
"""


@pytest.mark.parametrize(
    "saved", [OWNERS, "\ufeff" + OWNERS.partition("\n")[2].replace("\n", "\r\n")], ids=["lf", "bom"]
)
def test_who_owns_a_path(saved):
    expected = {
        ("everyone",): ["x.c", "x.py", "x.go", "docs/deep/a.rst", "x/build/logs/a", "myapps/a", "x/docs/a", "apps"],
        ("web",): ["a.js", "x/y/a.js"],
        ("ops", "acme/infra"): ["build/logs/deep/a.js"],
        ("docs@example.com",): ["docs/a.rst"],
        ("apps",): ["apps/a", "x/apps/y/a"],
        ("janitor",): ["tmp/a", "x/y/tmp/z/a"],
        ("spaces",): ["my files/a"],
    }
    assert codeowners.owned([saved], [*itertools.chain(*expected.values()), "apps/free/a.js"]) == expected


def test_freezes_that_overlap_count_once_and_only_since_the_request():
    def at(hour):
        return datetime(2030, 1, 1, hour, tzinfo=UTC)

    spans = [(0, 1), (1, 3), (5, 8), (6, 7), (7, 9), (11, None)]
    freezes = [Freeze(1, "", at(start), end and at(end)) for start, end in spans]
    assert time_frozen(freezes, at(2), at(12)) == timedelta(hours=1 + 4 + 1)


@pytest.mark.parametrize(
    ("operator", "pattern", "allowed"),
    [
        ("starts_with", "fix(", True),
        ("starts_with", "a.c", False),
        ("ends_with", "abc", True),
        ("contains", "a.c", False),
        ("regex", "a.c$", True),
    ],
)
def test_a_rulesets_pattern_and_its_negation(operator, pattern, allowed):
    assert CommitPattern("message", operator, pattern).allows("fix(x): abc") == allowed
    assert CommitPattern("message", operator, pattern, negate=True).allows("fix(x): abc") != allowed


def test_a_rulesets_pattern_that_cannot_be_run_allows_nothing():
    assert not CommitPattern("message", "regex", "(", negate=True).allows("x")
    assert not CommitPattern("message", "sounds_like", "x", negate=True).allows("y")
