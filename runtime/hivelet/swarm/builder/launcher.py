"""Defines the interface through which the builder runs zombies, either as pods or as processes."""

from dataclasses import dataclass
from typing import Protocol

from hivelet.errors import HiveletError
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.requests import PodExit

LAUNCH_FAILED = "LaunchFailed"


@dataclass(frozen=True)
class Zombie:
    """Describes the current state of one zombie."""

    id: str
    age_seconds: float
    exited: bool = False
    cause: PodExit | None = None
    """Why the zombie died or cannot start. It is None for a live zombie, and after a clean exit."""
    pending_cause: Failure | None = None
    """Why the zombie has not started yet, although it still may."""
    outdated: bool = False
    """Whether the zombie was created from an older pod template."""


class LaunchFailed(HiveletError):
    """Raised when a launcher cannot start, list or remove zombies."""


class Launcher(Protocol):
    """Lists, starts and removes the zombies of one swarm."""

    async def zombies(self) -> list[Zombie]: ...

    async def start(self) -> None: ...

    async def remove(self, id: str) -> None: ...

    async def watch(self) -> None:
        """Runs forever, and reports each change to the callback that the launcher was created with."""
