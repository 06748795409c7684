"""Implements `hivelet memory`."""

from typing import Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import print_result
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of

memory = typer.Typer(help="Export or forget what agents know of a user.", no_args_is_help=True)


@memory.command("export", help="Print a user's memories and conversations, one line of JSON for each.")
@memory.command("forget", help="Delete a user's memories, conversations and sessions.")
@remotely
def export_or_forget(
    connection: ConnectionOptions,
    command: typer.Context,
    user: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The user, as in `metadata.user`. An empty name means runs without a user."),
    ] = None,
    caller: Annotated[
        str | None, typer.Option(metavar="NAME", help="The caller that the user belongs to. The default is you.")
    ] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Select the data that all users share, instead of one user's.")
    ] = False,
    json: Json = False,
) -> None:
    if shared == (user is not None) or (shared and caller):
        raise typer.BadParameter("Give `--user`, with `--caller` if need be, or else `--shared`.")
    query = query_of(user=user, caller=caller, shared="true" if shared else None)
    remote = connect(connection)
    if command.info_name == "export":
        for chunk in remote.chunks(query, "/memory"):
            typer.echo(chunk, nl=False)
    else:
        gone = remote.request("DELETE", query, area="/memory")
        print_result(json, gone, f"Forgotten. Memories: {gone['memories']}. Conversations: {gone['conversations']}.")
