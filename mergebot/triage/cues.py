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
# `^^text` is for a line that a tool prints for every test. Only the first after any other cued line is found.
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
        for longer in {*starts, *self._repeating}:  # the regex reports the longest start alone
            self._starts[longer] = 0
            for shorter, rules in starts.items():
                if longer.startswith(shorter):
                    self._starts[longer] |= rules
        others = b"".join(rb"(?<!\n%s)" % re.escape(text) for text in self._repeating)
        tree = b"|".join(_branches(sorted({*starts, *self._repeating})))
        self._start = re.compile(rb"\n[ \t]*+(?>%s|%s)%s" % (tree, _NUMBER, others))

    def find(self, buffer: bytes, start: int, end: int) -> list[tuple[int, int]]:
        """Where each line with a cue starts, in order, and the rules to try on it."""
        found = {
            hit.start() + 1: self._starts.get(hit[0].lstrip(), self._numbered)
            for hit in self._start.finditer(buffer, start - 1, end)
        }
        lower = buffer[start:end].lower()
        for word, rules in self._words:
            for hit in word.finditer(lower):
                line = start + lower.rfind(b"\n", 0, hit.start()) + 1
                found[line] = found.get(line, 0) | rules
        for text, rules in self._repeating.items():
            line = buffer.find(b"\n" + text, start - 1, end) + 1
            for other in sorted(found) if line else ():
                if line <= other:
                    found[line] = found.get(line, 0) | rules
                    if not (line := buffer.find(b"\n" + text, other, end) + 1):
                        break
            if line:
                found[line] = found.get(line, 0) | rules
        return sorted(found.items())


def _branches(words: list[bytes]) -> list[bytes]:
    """Gives the alternatives of a regex for sorted words in which each byte is tested once, as in a trie."""
    branches = []
    for head, group in groupby(filter(None, words), key=lambda word: word[:1]):
        rests = _branches([word[1:] for word in group])
        branches.append(re.escape(head) + (rests[0] if len(rests) == 1 else b"(?:%s)" % b"|".join(rests)))
    return [*branches, b""] if b"" in words else branches
