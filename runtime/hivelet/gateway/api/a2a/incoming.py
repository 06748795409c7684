"""Takes a message's parts out of an A2A request before the library sees it.

The library would convert them to protobuf value by value, which takes seconds for a few MiB and rounds long integers.
Instead it gets one text part that holds a placeholder token. A malformed part is left in, for the library to refuse.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from a2a.types import a2a_pb2 as a2a
from starlette.requests import Request

from hivelet.base.json.split import change_values
from hivelet.base.json.verbatim import token
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.gateway.http.bodies import Body
from hivelet.protocol.a2a.numbers import from_double
from hivelet.protocol.files import check_file_count

_OTHER_PARTS = 1_000
_METADATA = ("user", "task", "question")
_NOT_JSON = b"{"
_Kind = Literal["text", "data", "raw", "url"]
_CONTENTS: dict[str, _Kind] = {"text": "text", "data": "data", "raw": "raw", "url": "url"}
_FILE_CONTENTS: dict[str, _Kind] = {
    **dict.fromkeys(("bytes", "fileWithBytes", "file_with_bytes"), "raw"),
    **dict.fromkeys(("uri", "fileWithUri", "file_with_uri"), "url"),
}


@dataclass
class IncomingPart:
    kind: _Kind | None
    content: Json
    filename: str = ""
    media_type: str = ""
    encodings: int = 1
    """How many times a file is base64-encoded. The library's REST binding for A2A 0.3 encodes it twice."""


def _first(given: dict[str, Json], *names: str) -> Json:
    return next((given[name] for name in names if given.get(name) is not None), "")


def _recognised(given: Json, wraps_data: bool) -> IncomingPart | None:
    """Reads a part in A2A 1.0's form, or in one of 0.3's two forms. The REST form of 0.3 wraps data once more."""
    if not isinstance(given, dict):
        return None
    file = given.get("file")
    holder, kinds = (file, _FILE_CONTENTS) if isinstance(file, dict) else (given, _CONTENTS)
    names = [name for name in kinds if holder.get(name) is not None]
    if len(names) != 1 or (file is not None and any(given.get(name) is not None for name in _CONTENTS)):
        return None
    kind, content = kinds[names[0]], holder[names[0]]
    if given.get("kind") not in (None, "file" if kind in ("raw", "url") else kind):
        return None
    if kind == "data" and wraps_data:
        content = content.get("data") if isinstance(content, dict) else None
    elif kind == "data" and isinstance(about := given.get("metadata"), dict) and about.get("data_part_compat"):
        content = content.get("value") if isinstance(content, dict) else None
    name = _first(holder, "name" if holder is file else "filename")
    media_type = _first(holder, "mediaType", "media_type", "mimeType", "mime_type")
    if all(isinstance(each, str) for each in (name, media_type, "" if kind == "data" else content)):
        return IncomingPart(kind, content, name, media_type, 1 if names[0] in ("raw", "bytes") else 2)
    return None


class Incoming:
    """Holds the parts that were taken out of one request's message."""

    def __init__(self) -> None:
        self._parts: dict[str, list[IncomingPart]] = {}

    async def take_from(self, request: Request) -> bytes:
        """Reads the body, takes its parts out, and returns the remainder for the library."""
        body = await Body.read(request)
        if body.error:
            return _NOT_JSON if body.size.length else b""
        params = body.value.get("params", body.value) if isinstance(body.value, dict) else None
        message = params.get("message", params.get("request")) if isinstance(params, dict) else None
        for holder in (params, message):
            if isinstance(holder, dict) and isinstance(about := holder.get("metadata"), dict):
                holder["metadata"] = {name: about[name] for name in _METADATA if name in about}
        for field in ("parts", "content") if isinstance(message, dict) else ():
            if isinstance(message, dict) and isinstance(given := message.get(field), list):
                message[field] = await self._take(given, wraps_data=field == "content")
        parts = [part for own in self._parts.values() for part in own]
        for part in parts:
            if part.kind == "raw":
                part.content = await body.file(part.content, part.encodings)
        await body.restore(*map(vars, parts))
        return body.remainder("its well-formed parts")

    async def _take(self, given: list[Json], wraps_data: bool) -> list[Json]:
        # Besides its files, a message has some text and some data.
        check_file_count(len(given) - _OTHER_PARTS)
        left: list[Json] = []
        for known, pairs in groupby(
            ((_recognised(each, wraps_data), each) for each in given), lambda pair: bool(pair[0])
        ):
            if known:
                self._parts[name := token()] = [part for part, _ in pairs if part]
                left.append({"text": name})
            else:
                left += [each for _, each in pairs]
        await yield_if_slow()
        return left

    async def parts_of(self, message: a2a.Message) -> list[IncomingPart]:
        """Returns the message's parts and forgets them, so that a request does not hold them while it waits."""
        parts = [
            part for each in message.parts for part in self._parts.pop(each.text, None) or [IncomingPart(None, None)]
        ]
        await change_values([vars(part) for part in parts if part.kind == "data"], from_double, float)
        return parts
