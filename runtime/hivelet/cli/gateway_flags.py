"""The flags that say which gateway a command talks to."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

if TYPE_CHECKING:
    from hivelet.cli.remote import Remote

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The default is the context's.")
]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="A kube context, in place of a running `dev`.")]
Kubeconfig = Annotated[Path | None, typer.Option(metavar="FILE", help="As for kubectl.")]
Platform = Annotated[str, typer.Option(metavar="NAME", help="Where the chart is installed.")]
Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON for each.")]
PLATFORM = "hivelet-system"


def connect(
    namespace: str | None, context: str | None, kubeconfig: Path | None, platform: str, *, cluster: bool = False
) -> "Remote":
    from hivelet.cli import remote

    return remote.connect(remote.Where(namespace, context, kubeconfig, platform), cluster=cluster)


def query_of(**given: object) -> str:
    return "?" + urlencode({name: value for name, value in given.items() if value is not None}, errors="replace")
