"""Finds the stack under a pull request, and each pull request's own change, from git's history.

Start at `discover.discover`, which calls `own_change.change_of` for each pull request.
"""
