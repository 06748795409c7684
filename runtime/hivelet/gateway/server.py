"""The gateway's routes, and the server that serves them."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from hivelet import limits
from hivelet.engine.core import OUTAGES, Engine
from hivelet.engine.effects import Effects
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import control, metrics
from hivelet.gateway.identity import Authenticator
from hivelet.gateway.link import LinkEndpoint
from hivelet.link import messages
from hivelet.services.models import LiteLLMModels
from hivelet.services.secrets import Secrets

_HTTP_REASONS = {401: "Unauthenticated", 403: Reason.DENIED, 404: Reason.NOT_FOUND, 503: Reason.UNAVAILABLE}


def _error(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HiveletError):
        status, reason, message = (404 if error.reason == Reason.NOT_FOUND else 422, error.reason, error.message)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
        reason = _HTTP_REASONS.get(status, Reason.INVALID_INPUT)
    else:
        status, reason, message = 503, Reason.UNAVAILABLE, "The store does not answer. Try again."
    return JSONResponse({"reason": reason, "message": message}, status, headers)


def application(engine: Engine, authenticator: Authenticator, secrets: Secrets) -> Starlette:
    # The SDK reads this once, when it is imported.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    from hivelet.gateway import a2a

    async def alive(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ok") if engine.healthy else PlainTextResponse("Redis does not answer.", 503)

    async def measures(request: Request) -> Response:
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    link = LinkEndpoint(engine, Effects(engine, LiteLLMModels(secrets)), authenticator)
    return Starlette(
        routes=[
            *a2a.routes(engine, authenticator),
            WebSocketRoute(messages.PATH, link.serve),
            *control.routes(engine, authenticator),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Route("/metrics", measures),
        ],
        exception_handlers=dict.fromkeys((HiveletError, HTTPException, *OUTAGES), _error),
        max_body_size=limits.REQUEST_BYTES,
    )


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process's owner decides when to stop."""
        yield


@asynccontextmanager
async def serving(
    engine: Engine, authenticator: Authenticator, secrets: Secrets, listener: socket.socket, drain_seconds: int = 0
) -> AsyncIterator[None]:
    config = uvicorn.Config(
        application(engine, authenticator, secrets),
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        ws_max_size=limits.LINK_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=drain_seconds or None,
    )
    server = _Server(config)
    async with asyncio.TaskGroup() as group:
        keeping_time = group.create_task(engine.serve())
        listening = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit, server.force_exit = True, not drain_seconds
            await listening
            for request in list(server.server_state.tasks):
                request.cancel()
            await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
            keeping_time.cancel()
