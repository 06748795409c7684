"""The seam between the builder and what a zombie runs in."""

from dataclasses import dataclass
from typing import Protocol

from hivelet.errors import HiveletError
from hivelet.protocol.journal import Failure
from hivelet.protocol.worker.requests import PodExit

LAUNCH_FAILED = "LaunchFailed"


@dataclass(frozen=True)
class Zombie:
    id: str
    age_seconds: float
    exited: bool = False
    cause: PodExit | None = None
    """Why it died or cannot start. None for a live one, and after a clean exit."""
    holdup: Failure | None = None
    """Why it has not started yet, though it still may."""
    outdated: bool = False


class LaunchFailed(HiveletError):
    pass


class Launcher(Protocol):
    async def zombies(self) -> list[Zombie]: ...

    async def start(self) -> None: ...

    async def remove(self, id: str) -> None: ...

    async def watch(self) -> None:
        """Runs for ever, and reports each change to the callback that the launcher was made with."""
