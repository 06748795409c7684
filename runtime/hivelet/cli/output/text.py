"""Formats and prints text for a terminal."""

import re
from collections.abc import Sequence

import typer

from hivelet.base.json.text import json_text

_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Shows control and direction characters as escapes, so that text cannot redraw what a person approves."""
    return _HIDDEN.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def print_json(value: object, indent: int | None = None) -> None:
    """Prints JSON in UTF-8, as JSON requires, whatever the locale is."""
    typer.echo(json_text(value, indent, default=str).encode())


def print_result(as_json: bool, value: object, text: str) -> None:
    """Prints one result: `value` as JSON for a program, or `text` for a person."""
    if as_json:
        print_json(value)
    else:
        typer.echo(printable(text))


def note(text: str) -> None:
    """Prints a message on standard error."""
    typer.echo(printable(text), err=True)


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [head, *([printable(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def short(id: str) -> str:
    """Returns a prefix of a run's id that is long enough to pass to a command."""
    return id[:12]


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{2 if seconds < 10 else 0}f} s"


def cost(tokens: int, usd: float) -> str:
    parts = [f"{tokens:,} tokens" if tokens else "", f"${usd:.{2 if usd >= 1 else 6}f}" if usd else ""]
    return ", ".join(filter(None, parts))
