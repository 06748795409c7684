"""An HTTP server that its process starts and stops."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from hivelet import limits
from hivelet.base.http_heads import BoundedHeads

log = logging.getLogger(__name__)
_RENEW_SECONDS = 1
# A request fails if the server closes the connection as it is sent, so the client must be the one to close.
# The API server keeps an idle connection for 90 s, and load balancers keep one for up to 600 s.
_IDLE_SECONDS = 620
EVERYWHERE = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process's owner decides when to stop."""
        yield


def everywhere(port: int) -> socket.socket:
    dual = socket.has_dualstack_ipv6()
    return socket.create_server(("", port), family=socket.AF_INET6 if dual else socket.AF_INET, dualstack_ipv6=dual)


async def _renew(context: ssl.SSLContext, folder: Path) -> None:
    """New connections get the certificate that the folder holds now. A pair that does not load changes nothing."""
    files, tried = (folder / "tls.crt", folder / "tls.key"), None
    while True:
        try:
            if (now := [file.read_bytes() for file in files]) != tried:
                tried = now
                # On a spare context first: a key that does not fit would leave the real one with none.
                for each in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
                    each.load_cert_chain(*files)
        except OSError as error:
            log.warning("Keeping the old certificate, because the new one does not load: %s", error)
        await asyncio.sleep(_RENEW_SECONDS)


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, drain_seconds: int, certificate: Path | None
) -> AsyncIterator[None]:
    """`certificate` is a folder with `tls.crt` and `tls.key`."""
    config = uvicorn.Config(
        app,
        http=BoundedHeads,
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        ws_max_size=limits.LINK_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=drain_seconds or None,
        ssl_certfile=certificate and certificate / "tls.crt",
        ssl_keyfile=certificate and certificate / "tls.key",
    )
    # Connections inherit it. asyncio skips a socket of `create_server`'s, and then a second small write waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = _Server(config)
    config.load()
    listening = asyncio.create_task(server.serve([listener]))
    renewing = asyncio.create_task(_renew(config.ssl, certificate)) if config.ssl and certificate else None
    try:
        yield
    finally:
        if renewing:
            renewing.cancel()
        server.should_exit, server.force_exit = True, not drain_seconds
        await listening
        for request in list(server.server_state.tasks):
            request.cancel()
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
