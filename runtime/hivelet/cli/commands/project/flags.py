"""Defines the flags of `hivelet init`, `add`, `validate`, `run`, `dev`, `deploy`, `doctor` and `version`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from hivelet import __version__
from hivelet.cli.connection import Json, remotely, through_kubernetes
from hivelet.cli.errors import plain_errors
from hivelet.cli.output.text import print_result
from hivelet.client.options import ConnectionOptions

project_commands = typer.Typer()
add = typer.Typer(help="Add to a folder of manifests.", no_args_is_help=True)

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[PATH...]", help="Manifest files, folders of them, or -. The default is here."),
]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="A LiteLLM model to use for every model call.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The URL of the server for --model.")]
Secrets = Annotated[
    list[str] | None,
    typer.Option("--secret", metavar="NAME/KEY=VARIABLE", help="Take a Secret's key from an environment variable."),
]


@project_commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    template: Annotated[
        Literal["swarm", "desk", "assistant", "kubernetes"],
        typer.Option(
            help="swarm: zombies on a plan. desk: a Python package with an approval. assistant: a model with memory. "
            "kubernetes: a troubleshooter for a namespace."
        ),
    ] = "swarm",
    json: Json = False,
) -> None:
    """Write a small project. The first two templates need no model."""
    from hivelet.cli.commands.project.init import write_scaffold

    with plain_errors():
        write_scaffold(folder, template, json)


@add.command()
def agent(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    code: Annotated[bool, typer.Option(help="Write a Python file too, or use a model in a tool loop.")] = True,
    json: Json = False,
) -> None:
    """Write an Agent."""
    from hivelet.cli.commands.project.init import add_agent

    with plain_errors():
        add_agent(name, folder, code, json)


@add.command("mcp")
def mcp_servers(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The `mcpServers` JSON from a server's README, or -.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    json: Json = False,
) -> None:
    """Write a ToolServer for each server in an `mcpServers` configuration."""
    from hivelet.cli.commands.project.init import add_tool_servers

    with plain_errors():
        add_tool_servers(file, folder, json)


@project_commands.command()
def validate(
    paths: Paths = None,
    schema: Annotated[bool, typer.Option("--schema", help="Just print the JSON Schema, for an editor.")] = False,
    json: Json = False,
) -> None:
    """Check manifests as the cluster would."""
    if schema:
        from hivelet.resources.editors import editor_schema

        return print_result(True, editor_schema(), "")
    from hivelet.cli.commands.project.init import validate_paths

    with plain_errors():
        return validate_paths(paths or [Path()], json)


@project_commands.command()
def run(
    paths: Paths = None,
    goal: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to do, instead of the manifests' Runs.")
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="The Agent or Swarm to ask.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    file: Annotated[list[Path] | None, typer.Option(metavar="F", help="A file or folder for inputs/.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to save the files that come back.")] = None,
    secret: Secrets = None,
    yes: Annotated[bool, typer.Option("--yes", help="Approve every request without asking.")] = False,
    json: Json = False,
) -> None:
    """Run a goal or the manifests' Runs locally, and then stop."""
    from hivelet.cli.commands.project import inputs

    with plain_errors():
        project = inputs.project(paths or [Path()], model, base_url, secret or [])
        requests = inputs.requests(project, goal, to, file or [])
        from hivelet.cli.commands.project.run import Options, run_all

        status = run_all(project, requests, Options(out, yes, json))
    raise typer.Exit(status)


@project_commands.command()
def dev(
    paths: Paths = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1.")] = 8080,
    model: Model = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Run in the background, once ready.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Show whether `dev` runs here, and its addresses.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Print the log of `dev`.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the running `dev`.")] = False,
    clean: Annotated[bool, typer.Option("--clean", help="With --stop: delete its state too.")] = False,
    json: Json = False,
) -> None:
    """Run the platform locally, and reload the files that you save. The state is in .hivelet/."""
    from hivelet.cli.commands.project import dev_background

    if detach + status + logs + stop > 1 or (clean and not stop):
        raise typer.BadParameter("Give one of `--detach`, `--status`, `--logs`, `--stop` and `--stop --clean`.")
    with plain_errors():
        if logs:
            dev_background.logs(json)
        elif stop:
            dev_background.stop(clean, json)
        elif status or (detach and dev_background.DETACHED not in os.environ):
            raise SystemExit(dev_background.status(json) if status else dev_background.detach(json))
        else:
            from hivelet.cli.commands.project import inputs
            from hivelet.cli.commands.project.dev import run_dev

            given = paths or [Path()]
            read = partial(inputs.project, given, model, base_url, secret or [], serves_webhooks=True)
            run_dev(given, read, port, json)


@project_commands.command()
@through_kubernetes
def deploy(
    connection: ConnectionOptions,
    paths: Paths = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Files to send although they are ignored by git.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the manifests, and touch no cluster.")] = False,
    timeout: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="How long to wait for Ready. 0 does not wait.")
    ] = 180,
    json: Json = False,
) -> None:
    """Send manifests to a cluster, with their code, data and requirements."""
    from hivelet.cli.commands.project.deploy import deploy_project

    raise SystemExit(deploy_project(paths or [Path()], connection, include or [], dry_run, timeout, json))


@project_commands.command()
@remotely
def doctor(connection: ConnectionOptions, paths: Paths = None, json: Json = False) -> None:
    """Find what is wrong with your set-up."""
    from hivelet.cli.commands.project.doctor import examine

    raise SystemExit(examine(paths or [Path()], connection, json))


@project_commands.command()
def version(json: Json = False) -> None:
    """Print the version."""
    print_result(json, {"version": __version__}, __version__)
