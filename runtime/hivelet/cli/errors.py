"""Turns an error that the user can fix into a message and an exit status, instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from hivelet.base.saving import NO_ROOM, full_disk
from hivelet.cli.exit_codes import Exit
from hivelet.cli.output.text import printable
from hivelet.errors import HiveletError, Reason, first_of


@contextmanager
def _naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except Exception as raised:
        if not (isinstance(error := first_of(raised), OSError) and error.errno in NO_ROOM):
            raise
        raise full_disk(Path(error.filename or Path.cwd())) from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """Prints an expected error's message, and exits with the matching status."""
    from hivelet.base.yaml.documents import BadManifests

    try:
        with _naming_a_full_disk():
            yield
    except* (HiveletError, BadManifests) as group:
        error = first_of(group)
        typer.echo(printable(error.message if isinstance(error, HiveletError) else str(error)), err=True)
        failed = isinstance(error, HiveletError) and error.reason in (Reason.UNAVAILABLE, Reason.DENIED)
        raise SystemExit(Exit.FAILED if failed else Exit.BAD_INPUT) from None
