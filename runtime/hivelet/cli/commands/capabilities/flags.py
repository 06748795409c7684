"""Defines the flags of `hivelet capabilities` and `hivelet recommend`."""

from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hivelet import limits
from hivelet.cli.connection import Json, connect, remotely
from hivelet.cli.errors import plain_errors
from hivelet.cli.output.text import printable, table
from hivelet.client.options import ConnectionOptions
from hivelet.client.query import query_of
from hivelet.errors import BadValue, suggest

if TYPE_CHECKING:
    from hivelet.capabilities import ModelProfile

capabilities = typer.Typer(help="Measure models, see their scores, and match them to a task.", no_args_is_help=True)
recommend_command = typer.Typer()

Source = Annotated[
    list[str] | None,
    typer.Option(metavar="FROM", help="`seed` (the default), `live`, a catalog file, or manifests. Repeatable."),
]
Require = Annotated[
    list[str] | None, typer.Option(metavar="DIMENSION=N", help="The lowest score that the task needs. Repeatable.")
]
Weight = Annotated[
    list[str] | None, typer.Option(metavar="DIMENSION=N", help="The weight of a requirement. Repeatable.")
]


class Prefer(StrEnum):
    CHEAPEST = "cheapest"
    FASTEST = "fastest"
    VALUE = "value"


def _models(source: list[str] | None, connection: ConnectionOptions) -> list["ModelProfile"]:
    from hivelet.cli.commands.capabilities.sources import models_in

    return models_in(source or ["seed"], lambda: connect(connection).request("GET", "", area="/models"))


def _figures(model: "ModelProfile") -> list[str]:
    return ["?" if value is None else f"{value:.3g}" for value in (model.usd, model.seconds)]


@capabilities.command()
def profile(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A LiteLLM model name.")],
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="The URL of the model's server.")] = None,
    n_min: Annotated[
        int | None,
        typer.Option(
            min=1, max=limits.PROBE_SAMPLES, metavar="N", help="The fewest samples of each probe. The default is 10."
        ),
    ] = None,
    n_max: Annotated[
        int | None,
        typer.Option(
            min=1, max=limits.PROBE_SAMPLES, metavar="N", help="The most samples of each probe. The default is 40."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="F", help="The catalog to write, or a manifest if F ends in .yaml. Run again to resume."),
    ] = None,
    dimension: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Measure only this dimension. Repeatable.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed of the samples.")] = 0,
    temperature: Annotated[
        float,
        typer.Option(
            min=0, metavar="T", help="The temperature of every call. 0 is not sent to a model that refuses it."
        ),
    ] = 0,
    max_tokens: Annotated[int, typer.Option(min=1, metavar="N", help="The longest reply, in tokens.")] = 4096,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long to wait for one reply. The default is 300.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, max=10, metavar="N", help="How many calls to make at a time.")] = 1,
    yes: Annotated[bool, typer.Option("--yes", help="Run the programs that the model writes, without asking.")] = False,
    json: Json = False,
) -> None:
    """Measure a model's scores with automatically checked probes."""
    from hivelet.capabilities.measurement import Measurement
    from hivelet.capabilities.profiles import DIMENSIONS
    from hivelet.cli.commands.capabilities import sources
    from hivelet.cli.commands.project import inputs

    with plain_errors():
        n_max = n_max or max(40, n_min or 0)
        if (n_min := n_min or min(10, n_max)) > n_max:
            raise BadValue(f"`--n-min` is {n_min}, and `--n-max` only {n_max}. Lower the one, or raise the other.")
        names = list(map(sources.dimension, dimension or DIMENSIONS))
        for name in set(names) - set(DIMENSIONS):
            raise BadValue(f"There is no dimension `{name}`. {suggest(name, DIMENSIONS)}")
        from hivelet.gateway.features.models.litellm_client import takes_temperature

        sent = temperature if temperature or takes_temperature(model) else None
        spec = inputs.model_spec(model, base_url, temperature=sent, max_tokens=max_tokens, timeout=timeout)
        how = {"seed": seed, "n_min": n_min, "n_max": n_max, "parallel": parallel, "dimensions": names}
        from hivelet.cli.commands.capabilities.profile import measure_model
        from hivelet.cli.commands.capabilities.profile_files import ProfileFile

        status = measure_model(ProfileFile(spec, output), Measurement(profile=model, **how), yes, json)
    raise typer.Exit(status)


