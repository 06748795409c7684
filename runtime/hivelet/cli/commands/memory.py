"""`hivelet memory`."""

from typing import Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import tell
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of

memory = typer.Typer(help="Export or forget what agents know of a user.", no_args_is_help=True)


@memory.command("export", help="Print a user's memories and conversations, one line of JSON for each.")
@memory.command("forget", help="Delete a user's memories, conversations and sessions.")
@remotely
def whose(
    where: ConnectionOptions,
    command: typer.Context,
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="A `metadata.user`. Empty: runs that named none.")
    ] = None,
    caller: Annotated[str | None, typer.Option(metavar="NAME", help="Whose user it is. The default is you.")] = None,
    shared: Annotated[bool, typer.Option("--shared", help="What all users share, in place of a user's.")] = False,
    json: Json = False,
) -> None:
    if shared == (user is not None) or (shared and caller):
        raise typer.BadParameter("Give `--user`, with `--caller` if need be, or else `--shared`.")
    query = query_of(user=user, caller=caller, shared="true" if shared else None)
    remote = connect(where)
    if command.info_name == "export":
        for chunk in remote.chunks(query, "/memory"):
            typer.echo(chunk, nl=False)
    else:
        gone = remote.request("DELETE", query, area="/memory")
        tell(json, gone, f"Forgotten. Memories: {gone['memories']}. Conversations: {gone['conversations']}.")
