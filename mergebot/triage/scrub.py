"""Takes out of a failure's text what varies between runs.

For speed, a mask is tried only on text that holds its cue, and its pattern starts with a character, not with `\\b` or
a look-behind, so that the regex engine can skip to it.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

MAX_SIGNATURE = 400

Mask = tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _mask(cue: str, pattern: str, mark: str | Callable[[re.Match[str]], str]) -> Mask:
    return cue, re.compile(pattern), mark


def _duration(found: re.Match[str]) -> str:
    """A round duration in quotes, or one that a test compares, is a value: `want 5s`."""
    before = found.string[max(0, found.start() - 12) : found.start()]
    return found[0] if "." not in found[0] and _COMPARED.search(before) else "<time>"


def _marks(found: re.Match[str]) -> str:
    """Keeps the failures of `..F.E`, whose order may be random and whose dots grow with each new test."""
    return "E" * found[0].count("E") + "F" * found[0].count("F")


def _hexadecimal(found: re.Match[str]) -> str:
    return "<id>" if _DIGIT.search(found[0]) and not found[0].isdigit() else found[0]


_DIGIT = re.compile(r"\d")
_COMPARED = re.compile(r"(?i)(?:['\"]|(?:expected|actual|received|got|want|but was|left|right|[=!]=):? +<?)$")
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
_IN_WORKSPACE = re.compile(r"/(?:work|_work|__w|a/)")
_IN_TEMPORARY = re.compile(r"/(?:tmp/|var/folders/|_temp/|Temp/)")
_UNIT = r"(?:[nuµμm]?s|secs?|(?:milli)?seconds?|mins?|minutes?)\b"
_SOURCE = r"[ch](?:pp|xx)?|cc|cuh?|inl|d|cs|vb|fsx?|pas|[cm]?[jt]sx?|vue|svelte|xaml|razor|cshtml|\w+proj|targets|props"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

_ANYWHERE = [
    _mask("tmp", r"/\.?tmp[\w.-]{6,}+", "/<tmp>"),
    _mask("0x", r"0x(?:(?<!\w0x)[0-9a-fA-F]{9,}\b|(?<=\bat 0x)[0-9a-fA-F]+|(?<=\+0x)[0-9a-f]+)", "<address>"),
    _mask("g", r"g(?<=\d[+.-]g)[0-9a-f]{7,12}(?![^\W_])", "g<id>"),  # a version from `git describe`
    _mask("@", r"@(?<=[\w;]@)[0-9a-f]{6,8}\b(?!\.\w)", "@<address>"),
]
_UUID_END = re.compile(r"-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?![0-9a-fA-F])")
_LONG_HEX = re.compile(r"[0-9a-f]{7}")
_IDS = [
    _mask("", r"[0-9a-f](?<![^\W_].)(?:[0-9a-f]{39}|[0-9a-f]{31}|[0-9a-f]{63})(?![^\W_])", "<id>"),
    _mask(
        "",
        r"(\b(?i:commit|sha|rev|revision|HEAD|now at|compared to)[ :=/'\"`(]{1,3})[0-9a-f]{7,12}\b",
        r"\1<id>",
    ),
    _mask("1", r"1(?<!\w1)[6-9]\d{8}(?:\d{3}|\.\d+)?\b", "<time>"),
    _mask("/", r"/(runs|jobs?|builds?)/\d{6,}", r"/\1/<id>"),
]
_IN_MESSAGES = [
    _mask(":", r"\d(?<!\d\d)\d{3}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
    _mask(":", r"\d(?<![\w:.]\d)\d?:\d\d:\d\d(?:[.,:]\d+)?\b", "<time>"),
    _mask("", rf"\d(?<![\w.]\d)\d*+(?:[hm] ?\d++)*(?:\.\d++)? ?{_UNIT}", _duration),
    _mask("datetime(", r"datetime\(\d{4}(?:, \d++){5,6}", "datetime(<time>"),
    _mask(" m=+", r" m=\+[\d.]++", " m=+<time>"),  # Go's monotonic clock
    _mask("localhost", r"localhost(?::|', )\d+", "localhost:<port>"),
    _mask(".0.0.", r"(127\.0\.0\.1|0\.0\.0\.0)(?::|', )\d+", r"\1:<port>"),
    _mask("::1", r"(::1\]?)(?::|', )\d+", r"\1:<port>"),
    _mask("", r"([pPtTgG](?<!\w.)(?i:(?<=p)(?:id|rocess|ort)|(?<=t)hread|(?<=g)oroutine)[ =:]+)\d+", r"\1<id>"),
    _mask("(node:", r"\(node:\d+\)", "(node:<id>)"),
    _mask(" id='", r" id='\d+'", ""),  # a mock's
    _mask("...", r"\.\.\.x?[0-9a-f]{4,}(?=>)", "...<address>"),  # the end of one that pytest has shortened
    _mask(".", r"(\.[A-Za-z][\w+]{0,7})(?::\d+(?::\d+)?\b|:\[\d+,\d+\])", r"\1"),
    _mask("(", rf"(\.(?:{_SOURCE}))\(\d+(?:,\d+)*\)", r"\1"),  # `a.cs(3)` is a place, and `np.int64(3)` a value
    _mask("ine", r"([Ll](?<!\w.)ine):? \d+", r"\1 <n>"),
]
# A line that no format has read may come from anywhere in a tool's output, so more of it varies.
_IN_LINES = [
    _mask("://", r"(://[^\s?]++\?)\S{32,}", r"\1<id>"),  # signed addresses
    _mask(".", r"(?<!\S)(?=[.sxFE]*\.)[.sx]*+[FE][.sxFE]*+(?= \[|$)", _marks),
    _mask("/s/", r"/s/[a-z0-9]{13}\b", "/s/<id>"),  # Gradle's build scans
    _mask("seconds)", r"\([\d.]+=[^()]* seconds\)", "(<time>)"),  # tox
    _mask("nox > ", r",? (?:took|in) (?:<time>|an? \w+|\d+ \w+)", ""),  # nox, which leaves out a short time
    _mask("has been rated at ", r"(has been rated at ).*", r"\1<n>"),  # pylint, whose messages are each compared
    _mask("20", r"20(?<!\d20)\d\d([-/.]?)[01]\d\1[0-3]\d(?:[-_T.]?\d\d(?:[-_:]?\d\d){1,2}(?:_\d+Z)?)?(?!\d)", "<time>"),
    _mask("<time>", r"\d\d[-/]\d\d(?:[-/]\d{2,4})?[ ,]+<time>", "<time>"),
    _mask(" <time>", rf"(?:\w{{3}},? )?(?:{_MONTH} +\d\d?|\d\d?[ -]{_MONTH}),?(?:[ -]\d{{4}})? <time>", "<time>"),
    _mask("<time>", r"(?:\d+:)?<time>(?:,? (?:<time>|[AP]M\b))*", "<time>"),
]
_NUMBERS_IN_LINES = [
    _mask("_", r"_\d\d_\d\d_\d\d(?!\d)", "_<time>"),
    _mask("/s", r"\d[\d.]* ?(?:[kKMG]?i?[bB]s?|it|\w+)/s(?:ec)?\b", "<rate>"),
    _mask(") ", r"^\d+\) ", "<n>) "),
    _mask("eed", r"([Ss]eed[ :=]+)\d+", r"\1<n>"),
    _mask("@@ ", r"@@ -[\d,]+ \+[\d,]+ @@.*", "@@"),
    _mask("", r"^(>? ?)(?:\d+:\d+(?= )|\d+(?= ?[|│]|: ))", r"\1<n>"),  # a place in a file named above
    _mask("file:", r"file:\d+", "file"),  # Makefile, Dockerfile
    _mask("ol", r"([Cc](?<!\w.)ol(?:umn)?):? \d+", r"\1 <n>"),
    _mask("$", r"(\$(?:Proxy|Lambda\$|\d*))\d+", r"\1"),  # classes that the JVM makes up
    _mask("Accessor", r"Accessor\d+", "Accessor"),
    _mask("fv-az", r"fv-az[\d-]+", "<host>"),  # GitHub's runners
    _mask(".", r"1(?<![\w.]1)(?:0\.\d+|72\.\d+|92\.168)\.\d+\.\d+(?::\d+)?", "<host>"),
]
# How far a tool has come, and how many things are in order, change with every test or file that is added.
_TALLIES = [
    _mask("", r"(time|Time|duration|Duration|elapsed|Elapsed|took|Took)([ :=]+)\d[\d:.]*", r"\1\2<time>"),
    _mask(": ", r"(Memory|load avg): \d[\d./ kKMGiB]*", r"\1: <n> "),  # Maven, PHPUnit and CPython's tests
    _mask("[", r"\[ *\d+(?:%|(?:/\d+)+)\]", "[<n>]"),
    _mask(" file", r"(\d \D{1,40} (?:in|across)) \d+ files?\b", r"\1 <n> files"),
    _mask("(", r"\( *\d+/\d+\)", "(<n>)"),
    _mask(" of ", r" of \d+ (tests|specs|files|checks)\b", r" of <n> \1"),
    _mask("=", r"(passe[sd]|successes|tests|total|skipped)=\d+(?:,\d{3})*", r"\1=<n>"),
    _mask(", ", r"\d(?<![\w.]\d)\d*+ (spec|test|example|run|scenario|check)s?,", r"<n> \1s,"),
    _mask(
        " ",
        r"\d(?<![\w.]\d)\d*+ (?:(?:source )?(?:files?|tests?|specs?|scenarios?|steps?|features?) )?"
        r"(passed|passing|successful|skipped|deselected|total|checked|inspected|cached|assertions|examples|completed"
        r"|already formatted|(?:would be )?left unchanged)\b",
        r"<n> \1",
    ),
    _mask(
        "",
        r"((?:checked|Checked|scanned|Scanned|Ran|collected|Collected|Linting:|Passed:|Total:|Tests run:|Tests:) +)"
        r"\d+\b(?! f?ail|%|\.\d)",
        r"\1<n>",
    ),
]
_AGAINST_TARGET = re.compile(
    r" (?:expected(?! fail)|got|want|actual|only|too|below|budget|threshold|limit|max|m(?:in|ax)imum)[ :,=)]"
)
_SHORT_ID = re.compile(r"[0-9a-f](?<![^\W_g].)(?!(?<=\d\.\d)\d*e\d{0,3}\b)[0-9a-f]{6,}(?![^\W_])")  # not `1.234567e8`
# Python prints a set of strings in another order on each run.
_ITEM = r"'[^']*+'|-?\d++"
_SET = re.compile(rf"(?<=\{{)(?:{_ITEM})(?:, (?:{_ITEM}))++(?=\}})")
_SET_DIFFERENCE = re.compile(rf"(?:(?<= set:)|(?<= the first:)|(?<= the second:))(?: (?:{_ITEM}))++")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_FIGURE = re.compile(r"(?<!\w)(?!(?<![^\s=(])0(?![\w:-]|\.\d))\d+(?:[.,]\d+)*")


def _masked(text: str, masks: Sequence[Mask]) -> str:
    for cue, pattern, mark in masks:
        if cue in text and pattern.search(text):
            text = pattern.sub(mark, text)
    return text


def printable(text: str) -> str:
    return text if text.isprintable() else _CONTROL.sub(" ", text)


def place(text: str) -> str:
    """Masks a file's or a test's name. Numbers stay: `test_wait[5s]` is not `test_wait[9s]`."""
    if ":\\" in text:
        text = re.sub(r"\b[A-Za-z]:\\[^\s:'\"]++", lambda path: re.sub(r"\\+", "/", path[0]), text)
    if _IN_WORKSPACE.search(text):
        text = _WORKSPACE.sub("", text)
    if _IN_TEMPORARY.search(text):
        text = _TEMPORARY.sub("<tmp>", text)
    if _UUID_END.search(text):
        text = _UUID.sub("<id>", text)
    return printable(_masked(text, _ANYWHERE)).strip()


def message(text: str) -> str:
    """Masks an error's message."""
    text = place(text)
    if _DIGIT.search(text):
        if _LONG_HEX.search(text):
            text = _masked(text, _IDS)
        text = _masked(text, _IN_MESSAGES)
    text = " ".join(text.split())
    if "{" in text:
        text = _SET.sub(lambda items: ", ".join(sorted(re.findall(_ITEM, items[0]))), text)
    if " set: " in text or " in the " in text:
        text = _SET_DIFFERENCE.sub(lambda items: " " + " ".join(sorted(re.findall(_ITEM, items[0]))), text)
    return text


