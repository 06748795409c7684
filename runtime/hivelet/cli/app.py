"""The commands and their flags. Each imports what it needs, so that `--help` is quick."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli import agents_app, capabilities_app, events_app, guardian_app, memory_app
from hivelet.cli.errors import plain_errors
from hivelet.cli.status import Exit

app = typer.Typer(
    help="Durable AI agents and swarms, on Kubernetes or a laptop.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(guardian_app.app)
app.add_typer(events_app.events, name="events")
app.add_typer(events_app.schemas, name="schemas")
app.add_typer(agents_app.agents, name="agents")
app.add_typer(memory_app.memory, name="memory")
app.add_typer(capabilities_app.capabilities, name="capabilities")
app.command()(capabilities_app.recommend)

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Manifest files, or folders of them.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="A LiteLLM model to use for every model call.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The server of --model.")]
Secrets = Annotated[
    list[str] | None,
    typer.Option("--secret", metavar="NAME/KEY=VARIABLE", help="Takes a Secret's key from a variable."),
]


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a small swarm that runs as it is, with no model."""
    from hivelet.cli.authoring import write_scaffold

    with plain_errors():
        write_scaffold(folder)


@app.command()
def validate(paths: Paths) -> None:
    """Check manifests as the cluster would."""
    from hivelet.cli.authoring import validate_paths

    with plain_errors():
        validate_paths(paths)


@app.command()
def run(
    paths: Paths,
    goal: Annotated[str | None, typer.Option(metavar="TEXT", help="What to do, in place of the Runs found.")] = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="The Agent or Swarm to ask.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    file: Annotated[list[Path] | None, typer.Option(metavar="F", help="A file or folder for inputs/.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to save the files that come back.")] = None,
    secret: Secrets = None,
    yes: Annotated[bool, typer.Option("--yes", help="Say yes to every approval.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one line of JSON for each run.")] = False,
) -> None:
    """Start locally, do the goal or else the Runs found, and stop."""
    from hivelet.cli import inputs

    with plain_errors():
        project = inputs.project(paths, model, base_url, secret or [])
        requests = inputs.requests(project, goal, to, file or [])
        from hivelet.cli.running import Options, run_all

        status = run_all(project, requests, Options(out, yes, json))
    raise typer.Exit(status)


@app.command()
def dev(
    paths: Paths,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1.")] = 8080,
    model: Model = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
) -> None:
    """Stay up on loopback, with the state in .hivelet/."""
    from hivelet.cli import inputs

    with plain_errors():
        project = inputs.project(paths, model, base_url, secret or [])
        from hivelet.cli.dev import stay_up

        stay_up(project, port)


class ServerRole(StrEnum):
    OPERATOR = "operator"
    GUARDIAN = "guardian"
    GATEWAY = "gateway"
    WORKER = "worker"


@app.command()
def serve(role: ServerRole) -> None:
    """Run one of the platform's processes. The chart and the operator start these."""
    if role is ServerRole.WORKER:
        import_module("hivelet.swarm.roles").serve()
        return
    import logging
    import sys

    import uvloop
    from pydantic import ValidationError

    from hivelet.errors import HiveletError
    from hivelet.process import audit_to, log_to_stderr

    log_to_stderr()
    audit_to(logging.StreamHandler(sys.stdout))
    modules = {"operator": "hivelet_operator.main", "guardian": "hivelet_operator.webhook"}
    module = import_module(modules.get(role, "hivelet.gateway.cluster"))
    try:
        settings = module.Settings()
    except ValidationError as error:
        names = ", ".join(f"HIVELET_{str(each['loc'][0]).upper()}" for each in error.errors())
        typer.echo(f"The {role} runs in a cluster, and needs a valid {names}. Install the chart.", err=True)
        raise typer.Exit(Exit.BAD_INPUT) from None
    try:
        uvloop.run(module.serve(settings))
    except* HiveletError as errors:
        cause: BaseException = errors
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        sys.exit(f"The {role} cannot go on. {cause}")
