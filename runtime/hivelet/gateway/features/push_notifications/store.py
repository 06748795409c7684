"""Stores each run's push configurations, and the times at which their notifications are due."""

from hivelet import limits
from hivelet.gateway.storage.database import Database, text
from hivelet.gateway.storage.scripts import Script

_MAX_ATTEMPTS = 12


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
        """Claims due notifications for `seconds`, and returns the run and the configuration's id of each."""
        due = await self._database.run(Script("core/lua/claim_due.lua"), tenant, index="pushes", ms=seconds * 1000)
        return [member.decode().partition(" ")[::2] for member in due]

    async def changes(self, tenant: str, run: str) -> int:
        """Returns how often a run has changed. Read this before reading the run, and pass it to `record_attempt`."""
        return int(text(await self._database.redis.hget(self._database.key(tenant, f"task:{run}"), "changes")) or 0)

    async def record_attempt(self, tenant: str, run: str, id: str, changes: int, *, done: bool) -> None:
        """Records an attempt at delivery, and schedules another if it failed or if the run has changed since."""
        await self._database.run(
            Script("features/push_notifications/lua/record_attempt.lua"),
            tenant,
            run=run,
            id=id,
            changes=changes,
            done=done,
            tries=_MAX_ATTEMPTS,
        )
