import random
import re

import pytest

from mergebot.core import message, provenance
from mergebot.core.description import describe, listed_below, subject
from mergebot.core.model import Repo
from mergebot.gate.links import has_internal_review

SHA = "1234567890abcdef1234567890abcdef12345678"
URL = "https://h/o/r/pull/7"
STACK_LISTS = {
    "ghstack": "Stack from [ghstack](https://h/tree/0.18.0) (oldest at bottom):\n* #9\n* __->__ #8\n* #7\n\n{}",
    "ghstack with titles": "Stack from ghstack:\r\n* **#8 Spin `it`**\r\n* #7 Stop\r\n\r\n----\r\n\r\n{}",
    "ghstack, new": "Stack:\n* (to be filled)\n\n{}",
    "stack-pr": "Stacked PRs:\n * #9\n * __->__#8\n\n\n--- --- ---\n\n{}\n\nstack-info: PR: https://h/8, branch: a/1",
    "spr": "{}\n\n---\n\n**Stack**:\n- Stop #9\n- Spin #8 ⬅\n\n\n⚠️ *Part of a stack created by [spr](https://h).*",
    "Sapling": "{}\n---\n[//]: # (BEGIN SAPLING FOOTER)\nStack created with [Sapling](https://h).\n* #9 (2 commits)",
    "Graphite": '{}\n\n* **#9** <a href="h">x</a> 👈 <a href="h">(View)</a>\n* `main`\n\n'
    'This stack of pull requests is managed by <a href="h">Graphite</a>.',
    "Graphite, older": "Current dependencies on/for this PR:\n* main\n  * **PR #8** 👈\n    * **PR #9**\n\n{}",
    "git-spice": "{}\n\nThis change is part of the following stack:\n\n- #7\n    - #8 ◀\n\n"
    "<sub>Change managed by [git-spice](https://h).</sub>",
    "Git Town": "{}\n\n<!-- branch-stack-start -->\n\n-----\n- main\n  - **spin**\n\n<!-- branch-stack-end -->",
    "Git Town's action": "{}\n\n## Stack\n\n- `main` <!-- branch-stack -->\n  - \\#8 :point_left:\n    - \\#9",
    "git-machete": "<!-- start git-machete generated -->\n\n# Based on PR #7\n\n<!-- end git-machete generated -->\n{}",
}


@pytest.mark.parametrize("tool", STACK_LISTS)
def test_a_stack_list_goes_and_the_authors_own_list_stays(tool):
    words = "- Fixes #3\n- Follows #4\n\nIt spins."
    assert describe(STACK_LISTS[tool].format(words)) == words


def test_ghstacks_list_hints_at_those_below():
    assert listed_below("Stack:\r\n* #9\r\n* __->__ #8\r\n* #7 For #2\r\n* #6\r\n\r\n* #5") == [7, 6]


@pytest.mark.parametrize(
    "body",
    [
        "It choked on `<!--`.\n\nFixes #9\n\n```mermaid\na --> b\n```",
        "It choked on <!-- in titles.\n\nFixes #9, so a --> b.",
        "Keeps ``a ` <!-- b -->`` and \\<!-- c -->, `<details>` and `</details>`.",
        "~~~\n<!-- a -->  \n\n\n\ncc @bob\nStack:\n* __->__ #1\n<details>x</details>\n~~~",
        "Like so:\n\n    <!-- a -->\n\n1. Then\n   ```\n   <!-- b -->\n   ```",
        "> ```\n> <!-- a -->\n>\n> ```",
        "A <details> tag is never closed here.\n\n<!-- nor is this",
        "Stack:\n- Python\n- Postgres\n\n---\n\n- see #12 👈",
        "This reverts commit ordering to what it was.\nReverts the cache.",
    ],
)
def test_what_only_looks_like_debris_is_kept(body):
    assert describe(body) == body


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("A\n<!-- a `\n\n```\nb -->\nB `c` <!-- d\ne -->.", "A\n\nB `c` ."),
        ("A\n<DETAILS open>\n<details>b</details>\n\n```\n</details>\n```\n\n</details>\n\nB", "A\n\nB"),
        (f"This reverts commit {SHA}. It broke the wheels.", "It broke the wheels."),
        (f"A\n\n**Pull Request resolved:** {URL}\nApproved by: https://h/a, @b\nghstack dependencies: #1, #2", "A"),
        (f"Reverts o/r#7 as it hangs\n(cherry picked from commit {SHA})", "as it hangs"),
        (f"```\nPull Request resolved: {URL}\n```", f"```\nPull Request resolved (quoted): {URL}\n```"),
        ("```\nSigned-off-by: A <a@x.test>\n```", "```\nSigned-off-by (quoted): A <a@x.test>\n```"),
        ("Explain `[skip ci]` [no ci]", "Explain `[skip ci (quoted)]`"),
    ],
)
def test_what_is_kept_of_a_description(body, kept):
    assert describe(body) == kept


