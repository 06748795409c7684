"""A scripted reply, in no provider's form, and what the providers' rules have in common."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiohttp import web

from hivelet.base.schemas import value_problem


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


class Call(NamedTuple):
    name: str
    arguments: Any = {}
    """Text is sent as it is. A dict is what the model means, and it writes that in the schema that it was given."""
    id: str | None = None


@dataclass
class Value:
    """What a model means to answer. It is held to the reply's schema, if there is one."""

    value: Any


@dataclass
class Says:
    content: str | Value = ""
    calls: list[Call] = field(default_factory=list)
    thought: str = ""
    finish: str = "stop"
    """`stop`, `length`, `filter`, `refusal`, `malformed` or `abort`."""
    step: int = 5
    """How many characters each chunk of a stream has."""
    written: int = 5
    cached: tuple[int, int] = (0, 0)
    """The input tokens that Claude read from its cache, and those that it wrote to it."""

    def pieces(self, text):
        return [text[start : start + self.step] for start in range(0, len(text), self.step)]

    def text(self, schema):
        if not isinstance(self.content, Value):
            return self.content
        value = self.content.value
        return json.dumps(value if schema is None else _held_to(schema, value, {"value": value}))

    def written_calls(self, schemas):
        """Returns each call's id, name and arguments. `schemas` has each tool's parameters, as they arrived."""
        for index, (name, arguments, id) in enumerate(self.calls):
            if isinstance(arguments, dict):
                arguments = json.dumps(_held_to(schemas.get(name, {}), arguments, {"json": json.dumps(arguments)}))
            yield f"call{index}x{len(arguments):03}"[:9] if id is None else id, name, arguments


def _held_to(schema, *forms):
    """A grammar allows only what fits. Where the meant value does not, something else comes out."""
    return next((each for each in forms if not value_problem(schema, each)), {})


def signed(text):
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def nodes(schema):
    if isinstance(schema, dict):
        yield schema
        for key in ("items", "additionalProperties"):
            yield from nodes(schema.get(key))
        for each in (*(part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, [])),):
            yield from nodes(each)
        for each in (part for key in ("properties", "$defs") for part in schema.get(key, {}).values()):
            yield from nodes(each)


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def events(items, *, named=False, end=""):
    lines = [(f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}\n\n" for each in items]
    return web.Response(body=("".join(lines) + end).encode(), content_type="text/event-stream")
