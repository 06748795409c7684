"""Passes large JSON around libraries that would otherwise convert it value by value.

The library gets a short random placeholder instead of the value. `spliced` finds the placeholder in the library's
output, so that the value's own JSON can be sent in its place.
"""

import re
import secrets
from base64 import b64encode
from collections.abc import AsyncIterator, Callable
from typing import Self
from weakref import WeakValueDictionary

_PREFIX = "Verbatim"
_TOKEN = rf'"({_PREFIX}[0-9a-f]{{32}})"'
_PLACE = re.compile(rf'\{{\s*{_TOKEN}:\s*"\1"\s*\}}|{_TOKEN}'.encode())
_CHUNK_BYTES, _SLICE_BYTES = 256 * 1024, 3 * 64 * 1024
_alive: WeakValueDictionary[bytes, "Verbatim"] = WeakValueDictionary()


def token() -> str:
    """Returns a placeholder that nobody can guess. It is valid base64 too, so it can also replace bytes."""
    return _PREFIX + secrets.token_hex(16)


async def _quoted(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield b'"'
    async for chunk in chunks:
        yield chunk
    yield b'"'


def _base64_size(size: int) -> int:
    return (size + 2) // 3 * 4


async def _base64(parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    rest = b""
    async for part in parts:
        for start in range(0, len(part), _SLICE_BYTES):
            piece = rest + part[start : start + _SLICE_BYTES]
            whole = len(piece) - len(piece) % 3
            rest = piece[whole:]
            yield b64encode(piece[:whole])
    yield b64encode(rest)


class Verbatim(str):
    """A placeholder string for some JSON. It is recognised for as long as something refers to this object."""

    json = b""
    size = 0
    stream: Callable[[], AsyncIterator[bytes]] | None = None
    """A function that yields the JSON, if the JSON is not held in memory."""

    def __new__(cls) -> Self:
        made = super().__new__(cls, token())
        _alive[made.encode()] = made
        return made

    def fill(self, json: bytes) -> Self:
        self.json, self.size = json, len(json)
        return self

    def fill_with_file(self, size: int, read: Callable[[], AsyncIterator[bytes]], *, twice: bool = False) -> Self:
        """Makes this the placeholder for a file, as a base64 string that is encoded while it is sent.

        `twice` is for the A2A library's REST binding of version 0.3, which encodes a file two times.
        """
        self.size = _base64_size(_base64_size(size) if twice else size) + 2
        self.stream = lambda: _quoted(_base64(_base64(read()) if twice else read()))
        return self

    def as_object(self) -> dict[str, str]:
        """Returns the placeholder as an object, for a field that accepts only an object."""
        return {self[:]: self[:]}

    async def chunks(self) -> AsyncIterator[bytes]:
        if self.stream:
            async for chunk in self.stream():
                yield chunk
        for start in range(0, len(self.json), _CHUNK_BYTES):
            yield self.json[start : start + _CHUNK_BYTES]


def spliced(text: bytes) -> list[bytes | Verbatim]:
    """Splits the text at each placeholder, and returns the pieces with the placeholders between them."""
    pieces, start = list[bytes | Verbatim](), 0
    for place in _PLACE.finditer(text) if _PREFIX.encode() in text else ():
        if found := _alive.get(place[1] or place[2]):
            pieces += [text[start : place.start()], found]
            start = place.end()
    return [*pieces, text[start:]]


def joined(text: bytes) -> bytes:
    """Replaces each placeholder in the text with its JSON. None of the placeholders may be streamed."""
    return b"".join(each.json if isinstance(each, Verbatim) else each for each in spliced(text))
