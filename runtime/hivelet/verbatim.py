"""Takes large JSON past libraries that would convert it value by value.

The library gets a short random string in the value's place. `spliced` finds that string in what the library wrote, so
that the value's own JSON can be sent there.
"""

import re
import secrets
from collections.abc import AsyncIterator, Callable
from typing import Self
from weakref import WeakValueDictionary

_PREFIX = "Verbatim"
_TOKEN = rf'"({_PREFIX}[0-9a-f]{{32}})"'
_PLACE = re.compile(rf'\{{\s*{_TOKEN}:\s*"\1"\s*\}}|{_TOKEN}'.encode())
_CHUNK_BYTES = 256 * 1024
_alive: WeakValueDictionary[bytes, "Verbatim"] = WeakValueDictionary()


def token() -> str:
    """Nobody can guess it. It is valid base64 too, so it can stand for bytes."""
    return _PREFIX + secrets.token_hex(16)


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
