"""Reads each sheet of an Excel workbook as CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL

from hivelet.documents import refusals
from hivelet.documents.types import Page, ParsedDocument

_OBJECTS = {
    "picture": r"xl/media/.+",
    "chart": r"xl/charts/chart(Ex)?\d+\.xml",
    "comment": r"xl/comments(/comment)?\d+\.xml",
}
_STRIKE = re.compile(rb'<(\w+:)?strike(?! val="(0|false)")')


def _shown(cell: Any) -> str:
    """Returns a cell's value in full. Its format only decides whether it is a percentage or has leading zeros."""
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            format = cell.number_format or ""
            if format.endswith("%") and not format.endswith("\\%"):
                return f"{value * 100:.15g}%"
            if isinstance(value, int):
                return str(value).zfill(len(format) if not format.strip("0") else 0)
            # Excel keeps 15 digits. Any further digits of a fraction are the noise of binary arithmetic.
            return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(abs(value.total_seconds()), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{round(seconds, 3):02g}"
    return str(getattr(value, "text", value))


def _rows_of(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Some programs declare a wrong size, and openpyxl would drop the cells beyond it.
    sheet.reset_dimensions()
    yield from sheet.rows


def _rows(sheet: Any, with_formulas: Callable[[], Any]) -> Iterator[tuple[list[str], int]]:
    """Yields the texts of each row, and how many of them are formulas that have no stored result.

    openpyxl reads either results or formulas. The second reading doubles the time, so it goes only as far as needed.
    """
    formulas, position = None, 0
    for index, row in enumerate(_rows_of(sheet)):
        texts, uncomputed = ["" if cell is EMPTY_CELL else _shown(cell) for cell in row], 0
        # A formula whose result is an empty string has the type `str`.
        blank = [at for at, cell in enumerate(row) if cell is not EMPTY_CELL and cell.value is None]
        if blank := [at for at in blank if row[at].data_type != "str"]:
            formulas = formulas or _rows_of(with_formulas()[sheet.title])
            twin, position = next(islice(formulas, index - position, None)), index + 1
            for at in blank:
                texts[at] = _shown(twin[at])
                uncomputed += bool(texts[at])
        while texts and not texts[-1]:
            texts.pop()
        yield texts, uncomputed


def parse(stream: IO[bytes]) -> ParsedDocument:
    book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    with_formulas = cache(lambda: load_workbook(stream, read_only=True, keep_links=False))
    refusals.check_pages(len(book.worksheets), "sheets")
    pages, notes, counter, formulas = list[Page](), list[str](), refusals.TextCounter(), 0
    for sheet in book.worksheets:
        lines, line = list[str](), io.StringIO()
        writer = csv.writer(line, lineterminator="\n")
        for texts, uncomputed in _rows(sheet, with_formulas):
            formulas += uncomputed
            writer.writerow(texts)
            lines.append(counter.add(line.getvalue()))
            line.seek(0)
            line.truncate()
        pages.append(Page("".join(lines).rstrip("\n"), sheet=sheet.title))
        if sheet.sheet_state != "visible":
            notes.append(f"The sheet `{sheet.title}` is hidden in Excel.")
    if formulas:
        notes.append(f"No result is stored for {formulas:,} of its formulas, so the formula is shown in its place.")
    names = (archive := ZipFile(stream)).namelist()
    if any(_STRIKE.search(archive.read(name)) for name in ("xl/styles.xml", "xl/sharedStrings.xml") if name in names):
        notes.append("It may have text that is struck through, which is shown like any other text.")
    counts = {noun: sum(bool(re.fullmatch(pattern, name)) for name in names) for noun, pattern in _OBJECTS.items()}
    notes += refusals.left_out(counts["picture"], "picture") + refusals.left_out(counts["chart"], "chart")
    if counts["comment"]:
        notes.append("The comments on its cells are left out.")
    if any(name.startswith("xl/drawings/drawing") for name in names) and not (counts["picture"] or counts["chart"]):
        notes.append("Its shapes and text boxes are left out.")
    return ParsedDocument("office", pages, notes=notes)
