"""The gateway's routes, and the server that serves them."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from hivelet import limits, web
from hivelet.engine.core import OUTAGES
from hivelet.engine.effects import Effects
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import commands, control, metrics
from hivelet.gateway.doors import Platform
from hivelet.gateway.link import LinkEndpoint
from hivelet.link import messages
from hivelet.services.models import LiteLLMModels
from hivelet.services.notices import Notices
from hivelet.services.sealer import Sealer
from hivelet.services.tools import McpTools

_STATUSES: dict[str, int] = {
    "Unauthenticated": 401,
    Reason.DENIED: 403,
    Reason.NOT_FOUND: 404,
    Reason.RATE_LIMITED: 429,
    Reason.UNAVAILABLE: 503,
}


def _error(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, HiveletError):
        status, reason, message = _STATUSES.get(error.reason, 422), error.reason, error.message
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
        reason = next((word for word, code in _STATUSES.items() if code == status), Reason.INVALID_INPUT)
    elif isinstance(error, ValidationError):
        status, reason, message = 422, Reason.INVALID_INPUT, "The request's body does not fit its route."
    else:
        status, reason, message = 503, Reason.UNAVAILABLE, "The store does not answer. Try again."
    return JSONResponse({"reason": reason, "message": message}, status, headers)


def application(platform: Platform, sealer: Sealer) -> Starlette:
    # The SDK reads this once, when it is imported.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    from hivelet.gateway import a2a

    engine, secrets, egress = platform.engine, platform.secrets, platform.egress

    async def jwks(request: Request) -> Response:
        keys = list(platform.keyring.live_public_keys().values())
        return JSONResponse({"keys": keys}, headers={"Cache-Control": "max-age=300"})

    async def alive(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ok") if engine.healthy else PlainTextResponse("Redis does not answer.", 503)

    async def measures(request: Request) -> Response:
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    link = LinkEndpoint(
        engine, Effects(engine, LiteLLMModels(secrets, egress), McpTools(secrets, egress)), platform.access
    )
    return Starlette(
        routes=[
            *a2a.routes(platform),
            WebSocketRoute(messages.PATH, link.serve),
            *control.routes(engine, platform.access),
            *commands.routes(platform, sealer),
            Route("/.well-known/jwks.json", jwks, name="jwks"),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Route("/metrics", measures),
        ],
        exception_handlers=dict.fromkeys((HiveletError, HTTPException, ValidationError, *OUTAGES), _error),
        max_body_size=limits.REQUEST_BYTES,
    )


@asynccontextmanager
async def serving(
    platform: Platform, listener: socket.socket, drain_seconds: int = 0, certificate: Path | None = None
) -> AsyncIterator[None]:
    sealer = Sealer(platform.engine, platform.keyring)
    chores = [platform.engine.serve, sealer.serve, Notices(platform.engine, platform.egress).serve]
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(chore()) for chore in chores]
        try:
            async with web.serving(application(platform, sealer), listener, drain_seconds, certificate):
                yield
        finally:
            for task in running:
                task.cancel()
