"""Waits until a write has reached a replica, so that a failover keeps it."""

import asyncio
from contextlib import suppress
from typing import Any

from cachetools import TTLCache
from redis import exceptions

from hivelet import limits
from hivelet.errors import HiveletError, Reason

# WAIT covers only the writes of its own connection, and everything before them. So this makes one that leaves nothing.
_MARK = """#!lua flags=allow-oom
redis.call('SET', KEYS[2], '')
redis.call('DEL', KEYS[2])
return redis.call('HEXISTS', KEYS[1], ARGV[1])"""
_KNOWN_SECONDS, _WAIT_MS, _CONNECTIONS = 5, 1_000, 32


class Replicas:
    def __init__(self, redis: Any) -> None:
        self._redis = redis
        self._known: TTLCache[str, bool] = TTLCache(1_000, _KNOWN_SECONDS)
        self._connections = asyncio.Semaphore(_CONNECTIONS)

    async def _apart(self, key: str, *commands: tuple[Any, ...]) -> list[Any]:
        async with self._connections:
            return list(await self._redis.apart(key, *commands))

    async def _exist_for(self, key: str) -> bool:
        """Says whether the key's master has a replica that is in step. A server that hides `INFO` counts as alone."""
        if (known := self._known.get(node := self._redis.node_of(key))) is None:
            (info,) = await self._apart(key, ("INFO", "replication"))
            if isinstance(info, Exception) and not isinstance(info, exceptions.ResponseError):
                raise exceptions.ConnectionError(str(info))
            entries = info.values() if isinstance(info, dict) else ()
            self._known[node] = known = any(isinstance(it, dict) and it.get("state") == "online" for it in entries)
        return known

    async def _ask(self, key: str, field: str) -> bool | None:
        """Says whether a replica has the hash's field by now. Returns None if the master does not have it either."""
        exists, replicas = await self._apart(key, ("EVAL", _MARK, 2, key, f"{key}:mark", field), ("WAIT", 1, _WAIT_MS))
        if isinstance(exists, Exception):
            raise exceptions.ConnectionError(str(exists))
        # Some managed servers have no WAIT.
        is_refused = isinstance(replicas, exceptions.ResponseError) and "UNBLOCKED" not in str(replicas)
        return (is_refused or (isinstance(replicas, int) and replicas > 0)) if exists else None

    async def wait_for(self, key: str, field: str) -> None:
        """Returns once a replica has the hash's field, or at once if there is no replica.

        Raises `HiveletError` if none confirms in time, and an outage if a failover has already lost the field.
        """
        expected = False
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.REPLICA_SECONDS):
                while True:
                    try:
                        # Once a replica was seen, its going away may mean that it has been promoted.
                        expected = expected or await self._exist_for(key)
                        arrived = await self._ask(key, field) if expected else True
                    except (exceptions.RedisError, exceptions.RedisClusterException):
                        await asyncio.sleep(0.2)
                        continue
                    if arrived is None:
                        raise exceptions.ConnectionError("A failover has lost a write.")
                    if arrived:
                        return
        message = f"The call was not made: no replica of Redis confirmed its start in {limits.REPLICA_SECONDS} seconds."
        raise HiveletError(Reason.UNAVAILABLE, message)
