"""The flags of `hivelet events` and `hivelet schemas`."""

from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli.errors import plain_errors
from hivelet.cli.gateway_flags import PLATFORM, Context, Json, Kubeconfig, Namespace, Platform, connect

events = typer.Typer(help="Publish events, and deal with those that failed.", no_args_is_help=True)
schemas = typer.Typer(help="The registry of event schemas.", no_args_is_help=True)
Type = Annotated[str, typer.Argument(metavar="TYPE", help="Such as order.created.")]


@events.command()
def publish(
    type: Type,
    data: Annotated[str, typer.Argument(metavar="JSON", help="Its data.")] = "null",
    subject: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is about.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Publish one event, and print the run of each agent that handles it."""
    from hivelet.cli import eventing

    with plain_errors():
        eventing.publish(connect(namespace, context, kubeconfig, platform_namespace), type, data, subject)


@events.command()
def dead(
    json: Json = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Show the events whose handler failed."""
    from hivelet.cli import eventing

    with plain_errors():
        eventing.list_dead(connect(namespace, context, kubeconfig, platform_namespace), json)


@events.command("replay", help="Hand dead letters to their agent again.")
@events.command("drop", help="Throw dead letters away.")
def settle(
    command: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="As `hivelet events dead` shows them.")
    ] = None,
    all: Annotated[bool, typer.Option("--all", help="Every one.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    from hivelet.cli import eventing

    if bool(ids) == all:
        raise typer.BadParameter("Give the ids of dead letters, or `--all`.")
    with plain_errors():
        eventing.settle(connect(namespace, context, kubeconfig, platform_namespace), ids, str(command.info_name))


@schemas.command()
def register(
    type: Type,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A JSON Schema.")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Add a version of a type's schema."""
    from hivelet.cli import eventing

    with plain_errors():
        schema = eventing.read_schema(file)
        eventing.register(connect(namespace, context, kubeconfig, platform_namespace), type, schema)


@schemas.command()
def get(
    type: Type,
    version: Annotated[int | None, typer.Option(metavar="N", min=1, help="The default is the newest.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Print a schema."""
    from hivelet.cli import eventing

    with plain_errors():
        eventing.show_schema(connect(namespace, context, kubeconfig, platform_namespace), type, version)


@schemas.command("list")
def list_(
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    platform_namespace: Platform = PLATFORM,
) -> None:
    """Show each type that has a schema, with its newest version."""
    with plain_errors():
        for type, version in (
            connect(namespace, context, kubeconfig, platform_namespace).request("GET", "", area="/schemas").items()
        ):
            typer.echo(f"{type}  {version}")
