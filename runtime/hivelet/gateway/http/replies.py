"""Sends replies whose large values and files bypass the protocol's library, as `Verbatim` placeholders."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from pydantic_core import to_json
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hivelet.base.json.split import change_values
from hivelet.base.json.verbatim import Verbatim, spliced, token
from hivelet.base.pacing import paced, yield_if_slow
from hivelet.base.values import Json
from hivelet.gateway.http.request_limits import TRANSFER_BYTES, RequestLimits
from hivelet.protocol.a2a.numbers import with_all_digits

_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LARGE_FLOATS = (b"0e+00", b"0e00", b"0" * 16 + b".")
"""The patterns that a large float has in JSON, once every digit is replaced by a zero."""
_ENCODED_TOKEN = re.compile(b64encode(token()[:6].encode()) + rb"[0-9A-Za-z]{46}==")
_SLICE_BYTES = 3 * 64 * 1024


def _find_item(reply: Json, name: str) -> tuple[list[Json], int]:
    """Returns the list and the index of the object in `reply` that has `name` as one of its direct values."""
    pending = [reply]
    for node in pending:
        for index, item in enumerate(node) if isinstance(node, list) else ():
            if isinstance(item, dict) and name in item.values():
                return node, index
        pending += node.values() if isinstance(node, dict) else node if isinstance(node, list) else []
    raise LookupError(name)


class Outgoing:
    """Holds the large values and files of one reply, and puts them in place of their placeholders when it is sent."""

    def __init__(self) -> None:
        self._values: list[tuple[Verbatim, Json]] = []
        self._kept: dict[str, Verbatim] = {}
        self._repeats: list[tuple[list[dict[str, str]], dict[str, str]]] = []
        self._files: dict[str, tuple[int, Callable[[], AsyncIterator[bytes]]]] = {}

    def _new(self) -> Verbatim:
        made = Verbatim()
        return self._kept.setdefault(made, made)

    def value(self, value: Json) -> Verbatim:
        """Returns a placeholder for a value."""
        self._values.append((made := self._new(), value))
        return made

    def file(self, size: int, read: Callable[[], AsyncIterator[bytes]]) -> Verbatim:
        """Returns a placeholder for a file, which is read while the reply is sent."""
        made = self._new().fill_with_file(size, read)
        self._files[made] = (size, read)
        return made

    def repeat(self, rows: list[dict[str, str]], names: dict[str, str]) -> None:
        """Marks the reply's object that holds the tokens in `names` as a template, which is sent once for each row."""
        self._repeats.append((rows, names))

    async def _repeated(self, body: bytes) -> bytes:
        reply, made = json.loads(body), dict[bytes, bytes]()
        for rows, names in self._repeats:
            items, index = _find_item(reply, next(iter(names.values())))
            template, items[index] = json.dumps(items[index]), (mark := token())
            copies = []
            for row in rows:
                copy = template
                for field, name in names.items():
                    copy = copy.replace(f'"{name}"', json.dumps(row[field]))
                    if row[field] in self._files:
                        copy = copy.replace(b64encode(name.encode()).decode(), b64encode(row[field].encode()).decode())
                copies.append(copy)
                await yield_if_slow()
            made[f'"{mark}"'.encode()] = ",".join(copies).encode()
        self._repeats.clear()
        body = json.dumps(reply).encode()
        for quoted, text in made.items():
            body = body.replace(quoted, text)
        return body

    @property
    def size(self) -> int:
        """Returns how many bytes the reply may hold in memory, once its values have been serialised."""
        return sum(len(each.json) or min(each.size, TRANSFER_BYTES) for each in self._kept.values())

    async def serialize_values(self) -> None:
        """Serialises the values to JSON, which takes a fraction of their memory."""
        while self._values:
            await yield_if_slow()
            made, value = self._values.pop()
            zeroed = (encoded := to_json(value)).translate(_ZEROS)
            if any(each in zeroed for each in _LARGE_FLOATS):
                await change_values(holder := [value], with_all_digits, float)
                encoded = to_json(holder[0])
            made.fill(encoded)
        await yield_if_slow()

    def _encode_twice(self, found: re.Match[bytes]) -> bytes:
        """Has a file base64-encoded twice, as the library's REST binding for A2A 0.3 does and its clients expect."""
        if (name := b64decode(found[0]).decode(errors="replace")) not in self._files:
            return found[0]
        self._kept[name].fill_with_file(*self._files[name], twice=True)
        return name.encode()

    async def _send(self, start: Message | None, message: Message, request_limits: RequestLimits, send: Send) -> None:
        await self.serialize_values()
        body = await self._repeated(message["body"]) if self._repeats else message.get("body", b"")
        await yield_if_slow()
        pieces = spliced(_ENCODED_TOKEN.sub(self._encode_twice, body) if self._files else body)
        taken = [each for each in pieces if isinstance(each, Verbatim)]
        length = sum(each.size if isinstance(each, Verbatim) else len(each) for each in pieces)
        streamed = sum(each.size for each in taken if each.stream)
        request_limits.set_reply_bytes(length - streamed + min(streamed, TRANSFER_BYTES))
        if start:
            MutableHeaders(scope=start)["content-length"] = str(length)
            await send(start)
        unsent = bytearray()
        for piece in pieces:
            if isinstance(piece, bytes):
                unsent += piece
                continue
            async for chunk in piece.chunks():
                if len(unsent := unsent + chunk) >= _SLICE_BYTES:
                    await send({**message, "body": bytes(unsent), "more_body": True})
                    unsent.clear()
                    await yield_if_slow()
            self._kept.pop(piece, None)
            self._files.pop(piece, None)
            await yield_if_slow()
        await send({**message, "body": bytes(unsent)})
        request_limits.set_reply_bytes(0)

    def sender(self, request_limits: RequestLimits, send: Send) -> Send:
        """Wraps an ASGI `send`, so that it replaces the placeholders in what is sent."""
        starts: list[Message] = []

        async def send_spliced(message: Message) -> None:
            # A reply with a length comes in one piece, and a stream has a whole event in each.
            if message["type"] == "http.response.start" and "content-length" in MutableHeaders(scope=message):
                starts.append(message)
            elif message["type"] == "http.response.body":
                await paced(self._send(starts.pop() if starts else None, message, request_limits, send))
            else:
                await send(message)

        return send_spliced


@dataclass(frozen=True)
class Spliced:
    """Sends a response with its placeholders replaced by their values and files."""

    response: ASGIApp
    outgoing: Outgoing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.response(scope, receive, self.outgoing.sender(RequestLimits.current(), send))
