"""Parses and resolves the references `$input.PATH`, `$item.PATH` and `$ID.result.PATH` in plans and step graphs."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason, suggest

RESERVED = ("input", "item")
_REFERENCE = re.compile(r"\$(?:(input|item)|([\w-]+)\.result)((?:\.[^.\n]+)*)")


@dataclass(frozen=True)
class Reference:
    text: str
    source: str
    path: tuple[str, ...]

    def follow(self, sources: Mapping[str, Json]) -> Json:
        """Returns the value that the reference points at. Raises `InvalidInput` if its path does not exist."""
        value = sources[self.source]
        for part in self.path:
            value = structured(value)
            if isinstance(value, dict) and part in value:
                value = value[part]
            elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
                value = value[int(part)]
            else:
                raise HiveletError(Reason.INVALID_INPUT, f"`{self.text}` finds no `{part}`. {_hint(value, part)}")
        return value


def _hint(value: Json, part: str) -> str:
    if isinstance(value, dict):
        return suggest(part, value)
    if isinstance(value, list):
        return f"The list there has {len(value)} items."
    return "The value there is neither an object nor a list."


def structured(value: Json) -> Json:
    """Parses text that contains JSON, such as what `run_python` printed. Any other value is returned unchanged."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def parse(text: str) -> Reference | None:
    match = _REFERENCE.fullmatch(text)
    return Reference(text, match[1] or match[2], tuple(match[3].split(".")[1:])) if match else None


def strings(template: Json) -> Iterator[str]:
    if isinstance(template, str):
        yield template
    elif isinstance(template, dict | list):
        for child in template.values() if isinstance(template, dict) else template:
            yield from strings(child)


def references(template: Json) -> list[Reference]:
    return [reference for text in strings(template) if (reference := parse(text))]


def resolve(template: Json, sources: Mapping[str, Json]) -> Json:
    """Returns the template with its references filled in. A filled-in value is never treated as a template itself."""
    if isinstance(template, dict):
        return {key: resolve(child, sources) for key, child in template.items()}
    if isinstance(template, list):
        return [resolve(child, sources) for child in template]
    if not isinstance(template, str):
        return template
    if template.startswith("$$"):
        return template[1:]
    reference = parse(template)
    return reference.follow(sources) if reference else template
