"""Advice for those who merge with GitHub's own button or queue.

Read `publish.py:on_pull` first. `judge.py` decides what the check says.
"""
