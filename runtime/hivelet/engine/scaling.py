"""How many replicas each agent needs."""

import asyncio
import math
from collections.abc import Mapping
from contextlib import suppress

from hivelet import limits
from hivelet.engine.core import Engine
from hivelet.resources.agent import Scaling
from hivelet.resources.catalog import Catalog

_LONGEST_WAIT_SECONDS = 2


def replicas(scaling: Scaling, tasks: int, idle_seconds: float) -> int:
    return scaling.within(max(math.ceil(tasks / limits.TASKS_PER_REPLICA), int(idle_seconds < scaling.idle_seconds)))


async def needed(engine: Engine, catalog: Catalog, known: Mapping[str, int]) -> dict[str, int]:
    """For each agent whose number may vary. It waits a moment for that to differ from what is `known`."""
    scaled = {name: each.scaling for name, each in catalog.agents.items() if each.scaling and each.scaling.varies}

    async def now() -> dict[str, int]:
        load = await engine.demand.load(catalog.tenant, list(scaled))
        return {name: replicas(scaling, *load[name]) for name, scaling in scaled.items()}

    with engine.signals.watch(catalog.tenant, *(f"demand:{name}" for name in scaled)) as watch:
        found = await now()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                while found == known:
                    await watch.changed()
                    # Every transition signals, and a busy agent has thousands a second.
                    await asyncio.sleep(0.02)
                    found = await now()
        return found
