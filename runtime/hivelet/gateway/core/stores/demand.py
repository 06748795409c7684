"""Tracks how much work each agent has, and why a pool cannot get workers."""

from collections.abc import Mapping, Sequence

from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.journal import Failure

# Both marks last until after the next report from the operator or a builder, and expire if that report never comes.
_RETIRED_MS, _BLOCKED_MS = 15_000, 45_000


class DemandStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self, tenant: str, agents: Sequence[str]) -> dict[str, tuple[int, float]]:
        """Returns each agent's number of queued and running tasks, and the seconds since it last had demand."""
        found = await self._database.run(Script("core/lua/workers/load.lua"), tenant, agents=agents)
        return {agent: (tasks, ms / 1000) for agent, (tasks, ms) in zip(agents, found, strict=True)}

    async def wake(self, tenant: str, agents: Sequence[str]) -> None:
        """Records demand for the agents, so that any that are scaled to zero get a pod."""
        await self._database.run(Script("core/lua/workers/load.lua"), tenant, agents=agents, wake=True)

    async def retire(self, tenant: str, pods: Sequence[str], most: int) -> list[str]:
        return [
            pod.decode()
            for pod in await self._database.run(
                Script("core/lua/workers/retire.lua"), tenant, pods=pods, most=most, ms=_RETIRED_MS
            )
        ]

    async def block(self, tenant: str, pools: Mapping[str, Failure | None]) -> None:
        entries = [(pool, why.model_dump_json() if why else "") for pool, why in pools.items()]
        await self._database.run(Script("core/lua/workers/block.lua"), tenant, pools=entries, ms=_BLOCKED_MS)
