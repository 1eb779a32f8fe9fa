"""What trunk's own CI shows: its breakages and their culprits, its flaky tests, and the stable branch.

Start at `run.watch`. `observe` reads the results: `listing` has the runs, `red_jobs` picks the jobs to follow, and
`histories` reads their logs. The pure `breakages` and `plan` choose the steps, and `health` shows the same to people.
`stable_branch.advance` stands by itself.
"""
