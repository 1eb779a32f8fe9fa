"""Takes out of a failure's text what varies between runs."""

import hashlib
import re

MAX_SIGNATURE = 400

_PART = r"[^\s/'\"`:()<>\[\],]"
# A runner checks out into WORK/name/name, and WORK differs between runners.
_WORKSPACE = re.compile(
    rf"(?<![\w./-])(?:file://)?/?(?:[A-Za-z]:)?(?:(?:/{_PART}++){{0,12}}?/(?:work|_work|__w|a)/({_PART}++)/\1"
    rf"|/github/workspace)(?:/|(?!{_PART}))"
)
_TEMPORARY = re.compile(
    rf"(?<![\w./-])(?:(?:/private)?(?:/tmp|/var/tmp|/var/folders/\w++/[\w+-]++/T)"
    rf"|(?:[A-Za-z]:)?(?:/{_PART}++){{0,12}}?/(?:_temp|Local/Temp))/(?:pytest-of-{_PART}++/)?{_PART}++(?:/popen-gw\d+)?"
)
_ANYWHERE = [
    (re.compile(r"(?<=/)\.?tmp[\w.-]{6,}+"), "<tmp>"),
    (re.compile(r"\b0x[0-9a-fA-F]{9,}\b|(?<=\bat )0x[0-9a-fA-F]+|(?<=\+)0x[0-9a-f]+"), "<address>"),
    (re.compile(r"(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.\w)"), "<address>"),
    (re.compile(r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"), "<id>"),
]
_IN_MESSAGES = [
    (re.compile(r"\b\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"), "<time>"),
    (re.compile(r"(?<![\w:.])\d\d?:\d\d:\d\d(?:[.,]\d+)?\b|\b1[6-9]\d{8}(?:\d{3}|\.\d+)?\b"), "<time>"),
    (
        re.compile(r"(?<![\w.])(?:\d++[hm])*\d++(?:\.\d++)? ?(?:[nuµm]?s|secs?|(?:milli)?seconds?|min(?:utes?)?)\b"),
        "<time>",
    ),
    (re.compile(r"(?<=datetime\()\d{4}(?:, \d++){5,6}|(?<= m=\+)[\d.]++"), "<time>"),  # Python's, and Go's
    (re.compile(r"\b(?:[0-9a-f]{40}|[0-9a-f]{32}|[0-9a-f]{64})\b"), "<id>"),
    (re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0|::1\]?)(?::|', )\d+"), r"\1:<port>"),
    (re.compile(r"(?i)\b(pid|process|thread|goroutine|port)([ =:]+)\d+"), r"\1\2<id>"),
    (re.compile(r" id='\d+'"), ""),  # a mock's
    (re.compile(r"(?<=\.\.\.)x?[0-9a-f]{4,}(?=>)"), "<address>"),  # the end of one that pytest has shortened
    (re.compile(r"(\.[A-Za-z][\w+]{0,5})(?::\d+(?::\d+)?\b|\(\d+(?:,\d+)*\))"), r"\1"),
    (re.compile(r"\b([Ll]ine):? \d+"), r"\1 <n>"),
]
# Python prints a set of strings in another order on each run.
_ITEM = r"'[^']*+'|-?\d++"
_SET = re.compile(rf"(?<=\{{)(?:{_ITEM})(?:, (?:{_ITEM}))++(?=\}})")
_SET_DIFFERENCE = re.compile(rf"(?:(?<= set:)|(?<= the first:)|(?<= the second:))(?: (?:{_ITEM}))++")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)


def place(text: str) -> str:
    """A file's or a test's name. Numbers stay: `test_wait[5s]` is not `test_wait[9s]`."""
    if "\\" in text:
        text = re.sub(r"\b[A-Za-z]:\\[^\s:'\"]++", lambda path: re.sub(r"\\+", "/", path[0]), text)
    if "/" in text:
        text = _TEMPORARY.sub("<tmp>", _WORKSPACE.sub("", text))
    for pattern, mark in _ANYWHERE:
        text = pattern.sub(mark, text)
    return printable(text).strip()


def message(text: str) -> str:
    text = place(text)
    if re.search(r"\d", text):
        for pattern, mark in _IN_MESSAGES:
            text = pattern.sub(mark, text)
    text = " ".join(text.split())
    if "'" in text:
        text = _SET.sub(lambda items: ", ".join(sorted(re.findall(_ITEM, items[0]))), text)
        text = _SET_DIFFERENCE.sub(lambda items: " " + " ".join(sorted(re.findall(_ITEM, items[0]))), text)
    return text


def shape(text: str) -> str:
    """Blurs a masked line's figures. They vary, but `0 dead links` is not `4 dead links`."""
    return re.sub(r"(?!(?<![^\s=(])0(?![\w:-]|\.\d))\d+", "N", text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def signature(tool: str, where: str, what: str) -> str:
    """A long one ends in a digest of the whole, so that two which differ only near their ends stay apart."""
    text = ": ".join(part for part in (tool, place(where), message(what)) if part)
    return text if len(text) <= MAX_SIGNATURE else f"{text[: MAX_SIGNATURE - 16]}... {digest(text)}"
