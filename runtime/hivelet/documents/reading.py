"""Reads a file of any supported format. Importing this module imports no parser."""

import asyncio
import re
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hivelet.documents import limits, refusals
from hivelet.documents.decoding import check_encoding, decode
from hivelet.documents.detection import BinaryFormat, binary_format, is_html
from hivelet.documents.types import ParsedDocument
from hivelet.errors import HiveletError
from hivelet.limits import mib

_CHARSET = re.compile(rb"""<meta\s[^>]*charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def _declared_encoding(head: bytes) -> str | None:
    """Returns the encoding that a web page declares, in the way that browsers understand it."""
    if found := _CHARSET.search(head):
        name = found[1].decode().lower()
        with suppress(HiveletError):
            check_encoding(name)
            return None if name.startswith("utf") else "cp1252" if name in ("iso-8859-1", "us-ascii") else name
    return None


def _open(path: Path, encoding: str | None) -> ParsedDocument | BinaryFormat:
    """Returns a text file as a document, or else the format of the file."""
    about = path.stat()
    if not stat.S_ISREG(about.st_mode):
        raise refusals.invalid("It is not a regular file. Name a file.")
    if (size := about.st_size) > limits.DOCUMENT_BYTES:
        raise refusals.too_large(f"It has {mib(size)}, and a document may have {mib(limits.DOCUMENT_BYTES)}. Split it.")
    if found := binary_format(path):
        return found
    if size > limits.TEXT_BYTES:
        most = mib(limits.TEXT_BYTES)
        raise refusals.too_large(
            f"It has {mib(size)}, and only a PDF, an image or an Office file may exceed {most}. Split it."
        )
    content = path.read_bytes()
    if not encoding and is_html((head := content[:4096]).decode("latin-1"), path.suffix):
        encoding = _declared_encoding(head)
    return decode(content, encoding)


async def read_document(
    path: Path, name: str, *, encoding: str | None = None, html_source: bool = False
) -> ParsedDocument:
    """Returns the text and the pictures of a file, whose format is decided by its content.

    `name` is what errors call the file. `encoding` applies to a text or HTML file that is not UTF-8 and has no
    byte-order mark. With `html_source`, a web page is returned as the text that it is. The same bytes always give the
    same result, and no asyncio task is created, so this is safe to call in code that is replayed.

    Raises a `HiveletError` with the reason `InvalidInput` or `TooLarge` if the file cannot be read.
    """
    from hivelet.documents.child import parse_in_child

    try:
        if encoding is not None:
            check_encoding(encoding)
        try:
            found = await asyncio.to_thread(_open, path, encoding)
        except OSError as error:
            raise refusals.invalid(f"{error.strerror}.") from None
        if isinstance(found, str):
            return await parse_in_child(found, path)
        if not html_source and is_html(found.text, path.suffix):
            page = await parse_in_child("html", path, found.encoding or "utf-8")
            return replace(page, encoding=found.encoding, notes=found.notes + page.notes)
        return found
    except HiveletError as error:
        raise HiveletError(error.reason, f"Cannot read `{name}`. {error.message}") from None
