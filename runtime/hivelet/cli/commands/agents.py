"""Implements `hivelet agents`."""

from json import dumps
from typing import Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import printable
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of

agents = typer.Typer(help="Find agents.", no_args_is_help=True)


@agents.command()
@remotely
def search(
    connection: ConnectionOptions,
    query: Annotated[str, typer.Argument(metavar="[TEXT]", help="The work that you need done.")] = "",
    skill: Annotated[str | None, typer.Option(metavar="ID", help="Only agents with this skill or task.")] = None,
    event: Annotated[str | None, typer.Option(metavar="TYPE", help="Only agents that consume this event type.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1_000, help="How many to show.")] = 10,
    json: Json = False,
) -> None:
    """Show the live agents that you may call, the best fit first."""
    remote = connect(connection)
    found = remote.request("GET", query_of(query=query, skill=skill, event=event, limit=limit), area="/agents")
    for each in found:
        description = " ".join([each["description"], *(skill["description"] for skill in each["skills"])])
        line = [*([f"{each['score']:.2f}"] if query else []), each["name"], " ".join(description.split())]
        typer.echo(dumps(each) if json else printable("  ".join(line).strip()))
    if not found:
        typer.echo(f"`{remote.namespace}` has no such live agent that you may call.", err=True)
