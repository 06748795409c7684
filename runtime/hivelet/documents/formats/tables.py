"""Formats the tables of Word and PowerPoint files."""

from collections.abc import Iterable


def table_row(cells: Iterable[str]) -> str:
    """Returns a row of a table as one line, with bars between its cells."""
    return "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"
