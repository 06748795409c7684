"""What idle namespaces cost Redis, with one gateway."""

import asyncio
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import uvloop

from benchmarks.figures import rounded, row
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.submissions import Submission
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.requests import Finish
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.registry import KINDS
from hivelet.resources.pools import WorkerPool
from tests.support.local_mode import TESTER, running
from tests.support.manifests import ECHO, agent

SECONDS = 120
AGENTS = [
    KINDS["Agent"].model_validate(each)
    for each in (agent("awake", ECHO), agent("asleep", ECHO, scaling={"min": 0, "idleSeconds": 10}))
]


async def idle_namespace(gateway: Any, name: str, ready: asyncio.Event) -> None:
    """Has one finished run. Then it does what the link of an idle worker does, and what the operator asks for."""
    engine, worker = gateway.engine, WorkerInfo(name, name, WorkerPool.parse("awake"), "worker")
    await gateway.publisher.publish(Catalog.of(name, name, AGENTS))
    catalog, leases = await engine.catalogs.get(name), gateway.leases_of(worker)

    async def scale() -> None:
        needed: dict[str, int] = {}
        while True:
            needed = await engine.deployments.needed(catalog, needed, may_rest=True)

    with ExitStack() as stack:
        stack.enter_context(engine.presence.linked(worker))
        stack.enter_context(leases.watching_queue())
        await gateway.runs_in(catalog).submit(Submission("run", "awake", TESTER, {}))
        await leases.finish(Finish(lease=(await leases.claim())[0].lease, outcome=Outcome()))
        ready.set()
        await asyncio.gather(leases.claim(), scale())


async def costs(namespaces: int) -> tuple[float, float]:
    """Returns Redis's commands a second, those inside scripts too, and the gateway's share of a core."""
    with tempfile.TemporaryDirectory() as folder:
        async with running(Path(folder), agent("a", ECHO, suspend=True)) as hive, asyncio.TaskGroup() as group:
            gateway, tasks = hive.started.gateway, []
            for number in range(namespaces):
                tasks.append(group.create_task(idle_namespace(gateway, f"n{number}", ready := asyncio.Event())))
                await ready.wait()
            await asyncio.sleep(25)
            redis, cpu = gateway.engine.database.redis, time.process_time()
            before = (await redis.info("stats"))["total_commands_processed"]
            await asyncio.sleep(SECONDS)
            commands, cpu = (await redis.info("stats"))["total_commands_processed"] - before, time.process_time() - cpu
            for task in tasks:
                task.cancel()
    return commands / SECONDS, 100 * cpu / SECONDS


async def main() -> None:
    row("Idle namespaces", "10", "1,000", "Ratio")
    titles = ("Redis commands a second", "The gateway's CPU, in percent of a core")
    for title, few, many in zip(titles, await costs(10), await costs(1_000), strict=True):
        row(title, rounded(few), rounded(many), f"{many / few:.1f}")


if __name__ == "__main__":
    uvloop.run(main())
