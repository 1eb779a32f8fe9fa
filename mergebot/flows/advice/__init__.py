"""Advice for those who merge with GitHub's own button or queue: what CI shows, and the check that says so."""
