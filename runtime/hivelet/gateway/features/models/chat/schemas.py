"""Converts any JSON Schema into a form that a provider accepts, and converts values back from that form.

Each provider accepts its own subset of JSON Schema, and LiteLLM fits a schema to that subset even where this changes
its meaning. For example, it closes open objects for Claude, and adds a type to untyped values for Gemini. A schema
whose meaning would change is shown to the model as text instead. Hivelet checks every value against the real schema
afterwards.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from hivelet.base.schemas import is_draft_2020
from hivelet.base.values import Json, as_text
from hivelet.gateway.features.models.chat.providers import Family

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_MAPS = ("properties", "$defs", "definitions", "patternProperties", "dependentSchemas")
_NOT_AT_ROOT = {"anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"}
_PLAIN = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref", "$defs"),
    *("title", "description", "default", "examples", "format", "pattern", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems"),
}
_CLAUDE_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_DEFINED = "#/$defs/"
_MOST_NODES = 5_000
_ARGUMENTS, _VALUE = "json", "value"


def _children(schema: Json) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield from (schema[key] for key in _ONE if isinstance(schema.get(key), dict))
        yield from (each for key in _LISTS if isinstance(schema.get(key), list) for each in schema[key])
        yield from (each for key in _MAPS if isinstance(schema.get(key), dict) for each in schema[key].values())


def _nodes(schema: Json) -> Iterator[Json]:
    yield schema
    for child in _children(schema):
        yield from _nodes(child)


def _is_plain_node(node: Json) -> bool:
    if not isinstance(node, dict) or node.keys() - _PLAIN:
        return False
    if "$ref" in node or "anyOf" in node:
        return "type" not in node and "properties" not in node
    if node.get("type") == "object":
        return bool(node.get("properties")) and not node.get("additionalProperties")
    if node.get("type") == "array":
        return isinstance(node.get("items"), dict)
    return isinstance(node.get("type"), str) and all(isinstance(each, str) for each in node.get("enum", []))


def _is_plain(schema: Json) -> bool:
    """Returns whether every value has one type, every object names all its keys, and nothing refers to itself."""
    pending = [schema]
    for count, node in enumerate(pending):
        if count > _MOST_NODES or not _is_plain_node(node):
            return False
        if "$ref" in node:
            pending.append(schema.get("$defs", {}).get(str(node["$ref"]).removeprefix(_DEFINED)))
        pending += _children({key: value for key, value in node.items() if key != "$defs"})
    return True


def _is_object(schema: Json) -> bool:
    return schema.get("type") == "object" and not schema.keys() & _NOT_AT_ROOT


def _completed(schema: Json) -> Json:
    """Returns an equivalent copy of a schema, with the keywords that OpenAI requires."""
    copy = {key: value for key, value in json.loads(json.dumps(schema)).items() if key not in ("$schema", "$id")}
    for node in _nodes(copy):
        kinds = node.get("type") if isinstance(node, dict) else None
        if kinds == "array" or (isinstance(kinds, list) and "array" in kinds):
            node.setdefault("items", {})
    return {"properties": {}, **copy} if copy.get("type") == "object" else copy


def _is_invalid(schema: Json) -> bool:
    """Returns whether a schema is invalid under draft 2020-12. Providers read every schema as that draft."""
    return not is_draft_2020(schema)


def _accepts(family: Family, schema: Json) -> bool:
    if not _is_object(schema) or _is_invalid(schema):
        return False
    if family in ("gemini", "ollama"):
        takes_nothing = not (schema["properties"] or schema.get("additionalProperties") or schema.keys() - _PLAIN)
        return takes_nothing or _is_plain(schema)
    if family in ("claude", "bedrock"):
        return all(map(_CLAUDE_KEY.fullmatch, schema["properties"]))
    return True


def tool_parameters(family: Family, schema: Json) -> Json | None:
    """Returns a tool's schema in the form that the provider accepts, or None if it has no such form.

    In that case the tool is offered with `text_parameters`.
    """
    completed = _completed({"type": "object", **schema})
    return completed if _accepts(family, completed) else None


def text_parameters(schema: Json) -> Json:
    """Returns a schema with one string parameter, in which the model writes all the arguments as JSON."""
    field = {"type": "string", "description": f"All the arguments, as a JSON object in this schema: {as_text(schema)}"}
    return {"type": "object", "properties": {_ARGUMENTS: field}, "required": [_ARGUMENTS]}


def as_text_arguments(arguments: str) -> str:
    """Wraps a call's arguments in the form that `text_parameters` describes."""
    return as_text({_ARGUMENTS: arguments})


def _only(key: str, text: str) -> list[Json]:
    """Returns the value at `key` in a list if `text` is a JSON object with only that key, and otherwise `[]`."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict) and list(found) == [key]:
            return [found[key]]
    return []


def from_text_arguments(arguments: str) -> str:
    """Unwraps arguments from the form that `text_parameters` describes. Other arguments are left unchanged."""
    return next(map(as_text, _only(_ARGUMENTS, arguments)), arguments)


def is_wrapped(schema: Json) -> bool:
    """Returns whether a reply's schema must be wrapped as the only field of an object.

    Providers can constrain a reply only to an object.
    """
    return not _is_object(schema)


def reply_schema(family: Family, schema: Json) -> Json | None:
    """Returns a reply's schema in the form that the provider can enforce, or None if it cannot enforce it."""
    completed = _completed(schema)
    if is_wrapped(schema):
        definitions = {key: completed.pop(key) for key in ("$defs", "definitions") if key in completed}
        completed = {"type": "object", "properties": {_VALUE: completed}, "required": [_VALUE], **definitions}
        references = (node.get("$ref") for node in _nodes(completed) if isinstance(node, dict))
        if any(each and not str(each).startswith((_DEFINED, "#/definitions/")) for each in references):
            return None
    return (
        None
        if _is_invalid(completed) or (family in ("claude", "bedrock", "gemini") and not _is_plain(completed))
        else completed
    )


def unwrapped(text: str) -> str:
    """Returns the value inside a wrapped reply.

    A reply in any other form is left unchanged, because not every server enforces a schema.
    """
    return next((json.dumps(value, ensure_ascii=False) for value in _only(_VALUE, text)), text)
