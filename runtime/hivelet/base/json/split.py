"""Reads JSON that carries a large value, and perhaps files as base64.

Strings that look like base64 are set aside as they arrive, and a placeholder replaces each. The rest is measured before
it is parsed. So no file passes through a parser, and no step works on more than a few MiB.
"""

import binascii
import json
import re
from collections.abc import Callable

from pydantic_core import from_json

from hivelet import limits
from hivelet.base.json import pieces
from hivelet.base.json.verbatim import token
from hivelet.base.json_size import JsonSize, masked
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason

_LONG = re.compile(rb'":\s{0,4}"(?=[-+/=_\\0-9A-Za-z]{256})')
_OVERLAP = 300
_MOST_STRINGS = limits.FILES + limits.VALUE_BYTES // 256
_SLICE_BYTES = 256 * 1024
_SMALL_BYTES = 64 * 1024
_STANDARD = bytes.maketrans(b"-_", b"+/")
_ITEMS_AT_ONCE = 2_000


async def change_values(holder: list[Json], change: Callable[[Json], Json], kind: type) -> None:
    """Replaces each value of the type `kind`, in place and at any depth. Other coroutines can run in the meantime."""
    pending: list[Json] = [holder]
    seen = 0
    while pending:
        node = pending.pop()
        for key, child in node.items() if type(node) is dict else enumerate(node):
            if (own := type(child)) is kind:
                node[key] = change(child)
            elif own is dict or own is list:
                pending.append(child)
            if not (seen := seen + 1) % _ITEMS_AT_ONCE:
                await yield_if_slow()


async def _decode(text: bytearray) -> None:
    """Decodes a JSON string of base64, in either alphabet, into its own buffer."""
    start, written, rest = 0, 0, b""
    while start < len(text):
        end = start + _SLICE_BYTES
        if end < len(text) and (escape := text.find(b"\\", end - 6, end)) >= 0:
            end = escape
        piece = bytes(text[start:end])
        if b"\\" in piece:
            piece = json.loads(b'"%b"' % piece).encode()
        piece, start = rest + piece.translate(_STANDARD, b"= \r\n"), end
        whole = len(piece) - len(piece) % 4
        piece, rest = (piece[:whole], piece[whole:]) if start < len(text) else (piece + b"=" * (-len(piece) % 4), b"")
        content = binascii.a2b_base64(piece, strict_mode=True)
        text[written : written + len(content)] = content
        written += len(content)
        await yield_if_slow()
    del text[written:]


class SplitJson:
    """Collects a JSON body in chunks, with its long base64 strings kept apart from the rest.

    Call `add` for each chunk, then `parse`, then `file` for each file, and finally `restore`.
    """

    def __init__(self, what: str = "The request") -> None:
        self._what = what
        self.value: Json = None
        """The parsed value. Until `restore` is called, it has placeholders for the strings that were set aside."""
        self.error: str | None = None
        """The reason why the body is not JSON, or None."""
        self.size = JsonSize()
        self._text = bytearray()
        self._aside: dict[str, bytearray] = {}
        self._open: bytearray | None = None
        self._unread = b""

    def _keep(self, text: bytes) -> None:
        self._text += text
        self.size.add(text)
        self.size.check(self._what)
        if self.size.length > limits.JSON_BODY_BYTES or len(self._aside) > _MOST_STRINGS:
            message = f"{self._what} may have {limits.mib(limits.VALUE_BYTES)} and {limits.FILES} files."
            raise HiveletError(Reason.TOO_LARGE, message)

    def add(self, chunk: bytes) -> None:
        self._add(chunk, last=False)

    def _add(self, chunk: bytes, *, last: bool) -> None:
        text, start = self._unread + chunk, 0
        plain = masked(text)
        while True:
            if self._open is not None and (end := plain.find(b'"', start)) >= 0:
                self._open += text[start:end]
                self._open, start = None, end + 1
            if self._open is not None or not (found := _LONG.search(plain, start)):
                break
            self._aside[name := token()] = self._open = bytearray()
            self._keep(b'%b%b"' % (text[start : found.end()], name.encode()))
            start = found.end()
        # The end is read again with the next chunk, because a match may begin in it. The cut never splits an escape.
        end = len(text) if last else max(len(text) - _OVERLAP, start)
        if not last and masked(text[start:end]).endswith(b"\\"):
            end -= 1
        if self._open is None:
            self._keep(text[start:end])
        else:
            self._open += text[start:end]
        self._unread = text[end:]

    async def parse(self) -> None:
        """Sets `value`, or else `error`. Call it after the last chunk has been added."""
        self._add(b"", last=True)
        text, self._text = bytes(self._text), bytearray()
        try:
            if self._open is not None:
                raise ValueError("it ends inside a string")
            # Python's own parser is slower, but it also accepts a byte order mark and half of a surrogate pair.
            self.value = await pieces.parse(text) if len(text) > _SMALL_BYTES else json.loads(text)
        except (ValueError, RecursionError) as error:
            self.error = str(error)

    def discard(self) -> None:
        """Frees the buffers. Call it after an error, whose traceback may keep this object alive for a long time."""
        self._aside, self._open, self._text = {}, None, bytearray()

    def is_aside(self, given: object) -> bool:
        """Returns whether a value is the placeholder of a string that was set aside."""
        return isinstance(given, str) and given in self._aside

    async def file(self, given: str, encodings: int = 1) -> bytes:
        """Decodes a base64 string of the body, or its placeholder. `encodings` is how many times it was encoded."""
        try:
            text = self._aside.pop(given) if given in self._aside else bytearray(json.dumps(given)[1:-1].encode())
            for _ in range(encodings):
                await _decode(text)
            return bytes(text)
        except ValueError:
            raise HiveletError(Reason.INVALID_INPUT, "A file's content is not base64.") from None

    async def restore(self, *more: Json) -> None:
        """Puts back the strings that were not files, in `value` and in any `more` objects that were taken from it."""
        if not self._aside:
            return
        for text in self._aside.values():
            for start in range(0, len(text), _SLICE_BYTES):
                self.size.add(bytes(text[start : start + _SLICE_BYTES]))
                self.size.check(self._what)
            await yield_if_slow()

        def original(given: str) -> Json:
            return from_json(b'"' + self._aside.pop(given) + b'"') if given in self._aside else given

        try:
            await change_values([self.value, *more], original, str)
        except ValueError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"The body is not JSON: {error}.") from None
