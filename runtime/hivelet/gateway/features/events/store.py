"""Stores events, dead letters and event schemas."""

import json
import math
from datetime import UTC, datetime

from hivelet import limits
from hivelet.base.values import Json
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.journal import run_effect
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.api import DeadLetter
from hivelet.protocol.journal import Outcome
from hivelet.protocol.tasks import TaskInput
from hivelet.protocol.worker.effects import Effect, Wait


class EventStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def publish_external(self, tenant: str, seen: str, audit: AuditRecord, **arguments: object) -> None:
        """Publishes an external caller's event, unless an event with the key `seen` was already published."""
        await self._database.run(
            Script("features/events/lua/publish.lua", admits_work=True), tenant, audit=audit, seen=seen, **arguments
        )

    async def dead_letter(self, tenant: str, id: str) -> DeadLetter | None:
        found = await self._database.redis.hgetall(self._database.key(tenant, f"dead:{id}"))
        if not found:
            await self.drop(tenant, id)
            return None
        return DeadLetter(
            id=id,
            time=datetime.fromtimestamp(int(found[b"time"]) / 1000, UTC),
            agent=found[b"seat"].decode(),
            event=(await TaskInput.from_stored(found[b"job"])).event,
            error=(await Outcome.from_stored(found[b"outcome"])).error,
            tainted=found[b"tainted"] == b"1",
            caller=found[b"caller"].decode(),
            user=found[b"user"].decode(),
            anonymous=b"anonymous" in found,
        )

    async def dead_letters(self, tenant: str, after: int) -> list[DeadLetter]:
        """Returns one page of the dead letters that follow the cursor `after`, oldest first."""
        key = self._database.key(tenant, "dead")
        letters: list[DeadLetter] = []
        while not letters and (
            page := await self._database.redis.zrangebyscore(key, f"({after}", "+inf", 0, 50, withscores=True)
        ):
            for id, cursor in page:
                if letter := await self.dead_letter(tenant, id.decode()):
                    letters.append(letter.model_copy(update={"place": int(cursor)}))
        return letters

    async def drop(self, tenant: str, id: str) -> None:
        """Deletes a dead letter."""
        await self._database.write(tenant, "DEL", [f"dead:{id}"])
        await self._database.write(tenant, "ZREM", ["dead"], id)

    async def register(self, tenant: str, type: str, schema: Json, renew: bool) -> int:
        """Stores a schema and returns its version, or 0 if the limit on types or on versions is reached."""
        maximums = {"versions": limits.SCHEMA_VERSIONS, "types": limits.SCHEMA_TYPES}
        stored = json.dumps(schema, sort_keys=True)
        return int(
            await self._database.run(
                Script("features/events/lua/register_schema.lua", admits_work=renew),
                tenant,
                audit=None,
                type=type,
                schema=stored,
                renew=renew,
                **maximums,
            )
        )

    async def versions(self, tenant: str, type: str) -> int:
        """Returns how many versions a type's schema has."""
        return int(await self._database.redis.llen(self._database.key(tenant, f"schema:{type}")))

    async def schema(self, tenant: str, type: str, version: int) -> Json:
        return json.loads(await self._database.redis.lindex(self._database.key(tenant, f"schema:{type}"), version - 1))

    async def types(self, tenant: str) -> list[str]:
        return sorted(
            type.decode() for type in await self._database.redis.smembers(self._database.key(tenant, "schemas"))
        )

    async def publish(self, worker: WorkerInfo, effect: Effect, **arguments: object) -> bool:
        """Publishes a task's event. Returns False if the budget has too few tasks left for the event's handlers."""
        return bool(
            await run_effect(self._database, Script("features/events/lua/publish.lua"), worker, effect, **arguments)
            == b"ok"
        )

    async def wait(self, worker: WorkerInfo, wait: Wait, retention: int) -> Outcome | None:
        """Returns a matching event if one has already arrived. Otherwise starts the wait and returns None."""
        ms = None if wait.seconds is None else math.ceil(wait.seconds * 1000)
        waited = {"topics": sorted(set(wait.topics)), "subject": wait.subject or ""}
        found = await run_effect(
            self._database,
            Script("features/events/lua/wait.lua"),
            worker,
            wait,
            **waited,
            ms=ms,
            retention=retention * 1000,
        )
        return await Outcome.from_stored(found[0]) if found != b"ok" and found[0] else None
