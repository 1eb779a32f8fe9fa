"""unittest, mypy, ruff and Python's tracebacks."""

import re
from itertools import islice

from mergebot.triage.cues import ERROR, FAIL, NUMBER, PLACE
from mergebot.triage.format import DOTS, Format, Match, first, gist, on, until
from mergebot.triage.formats.faults import blames_network
from mergebot.triage.lines import Line
from mergebot.triage.step import BUILD_ERROR, CRASH, LOAD_ERROR


class Unittest(Format):
    name = "unittest"
    command = r"unittest|manage\.py test"

    @on(r"\w+ \([\w.]+\).{0,300}? \.\.\. ", FAIL, ERROR)
    def progress(self, line: Line, match: Match) -> None:
        self.begin(line)

    @on(r"(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (.*)", "^FAIL", "^ERROR", "^UNEXPECTED SUCCESS")
    def report(self, line: Line, match: Match) -> bool:
        if not first(line.before(), "={70}$", 1):
            return False
        self.begin(line)
        body = until(line.after(), r"={70}$|Ran \d+ tests? in |Stdout:$|Stderr:$")
        if re.search(r"_FailedTest|^setUp(?:Class|Module)", match[2]):
            self.step.stop(LOAD_ERROR)
        self.fail(line, match[2], exception(body) or match[1], test=match[2], at=_first_statement(body))
        return True

    @on(r"Ran (\d{1,9}) tests? in [\d.]+s$")
    def total(self, line: Line, match: Match) -> None:
        if result := first(line.after(), r"(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", 3):
            counts = re.findall(r"(?:^|, )(?:failures|errors|unexpected successes)=(\d{1,9})", result[1] or "")
            self.trace_back(line, int(match[1]), rf"{DOTS}|.*\S \.\.\.(?: |$)")
            self.end(line, sum(map(int, counts)))
            self.step.skip(line, 2)


class Traceback(Format):
    name = "python"
    anywhere = True
    stops = CRASH
    error_line = 0

    @on(r"Traceback \(most recent call last\):$")
    def traceback(self, line: Line, match: Match) -> bool:
        frames = until(line.after(), r"[A-Za-z_][\w.<>]*(?::|$)|Traceback ", 2000)  # other output may come between them
        error = next(islice(line.after(), len(frames), None), None)
        frame = first(reversed(frames), r'  File "(.*)", line \d+(?:, in (.*))?', 2000)
        if not error or not frame:
            self.step.doubt(f"the traceback at line {line.number} has no end")
            return False
        if blames_network(error) or "returned non-zero exit" in error:  # a fault, or an exit code by another name
            self.step.skip(line, 0 if first(frames, r"\S", None) else len(frames))
            return True
        number = line.number + len(frames) + 1
        more = gist(islice(line.after(), len(frames) + 1, None), r"\S" if error.endswith(":") else r"(?! )")
        self.fail(number, f"{_module(frame[1])} {frame[2] or ''}", f"{with_source(error, frames)} {more}")
        self.error_line = number
        self.step.explain(number)
        if not first(frames, r"\S", None):
            self.step.skip(line, len(frames) + 1)
        return True

    @on(r"((?:Syntax|Indentation|Tab)Error: .*)", ERROR)
    def syntax(self, line: Line, match: Match) -> bool:
        frame = first(line.before(), r'  File "(.*)", line \d+$', 3)
        if frame and line.number != self.error_line:
            self.fail(line, frame[1], match[1])
        return bool(frame)


class Mypy(Format):
    name = "mypy"
    command = "mypy"

    @on(r"((?:[A-Z]:)?[^\s:][^:]*\.pyi?)(?::\d+){0,4}: error:(.*)", ERROR)
    def error(self, line: Line, match: Match) -> None:
        text = match[2]
        if not text.endswith("]"):  # --pretty wraps the message, and then shows the source indented
            text += " " + gist(line.after(), r" |$|\S+: (?:error|note):|Found \d", 6)
        self.fail(line, match[1], text)

    @on(r"Found (\d{1,9}) errors? in \d+ files? \((checked|errors prevented)")
    def total(self, line: Line, match: Match) -> None:
        if match[2] != "checked":
            self.step.stop(BUILD_ERROR)
        self.end(line, int(match[1]))


