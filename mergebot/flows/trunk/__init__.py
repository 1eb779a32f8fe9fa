"""What trunk's own CI shows: the stable branch, and the grid of commits by job.

Start at `stable_branch.advance`.
"""
