"""Runs zombies as child processes in local mode, each in a scratch folder of its own."""

import asyncio
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hivelet.base.children import Child, start_worker
from hivelet.errors import Reason
from hivelet.protocol.worker import local_tokens
from hivelet.protocol.worker.requests import PodExit
from hivelet.protocol.worker.settings import WorkerSettings
from hivelet.swarm.builder.launcher import LAUNCH_FAILED, LaunchFailed, Zombie


@dataclass(frozen=True)
class _ZombieProcess:
    child: Child
    folder: Path
    started_at: float


class Processes:
    """Launches zombies as child processes, each with a token that is derived from the builder's."""

    def __init__(self, settings: WorkerSettings, on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._on_change = on_change
        self._started: dict[str, _ZombieProcess] = {}

    async def zombies(self) -> list[Zombie]:
        found = []
        for id, started in self._started.items():
            status = started.child.status
            cause = PodExit.of(Reason.WORKER_LOST, f"The zombie exited with status {status}.") if status else None
            found.append(Zombie(id, time.monotonic() - started.started_at, status is not None, cause))
        return found

    async def start(self) -> None:
        id = uuid.uuid4().hex
        builder_token = self._settings.token_file.read_text()
        token = local_tokens.issue(builder_token, f"{builder_token.partition('.')[0]}:{id}")
        try:
            folder = Path(tempfile.mkdtemp(prefix="zombie-"))
            settings = self._settings.model_copy(update={"token_file": folder / "token"})
            settings.token_file.write_text(token)
            child = await start_worker(folder, {"HOME": str(folder), **settings.environment()})
        except OSError as error:
            raise LaunchFailed(LAUNCH_FAILED, str(error)) from None
        child.exited.add_done_callback(lambda _: self._on_change())
        self._started[id] = _ZombieProcess(child, folder, time.monotonic())

    async def remove(self, id: str) -> None:
        started = self._started.pop(id)
        await started.child.kill()
        await asyncio.to_thread(shutil.rmtree, started.folder, ignore_errors=True)

    async def watch(self) -> None:
        try:
            await asyncio.Future()
        finally:
            # A sandbox would otherwise wait for calls that no builder watches over.
            await asyncio.gather(*(each.child.kill() for each in self._started.values()))
