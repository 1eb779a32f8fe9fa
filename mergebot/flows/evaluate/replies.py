"""Lines that an evaluation adds to the status comment."""

from mergebot.core.text import code, link


def x_link(name: str, url: str, state: str) -> str:
    return f"Linked: {link(code(name), url)} is {state}."
