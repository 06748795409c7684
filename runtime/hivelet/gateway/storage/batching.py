"""Provides Redis clients that serve many concurrent callers."""

import asyncio
from typing import Any, NamedTuple, Self

from redis import exceptions
from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.cluster import PipelineCommand

_COMMAND_SECONDS = 10
_LINGER_SECONDS = 0.005
"""It is short, because only the pool notices that Redis has closed an idle connection."""
_CLUSTER_COMMANDS = 64
# These mean too few replicas, a failing disk, and a long-running script. The library has no exception class for them.
_TRANSIENT_CODES = ("NOREPLICAS", "MISCONF", "BUSY")


class _CommandTimeout:
    """Times a command out, counting only the seconds in which this process ran.

    After a stall of this process, the reply may already be there, unread. The library's own timeout is avoided because
    it uses `wait_for`, which can lose a cancellation on Python 3.11.
    """

    async def __aenter__(self) -> Self:
        self._timeout = await asyncio.timeout(None).__aenter__()
        self.restart()
        self._timer = asyncio.get_running_loop().call_later(1, self._count_down)
        return self

    def restart(self) -> None:
        self._left = _COMMAND_SECONDS

    def _count_down(self) -> None:
        self._left -= 1
        if self._left:
            self._timer = asyncio.get_running_loop().call_later(1, self._count_down)
        else:
            self._timeout.reschedule(0)

    async def __aexit__(self, *raised: Any) -> None:
        self._timer.cancel()
        try:
            await self._timeout.__aexit__(*raised)
        except TimeoutError:
            raise exceptions.TimeoutError(f"No reply in {_COMMAND_SECONDS} seconds.") from None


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
        self._arrived = asyncio.Event()
        self._sending: asyncio.Task[None] | None = None

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(_Command(args, options, reply))
        self._arrived.set()
        self._sending = self._sending or asyncio.create_task(self._send())
        return await reply

    async def _send(self) -> None:
        """Sends batch after batch on one connection, which goes back to the pool when no command comes for a moment."""
        batch: list[_Command] = []
        try:
            async with _CommandTimeout() as timeout:
                connection = await self.connection_pool.get_connection()  # type: ignore[no-untyped-call]
                try:
                    while self._waiting:
                        batch, self._waiting = [each for each in self._waiting if not each.reply.done()], []
                        timeout.restart()
                        if batch and not await self._exchange(connection, batch):
                            # The same address may lead to the new master by now.
                            await connection.disconnect(nowait=True)
                            break
                        await self._linger()
                except BaseException:
                    # If the connection stayed open, the next batch would read this batch's replies.
                    await connection.disconnect(nowait=True)
                    raise
                finally:
                    await self.connection_pool.release(connection)
        except Exception as error:
            # The commands queued behind the batch fail too, so that no caller waits for two timeouts.
            failed, self._waiting = [*batch, *self._waiting], []
            for each in failed:
                if not each.reply.done():
                    each.reply.set_exception(error)
        self._sending = asyncio.create_task(self._send()) if self._waiting else None

    async def _linger(self) -> None:
        if not self._waiting:
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._arrived.set)
            await self._arrived.wait()
            timer.cancel()

    async def _exchange(self, connection: Any, batch: list[_Command]) -> bool:
        """Sends a batch, and hands out its replies. Returns False if the server has become a replica."""
        packed = connection.pack_commands(each.args for each in batch)
        await connection.send_packed_command(packed, check_health=False)
        is_master = True
        for args, options, reply in batch:
            try:
                value = await self.parse_response(connection, args[0], **options)
            except exceptions.ResponseError as refusal:
                is_master &= not isinstance(refusal, exceptions.ReadOnlyError)
                if not reply.done():
                    reply.set_exception(_as_outage_if_transient(refusal))
            else:
                if not reply.done():
                    reply.set_result(value)
        return is_master

    def node_of(self, key: str) -> str:
        return ""

    async def apart(self, key: str, *commands: tuple[Any, ...]) -> list[Any]:
        """Runs commands on a connection that nobody shares, so they may block. A refusal is returned, not raised."""
        async with _CommandTimeout(), self.pipeline(transaction=False) as pipeline:
            for each in commands:
                pipeline.execute_command(*each)
            return await pipeline.execute(raise_on_error=False)

    async def aclose(self, close_connection_pool: bool | None = True) -> None:
        while self._sending and not self._sending.done():
            await asyncio.wait([self._sending])
        await super().aclose(close_connection_pool)


class Sharded(RedisCluster):
    """Connects to a Redis Cluster, and waits for a free connection where the library's client would raise."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, max_connections=2 * _CLUSTER_COMMANDS)
        self._slots = asyncio.Semaphore(_CLUSTER_COMMANDS)

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        async with _CommandTimeout(), self._slots:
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
        async with _CommandTimeout():
            await node.execute_pipeline(pipeline)
        return [each.result for each in pipeline]
