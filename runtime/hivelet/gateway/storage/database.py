"""Runs scripts on a tenant's keys, and defines which Redis errors mean an outage."""

import asyncio
import itertools
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from time import perf_counter
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic_core import to_json
from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.commands.core import AsyncScript

from hivelet.base.audit_log import log_decision
from hivelet.base.pacing import as_one_step, charge_wait, yield_if_slow
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.storage.replicas import Replicas
from hivelet.gateway.storage.scripts import Script
from hivelet.guardian.audit import AuditRecord

T = TypeVar("T")
FORMAT = b"1"
OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    exceptions.TryAgainError,
)
FULL = exceptions.OutOfMemoryError
REFUSALS = (exceptions.ResponseError,)
"""The errors from a Redis that is reachable, but is full or cannot run the command."""
_FORCED = "#!lua flags=allow-oom\nreturn redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))"
_WRITE = Script("storage/lua/write.lua")
_PAGE = 1_000
_LONG_CHARACTERS, _LARGE_BYTES = 16 * 1024, 512 * 1024
_SLOW_SECONDS = 0.005
NANOS = 10**9
"""The number of stored units in a dollar. Dollars are stored in billionths, so that sums are exact."""


class LeaseLost(Exception):
    """Signals that the task has ended, parked, or moved to another worker."""


class NamespaceUnavailable(exceptions.ConnectionError):
    """Signals an outage of one namespace: its state has just been archived, or its catalog cannot be read."""


def _argv(arguments: dict[str, object], contents: Sequence[bytes]) -> list[bytes]:
    """Returns a script's ARGV. Long texts come last and unencoded, because Redis is slow to decode them from JSON."""
    long = {name: text for name, text in arguments.items() if isinstance(text, str) and len(text) > _LONG_CHARACTERS}
    named = {name: value for name, value in arguments.items() if value is not None and name not in long}
    if long:
        named["long_texts"] = list(reversed(long))
    return [to_json(named), *contents, *(text.encode() for text in long.values())]


def _size(reply: object) -> int:
    return sum(map(_size, reply)) if isinstance(reply, list) else len(reply) if isinstance(reply, bytes) else 0


async def _call(script: AsyncScript, key: str, argv: list[bytes]) -> Any:
    """Runs a script, and charges a large command or reply to the sender, because every namespace waits for it."""
    if sum(map(len, argv)) > _LARGE_BYTES:
        return await as_one_step(script(keys=[key], args=argv))
    started = perf_counter()
    reply = await script(keys=[key], args=argv)
    if perf_counter() - started > _SLOW_SECONDS and _size(reply) > _LARGE_BYTES:
        charge_wait(started)
    return reply


