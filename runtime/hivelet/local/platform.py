"""Starts Redis, the gateway and the long-running workers, and stops them all again."""

import asyncio
import os
import secrets
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from filelock import FileLock, Timeout

from hivelet.base.saving import NO_ROOM, full_disk
from hivelet.errors import HiveletError, Reason, cannot_listen
from hivelet.gateway.app.gateway import Gateway, new_publisher
from hivelet.gateway.app.server import serving
from hivelet.gateway.core import timers
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.tools.endpoints import ToolEndpoint
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.storage.checks import Loss
from hivelet.gateway.storage.database import OUTAGES
from hivelet.local.identity import FORMAT_1_OWNER, LocalTokens, keyring
from hivelet.local.project import Project
from hivelet.local.redis import accepted_losses, redis_url
from hivelet.local.supervisor import Development, Supervisor
from hivelet.protocol.api import DEV_FILE
from hivelet.protocol.credentials.signing import Keyring
from hivelet.protocol.operator import ToolServerReport
from hivelet.resources.catalog import Catalog
from hivelet.resources.manifests import Manifests

# A laptop has one tenant, whose models and tools are often on loopback or the LAN.
_ALLOWED_HOSTS = "*, 0.0.0.0/0, ::/0, 127.0.0.0/8, ::1"
_TWO_USERS = (
    "An earlier release kept memories or chats of the command line and the console under the name `owner`, "
    "so those two stay a user of their own. "
    '`hivelet memory forget --caller owner --user ""` and a restart end that.'
)


@dataclass(frozen=True)
class LocalPlatform:
    """Holds the parts of a running local platform."""

    url: str
    tokens: LocalTokens
    gateway: Gateway
    supervisor: Supervisor

    async def catalog(self, namespace: str) -> Catalog:
        return await self.gateway.engine.catalogs.get(namespace)

    async def runs(self, namespace: str) -> Runs:
        return self.gateway.runs_in(await self.catalog(namespace))

    async def reload(self, project: Project, *, modules: bool) -> None:
        await _publish(self.gateway.engine, project)
        self.supervisor.reload(project, modules=modules)

    async def check_tool_server(self, catalog: Catalog, name: str) -> ToolServerReport:
        """Returns what a ToolServer's status would say in a cluster."""
        document = catalog.api_documents.get(name, "")
        return await self.gateway.tool_checks.check(
            ToolEndpoint(catalog.namespace, name, catalog.tool_servers[name], document)
        )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise cannot_listen(port, error) from None


@contextmanager
def _own(state: Path) -> Iterator[str]:
    """Locks the state folder, and yields its key prefix, which keeps its data apart from others' in a shared Redis."""
    try:
        state.mkdir(mode=0o700, exist_ok=True)
        lock = FileLock(state / "lock").acquire(blocking=False)
    except Timeout:
        raise HiveletError(
            Reason.INVALID_INPUT, f"Another `hivelet dev` uses {state}. `hivelet dev --stop` ends it."
        ) from None
    except OSError as error:
        if error.errno in NO_ROOM:
            raise full_disk(state) from None
        message = f"Cannot keep the state in {state}: {error.strerror}. Start it in another folder."
        raise HiveletError(Reason.INVALID_INPUT, message) from None
    with lock:
        (state / DEV_FILE).unlink(missing_ok=True)
        # A full disk may have left the prefix file empty.
        if not ((state / "prefix").exists() and (state / "prefix").read_text().strip()):
            (state / ".gitignore").write_text("*\n")
            (state / "prefix").write_text(f"hivelet-{secrets.token_hex(6)}")
        yield (state / "prefix").read_text().strip()


def _egress(keys: Keyring) -> Egress:
    entries = os.environ.get("HIVELET_ALLOWED_HOSTS", _ALLOWED_HOSTS).replace(",", " ").split()
    try:
        return Egress(entries, keys)
    except ValueError as error:
        raise HiveletError(Reason.INVALID_INPUT, f"HIVELET_ALLOWED_HOSTS: {error}.") from None


