"""A restore without the command line, and a tenant's keys as plain values."""

import dataclasses
import io
import math

from hivelet.protocol.backups import FrameKind, Restore, frames

BACKUP_ID = "0" * 32


async def restored(gateway, saved, namespace="default", uid="uid-new", replace=True):
    """Returns the new tenant."""
    states, asked = (
        dataclasses.replace(gateway.administration, by="admin"),
        Restore(uid=uid, cluster="here", backup=BACKUP_ID, replace=replace),
    )
    tenant = await states.begin_restore(namespace, asked)
    for number, (kind, content) in enumerate(frames(io.BytesIO(b"".join(saved)).read), 1):
        if kind is FrameKind.KEYS:
            await states.restore_keys(namespace, tenant, number, content)
        else:
            await states.restore_part(namespace, tenant, content)
    await states.end_restore(namespace, tenant, asked)
    return tenant


async def contents(engine, tenant):
    """Each key's value and expiry."""
    redis, prefix, found = engine.database.redis, engine.database.key(tenant).encode(), {}

    async def vectors(key):
        """By direction, which is all that a search compares."""
        found = {}
        for each in await redis.execute_command("VRANDMEMBER", key, 100_000):
            numbers = list(map(float, await redis.execute_command("VEMB", key, each)))
            direction = [round(number / math.hypot(*numbers), 3) for number in numbers]
            found[each] = (direction, await redis.execute_command("VGETATTR", key, each))
        return found

    readers = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        b"stream": redis.xrange,
        b"vectorset": vectors,
    }
    for key in await redis.keys(prefix + b"*"):
        found[key.removeprefix(prefix)] = (await readers[await redis.type(key)](key), await redis.pexpiretime(key))
    return found
