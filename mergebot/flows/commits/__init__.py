"""Builds and signs the commits that go on trunk, and opens the bot's own pull requests.

Start at `build.build_stack`.
"""