class Ruff(Format):
    """Its one-line form is also that of flake8 and pylint, which print no count."""

    name = "ruff"
    command = "ruff"

    @on(r" *--> (.*\.(?:pyi?|ipynb))(?::cell \d+)?:\d+:\d+$")
    def full(self, line: Line, match: Match) -> bool:
        title = first(line.before(), r"(?:[A-Z]+\d+ |[a-z-]+(?:\[[\w-]+\])?: ).*", 1)
        if title and not title[0].startswith(("help: ", "info: ", "note: ")):
            self.fail(line.number - 1, match[1], title[0].replace(" [*]", ""))
        return bool(title)

    @on(r"(\S+\.pyi?):\d+:\d+: ((?:[A-Z]+\d+:?|SyntaxError:|[a-z]+(?:-[a-z]+)+:) .*)", PLACE)
    @on(r"(\S+\.pyi?):\d+: (\[[\w-]+\] .*)", PLACE)
    def concise(self, line: Line, match: Match) -> None:
        self.fail(line, match[1], match[2].replace(" [*]", ""))
        self.epilogue(line, r" +help: ")

    @on(r" +\d+:\d+ +([A-Z]+\d+ .*)", NUMBER)
    def grouped(self, line: Line, match: Match) -> bool:
        file = first(line.before(), r"(\S+\.pyi?):$|(?! +\d+:\d+ )", 5000)
        if file and file[1]:
            self.fail(line, file[1], match[1].replace(" [*]", ""))
        return bool(file and file[1])

    @on(r"Found (\d{1,9}) errors?(?: \(\d+ fixed, (\d{1,9}) remaining\))?\.$")
    def total(self, line: Line, match: Match) -> None:
        self.end(line, int(match[2] or match[1]))
        self.epilogue(line, r"\[\*\] \d+ fixable|No fixes available")


def exception(lines: list[str]) -> str:
    """The message that ends the last traceback in these lines, or those of a group and its members."""
    if first(lines, r" +\+ Exception Group Traceback", len(lines)):
        return gist(text.lstrip(" |") for text in lines if re.match(r" +\| (?!Traceback|Exception Group Tr)\S", text))
    last = max((at for at, text in enumerate(lines) if text.startswith('  File "')), default=None)
    if last is None:
        return ""
    start = next((at for at in range(last, len(lines)) if lines[at][:1].strip()), len(lines))
    return with_source(gist(lines[start:], r"-{70}$|To execute this test"), lines[:start]) + causes(lines[:start])


def _first_statement(report: list[str]) -> str:
    """Gives the source of a traceback's outermost frame in a test."""
    frame = next((at for at, text in enumerate(report) if re.match(r'  File ".*, in test', text)), len(report))
    source = first(report[frame + 1 :], r"    (\S.*)", 1)
    return source[1] if source else ""


def causes(lines: list[str]) -> str:
    """Gives the exceptions that led to the last one, whose own message may be the same for any of them."""
    earlier = [
        first(reversed(lines[:at]), r"(?:E +)?(?!E$)([A-Za-z_][\w.]*(?::(?!\d).*|$))", 40)
        for at, text in enumerate(lines)
        if text.startswith(("The above exception was the direct cause", "During handling of the above exception"))
    ]
    return "".join(f", caused by {cause[1]}" for cause in earlier if cause)


def with_source(message: str, frames: list[str]) -> str:
    """Adds the statement that failed to a message that would be the same for any other assertion."""
    bare = (
        r"AssertionError|(?:AssertionError: )?(?:assert (?:not )?(?:False|True|None|0)|\w+ is not (?:true|false))"
        r"|Failed: DID NOT RAISE .*|AssertionError: (?:\w+ not raised|unexpectedly None)"
    )
    source = first(reversed(frames), r"[> ] +([^\s^~].*)", 3) if re.fullmatch(bare, message) else None
    if not source:
        return message
    copies = sum(text[1:].strip() == source[1] for text in frames)  # pytest shows the test as far as it ran
    return f"{message}, from {source[1]}" + (f" (copy {copies})" if copies > 1 else "")


def _module(path: str) -> str:
    """Where Python and its packages are installed differs between runners."""
    return re.split(r"[/\\](?:(?:site|dist)-packages|lib[/\\]python[\d.]+t?)[/\\]", path)[-1]


FORMATS: list[type[Format]] = [Unittest, Traceback, Mypy, Ruff]
