"""Lets independent reads share a request. GitHub charges at least one point for a query, however little it asks.

A read is an ordinary function. It is run until it comes to a query, and is stopped there. The queries of all the
reads are sent as one, and each read is run again from its start, with the answer at hand. So a read must write
nothing, and must not use up an iterator that outlives it.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from mergebot.errors import ApiRefused, Unavailable
from mergebot.github.client import Json

Variable = tuple[str, Json]  # its GraphQL type, and its value
Read = Callable[[], object]
_ROUNDS = 6  # a read that needs more, such as a long list, goes on by itself
_MOST = 50  # queries in one request


@dataclass(frozen=True)
class Query:
    fields: Mapping[str, str]  # the top-level ones, by alias
    variables: Mapping[str, Variable]

    @property
    def body(self) -> str:
        return " ".join(f"{alias}: {text}" for alias, text in self.fields.items())

    @property
    def key(self) -> str:
        return json.dumps([self.fields, self.variables])


class _Unanswered(BaseException):
    """Stops a read. It is no error, so it must pass every `except Exception` on its way."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self.queries = queries


@dataclass
class _Answers:
    by_key: dict[str, Json] = field(default_factory=dict)
    is_collecting: bool = True


_answers: ContextVar[_Answers | None] = ContextVar("answers", default=None)


def answer_to(query: Query) -> Json:
    """Gives the answer that a shared request brought, or None if the query must be sent by itself."""
    answers = _answers.get()
    if answers and answers.is_collecting and query.key not in answers.by_key:
        raise _Unanswered([query])
    return answers.by_key.get(query.key) if answers else None


def run(reads: Sequence[Read], send: Callable[[Query], Json]) -> None:
    """Runs each read to its end. If a shared request fails, each sends its own, and so meets only its own error."""
    if (outer := _answers.get()) and outer.is_collecting:  # these are parts of a read that shares its requests
        if queries := [query for read in reads for query in _next_queries(read)]:
            raise _Unanswered(queries)
        return
    answers = _Answers(dict(outer.by_key) if outer else {})
    token = _answers.set(answers)
    try:
        for _ in range(_ROUNDS):
            waiting = [(read, asked) for read in reads if (asked := _next_queries(read))]
            reads = [read for read, _ in waiting]
            queries = list({query.key: query for _, asked in waiting for query in asked}.values())
            if len(reads) < 2 or not _fetch(queries, send, answers):
                break
        answers.is_collecting = False
        for read in reads:
            read()
    finally:
        _answers.reset(token)


def _next_queries(read: Read) -> Sequence[Query]:
    try:
        read()
    except _Unanswered as stop:
        return stop.queries
    return ()


def _fetch(queries: Sequence[Query], send: Callable[[Query], Json], answers: _Answers) -> bool:
    for start in range(0, len(queries), _MOST):
        batch = {f"q{n}_": query for n, query in enumerate(queries[start : start + _MOST])}
        try:
            data = send(_merged(batch))
        except (ApiRefused, Unavailable) as error:
            if isinstance(error, Unavailable) and error.retry_after:
                raise
            return False
        for prefix, query in batch.items():
            answers.by_key[query.key] = {alias: data[prefix + alias] for alias in query.fields}
    return True


def _merged(by_prefix: Mapping[str, Query]) -> Query:
    fields: dict[str, str] = {}
    variables: dict[str, Variable] = {}
    for prefix, query in by_prefix.items():
        fields |= {prefix + alias: text.replace("$", f"${prefix}") for alias, text in query.fields.items()}
        variables |= {prefix + name: variable for name, variable in query.variables.items()}
    return Query(fields, variables)
