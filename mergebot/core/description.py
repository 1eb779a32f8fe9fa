"""Makes a pull request's title and description fit for a commit message."""

import re

from mergebot.core.text import UNWRITABLE, one_line

_STACK_LIST = re.compile(
    r"^\**Stack(?: from (?:ghstack|\[ghstack\]\([^)\n]*\)))?(?: \(oldest at bottom\))?:?\**:?[ \t]*\n"
    r"(?:[*-] [^\n]*#\d[^\n]*(?:\n|\Z))+\s*(?:-{3,}[ \t]*(?:\n|\Z))?",
    re.M,
)
_CC = re.compile(r"\s*/?cc:?(?:[\s,]+@[\w/\[\]-]+)+[\s,.]*", re.I)
_SKIP_CI = re.compile(r" ?(?:\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]|\*\*\*NO_CI\*\*\*)", re.I)
_RESERVED = re.compile(
    r"\W*(?:(?:pull[- ]request(?:[- ]resolved)?|approved[- ]by|ghstack[- ](?:dependencies|source-id|comment-id)"
    r"|gh-metadata|skip-checks|forced by|failures waived by|reverted by|reland of)\s*:|this reverts commit\b)",
    re.I,
)


def inline(text: str) -> str:
    """Someone's words, made safe for part of one line of a commit message."""
    return _without_skip_ci(one_line(text, 2000)).strip()


def subject(title: str) -> str:
    title = inline(title) or "Untitled"
    return f'"{title}"' if _RESERVED.match(title) else title


def describe(body: str) -> str:
    """A description without the stack list, cc lines, HTML comments, skip-CI markers and forged record lines."""
    text = re.sub(f"[\x00-\x08\x0e-\x1f\x7f\ufeff{UNWRITABLE}]", "", "\n".join(body.splitlines()))
    text = _without_skip_ci(_STACK_LIST.sub("", _without_html_comments(text)))
    # Last, because each removal above can join the halves of a forged line.
    lines = [line.rstrip() for line in text.split("\n") if not _RESERVED.match(line) and not _CC.fullmatch(line)]
    return "\n".join(lines).strip("\n")


def listed_below(body: str) -> list[int]:
    """The pull requests under this one, as ghstack's list in its description claims."""
    listed = _STACK_LIST.search(body.replace("\r", ""))
    rows = listed[0].partition("__->__")[2] if listed else ""
    return [int(number) for number in re.findall(r"^[*-] [^#\n]*#(\d{1,9})\b", rows, re.M)]


def _without_html_comments(text: str) -> str:
    kept = []
    while (start := text.find("<!--")) >= 0 and (end := text.find("-->", start + 2)) >= 0:
        kept.append(text[:start])
        text = text[end + 3 :]
    return "".join(kept) + text


def _without_skip_ci(text: str) -> str:
    """Trunk must get its CI, or later pull requests have no baseline. A marker that removal forms is defused."""
    return _SKIP_CI.sub(lambda match: re.sub(r"[\[\]*]", "_", match[0]), _SKIP_CI.sub("", text))
