"""Work around releases: `cherry-pick`, release notes, and pruning the branches of landed pull requests.

Each file is one command. Start at `cherry_pick.run`.
"""
