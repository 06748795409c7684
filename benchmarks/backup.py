"""How long a backup and a restore of a large, busy namespace take, and how long they keep a neighbour waiting."""

import asyncio
import random
import statistics
import struct
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from hivelet import limits
from hivelet.gateway.core.engine import Engine, EngineConfig
from hivelet.gateway.features.namespaces.stores.backups import BackupStore
from hivelet.local.redis import redis_url

TASKS, RECORDS, VECTORS, DIMENSIONS = 100_000, 50_000, 10_000, 384


async def fill(engine: Engine) -> None:
    """With one run's files at their limit, which is the largest key that there can be."""
    redis, dice = engine.database.redis, random.Random(0)

    def key(name: str) -> str:
        return engine.database.key("large", name)

    for number in range(limits.RUN_FILES_BYTES // limits.PART_BYTES):
        await redis.hset(key("files:run"), str(number), dice.randbytes(limits.PART_BYTES))
    for start in range(0, TASKS, 1_000):
        writes = []
        for number in range(start, start + 1_000):
            writes.append(redis.hset(key(f"task:{number}"), mapping={f"field{each}": "x" * 100 for each in range(10)}))
            writes.append(redis.zadd(key("started"), {str(number): number}))
            if number < RECORDS:
                writes.append(redis.xadd(key("audit"), {"record": "x" * 400}, f"0-{number + 1}"))
            if number < VECTORS:
                vector = struct.pack(f"<{DIMENSIONS}f", *(dice.gauss() for _ in range(DIMENSIONS)))
                writes.append(redis.hset(key("chunks:shelf"), str(number), "x" * 500))
                await redis.execute_command("VADD", key("vectors:shelf"), "FP32", vector, number, "NOQUANT")
        await asyncio.gather(*writes)


@asynccontextmanager
async def beside_others(engine: Engine, title: str) -> AsyncIterator[None]:
    waits: list[float] = []

    async def write() -> None:
        while True:
            began = time.perf_counter()
            await engine.database.write("neighbour", "INCR", ["count"])
            waits.append(1000 * (time.perf_counter() - began))
            await engine.database.write("large", "ZADD", ["started"], began, str(began))
            await asyncio.sleep(0.005)

    writing, began = asyncio.create_task(write()), time.perf_counter()
    yield
    writing.cancel()
    tail = statistics.quantiles(waits, n=100)[98]
    print(f"{title}: {time.perf_counter() - began:.0f} s. A neighbour: p99 {tail:.0f} ms, most {max(waits):.0f} ms")


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with redis_url(Path(folder), Path(folder, "socket"), print) as url:
            engine = Engine(EngineConfig(url))
            await fill(engine)
            async with beside_others(engine, "At rest"):
                await asyncio.sleep(5)
            async with beside_others(engine, "Backup"):
                frames = [frame async for frame in BackupStore(engine.database).frames("large")]
            print(f"{limits.mib(sum(map(len, frames)))} in {len(frames)} frames")
            async with beside_others(engine, "Restore"):
                await BackupStore(engine.database).begin("copy", "large")
                for number, frame in enumerate(frames, 1):
                    await BackupStore(engine.database).replay("copy", number, frame)
                await BackupStore(engine.database).finish("copy", "")
            await engine.database.close()


if __name__ == "__main__":
    asyncio.run(main())
