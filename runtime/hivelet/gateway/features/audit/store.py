"""Stores a namespace's audit records, and the seals that cover them."""

from collections.abc import Sequence

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord

_SEARCHED = 2_000


class AuditStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def _read(self, tenant: str, stream: str, after: int, until: int | None, limit: int) -> dict[int, str]:
        end = "+" if until is None else f"0-{until}"
        entries = await self._database.redis.xrange(self._database.key(tenant, stream), f"(0-{after}", end, limit)
        return {int(id[2:]): b"".join(fields.values()).decode(errors="replace") for id, fields in entries}

    async def add(self, tenant: str, record: AuditRecord) -> None:
        await self._database.run(Script("features/audit/lua/add.lua"), tenant, audit=record)

    async def records(self, tenant: str, after: int, most: int, until: int | None = None) -> dict[int, str]:
        """Returns up to `most` records that follow the number `after`, keyed by their numbers."""
        return await self._read(tenant, "audit", after, until, most)

    async def search(
        self, tenant: str, before: int | None, most: int, groups: Sequence[list[str]] = (), words: Sequence[str] = ()
    ) -> tuple[dict[int, str], tuple[int, str] | None]:
        """Returns up to `most` records of the batch before `before`, newest first, and the last one that it read."""
        script, start = Script("features/audit/lua/search.lua", max_concurrent=2), f"(0-{before}" if before else "+"
        count, needles = _SEARCHED if groups or words else most, {"groups": groups, "words": words}
        found, last = await self._database.run(
            script, tenant, audit=None, start=start, count=count, most=most, **needles
        )
        lines = {int(id[2:]): line.decode(errors="replace") for id, line in found}
        return lines, last and (int(last[0][2:]), last[1].decode(errors="replace"))

    async def bounds(self, tenant: str) -> tuple[int, int] | None:
        """Returns the numbers of the oldest and the newest record."""
        redis, key = self._database.redis, self._database.key(tenant, "audit")
        ends = [*await redis.xrange(key, count=1), *await redis.xrevrange(key, count=1)]
        return (int(ends[0][0][2:]), int(ends[-1][0][2:])) if ends else None

    async def seals(self, tenant: str, after: int, until: int | None, most: int) -> dict[int, str]:
        """Returns seals, each keyed by the number of the last record that it covers."""
        return await self._read(tenant, "seals", after, until, most)

    async def newest_seal(self, tenant: str) -> str | None:
        found = await self._database.redis.xrevrange(self._database.key(tenant, "seals"), count=1)
        return found[0][1][b"token"].decode() if found else None

    async def add_seal(self, tenant: str, first: int, last: int, token: str, keep: int) -> bool:
        """Stores a seal, and trims the log. Returns False if another gateway sealed these records first."""
        return bool(
            await self._database.run(
                Script("features/audit/lua/seal.lua"), tenant, first=first, last=last, token=token, keep=keep
            )
        )
