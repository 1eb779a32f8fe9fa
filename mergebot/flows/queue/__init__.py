"""The merge queue and `merge -l`: tests requests on candidates before they land.

Start at `run.run_queue`. `state` reads the queue from GitHub, and the pure `plan` says what to do next.
"""
