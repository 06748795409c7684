"""Reads cases from a CSV file, as a person or a spreadsheet saves it."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path

from hivelet import limits
from hivelet.base.values import Json
from hivelet.base.yaml.documents import BadManifests, Problem
from hivelet.errors import suggest

_OWN, _EXPECTED = ("name", "input", "task", "files", "recorded"), ("equals", "contains", "schema", "calls", "judge")
_COLUMNS = (*_OWN, "expect", *_EXPECTED)
_LISTS, _OBJECTS = ("files", "contains", "calls"), ("schema", "recorded", "expect")
_TITLE_ROWS = 20
_DATE_FORMS = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)


def _column(cell: str) -> str:
    """Returns a column's name. The key in `input.KEY` keeps its capitals."""
    first, dot, key = cell.strip().partition(".")
    if first.startswith("#"):
        return "#"
    return key.lower() if first.lower() == "expect" and dot else f"{first.lower()}{dot}{key}"


def _is_known(column: str) -> bool:
    return column in _COLUMNS or bool(re.fullmatch(r"input\..+", column))


def _advice(column: str) -> str:
    is_answer = column.startswith(("expected", "answer", "output"))
    return "Name it `equals` or `contains`." if is_answer else suggest(column, (*_OWN, *_EXPECTED))


def _records(file: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row with the number of its first line."""
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadManifests(Problem(file, line, "", f"Not valid CSV: {error}. Check the quotes.")) from None


def _header(file: Path, text: str) -> tuple[str, int]:
    """Returns the delimiter and the header's line. The header is the row that names the most columns of a case."""
    best = (0, 0, ",")
    for delimiter in ",;\t|":
        with suppress(BadManifests):
            for line, cells in islice(_records(file, text, delimiter), _TITLE_ROWS):
                best = max(best, (sum(map(_is_known, {*map(_column, cells)})), -line, delimiter))
    if not best[0]:
        raise BadManifests(Problem(file, 1, "", "There is no header. Start with one such as `name,input,contains`."))
    return best[2], -best[1]


def iso_dates(text: str) -> set[str]:
    """Returns the ISO dates that a spreadsheet may have rewritten as this text."""
    found = set()
    for form in _DATE_FORMS if len(text) < 20 else ():
        with suppress(ValueError):
            found.add(datetime.strptime(text, form).date().isoformat())
    return found


def _value(column: str, cell: str) -> Json:
    """Returns a cell's value. It is text, unless its column takes a list or an object."""
    opening = "[" if column in _LISTS else "{" if column == "input" else "[{" if column in _OBJECTS else ""
    if cell[0] in opening:
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    if column in ("equals", "contains") and len(dates := sorted(iso_dates(cell))) > 1:
        fix = (
            f'Format the column as text, and write the date as the agent does, or write `["{cell}"]` under `contains`.'
        )
        raise ValueError(f"`{cell}` may be {dates[0]} or {dates[1]}, which a spreadsheet has rewritten. {fix}")
    if column in _OBJECTS:
        raise ValueError("This must be JSON.")
    if column in _LISTS:
        return [each.strip() for each in re.split(r"[\n,;]" if column == "calls" else r"\n", cell) if each.strip()]
    return cell


def _case(cells: dict[str, Json]) -> Json:
    case = {name: cells[name] for name in (*_OWN, "expect") if name in cells}
    if keys := {name.removeprefix("input."): value for name, value in cells.items() if name.startswith("input.")}:
        given = case.get("input", {})
        case["input"] = (given if isinstance(given, dict) else {"text": given}) | keys
    if expected := {name: cells[name] for name in _EXPECTED if name in cells}:
        case["expect"] = {**case.get("expect", {}), **expected} if isinstance(case.get("expect", {}), dict) else []
    return case


def rows(file: Path, text: str) -> Iterator[tuple[int, Json]]:
    """Yields each case with its line, in the form that it has in YAML. An empty cell sets nothing."""
    csv.field_size_limit(limits.VALUE_BYTES)
    (delimiter, first), columns = _header(file, text), list[str]()
    for line, cells in _records(file, text, delimiter):
        if line == first:
            columns = list(map(_column, cells))
            for name in (name for name in columns if name not in ("", "#")):
                if not _is_known(name) or columns.count(name) > 1:
                    fix = "It is there twice." if _is_known(name) else f"Unknown column. {_advice(name)}"
                    raise BadManifests(Problem(file, line, name, f"{fix} Put `#` before a column's name to skip it."))
        elif line > first and (filled := {place: cell.strip() for place, cell in enumerate(cells) if cell.strip()}):
            values: dict[str, Json] = {}
            for place, cell in filled.items():
                if not (name := "".join(columns[place : place + 1])):
                    message = f"Cell {place + 1} has no column. Put quotes around a cell that has `{delimiter}` in it."
                    raise BadManifests(Problem(file, line, "", message))
                try:
                    values |= {} if name == "#" else {name: _value(name, cell)}
                except ValueError as error:
                    raise BadManifests(Problem(file, line, name, str(error))) from None
            if values.keys() == {"name"}:
                raise BadManifests(Problem(file, line, "", "This row has only a name. Fill it in, or remove it."))
            yield from [(line, _case(values))] if values else []