async def _publish(engine: Engine, project: Project) -> None:
    publisher, catalogs = new_publisher(engine), project.catalogs()
    archives = {bundle.digest: bundle.archive for bundle in project.skill_bundles()}
    try:
        await engine.health.check()
        for namespace in {*await engine.catalogs.tenants(), *catalogs}:
            catalog = catalogs.get(namespace) or Catalog(namespace=namespace, tenant=namespace)
            await publisher.publish(catalog)
            for digest in await publisher.supply_skills(catalog) if catalog.names() else ():
                await publisher.supply_skills(catalog, [archives[digest]])
    except OUTAGES as error:
        raise HiveletError(Reason.UNAVAILABLE, f"Redis does not answer: {error} Check HIVELET_REDIS_URL.") from None


async def _requeue_leased_tasks(engine: Engine) -> None:
    """Requeues the tasks of the previous `hivelet dev`. Its workers ended with it, so their leases can end at once."""
    with suppress(*OUTAGES):
        for tenant in (await engine.catalogs.tenants()).values():
            await engine.leases.end_all(tenant)
            while await timers.tick(engine, tenant, 1):
                pass


async def _has_format_1_owner(gateway: Gateway) -> bool:
    """Says whether the state holds personal data under the owner's earlier name. Its keys cannot be renamed."""
    catalogs = await gateway.engine.catalogs.readable()
    return any([await gateway.user_data.exists(each, (FORMAT_1_OWNER.name, "")) for each in catalogs])


async def erase(state: Path) -> None:
    """Deletes the state that `hivelet dev` has kept, including any in an external Redis."""
    with _own(state) as prefix:
        if url := os.environ.get("HIVELET_REDIS_URL"):
            engine = Engine(EngineConfig(url, key_prefix=prefix, accepted_losses=get_args(Loss)))
            await _publish(engine, Project(Manifests()))
            await engine.database.erase()
            await engine.database.close()
        shutil.rmtree(state)


async def _erase(engine: Engine) -> None:
    with suppress(*OUTAGES):
        await engine.database.erase()


@asynccontextmanager
async def start(
    project: Project, echo: Callable[[str], None], *, state: Path | None = None, port: int = 0, token: str | None = None
) -> AsyncIterator[LocalPlatform]:
    """Runs the local platform for a project, and passes each line of its output to `echo`.

    Without a `state` folder, nothing is kept afterwards. A failure may be wrapped in an exception group.
    """
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hivelet-", ignore_cleanup_errors=True)))
        listener = stack.enter_context(_listen(port))
        folder = (state or scratch).resolve()
        prefix = stack.enter_context(_own(folder))
        url = await stack.enter_async_context(redis_url(folder / "redis", scratch / "redis.sock", echo))
        accepted = accepted_losses(keeps_state=state is not None)
        try:
            engine = Engine(EngineConfig(url, key_prefix=prefix, accepted_losses=accepted, confirm_model_code=True))
        except ValueError:
            raise HiveletError(Reason.INVALID_INPUT, "HIVELET_REDIS_URL must be like redis://HOST:PORT.") from None
        stack.push_async_callback(engine.database.close)
        await _publish(engine, project)
        await _requeue_leased_tasks(engine)
        if state is None:
            stack.push_async_callback(_erase, engine)
        for name in (
            name for each in project.catalogs().values() for name, own in each.profiles.items() if own.measure
        ):
            echo(f"`measure` of `{name}` works only in a cluster. Locally, use `hivelet capabilities profile`.")
        for run in (run for run in project.runs() if run.spec.schedule):
            echo(f"`schedule` of `{run.name}` works only in a cluster. Locally, `hivelet runs start` starts it once.")
        for problem in project.manifests.left_out:
            echo(str(problem))
        tokens = LocalTokens(keyring(folder / "keys"), folder, token)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        # The files that a killed worker left behind are not needed, because a replay gets its files from the store.
        shutil.rmtree(folder / "tasks", ignore_errors=True)
        development = Development(engine.catalogs, engine.deployments, folder / "tasks") if state else None
        supervisor = Supervisor(project, tokens, address, scratch, echo, development)
        egress = _egress(tokens.keyring)
        stack.push_async_callback(egress.close)
        gateway = Gateway(engine, supervisor, egress, tokens.keyring, supervisor.tool_servers.address, supervisor)
        if state and await _has_format_1_owner(gateway):
            tokens.owner = FORMAT_1_OWNER
            echo(_TWO_USERS)
        await stack.enter_async_context(serving(gateway, tokens, {listener: None}))
        group = await stack.enter_async_context(asyncio.TaskGroup())
        stack.callback(group.create_task(supervisor.serve()).cancel)
        yield LocalPlatform(address, tokens, gateway, supervisor)
