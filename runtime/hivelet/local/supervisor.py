"""Starts, restarts and stops the long-running workers in local mode, as Deployments do in a cluster."""

import asyncio
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hivelet.base.children import Child, start_worker
from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.deployments import Deployments
from hivelet.gateway.storage.database import OUTAGES
from hivelet.local.identity import LocalTokens
from hivelet.local.project import Project
from hivelet.local.versions import Versions
from hivelet.protocol.journal import Failure
from hivelet.protocol.versions import OldVersion
from hivelet.protocol.worker.settings import EXIT_BAD_CODE, WorkerSettings
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import KeyRef

_LONGEST_PAUSE_SECONDS, _BLOCK_RENEWAL_SECONDS, _ROLLOUT_SECONDS = 5, 2, 30


class _Lines(asyncio.Protocol):
    def __init__(self, echo: Callable[[str], None]) -> None:
        self._echo = echo
        self._rest = b""
        self.closed = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            self._echo(line.decode(errors="replace"))

    def connection_lost(self, error: Exception | None) -> None:
        if self._rest:
            self.data_received(b"\n")
        self.closed.set_result(None)


@dataclass(frozen=True)
class Development:
    """Holds the services that `hivelet dev` has for code versions, and that a single `hivelet run` does not."""

    catalogs: Catalogs
    deployments: Deployments
    work_dir: Path


@dataclass(frozen=True)
class _DesiredWorker:
    """Identifies a worker by everything that it reads at its start, so that a change to any of that replaces it."""

    namespace: str
    pool: WorkerPool
    loaded: str = ""
    version: str | None = None
    old: OldVersion | None = field(default=None, compare=False)
    is_old: bool = False


