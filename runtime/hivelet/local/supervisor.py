"""Starts, restarts and stops the long-running workers in local mode, as Deployments do in a cluster."""

import asyncio
import math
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
from hivelet.local.output import echoed, wait_for
from hivelet.local.packages import environment_for
from hivelet.local.project import Project
from hivelet.local.tool_servers import LocalToolServers
from hivelet.local.versions import Versions
from hivelet.protocol.journal import Failure
from hivelet.protocol.versions import OldVersion
from hivelet.protocol.worker.settings import EXIT_BAD_CODE, WorkerSettings
from hivelet.resources.kinds.run import RunSpec
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import KeyRef
from hivelet.resources.spec.packages import PackageSet
from hivelet.services.packages.download import PACKAGES_VARIABLE

_LONGEST_PAUSE_SECONDS, _BLOCK_RENEWAL_SECONDS, _ROLLOUT_SECONDS, _REINSTALL_SECONDS = 5, 2, 30, 60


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
    packages: PackageSet | None = field(default=None, compare=False)
    """The worker's packages. A builder runs with those of its zombies, which inherit its interpreter."""


class Supervisor:
    """Keeps one process running for each worker pool of a project.

    The gateway also reads its Secrets and its Runs through the supervisor, because a reload may change them.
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
        self.reload_error: str | None = None
        """Why the files that were last saved are not the project."""
        self._reloaded = asyncio.Event()
        self.children: dict[tuple[str, WorkerPool], Child] = {}
        """The newest worker on the current code, by namespace and worker pool."""
        self.tool_servers = LocalToolServers(url, scratch, echo, keeps_trying=development is not None)

    async def get(self, namespace: str, ref: KeyRef) -> str:
        """Returns a Secret's value for the gateway."""
        return await self._project.get(namespace, ref)

    def declared_runs(self, namespace: str) -> dict[str, RunSpec]:
        return {run.name: run.spec for run in self._project.runs() if run.namespace == namespace}

    def files_of(self, namespace: str, run: str) -> dict[str, bytes]:
        project = self._project
        return project.files(next(each for each in project.runs() if (each.namespace, each.name) == (namespace, run)))

    def reload(self, project: Project, *, modules: bool) -> None:
        """Switches to a new version of the project. `modules` says whether a file of its code has changed."""
        self._project, self._module_changes = project, self._module_changes + modules
        self.reload_error = None
        self.tool_servers.outdate()
        self._reloaded.set()

    def _current(self, project: Project) -> Iterator[_DesiredWorker]:
        for namespace, catalog in project.catalogs().items():
            for pool in catalog.pools():
                is_long_running = pool.role is not Role.ZOMBIE and catalog.needs_worker(pool)
                if is_long_running and not catalog.suspended(pool.owner) and str(pool) not in project.in_process:
                    if pool.role is Role.AGENT:
                        yield self._agent(project, namespace, pool)
                        continue
                    zombies = catalog.find(pool.owner).zombies if pool.role is Role.BUILDER else None
                    packages = zombies.packages if zombies else None
                    yield _DesiredWorker(namespace, pool, packages.packages_id if packages else "", packages=packages)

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
        return _DesiredWorker(namespace, pool, loaded, version.id if version else None, packages=spec.packages)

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
                await self.tool_servers.switch(project, group)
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
                        namespace,
                        WorkerPool(each.agent, Role.AGENT),
                        version=each.version.id,
                        old=each,
                        is_old=True,
                        packages=each.version.packages,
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
        await self._report(wanted, Reason.INVALID_CODE, str(problem), "Its code does not load", stop)

    async def _report(
        self, wanted: _DesiredWorker, reason: str, problem: str, summary: str, stop: asyncio.Event
    ) -> None:
        """Shows why a worker cannot start until `stop` is set. Without `development`, it raises that instead."""
        if self._development is None:
            raise HiveletError(reason, problem)
        self._echo(problem)
        pool = WorkerPool(wanted.pool.owner, Role.ZOMBIE) if wanted.pool.role is Role.BUILDER else wanted.pool
        development, queue = self._development, wanted.old.queue if wanted.old else str(pool)

        async def block(why: Failure | None) -> None:
            with suppress(*OUTAGES, HiveletError):
                await development.deployments.block(
                    (await development.catalogs.get(wanted.namespace)).tenant, {queue: why}
                )

        try:
            while not stop.is_set():
                await block(Failure.of(reason, f"{summary}: see `hivelet dev --logs`. Fix it, and save."))
                await wait_for(stop, _BLOCK_RENEWAL_SECONDS)
        finally:
            await block(None)

    async def _install(self, wanted: _DesiredWorker, stop: asyncio.Event) -> dict[str, str]:
        """Returns the variable that gives the worker its packages. After a failure, it tries again now and then."""
        owner = wanted.pool.owner
        while wanted.packages and not stop.is_set():
            try:
                logins = partial(self._project.index_logins, wanted.namespace, wanted.packages)
                folder = await environment_for(wanted.packages, logins, lambda line: self._echo(f"[{owner}] {line}"))
                return {PACKAGES_VARIABLE: str(folder)} if folder else {}
            except HiveletError as error:
                problem, summary = f"{owner}: {error.message}", "Its packages do not install"
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REINSTALL_SECONDS):
                        await self._report(wanted, error.reason, problem, summary, stop)
        return {}

    async def _keep_running(self, wanted: _DesiredWorker, project: Project, stop: asyncio.Event) -> None:
        folder = Path(tempfile.mkdtemp(prefix=f"{wanted.pool.role}-", dir=self._scratch))
        try:
            environment = self._environment(wanted, folder, project)
        except HiveletError as error:
            self._echo(f"[{wanted.pool}] {error.message}")
            await self._report_bad_code(wanted, project, stop)
            return
        environment, pause = environment | await self._install(wanted, stop), 0.0
        while not stop.is_set():
            started = time.monotonic()
            status = await self._run(wanted, folder, environment, stop)
            if status == EXIT_BAD_CODE and not stop.is_set():
                await self._report_bad_code(wanted, project, stop)
            if not stop.is_set():
                self._echo(f"{wanted.pool} exited with status {status}. Starting it again.")
                exited_quickly = time.monotonic() - started < _LONGEST_PAUSE_SECONDS
                await wait_for(stop, pause := min(pause * 2 + 0.1, _LONGEST_PAUSE_SECONDS) if exited_quickly else 0)

    async def _run(self, wanted: _DesiredWorker, folder: Path, environment: dict[str, str], stop: asyncio.Event) -> int:
        """Runs one worker process, and returns its exit status.

        Once `stop` is set, the worker finishes its steps and returns its tasks to the queue, as a pod does.
        """
        name = wanted.old.queue if wanted.old else wanted.pool
        start = partial(start_worker, folder, environment)
        async with echoed(start, self._echo, f"[{name}] ", stop) as child:
            if not (wanted.old or stop.is_set()):
                self.children[wanted.namespace, wanted.pool] = child
            return await asyncio.shield(child.exited)
