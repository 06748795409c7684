"""Formats and prints text for a terminal."""

import re
import textwrap
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from hivelet.base.json.text import json_text

if TYPE_CHECKING:
    from hivelet.protocol.history import ModelSpend, RunRow, TaskRow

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


def clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def section(title: str, text: str) -> None:
    """Prints a titled and indented text, unless it is empty."""
    if text.strip():
        typer.echo(printable(f"\n{title}\n{textwrap.indent(printable(text).rstrip(), '  ')}"))


def short(id: str) -> str:
    """Returns a prefix of a run's id that is long enough to pass to a command."""
    return id[:12]


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.{2 if seconds < 10 else 0}f} s"


def places_for(*amounts: float) -> int:
    """Returns the fewest decimal places that show these dollars exactly, so that parts add up to their total."""
    return next(places for places in (2, 6, 7, 8, 9) if all(round(usd, places) == round(usd, 9) for usd in amounts))


def cost(tokens: int, usd: float) -> str:
    parts = [
        f"{tokens:,} tokens" if tokens else "",
        f"${usd:.{places_for(usd)}f}" if usd else "",
    ]
    return ", ".join(filter(None, parts))


def split_cost(tokens: int, usd: float, unsure_tokens: int, unsure_usd: float) -> str:
    """Describes what providers have reported, and then the most that unreported calls can have used."""
    unsure = cost(unsure_tokens, unsure_usd)
    return " + ".join(filter(None, [cost(tokens, usd), unsure and f"up to {unsure} unconfirmed"]))


def cost_of(row: "RunRow | TaskRow") -> str:
    usage, unsure = row.usage, row.unconfirmed
    return split_cost(usage.tokens - unsure.tokens, round(usage.usd - unsure.usd, 9), unsure.tokens, unsure.usd)


def spend_text(spend: "ModelSpend") -> str:
    amounts = split_cost(spend.tokens, spend.usd, spend.unconfirmed_tokens, spend.unconfirmed_usd)
    return f"{spend.model or 'models'}: {amounts}"
