"""Converts and checks JSON values, which are the only values that pass between tasks or enter a journal."""

import hashlib
import json
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias

from hivelet import limits
from hivelet.base.json_size import JsonSize, too_many_containers
from hivelet.errors import BadValue, HiveletError, Reason

Json: TypeAlias = Any
_LARGE_VALUES = 20_000
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def plain(value: Any) -> Json:
    """Converts a Pydantic model or a dataclass to JSON. Use it as the `default` of `json.dumps`."""
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", by_alias=True)
        if is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in fields(value)}
    raise TypeError(f"it holds a value of type `{type(value).__name__}`")


def as_json(value: object, what: str, reason: Reason = Reason.INVALID_OUTPUT, most: int = limits.VALUE_BYTES) -> Json:
    """Returns a copy of `value` as it will come back from storage, so that a first pass and a replay see the same.

    It raises `reason` if the value is not JSON, and `TooLarge` if it exceeds a limit. `what` names the value in the
    error.
    """
    try:
        # Text that is already too long is refused without the cost of escaping it.
        encoded = (
            value.encode()
            if isinstance(value, str) and len(value) > most
            else json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain).encode()
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise HiveletError(reason, f"{what} is not JSON: {error}.") from None
    _check_size(encoded, len(encoded), what, most)
    return json.loads(encoded)


def check_json(value: Json, what: str, reason: Reason = Reason.INVALID_OUTPUT, most: int = limits.VALUE_BYTES) -> Json:
    """Checks the limits of a value that was parsed from JSON, and returns it. Unlike `as_json`, it makes no copy."""
    from pydantic_core import to_json

    try:
        encoded = to_json(value)
    except ValueError as error:
        raise HiveletError(reason, f"{what} is not JSON: {error}.") from None
    bare = _check_size(encoded, None, what, most)
    if b"N" in bare or b"I" in bare:
        raise HiveletError(reason, f"{what} is not JSON: it holds NaN, or a number that is too large.")
    return value


def _check_size(encoded: bytes, length: int | None, what: str, most: int) -> bytes:
    """Raises `TooLarge` if JSON text exceeds a limit. Otherwise it returns the punctuation outside strings.

    Without `length`, the size includes the spaces that `as_json` would write.
    """
    size = JsonSize()
    bare = size.add(encoded) if len(encoded) <= most else b""
    if (length := length or len(encoded) + bare.count(b",") + bare.count(b":")) > most:
        raise HiveletError(
            Reason.TOO_LARGE,
            f"{what} has {limits.mib(length)}, and the limit is {limits.mib(most)}. Pass large data as a file.",
        )
    if size.containers > limits.VALUE_CONTAINERS:
        raise too_many_containers(what)
    if size.containers > limits.VALUE_NESTING:
        brackets = bare.translate(_SQUARE, _NOT_BRACKETS)
        # Each round takes away the innermost pairs.
        for _ in range(limits.VALUE_NESTING):
            brackets = brackets.replace(b"[]", b"")
        if brackets:
            raise HiveletError(Reason.TOO_LARGE, f"{what} is nested more than {limits.VALUE_NESTING} levels deep.")
    return bare


def as_input(given: object, what: str = "The input") -> dict[str, Json]:
    """Converts text, a dict, a Pydantic model or None to a task's input. Text goes under the key `text`."""
    value = (
        {"text": given}
        if isinstance(given, str)
        else as_json({} if given is None else given, what, Reason.INVALID_INPUT)
    )
    if not isinstance(value, dict):
        raise HiveletError(Reason.INVALID_INPUT, f"{what} is text, a dict or a model.")
    return value


def as_text(value: Json) -> str:
    """Formats a value for a prompt or a terminal. Text stays as it is, and anything else becomes JSON."""
    if isinstance(value, str):
        return value
    if (quick := _quick_json(value, indent=0)) is not None:
        return quick.replace(b",\n", b", ").replace(b"\n", b"").decode()
    return json.dumps(value, ensure_ascii=False)


def has_more_values(value: Json, most: int) -> bool:
    """Returns whether a value consists of more than `most` JSON values. It stops counting at that number."""
    pending = [value]
    for each in pending:
        if isinstance(each, dict | list):
            if len(pending) + len(each) > most:
                return True
            pending += each.values() if isinstance(each, dict) else each
    return False


def _quick_json(value: Json, indent: int | None = None) -> bytes | None:
    """Writes a large value in a third of the time that `json` takes.

    Returns None if it is small or cannot be written.
    """
    if has_more_values(value, _LARGE_VALUES):
        from pydantic_core import to_json

        with suppress(ValueError):
            return to_json(value, indent=indent)
    return None


def whole_numbers(value: Json) -> Json:
    """Converts each whole float in a value to an integer. Protobuf has only doubles, so it turns a 3 into 3.0."""
    if isinstance(value, dict):
        return {key: whole_numbers(child) for key, child in sorted(value.items())}
    if isinstance(value, list):
        return [whole_numbers(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def digest(*parts: Json) -> str:
    """Returns a short hash of JSON values, which does not depend on the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def quick_digest(*parts: Json) -> str:
    """Returns a hash like `digest`, but faster for a large value, in which the order of keys then matters.

    Do not use it for anything that a journal keeps.
    """
    quick = _quick_json(list(parts))
    return hashlib.sha256(quick).hexdigest()[:32] if quick else digest(*parts)


def unique_keys(pairs: list[tuple[str, Json]]) -> Json:
    """Builds an object for `json.loads`, which by itself drops all but the last value of a repeated key."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise BadValue(f"An object has the key `{key}` twice. Keep one.")
        found[key] = value
    return found
