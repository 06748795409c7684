"""Provides Redis clients that serve many concurrent callers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.cluster import PipelineCommand

_COMMAND_SECONDS = 10
_CLUSTER_COMMANDS = 64
# These mean too few replicas, a failing disk, and a long-running script. The library has no exception class for them.
_TRANSIENT_CODES = ("NOREPLICAS", "MISCONF", "BUSY")


@asynccontextmanager
async def _command_timeout() -> AsyncIterator[None]:
    """Times a command out, counting only the seconds in which this process ran.

    After a stall of this process, the reply may already be there, unread. The library's own timeout is avoided because
    it uses `wait_for`, which can lose a cancellation on Python 3.11.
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


def _as_outage_if_transient(refusal: exceptions.ResponseError) -> exceptions.RedisError:
    return exceptions.ConnectionError(str(refusal)) if refusal.status_code in _TRANSIENT_CODES else refusal


class _Command(NamedTuple):
    args: tuple[Any, ...]
    options: dict[str, Any]
    reply: asyncio.Future[Any]


class Batching(Redis):
    """Pipelines the commands that arrive while others are in flight, so they share one write, read and fsync."""

    def __init__(self, connection_pool: ConnectionPool) -> None:
        super().__init__(connection_pool=connection_pool)
        self._waiting: list[_Command] = []
        self._sending: asyncio.Task[None] | None = None

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(_Command(args, options, reply))
        self._sending = self._sending or asyncio.create_task(self._send())
        return await reply

    async def _send(self) -> None:
        while batch := [each for each in self._waiting if not each.reply.done()]:
            self._waiting = []
            try:
                async with _command_timeout():
                    await self._exchange(batch)
            except Exception as error:
                # The commands queued behind the batch fail too, so that no caller waits for two timeouts.
                for each in (*batch, *self._waiting):
                    if not each.reply.done():
                        each.reply.set_exception(error)
        self._sending = None

    async def _exchange(self, batch: list[_Command]) -> None:
        connection = await self.connection_pool.get_connection()  # type: ignore[no-untyped-call]
        try:
            await connection.send_packed_command(connection.pack_commands(each.args for each in batch))
            demoted = False
            for args, options, reply in batch:
                try:
                    value = await self.parse_response(connection, args[0], **options)
                except exceptions.ResponseError as refusal:
                    demoted |= isinstance(refusal, exceptions.ReadOnlyError)
                    if not reply.done():
                        reply.set_exception(_as_outage_if_transient(refusal))
                else:
                    if not reply.done():
                        reply.set_result(value)
            if demoted:
                # The same address may lead to the new master by now.
                await connection.disconnect(nowait=True)
        except BaseException:
            # If the connection stayed open, the next batch would read this batch's replies.
            await connection.disconnect(nowait=True)
            raise
        finally:
            await self.connection_pool.release(connection)

    def node_of(self, key: str) -> str:
        return ""

    async def apart(self, key: str, *commands: tuple[Any, ...]) -> list[Any]:
        """Runs commands on a connection that nobody shares, so they may block. A refusal is returned, not raised."""
        async with _command_timeout(), self.pipeline(transaction=False) as pipeline:
            for each in commands:
                pipeline.execute_command(*each)
            return await pipeline.execute(raise_on_error=False)

    async def aclose(self, close_connection_pool: bool | None = True) -> None:
        if self._sending:
            await asyncio.wait([self._sending])
        await super().aclose(close_connection_pool)


class Sharded(RedisCluster):
    """Connects to a Redis Cluster, and waits for a free connection where the library's client would raise."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, max_connections=2 * _CLUSTER_COMMANDS)
        self._slots = asyncio.Semaphore(_CLUSTER_COMMANDS)

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        async with _command_timeout(), self._slots:
            try:
                return await super().execute_command(*args, **options)
            except exceptions.ResponseError as refusal:
                raise _as_outage_if_transient(refusal) from None

    def node_of(self, key: str) -> str:
        node: Any = self.get_node_from_key(key)
        return str(node.name)

    async def apart(self, key: str, *commands: tuple[Any, ...]) -> list[Any]:
        """Runs commands on one connection to the key's node. A refusal is returned, not raised."""
        node: Any = self.get_node_from_key(key)
        pipeline = [PipelineCommand(position, *each) for position, each in enumerate(commands)]
        async with _command_timeout():
            await node.execute_pipeline(pipeline)
        return [each.result for each in pipeline]