class Database:
    def __init__(self, redis: Redis | RedisCluster, prefix: str) -> None:
        self.redis: Any = redis
        self.prefix = prefix
        self.replicas = Replicas(redis)
        self.on_end: Callable[[list[Any]], None] = lambda row: None
        """The callback for each task that a script has ended."""
        self.on_signals: Callable[[str, bytes], None] = lambda tenant, message: None
        self.wake_idle: Callable[[str, str], None] = lambda tenant, topic: None
        self._id = uuid.uuid4().hex[:12]
        self._call_ids = (f"#{self._id}-{number}" for number in itertools.count())
        self._open_calls: dict[str, bytes | None] = {}
        """The scripts that have no reply yet, each with its signals if those have arrived first."""
        self._scripts: dict[Script, AsyncScript] = {}
        self._reads: WeakValueDictionary[tuple[Script, str], asyncio.Semaphore] = WeakValueDictionary()

    def key(self, tenant: str, name: str = "") -> str:
        """Returns a tenant's key. The braces are Redis Cluster's hash tag, which keeps a tenant on one node."""
        return f"{self.prefix}:{{{tenant}}}:{name}"

    def _reading(self, script: Script, tenant: str) -> AbstractAsyncContextManager[object]:
        """Limits a tenant's concurrent calls with large replies, because replies are read whole and in order."""
        if script.max_concurrent is None:
            return nullcontext()
        return self._reads.setdefault((script, tenant), asyncio.Semaphore(script.max_concurrent))

    def keeps_back(self, message: bytes) -> bool:
        """Says whether a published message of signals is not to be delivered here, or not yet.

        The signals of a script wait for its reply, so that its caller hears of it first.
        """
        if is_open := (sender := message.partition(b" ")[0].decode()) in self._open_calls:
            self._open_calls[sender] = message
        return is_open or sender == self._id

    async def signal_others(self, tenant: str, topic: str) -> None:
        """Signals a topic to the waiters of every gateway but this one."""
        await self.redis.publish(self.key(tenant, "signals"), f"{self._id} {topic}")

    async def run(
        self,
        script: Script,
        tenant: str,
        /,
        *contents: bytes,
        audit: AuditRecord | None = None,
        **arguments: object,
    ) -> Any:
        """Runs a script on a tenant's keys, and returns its result. The result `stale` raises `LeaseLost`.

        The script sees `arguments` as the table `a`, and `contents` as ARGV[2..]. If the script makes its transition,
        `audit` is stored with that transition and logged.

        If the script queues a task, an idle worker of the argument `pool` sends its claim right behind it, so that the
        two share one round trip and one fsync.
        """
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(script.source)
        if audit:
            must_audit = audit.outcome in ("allow", "ask", "approve")
            uses_approval = audit.outcome == "allow" and bool(audit.by)
            arguments |= {
                "audit": audit.line(),
                "audit_task": audit.task,
                "must_audit": must_audit,
                "uses_approval": uses_approval,
            }
        await yield_if_slow()
        arguments["call_id"] = id = next(self._call_ids)
        argv, signals = _argv(arguments, contents), None
        await yield_if_slow()
        self._open_calls[id] = None
        try:
            async with self._reading(script, tenant):
                if script.queues_task:
                    self.wake_idle(tenant, f"queue:{arguments['pool']}")
                audited, result, ended, signals = await _call(self._scripts[script], self.key(tenant), argv)
        except exceptions.ResponseError as error:
            if str(error).startswith("ARCHIVED"):
                raise NamespaceUnavailable("The namespace was deleted, or its state was replaced.") from None
            if not (audit and str(error).startswith("UNAUDITED")):
                error.args = (script.locate(str(error)),)
                raise
            log_decision(audit.later(outcome="deny", reason=Reason.DENIED, rules=[*audit.rules, "audit"]))
            raise HiveletError(Reason.DENIED, "The audit record could not be stored, so this is denied.") from None
        finally:
            if signals := self._open_calls.pop(id) or signals:
                self.on_signals(tenant, signals)
        if audit and audited:
            log_decision(audit, str(arguments["audit"]))
        for row in ended:
            self.on_end(row)
        if result == b"stale":
            raise LeaseLost
        return result

    async def write(self, tenant: str, command: str, names: Sequence[str], *arguments: str | float) -> Any:
        """Runs one write command on a tenant's keys. A backup in progress would miss a command sent directly."""
        return await self.run(_WRITE, tenant, *(str(each).encode() for each in arguments), command=command, names=names)

    async def force(self, command: str, key: str, *arguments: str | bytes | float) -> Any:
        """Runs a write that even a full Redis accepts.

        Use it where accepted work, or its removal, depends on the write.
        """
        return await self.redis.eval(_FORCED, 1, key, command, *arguments)

    async def check_format(self) -> None:
        """Records the storage format in a new Redis, and raises if Redis already holds another format."""
        key = f"{self.prefix}:format"
        found = await self.force("SET", key, FORMAT, "NX", "GET")
        if found not in (None, FORMAT):
            stored = found.decode(errors="replace")
            message = f"Redis holds format {stored}, and this version reads {FORMAT.decode()}. Upgrade Hivelet."
            raise HiveletError(Reason.INVALID_INPUT, message)

    async def erase(self, tenant: str | None = None, kept: str | None = None) -> int:
        """Deletes one tenant's keys, or the keys of all tenants, and returns how many it deleted.

        The tenant's keys whose names start with `kept` stay.
        """
        keys, count = [], 0
        async for key in self.redis.scan_iter(f"{self.key(tenant) if tenant else f'{self.prefix}:'}*", _PAGE):
            if not (tenant and kept and key.startswith(self.key(tenant, kept).encode())):
                keys.append(key)
            if len(keys) == _PAGE:
                count, keys = count + await self.redis.unlink(*keys), []
        return count + (await self.redis.unlink(*keys) if keys else 0)

    async def memory(self) -> tuple[int, int]:
        """Returns the bytes in use and the memory limit of the node that uses the most."""
        if isinstance(redis := self.redis, RedisCluster):
            nodes = [await self.redis.info("memory", target_nodes=node) for node in redis.get_primaries()]
        else:
            nodes = [await redis.info("memory")]
        return max(((each["used_memory"], each.get("maxmemory", 0)) for each in nodes), default=(0, 0))

    async def close(self) -> None:
        await self.redis.aclose()


def pairs(flat: list[bytes]) -> dict[str, bytes]:
    """Converts a flat reply of alternating fields and values into a dict."""
    return {key.decode(): value for key, value in zip(flat[::2], flat[1::2], strict=True)}


def text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


_OUTAGE_TRIES = 60


async def retry_on_outage(write: Callable[[], Awaitable[T]]) -> T:
    """Retries a write through a restart of Redis. Use it to record work that is already done or paid for."""
    for _ in range(_OUTAGE_TRIES):
        with suppress(*OUTAGES):
            return await write()
        await asyncio.sleep(0.5)
    return await write()
