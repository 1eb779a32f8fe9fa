"""What trunk's own CI shows: its breakages and their culprits, its flaky tests, and the stable branch.

Start at `run.watch`. `observe` reads the results, the pure `breakages` and `plan` choose the steps, and `health` shows
the same to people. `stable_branch.advance` stands by itself.
"""
