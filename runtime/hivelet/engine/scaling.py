"""How many replicas each agent needs."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress

from hivelet import limits
from hivelet.engine.core import Engine
from hivelet.resources.agent import Scaling
from hivelet.resources.catalog import Catalog
from hivelet.store.versions import VersionStore

_LONGEST_WAIT_SECONDS = 2


def replicas(scaling: Scaling, tasks: int, idle_seconds: float) -> int:
    return scaling.within(max(math.ceil(tasks / limits.TASKS_PER_REPLICA), int(idle_seconds < scaling.idle_seconds)))


async def _varying(engine: Engine, catalog: Catalog) -> dict[str, Scaling]:
    scaled = {name: each.scaling for name, each in catalog.agents.items() if each.scaling and each.scaling.varies}
    for queue in await VersionStore(engine.database).old_queues(catalog.tenant):
        if spec := catalog.agents.get(queue.partition("@")[0]):
            scaled[queue] = spec.old_version_scaling
    return scaled


async def needed(engine: Engine, catalog: Catalog, known: Mapping[str, int]) -> dict[str, int]:
    """For each agent whose number may vary, and by its queue's name for each old version that has tasks.

    It waits a moment for that to differ from what is `known`.
    """
    scaled = await _varying(engine, catalog)

    async def now() -> dict[str, int]:
        load = await engine.demand.load(catalog.tenant, list(scaled))
        return {name: replicas(scaling, *load[name]) for name, scaling in scaled.items()}

    topics = {f"demand:{name.partition('@')[0]}" for name in scaled}
    with engine.signals.watch(catalog.tenant, *topics) as watch:
        found = await now()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                while found == known:
                    await watch.changed()
                    # Every transition signals, and a busy agent has thousands a second.
                    await asyncio.sleep(0.02)
                    found = await now()
        return found
