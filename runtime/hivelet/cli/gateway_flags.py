"""The flags that say which gateway a command talks to."""

import inspect
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlencode

import typer

from hivelet.cli.errors import plain_errors

if TYPE_CHECKING:
    from hivelet.cli.remote import Remote

Json = Annotated[bool, typer.Option("--json", help="Print JSON, one line for each result.")]


@dataclass(frozen=True)
class Where:
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The default is the context's.")
    ] = None
    context: Annotated[
        str | None, typer.Option(metavar="NAME", help="A kube context, in place of a running `dev`.")
    ] = None
    kubeconfig: Annotated[Path | None, typer.Option(metavar="FILE", help="As for kubectl.")] = None
    platform_namespace: Annotated[str, typer.Option(metavar="NAME", help="Where the chart is installed.")] = (
        "hivelet-system"
    )

    @property
    def flags(self) -> str:
        """For a command that is suggested to the user."""
        given = {name: value for name, value in vars(self).items() if value != getattr(Where, name)}
        return "".join(f" --{name.replace('_', '-')} {shlex.quote(str(value))}" for name, value in given.items())

    def connect(self, *, cluster: bool = False) -> "Remote":
        from hivelet.cli import remote

        return remote.connect(self, cluster=cluster)


def remotely(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the flags of `Where`, in place of its parameter `where`, and plain errors."""
    flags = inspect.signature(Where).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        where = Where(**{name: given.pop(name) for name in flags})
        with plain_errors():
            command(where=where, **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "where"]
    signature = inspect.Signature([*own, *flags.values()])
    run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    vars(run)["__signature__"] = signature
    return run


def query_of(**given: object) -> str:
    return "?" + urlencode({name: value for name, value in given.items() if value is not None}, errors="replace")
