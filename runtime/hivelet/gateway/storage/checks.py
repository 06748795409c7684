"""Checks that a Redis has the features that Hivelet needs, and that it is configured not to lose data."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from redis.asyncio import RedisCluster

from hivelet.gateway.storage.database import OUTAGES, REFUSALS, Database

Loss = Literal["noAppendOnlyFile", "eviction"]
"""The names with which an administrator accepts each risk of data loss."""


@dataclass(frozen=True)
class StoreProblem:
    message: str
    fatal: bool


async def _on_masters(database: Database, *command: str) -> list[dict[str, Any]]:
    """Returns each master's reply to a command, or no replies if it is refused, as managed servers often do."""
    redis = database.redis
    targets = [{"target_nodes": node} for node in redis.get_primaries()] if isinstance(redis, RedisCluster) else [{}]
    try:
        return [await redis.execute_command(*command, **target) for target in targets]
    except OUTAGES:
        raise
    except REFUSALS:
        return []


async def _has_vector_sets(database: Database) -> bool:
    try:
        await database.redis.execute_command("VCARD", database.key("-", "vectors"))
    except OUTAGES:
        raise
    except REFUSALS:
        return False
    return True


async def _syncs_late(database: Database) -> bool:
    # The ACL is checked first, because Redis logs a command that the ACL refuses as a security event.
    allowed = "#!lua flags=no-writes\nreturn redis.acl_check_cmd('CONFIG', 'GET', 'appendfsync')"
    with suppress(*REFUSALS):
        if await database.redis.eval(allowed, 1, database.key("-")):
            found = await _on_masters(database, "CONFIG GET", "appendfsync")
            return any(each.get("appendfsync", "always") != "always" for each in found)
    return False


def _loss(name: Loss, problem: str, fix: str, accepted: Collection[str]) -> StoreProblem:
    if name in accepted:
        return StoreProblem(f"{problem} That is accepted, as `{name}`.", fatal=False)
    where = "the chart's `redis.acceptLoss`, or in local mode to HIVELET_REDIS_ACCEPT_LOSS"
    return StoreProblem(f"{problem} Set `{fix}`. To accept the loss instead, add `{name}` to {where}.", fatal=True)


async def problems(database: Database, accepted: Collection[str]) -> list[StoreProblem]:
    """Returns what is wrong with this Redis. The checks write nothing."""
    await database.redis.ping()
    nodes = await _on_masters(database, "INFO")
    if not await _has_vector_sets(database):
        name = "This server"
        with suppress(LookupError):
            name = f"Redis {nodes[0]['redis_version']}"
            name = f"Valkey {nodes[0]['valkey_version']}"
        message = f"{name} has no vector sets, or does not let this user use them, so it cannot hold memories."
        return [StoreProblem(f"{message} Use Redis 8 or later.", fatal=True)]
    found = []
    if any(each.get("aof_enabled") == 0 for each in nodes):
        problem = "Redis has no append-only file, so a restart loses accepted work."
        found.append(_loss("noAppendOnlyFile", problem, "appendonly yes", accepted))
    for policy in sorted({each.get("maxmemory_policy", "noeviction") for each in nodes} - {"noeviction"}):
        problem = f"Redis evicts keys when it is full (`{policy}`), and so deletes parts of runs."
        found.append(_loss("eviction", problem, "maxmemory-policy noeviction", accepted))
    if all(each.get("aof_enabled") for each in nodes) and await _syncs_late(database):
        problem = "Redis does not sync its append-only file after every write, so a power cut loses the last writes."
        found.append(StoreProblem(f"{problem} Set `appendfsync always`.", fatal=False))
    return found
