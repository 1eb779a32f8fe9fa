"""Evaluates GitHub's `${{ }}` expressions where only some of the facts are known."""

import functools
import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

MAX_LENGTH = 21_000  # GitHub's own limit
ANY_TEXT = "\0"  # stands for an unknown part of a rendered text

_EMBEDDED = re.compile(r"\$\{\{((?:'[^']*+'|[^'}]|\}(?!\}))*+)\}\}")
_TOKEN = re.compile(r"'(?:[^']|'')*+'|-?\d[\w.+-]*|[A-Za-z_][\w-]*|[=!<>]=|&&|\|\||\S")
_STATUS_CALL = re.compile(r"\b(?:always|success|failure|cancelled)\s*\(", re.I)
_LITERALS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class Unknown:
    """A value that only the run itself knows. Its truth may be known all the same, as in `secrets.X || true`."""

    truth: bool | None = None


UNKNOWN = Unknown()


class Partial(dict[str, object]):
    """An object of which only these properties are known. A property that a plain dict lacks is null."""


class _Filtered(list[object]):
    """What `.*` gives: a property of it is that property of each item."""


def truth(value: object) -> bool | None:
    """Whether the value counts as true. None if that is not known."""
    if isinstance(value, Unknown):
        return value.truth
    return isinstance(value, list | dict) or bool(value)


def holds(condition: object, context: Partial, needs_passed: bool | None = True) -> bool | None:
    """Whether an `if:` holds. Unless it calls a status function, it also asks that what came before has passed."""
    text = "success()" if condition in (None, "") else _text(condition).strip()
    status = UNKNOWN if needs_passed is None else needs_passed
    context = Partial({**context, "success()": status})
    # Text around `${{ }}` makes the whole a string, which is true.
    value = evaluate(text, context) if "${{" in text else _evaluate(text, context)
    return truth(value if calls_status(text) else _and(status, value))


def calls_status(condition: object) -> bool:
    return _STATUS_CALL.search(str(condition)) is not None


def evaluate(given: object, context: Partial) -> object:
    """Gives the value of something in a workflow file, with the expressions in it worked out."""
    if isinstance(given, list):
        return [evaluate(item, context) for item in given]
    if isinstance(given, dict):
        return {str(key): evaluate(value, context) for key, value in given.items()}
    if not isinstance(given, str) or "${{" not in given:
        return given
    if whole := _EMBEDDED.fullmatch(given.strip()):
        return _evaluate(whole[1], context)
    text = render(given, context)
    return UNKNOWN if ANY_TEXT in text else text


def render(template: str, context: Partial) -> str:
    """Fills in a text such as a job's name. `ANY_TEXT` stands for each value that is not known."""
    if len(template) > MAX_LENGTH:
        return ANY_TEXT
    return _EMBEDDED.sub(lambda found: as_text(_evaluate(found[1], context)), template)


def as_text(value: object) -> str:
    return ANY_TEXT if isinstance(value, Unknown | list | dict) else _text(value)


def is_known(value: object) -> bool:
    """Whether no part of the value is unknown."""
    if isinstance(value, Unknown | Partial):
        return False
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    return all(map(is_known, value)) if isinstance(value, list) else True


def _evaluate(expression: str, context: Partial) -> object:
    if len(expression) > MAX_LENGTH:
        return UNKNOWN
    try:
        return _Evaluation(expression, context).whole()
    except (ValueError, IndexError, TypeError, OverflowError, RecursionError):  # not an expression that we can read
        return UNKNOWN


@functools.lru_cache(4096)
def _tokens(expression: str) -> tuple[str, ...]:
    return (*_TOKEN.findall(expression), "")


