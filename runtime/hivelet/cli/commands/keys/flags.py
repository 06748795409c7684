"""Defines the flags of `hivelet keys`."""

from enum import StrEnum
from typing import Annotated

import typer

from hivelet.cli.connection import Json, through_kubernetes
from hivelet.client.options import ConnectionOptions

keys = typer.Typer(help="Give a chat UI or a CI job a key that you can revoke.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The key's name, such as open-webui.")]


class KeyRole(StrEnum):
    """Names the chart's ClusterRoles that a key can make use of, without their prefix `hivelet-`."""

    CALLER = "caller"
    READER = "reader"
    USAGE_READER = "usage-reader"
    CANCELER = "canceler"
    EVALUATOR = "evaluator"
    PUBLISHER = "publisher"
    SCHEMA_AUTHOR = "schema-author"
    APPROVER = "approver"


@keys.command()
@through_kubernetes
def create(
    connection: ConnectionOptions,
    name: Name,
    role: Annotated[
        list[KeyRole] | None, typer.Option(help="What the key may do. Repeat it for several. The default is caller.")
    ] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Limit the key to this Agent or Swarm. Repeat it for several."),
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, metavar="N", help="Let the key expire. By default it does not.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from hivelet.cli.commands.keys.keys import ApiKeys

    ApiKeys(connection).create(name, sorted(set(map(str, role or [KeyRole.CALLER]))), sorted(set(to or [])), days, json)


@keys.command("list")
@through_kubernetes
def list_keys(connection: ConnectionOptions, json: Json = False) -> None:
    """Show the namespace's keys, without their values."""
    from hivelet.cli.commands.keys.keys import ApiKeys

    ApiKeys(connection).show(json)


@keys.command()
@through_kubernetes
def revoke(connection: ConnectionOptions, name: Name, json: Json = False) -> None:
    """Delete a key. Every gateway refuses it within 10 seconds."""
    from hivelet.cli.commands.keys.keys import ApiKeys

    ApiKeys(connection).revoke(name, json)
