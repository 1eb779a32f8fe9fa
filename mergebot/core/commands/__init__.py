"""The commands that people write in comments.

`mentions.find_commands` finds them in a comment, `parser` reads each, and `grammar` lists them all.
"""
