"""Runs the gateway's HTTP servers and its background loops, and drains them at the end."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from hivelet.base import web
from hivelet.gateway.app.gateway import Gateway
from hivelet.gateway.app.routes import applications
from hivelet.gateway.auth.identity import Access
from hivelet.gateway.auth.single_sign_on import SingleSignOn
from hivelet.gateway.core import timers

log = logging.getLogger(__name__)
_RESTART_SECONDS = 1


async def keep_running(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    """Restarts a loop whenever it ends. It serves every namespace, so a failure in one must not end the gateway."""
    while True:
        try:
            await loop()
        except Exception:
            log.exception("The loop for %s failed, and starts again", name)
        await asyncio.sleep(_RESTART_SECONDS)


@asynccontextmanager
async def serving(
    gateway: Gateway,
    access: Access,
    listeners: Mapping[socket.socket, Path | None],
    drain_seconds: int = 0,
    public_url: str = "",
    *,
    for_ingress: socket.socket | None = None,
    sso: SingleSignOn | None = None,
) -> AsyncIterator[None]:
    """Serves the gateway while the block runs. `listeners` maps each socket to its certificate's folder, or to None.

    `for_ingress` is the one among them that serves no internal route.
    """
    # Only the timer loop is not restarted, because it must end the gateway if Redis turns out to be unsafe to use.
    loops = [timers.serve(gateway.engine), *(keep_running(name, loop) for name, loop in gateway.loops.items())]
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(loop) for loop in loops]
        try:
            whole, public = applications(gateway, access, public_url, sso, in_cluster=for_ingress is not None)
            async with AsyncExitStack() as servers:
                for listener, certificate in listeners.items():
                    app = public if listener is for_ingress else whole
                    await servers.enter_async_context(web.serving(app, listener, min(drain_seconds, 5), certificate))
                try:
                    yield
                finally:
                    # The links are still open here, so each worker gets its answer and need not ask another gateway.
                    await gateway.in_flight.drain(drain_seconds)
        finally:
            for task in running:
                task.cancel()
            await gateway.close()
