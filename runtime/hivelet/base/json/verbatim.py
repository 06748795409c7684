"""Takes large JSON past libraries that would convert it value by value.

The library gets a short random string in the value's place. `spliced` finds that string in what the library wrote, so
that the value's own JSON can be sent there.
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
    """Nobody can guess it. It is valid base64 too, so it can stand for bytes."""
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
    """Stands for some JSON, for as long as something refers to this object."""

    json = b""
    size = 0
    stream: Callable[[], AsyncIterator[bytes]] | None = None
    """Gives JSON that is not held in memory."""

    def __new__(cls) -> Self:
        made = super().__new__(cls, token())
        _alive[made.encode()] = made
        return made

    def fill(self, json: bytes) -> Self:
        self.json, self.size = json, len(json)
        return self

    def fill_with_file(self, size: int, read: Callable[[], AsyncIterator[bytes]], *, twice: bool = False) -> Self:
        """As a string of base64, which is made while it is sent. The A2A library's REST for 0.3 encodes it `twice`."""
        self.size = _base64_size(_base64_size(size) if twice else size) + 2
        self.stream = lambda: _quoted(_base64(_base64(read()) if twice else read()))
        return self

    def as_object(self) -> dict[str, str]:
        """For a place that takes only an object."""
        return {self[:]: self[:]}

    async def chunks(self) -> AsyncIterator[bytes]:
        if self.stream:
            async for chunk in self.stream():
                yield chunk
        for start in range(0, len(self.json), _CHUNK_BYTES):
            yield self.json[start : start + _CHUNK_BYTES]


def spliced(text: bytes) -> list[bytes | Verbatim]:
    """Cuts the text at each place that stands for other JSON."""
    pieces, start = list[bytes | Verbatim](), 0
    for place in _PLACE.finditer(text) if _PREFIX.encode() in text else ():
        if found := _alive.get(place[1] or place[2]):
            pieces += [text[start : place.start()], found]
            start = place.end()
    return [*pieces, text[start:]]


def joined(text: bytes) -> bytes:
    """For text in which nothing is streamed."""
    return b"".join(each.json if isinstance(each, Verbatim) else each for each in spliced(text))
