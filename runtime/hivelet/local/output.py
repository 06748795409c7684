"""Passes on what local mode's child processes print, in whole lines."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from hivelet.base.children import Child


class _Lines(asyncio.Protocol):
    def __init__(self, echo: Callable[[str], None], prefix: str) -> None:
        self._echo, self._prefix = echo, prefix
        self._rest = bytearray()
        self.closed = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        ended, newline, rest = data.rpartition(b"\n")
        if newline:
            # One call takes all the lines, because a call for each would hold up the gateway.
            lines, self._rest = (self._rest + ended).decode(errors="replace"), bytearray()
            self._echo(self._prefix + lines.replace("\n", f"\n{self._prefix}"))
        self._rest += rest

    def connection_lost(self, error: Exception | None) -> None:
        if self._rest:
            self.data_received(b"\n")
        self.closed.set_result(None)


@asynccontextmanager
async def echoed(
    start: Callable[[int], Awaitable[Child]], echo: Callable[[str], None], prefix: str, stop: asyncio.Event
) -> AsyncIterator[Child]:
    """Starts a child with its output on a pipe. It is asked to stop once `stop` is set, and killed with the block."""
    read_end, write_end = os.pipe()
    with os.fdopen(write_end, "wb"):
        pipe, lines = await asyncio.get_running_loop().connect_read_pipe(
            lambda: _Lines(echo, prefix), os.fdopen(read_end, "rb")
        )
        child = await start(write_end)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: child.terminate() if stop.is_set() else None)
    try:
        yield child
    finally:
        stopping.cancel()
        await child.kill()
        # A builder's zombies write to this pipe too, so it closes only when they have exited as well.
        await asyncio.wait([lines.closed], timeout=2)
        pipe.close()


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
