"""A worker's hold on tasks: taking, keeping and leaving them."""

from collections.abc import AsyncIterator, Sequence

from hivelet.engine import turns
from hivelet.engine.core import Engine
from hivelet.engine.schemas import Schemas
from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import (
    Assignment,
    Census,
    Demand,
    Download,
    Finish,
    Idle,
    Migrate,
    Park,
    Print,
    Register,
    Save,
    Upload,
)
from hivelet.link.records import Header, Lease
from hivelet.pacing import give_way
from hivelet.resources.seats import Role, Seat
from hivelet.resources.topics import matches
from hivelet.store.connection import LeaseLost as LeaseLost
from hivelet.store.tasks import Worker as Worker
from hivelet.values import as_json, check_json


class Work:
    def __init__(self, engine: Engine, worker: Worker) -> None:
        self._engine = engine
        self._tasks = engine.tasks
        self._worker = worker

    async def take(self, most: int = 1, build: str = "", *, unparsed: bool = False) -> list[Assignment]:
        """At least one."""
        worker = self._worker
        with self._engine.signals.watch(worker.tenant, f"queue:{worker.seat}") as watch:
            while not (
                claimed := await self._tasks.claim(
                    worker, self._engine.config.lease_seconds, most, build, unparsed=unparsed
                )
            ):
                await watch.changed()
        return [self._for_worker(each) for each in claimed]

    def _for_worker(self, assignment: Assignment) -> Assignment:
        # Only the gateway calls the servers, so a worker need not know where they are or what they are sent.
        grant = assignment.brief.grant.model_copy(update={"servers": []})
        brief = assignment.brief.model_copy(update={"grant": grant})
        return assignment.model_copy(update={"brief": brief, "file_bytes": self._engine.files.file_bytes})

    async def renew(self, leases: Sequence[Lease]) -> dict[Lease, bool]:
        """Gives the tasks that the worker must stop, and for each whether it keeps the lease until it has."""
        return await self._tasks.renew(self._worker, leases, self._engine.config.lease_seconds) if leases else {}

    async def revoked(self, leases: Sequence[Lease]) -> dict[Lease, bool]:
        """Like `renew`, and renews nothing."""
        return await self._tasks.renew(self._worker, leases, 0) if leases else {}

    async def link_opened(self, link: int) -> None:
        if link:
            await self._tasks.renew_all(self._worker, self._engine.config.lease_seconds, link)

    async def link_closed(self, leases: Sequence[Lease], link: int = 0) -> None:
        # A zombie keeps its whole lease, in which its builder can say why it died.
        zombie, seconds = self._worker.seat.role is Role.ZOMBIE, self._engine.config.grace_seconds
        if leases:
            await self._tasks.renew(self._worker, leases, seconds, closed=link, only_ending=zombie)

    async def is_blocked(self) -> list[str]:
        """Keeps its leases while its event loop cannot. Gives the tasks that may go on."""
        return await self._tasks.renew_all(self._worker, self._engine.config.lease_seconds, None)

    async def stirrings(self) -> AsyncIterator[None]:
        """Yields when the worker may have lost a lease or, for a builder, when demand may have changed."""
        worker = self._worker
        topics = [f"worker:{worker}"]
        if worker.seat.role is Role.BUILDER:
            topics = [f"demand:{Seat(worker.seat.owner, Role.ZOMBIE)}", "catalog"]
        with self._engine.signals.watch(worker.tenant, *topics) as watch:
            while True:
                yield
                await watch.changed()

    async def park(self, request: Park) -> bool:
        return await self._tasks.park(self._worker, request)

    async def idle(self, request: Idle) -> bool:
        return await self._tasks.idle(self._worker, request)

    async def release(self, lease: Lease, entered: dict[str, Header] | None = None) -> None:
        await self._tasks.release(self._worker, lease, entered)

    async def migrate(self, request: Migrate) -> None:
        await self._tasks.migrate(self._worker, request.lease, request.build)

    async def register(self, request: Register) -> dict[str, int]:
        worker, catalog = self._worker, await self._engine.catalog(self._worker.namespace)
        spec = catalog.agents.get(str(worker.seat))
        if spec is None:
            raise HiveletError(Reason.DENIED, "Only an Agent registers.")
        as_json(request.abilities, "The schemas of the agent's tasks and tools", Reason.INVALID_CODE)
        allowed = {type: schema for type, schema in request.schemas.items() if matches(spec.events.publish, type)}
        for type in request.schemas:
            # Old code must still start, although the manifest has moved on.
            if type not in allowed and not worker.old:
                message = f"The code has a schema of `{type}`, which is not in its `events.publish`. Add it there."
                raise HiveletError(Reason.DENIED, message)
        schemas = Schemas(self._engine, worker.tenant, worker.namespace)
        versions = {type: await schemas.register(type, schema) for type, schema in allowed.items()}
        if request.abilities.code_version == spec.code_version and not worker.old:
            await self._engine.catalogs.register(worker.tenant, worker.seat.owner, request.abilities)
        return versions

    async def finish(self, request: Finish) -> None:
        check_json(request.outcome.value, "The result")
        await give_way()
        await self._tasks.finish(self._worker, request.lease, request.outcome)

    async def print(self, request: Print) -> None:
        await self._tasks.print(self._worker, request)

    async def save(self, request: Save) -> None:
        await turns.save(self._engine, self._worker, request)

    async def upload(self, request: Upload) -> None:
        position = await self._tasks.position(self._worker, request.lease)
        await self._engine.files.add(self._worker.tenant, position.run, request.contents)

    async def download(self, request: Download) -> list[bytes]:
        position = await self._tasks.position(self._worker, request.lease)
        return await self._engine.files.parts(self._worker.tenant, position.run, list(dict.fromkeys(request.digests)))

    async def census(self, request: Census) -> Demand:
        worker = self._worker
        if worker.seat.role is not Role.BUILDER:
            raise HiveletError(Reason.DENIED, "Only a builder may report on zombies.")
        swarm = (await self._engine.catalog(worker.namespace)).swarms.get(worker.seat.owner)
        await self._engine.demand.block(worker.tenant, {str(Seat(worker.seat.owner, Role.ZOMBIE)): request.holdup})
        queued, idle, busy = await self._tasks.census(worker, request)
        zombies = swarm.zombies if swarm and not swarm.suspend else None
        warm, most = (zombies.warm, zombies.max) if zombies else (0, 0)
        return Demand(queued=queued, warm=warm, max=most, idle=idle, busy=busy)
