"""`rebase`: replays a pull request's own commits on a new base, and restacks ghstack's branches.

Start at `command.run`.
"""
