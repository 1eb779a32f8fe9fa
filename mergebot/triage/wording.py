"""Tells from its words what a line of an unknown tool is: routine, a complaint, a name or a figure."""
# ruff: noqa: RUF001 (tools print these characters)

import re
from functools import lru_cache

ANY_NAME = "<name>"
GIST = 600  # characters of a line that say what kind of line it is

_COMPLAINTS = frozenset(
    """
    error errors err errored fail fails failed failing failure failures fatal panic panicked exception critical abort
    aborted crashed cannot can't couldn't doesn't isn't didn't unable not no missing lacks invalid illegal incorrect
    incorrectly unexpected unknown undefined undeclared unused unresolved unsupported unformatted unsorted untracked
    uncommitted wrong bad broken dead denied refused rejected forbidden banned mismatch differ differs diff conflict
    conflicts violation violations violated exceeds exceeded too would must should need needs expected outdated stale
    dirty vulnerable vulnerability vulnerabilities issue issues problem problems offense offenses duplicate typo
    misspelled reformatted fixing modified changed timeout below threshold budget want wanted ko nok
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"[\w/'-]++(?:\.[\w/'-]++)*+")
_NONE_OF = re.compile(
    r"\b(?:0|no|without) (?:\w+ )?(?:errors?|fail\w+|issues?|problems?|violations?|vulnerabilit\w+)\b"
    r"|\b(?:errors?|fail\w+|aborted)[:=] *0\b"
)
_THROWN_OR_CROSSED = re.compile(r"Error\b|Exception\b|[✖✗✘✕❌×]|\[warn\] \S+$| ==> \w+$|out of (?:date|sync)")

# Lines that say that something passed. A test's name may hold any word.
_PASSED = re.compile(
    r"(?:[✓✔√✅] |\. +\w+$|ok\s+\S|PASS(?:ED)?\b|Passed \S|--- (?:PASS|SKIP): |=== (?:RUN|CONT|PAUSE|NAME) |\? +\t"
    r"|\[ +RUN +\]|[(\[] *(?i:ok|pass(?:ed)?) *[)\]])"
    r"|(?:\S++ )?[sxX]*+\.[.sxX]*+(?: ++\[ *\d+%\])?$"
)
_ENDS_PASSED = re.compile(
    r"(?:\.\.\. ?(?:ok|OK|skipped\b.*|ignored)| \[OK\]|\| PASS \||\.(?:Passed|Skipped)|\)Skipped"
    r"| (?:PASSED|SKIPPED|XFAIL))"
    r"(?: +[(\[][^()\[\]]*[)\]])*$"
)
_STARTS_FAILED = re.compile(r"(?:FAIL(?:ED)?|ERROR|[Ee]rror)[: ]")
_ALSO_FAILED = re.compile(r"✖|✗|✘|✕|❌|FAIL(?:ED)?:? [1-9]| (?<=\d )(?<!\b0 )(?:failed|FAIL)")
# Lines that say what is being done, and so depend on the caches and on the files that a change adds.
_PROGRESS = re.compile(
    r"(?:\[[^\]]{0,20}\] *|-- |==> |[+*-] |(?:go|info|remote): )*+"
    r"(?:(?i:download(?:ing|ed)?|fetch(?:ing|ed)|pulling|collecting|install(?:ing|ed)|uninstalling|unpacking|extracting"
    r"|resolving|compiling|byte-compiling|obtaining|selecting|setting up|using cached|requirement already|successfully"
    r"|transferring|progress|locking|updating (?:crates|files|git)|\w+ing objects|received \d+ of"
    r"|unzipping|initializing|blocking waiting|getting requirements|created wheel|stored in directory"
    r"|(?:resolved|prepared|audited) \d+)[ :]"
    # A result may follow these, after a colon or dots.
    r"|(?i:preparing|building|built|linking|generating|copying|creating|adding|writing|processing|checking|running"
    r"|scanning|finished|waiting|getting|restored|reading|analyzing|publishing)"
    r" (?!.*(?::|\.\.\.| -) (?!done|started|finished)\S)"
    r"|> Task \S+(?: (?:UP-TO-DATE|NO-SOURCE|FROM-CACHE|SKIPPED))?$|(?:Get|Hit):\d|added \d+ packages"
    r"|(?:\S*/)?(?:cc|gcc|g\+\+|c\+\+|clang|clang\+\+|ar) .*-|g?make(?:\[\d+\])?: (?:Entering|Leaving)"
    r"|[0-9a-f]{12}: |sha256:|DONE [\d.]+s|CACHED$|cache (?:hit|miss|bypass)|\d+ actionable tasks?:|Starting a Gradle"
    r"|--- \S+:\S+ \(\S+\) @ |(?:[\d.]+(?:/[\d.]+)? ?[kKM]?B *)+$)"  # Maven
)
_PROGRESS_MARK = re.compile(
    r" passed\b|B/s|\.\.\.(?:\d+%| \[ *\d+%\])|━ +\d|██|%\||% (?:done|complete)|=>[ -]*\]|--:--:--"
)
_NOTICE = re.compile(
    r"##\[(?:endgroup|debug|command)|\[command\]|npm (?:warn|WARN|notice)|\[notice\]|\W*$|\[[A-Z]+\]$"
    r"|(?:[\w-]+ ){0,4}[Cc]ache (?:not found|restored|Size:|key:|entry)|Restored .* (?:with|from cache) key"
    r"|Execution optimizations have been disabled|Please consult deprecation warnings"  # Gradle, if it ran such a task
    r"|Calculating task graph|Reusing configuration cache"  # Gradle
    r"|[A-Z][a-z]+(?:ing|ed) [\w-]+ v\d\S*$|\+ [\w.-]+==\d\S*$|➤ YN0013: "  # cargo, uv and Yarn, whatever the package
    r"|\[INFO\] (?:Once installed this|This may take a few)"  # pre-commit
)
_ANNOUNCED = re.compile(r"(?:Running|Executing|Testing|Checking|Verifying|Validating|==+>)(?!.* v?\d)(?: \S+){1,5}$")
_FRAME = re.compile(r"at \S.*[:(]|\.\.\. \d+ (?:more|common frames)|File \".*\", line ")
# Beside a failure that a format has read, these add nothing: shell traces, source excerpts, and a logger's lines.
_DETAIL = re.compile(r"\++ |--> |= (?:note|help)|\S+: In |In file included|\[(?:INFO|DEBUG)\]|(?:INFO|DEBUG)[: ]")
_EXCERPT = re.compile(r"[\s>]*+\d++ *[|│]|[\s>]++[|│]")  # a bar at the very margin is a box around a message
_REMARK = re.compile(
    r"(?:\S+: )?(?:warning|note|help)(?:\[\w+\])?: |\[WARN(?:ING)?\]|w: |Note: |\d+ warnings? generated"
)
_TABLE_ROW = re.compile(r"(?:  |\t|\| ?)[\d.]++ ?(?:%|\w{0,5})(?: |$)")

_FILE = r"(?:[A-Za-z]:)?[\w@.~/\\<>+-]*[\w>]\.[A-Za-z]\w{0,9}\b"
FILE = re.compile(rf"(?<![\w@.~/\\<>+:-]){_FILE}")
_LISTED = re.compile(rf"(?:[-*•>] |--> |[MADRU?]{{1,2}} +|[a-z ]+: +)?(?:{_FILE}[:\d]*|[\w.-]+(?:/[\w.-]+)+/?)$")
_DIAGNOSTIC = re.compile(rf"(?:\S+ ){{0,2}}?{_FILE}(?::\d+|\(\d+[,)]|:\[\d+|:? line \d+)\S*\s+\S")
_NAME = re.compile(
    r"\w\w\.[A-Za-z]|\w\.[a-z]{2}|\w\.[ch]\b|[a-z]/\.?[a-z]{2}\w|(?<!\S)/\w|\w::\w|[^\W\d_]_[^\W_]"
    r"|\b[a-z]{2,}[A-Z][a-z]|\b[Tt]est[A-Z]|[a-z]Tests?\b|(?<!\w)['\"`‘][^\s'\"`’]+['\"`’]|\b[A-Z]{1,4}-?\d{3,}\b"
    r"|\w: (?:command )?not found|\w(?:[=<>~]=|@[~^]?)\d|\b(?:package|module|crate|gem) (?!failed)[a-z][\w-]+$"
)
_BAD_VALUE = re.compile(r"(?i)\b(?:invalid|unknown|unsupported|unrecogni[sz]ed|illegal|no such)(?: \w+){1,3}(?<!s): \S")
# A script that gives up throws none of these, so their stack frames say where the fault is.
_BUG = re.compile(r"\b(?:(?:Type|Reference|Syntax|Range|NoClassDefFound)Error|(?:NullPointer|ClassCast)Exception)\b")
_WAY_OUT = (
    r"(?:(?:re-?)?run|running|see|try|use(?! of)|visit|refer|check (?:the|out|your)|consult|hint|help|to fix)[ :].*"
)
# What names the tool, its task or a way out, and not the failure.
_NOT_THE_FAILURE = re.compile(
    rf"(?i)(?:^\W*|[.:,;!(\]>-] *){_WAY_OUT}"
    rf"|\b(?:(?:can|(?:need|forget) to|must|should|and) {_WAY_OUT}"
    r"|to (?:run|execute) (?:goal )?\S+"
    r"|(?:please|logs?|reports?|for (?:more|details)|did you)[ :].*"
    r"|(?:task|target|recipe|session|script|command|process|goal|project|hook(?: id)?|job|step|workspace|location"
    r"|path)s?:? (?:'[^']*'|\"[^\"]*\"|`[^`]*`|\S+)"
    r"|(?:node|next|vue)\.js\b|[\w.]+(?:Error|Exception)\b|e\.g\.)"
    r"|<tmp>\S*|^(?:\S+: line <n>:|\S+\.sh: )"
)
_ADDRESS = re.compile(r"\w+://\S+")
_DEAD_LINK = re.compile(r"(?i)\b(?:links?|40\d|410)\b")
# These two are for a line in lower case.
_CLOSING_START = re.compile(
    r"\S*make\S*: \*\*\* \[|npm (?:error|err!) (?:command|lifecycle|failed at)|> \S+@"
    r"|\$ |\++ "  # a shell's trace
    r"|failed: +\S+#"  # turbo
    r"|[.sx]*[fe][.sxfe]*(?: \[<n>\])?$"  # tests' marks
)
_CLOSING = re.compile(
    r"exit(?<!\wexit)(?:ed|ing)?(?: with)?(?: (?:code|status|value))?[ :=(]+-?\d|non-zero|code(?<!\wcode):? \d"
    r"|command failed|elifecycle"  # Yarn and pnpm
    r"|\[\d\]> "  # tox
    r"|build\.xml(?::\d+)?: (?:.* failed|.* returned: \d+)$"  # Ant
    r"| [.sx]*[fe][.sxfe]*(?: \[<n>\])?$"  # tests' marks
)
_RULE = re.compile(r"[A-Z](?<!\w.)[A-Z]{0,3}-?\d{3,}\b")
_ADVICE = re.compile(r"(?i)\b(?:please|run|fix)\b")
_WARNING = re.compile(
    r"(?i)(?<![\w/.-])(?:\w*warning|warn(?!\] \S+$)|deprecated|deprecation|(?-i:INFO|DEBUG|TRACE))(?![\w/-]|\.\w)"
    r"|^(?:w:|info|debug|note:) "
)
_FATAL_WARNINGS = re.compile(r"(?i)as errors?\b|-Werror\b(?!=)|too many warnings|(?<!\b0) (?:\w+ )?violations?\b")
_STOPS = re.compile(
    r"(?i)\w: (?:command )?not found|(?:could not|cannot|unable to|failed to) (?:resolve|install|compile|build|solve"
    r"|find (?:module|package|a version)|load|import|start|fetch)|no matching (?:distribution|version)|ERESOLVE"
    r"|compil\w+ (?:fail|error)|(?:Syntax|Import|ModuleNotFound)Error|subprocess-exited-with-error|lock ?file"
)

_NUMBER = re.compile(r"\d(?<![\w.]\d)\d{0,11}(?:\.\d{1,12})?(?!\w|\.\d)")
_SHORTFALL = re.compile(
    r"(?i)(?!.*\b(?:patch|diff|new code)\b)"  # that measures other lines on trunk
    r"(?:.*cover(?:age|ed)\b)(?:.*(?:not (?:reached|met|meet)|less than|below|but expected min))"
    r"|[\d.]+% \(target [\d.]+%\)$"
)
_QUANTITY = re.compile(r"(?i)\d ?(?:%|[kmg]i?b\b)")
_OVER_LIMIT = re.compile(
    r"(?i)^(?!.*\b(?:patch|diff|new code)\b).*\d ?(?:%|[kmg]i?b\b)"
    r".*\b(?:exceed|over|above|below|less than|limit|budget|threshold)"
)
_FAULTS = r"(?:error|problem|failure|issue|offense|violation|warning)s?"
_COUNTED = re.compile(
    rf"(?<!only )\b(\d{{1,9}}) (?:{_FAULTS}|failed|files?)\b|\b{_FAULTS}(?: found)?(?::| =) (\d{{1,9}})$"
)
_THINGS = r"(?:file|test|spec|suite|case|check|assertion|call|class|module|package|page|pass)(?:e?s)?"
_SIZE_OF_RUN = re.compile(rf"(?i)(?<![\w.])[1-9]\d*(?= (?:\S+ )?{_THINGS}\b)|\b({_THINGS}(?: \w+)?(?::| =) )[1-9]\d*$")


@lru_cache(maxsize=1024)
def complains(text: str) -> bool:
    """Says whether a line reads as if something were wrong."""
    lower = text.lower()
    if not _COMPLAINTS.isdisjoint(_WORD.findall(lower)):
        return not _COMPLAINTS.isdisjoint(_WORD.findall(_NONE_OF.sub("", lower)))
    return bool(_THROWN_OR_CROSSED.search(text))


def is_routine(text: str) -> bool:
    """Says whether a line only reports progress or a success."""
    text = text if len(text) <= GIST else f"{text[: GIST // 2]} {text[-GIST // 2 :]}"
    return bool(_NOTICE.match(text) or is_success(text) or (_is_progress(text) and not complains(text)))


def _is_progress(text: str) -> bool:
    return bool(_PROGRESS.match(text) or _PROGRESS_MARK.search(text))


def is_success(text: str) -> bool:
    return bool(_PASSED.match(text) or _ENDS_PASSED.search(text)) and not _also_failed(text)


def _also_failed(text: str) -> bool:
    return bool(_STARTS_FAILED.match(text) or _ALSO_FAILED.search(text))


def announces(text: str) -> bool:
    """Says whether a line names the test or the check that starts now."""
    return bool(_ANNOUNCED.match(text)) and not complains(text)


def is_frame(text: str) -> bool:
    return bool(_FRAME.match(text))


def is_detail(line: str) -> bool:
    """Says whether a line, with its indentation, adds nothing to a failure that a format has read."""
    text = line.strip()
    if _DETAIL.match(text) or _EXCERPT.match(line) or _FRAME.match(text):
        return True
    return is_table_row(text) and not complains(text)


def is_remark(text: str) -> bool:
    """Says whether a line is a compiler's or a build tool's warning or note."""
    return bool(_REMARK.match(text))


def is_table_row(text: str) -> bool:
    return bool(_TABLE_ROW.search(text))


def is_listed(text: str) -> bool:
    """Says whether a line is one entry of a list of files."""
    return bool(len(text) < GIST and _LISTED.match(text))


def is_diagnostic(text: str) -> bool:
    """Says whether a line starts with a place in a file and then says something about it."""
    return bool(_DIAGNOSTIC.match(text[:GIST]))


def marks_a_test(text: str) -> bool:
    """Says whether a line has the mark that test runners put on a failed test."""
    return bool(re.search(r"\bFAIL(?:ED|URE)?\b|^[✖✗✘✕] ", text))


def cites_a_rule(text: str) -> bool:
    return bool(_RULE.search(text))


def is_closing(text: str) -> bool:
    """Says whether a line is a launcher's: it gives a command, or how one ended."""
    lower = text.lower()
    return bool(_CLOSING_START.match(lower) or _CLOSING.search(lower))


def is_warning(text: str) -> bool:
    return bool(_WARNING.search(text[:GIST]))


def makes_warnings_fatal(text: str) -> bool:
    return ("rror" in text or "arnings" in text or "iolation" in text) and bool(_FATAL_WARNINGS.search(text))


def advises(text: str) -> bool:
    return bool(_ADVICE.search(text))


def stops_the_build(text: str) -> bool:
    return bool(_STOPS.search(text))


def names_something(text: str) -> bool:
    """Says whether a masked line names a file, a test or a symbol, or gives a measured figure.

    A fixed message, a count, an exit code and a launcher's closing line are the same whatever has failed.
    """
    text = text[:GIST]
    if _FRAME.match(text):
        return False
    if "://" in text and not _DEAD_LINK.search(text):
        text = _ADDRESS.sub("", text)
    if _NAME.search(text):
        rest = _NOT_THE_FAILURE.sub("", text)
        if rest == text or _NAME.search(rest):
            return not is_closing(text)
    if _BUG.search(text) or _BAD_VALUE.search(text):
        return not is_closing(text)
    return measures(text)


def measures(text: str) -> bool:
    """Says whether a line gives a figure that misses its target."""
    return bool(_is_shortfall(text) or (_QUANTITY.search(text) and _OVER_LIMIT.match(text[:GIST])))


def _is_shortfall(text: str) -> bool:
    return ("over" in text or "(target " in text) and bool(_SHORTFALL.match(text[:GIST]))


def without_names(text: str) -> str:
    return " ".join(word for word in text.split() if not _NAME.search(word) and not _NUMBER.search(word))


def template(text: str) -> str:
    """Gives a line without what a new file or test changes: its one name, and how many files or tests there are."""
    words = _SIZE_OF_RUN.sub(r"\1<n>", text).split()
    names = [word for word in words if _NAME.search(word) and not _RULE.search(word)]
    if len(names) == 1 and any(word.isalpha() for word in words if word not in names):
        words[words.index(names[0])] = ANY_NAME
    return " ".join(words)


def shortfall(text: str) -> tuple[str, float] | None:
    """Reads a line about too little coverage: the line without the figure, and the figure.

    Such a line has two numbers, and the lower one is what was measured.
    """
    if not _is_shortfall(text) or len(numbers := list(_NUMBER.finditer(text))) != 2:
        return None
    measured = min(numbers, key=lambda number: float(number[0]))
    return f"{text[: measured.start()]}<n>{text[measured.end() :]}", float(measured[0])


def count(text: str) -> tuple[str, float] | None:
    """Reads a line whose only number counts failures: the line without it, and the count as a negative figure."""
    counted = _COUNTED.search(text) if len(_NUMBER.findall(text)) == 1 else None
    if not counted or not complains(text) or names_something(text):
        return None
    without_plural = re.sub(r"s\b", "", _NUMBER.sub("<n>", text))
    return without_plural, -int(counted[1] or counted[2])
