"""The gateway's routes, and the server that serves them."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send

from hivelet import limits, metrics, web
from hivelet.engine import clock
from hivelet.engine.core import OUTAGES
from hivelet.engine.effects import Effects
from hivelet.engine.embedding import Embedding
from hivelet.errors import HiveletError
from hivelet.gateway import (
    a2a,
    a2a_pushes,
    capabilities,
    commands,
    console,
    control,
    directory,
    events,
    failures,
    files,
    openai,
    personal,
    sessions,
    states,
    stories,
)
from hivelet.gateway.doors import Platform
from hivelet.gateway.intake import Bounded
from hivelet.gateway.link import LinkEndpoint
from hivelet.gateway.public_url import PublicUrl
from hivelet.link import messages
from hivelet.services.models import LiteLLMModels
from hivelet.services.notices import Notices
from hivelet.services.outsiders import Outsiders
from hivelet.services.sealer import Sealer
from hivelet.services.tools import McpTools

log = logging.getLogger(__name__)
_RESTART_SECONDS = 1


@dataclass(frozen=True)
class _Mcp:
    """Loads the library on first use, off the event loop."""

    platform: Platform
    embedding: Embedding

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visitor = await self.platform.visitor(Request(scope))
        module = await asyncio.to_thread(import_module, "hivelet.gateway.mcp")
        await module.serve(self.platform, self.embedding, visitor, scope, receive, send)


def application(platform: Platform, effects: Effects, sealer: Sealer, public_url: str = "") -> Starlette:
    engine = platform.engine

    async def jwks(request: Request) -> Response:
        keys = list(platform.keyring.live_public_keys().values())
        return JSONResponse({"keys": keys}, headers={"Cache-Control": "max-age=300"})

    async def alive(request: Request) -> Response:
        return PlainTextResponse("ok")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ok") if engine.healthy else PlainTextResponse("Redis does not answer.", 503)

    async def measures(request: Request) -> Response:
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    return Starlette(
        routes=[
            *a2a.routes(platform),
            WebSocketRoute(messages.PATH, LinkEndpoint(engine, effects, platform.access).serve),
            *events.routes(platform),
            *files.routes(platform),
            *openai.routes(platform),
            *sessions.routes(platform),
            *personal.routes(platform),
            *directory.routes(platform, effects.embedding),
            *capabilities.routes(platform, effects),
            Route("/mcp/{namespace}", _Mcp(platform, effects.embedding), methods=["POST"]),
            *stories.routes(platform),
            *console.routes(),
            *control.routes(platform),
            *commands.routes(platform, sealer),
            *states.routes(platform),
            Route("/.well-known/jwks.json", jwks, name="jwks"),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Route("/metrics", measures),
        ],
        exception_handlers=dict.fromkeys((HiveletError, HTTPException, ValidationError, *OUTAGES), failures.respond),
        # In this order: the bounds go by the path as it came, and not by a prefix that a caller claims.
        middleware=[Middleware(Bounded), Middleware(PublicUrl, public_url)],
        max_body_size=limits.REQUEST_BYTES,
    )


async def keep_running(name: str, loop: Callable[[], Awaitable[None]]) -> None:
    """A loop serves every namespace, so a failure that it did not expect in one must not end the gateway."""
    while True:
        try:
            await loop()
        except Exception:
            log.exception("The loop for %s failed, and starts again", name)
        await asyncio.sleep(_RESTART_SECONDS)


@asynccontextmanager
async def serving(
    platform: Platform,
    listeners: Mapping[socket.socket, Path | None],
    drain_seconds: int = 0,
    public_url: str = "",
) -> AsyncIterator[None]:
    """Each listener has the folder of its certificate, or none."""
    engine, secrets, egress = platform.engine, platform.secrets, platform.egress
    tools = McpTools(secrets, egress)
    effects = Effects(engine, LiteLLMModels(secrets, egress), tools)
    sealer, outsiders = Sealer(engine, platform.keyring), Outsiders(engine, effects, secrets, egress)
    loops: dict[str, Callable[[], Awaitable[None]]] = {
        "audit seals": sealer.serve,
        "notices": Notices(engine, egress).serve,
        "push notifications": partial(a2a_pushes.serve, platform),
        "outside agents": outsiders.serve,
        "memory indexing": effects.indexer.serve,
    }
    # The clock alone may end the gateway, on a store that it must not use.
    chores = [clock.serve(engine), *(keep_running(name, loop) for name, loop in loops.items())]
    async with asyncio.TaskGroup() as group:
        running = [group.create_task(chore) for chore in chores]
        try:
            app = application(platform, effects, sealer, public_url)
            async with AsyncExitStack() as servers:
                for listener, certificate in listeners.items():
                    await servers.enter_async_context(web.serving(app, listener, min(drain_seconds, 5), certificate))
                try:
                    yield
                finally:
                    # With the links still open, so that each worker gets its answer, and asks no other gateway for it.
                    await effects.in_flight.drain(drain_seconds)
        finally:
            for task in running:
                task.cancel()
            await tools.connections.close()
            await egress.close()
            await asyncio.to_thread(engine.telemetry.close)
