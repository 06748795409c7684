"""Measures JSON text without parsing it. Parsed, it can take thirty times its size, and a parser cannot be paused."""

from hivelet import limits
from hivelet.errors import HiveletError, Reason

_SPACES = b" \t\r\n"
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{},:NI' + _SPACES))


def masked(text: bytes) -> bytes:
    """Gives text of the same length, in which every quote begins or ends a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


class JsonSize:
    """Takes the text in chunks, cut anywhere."""

    def __init__(self) -> None:
        self.length = 0
        self.least = 0
        """The bytes that it has at least when it is written without spaces and escapes."""
        self.values = 0
        self.containers = 0
        """Its objects and lists."""
        self._inside = False
        self._backslash = b""

    def add(self, chunk: bytes) -> bytes:
        """Gives the marks that the chunk has outside strings. `N` and `I` are those of NaN and Infinity."""
        text = masked(self._backslash + chunk)
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        # Most strings vanish here, so that few pieces are made. Two quotes together have no mark between them.
        pieces = text.translate(None, _NO_MARKS).replace(b'""', b"").split(b'"')
        outside = b"".join(pieces[self._inside :: 2])
        self._inside ^= len(pieces) % 2 == 0
        bare = outside.translate(None, _SPACES)
        opened = bare.count(b"[") + bare.count(b"{")
        self.length += len(chunk)
        self.least += len(chunk) - (len(outside) - len(bare)) - 4 * text.count(b"\\u")
        self.containers += opened
        self.values += opened + bare.count(b",")
        return bare

    @property
    def memory(self) -> int:
        """About what the gateway needs while it holds the text, the parsed value and their copies."""
        return 3 * self.length + 60 * self.values + 150 * self.containers

    def check(self, what: str, values: int | None = None) -> None:
        """Refuses more than so many `values`. Without them, it takes one value at its limit, and a little around it."""
        if values is not None and self.values > values:
            raise HiveletError(Reason.TOO_LARGE, f"{what} has over {values:,} JSON values. Pass large data as a file.")
        if values is None and self.least > limits.VALUE_BYTES + limits.ENVELOPE_BYTES:
            most = limits.mib(limits.VALUE_BYTES)
            raise HiveletError(Reason.TOO_LARGE, f"{what} has over {most} of JSON. Pass large data as a file.")
        if self.containers > limits.VALUE_CONTAINERS + limits.ENVELOPE_VALUES:
            raise too_many_containers(what)


def too_many_containers(what: str) -> HiveletError:
    message = f"{what} has over {limits.VALUE_CONTAINERS:,} objects and lists. Pass large data as a file."
    return HiveletError(Reason.TOO_LARGE, message)
