"""Where a run's changes are sent, and which of those are due."""

from hivelet import limits
from hivelet.gateway.storage.database import Database, text
from hivelet.gateway.storage.scripts import Script

_TRIES = 12


class PushStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, tenant: str, run: str, id: str, config: str) -> bool:
        return bool(
            await self._database.run(
                Script("features/push_notifications/lua/put_config.lua"),
                tenant,
                run=run,
                id=id,
                config=config,
                most=limits.PUSH_CONFIGS,
            )
        )

    async def all(self, tenant: str, run: str) -> dict[str, str]:
        stored = await self._database.redis.hgetall(self._database.key(tenant, f"push:{run}"))
        return {id.decode(): config.decode() for id, config in sorted(stored.items())}

    async def remove(self, tenant: str, run: str, id: str) -> None:
        await self._database.write(tenant, "HDEL", [f"push:{run}"], id)

    async def claim(self, tenant: str, seconds: float) -> list[tuple[str, str]]:
        due = await self._database.run(Script("core/lua/claim_due.lua"), tenant, index="pushes", ms=seconds * 1000)
        return [member.decode().partition(" ")[::2] for member in due]

    async def changes(self, tenant: str, run: str) -> int:
        """Read this before the run, and hand it to `tried`."""
        return int(text(await self._database.redis.hget(self._database.key(tenant, f"task:{run}"), "changes")) or 0)

    async def tried(self, tenant: str, run: str, id: str, changes: int, *, done: bool) -> None:
        await self._database.run(
            Script("features/push_notifications/lua/record_attempt.lua"),
            tenant,
            run=run,
            id=id,
            changes=changes,
            done=done,
            tries=_TRIES,
        )
