"""Reads and writes a catalog of models as a JSON file. abi-core-ai saves the same format."""

import json
import re
import time
from collections.abc import Iterable
from dataclasses import fields
from os import PathLike
from pathlib import Path

from hivelet import limits
from hivelet.base.saving import replace_file
from hivelet.base.values import Json, unique_keys, whole_numbers
from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import BadValue, suggest

_VERSION = 1
_FIELDS = [each.name for each in fields(ModelProfile)]


def as_entry(profile: ModelProfile) -> Json:
    """Converts a profile to its entry in a catalog file."""
    entry = {name: getattr(profile, name) for name in _FIELDS} | {"capabilities": dict(profile.capabilities)}
    return {name: value for name, value in entry.items() if value is not None and (value or name != "evidence")}


def of_entry(entry: Json) -> ModelProfile:
    """Converts an entry of a catalog file to a profile, or raises `BadValue`."""
    if not (isinstance(entry, dict) and "model" in entry):
        raise BadValue("This must be an object with a `model`.")
    for name in entry.keys() - _FIELDS:
        raise BadValue(f"There is no field `{name}`. {suggest(name, _FIELDS)}")
    entry = entry | {"samples": whole_numbers(entry.get("samples"))}
    return ModelProfile(**{name: value for name, value in entry.items() if value is not None or name == "model"})


def _profiles(content: bytes) -> list[ModelProfile]:
    if len(content) > limits.MANIFEST_BYTES:
        raise BadValue(f"The file is over {limits.mib(limits.MANIFEST_BYTES)}. Split it.")
    try:
        document = json.loads(content, object_pairs_hook=unique_keys)
    except BadValue:
        raise
    except (ValueError, RecursionError) as error:
        raise BadValue(f"Not valid JSON: {error}.") from None
    if not (isinstance(document, dict) and isinstance(document.get("models"), list)):
        raise BadValue("A catalog is an object with a list `models`.")
    if (version := document.get("schema_version", _VERSION)) != _VERSION:
        raise BadValue(f"Its `schema_version` is {version!r:.40}, and this version reads {_VERSION}.")
    found: dict[str, ModelProfile] = {}
    for index, entry in enumerate(document["models"]):
        try:
            profile = of_entry(entry)
        except BadValue as error:
            raise BadValue(f"models[{index}]: {error.message}") from None
        if found.setdefault(profile.model, profile) is not profile:
            raise BadValue(f"models[{index}]: `{profile.model}` is there twice. Keep one.")
    return list(found.values())


def _line(content: bytes, message: str) -> str:
    """Returns `:LINE` for the entry and the key that an error message names, or an empty string."""
    from hivelet.base.yaml.documents import (
        BadManifests,
        parse_documents,  # The import is late, because a worker has no other use for YAML.
    )

    named = re.match(r"(?:models\[(\d+)\]: |An object has )[^`]*(?:`(\w+)`)?", message)
    if named is None:
        return ""
    try:
        (document,) = parse_documents(Path(), content)
    except BadManifests as error:
        return f":{error.problems[0].line}"
    places = (("models", named[1], *way, named[2]) for way in ([], ["capabilities"]))
    return f":{max(document.problem(place, '').line or 1 for place in places)}"


def load_profiles(path: str | PathLike[str]) -> list[ModelProfile]:
    """Reads a catalog of models from a JSON file, such as one that `save_profiles` wrote.

    If the file is missing or invalid, it raises a `HiveletError` that is also a `ValueError`.
    """
    try:
        with open(path, "rb") as stream:
            return _profiles(content := stream.read(limits.MANIFEST_BYTES + 1))
    except OSError as error:
        raise BadValue(f"{path}: {error.strerror}. Check the path.") from None
    except BadValue as error:
        raise BadValue(f"{path}{_line(content, error.message)}: {error.message}") from None


def write_whole(path: str | PathLike[str], text: str) -> None:
    """Writes a text file atomically, or raises `BadValue`."""
    try:
        replace_file(Path(path).resolve(), [text.encode()])
    except OSError as error:
        raise BadValue(f"{path}: {error.strerror}. Check the path.") from None


def save_profiles(profiles: Iterable[ModelProfile], path: str | PathLike[str], generator: str = "hivelet") -> None:
    """Writes a catalog of models to a JSON file, atomically. `generator` is recorded as the program that made it."""
    head = {"schema_version": _VERSION, "generated_at": time.time(), "generator": generator}
    try:
        text = json.dumps(
            {**head, "models": list(map(as_entry, profiles))}, indent=2, allow_nan=False, ensure_ascii=False
        )
        content = text.encode()
    except (TypeError, ValueError) as error:
        raise BadValue(f"A model's `metadata` is not JSON: {error}.") from None
    # The content is parsed first, so that no file is written that `load_profiles` would refuse.
    _profiles(content)
    write_whole(path, f"{text}\n")