@capabilities.command("list")
@remotely
def list_models(
    connection: ConnectionOptions,
    source: Source = None,
    json: Json = False,
) -> None:
    """Show every model's scores."""
    from hivelet.capabilities.files import as_entry
    from hivelet.capabilities.profiles import DIMENSIONS

    models = _models(source, connection)
    if json:
        return typer.echo("\n".join(dumps(as_entry(model)) for model in models))
    rows = []
    for each in models:
        scores = [f"{each.capabilities[name]:.2f}" if name in each.capabilities else "?" for name in DIMENSIONS]
        rows.append([each.model, *scores, *_figures(each), each.source, str(each.samples)])
    short = ["CODE", "TOOLS", "REASON", "PLAN", "JSON", "CONTEXT", "FOLLOW"]
    return table(["MODEL", *short, "USD", "SECONDS", "SOURCE", "SAMPLES"], rows)


@capabilities.command()
@remotely
def show(
    connection: ConnectionOptions,
    models: Annotated[list[str] | None, typer.Argument(metavar="[MODEL...]", help="The default is all.")] = None,
    source: Source = None,
    require: Require = None,
    weight: Weight = None,
    radar: Annotated[Path | None, typer.Option(metavar="F.png", help="Save a radar chart.")] = None,
    json: Json = False,
) -> None:
    """Show models' scores as bars, with a task's requirements marked on them."""
    from hivelet.capabilities.files import as_entry
    from hivelet.cli.commands.capabilities import sources
    from hivelet.cli.output import bars
    from hivelet.cli.output.radar import draw

    task = sources.task_of(require or [], weight or []) if require or weight else None
    found = _models(source, connection)
    found = sources.named(found, models) if models else found
    if radar:
        draw(found, task, radar)
    for model in found:
        typer.echo(dumps(as_entry(model))) if json else bars.show(model, task)


@capabilities.command()
@remotely
def match(
    connection: ConnectionOptions,
    require: Require = None,
    weight: Weight = None,
    prefer: Annotated[Prefer, typer.Option(help="How to choose among equal scores.")] = Prefer.CHEAPEST,
    max_usd: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="The most that a typical call may cost.")
    ] = None,
    max_seconds: Annotated[
        float | None, typer.Option(min=0, metavar="N", help="The longest that a typical call may take.")
    ] = None,
    source: Source = None,
    json: Json = False,
) -> None:
    """Rank the models for a task, the best fit first."""
    from hivelet.capabilities import select_model
    from hivelet.capabilities.reasons import reason_for
    from hivelet.cli.commands.capabilities.sources import task_of

    task = task_of(require or [], weight or [])
    if not task.capabilities:
        raise BadValue("Say what the task needs, such as `--require reasoning=0.6`.")
    models = _models(source, connection)
    found = select_model(task, models, prefer=prefer.value, max_usd=max_usd, max_seconds=max_seconds)
    if json:
        ranked = ({"model": each.model_name, "score": each.score, "gaps": each.gaps} for each in found.ranked)
        return typer.echo("\n".join(map(dumps, ranked)))
    rows = []
    for each in found.ranked:
        gaps = ", ".join(f"{name} {gap:.2f}" for name, gap in each.gaps.items())
        rows.append([each.model_name, f"{each.score:.3f}", *_figures(each.model), gaps])
    typer.echo(printable(reason_for(found, prefer, "the task's needs")) + "\n")
    return table(["MODEL", "SCORE", "USD", "SECONDS", "GAPS"], rows)


@recommend_command.command()
@remotely
def recommend(
    connection: ConnectionOptions,
    purpose: Annotated[
        str | None, typer.Argument(metavar="[PURPOSE]", help="coding, math, proposal or general. The default is all.")
    ] = None,
    json: Json = False,
) -> None:
    """Show the best models and agents for a purpose, from live data."""
    from hivelet.capabilities.purposes import PURPOSES
    from hivelet.protocol.discovery import Recommendation

    if purpose is not None and purpose not in PURPOSES:
        raise BadValue(f"There is no purpose `{purpose}`. {suggest(purpose, PURPOSES)}")
    remote = connect(connection)
    for each in [purpose] if purpose else PURPOSES:
        found = remote.request("GET", f"/recommendation{query_of(purpose=each)}", area="/models")
        typer.echo(dumps(found) if json else printable(str(Recommendation.model_validate(found))))
