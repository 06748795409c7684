"""Keeps integers exact on their way through the A2A library.

On the wire a data part is JSON, which keeps every digit. The library holds it in a protobuf `Struct`, whose only number
type is a double. So Hivelet's A2A clients wrap each integer in a marked string, and unwrap it when the HTTP request is
sent. The gateway's own server does not need this, because it never shows data parts to the library.
"""

import json
import math
import re
import secrets
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2

from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason

_EXACT = 2**53
"""The magnitude from which one double can stand for several integers."""
_LARGEST_ID = 2**64
# The mark is random, so that a user's text is never mistaken for a wrapped integer.
_MARK = secrets.token_hex(12)
_WRAPPED = re.compile(rf"{_MARK}(-?[0-9]+)")
_QUOTED = re.compile(rf'"{_WRAPPED.pattern}"'.encode())
_LONG = re.compile(rb"[0-9]{16}")


def _mapped(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _mapped(child, change) for key, child in value.items()}
    return [_mapped(child, change) for child in value] if isinstance(value, list) else change(value)


def _may_be_rounded(value: Json) -> bool:
    return isinstance(value, float) and _EXACT <= abs(value) <= _LARGEST_ID


def _wrap_integer(value: Json) -> Json:
    return f"{_MARK}{value}" if type(value) is int else value


def with_all_digits(value: Json) -> Json:
    """Converts a float that would look like a rounded integer to an `int`, and returns other values unchanged."""
    return int(value) if _may_be_rounded(value) else value


def _refuse_rounded(value: Json, reason: Reason) -> None:
    if _may_be_rounded(value):
        message = f"A data part holds {value!r}, which may be an integer that its sender rounded."
        raise HiveletError(reason, f"{message} Send it as text, or as JSON with all its digits.")


def from_double(value: float) -> float | int:
    """Converts a whole-valued float from a data part to an `int`, and refuses one that may have been rounded.

    A caller's library may have only doubles, and a caller that sent 3 did not mean 3.0.
    """
    if not math.isfinite(value):
        raise HiveletError(Reason.INVALID_INPUT, "A data part holds a number that is too large.")
    _refuse_rounded(value, Reason.INVALID_INPUT)
    return int(value) if value.is_integer() and abs(value) <= _EXACT else value


def wrapped(value: Json) -> Json:
    """Returns the value with each integer wrapped in a marked string, ready to go into a data part."""
    return _mapped(value, lambda each: _wrap_integer(with_all_digits(each)))


def unwrapped(value: Json, reason: Reason) -> Json:
    """Restores the wrapped integers in a data part, and refuses a number that its sender may have rounded."""

    def unwrap(each: Json) -> Json:
        _refuse_rounded(each, reason)
        return int(found[1]) if isinstance(each, str) and (found := _WRAPPED.fullmatch(each)) else each

    return _mapped(value, unwrap)


def check_exact_integer(number: int, reader: str) -> int:
    """Returns `number`, or raises if `reader` might round it. A2A promises only the precision of a double."""
    if abs(number) >= _EXACT:
        message = f"{reader} may round the integer {number}, since A2A's numbers are exact only below 2^53."
        raise HiveletError(Reason.INVALID_INPUT, f"{message} Send it as text.")
    return number


def _wrap_data(value: Json) -> Json:
    if isinstance(value, dict):
        return {
            key: _mapped(child, _wrap_integer) if key == "data" else _wrap_data(child) for key, child in value.items()
        }
    return [_wrap_data(child) for child in value] if isinstance(value, list) else value


def from_wire(body: bytes) -> bytes:
    """Wraps the integers in a reply's data parts. Invalid JSON is returned unchanged, for the library to reject."""
    try:
        return json.dumps(_wrap_data(json.loads(body))).encode() if _LONG.search(body) else body
    except (ValueError, RecursionError):
        return body


def to_wire(body: bytes) -> bytes:
    """Turns the wrapped integers in serialised JSON back into plain numbers."""
    return _QUOTED.sub(rb"\1", body)


def as_on_wire(value: Json) -> Json:
    """Returns the value with its wrapped integers turned back into plain numbers."""
    return json.loads(to_wire(json.dumps(value).encode()))


class _ExactEvents(httpx2.AsyncByteStream):
    """Applies `from_wire` to a stream of server-sent events. Each event must have its JSON on one line."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        partial_line: list[bytes] = []
        async for chunk in self._response.aiter_bytes():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line, partial_line = b"".join([*partial_line, end]), []
                yield (b"data: " + from_wire(line[5:].strip()) if line.startswith(b"data:") else line) + b"\n"
            partial_line.append(rest)
        yield b"".join(partial_line)

    async def aclose(self) -> None:
        await self._response.aclose()


class ExactClient(httpx2.AsyncClient):
    """Keeps integers exact in requests and replies. Pass it to an A2A client as its HTTP client."""

    def build_request(self, *args: Any, **options: Any) -> httpx2.Request:
        return super().build_request(*args, **options | {"json": as_on_wire(options.get("json"))})

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        reply = await super().send(request, **options)
        headers = [
            each for each in reply.headers.multi_items() if each[0] not in ("content-encoding", "content-length")
        ]
        if options.get("stream") and "text/event-stream" in reply.headers.get("content-type", ""):
            return httpx2.Response(reply.status_code, headers=headers, request=request, stream=_ExactEvents(reply))
        content = from_wire(await reply.aread())
        return httpx2.Response(reply.status_code, headers=headers, request=request, content=content)
