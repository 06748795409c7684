"""Tracks the state that no namespace uses, which is kept for a time as an archive and then purged."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from hivelet.gateway.core.stores.catalogs import CatalogStore
from hivelet.gateway.features.audit.store import AuditStore
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord
from hivelet.protocol.backups import ADMIN_ACTIONS, Archive
from hivelet.resources.pools import WorkerPool

# A purge waits this long, so that a simultaneous restore of the same archive becomes visible first.
_SETTLING_SECONDS = 2
_AGAIN_SECONDS = 60
_RECENT_RECORDS = 100


class ArchiveStore:
    """Keeps the list of archives, and the list of tenants to purge.

    A tenant that a namespace points at counts as in use, whatever these lists say, so a crash between two writes loses
    no state.
    """

    def __init__(self, database: Database, catalogs: CatalogStore) -> None:
        self._database = database
        self._catalogs = catalogs
        self._archives = f"{database.prefix}:archives"
        self._abandoned = f"{database.prefix}:abandoned"
        self._ledgers = f"{database.prefix}:ledgers"

    async def now(self) -> datetime:
        """Returns the time on Redis's clock."""
        seconds, micros = await self._database.redis.time()
        return datetime.fromtimestamp(seconds + micros / 1e6, UTC)

    async def all(self) -> list[Archive]:
        """Returns all archives, oldest first."""
        stored = await self._database.redis.hvals(self._archives)
        live = set((await self._catalogs.tenants()).values())
        found = (each for each in map(Archive.model_validate_json, stored) if each.id not in live)
        return sorted(found, key=lambda each: each.since)

    async def add(self, archive: Archive) -> None:
        await self._database.force("HSET", self._archives, archive.id, archive.model_dump_json())
        await self._database.force("HSET", self._ledgers, archive.id, archive.namespace)

    async def former_tenants(self) -> dict[str, str]:
        """Returns the namespace of each tenant that was archived, and whose ledger of spend has not expired yet."""
        redis, found = self._database.redis, {}
        for tenant, namespace in (await redis.hgetall(self._ledgers)).items():
            if await redis.exists(self._database.key(tenant.decode(), "spend:days")):
                found[tenant.decode()] = namespace.decode()
            else:
                await redis.hdel(self._ledgers, tenant)
        return found

    async def remove(self, tenant: str) -> None:
        await self._database.redis.hdel(self._archives, tenant)

    async def freeze(self, tenant: str, pools: Iterable[WorkerPool], record: AuditRecord) -> None:
        """Marks a tenant as archived, after which the scripts that need live state refuse it."""
        await self._database.run(
            Script("features/namespaces/lua/archive.lua", guarded=False),
            tenant,
            pools=list(map(str, pools)),
            audit=record,
        )

    async def resume(self, tenant: str) -> None:
        """Makes an archived or restored tenant live again."""
        cursor = await self._database.run(
            Script("features/namespaces/lua/resume.lua", guarded=False), tenant, cursor="0"
        )
        while cursor != b"0":
            cursor = await self._database.run(
                Script("features/namespaces/lua/resume.lua", guarded=False), tenant, cursor=cursor.decode()
            )

    async def has_work(self, tenant: str) -> bool:
        """Returns whether a tenant has runs, memories, dead letters, or recent audit records that are not
        administrative.
        """
        database = self._database
        if await database.redis.exists(*(database.key(tenant, name) for name in ("runs", "shelves", "dead"))):
            return True
        records, _ = await AuditStore(database).search(tenant, None, _RECENT_RECORDS)
        return any(json.loads(each)["action"] not in ADMIN_ACTIONS for each in records.values())

    async def unowned(self, tenant: str, unfinished: Sequence[str]) -> set[str]:
        """Returns those of the runs that were restored from an archive or a backup, and have had no Run resource since.

        Such runs continue, whereas a run whose Run resource was deleted is canceled.
        """
        found = {each.decode() for each in await self._database.redis.hkeys(self._database.key(tenant, "unowned"))}
        for ended in found - set(unfinished):
            await self.own(tenant, ended)
        return found & set(unfinished)

    async def own(self, tenant: str, run: str) -> None:
        """Removes a run from the restored runs that have no Run resource."""
        if await self._database.redis.hexists(self._database.key(tenant, "unowned"), run):
            await self._database.write(tenant, "HDEL", ["unowned"], run)

    async def abandon(self, tenant: str, seconds: float = _SETTLING_SECONDS) -> None:
        """Schedules a tenant to be purged after `seconds`, unless it is in use or is an archive by then."""
        await self._database.force("ZADD", self._abandoned, (await self.now()).timestamp() + seconds, tenant)

    async def is_due(self, tenant: str) -> bool:
        """Returns whether a tenant's purge is due or about to be, or is no longer scheduled at all."""
        due = await self._database.redis.zscore(self._abandoned, tenant)
        return due is None or due <= (await self.now()).timestamp() + _SETTLING_SECONDS

    async def abandoned(self) -> list[str]:
        """Returns the tenants that are due to be purged."""
        redis = self._database.redis
        due = {
            each.decode() for each in await redis.zrangebyscore(self._abandoned, "-inf", (await self.now()).timestamp())
        }
        if not due:
            return []
        kept = {
            *(await self._catalogs.tenants()).values(),
            *(each.decode() for each in await redis.hkeys(self._archives)),
        }
        if due & kept:
            await redis.zrem(self._abandoned, *(due & kept))
        return list(due - kept)

    async def purge(self, tenant: str) -> None:
        """Deletes a tenant's keys, except for an archive's ledger of spend, which expires by itself.

        A worker that was still connected may write once more, so the purge is repeated until it finds nothing to
        delete.
        """
        if await self._database.erase(tenant, "spend:" if tenant in await self.former_tenants() else None):
            await self.abandon(tenant, _AGAIN_SECONDS)
        else:
            await self._database.redis.zrem(self._abandoned, tenant)
