"""Finds the gateways that are stalled, which means that their process exists but their event loop is not running."""

from contextlib import suppress

from redis.asyncio import RedisCluster

from hivelet.gateway.storage.database import REFUSALS, Database

_CHECKED_IN_MS = 5_000


async def check_in(database: Database, own: str) -> set[str]:
    """Notes that this gateway is running, and returns the gateways that are stalled.

    A gateway subscribes to a channel of its own name, and keeps a key of that name from expiring. The kernel closes a
    dead gateway's subscription, but keeps a stalled gateway's open.
    """
    redis = database.redis
    await database.force("SET", own, 1, "PX", _CHECKED_IN_MS)
    where = {"target_nodes": RedisCluster.ALL_NODES} if isinstance(redis, RedisCluster) else {}
    with suppress(*REFUSALS):
        subscribed = await redis.pubsub_channels(f"{own.rpartition(':')[0]}:*", **where)
        return {name for name in map(bytes.decode, subscribed) if not await redis.exists(name)}
    return set()
