"""Defines the flags with which `hivelet runs list` and `hivelet audit` narrow what they show."""

from datetime import datetime
from typing import Annotated

import typer

Search = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Only those that have all these words. The start of a run's id counts."),
]
Caller = Annotated[str | None, typer.Option(metavar="NAME", help="Only those of this caller.")]
Since = Annotated[
    datetime | None,
    typer.Option(metavar="TIME", help="Only those from this local time on, such as 2027-01-31T09:00:00."),
]
Until = Annotated[datetime | None, typer.Option(metavar="TIME", help="Only those up to this local time.")]


def given(**flags: str | datetime | None) -> dict[str, str]:
    """Returns the flags that are set, as the query of a request."""
    set_flags = {name: value for name, value in flags.items() if value}
    try:
        return {
            name: each if isinstance(each, str) else each.astimezone().isoformat() for name, each in set_flags.items()
        }
    except (ValueError, OverflowError):
        raise typer.BadParameter("That time is too far off.") from None
