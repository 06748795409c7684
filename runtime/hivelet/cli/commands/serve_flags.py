"""Defines the flags of `hivelet serve`."""

from enum import StrEnum

import typer

serve_command = typer.Typer()


class ServerRole(StrEnum):
    OPERATOR = "operator"
    GUARDIAN = "guardian"
    GATEWAY = "gateway"
    WORKER = "worker"


@serve_command.command()
def serve(role: ServerRole) -> None:
    """Run one of the platform's processes. The chart and the operator start these."""
    from hivelet.cli.commands.serve import serve_as

    serve_as(role.value)
