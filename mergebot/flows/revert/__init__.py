"""`revert`: undoes a landing and those that depend on it, then reopens or relands each pull request.

Start at `command.run`.
"""