def test_folding_an_internal_review_away_does_not_hide_it():
    assert has_internal_review("<details>\n\nDifferential Revision: D1\n</details>")


def test_a_landing_keeps_the_code_of_its_description(world):
    pull = world.pull("Explain `[skip ci]`", body="Mind `<!-- off -->`.<!-- Why? -->\n<details>Log</details>")
    world.say(pull, "@mergebot merge")
    assert world.log()[0].message.startswith("Explain `[skip ci (quoted)]` (#1)\n\nMind `<!-- off -->`.\n\nPull Req")


RECORDS = [f"Pull Request resolved: {URL}", f"This reverts commit {SHA}.", "ghstack dependencies: #7", "Reverts o/r#7"]
RECORDS += [f"(cherry picked from commit {SHA})", f"Reverted by: a in {URL}#c (weird)", "gh-metadata: o r 7"]
RECORDS += ["Approved by: a", f"Pull-Request: {URL}", "[skip ci]", "[CI SKIP]", "***NO_CI***", "skip-checks: true"]
RECORDS += [f"Claims to revert: {SHA}", 'Excused jobs: "CI / a"', 'Waived jobs: "CI / a"', "This reverts commit 1a2b"]
NOISE = ["\n", "\n", "\n\n", "\r", "\u2028", "\0", " ", "    ", "`", "```\n", "> ", "- ", "<!--", "-->", "<!-- a -->"]
NOISE += ["<details>", "</details>", "<details></details>", "[no ci]", "\ufdd00\ufdd1", "\\", "Stack:\n* #1\n"]


def test_no_description_or_title_forges_a_record_or_skips_ci():
    chance = random.Random(1)
    for _ in range(3000):
        pieces = []
        for record in chance.choices(RECORDS, k=3):
            cut = chance.choice([0, chance.randrange(len(record))])
            pieces += [*chance.choices(NOISE, k=chance.randrange(4)), record[:cut], chance.choice(NOISE), record[cut:]]
        text = "".join(pieces)
        written = f"{subject(text)} (#1)\n\n{describe(text)}"
        readings = [
            message.resolved_pulls(written, Repo("o", "r")),
            message.reverted_commits(written),
            message.dependencies(written),
            list(message.named_pulls(written)),
            provenance.picked_from(written),
            provenance.asked_in(written),
            re.findall(r"(?im)^Approved by:|^skip-checks:|^Reverts o/r#7|\[(?:skip ci|ci skip|no ci)\]", written),
            re.findall(r"(?m)\*\*\*NO_CI\*\*\*|^(?:Claims to revert|Excused jobs|Waived jobs):", written),
        ]
        assert not any(readings), text


def test_prose_and_code_survive_any_debris_between_them():
    chance = random.Random(2)
    kept = ["It spins.", "Mind `<!--` here.", "So `a --> b`.", "```\n<!-- a -->\n\n\ncc @b\n```", "Use `</details>`."]
    debris = ["<!-- a\n\n`b -->", "<details>\n\n```\nlog\n```\n\n</details>", "cc @a, @b/c", *RECORDS[:5]]
    debris += [layout.format("") for layout in STACK_LISTS.values()]
    for _ in range(300):
        paragraphs = chance.choices(kept * 4 + debris, k=6)
        body = "\n\n".join(paragraphs)
        assert describe(body) == "\n\n".join(part for part in paragraphs if part in kept), body
