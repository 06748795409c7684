"""A real Redis Cluster of three masters, on loopback."""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from hivelet.local.redis import find_server
from tests.support.servers.programs import free_port, server
from tests.support.waiting import until

SLOTS = [(0, 5460), (5461, 10922), (10923, 16383)]


@dataclass
class Shard:
    port: int
    redis: Redis
    child: Any
    again: Any
    """Starts it anew, from its files."""


@asynccontextmanager
async def redis_cluster(folder, *flags):
    async with AsyncExitStack() as stack:

        async def shard(port, bus, slots):
            command = [await find_server(print), "--port", port, "--cluster-port", bus, "--bind", "127.0.0.1", *flags]
            command += ["--cluster-enabled", "yes", "--appendonly", "yes", "--appendfsync", "always", "--save", ""]

            def again():
                return stack.enter_async_context(server(folder / str(port), port, *command))

            child, redis = await again(), await stack.enter_async_context(Redis(host="127.0.0.1", port=port))
            await redis.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            await redis.execute_command("CLUSTER", "MEET", "127.0.0.1", *places[0])
            return Shard(port, redis, child, again)

        places = [(free_port(), free_port()) for _ in SLOTS]
        shards = [await shard(*place, slots) for place, slots in zip(places, SLOTS, strict=True)]

        async def agreed():
            infos = [await each.redis.execute_command("CLUSTER", "INFO") for each in shards]
            return all(b"cluster_state:ok" in info for info in infos)

        await until(agreed, every=0.1)
        yield shards
