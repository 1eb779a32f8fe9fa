"""Finds the few lines that a rule could match, without looking at the others from Python."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

# Each different cue that is not a line's start costs one more pass over the log, so formats share these.
ERROR = r"error(?![\w=])(?<![_-]error)(?!(?<=[a-z] error) [a-z]+\b)"  # not in a name, nor in mid-sentence
FAIL = r"fail(?<!xfail)(?:ed|ures?)?\b"
PLACE = r"\.(?:pyi?|go):\d+:(?:\d| \[)"
NUMBER = "^0"  # a line that starts with a count or an ordinal: `3 failed`, `1) `, `2/8`, `75%`, `4:2  error`
# `^^text` is for a line that a tool prints for every test. Only the first after any other cued line need be found.
_NUMBER = rb"\d++(?:[)%]|[:/]\d++ | [a-z])"


class Cues:
    def __init__(self, cues: Sequence[Sequence[str]]) -> None:
        """`cues[n]` are rule n's. A set of rules is an integer with their bits set."""
        starts: dict[bytes, int] = defaultdict(int)
        words: dict[bytes, int] = defaultdict(int)
        self._repeating: dict[bytes, int] = defaultdict(int)
        for index, own in enumerate(cues):
            for cue in own:
                kind = self._repeating if cue.startswith("^^") else starts if cue.startswith("^") else words
                kind[cue.lstrip("^").encode()] |= 1 << index
        self._words = [(re.compile(word + rb".*+"), rules) for word, rules in words.items()]
        self._numbered = starts.pop(b"0", 0)
        self._starts: dict[bytes, int] = {}
        for text, rules in self._repeating.items():
            starts[text] |= rules
        for longer in starts:  # the regex reports the longest start alone
            self._starts[longer] = 0
            for shorter, rules in starts.items():
                if longer.startswith(shorter):
                    self._starts[longer] |= rules
        tree = b"|".join(_branches(sorted(starts)))
        self._start = re.compile(rb"\n[ \t]*+(?>%s|%s)" % (tree, _NUMBER))
        self._start_but = {
            text: re.compile(self._start.pattern + rb"(?<!\n%s)" % re.escape(text)) for text in self._repeating
        }

    def find(self, buffer: bytes, start: int, end: int) -> list[tuple[int, int]]:
        """Gives where each line with a cue starts, in order, and the rules to try on it."""
        found: dict[int, int] = {}
        repeating = b""
        for hit in self._start.finditer(buffer, start - 1, end):
            if hit[0][1:] in self._repeating:
                repeating = hit[0][1:]
                rest = self._start_but[repeating].finditer(buffer, hit.start(), end)
                found |= {later.start() + 1: self._rules(later[0]) for later in rest}
                break
            found[hit.start() + 1] = self._rules(hit[0])
        lower = buffer[start:end].lower()
        for word, rules in self._words:
            for hit in word.finditer(lower):
                line = start + lower.rfind(b"\n", 0, hit.start()) + 1
                found[line] = found.get(line, 0) | rules
        if repeating:
            line = 0
            for other in (start - 1, *sorted(found)):
                if line <= other:
                    if not (line := buffer.find(b"\n" + repeating, other, end) + 1):
                        break
                    found[line] = found.get(line, 0) | self._starts[repeating]
        return sorted(found.items())

    def _rules(self, start: bytes) -> int:
        return self._starts.get(start.lstrip(), self._numbered)


def _branches(words: list[bytes]) -> list[bytes]:
    """Gives the alternatives of a regex for sorted words in which each byte is tested once, as in a trie."""
    branches = []
    for head, group in groupby(filter(None, words), key=lambda word: word[:1]):
        rests = _branches([word[1:] for word in group])
        branches.append(re.escape(head) + (rests[0] if len(rests) == 1 else b"(?:%s)" % b"|".join(rests)))
    return [*branches, b""] if b"" in words else branches
