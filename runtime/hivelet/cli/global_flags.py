"""Defines the flags that come before a command's name."""

import os
from typing import Annotated, Literal

import typer

from hivelet.cli.commands.project.flags import version


def _version(wanted: bool) -> None:
    if wanted:
        version()
        raise typer.Exit


def global_flags(
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"] | None,
        typer.Option(
            envvar="HIVELET_LOG_LEVEL", case_sensitive=False, help="The log level of Hivelet and its workers."
        ),
    ] = None,
    _: Annotated[bool, typer.Option("--version", is_eager=True, callback=_version, help="Print the version.")] = False,
) -> None:
    if log_level:
        from hivelet.base.process import log_to_stderr

        os.environ["HIVELET_LOG_LEVEL"] = log_level
        log_to_stderr(as_json=False)
