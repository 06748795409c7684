"""Runs an HTTP server that the surrounding process starts and stops."""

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
        """Installs no signal handlers, because the surrounding process decides when to stop."""
        yield


def everywhere(port: int) -> socket.socket:
    """Returns a socket that listens on a port on all interfaces, with both IPv4 and IPv6 where possible."""
    dual = socket.has_dualstack_ipv6()
    return socket.create_server(("", port), family=socket.AF_INET6 if dual else socket.AF_INET, dualstack_ipv6=dual)


async def _renew(context: ssl.SSLContext, folder: Path) -> None:
    """Reloads the certificate whenever the folder's files change. If the new pair does not load, the old one stays."""
    files, last_seen = (folder / "tls.crt", folder / "tls.key"), None
    while True:
        try:
            if (now := [file.read_bytes() for file in files]) != last_seen:
                last_seen = now
                # The pair is tested on a spare context first, since a mismatched key would break the real context.
                for each in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), context):
                    each.load_cert_chain(*files)
        except OSError as error:
            log.warning("Keeping the old certificate, because the new one does not load: %s", error)
        await asyncio.sleep(_RENEW_SECONDS)


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, drain_seconds: int, certificate: Path | None
) -> AsyncIterator[None]:
    """Serves an app for as long as the context is open. `certificate` is a folder with `tls.crt` and `tls.key`."""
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
    # Connections inherit this option. asyncio does not set it for a socket from `socket.create_server`, and without it
    # a second small write waits 40 ms.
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
