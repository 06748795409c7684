"""Works out how many replicas each agent needs, and keeps each version of its code while tasks need it."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from hivelet import limits
from hivelet.gateway.core.stores.demand import DemandStore
from hivelet.gateway.core.stores.versions import VersionStore
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.protocol.journal import Failure
from hivelet.protocol.versions import CodeVersion, Rollout, StoredVersions
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import Scaling

_WAIT_SECONDS, _RESTING_SECONDS = 2, 600


def replicas(scaling: Scaling, tasks: int, idle_seconds: float) -> int:
    """Returns how many replicas the tasks need. An agent keeps one replica until it has been idle for long enough."""
    return scaling.within(max(math.ceil(tasks / limits.TASKS_PER_REPLICA), int(idle_seconds < scaling.idle_seconds)))


def _replicas_for(scaled: Mapping[str, Scaling], load: Mapping[str, tuple[int, float]]) -> dict[str, int]:
    return {name: replicas(scaling, *load[name]) for name, scaling in scaled.items()}


class Deployments:
    """Tells the operator and `hivelet dev` which workers to run."""

    def __init__(self, demand: DemandStore, versions: VersionStore, pubsub: PubSub) -> None:
        self._demand = demand
        self._versions = versions
        self._pubsub = pubsub

    async def _varying(self, catalog: Catalog) -> dict[str, Scaling]:
        scaled = {name: each.scaling for name, each in catalog.agents.items() if each.scaling and each.scaling.varies}
        for queue in await self._versions.old_queues(catalog.tenant):
            if spec := catalog.agents.get(queue.partition("@")[0]):
                scaled[queue] = spec.old_version_scaling
        return scaled

    async def needed(self, catalog: Catalog, known: Mapping[str, int], *, may_rest: bool = False) -> dict[str, int]:
        """Returns the replicas needed by each agent that scales, and by the queue of each old version that has tasks.

        It waits up to two seconds for the result to differ from `known`. If no agent has had work for its
        `idleSeconds`, only a signal can change the result. With `may_rest`, it then waits for much longer.
        """
        scaled = await self._varying(catalog)
        topics = {"catalog", "queued", *(f"demand:{name.partition('@')[0]}" for name in scaled)}
        with self._pubsub.watch(catalog.tenant, *topics) as watch:
            load = await self._demand.load(catalog.tenant, list(scaled))
            found = _replicas_for(scaled, load)
            rests = all(not tasks and idle >= scaled[name].idle_seconds for name, (tasks, idle) in load.items())
            if may_rest and rests and found == known:
                await watch.changed(_RESTING_SECONDS)
                return await self.needed(catalog, known)
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    while found == known:
                        await watch.changed()
                        # Every transition signals, and a busy agent has thousands a second, so this limits the reads.
                        await asyncio.sleep(0.02)
                        found = _replicas_for(scaled, await self._demand.load(catalog.tenant, list(scaled)))
            return found

    async def retire(self, tenant: str, pods: Sequence[str], most: int) -> list[str]:
        """Picks up to `most` pods that run no task, and keeps them from claiming one."""
        return await self._demand.retire(tenant, pods, most)

    async def block(self, tenant: str, pools: Mapping[str, Failure | None]) -> None:
        """Notes why each pool cannot get a worker, so that its waiting runs can show it. None clears the note."""
        await self._demand.block(tenant, pools)

    async def roll_out(self, tenant: str, rollout: Rollout) -> StoredVersions:
        """Sets the current version of each agent's code, and returns the old versions that tasks still need."""
        return await self._versions.roll_out(tenant, rollout)

    async def version(self, tenant: str, agent: str, id: str) -> CodeVersion | None:
        """Returns one stored version of an agent's code, with its files."""
        return await self._versions.get(tenant, agent, id)
