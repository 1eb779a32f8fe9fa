"""Runs a GraphQL document against views."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import graphql
from graphql import language as ast

from mergebot.sandbox.graph.views import INTERFACES, view
from mergebot.sandbox.model import Json, Refusal, Unsupported, Viewer

MAX_NODES = 500_000
ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 413: "RESOURCE_LIMITS_EXCEEDED", 422: "UNPROCESSABLE"}
Selections = tuple[ast.SelectionSetNode, ...]


@functools.lru_cache(maxsize=256)
def _parse(document: str) -> tuple[ast.OperationDefinitionNode, dict[str, ast.FragmentDefinitionNode]]:
    try:
        definitions = graphql.parse(document, no_location=True).definitions
    except graphql.GraphQLError as error:
        raise Unsupported(error.message) from None
    operations = [each for each in definitions if isinstance(each, ast.OperationDefinitionNode)]
    if len(operations) != 1:
        raise Unsupported("A document must hold one operation")
    return operations[0], {
        each.name.value: each for each in definitions if isinstance(each, ast.FragmentDefinitionNode)
    }


def is_mutation(document: str) -> bool:
    try:
        return _parse(document)[0].operation == ast.OperationType.MUTATION
    except Unsupported:
        return False


def execute(document: str, variables: Json, root: Json, viewer: Viewer, before_field: Callable[[str], None]) -> Json:
    """A Refusal from a field, or from `before_field`, makes that field null and adds an error. Raises Unsupported."""
    operation, fragments = _parse(document)
    defaults = {
        each.variable.name.value: graphql.value_from_ast_untyped(each.default_value) if each.default_value else None
        for each in operation.variable_definitions or ()
    }
    run = _Run(fragments, defaults | variables, viewer, before_field)
    if (nodes := run.most_nodes(operation.selection_set)) > MAX_NODES:
        raise Unsupported(f"This query requests up to {nodes} possible nodes, which exceeds the limit of {MAX_NODES}.")
    data = run.complete(root, (operation.selection_set,), [])
    return {"data": data, "errors": run.errors} if run.errors else {"data": data}


class _Run:
    def __init__(
        self,
        fragments: dict[str, ast.FragmentDefinitionNode],
        variables: Json,
        viewer: Viewer,
        before_field: Callable[[str], None],
    ) -> None:
        self.fragments, self.variables, self.viewer, self.before_field = fragments, variables, viewer, before_field
        self.errors: list[Json] = []
        self._plans: dict[tuple[object, ...], list[tuple[str, str, Json, Selections]]] = {}

    def arguments(self, node: ast.FieldNode | ast.DirectiveNode) -> Json:
        """A null argument is the same as none."""
        given = {
            each.name.value: graphql.value_from_ast_untyped(each.value, self.variables) for each in node.arguments or ()
        }
        if any(value is graphql.Undefined for value in given.values()):
            raise Unsupported(f"{node.name.value} uses a variable that is not declared")
        return {name: value for name, value in given.items() if value is not None}

    def fields(self, selections: ast.SelectionSetNode, typename: str | None) -> Iterator[ast.FieldNode]:
        """The fields that apply to a type; with None, those of every fragment."""
        for node in selections.selections:
            if any(self.arguments(each)["if"] == (each.name.value == "skip") for each in node.directives or ()):
                continue
            if isinstance(node, ast.FieldNode):
                yield node
                continue
            fragment = self.fragments.get(node.name.value) if isinstance(node, ast.FragmentSpreadNode) else node
            if not isinstance(fragment, ast.FragmentDefinitionNode | ast.InlineFragmentNode):
                raise Unsupported(f"{graphql.print_ast(node)} is not defined")
            on = fragment.type_condition.name.value if fragment.type_condition else typename
            if typename is None or on in (typename, "Node") or typename in INTERFACES.get(on or "", ()):
                yield from self.fields(fragment.selection_set, typename)

    def most_nodes(self, selections: ast.SelectionSetNode) -> int:
        total = 0
        for field in self.fields(selections, None):
            if field.selection_set:
                arguments, inside = self.arguments(field), self.most_nodes(field.selection_set)
                size = arguments.get("first") or arguments.get("last")
                total += size * (1 + inside) if size else inside * len(arguments.get("ids", [0]))
        return total

    def plan(self, selections: Selections, typename: str) -> list[tuple[str, str, Json, Selections]]:
        """Each field's key, name, arguments and selections. Worked out once for all the items of a list."""
        key = (typename, *map(id, selections))
        if key not in self._plans:
            merged: dict[str, list[ast.FieldNode]] = {}
            for field in (field for each in selections for field in self.fields(each, typename)):
                merged.setdefault((field.alias or field.name).value, []).append(field)
            self._plans[key] = [
                (
                    name,
                    same[0].name.value,
                    self.arguments(same[0]),
                    tuple(filter(None, (f.selection_set for f in same))),
                )
                for name, same in merged.items()
            ]
        return self._plans[key]

    def complete(self, value: Any, selections: Selections, path: list[str | int]) -> Any:
        if isinstance(value, Refusal):
            kind = {"type": ERROR_TYPES[value.status]} if value.status in ERROR_TYPES else {}
            self.errors.append({**kind, "path": path, "message": str(value)})
            return None
        if isinstance(value, list | tuple):
            return [self.complete(item, selections, [*path, at]) for at, item in enumerate(value)]
        if value is None or (isinstance(value, str | int) and not selections):
            return value
        if not selections:
            raise Unsupported(f"Field must have selections: {path}")
        fields = value if isinstance(value, dict) else view(value, self.viewer)
        return {
            key: self.complete(self.resolve(fields, name, arguments), inside, [*path, key])
            for key, name, arguments, inside in self.plan(selections, fields["__typename"])
        }

    def resolve(self, fields: Json, name: str, arguments: Json) -> object:
        if name not in fields:
            raise Unsupported(f"The sandbox has no field {fields['__typename']}.{name}")
        try:
            self.before_field(name)
            return fields[name](**arguments) if arguments or callable(fields[name]) else fields[name]
        except Refusal as refusal:
            return refusal
        except TypeError as error:
            raise Unsupported(f"The sandbox cannot serve {fields['__typename']}.{name}: {error}") from error
