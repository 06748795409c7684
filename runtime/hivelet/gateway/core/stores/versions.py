"""Stores the versions of each agent's code, and how many tasks use each."""

from pydantic import ConfigDict, TypeAdapter

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.versions import CodeVersion, OldVersion, Rollout, StoredVersions, queue_name

# An unused version is kept this long, because a pod of a version that is being replaced may disappear and come back.
_KEPT_MS = 600_000
_FILES = TypeAdapter(dict[str, bytes], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


class VersionStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def roll_out(self, tenant: str, rollout: Rollout) -> StoredVersions:
        new = [
            (queue_name(agent, each.id), each.model_dump_json(exclude={"files"}), _FILES.dump_json(each.files).decode())
            for agent, each in rollout.new.items()
        ]
        missing = await self._database.run(
            Script("core/lua/versions/roll_out.lua"),
            tenant,
            current=rollout.current,
            running=rollout.running,
            new=new,
            ms=_KEPT_MS,
        )
        return StoredVersions(missing=missing, old=await self.old(tenant))

    async def old(self, tenant: str) -> list[OldVersion]:
        return [
            OldVersion(agent=queue.partition(b"@")[0], version=CodeVersion.model_validate_json(stored), tasks=tasks)
            for queue, tasks, stored in sorted(
                await self._database.run(Script("core/lua/versions/list_old.lua"), tenant, whole=True)
            )
        ]

    async def old_queues(self, tenant: str) -> list[str]:
        return [
            queue.decode() for queue, *_ in await self._database.run(Script("core/lua/versions/list_old.lua"), tenant)
        ]

    async def get(self, tenant: str, agent: str, id: str) -> CodeVersion | None:
        redis, key, field = self._database.redis, self._database.key, queue_name(agent, id)
        if (stored := await redis.hget(key(tenant, "versions"), field)) is None:
            return None
        contents = await redis.hget(key(tenant, "versions:files"), field)
        return CodeVersion.model_validate_json(stored).model_copy(
            update={"files": _FILES.validate_json(contents or b"{}")}
        )
