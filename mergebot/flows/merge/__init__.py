"""`merge`: carries a request from the command to the landing, and keeps the status comment true.

Start at `command.advance`. `lifecycle` records that a request waits or has ended, and `cleanup` follows a landing.
"""
