"""Which gateways are stalled: their process is there, and its event loop does not run."""

from contextlib import suppress

from redis.asyncio import RedisCluster

from hivelet.gateway.storage.database import REFUSALS, Database

_CHECKED_IN_MS = 5_000


async def check_in(database: Database, own: str) -> set[str]:
    """Notes that this gateway runs, and gives the others that do not.

    A gateway subscribes to a channel of its own name, and keeps a key of that name from expiring. The kernel closes
    a dead one's subscription, and keeps a stalled one's open.
    """
    redis = database.redis
    await database.force("SET", own, 1, "PX", _CHECKED_IN_MS)
    where = {"target_nodes": RedisCluster.ALL_NODES} if isinstance(redis, RedisCluster) else {}
    with suppress(*REFUSALS):
        subscribed = await redis.pubsub_channels(f"{own.rpartition(':')[0]}:*", **where)
        return {name for name in map(bytes.decode, subscribed) if not await redis.exists(name)}
    return set()
