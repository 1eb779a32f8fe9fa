"""The bot's work, one folder for each feature. A flow reads GitHub, asks pure code to decide, and acts.

Start at `dispatch.run.catch_up`. A feature imports only those below it in the contract in pyproject.toml.
"""
