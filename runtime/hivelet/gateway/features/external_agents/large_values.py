"""The gateway's client for outside agents. Large values and files go past the A2A library, in both directions."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

import httpx2
from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import ParseDict
from pydantic_core import to_json

from hivelet import limits
from hivelet.base.allowance import MemoryReservation
from hivelet.base.json.split import SplitJson, change_values
from hivelet.base.json.verbatim import Verbatim, spliced
from hivelet.base.pacing import give_way, paced_each, present_share
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.outbound.transport import STREAM_DIGEST
from hivelet.protocol import a2a_parts as parts
from hivelet.protocol.a2a_numbers import from_wire, unless_long, with_all_digits

_SMALL_FILES_BYTES = 256 * 1024
_FILE_KEYS = ("raw", "bytes", "fileWithBytes", "file_with_bytes")


async def _once(content: bytes) -> AsyncIterator[bytes]:
    yield content


async def _chunks(pieces: list[bytes | Verbatim]) -> AsyncIterator[bytes]:
    for piece in pieces:
        async for chunk in piece.chunks() if isinstance(piece, Verbatim) else _once(piece):
            yield chunk
            await give_way()


class LargeValueClient(httpx2.AsyncClient):
    """For one task's calls, one at a time."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._outgoing: list[Verbatim] = []
        self._contents: dict[bytes, tuple[Verbatim, bytes]] = {}
        self._received: dict[bytes, bytes] = {}
        self._claim = MemoryReservation(present_share(), "files")
        """Large files are held until they have been sent, and from when they arrive until this client ends."""

    async def __aexit__(self, *error: Any) -> None:
        self._received = {}
        self._claim.resize(0)
        await super().__aexit__(*error)

    async def make_room(self, size: int) -> None:
        """Call it before reading so many bytes of files for the next message."""
        if size > _SMALL_FILES_BYTES:
            await self._claim.take(min(2 * size, limits.HELD_BYTES))

    async def parts_of(self, input: dict[str, Json], files: dict[str, bytes], reader: str) -> list[a2a.Part]:
        """For the next message. It empties `files`, so that no content is held twice."""
        await change_values([input], partial(unless_long, reader=reader), int)
        await change_values([input], with_all_digits, float)

        def part(value: Json) -> a2a.Part:
            self._outgoing.append(place := Verbatim().fill(to_json(value)))
            return (
                a2a.Part(text=place) if isinstance(value, str) else ParseDict({"data": place.as_object()}, a2a.Part())
            )

        places = {}
        for path in list(files):
            place = Verbatim()
            places[path], self._contents[place.encode()] = b64decode(place), (place, files.pop(path))
        return parts.parts_of(input, places, part)

    async def _filled(self, request: httpx2.Request) -> httpx2.Request:
        """Its body is made twice, a piece at a time: for the signature's digest, and to be sent."""
        text = request.content
        twice = any(b64encode(name) in text for name in list(self._contents)[:1])
        while self._contents:
            name, (place, content) = self._contents.popitem()
            self._outgoing.append(place.fill_with_file(len(content), partial(_once, content), twice=twice))
            if twice:
                text = text.replace(b64encode(name), name)
                await give_way()
        pieces, self._outgoing = spliced(text), []
        digest, length = hashlib.sha256(), 0
        async for chunk in _chunks(pieces):
            digest.update(chunk)
            length += len(chunk)

        async def body() -> AsyncIterator[bytes]:
            async for chunk in paced_each(_chunks(pieces)):
                yield chunk
            pieces.clear()
            self._claim.resize(0)

        headers = httpx2.Headers(request.headers)
        headers["Content-Length"] = str(length)
        extensions = {**request.extensions, STREAM_DIGEST: digest.hexdigest()}
        return httpx2.Request(request.method, request.url, headers=headers, content=body(), extensions=extensions)

    async def _set_files_aside(self, body: SplitJson) -> None:
        pending = [body.value]
        for node in pending:
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                for key in (key for key in _FILE_KEYS if body.is_aside(node.get(key))):
                    twice, name = key not in ("raw", "bytes"), node[key]
                    self._received[b64decode(name)] = await body.file(name, 2 if twice else 1)
                    node[key] = b64encode(name.encode()).decode() if twice else name
                pending += (child for key, child in node.items() if key not in ("data", "metadata"))

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        sent, body, self._received = request, SplitJson("The agent's reply"), {}
        if self._outgoing or self._contents:
            sent = await self._filled(request)
        options["stream"] = True
        reply = await super().send(sent, **options)
        start, size = b"", 0
        self._claim.resize(0)
        try:
            async for chunk in reply.aiter_bytes():
                start = start or chunk
                if (size := size + len(chunk)) > limits.VALUE_BYTES and not self._claim.size:
                    await self._claim.take(limits.HELD_BYTES)
                body.add(chunk)
        except BaseException:
            body.discard()
            raise
        finally:
            await reply.aclose()
        await body.parse()
        try:
            await self._set_files_aside(body)
            await body.restore()
        except HiveletError as error:
            reason = Reason.INVALID_OUTPUT if error.reason == Reason.INVALID_INPUT else error.reason
            raise HiveletError(reason, error.message) from None
        content = start if body.error else from_wire(json.dumps(body.value).encode())
        await give_way()
        kept = [each for each in reply.headers.multi_items() if each[0] not in ("content-encoding", "content-length")]
        return httpx2.Response(reply.status_code, headers=kept, request=request, content=content)

    def contents(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Takes the files that the library has read from the last reply."""
        return {path: self._received.get(content, content) for path, content in files.items()}
