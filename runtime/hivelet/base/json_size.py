"""Measures JSON text without parsing it.

The parsed value can take thirty times the size of the text, and a parser cannot be paused.
"""

from hivelet import limits
from hivelet.errors import HiveletError, Reason

_SPACES = b" \t\r\n"
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{},:NI' + _SPACES))


def masked(text: bytes) -> bytes:
    """Replaces escaped quotes and backslashes, so that every quote begins or ends a string.

    The length stays the same.
    """
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


class JsonSize:
    """Counts the bytes and the values of JSON text, which may arrive in chunks that are cut anywhere."""

    def __init__(self) -> None:
        self.length = 0
        self.least = 0
        """A lower bound on the text's size in bytes, if it were written without spaces and escapes."""
        self.values = 0
        self.containers = 0
        """The number of objects and lists."""
        self._inside = False
        self._backslash = b""

    def add(self, chunk: bytes) -> bytes:
        """Counts a chunk, and returns its brackets, commas and colons that are outside strings.

        The result also has an `N` for NaN, and an `I` for Infinity.
        """
        text = masked(self._backslash + chunk)
        self._backslash = b"\\" if text.endswith(b"\\") else b""
        # Most strings contain no punctuation and shrink to `""`. Removing those leaves few pieces to split.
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
        """An estimate of the bytes that the gateway needs to hold the text, the parsed value and their copies."""
        return 3 * self.length + 60 * self.values + 150 * self.containers

    def check(self, what: str, values: int | None = None) -> None:
        """Raises `TooLarge` if the text has more than `values` JSON values, or too many objects and lists.

        Without `values`, the text may be as large as one value at its size limit, plus a small envelope.
        """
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