class _Evaluation:
    """Parses and evaluates in one pass. There is one method for each level of precedence, loosest first."""

    def __init__(self, expression: str, context: Partial) -> None:
        self._tokens, self._at, self._context = _tokens(expression), 0, context

    def whole(self) -> object:
        value = self._either()
        self._expect("")
        return value

    def _take(self, *wanted: str) -> str | None:
        return self._next() if self._tokens[self._at] in wanted else None

    def _next(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def _expect(self, wanted: str) -> None:
        if self._next() != wanted:
            raise ValueError(wanted)

    def _either(self) -> object:
        value = self._both()
        while self._take("||"):
            value = _or(value, self._both())
        return value

    def _both(self) -> object:
        value = self._equality()
        while self._take("&&"):
            value = _and(value, self._equality())
        return value

    def _equality(self) -> object:
        value = self._order()
        while operator := self._take("==", "!="):
            equal = _equal(value, self._order())
            value = equal if operator == "==" else _not(equal)
        return value

    def _order(self) -> object:
        value = self._negation()
        while self._take("<", "<=", ">", ">="):
            self._negation()
            value = UNKNOWN  # these compare counts that only the run has
        return value

    def _negation(self) -> object:
        return _not(self._negation()) if self._take("!") else self._access()

    def _access(self) -> object:
        value = self._atom()
        while opener := self._take(".", "["):
            if self._take("*"):
                value = _items(value)
            else:
                value = _property(value, self._next() if opener == "." else self._either())
            if opener == "[":
                self._expect("]")
        return value

    def _atom(self) -> object:
        token = self._next()
        if token == "(":
            value = self._either()
            self._expect(")")
            return value
        if len(token) > 1 and token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if not re.match("[A-Za-z_]", token):
            return float(token)
        if self._take("("):
            return self._call(token.lower())
        return _LITERALS[token] if token in _LITERALS else _property(self._context, token)

    def _call(self, name: str) -> object:
        arguments: list[object] = []
        while not self._take(")"):
            if arguments:
                self._expect(",")
            arguments.append(self._either())
        passed = self._context.get("success()", UNKNOWN)
        statuses = {"always": True, "cancelled": False, "success": passed, "failure": _not(passed)}
        if name in statuses:
            return statuses[name]
        return _FUNCTIONS[name](*arguments) if name in _FUNCTIONS and is_known(arguments) else UNKNOWN


def _not(value: object) -> object:
    known = truth(value)
    return UNKNOWN if known is None else not known


def _and(left: object, right: object) -> object:
    if truth(left) is None:
        return Unknown(False) if truth(right) is False else UNKNOWN
    return right if truth(left) else left


def _or(left: object, right: object) -> object:
    if truth(left) is None:
        return Unknown(True) if truth(right) else UNKNOWN
    return left if truth(left) else right


def _equal(left: object, right: object) -> object:
    """Compares as GitHub does: texts without regard to case, and values of different types as numbers."""
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return UNKNOWN
    if isinstance(left, str) and isinstance(right, str):
        return left.casefold() == right.casefold()
    return _number(left) == _number(right)


def _number(value: object) -> float:
    if isinstance(value, list | dict):
        return math.nan
    try:
        return float(value if isinstance(value, int | float) else _text(value).strip() or 0)
    except ValueError:
        return math.nan


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _items(value: object) -> object:
    if isinstance(value, Unknown | Partial):
        return UNKNOWN
    if isinstance(value, dict):
        return _Filtered(value.values())
    return _Filtered(value if isinstance(value, list) else ())


def _property(value: object, key: object) -> object:
    if isinstance(value, Unknown) or isinstance(key, Unknown):
        return UNKNOWN
    if isinstance(value, _Filtered):
        return _Filtered(_property(item, key) for item in value)
    if isinstance(value, list):
        return value[int(key)] if isinstance(key, float) and 0 <= key < len(value) else None
    if not isinstance(value, dict):
        return None
    absent = UNKNOWN if isinstance(value, Partial) else None
    return next((item for name, item in value.items() if str(name).lower() == _text(key).lower()), absent)


def _contains(within: object, item: object) -> bool:
    if isinstance(within, list):
        return any(_equal(member, item) is True for member in within)
    return _text(item).casefold() in _text(within).casefold()


def _format(template: object, *values: object) -> object:
    def fill(found: re.Match[str]) -> str:
        return _text(values[int(found[1])]) if found[1] else found[0][0]

    return _bounded(re.sub(r"\{\{|\}\}|\{(\d+)\}", fill, _text(template)))


def _join(items: object, separator: object = ",") -> object:
    return _bounded(_text(separator).join(map(_text, items))) if isinstance(items, list) else _text(items)


def _bounded(text: str) -> object:
    """Keeps nested calls from doubling a text again and again."""
    return text if len(text) <= MAX_LENGTH else UNKNOWN


_FUNCTIONS: Mapping[str, Callable[..., object]] = {
    "contains": _contains,
    "startswith": lambda text, start: _text(text).casefold().startswith(_text(start).casefold()),
    "endswith": lambda text, end: _text(text).casefold().endswith(_text(end).casefold()),
    "format": _format,
    "join": _join,
    "fromjson": lambda text: json.loads(_text(text)),
}
