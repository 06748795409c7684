"""Provides the HTTP client for external agents, in which large values and files bypass the A2A library.

The library sees only placeholders, in both requests and replies.
"""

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
from hivelet.base.pacing import current_share, paced_each, yield_if_slow
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.outbound.transport import STREAM_DIGEST
from hivelet.protocol.a2a import parts
from hivelet.protocol.a2a.numbers import check_exact_integer, from_wire, with_all_digits

_SMALL_FILES_BYTES = 256 * 1024
_FILE_KEYS = ("raw", "bytes", "fileWithBytes", "file_with_bytes")


async def _once(content: bytes) -> AsyncIterator[bytes]:
    yield content


async def _chunks(pieces: list[bytes | Verbatim]) -> AsyncIterator[bytes]:
    for piece in pieces:
        async for chunk in piece.chunks() if isinstance(piece, Verbatim) else _once(piece):
            yield chunk
            await yield_if_slow()


class LargeValueClient(httpx2.AsyncClient):
    """Replaces placeholders with large values in requests, and files with placeholders in replies.

    One client serves one task, and makes one call at a time.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._outgoing: list[Verbatim] = []
        self._contents: dict[bytes, tuple[Verbatim, bytes]] = {}
        self._received: dict[bytes, bytes] = {}
        self._reservation = MemoryReservation(current_share(), "files")
        """Memory for large files: outgoing ones until they are sent, and incoming ones until the client closes."""

    async def __aexit__(self, *error: Any) -> None:
        self._received = {}
        self._reservation.resize(0)
        await super().__aexit__(*error)

    async def reserve_memory(self, size: int) -> None:
        """Reserves memory for the next message's files. Call it before reading `size` bytes of them."""
        if size > _SMALL_FILES_BYTES:
            await self._reservation.take(min(2 * size, limits.HELD_BYTES))

    async def parts_of(self, input: dict[str, Json], files: dict[str, bytes], reader: str) -> list[a2a.Part]:
        """Returns the A2A parts of the next message, with placeholders for its values and files.

        It empties `files`, so that no content is held in memory twice.
        """
        await change_values([input], partial(check_exact_integer, reader=reader), int)
        await change_values([input], with_all_digits, float)

        def part(value: Json) -> a2a.Part:
            self._outgoing.append(placeholder := Verbatim().fill(to_json(value)))
            return (
                a2a.Part(text=placeholder)
                if isinstance(value, str)
                else ParseDict({"data": placeholder.as_object()}, a2a.Part())
            )

        placeholders = {}
        for path in list(files):
            placeholder = Verbatim()
            placeholders[path], self._contents[placeholder.encode()] = (
                b64decode(placeholder),
                (placeholder, files.pop(path)),
            )
        return parts.parts_of(input, placeholders, part)

    async def _fill_placeholders(self, request: httpx2.Request) -> httpx2.Request:
        """Returns a copy of the request in which the real content replaces each placeholder.

        The body is generated twice, one piece at a time: first to compute the signature's digest, and then to send it.
        """
        text = request.content
        encoded_twice = any(b64encode(name) in text for name in list(self._contents)[:1])
        while self._contents:
            name, (placeholder, content) = self._contents.popitem()
            self._outgoing.append(
                placeholder.fill_with_file(len(content), partial(_once, content), twice=encoded_twice)
            )
            if encoded_twice:
                text = text.replace(b64encode(name), name)
                await yield_if_slow()
        pieces, self._outgoing = spliced(text), []
        digest, length = hashlib.sha256(), 0
        async for chunk in _chunks(pieces):
            digest.update(chunk)
            length += len(chunk)

        async def body() -> AsyncIterator[bytes]:
            async for chunk in paced_each(_chunks(pieces)):
                yield chunk
            pieces.clear()
            self._reservation.resize(0)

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
                    encoded_twice, name = key not in ("raw", "bytes"), node[key]
                    self._received[b64decode(name)] = await body.file(name, 2 if encoded_twice else 1)
                    node[key] = b64encode(name.encode()).decode() if encoded_twice else name
                pending += (child for key, child in node.items() if key not in ("data", "metadata"))

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        sent, body, self._received = request, SplitJson("The agent's reply"), {}
        if self._outgoing or self._contents:
            sent = await self._fill_placeholders(request)
        options["stream"] = True
        reply = await super().send(sent, **options)
        start, size = b"", 0
        self._reservation.resize(0)
        try:
            async for chunk in reply.aiter_bytes():
                start = start or chunk
                if (size := size + len(chunk)) > limits.VALUE_BYTES and not self._reservation.size:
                    await self._reservation.take(limits.HELD_BYTES)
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
        await yield_if_slow()
        kept = [each for each in reply.headers.multi_items() if each[0] not in ("content-encoding", "content-length")]
        return httpx2.Response(reply.status_code, headers=kept, request=request, content=content)

    def contents(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Takes the files that the A2A library read from the last reply, and resolves their placeholders."""
        return {path: self._received.get(content, content) for path, content in files.items()}
