"""Tells a file's format from its content, without any parser."""

import mmap
import re
from pathlib import Path
from typing import Literal

from hivelet.documents import refusals

BinaryFormat = Literal["pdf", "image", "office"]

_HEAD_BYTES = 1024
_NEVER_EMPTY = (".pdf", ".docx", ".xlsx", ".pptx", ".png", ".jpg", ".jpeg", ".webp", ".gif", ".tif", ".tiff")
_PDF = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{0,20}[\0-\x08\x80-\xff]|RIFF....WEBP|BM....\0\0\0\0|II[*+]\0|MM\0[*+]|....ftypavi[fs]",
    re.DOTALL,
)
_HEIC = re.compile(rb"\0...ftyp(hei[cx]|mif1)", re.DOTALL)
_ARCHIVE = re.compile(
    rb"PK\x05\x06|\x1f\x8b|BZh\d1AY&SY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar(\0|  \0)", re.DOTALL
)
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_HTML = re.compile(
    r"\s*(?:<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE | re.DOTALL
)


def binary_format(path: Path) -> BinaryFormat | None:
    """Returns the format of a file that needs a parser, or None if it may be text. It refuses other known formats."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
        if head.startswith(_OLE):
            # An encrypted .docx has the same container as an old .doc. The names of its streams tell them apart.
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find("EncryptedPackage".encode("utf-16-le")) >= 0:
                    raise refusals.encrypted()
            raise refusals.invalid(
                "It is in an old Office format, such as .doc, .xls or .ppt. Save it as .docx, .xlsx, .pptx or PDF."
            )
    if not head and path.suffix.lower() in _NEVER_EMPTY:
        raise refusals.invalid("It is empty. Save or download it again.")
    if head.startswith(b"PK\x03\x04"):
        return "office"
    if _IMAGE.match(head):
        return "image"
    if _HEIC.match(head):
        raise refusals.invalid("It is a HEIC image, which Hivelet does not read. Save it as JPEG or PNG.")
    if _ARCHIVE.match(head):
        raise refusals.archive()
    # A PDF may have other bytes before its header, but so may a text that is about PDFs.
    return "pdf" if _PDF.match(head) or (b"%PDF-" in head and path.suffix.lower() == ".pdf") else None


def is_html(text: str, suffix: str) -> bool:
    """Returns whether a text is a web page. A fragment of HTML counts only if the file's suffix says so."""
    return bool(_HTML.match(text[: 8 * _HEAD_BYTES])) or (suffix.lower() in (".html", ".htm", ".xhtml") and "<" in text)
