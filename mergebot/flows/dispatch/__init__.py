"""The way in: turns a wake-up into work, and hands each command to its feature.

Start at `run.catch_up`. `commands` has the `match` over every command, and `changed` picks what needs no work.
"""
