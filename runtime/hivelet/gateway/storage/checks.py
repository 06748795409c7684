"""Checks that a Redis has the features that Hivelet needs, and that it is configured not to lose data."""

import re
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


async def _is_allowed(database: Database, *command: str) -> bool:
    """Asks the ACL about a command without running it. The server refuses to answer for a command that it lacks.

    Redis would log a denied command as a security event, and a cluster's client cannot route an unknown one.
    """
    script = "#!lua flags=no-writes\nreturn redis.acl_check_cmd(unpack(ARGV))"
    return bool(await database.redis.eval(script, 1, database.key("-"), *command))


async def _withholds_vector_sets(database: Database) -> bool:
    """Says whether the server has vector sets that this user may not use. They may hold memories already."""
    try:
        return not await _is_allowed(database, "VCARD", database.key("-", "vectors"))
    except OUTAGES:
        raise
    except REFUSALS:
        return False


def _too_old(node: dict[str, Any]) -> str | None:
    """Returns the server's name and version if it lacks `HSCAN ... NOVALUES`, the newest command that is needed."""
    name, oldest = ("Valkey", (8, 0)) if "valkey_version" in node else ("Redis", (7, 4))
    version = str(node.get(f"{name.lower()}_version", ""))
    found = re.match(r"(\d+)\.(\d+)", version)
    return f"{name} {version}" if found and tuple(map(int, found.groups())) < oldest else None


async def _syncs_late(database: Database) -> bool:
    with suppress(*REFUSALS):
        if await _is_allowed(database, "CONFIG", "GET", "appendfsync"):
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
    for name in filter(None, map(_too_old, nodes)):
        return [StoreProblem(f"{name} is too old. Use Redis 7.4 or Valkey 8, or a later version.", fatal=True)]
    if await _withholds_vector_sets(database):
        return [StoreProblem("This user may not use vector sets, which hold memories. Allow `+@all`.", fatal=True)]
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