@lru_cache(maxsize=1024)
def line(text: str) -> str:
    """Masks a line that no format has read."""
    text = _masked(message(text), _IN_LINES)
    if _DIGIT.search(text):
        text = _masked(text, _NUMBERS_IN_LINES)
        if not compares(text):
            text = _masked(text, _TALLIES)
        if _LONG_HEX.search(text):
            text = _SHORT_ID.sub(_hexadecimal, text)
    return text


def compares(text: str) -> bool:
    """Says whether a line sets a value against what it should be. Its numbers are then the failure itself."""
    return bool(_AGAINST_TARGET.search(f" {text.lower().replace('(', ' ')} "))


def shape(text: str) -> str:
    """Blurs a masked line's figures. They vary, but `0 links` is not `4 links`."""
    return _FIGURE.sub("N", text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def shortened(text: str) -> str:
    """Ends a long text in a digest of the whole, so that two which differ only near their ends stay apart."""
    return text if len(text) <= MAX_SIGNATURE else f"{text[: MAX_SIGNATURE - 16]}... {digest(text)}"


def abridged(text: str) -> str:
    """Bounds the memory of a message that waits for its test's name, and loses none of its differences."""
    return text if len(text) <= 1000 else shortened(message(text))


def signature(tool: str, where: str, what: str) -> str:
    return shortened(": ".join(filter(None, (tool, place(where), message(what)))))
