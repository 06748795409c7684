"""Checks a zip archive, and hands it to the parser for Word, Excel or PowerPoint."""

from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from hivelet.documents import limits, refusals
from hivelet.documents.types import ParsedDocument
from hivelet.limits import mib

_PARSERS = {"word/": "word", "xl/": "excel", "ppt/": "powerpoint"}


def parse(path: Path) -> ParsedDocument:
    with ZipFile(path) as archive:
        members, names = archive.infolist(), archive.namelist()
    parser = next((parser for name in names for folder, parser in _PARSERS.items() if name.startswith(folder)), None)
    if "content.xml" in names and "mimetype" in names:
        raise refusals.invalid("It is an OpenDocument file. Save it as .docx, .xlsx, .pptx or PDF.")
    if parser is None or "[Content_Types].xml" not in names:
        raise refusals.archive()
    if "xl/workbook.bin" in names:
        raise refusals.invalid("It is a binary Excel workbook. Save it as .xlsx.")
    if any(member.flag_bits & 1 for member in members):
        raise refusals.encrypted()
    # `zipfile` never returns more of a member than the size that the archive declares.
    if (size := sum(member.file_size for member in members)) > limits.UNPACKED_BYTES:
        most = mib(limits.UNPACKED_BYTES)
        raise refusals.too_large(f"It unpacks to {mib(size)}, and an Office file may unpack to {most}. Split it.")
    # The libraries get a stream, because they would judge a path by its suffix.
    with path.open("rb") as stream:
        document: ParsedDocument = import_module(f"hivelet.documents.formats.{parser}").parse(stream)
    return document
