"""Makes a pull request's title and description fit for a commit message."""

import functools
import itertools
import re
from dataclasses import replace

from mergebot.core import markup, stack_lists, update_notices
from mergebot.core.text import UNWRITABLE, one_line

_CONTROL = re.compile(f"[\x00-\x08\x0e-\x1f\x7f\ufeff{UNWRITABLE}]")
_CC = re.compile(r"\s*/?cc:?(?:[\s,]+@[\w/\[\]-]+)+[\s,.]*", re.I)
_SKIP_WORDS = "skip ci|ci skip|no ci|skip actions|actions skip"
_SKIP_CI = re.compile(rf" ?(?:\[(?:{_SKIP_WORDS})\]|\*\*\*NO_CI\*\*\*)", re.I)
_INSIDE_SKIP_CI = re.compile(rf"(?<=\[)(?:{_SKIP_WORDS})(?=\])|(?<=\*\*\*)NO_CI(?=\*\*\*)", re.I)

# The words that start a line of trunk's record, or one that GitHub or ghstack obeys, up to where its value starts.
_KEY = (
    r"(?:pull[- ]request(?:[- ]resolved)?|approved[- ]by|ghstack[- ](?:dependencies|source-id|comment-id)|gh-metadata"
    r"|skip-checks|forced by|failures waived by|reverted by|reland of|synced-from"
    r"|claims to revert|excused jobs|waived jobs)(?=[\s*_]*:)"
    r"|(?:this reverts|cherry picked from)(?= commits?\W+(?:[0-9a-f]{4,64}\b|https?://))"
    r"|reverts(?= +(?:[\w.-]+/[\w.-]+#[0-9]|https?://\S+/pull/[0-9]))"
)
_VALUE = (
    r"(?:https?://[^\s,)]+|(?:[\w.-]+/[\w.-]+)?#[0-9]+|@[\w/-]+"  # an address, a pull request, a person
    r'|(?=[a-f]*[0-9]|[a-f]{7})[0-9a-f]+|"[^"]*"|true)(?![\w/])'  # a commit, a job, a switch
)
_STARTS_AS_RECORD = re.compile(rf"\W*(?:{_KEY})", re.I)
_RECORD = re.compile(rf"[^\w\ufdd0]*(?:{_KEY})(?:[\s*_]*:[*_]*| commits?)?(?:[\s,]*{_VALUE})*[\s.,;:)*_]*", re.I)
_TRAILER = re.compile(r"^(?:Co-authored-by|Signed-off-by)(?=:)", re.M | re.I)
_QUOTED = " (quoted)"


def inline(text: str) -> str:
    """Makes someone's words safe for part of one line of a commit message."""
    pieces = re.split("(`[^`]+`)", one_line(text, 2000))  # prose and code spans, by turns
    pieces[::2] = [_SKIP_CI.sub("", prose) for prose in pieces[::2]]
    return _quote_skip_ci("".join(pieces)).strip()


def subject(title: str) -> str:
    return _quote_record(inline(title) or "Untitled")


@functools.lru_cache(256)
def describe(body: str) -> str:
    """Gives what a commit message keeps of a description. docs/commit-messages.md lists what goes."""
    masked = markup.mask(_cleaned(body), kept_comments=stack_lists.FENCE)
    prose = _SKIP_CI.sub("", markup.without_details(stack_lists.without_stack_lists(masked.prose)))
    prose = update_notices.without_notices(prose)
    lines = [_without_records(line).rstrip() for line in prose.split("\n") if not _CC.fullmatch(line)]
    # An example of a trailer is none, and must not be moved out of its block as one.
    masked = replace(masked, code=tuple(_TRAILER.sub(rf"\g<0>{_QUOTED}", code) for code in masked.code))
    text = masked.restore(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)))
    # Last, because code is back, and because each removal above can join the halves of a marker or a record.
    return "\n".join(_quote_record(line) for line in _quote_skip_ci(text).split("\n")).strip("\n")


def visible(body: str) -> str:
    """Gives all of a description that a reader can see or unfold: everything but its HTML comments."""
    masked = markup.mask(_cleaned(body))
    return masked.restore(masked.prose)


def listed_below(body: str) -> list[int]:
    """Gives the pull requests under this one, as ghstack's list in its description claims."""
    after = body.partition("__->__")[2].splitlines()[1:]
    rows = (re.match(r"[*-] [^#]*#([0-9]{1,9})\b", line) for line in after)
    return [int(row[1]) for row in itertools.takewhile(bool, rows) if row]


def _cleaned(body: str) -> str:
    return _CONTROL.sub("", "\n".join(body.splitlines()))


def _without_records(line: str) -> str:
    """Drops the records that a line starts with, and keeps its other words."""
    done = 0
    while record := _RECORD.match(line, done):
        done = record.end()
    return line[done:]


def _quote_record(line: str) -> str:
    """Breaks up the words that a program looks for, in a way that a person can still read."""
    match = _STARTS_AS_RECORD.match(line)
    return f"{match[0]}{_QUOTED}{line[match.end() :]}" if match else line


def _quote_skip_ci(text: str) -> str:
    """Trunk must get its CI, or later pull requests have no baseline. GitHub obeys a marker in code too."""
    return _INSIDE_SKIP_CI.sub(rf"\g<0>{_QUOTED}", text)
