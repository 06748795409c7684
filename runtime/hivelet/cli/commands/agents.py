"""Implements `hivelet agents`."""

from json import dumps
from typing import Annotated

import typer

from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.output.text import note, print_json, printable, section, table
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of

agents = typer.Typer(help="Find agents, and see whether they work.", no_args_is_help=True)


@agents.command("list")
@remotely
def list_(connection: ConnectionOptions, json: Json = False) -> None:
    """Show each Agent and Swarm with its health, models, tools and version."""
    from hivelet.protocol.api import AgentReport

    remote = connect(connection)
    found = list(map(AgentReport.model_validate, remote.request("GET", "/agents")))
    if error := remote.request("GET", "").get("reload_error"):
        note(f"{error}\nThe files that you last saved have this error, so the earlier ones still apply.")
    if not found:
        note(f"`{remote.namespace}` has no Agent or Swarm that you may see.")
    elif json:
        for each in found:
            print_json(each.model_dump(mode="json"))
    else:
        rows = [
            [
                each.name,
                each.kind,
                each.state,
                each.version or "-",
                each.manifest,
                *(", ".join(names) or "-" for names in (each.models, each.code_tools + each.tools)),
            ]
            for each in found
        ]
        table(["NAME", "KIND", "STATE", "VERSION", "MANIFEST", "MODELS", "TOOLS"], rows)
        for each in found:
            section(each.name, "\n".join(f"{one.reason}: {one.message}\n{one.detail}".strip() for one in each.problems))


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
