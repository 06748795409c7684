"""Turns the bytes of a text file into text."""

import codecs
import re

from hivelet.documents import refusals
from hivelet.documents.types import Page, ParsedDocument

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL = re.compile("[\0-\x06\x0e-\x19\ud800-\udfff]")
_INVALID_BYTE = re.compile("[\udc80-\udcff]")
_MOST_MESS = 1.05
"""How odd a text may look to charset_normalizer. Its default of 0.2 refuses a list of prices such as `£5,£7`."""
_HINT = "name its `encoding`, such as `cp1250`, `cp1251` or `shift_jis`, or save it as UTF-8"


def check_encoding(encoding: str) -> None:
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, ValueError):
        message = f"There is no encoding `{encoding}`. Use a name such as `utf-8`, `cp1252` or `shift_jis`."
        raise refusals.invalid(message) from None


def _named(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise refusals.invalid(f"Line {line:,} is not valid `{encoding}`. Name another `encoding`.") from None
    if "\0" in text:
        raise refusals.binary(content)
    return text


def _detected(content: bytes) -> tuple[str, str]:
    from charset_normalizer import from_bytes

    # With more candidates, short Windows-1252 files are garbled. Nearly any bytes are valid UTF-16, so that needs a
    # byte-order mark, or the many zero bytes that its spaces and digits have.
    if marked := content.startswith(_MARKS):
        candidates = ["utf_8", "utf_16", "utf_32"]
    else:
        candidates = ["utf_16_le", "utf_16_be"] if content.count(0) > max(len(content) // 20, 1) else ["cp1252"]
    match = from_bytes(content, threshold=_MOST_MESS, cp_isolation=candidates, preemptive_behaviour=False).best()
    if match is None and not marked and re.search(rb"[\0-\x06\x0e-\x19]", content):
        raise refusals.binary(content)
    if match is None:
        raise refusals.invalid(f"It is not valid UTF-8, UTF-16 or Windows-1252. If it is text, {_HINT}.")
    if _CONTROL.search(text := str(match)):
        raise refusals.binary(content)
    return text, match.encoding


def _text_and_encoding(content: bytes, encoding: str | None) -> tuple[str, str]:
    # Text in another encoding is hardly ever valid UTF-8, unless it is ASCII. So a folder may mix UTF-8 files with
    # files in the named encoding.
    if b"\0" not in content and not (encoding and content.isascii()):
        text = content.decode(errors="surrogateescape")
        invalid = len(text) - len(valid := content.decode(errors="ignore"))
        # A log may be cut inside a letter, or have a stray byte. It is still UTF-8 if most of its letters are.
        may_be_utf_8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        if not invalid or (may_be_utf_8 and len(valid) - len(content.decode("ascii", "ignore")) >= invalid):
            return text, "utf-8"
    if encoding and not content.startswith(_MARKS):
        return _named(content, encoding), encoding
    return _detected(content)


def decode(content: bytes, encoding: str | None) -> ParsedDocument:
    """Returns a text file as a document. `encoding` applies unless the file is UTF-8 or has a byte-order mark."""
    text, used = _text_and_encoding(content, encoding)
    text, used = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), codecs.lookup(used).name
    guessed = used == "cp1252" and not encoding
    notes = [f"It is not UTF-8, so it was read as Windows-1252. If its letters look wrong, {_HINT}."] if guessed else []
    text, invalid = _INVALID_BYTE.subn("\ufffd", text)
    notes += [f"It has bytes that are not valid UTF-8 ({invalid:,}). Each is shown as \ufffd."] if invalid else []
    return ParsedDocument("text", [Page(text)], encoding=used, notes=notes)
