"""The flags that say which gateway a command talks to."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hivelet.cli.errors import plain_errors
from hivelet.client.options import ConnectionOptions

if TYPE_CHECKING:
    from hivelet.client.remote import Remote

Json = Annotated[bool, typer.Option("--json", help="Print JSON, one line for each result.")]


def _options(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The default is the context's.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="A kube context, in place of a running `dev`.")
    ] = None,
    kubeconfig: Annotated[Path | None, typer.Option(metavar="FILE", help="As for kubectl.")] = None,
    platform_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="Where the chart is installed.")
    ] = ConnectionOptions.platform_namespace,
) -> ConnectionOptions:
    return ConnectionOptions(namespace, context, kubeconfig, platform_namespace)


def connect(where: ConnectionOptions, *, cluster: bool = False) -> "Remote":
    """Signs in to the gateway. The client is imported only now, so that `--help` stays quick."""
    from hivelet.client import remote

    return remote.connect(where, cluster=cluster)


def remotely(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `ConnectionOptions`, in place of its parameter `where`, and plain errors."""
    flags = inspect.signature(_options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        where = _options(**{name: given.pop(name) for name in flags})
        with plain_errors():
            command(where=where, **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "where"]
    signature = inspect.Signature([*own, *flags.values()])
    run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    vars(run)["__signature__"] = signature
    return run
