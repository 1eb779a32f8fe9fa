"""`label` and `unlabel`, the labels that the settings add, and the labels that start CI.

Start at `command.run`.
"""
