"""Says which gateway to talk to. It imports nothing heavy, so the command line can load it before it parses flags."""

import shlex
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ConnectionOptions:
    """Holds the flags that select a gateway.

    Without a URL, a context or a kubeconfig, a running `hivelet dev` is preferred to kubectl's cluster.
    """

    namespace: str | None = None
    context: str | None = None
    kubeconfig: Path | None = None
    platform_namespace: str = "hivelet-system"
    url: str | None = None

    @property
    def flags(self) -> str:
        """Returns the flags that a suggested command needs to reach the same gateway."""
        given = {name: value for name, value in vars(self).items() if value != getattr(ConnectionOptions, name)}
        return "".join(f" --{name.replace('_', '-')} {shlex.quote(str(value))}" for name, value in given.items())
