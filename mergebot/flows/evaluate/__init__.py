"""Decides whether a stack can land: it reads a snapshot, and puts it to the gate. It writes nothing.

Start at `decide.evaluate`. Replies, the status comment, `explain` and the pages all show its `Decision`.
"""
