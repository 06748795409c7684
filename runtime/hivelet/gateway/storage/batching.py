"""Redis clients for many callers at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis, RedisCluster

_COMMAND_SECONDS = 10
_CLUSTER_COMMANDS = 64
# Too few replicas, a disk that fails, and a script that runs long. The library has no class for these.
_PASSING = ("NOREPLICAS", "MISCONF", "BUSY")


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    """Counts only the seconds in which this process ran: after a stall of its own, the reply may be there unread.

    The library's own timeout uses `wait_for`, which on Python 3.11 can lose a cancellation.
    """
    loop = asyncio.get_running_loop()

    timers: list[asyncio.TimerHandle] = []

    def count_down(left: int) -> None:
        if left:
            timers[:] = [loop.call_later(1, count_down, left - 1)]
        else:
            timeout.reschedule(0)

    count_down(_COMMAND_SECONDS)
    try:
        async with asyncio.timeout(None) as timeout:
            yield
    except TimeoutError:
        raise exceptions.TimeoutError(f"No reply in {_COMMAND_SECONDS} seconds.") from None
    finally:
        timers[0].cancel()


def _named(refusal: exceptions.ResponseError) -> exceptions.RedisError:
    return exceptions.ConnectionError(str(refusal)) if refusal.status_code in _PASSING else refusal


class _Command(NamedTuple):
    words: tuple[Any, ...]
    options: dict[str, Any]
    reply: asyncio.Future[Any]


class Batching(Redis):
    """Commands that come while others are under way go together. They share one write, one read and one fsync."""

    def __init__(self, connection_pool: ConnectionPool) -> None:
        super().__init__(connection_pool=connection_pool)
        self._waiting: list[_Command] = []
        self._sending: asyncio.Task[None] | None = None

    async def execute_command(self, *words: Any, **options: Any) -> Any:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(_Command(words, options, reply))
        self._sending = self._sending or asyncio.create_task(self._send())
        return await reply

    async def _send(self) -> None:
        while batch := [each for each in self._waiting if not each.reply.done()]:
            self._waiting = []
            try:
                async with _in_time():
                    await self._exchange(batch)
            except Exception as error:
                # Those behind it too, so that nobody waits out two timeouts.
                for each in (*batch, *self._waiting):
                    if not each.reply.done():
                        each.reply.set_exception(error)
        self._sending = None

    async def _exchange(self, batch: list[_Command]) -> None:
        connection = await self.connection_pool.get_connection()  # type: ignore[no-untyped-call]
        try:
            await connection.send_packed_command(connection.pack_commands(each.words for each in batch))
            demoted = False
            for words, options, reply in batch:
                try:
                    value = await self.parse_response(connection, words[0], **options)
                except exceptions.ResponseError as refusal:
                    demoted |= isinstance(refusal, exceptions.ReadOnlyError)
                    if not reply.done():
                        reply.set_exception(_named(refusal))
                else:
                    if not reply.done():
                        reply.set_result(value)
            if demoted:
                # The same address may lead to the new master by now.
                await connection.disconnect(nowait=True)
        except BaseException:
            # Or the next batch would read this one's replies.
            await connection.disconnect(nowait=True)
            raise
        finally:
            await self.connection_pool.release(connection)

    async def aclose(self, close_connection_pool: bool | None = True) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
        await super().aclose(close_connection_pool)


class Sharded(RedisCluster):
    """Waits for a free connection, where the library's own would raise."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, max_connections=2 * _CLUSTER_COMMANDS)
        self._room = asyncio.Semaphore(_CLUSTER_COMMANDS)

    async def execute_command(self, *words: Any, **options: Any) -> Any:
        async with _in_time(), self._room:
            try:
                return await super().execute_command(*words, **options)
            except exceptions.ResponseError as refusal:
                raise _named(refusal) from None
