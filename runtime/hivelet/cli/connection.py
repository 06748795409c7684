"""Defines the flags that say which gateway a command talks to."""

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
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="The namespace. The default is the kube context's."),
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kube context to use, even if `dev` is running.")
    ] = None,
    kubeconfig: Annotated[Path | None, typer.Option(metavar="FILE", help="The kubeconfig file to use.")] = None,
    platform_namespace: Annotated[
        str, typer.Option(metavar="NAME", help="The namespace where the chart is installed.")
    ] = ConnectionOptions.platform_namespace,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="Call this gateway with the token in HIVELET_TOKEN, without Kubernetes."
        ),
    ] = None,
) -> ConnectionOptions:
    if url is not None and (context or kubeconfig):
        raise typer.BadParameter("It does not go with `--context` or `--kubeconfig`.", param_hint="--url")
    return ConnectionOptions(namespace, context, kubeconfig, platform_namespace, url)


def connect(connection: ConnectionOptions, *, cluster: bool = False) -> "Remote":
    """Signs in to the gateway. The client is imported here, so that `--help` stays quick."""
    from hivelet.client.connect import connect

    return connect(connection, cluster=cluster)


def remotely(command: Callable[..., None], *, takes_url: bool = True) -> Callable[..., None]:
    """Decorates a command that talks to a gateway.

    It replaces the parameter `connection` with the flags of `ConnectionOptions`, and prints errors without a traceback.
    """
    flags = {name: each for name, each in inspect.signature(_options).parameters.items() if takes_url or name != "url"}

    @wraps(command)
    def run(**given: Any) -> None:
        connection = _options(**{name: given.pop(name) for name in flags})
        with plain_errors():
            command(connection=connection, **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "connection"]
    signature = inspect.Signature([*own, *flags.values()])
    run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    vars(run)["__signature__"] = signature
    return run


def through_kubernetes(command: Callable[..., None]) -> Callable[..., None]:
    """Does what `remotely` does for a command that needs the API server, and so takes no `--url`."""
    return remotely(command, takes_url=False)
