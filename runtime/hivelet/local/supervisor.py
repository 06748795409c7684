"""Does for standing workers what Deployments do in a cluster."""

import asyncio
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from hivelet.children import Child, start_worker
from hivelet.errors import HiveletError, Reason
from hivelet.link.records import Failure
from hivelet.link.settings import EXIT_BAD_CODE, WorkerSettings
from hivelet.local.identity import LocalTokens
from hivelet.local.project import Project
from hivelet.resources.common import KeyRef
from hivelet.resources.seats import Role, Seat

_LONGEST_PAUSE_SECONDS, _HOLD_SECONDS = 5, 20
Hold = Callable[[str, Seat, Failure | None], Awaitable[None]]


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
    """It is also where the gateway's keys come from, since a reload may change them."""

    environment_is_users = True

    def __init__(
        self,
        project: Project,
        tokens: LocalTokens,
        url: str,
        scratch: Path,
        say: Callable[[str], None],
        hold: Hold | None = None,
    ) -> None:
        """With `hold`, code that does not load holds up its tasks until a reload. Without, it ends `serve`."""
        self._project = project
        self._tokens = tokens
        self._url = url
        self._scratch = scratch
        self._say = say
        self._hold = hold
        self._saves = 0
        self._reloaded = asyncio.Event()
        self.children: dict[tuple[str, Seat], Child] = {}

    async def get(self, namespace: str, ref: KeyRef) -> str:
        return await self._project.get(namespace, ref)

    def reload(self, project: Project, *, modules: bool) -> None:
        """`modules`: whether a Python file has changed."""
        self._project, self._saves = project, self._saves + modules
        self._reloaded.set()

    def _wanted(self) -> dict[tuple[str, Seat], object]:
        """Each worker, with all that it reads at its start."""
        project, wanted = self._project, dict[tuple[str, Seat], object]()
        for namespace, catalog in project.catalogs().items():
            for seat in catalog.seats():
                standing = seat.role is not Role.ZOMBIE and catalog.needs_worker(seat)
                if standing and not catalog.suspended(seat.owner) and str(seat) not in project.in_process:
                    wanted[namespace, seat] = None
        for agent in project.agents():
            if (key := (agent.namespace, Seat(agent.name, Role.AGENT))) in wanted:
                code, values = agent.spec.code, [project.variable(agent.namespace, each) for each in agent.spec.env]
                files = code and (
                    project.manifests.config_maps.get((agent.namespace, code.config_map or "")),
                    code.module and self._saves,
                )
                wanted[key] = (agent.spec.code_version, agent.spec.events, values, files)
        return wanted

    async def serve(self) -> None:
        running: dict[tuple[str, Seat], tuple[object, asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                self._reloaded.clear()
                project, wanted = self._project, self._wanted()
                stale = [key for key, (loaded, _) in running.items() if key not in wanted or wanted[key] != loaded]
                for _, task in map(running.pop, stale):
                    task.cancel()
                    await asyncio.wait([task])
                for key, loaded in wanted.items():
                    running[key] = running.get(key) or (loaded, group.create_task(self._keep_up(*key, project)))
                await self._reloaded.wait()

    def _environment(self, namespace: str, seat: Seat, folder: Path, project: Project) -> dict[str, str]:
        settings = WorkerSettings(gateway_url=self._url, token_file=folder / "token")
        settings.token_file.write_text(self._tokens.for_worker(namespace, seat))
        if seat.role is not Role.AGENT:
            return settings.environment()
        agent = project.agent(namespace, seat.owner)
        own = {variable.name: project.variable(namespace, variable) for variable in agent.spec.env}
        more = {"code_dir": project.code_folder(agent, folder), "rehearse": project.rehearse}
        return own | settings.model_copy(update=more).environment()

    async def _give_up(self, namespace: str, seat: Seat, project: Project) -> None:
        where = project.manifests.document(project.agent(namespace, seat.owner))
        problem = where.problem(("spec", "code"), "The code does not load. Mend the error above.")
        if self._hold is None:
            raise HiveletError(Reason.INVALID_CODE, str(problem))
        self._say(str(problem))
        why = Failure.of(Reason.INVALID_CODE, "Its code does not load: see `hivelet dev --logs`. Mend it, and save.")
        try:
            while True:
                await self._hold(namespace, seat, why)
                await asyncio.sleep(_HOLD_SECONDS)
        finally:
            await self._hold(namespace, seat, None)

    async def _keep_up(self, namespace: str, seat: Seat, project: Project) -> None:
        folder = Path(tempfile.mkdtemp(prefix=f"{seat.role}-", dir=self._scratch))
        environment = self._environment(namespace, seat, folder, project)
        pause = 0.0
        while True:
            started = time.monotonic()
            status = await self._run(namespace, seat, folder, environment)
            if status == EXIT_BAD_CODE:
                await self._give_up(namespace, seat, project)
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
