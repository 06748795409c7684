"""Does for standing workers what Deployments do in a cluster."""

import asyncio
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from hivelet.children import Child, start_worker
from hivelet.errors import HiveletError, Reason
from hivelet.link.settings import EXIT_BAD_CODE, WorkerSettings
from hivelet.local.identity import LocalTokens
from hivelet.local.project import Project
from hivelet.resources.catalog import Role, Seat

_LONGEST_PAUSE_SECONDS = 5


class _Lines(asyncio.Protocol):
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._rest = b""
        self.closed = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            self._say(line.decode(errors="replace"))

    def connection_lost(self, error: Exception | None) -> None:
        if self._rest:
            self.data_received(b"\n")
        self.closed.set_result(None)


class Supervisor:
    def __init__(
        self, project: Project, tokens: LocalTokens, url: str, scratch: Path, say: Callable[[str], None]
    ) -> None:
        self._project = project
        self._tokens = tokens
        self._url = url
        self._scratch = scratch
        self._say = say
        self._agents = {(agent.namespace, agent.name): agent for agent in project.agents()}
        self.children: dict[tuple[str, Seat], Child] = {}

    async def serve(self) -> None:
        """Runs until an agent's code turns out not to load."""
        async with asyncio.TaskGroup() as group:
            for namespace, catalog in self._project.catalogs().items():
                for seat in catalog.seats():
                    standing = seat.role is not Role.ZOMBIE and catalog.needs_worker(seat)
                    if standing and not catalog.suspended(seat.owner) and str(seat) not in self._project.in_process:
                        group.create_task(self._keep_up(namespace, seat))

    def _environment(self, namespace: str, seat: Seat, folder: Path) -> dict[str, str]:
        settings = WorkerSettings(gateway_url=self._url, token_file=folder / "token")
        settings.token_file.write_text(self._tokens.for_worker(namespace, seat))
        if seat.role is not Role.AGENT:
            return settings.environment()
        agent = self._agents[namespace, seat.owner]
        own = {variable.name: self._project.variable(namespace, variable) for variable in agent.spec.env}
        more = {"code_dir": self._project.code_folder(agent, folder), "rehearse": self._project.rehearse}
        return own | settings.model_copy(update=more).environment()

    async def _keep_up(self, namespace: str, seat: Seat) -> None:
        folder = Path(tempfile.mkdtemp(prefix=f"{seat.role}-", dir=self._scratch))
        environment = self._environment(namespace, seat, folder)
        pause = 0.0
        while True:
            started = time.monotonic()
            status = await self._run(namespace, seat, folder, environment)
            if status == EXIT_BAD_CODE:
                where = self._project.manifests.document(self._agents[namespace, seat.owner])
                problem = where.problem(("spec", "code"), "The code does not load. Mend the error above.")
                raise HiveletError(Reason.INVALID_CODE, str(problem))
            self._say(f"{seat} exited with status {status}. Starting it again.")
            brief = time.monotonic() - started < _LONGEST_PAUSE_SECONDS
            pause = min(pause * 2 + 0.1, _LONGEST_PAUSE_SECONDS) if brief else 0
            await asyncio.sleep(pause)

    async def _run(self, namespace: str, seat: Seat, folder: Path, environment: dict[str, str]) -> int:
        ours, theirs = os.pipe()
        with os.fdopen(theirs, "wb"):
            pipe, lines = await asyncio.get_running_loop().connect_read_pipe(
                lambda: _Lines(lambda line: self._say(f"[{seat}] {line}")), os.fdopen(ours, "rb")
            )
            self.children[namespace, seat] = child = await start_worker(folder, environment, theirs)
        try:
            return await asyncio.shield(child.exited)
        finally:
            await child.kill()
            # A builder's zombies write to this pipe too, so its end means that they are gone as well.
            await asyncio.wait([lines.closed], timeout=2)
            pipe.close()
