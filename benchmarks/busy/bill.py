"""What GitHub would charge for the requests that the sandbox got."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import graphql
from graphql import language as ast

from mergebot.sandbox.wire import Request


class Document:
    def __init__(self, text: str) -> None:
        definitions = graphql.parse(text, no_location=True).definitions
        [self._operation] = [each for each in definitions if isinstance(each, ast.OperationDefinitionNode)]
        self._fragments = {
            each.name.value: each for each in definitions if isinstance(each, ast.FragmentDefinitionNode)
        }

    def _fields(self, parent: Any) -> Iterator[ast.FieldNode]:
        for node in parent.selection_set.selections if parent.selection_set else ():
            if isinstance(node, ast.FieldNode):
                yield node
            else:
                yield from self._fields(
                    self._fragments[node.name.value] if isinstance(node, ast.FragmentSpreadNode) else node
                )

    def roots(self) -> list[str]:
        return [field.name.value for field in self._fields(self._operation)]

    def kind(self) -> str:
        """Names what it asks of the repository. A node or an object goes by what is asked of it."""

        def names(parent: Any) -> Iterator[str]:
            for field in self._fields(parent):
                if field.name.value in ("repository", "node", "nodes", "object", "ref", "target"):
                    yield from names(field)
                elif field.selection_set:
                    yield field.name.value

        return " ".join(dict.fromkeys(names(self._operation))) or "scalars"

    def points(self, variables: dict[str, Any]) -> int:
        """GitHub's formula: the requests that every connection would need if all were full, over 100, at least 1."""

        def requests(parent: Any) -> int:
            total = 0
            for field in self._fields(parent):
                given = {
                    arg.name.value: graphql.value_from_ast_untyped(arg.value, variables)
                    for arg in field.arguments or ()
                }
                size = given.get("first") or given.get("last")
                total += 1 + size * requests(field) if size else len(given.get("ids", [0])) * requests(field)
            return total

        return max(1, (requests(self._operation) + 50) // 100)


_document = functools.lru_cache(1024)(Document)


class Bill:
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._requests: Counter[str] = Counter()  # by kind
        self._points: Counter[str] = Counter()
        self._writes: Counter[int] = Counter()  # by second

    def add(self, request: Request, second: int) -> str:
        """Returns its kind. Each mutation of a batch counts as one write, and so does an edit."""
        if request.kind in ("query", "mutation"):
            document = _document(request.json["query"])
            points = document.points(request.json.get("variables") or {})
            writes = len(document.roots()) if request.is_write else 0
            kind = f"{request.kind} {document.kind()}"
            self._points[kind] += points
            self.totals.update({"GraphQL requests": 1, "GraphQL points": points})
        elif request.kind == "rest":
            path = re.sub(r"^/api/v3(/repos/[^/]+/[^/]+)?", "", request.path)
            kind, writes = f"{request.method} {re.sub(r'[0-9a-f]{40}|[0-9]+', 'N', path)}", int(request.is_write)
            kind += " (304)" * (request.status == 304)
            self.totals["REST 304s" if request.status == 304 else "REST requests"] += 1
        else:
            self.totals["log downloads" if request.kind == "log" else "git requests"] += 1
            return request.kind
        self._requests[kind] += 1
        self._writes[second] += writes
        self.totals["writes"] += writes
        minute = sum(self._writes[each] for each in range(second - 59, second + 1))
        self.totals["writes in the worst minute"] = max(self.totals["writes in the worst minute"], minute)
        return kind

    def breakdown(self) -> Iterator[str]:
        yield f"{'requests':>9}{'points':>8}"
        for kind, count in sorted(self._requests.items(), key=lambda pair: (-self._points[pair[0]], -pair[1])):
            yield f"{count:>9}{self._points[kind] or '':>8}  {kind[:110]}"
