"""Events from outside, dead letters, and the schemas of events."""

import json
from datetime import UTC, datetime

from hivelet import limits
from hivelet.guardian.audit import AuditRecord
from hivelet.link.commands import DeadLetter
from hivelet.link.records import Job, Outcome
from hivelet.store.connection import Database
from hivelet.values import Json


class EventStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def publish(self, tenant: str, seen: str, audit: AuditRecord, **arguments: object) -> None:
        await self._database.run("publish", tenant, audit=audit, seen=seen, **arguments)

    async def dead_letter(self, tenant: str, id: str) -> DeadLetter | None:
        found = await self._database.redis.hgetall(self._database.key(tenant, f"dead:{id}"))
        if not found:
            await self.drop(tenant, id)
            return None
        return DeadLetter(
            id=id,
            time=datetime.fromtimestamp(int(found[b"time"]) / 1000, UTC),
            agent=found[b"seat"].decode(),
            event=(await Job.from_stored(found[b"job"])).event,
            error=(await Outcome.from_stored(found[b"outcome"])).error,
            tainted=found[b"tainted"] == b"1",
            caller=found[b"caller"].decode(),
            user=found[b"user"].decode(),
            anonymous=b"anonymous" in found,
        )

    async def dead(self, tenant: str, after: int) -> list[DeadLetter]:
        """A page, the oldest first."""
        key = self._database.key(tenant, "dead")
        letters: list[DeadLetter] = []
        while not letters and (
            page := await self._database.redis.zrangebyscore(key, f"({after}", "+inf", 0, 50, withscores=True)
        ):
            for id, place in page:
                if letter := await self.dead_letter(tenant, id.decode()):
                    letters.append(letter.model_copy(update={"place": int(place)}))
        return letters

    async def drop(self, tenant: str, id: str) -> None:
        await self._database.write(tenant, "DEL", [f"dead:{id}"])
        await self._database.write(tenant, "ZREM", ["dead"], id)

    async def register(self, tenant: str, type: str, schema: Json, renew: bool) -> int:
        """The version, or 0 at a limit."""
        most = {"versions": limits.SCHEMA_VERSIONS, "types": limits.SCHEMA_TYPES}
        stored = json.dumps(schema, sort_keys=True)
        return int(
            await self._database.run("register", tenant, audit=None, type=type, schema=stored, renew=renew, **most)
        )

    async def versions(self, tenant: str, type: str) -> int:
        return int(await self._database.redis.llen(self._database.key(tenant, f"schema:{type}")))

    async def schema(self, tenant: str, type: str, version: int) -> Json:
        return json.loads(await self._database.redis.lindex(self._database.key(tenant, f"schema:{type}"), version - 1))

    async def types(self, tenant: str) -> list[str]:
        return sorted(
            type.decode() for type in await self._database.redis.smembers(self._database.key(tenant, "schemas"))
        )
