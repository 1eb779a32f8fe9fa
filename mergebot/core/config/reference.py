"""The settings' JSON Schema and reference table, made from the models so that they cannot drift."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from mergebot.core.config.settings import Settings


class _AsTheBotReads(GenerateJsonSchema):
    """An editor should accept what the bot does: a lone value for a list, and a key with nothing after it."""

    def list_schema(self, schema: Any) -> dict[str, Any]:
        whole = super().list_schema(schema)
        return {"anyOf": [whole, whole["items"], {"type": "null"}]}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        inner = super().default_schema(schema)
        notes = {key: inner.pop(key) for key in ("default",) if key in inner}
        options = inner.get("anyOf", [inner])
        return {"anyOf": options if {"type": "null"} in options else [*options, {"type": "null"}]} | notes

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> str:
    schema = Settings.model_json_schema(schema_generator=_AsTheBotReads)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "mergebot settings"}
    return json.dumps(schema | head, indent=2) + "\n"


def table() -> str:
    return "\n".join(["| Key | Default | Effect |", "|---|---|---|", *_rows(Settings, "")])


def _rows(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for key, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _rows(type(field.default), f"{prefix}{key}.")
        else:
            yield f"| `{prefix}{key}` | `{json.dumps(field.default)}` | {field.description} |"
