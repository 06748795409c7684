"""Defines the flags of `hivelet events` and `hivelet schemas`."""

from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import print_result
from hivelet.client.options import ConnectionOptions

events = typer.Typer(help="Publish events, and deal with those that failed.", no_args_is_help=True)
schemas = typer.Typer(help="Manage the schemas of event types.", no_args_is_help=True)
Type = Annotated[str, typer.Argument(metavar="TYPE", help="An event type, such as order.created.")]


@events.command()
@remotely
def publish(
    connection: ConnectionOptions,
    type: Type,
    data: Annotated[str, typer.Argument(metavar="JSON", help="The event's data.")] = "null",
    subject: Annotated[str | None, typer.Option(metavar="TEXT", help="What the event is about.")] = None,
    json: Json = False,
) -> None:
    """Publish one event, and print the run of each agent that handles it."""
    from hivelet.cli.commands.events.events import publish_event

    publish_event(connect(connection), type, data, subject, json)


@events.command()
@remotely
def dead(
    connection: ConnectionOptions,
    json: Json = False,
) -> None:
    """Show the events whose handler failed."""
    from hivelet.cli.commands.events.events import list_dead

    list_dead(connect(connection), json)


@events.command("replay", help="Send dead letters to their agent again.")
@events.command("drop", help="Delete dead letters.")
@remotely
def settle(
    connection: ConnectionOptions,
    command: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="The ids that `hivelet events dead` shows.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", help="Select every dead letter.")] = False,
    json: Json = False,
) -> None:
    from hivelet.cli.commands.events.events import replay_or_drop

    if bool(ids) == all:
        raise typer.BadParameter("Give the ids of dead letters, or `--all`.")
    replay_or_drop(connect(connection), ids, str(command.info_name), json)


@schemas.command()
@remotely
def register(
    connection: ConnectionOptions,
    type: Type,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A JSON Schema.")],
    json: Json = False,
) -> None:
    """Add a version of a type's schema."""
    from hivelet.cli.commands.events.events import read_schema, register_schema

    schema = read_schema(file)
    register_schema(connect(connection), type, schema, json)


@schemas.command()
@remotely
def get(
    connection: ConnectionOptions,
    type: Type,
    version: Annotated[int | None, typer.Option(metavar="N", min=1, help="The default is the newest.")] = None,
    json: Json = False,
) -> None:
    """Print a schema."""
    from hivelet.cli.commands.events.events import show_schema

    show_schema(connect(connection), type, version, json)


@schemas.command("list")
@remotely
def list_(
    connection: ConnectionOptions,
    json: Json = False,
) -> None:
    """Show each type that has a schema, with its newest version."""
    for type, version in connect(connection).request("GET", "", area="/schemas").items():
        print_result(json, {"type": type, "version": version}, f"{type}  {version}")
