"""How long the worst descriptions take to become a commit message, at GitHub's limit and at a quarter of it.

Run: python benchmarks/descriptions.py
"""

import time

from mergebot.core.description import describe

LIMIT = 65_536
PIECES = [
    *("It spins, with `code`.\n\n", "`", "` ``", "<!--", "a <!--\n\n", "<details>", "<details ", "</details>", "\n"),
    *(" ", "-", "- ", "* #1\n", "* #1\n\n", "Stack:\n", "> ", "> a\nb\n", "> # a\nb\n", ">\n", "[a\n", "[a]: b\n"),
    *("```\n", "cc @a ", "[skip ", "Approved by: ", "Reverts a/", "#1, ", "*", "a\n", "- a\n", "⬅*", "1", "\t"),
]


def seconds(piece: str, size: int) -> float:
    worst = 0.0
    for start in ("`a`\n", "`a`\nApproved by", "`a`\n- #1 "):
        body = start + piece * (size // len(piece)) + "!"
        began = time.process_time()
        describe(body)
        worst = max(worst, time.process_time() - began)
    return worst


if __name__ == "__main__":
    describe("`warm`")
    times = sorted(((seconds(piece, LIMIT), seconds(piece, LIMIT // 4), piece) for piece in PIECES), reverse=True)
    for whole, quarter, piece in times[:5]:
        print(f"{piece!r:20} {whole:.2f} s, {whole / quarter:.1f} times as long as a quarter of it")
