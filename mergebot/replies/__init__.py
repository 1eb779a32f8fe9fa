"""The words that two or more features share. A feature's own words are in its `replies.py`."""
