"""The Redis client, the key prefix of a tenant, and the scripts."""

import asyncio
import json
from functools import cache
from importlib.resources import files
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.commands.core import AsyncScript

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.process import AUDIT

FORMAT = b"1"
OUTAGES = (exceptions.ConnectionError, exceptions.TimeoutError, exceptions.OutOfMemoryError, exceptions.ReadOnlyError)
REFUSALS = (exceptions.ResponseError,)
"""Redis is there, and is full or cannot do this."""
# A full Redis refuses these, outside events and new sessions, and still lets accepted work go on.
_ADMITTING = ("submit", "stage", "register", "shelve", "index")
_SHARED = ("keys", "budgets", "states", "waits", "tasks", "topics", "memories", "models")
_LIMITS = (
    "JOURNAL_BYTES",
    "JOURNAL_ENTRIES",
    "ATTEMPTS",
    "DEAD_LETTERS",
    "DEAD_LETTER_SECONDS",
    "THREAD_TURNS",
    "THREAD_SECONDS",
    "LEARNING_SECONDS",
)
_COMMAND_SECONDS = 10
NANOS = 10**9
"""Dollars are stored in billionths, so that sums are exact."""


@cache
def _source(name: str, admitting: bool) -> str:
    folder = files(__package__) / "lua"
    return "\n".join(
        [
            "#!lua" if admitting else "#!lua flags=allow-oom",
            *(f"local {name} = {getattr(limits, name)}" for name in _LIMITS),
            *((folder / "shared" / f"{part}.lua").read_text() for part in _SHARED),
            "local result = (function()",
            (folder / f"{name}.lua").read_text(),
            "end)()",
            "if #topics > 0 then call('PUBLISH', P .. 'signals', table.concat(topics, ' ')) end",
            "return {audited, result or false}",
        ]
    )


class _Redis(Redis):
    """Times whole commands. The client's own timeout uses `wait_for`, which on Python 3.11 can lose a cancellation."""

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        try:
            async with asyncio.timeout(_COMMAND_SECONDS):
                return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise exceptions.TimeoutError(f"No reply in {_COMMAND_SECONDS} seconds.") from None


class Database:
    def __init__(self, url: str, password: str | None = None, prefix: str = "hivelet") -> None:
        pool = BlockingConnectionPool.from_url(
            url, password=password, max_connections=64, timeout=None, protocol=2, socket_timeout=None
        )
        self.redis: Any = _Redis.from_pool(pool)
        self.prefix = prefix
        self._scripts: dict[tuple[str, bool], AsyncScript] = {}

    def key(self, tenant: str, name: str = "") -> str:
        """The braces are Redis Cluster's hash tag, which keeps a tenant on one node."""
        return f"{self.prefix}:{{{tenant}}}:{name}"

    async def run(
        self, script: str, tenant: str, /, *contents: bytes, audit: AuditRecord | None = None, **arguments: object
    ) -> Any:
        """`audit` is stored with the script's transition, and logged, if the script makes that transition."""
        variant = (script, script in _ADMITTING or "seen" in arguments or (script == "session" and "body" in arguments))
        if variant not in self._scripts:
            self._scripts[variant] = self.redis.register_script(_source(*variant))
        if audit:
            opens = audit.outcome in ("allow", "ask", "approve")
            uses_yes = audit.outcome == "allow" and bool(audit.by)
            arguments |= {"audit": audit.line(), "must_audit": opens, "uses_yes": uses_yes}
        named = json.dumps({name: value for name, value in arguments.items() if value is not None})
        try:
            audited, result = await self._scripts[variant](keys=[self.key(tenant)], args=[named, *contents])
        except exceptions.ResponseError as error:
            if not (audit and str(error).startswith("UNAUDITED")):
                raise
            AUDIT.info(audit.later(outcome="deny", reason=Reason.DENIED, rules=[*audit.rules, "audit"]).line())
            raise HiveletError(Reason.DENIED, "The audit record could not be stored, so this is denied.") from None
        if audit and audited:
            AUDIT.info(audit.line())
        return result

    async def check_format(self) -> None:
        key = f"{self.prefix}:format"
        found = await self.redis.get(key) or await self.redis.set(key, FORMAT, nx=True, get=True)
        if found not in (None, FORMAT):
            message = f"Redis holds format {found.decode()}, and this version reads {FORMAT.decode()}. Upgrade Hivelet."
            raise HiveletError(Reason.INVALID_INPUT, message)

    async def erase(self) -> None:
        async for key in self.redis.scan_iter(match=f"{self.prefix}:*", count=1000):
            await self.redis.unlink(key)

    async def close(self) -> None:
        await self.redis.aclose()


def pairs(flat: list[bytes]) -> dict[str, bytes]:
    return {key.decode(): value for key, value in zip(flat[::2], flat[1::2], strict=True)}


def text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()
