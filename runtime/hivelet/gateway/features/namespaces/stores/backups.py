"""Copies a tenant's keys into frames of commands, and restores them from such frames.

Redis spends only a few milliseconds at a time on either.
"""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from contextlib import suppress

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.storage.database import OUTAGES, REFUSALS, Database
from hivelet.gateway.storage.scripts import Script

_FRAME_BYTES = 2 * limits.MIB
_NAMES = 1_000
_HOLD_MS = 120_000
# Frames grow while the copy is behind the tenant's writes, so that it catches up.
_STEPS_PER_GROWTH, _MOST_GROWTH, _MOST_STEPS = 50, 16, 5_000
_ENDING = "#!lua flags=allow-oom\nif redis.call('HGET', KEYS[1], 'id') == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_PROBLEMS = {
    b"busy": "Another backup of this namespace is being taken. Try again when it has ended, or in two minutes.",
    b"lost": "The backup was interrupted: it stalled, Redis restarted, or the namespace was deleted. Try again.",
}


def restore_lost() -> HiveletError:
    return HiveletError(Reason.NOT_FOUND, "The restore stalled, or Redis lost a part of it. Start it again.")


def not_a_backup() -> HiveletError:
    return HiveletError(Reason.INVALID_INPUT, "The backup's state is damaged, or is not from `hivelet backup`.")


class BackupStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def frames(self, tenant: str) -> AsyncGenerator[bytes]:
        """Yields the frames of a backup.

        Replayed in order, they recreate the state at the moment when the last frame was made.
        """
        database, id, steps = self._database, uuid.uuid4().hex, 0

        async def step(names: list[bytes], *, scanned: bool = False, growth: int = 1) -> tuple[bytes, bytes]:
            nonlocal steps
            steps += 1
            arguments = {"id": id, "step": steps, "scanned": scanned, "budget": growth * _FRAME_BYTES}
            found = await database.run(
                Script("features/namespaces/lua/backup.lua", guarded=False),
                tenant,
                *names,
                audit=None,
                hold_ms=_HOLD_MS,
                **arguments,
            )
            if isinstance(found, bytes):
                raise HiveletError(Reason.UNAVAILABLE, _PROBLEMS[found])
            return found[0], found[1]

        try:
            # Writes are tracked from this step on, so it is harmless if the scan misses a key that is added or deleted.
            yield (await step([]))[0]
            async for names in self._names(tenant):
                frame, status = await step(names)
                yield frame
                while status == b"more":
                    frame, status = await step([])
                    yield frame
            for number in range(_MOST_STEPS):
                frame, status = await step([], scanned=True, growth=min(1 + number // _STEPS_PER_GROWTH, _MOST_GROWTH))
                yield frame
                if status == b"done":
                    return
            message = "The namespace changes faster than its backup downloads. Run the backup closer to the cluster."
            raise HiveletError(Reason.UNAVAILABLE, message)
        finally:
            # The cleanup is shielded, because a request whose client has disconnected is canceled again at each
            # `await`.
            await asyncio.shield(self._end(tenant, id))

    async def _end(self, tenant: str, id: str) -> None:
        with suppress(*OUTAGES):
            await self._database.redis.eval(_ENDING, 1, self._database.key(tenant, "backup"), id)

    async def _names(self, tenant: str) -> AsyncGenerator[list[bytes]]:
        prefix, names = self._database.key(tenant).encode(), []
        async for key in self._database.redis.scan_iter(prefix + b"*", _NAMES):
            names.append(key.removeprefix(prefix))
            if len(names) == _NAMES:
                yield names
                names = []
        yield names

    async def begin(self, tenant: str, namespace: str) -> None:
        """Marks a new tenant as being restored for a namespace."""
        await self._database.force("HSET", self._database.key(tenant, "restoring"), "namespace", namespace, "frames", 0)

    async def restoring(self, tenant: str) -> str | None:
        """Returns the namespace that a tenant is being restored for, if any."""
        found = await self._database.redis.hget(self._database.key(tenant, "restoring"), "namespace")
        return found.decode() if found else None

    async def replay(self, tenant: str, number: int, frame: bytes) -> None:
        try:
            status = await self._database.run(
                Script("features/namespaces/lua/restore.lua", admits_work=True, guarded=False),
                tenant,
                frame,
                frame=number,
            )
        except OUTAGES:
            raise
        except REFUSALS:
            raise not_a_backup() from None
        if status != b"ok":
            raise restore_lost() if status == b"lost" else not_a_backup()

    async def finish(self, tenant: str, origin: str) -> None:
        """Checks that a restore is complete, sets its keys' expiry times, and records which backup it came from."""
        # Only a backup's last frame sets this key.
        if not await self._database.redis.exists(self._database.key(tenant, "archived")):
            raise not_a_backup()
        while await self._database.run(Script("features/namespaces/lua/set_expiries.lua", guarded=False), tenant):
            pass
        await self._database.force("SET", self._database.key(tenant, "origin"), origin)

    async def origin(self, tenant: str) -> str | None:
        """Returns the id of the backup that a tenant was restored from, if any."""
        found = await self._database.redis.get(self._database.key(tenant, "origin"))
        return found.decode() if found else None