class Supervisor:
    """Keeps one process running for each worker pool of a project.

    The gateway also reads its Secrets through the supervisor, because a reload may change them.
    """

    environment_is_users = True

    def __init__(
        self,
        project: Project,
        tokens: LocalTokens,
        url: str,
        scratch: Path,
        echo: Callable[[str], None],
        development: Development | None = None,
    ) -> None:
        """With `development`, code that does not load blocks its tasks until a reload. Without, it ends `serve`."""
        self._project = project
        self._tokens = tokens
        self._url = url
        self._scratch = scratch
        self._echo = echo
        self._development = development
        self._versions = Versions(development.catalogs, development.deployments) if development else None
        self._module_changes = 0
        self._reloaded = asyncio.Event()
        self.children: dict[tuple[str, WorkerPool], Child] = {}
        """The newest worker on the current code, by namespace and worker pool."""

    async def get(self, namespace: str, ref: KeyRef) -> str:
        """Returns a Secret's value for the gateway."""
        return await self._project.get(namespace, ref)

    def reload(self, project: Project, *, modules: bool) -> None:
        """Switches to a new version of the project. `modules` says whether a Python file has changed."""
        self._project, self._module_changes = project, self._module_changes + modules
        self._reloaded.set()

    def _current(self, project: Project) -> Iterator[_DesiredWorker]:
        for namespace, catalog in project.catalogs().items():
            for pool in catalog.pools():
                is_long_running = pool.role is not Role.ZOMBIE and catalog.needs_worker(pool)
                if is_long_running and not catalog.suspended(pool.owner) and str(pool) not in project.in_process:
                    yield (
                        self._agent(project, namespace, pool)
                        if pool.role is Role.AGENT
                        else _DesiredWorker(namespace, pool)
                    )

    def _agent(self, project: Project, namespace: str, pool: WorkerPool) -> _DesiredWorker:
        spec = project.agent(namespace, pool.owner).spec
        values = [project.variable(namespace, each) for each in spec.env]
        files = spec.code and (
            project.manifests.config_maps.get((namespace, spec.code.config_map or "")),
            spec.code.module and self._module_changes,
        )
        found = files and files[0] and files[0].content()
        loaded = digest(repr((spec.code_version, spec.events, values, found, files and files[1])))
        version = self._versions and self._versions.current.get(namespace, {}).get(pool.owner)
        return _DesiredWorker(namespace, pool, loaded, version.id if version else None)

    async def serve(self) -> None:
        running: dict[_DesiredWorker, asyncio.Event] = {}
        async with asyncio.TaskGroup() as group:

            def keep_only(wanted: set[_DesiredWorker], project: Project) -> None:
                for each in running.keys() - wanted:
                    running.pop(each).set()
                for each in wanted - running.keys():
                    group.create_task(self._keep_running(each, project, running.setdefault(each, asyncio.Event())))

            while True:
                self._reloaded.clear()
                project = self._project
                if self._versions:
                    await self._versions.read(project)
                current = set(self._current(project))
                following = group.create_task(self._follow(current, partial(keep_only, project=project)))
                await self._reloaded.wait()
                following.cancel()

    async def _follow(self, current: set[_DesiredWorker], keep_only: Callable[[set[_DesiredWorker]], None]) -> None:
        """Keeps the current workers running, and also one for each old version for as long as a task needs it."""
        if (versions := self._versions) is None:
            keep_only(current)
            return
        served = {(each.namespace, each.pool.owner) for each in current}
        old: dict[str, set[_DesiredWorker]] = {}

        async def follow(namespace: str) -> None:
            # `versions.needed` waits for a change. No real answer equals this value, so the first call returns at once.
            needed = {"": 0}
            stored, renewed = list[OldVersion](), -math.inf
            while True:
                try:
                    unknown = {queue for queue in needed if "@" in queue} - {each.queue for each in stored}
                    if unknown or time.monotonic() > renewed + _ROLLOUT_SECONDS:
                        stored, renewed = await versions.roll_out(namespace), time.monotonic()
                    needed = await versions.needed(namespace, needed)
                except (*OUTAGES, HiveletError):
                    await asyncio.sleep(1)
                    continue
                old[namespace] = {
                    _DesiredWorker(
                        namespace, WorkerPool(each.agent, Role.AGENT), version=each.version.id, old=each, is_old=True
                    )
                    for each in stored
                    if needed.get(each.queue) and (namespace, each.agent) in served
                }
                # No worker starts before the gateway has its version.
                if old.keys() >= versions.current.keys():
                    keep_only(current.union(*old.values()))

        if not versions.current:
            keep_only(current)
        await asyncio.gather(*map(follow, versions.current))

    def _environment(self, wanted: _DesiredWorker, folder: Path, project: Project) -> dict[str, str]:
        namespace, pool = wanted.namespace, wanted.pool
        settings = WorkerSettings(gateway_url=self._url, token_file=folder / "token")
        settings.token_file.write_text(self._tokens.for_worker(namespace, pool))
        if pool.role is not Role.AGENT:
            return settings.environment()
        agent = project.agent(namespace, pool.owner)
        if wanted.old:
            agent = agent.model_copy(update={"spec": wanted.old.version.applied_to(agent.spec)})
        variables = {variable.name: project.variable(namespace, variable) for variable in agent.spec.env}
        more = {
            "code_dir": project.code_folder(agent, folder),
            "replay_check": project.replay_check,
            "code_version": wanted.version,
            "old_version": wanted.is_old,
            "work_dir": self._development.work_dir if self._development else self._scratch,
        }
        return variables | settings.model_copy(update=more).environment()

    async def _report_bad_code(self, wanted: _DesiredWorker, project: Project, stop: asyncio.Event) -> None:
        where = project.manifests.document(project.agent(wanted.namespace, wanted.pool.owner))
        which = f"Version {wanted.version} of the code, which a task needs," if wanted.old else "The code"
        problem = where.problem(("spec", "code"), f"{which} does not load. Fix the error above.")
        if self._development is None:
            raise HiveletError(Reason.INVALID_CODE, str(problem))
        self._echo(str(problem))
        development, queue = self._development, wanted.old.queue if wanted.old else str(wanted.pool)

        async def block(why: Failure | None) -> None:
            with suppress(*OUTAGES, HiveletError):
                await development.deployments.block(
                    (await development.catalogs.get(wanted.namespace)).tenant, {queue: why}
                )

        message = "Its code does not load: see `hivelet dev --logs`. Fix it, and save."
        try:
            while not stop.is_set():
                await block(Failure.of(Reason.INVALID_CODE, message))
                await _wait(stop, _BLOCK_RENEWAL_SECONDS)
        finally:
            await block(None)

    async def _keep_running(self, wanted: _DesiredWorker, project: Project, stop: asyncio.Event) -> None:
        folder = Path(tempfile.mkdtemp(prefix=f"{wanted.pool.role}-", dir=self._scratch))
        try:
            environment = self._environment(wanted, folder, project)
        except HiveletError as error:
            self._echo(f"[{wanted.pool}] {error.message}")
            await self._report_bad_code(wanted, project, stop)
            return
        pause = 0.0
        while not stop.is_set():
            started = time.monotonic()
            status = await self._run(wanted, folder, environment, stop)
            if status == EXIT_BAD_CODE and not stop.is_set():
                await self._report_bad_code(wanted, project, stop)
            if not stop.is_set():
                self._echo(f"{wanted.pool} exited with status {status}. Starting it again.")
                exited_quickly = time.monotonic() - started < _LONGEST_PAUSE_SECONDS
                await _wait(stop, pause := min(pause * 2 + 0.1, _LONGEST_PAUSE_SECONDS) if exited_quickly else 0)

    async def _run(self, wanted: _DesiredWorker, folder: Path, environment: dict[str, str], stop: asyncio.Event) -> int:
        """Runs one worker process, and returns its exit status.

        Once `stop` is set, the worker finishes its steps and returns its tasks to the queue, as a pod does.
        """
        name = wanted.old.queue if wanted.old else wanted.pool
        read_end, write_end = os.pipe()
        with os.fdopen(write_end, "wb"):
            pipe, lines = await asyncio.get_running_loop().connect_read_pipe(
                lambda: _Lines(lambda line: self._echo(f"[{name}] {line}")), os.fdopen(read_end, "rb")
            )
            child = await start_worker(folder, environment, write_end)
        if not (wanted.old or stop.is_set()):
            self.children[wanted.namespace, wanted.pool] = child
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: child.terminate() if stop.is_set() else None)
        try:
            return await asyncio.shield(child.exited)
        finally:
            stopping.cancel()
            await child.kill()
            # A builder's zombies write to this pipe too, so it closes only when they have exited as well.
            await asyncio.wait([lines.closed], timeout=2)
            pipe.close()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
