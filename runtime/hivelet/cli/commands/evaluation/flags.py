"""Defines the flags of `hivelet eval`."""

from pathlib import Path
from typing import Annotated

import typer

from hivelet.cli.commands.project.flags import BaseUrl, Model, Secrets
from hivelet.cli.connection import Json, remotely
from hivelet.client.options import ConnectionOptions

eval_command = typer.Typer()
_PATHS = "Manifests to run locally. The default is a running `dev`, a cluster that a flag names, or else this folder."


@eval_command.command("eval")
@remotely
def evaluate(
    connection: ConnectionOptions,
    cases: Annotated[Path, typer.Option(metavar="FILE", help="The cases, in YAML, JSON Lines or CSV.")],
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help=_PATHS)] = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="The Agent or Swarm to evaluate.")] = None,
    models: Annotated[
        str | None, typer.Option(metavar="all|A,B", help="Run the cases on each of these profiles, and pick one.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1_000, metavar="N", help="How often to run each case.")] = 1,
    dry: Annotated[bool, typer.Option("--dry", help="Answer tools from each case's recording.")] = False,
    save: Annotated[Path | None, typer.Option(metavar="F", help="Save the results as JSON.")] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="F", help="Compare with results that were saved.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="F", help="Write a JUnit XML report.")] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="The profile that judges. The default is the strongest.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, max=32, metavar="N", help="How many cases run at a time.")] = 4,
    model: Model = None,
    base_url: BaseUrl = None,
    secret: Secrets = None,
    yes: Annotated[bool, typer.Option("--yes", help="Approve every request of the cases' runs.")] = False,
    json: Json = False,
) -> None:
    """Score an Agent or a Swarm on saved cases."""
    from hivelet.cli.commands.evaluation.command import EvalOptions, LocalOptions, run_cases

    options = EvalOptions(cases, to, models, repeat, dry, save, baseline, junit, judge, parallel, yes, json)
    raise SystemExit(run_cases(options, LocalOptions(paths or [], model, base_url, secret or []), connection))
