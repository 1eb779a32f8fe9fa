"""Matches the label names that people type to the labels that exist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mergebot.core.commands.grammar import Word
from mergebot.core.text import code, codes, nearest

OWN_COLOURS = ("fbca04", "6f42c1", "d73a4a")  # merging, merged, reverted
RELEASE_NOTES_COLOUR = "c5def5"
_MAX_WORDS = 25  # a label has 50 characters at most


@dataclass(frozen=True)
class UnknownLabel:
    typed: str
    nearest: tuple[str, ...]

    def __str__(self) -> str:
        hint = f" Did you mean {codes(self.nearest)}?" if self.nearest else ""
        return f"There is no label {code(self.typed)}.{hint}"


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())


def resolve(words: Sequence[Word], existing: Sequence[str]) -> list[str | UnknownLabel]:
    """Quoted words are whole names. Unquoted ones between commas are read as the fewest names that cover them."""
    known = {_fold(name): name for name in existing}
    found: list[str | UnknownLabel] = []
    for group in _groups(words):
        typed = " ".join(group)
        names = _cover(group, known)
        if names is None and "," in typed:
            parts = [known.get(_fold(part)) for part in typed.split(",")]
            names = [name for name in parts if name] if all(parts) else None
        found += names or [UnknownLabel(typed, tuple(nearest(typed, existing)))]
    return list(dict.fromkeys(found))


def _groups(words: Sequence[Word]) -> Iterator[list[str]]:
    run: list[str] = []
    for word in [*words, Word(",")]:
        if word.quoted or word.text == ",":
            yield from filter(None, [run, [word.text] if word.quoted else []])
            run = []
        else:
            run.append(word.text)


def _cover(words: list[str], known: dict[str, str]) -> list[str] | None:
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(words) + 1):
        starts = [start for start in range(max(0, end - _MAX_WORDS), end) if start in best]
        ways = [[*best[n], known[name]] for n in starts if (name := _fold(" ".join(words[n:end]))) in known]
        if ways:
            best[end] = min(ways, key=len)
    return best.get(len(words))
