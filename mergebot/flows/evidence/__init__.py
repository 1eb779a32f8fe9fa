"""Reads what triage needs from GitHub: logs, trunk's results and the workflow files.

Start at `gather.judge`. The verdicts themselves come from `mergebot.triage`.
"""
